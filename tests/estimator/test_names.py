"""Wherever both sides have names, columns are matched by name, even if those are numbers."""

import pickle

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_array_equal
from sklearn.base import clone

import orthogon as og
from orthogon.storage._file import from_bytes, to_bytes

pytestmark = pytest.mark.any_isa

X = np.random.default_rng(0).normal(size=(100, 3))
Y = X[:, 0] - X[:, 1]
YEARS = pd.DataFrame(X, columns=[2022, 2023, 2024])


def stored(model):
    return model, from_bytes(to_bytes(model), ""), pickle.loads(pickle.dumps(model))


@pytest.mark.parametrize("names", [[2022, 2023, "region"], [0, 1, 2], [("a", 1), ("a", 2), 0.5]])
def test_a_table_model_matches_names_of_any_type(names):
    frame = pd.DataFrame(X).set_axis(names, axis=1)
    fitted = og.TableRegressor(random_state=0).fit(frame, Y)
    expected, swapped = fitted.predict(X), frame.iloc[:, [1, 0, 2]]
    assert fitted.score(swapped, Y) > 0.9
    for model in stored(fitted):
        for form in (swapped, swapped[:5], swapped.to_dict("list"), swapped.rename(columns=str)):
            assert_array_equal(model.predict(form), expected[: len(model.predict(form))])
        assert_array_equal(model.predict(pd.DataFrame(X)), expected)


def test_an_array_has_no_names_and_other_names_are_refused():
    model = og.TableRegressor(random_state=0).fit(YEARS, Y)
    with pytest.raises(ValueError, match="no column '2022'"):
        model.predict(YEARS.rename(columns=lambda year: year + 1))
    expected = model.fit(X, Y).predict(X)
    for names in ([2022, 2023, 2024], [1, 0, 2]):
        assert_array_equal(model.predict(pd.DataFrame(X, columns=names)), expected)


@pytest.mark.parametrize(
    "estimator",
    [og.RBFSampler(), og.SignHasher(), og.VectorQuantizer(), og.RandomFeatureRidge(alpha=1)],
    ids=repr,
)
def test_so_does_every_other_estimator(estimator):
    def use(model, rows):
        return np.asarray(
            getattr(model, "predict" if hasattr(model, "predict") else "transform")(rows)
        )

    fitted, swapped = clone(estimator).fit(YEARS, Y), YEARS.iloc[:, ::-1]
    expected = use(fitted, X)
    forms = swapped, dd.from_pandas(swapped, 1), pl.from_pandas(swapped.rename(columns=str))
    for model in stored(fitted):
        for form in (*forms, pd.DataFrame(X)):
            assert_array_equal(use(model, form), expected)
    with pytest.raises(ValueError, match="no column '2022'"):
        use(fitted, YEARS.rename(columns={2022: 2025}))
    fitted.fit(YEARS.rename(columns=str), Y)
    assert_array_equal(use(fitted, swapped), use(fitted, YEARS.rename(columns=str)))


@pytest.mark.parametrize("frame", [YEARS, YEARS.add_prefix("x")])
def test_an_index_matches_added_rows_queries_and_originals(frame):
    swapped = frame.iloc[:, ::-1]
    index = og.VectorIndex(og.VectorQuantizer(bits=8, metric="l2", random_state=0))
    index.add(frame[:50])
    index.add(swapped[50:])
    for one in stored(index):
        scores, ids = one.search(swapped, 1, rerank=swapped)
        assert_array_equal(ids[:, 0], np.arange(100))
        assert not scores.any()


@pytest.mark.parametrize("distance", [og.sliced_wasserstein, og.projected_wasserstein, og.mmd])
def test_two_samples_are_matched(distance):
    other = YEARS + np.arange(3)
    expected = distance(X, other.to_numpy(), random_state=0)
    for form in (other.iloc[:, ::-1], other.add_prefix("new ")):
        assert distance(YEARS, form, random_state=0) == pytest.approx(expected)
