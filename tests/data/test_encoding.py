"""From frames to matrices."""

import pickle

import dask.dataframe
import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from orthogon._utils._names import Naming
from orthogon.data._applying import Reader
from orthogon.data._batch import Batch, Reservoir
from orthogon.data._choice import choose_columns
from orthogon.data._encoding import Encoding, Levels
from orthogon.data._frames import FrameTable
from orthogon.data._learning import EncodingLearner
from orthogon.data._tally import NumberStatistics
from orthogon.storage._file import from_bytes, to_bytes

pytestmark = pytest.mark.any_isa

FRAME = pd.DataFrame(
    {
        "city": ["b", None, "a", "b"],
        "x": [1, np.nan, 3, 5],
        "when": pd.to_datetime(["1970-01-01 06:00", "1970-01-01 12:00", None, "1970-01-01 18:00"]),
    }
)


def learn(data):
    choice = choose_columns(FrameTable(data, "The table"))
    choice.check()
    learner = EncodingLearner(choice)
    learner.add(next(choice.loader().batches()))
    return learner.encoding(centre=True, scale=True)


def encode(encoding, data):
    reader = Reader("The encoding", encoding, encoding.names, Naming.STRINGS)
    return reader.apply(data, np.asarray, np.empty((0, encoding.width)))


def test_the_matrix_is_as_documented_and_survives_storage():
    z = 1.5**0.5
    # x, when; the day's cosine and sine; x and when missing; the city missing, "a" and "b"
    expected = [
        [-z, -z, 0, 1, 0, 0, 0, 0, 1],
        [0, 0, -1, 0, 1, 0, 1, 0, 0],
        [0, 0, 0, 0, 0, 1, 0, 1, 0],
        [z, z, 0, -1, 0, 0, 0, 0, 1],
    ]
    encoding = learn(FRAME)
    for one in (encoding, pickle.loads(pickle.dumps(encoding)), from_bytes(to_bytes(encoding), "")):
        assert_allclose(encode(one, FRAME), expected, atol=1e-6)


def test_a_later_date_keeps_its_hour_and_is_held_at_the_last_one_seen():
    later = FRAME.assign(when=pd.Timestamp("2030-05-05 12:00"))
    assert_allclose(encode(learn(FRAME), later)[0, 1:4], [1.5**0.5, -1, 0], atol=1e-6)


def test_a_column_may_be_in_the_index_and_others_may_hold_anything():
    encoding = learn(FRAME)
    moved = FRAME.assign(other=[object()] * 4).set_index(["when", "city"])
    assert_array_equal(encode(encoding, moved), encode(encoding, FRAME))
    assert learn(FRAME.set_index("when")).names == ["x", "city"]


def test_lazy_frames_and_repeated_or_numbered_names():
    expected = encode(encoding := learn(FRAME), FRAME)
    for lazy in (pl.from_pandas(FRAME).lazy(), dask.dataframe.from_pandas(FRAME, npartitions=2)):
        assert_array_equal(encode(encoding, lazy), expected)
    twins = pd.concat([FRAME, *[FRAME.x.rename("unused")] * 2], axis=1)
    assert_array_equal(encode(encoding, twins), expected)
    numbered = FRAME.set_axis(range(3), axis=1)
    assert_array_equal(encode(learn(numbered), numbered), expected)


def test_masked_and_structured_arrays():
    encoding = learn({"x": [1, None, 3]})
    masked = np.ma.array([1, 99, 3], mask=[False, True, False])
    structured = np.array([(1,), (np.nan,), (3,)], [("x", float)])
    for data in ({"x": masked}, masked[:, None], structured):
        assert_allclose(encode(encoding, data), [[-1, 0], [0, 1], [1, 0]])


def test_a_category_is_found_as_written_or_else_by_its_value():
    levels = Levels(["1.1", "1.10", "007", "true", "NA", "2"])
    cells = np.array(["1.10", "1.1", "1.100", "7.0", "True", "", "2.0", "TEA"], object)
    assert levels.find(cells).tolist() == [1, 0, -1, 2, 3, 4, 5, -1]


@pytest.mark.parametrize(
    ("data", "error", "message"),
    [
        (FRAME.assign(x=[1, 2, "few", 4]), ValueError, "row 2, column 'x' holds 'few'"),
        (FRAME.assign(x=[1, 2, np.inf, 4]), ValueError, "row 2, column 'x' holds 'inf'"),
        (FRAME.assign(x=1e300), ValueError, "'x' holds 1e.300, which overflows"),
        (FRAME.assign(x=1j), ValueError, "'x' holds '1j'"),
        (FRAME.assign(x=FRAME.when), ValueError, "not a finite number"),
        (FRAME.assign(when=1_700_000_000), ValueError, "'1700000000', which is not a date"),
        (FRAME.assign(when="01/02/2024"), ValueError, "order of day and month"),
        (FRAME.drop(columns="x"), ValueError, "no column 'x'"),
        ({"x": [1], "city": ["a", "b"], "when": [None]}, ValueError, "columns of one length"),
        ({"x": 1, "city": "a", "when": None}, TypeError, "Give a list of cells"),
        (np.zeros((2, 5)), ValueError, "3 features as input: 'x', 'when', 'city'"),
        (scipy.sparse.eye_array(3), TypeError, "toarray"),
        ("table.csv", ValueError, "got a str"),
    ],
)
def test_bad_input_names_the_cause(data, error, message):
    with pytest.raises(error, match=message):
        encode(learn(FRAME), data)


@pytest.mark.parametrize(
    "damage",
    [
        {"scales": [0.0, 1.0]},
        {"fills": [0.0]},
        {"flagged": [2]},
        {"cycles": [[0.5, 1]]},
        {"categories": {"town": ["a"]}},
        {"columns": [["x", "vector", 2, None], ["when", "date", 1, None]]},
        {"columns": [["x", "colour", 1, None]]},
    ],
)
def test_a_stored_encoding_whose_parts_disagree_is_refused(damage):
    with pytest.raises(ValueError):  # noqa: PT011 - `load` adds the file's name and the remedy
        Encoding._restore(learn(FRAME)._state() | damage)


@given(st.integers(0, 99), st.integers(1, 9), st.sampled_from([0, 0.3, 0.9]))
def test_statistics_do_not_depend_on_the_batches(seed, n_batches, missing):
    rng = np.random.default_rng(seed)
    X = np.where(rng.random((30, 3)) < missing, np.nan, rng.normal([0, 1e9, 5], 1, (30, 3)))
    X[-1] = [0, 1e9, 5]
    statistics = NumberStatistics(3)
    for batch in np.array_split(X, n_batches):
        statistics.add(batch)
    assert_allclose(statistics.mean, np.nanmean(X, axis=0), atol=1e-12)
    assert_allclose(statistics.variance, np.nanvar(X, axis=0), atol=1e-6)
    assert_array_equal(statistics.high, np.nanmax(X, axis=0))


def test_a_sample_is_drawn_from_all_rows_whatever_the_batches():
    samples = []
    for n_batches in (1, 70):
        reservoir = Reservoir(200)
        for rows in np.array_split(np.arange(2000), n_batches):
            reservoir.add(Batch(rows, rows[:, None]))
        samples.append(reservoir.shuffled().rows)
    assert_array_equal(*samples)
    assert len(np.unique(samples[0])) == 200
    assert samples[0].mean() == pytest.approx(1000, abs=4 * 577 / np.sqrt(200))
