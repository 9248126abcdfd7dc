"""Strings as ids, upserts, and the forms in which vectors and ids come."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from orthogon import VectorIndex, VectorQuantizer, open_table
from orthogon.storage._file import from_bytes, to_bytes

pytestmark = pytest.mark.any_isa

X = np.random.default_rng(0).standard_normal((300, 24), np.float32)
FITTED = VectorQuantizer(bits=6, random_state=0).fit(X)
NAMES = ["a", "", "ü", "007", "7", "a\0", "字" * 1000]


@pytest.fixture(params=[None, FITTED], ids=["held", "encoded"])
def index(request):
    return VectorIndex(request.param)


def test_strings_come_back_as_they_were_given(index):
    assert index.add(X[:7], NAMES).tolist() == NAMES
    for one in index, from_bytes(to_bytes(index), "file"), pickle.loads(pickle.dumps(index)):
        ids = one.search(X[:7], 8)[1]
        assert ids[:, 0].tolist() == NAMES
        assert ids[:, 7].tolist() == [None] * 7
        assert sorted(one.ids) == sorted(NAMES)
        assert one.search(X[0], 2, allowed={"7", "lacking"})[1].tolist() == [["7", None]]
        assert [own in one for own in ("7", 7, "b", None, "\ud800")] == [
            True,
            False,
            False,
            False,
            False,
        ]
        assert one.remove("007") == 1
        assert one.add(X[9], "new") == ["new"]


@pytest.mark.parametrize(
    "form", [np.array, pd.Series, pd.Index, pl.Series, tuple, iter, dict.fromkeys]
)
@pytest.mark.parametrize("ids", [["x", "y"], [5, -7]])
def test_ids_in_any_collection(index, form, ids):
    assert index.add(X[:2], form(ids)).tolist() == ids
    assert index.remove(form(ids)) == 2


def test_ids_in_a_column(index):
    frame = pd.DataFrame(X[:3]).assign(doc=["x", "y", "z"])
    assert index.add(frame, "doc").tolist() == ["x", "y", "z"]
    assert index.upsert(frame[:1].assign(doc="z"), "doc") == ["z"]
    assert sorted(index.search(X[0], 2)[1][0]) == ["x", "z"]


def test_add_returns_its_ids_and_takes_an_empty_batch(index):
    for nothing in [], X[:0], np.empty(0), pd.DataFrame(X[:0]), scipy.sparse.csr_array(X[:0]):
        assert index.add(nothing).shape == index.upsert(nothing, []).shape == (0,)
        assert index.search(nothing, 3)[1].shape == (0, 3)
    assert index.add(X[:2]).tolist() == [0, 1]
    assert index.add(X[2]).tolist() == [2]
    assert index.add([]).tolist() == []
    assert (2 in index, np.int8(2) in index, 3 in index, "2" in index) == (True, True, False, False)
    assert (index.ids.tolist(), index.n_lists) == ([0, 1, 2], 1)


def test_the_ids_that_add_returns_are_the_callers(index):
    ids = np.array([4, 5])
    index.add(X[:2], ids)[:] = 0
    index.ids[:] = 0
    assert index.ids.tolist() == ids.tolist() == [4, 5]


@pytest.mark.parametrize("form", [np.asarray, list, tuple, pd.Series, lambda x: x.astype(">f8")])
def test_a_single_vector_is_a_batch_of_one(index, form):
    index.add(X)
    assert_array_equal(index.search(form(X[5]), 3), index.search(X[5:6], 3))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda index: index.add(X[:2], ["x", 1]), "got 1 in row 1"),
        (lambda index: index.add(X[:2], ["x", None]), "got None in row 1"),
        (lambda index: index.add(X[:2], pd.Series(["x", None])), "in row 1"),
        (lambda index: index.add(X[:1], [b"x"]), "got b'x' in row 0"),
        (lambda index: index.add(X[:2], [1, 2]), "ids are strings, so ids must be too; got 1"),
        (lambda index: index.add(X[:2]), "each vector needs one"),
        (lambda index: index.add(X[:2], ["x", "a"]), "id 'a' is already in the index, and row 1"),
        (lambda index: index.add(X[:1], ["\ud800"]), "is not Unicode"),
        (lambda index: index.upsert(X[:3], ["a", "x", "a"]), "'a' is given twice, in rows 0 and 2"),
        (lambda index: index.search(X, allowed=[1]), "so allowed must be too"),
        (lambda index: index.search(X, rerank=X), "Pass a mapping"),
    ],
)
def test_a_bad_id_is_named_and_changes_nothing(index, call, message):
    index.add(X[:2], ["a", "b"])
    before = to_bytes(index)
    with pytest.raises((TypeError, ValueError), match=message):
        call(index)
    assert to_bytes(index) == before
    assert "x" not in index


def test_a_failed_first_add_fixes_neither_the_width_nor_the_kind_of_id():
    index = VectorIndex()
    with pytest.raises(ValueError, match="given twice"):
        index.add(X[:2, :5], ["a", "a"])
    assert index.add(X[:2]).tolist() == [0, 1]


def test_a_removed_vector_and_its_id_leave_the_file():
    index = VectorIndex(VectorQuantizer(metric="l2"))
    index.add(X[:3], ["first", "secret", "last"])
    assert X[1].tobytes() in to_bytes(index)
    index.remove("secret")
    assert b"secret" not in to_bytes(index)
    assert X[1].tobytes() not in to_bytes(index)


@given(
    st.lists(st.tuples(st.booleans(), st.dictionaries(st.text(max_size=2), st.integers(0, 299))))
)
def test_after_any_changes_it_holds_what_a_dict_would(steps):
    index, rows = VectorIndex(FITTED), {}
    for upserts, batch in steps:
        if upserts:
            index.upsert(X[list(batch.values())], list(batch))
            rows |= batch
        else:
            assert index.remove(batch) == len(batch.keys() & rows)
            rows = {name: row for name, row in rows.items() if name not in batch}
    assert sorted(index.ids) == sorted(rows)
    for name, row in rows.items():
        assert index.search(X[row], 1, allowed=[name])[0] > 0.99


def test_a_later_table_gives_its_ids_as_the_first_did(tmp_path):
    frame = pd.DataFrame(X[:6]).add_prefix("x").assign(doc=10 * np.arange(6))
    frame[4:].to_csv(tmp_path / "last.csv", index=False)
    index = VectorIndex()
    index.add(frame[:2], "doc")
    assert index.add(frame[2:4]).tolist() == [20, 30]
    assert index.add(open_table(tmp_path / "last.csv")).tolist() == [40, 50]


def test_a_row_of_a_frame_is_matched_by_name():
    frame = pd.DataFrame(X).add_prefix("x")
    index = VectorIndex()
    index.add(frame)
    assert index.search(frame.iloc[3][::-1], 1)[1] == 3


@pytest.mark.parametrize("library", [pd, pl])
def test_a_column_of_vectors(index, library):
    frame = library.DataFrame({"doc": ["x", "y", "z"], "vector": X[:3].tolist()})
    index.add(frame, "doc")
    for Q in frame["vector"], frame[["vector"]]:
        assert index.search(Q, 1, rerank=frame)[1][:, 0].tolist() == ["x", "y", "z"]
