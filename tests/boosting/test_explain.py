"""Contributions, against Shapley's own formula."""

import math
import pickle
from itertools import combinations
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.exceptions import NotFittedError

import orthogon
from orthogon import TableClassifier, TableRegressor
from orthogon.boosting import _explaining

pytestmark = pytest.mark.any_isa

RNG = np.random.default_rng(0)
X = pd.DataFrame(RNG.normal(size=(2000, 5)), columns=list("abcde"))
X.insert(1, "town", RNG.choice(["Oslo", "Lima", "Pune"], 2000))
Y = 3 * X.a + X.b * X.c * (X.town == "Oslo") + 2 * (X.town == "Lima") + np.abs(X.d)


@pytest.fixture(scope="module")
def model():
    return TableRegressor(random_state=0).fit(X, Y)


def exact_values(model, row):
    background = model._model.predictor.background
    others = pd.DataFrame(background.numbers, columns=list("abcde"))
    others["town"] = background.texts[0]
    subsets = [own for size in range(7) for own in combinations(X.columns, size)]
    mixed = pd.concat([others.assign(**row[list(own)]) for own in subsets])
    means = model.predict(mixed).reshape(len(subsets), -1).mean(axis=1)
    worth = dict(zip(map(frozenset, subsets), means, strict=True))
    return [
        sum(
            (worth[own | {name}] - value) / (6 * math.comb(5, len(own)))
            for own, value in worth.items()
            if name not in own
        )
        for name in X.columns
    ]


def test_contributions_are_close_to_exact_shapley_values(model):
    exact = np.array([exact_values(model, row) for _, row in X[:10].iterrows()])
    assert np.abs(exact[:, 2:4]).max() > 0.3  # three columns interact
    errors = np.abs(model.explain(X[:10]) - exact) / Y.std()  # the orders are a sample
    assert errors.mean() < 0.005
    assert errors.max() < 0.03


def test_an_additive_column_gets_its_own_term_and_an_idle_one_nothing(model):
    found = model.explain(X[:50])
    assert_allclose(found[:, 0], 3 * (X.a[:50] - X.a.mean()), atol=0.3)
    assert np.abs(found[:, 5]).max() < 0.05
    assert model.baseline_ == pytest.approx(Y.mean(), abs=0.25)
    assert_allclose(found.sum(axis=1), model.predict(X[:50]) - model.baseline_, atol=1e-6)


def test_a_row_is_explained_alike_in_any_batch_form_or_copy(model, monkeypatch, tmp_path):
    found = model.explain(X[:5])
    X[:5].to_csv(tmp_path / "rows.csv", index=False)
    orthogon.save(model, tmp_path / "model.npz")
    for copy in (orthogon.load(tmp_path / "model.npz"), pickle.loads(pickle.dumps(model))):
        assert_allclose(copy.explain(orthogon.open_table(tmp_path / "rows.csv")), found, atol=1e-5)
    monkeypatch.setattr(_explaining, "_CELLS", 3000)
    assert_allclose(model.explain(X[X.columns[::-1]][2:5]), found[2:], atol=1e-5)


def test_probabilities_are_explained_for_every_column_that_was_offered():
    table = X[["a", "town", "b"]].assign(empty=np.nan, same=1, pair=list(X[["c", "d"]].to_numpy()))
    table["when"] = pd.Timestamp("2024-01-01") + pd.to_timedelta(np.arange(2000), "h")
    model = TableClassifier(random_state=0).fit(table[:600], np.digitize(Y[:600], [0, 3]))
    rows = table[590:610].assign(b=[np.nan] + [0.5] * 19)
    found = model.explain(rows)
    assert found.shape == (20, 7, 3)
    assert_allclose(found.sum(axis=1), model.predict_proba(rows) - model.baseline_, atol=1e-6)
    assert_array_equal(found[:, 3:5], 0)
    assert np.abs(found).mean(axis=(0, 2)).argmax() == 0


def test_one_column_has_the_whole_contribution_lazily_too():
    import dask.array

    Z = X[["a"]].to_numpy()[:200]
    model = TableClassifier(random_state=0).fit(Z, Z[:, 0] > 0)
    found = model.explain(dask.array.from_array(Z, chunks=90)).compute()
    assert_allclose(found[:, 0], model.predict_proba(Z) - model.baseline_, atol=1e-6)


def test_orders_are_uniform_and_those_of_a_block_are_unrelated():
    ranks = _explaining.orthogonal_orders(8 * 500, 9, np.random.RandomState(0))
    assert_allclose((ranks[:, :, None] == np.arange(9)).mean(axis=0), 1 / 9, atol=0.02)
    correlations = ((ranks[::2] - 4) * (ranks[1::2] - 4)).sum(axis=1) / 60
    assert correlations.std() < 0.6 / 8**0.5  # independent orders give 1/√8


def test_a_model_without_a_background_says_what_to_do():
    old = orthogon.load(Path(__file__).parents[1] / "stored/format_1/table_regressor.npz")
    assert not hasattr(old, "baseline_")
    with pytest.raises(ValueError, match="Train it again"):
        old.explain(X)
    with pytest.raises(NotFittedError):
        TableRegressor().explain(X)
