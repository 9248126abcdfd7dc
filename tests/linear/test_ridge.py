import re
import tracemalloc

import numpy as np
import pytest
import scipy.sparse
import sklearn
import sklearn.kernel_approximation
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import load_wine
from sklearn.linear_model import Ridge, RidgeClassifier
from sklearn.model_selection import StratifiedKFold, cross_val_score

import orthogon
from orthogon import (
    MaternSampler,
    OrthogonalRandomProjection,
    PointwiseSampler,
    RandomFeatureClassifier,
    RandomFeatureRidge,
    RBFSampler,
    SoftmaxSampler,
)
from orthogon.linear import _accumulate, _memory

RNG = np.random.default_rng(0)
X = RNG.normal(size=(500, 6)) / 4
Y = np.column_stack([np.sin(4 * X[:, 0]) + 100, X[:, 1] * X[:, 2]]) + RNG.normal(size=(500, 2)) / 10
WEIGHTS = RNG.exponential(size=500) * (RNG.random(500) < 0.8) * (np.arange(500) >= 160)
SMALL = RBFSampler(gamma=1.0, n_components=80, random_state=0)


@pytest.fixture(autouse=True)
def small_chunks(monkeypatch):
    for name, value in [("_CHUNK_ROWS", 150), ("_PIECE_ENTRIES", 1), ("_FEWEST_PIECE_ROWS", 64)]:
        monkeypatch.setattr(_accumulate, name, value)


@pytest.mark.parametrize(
    "features",
    [
        None,
        SMALL,
        MaternSampler(),
        SoftmaxSampler(),
        PointwiseSampler(),
        OrthogonalRandomProjection(4),
    ],
    ids=repr,
)
@pytest.mark.parametrize(("y", "weights"), [(Y[:, 0], None), (Y, WEIGHTS)])
def test_matches_ridge_on_the_explicit_features(features, y, weights):
    model = RandomFeatureRidge(features=features, alpha=0.01, random_state=0).fit(X, y, weights)
    Z = model.features_.transform(X)
    oracle = Ridge(alpha=0.01).fit(Z, y, weights)
    assert_allclose(model.coef_, oracle.coef_, atol=1e-9)
    assert_allclose(model.intercept_, oracle.intercept_, atol=1e-9)
    assert_allclose(model.predict(scipy.sparse.csr_array(X)), oracle.predict(Z), atol=1e-9)


@pytest.mark.parametrize("names", [["no", "yes"], [3, 5, 8]])
def test_classifier_matches_ridge_classifier(names):
    labels = np.array(names)[np.digitize(X[:, 0], [-0.1, 0.1][: len(names) - 1])]
    model = RandomFeatureClassifier(features=SMALL, alpha=1).fit(X, labels, WEIGHTS)
    Z = model.features_.transform(X)
    oracle = RidgeClassifier().fit(Z, labels, WEIGHTS)
    assert_allclose(model.decision_function(X), oracle.decision_function(Z), atol=1e-10)
    assert_array_equal(model.predict(X), oracle.predict(Z))


@given(st.lists(st.integers(1, 499), unique=True, max_size=4))
def test_any_batches_give_the_one_fit(cuts):
    order = np.argsort(X[:, 0])  # so that each batch has other means
    model = RandomFeatureRidge(features=SMALL, alpha=[0.01, 1])
    for rows in np.split(order, sorted(cuts)):
        model.partial_fit(X[rows], Y[rows], WEIGHTS[rows] + 1)
    whole = RandomFeatureRidge(features=SMALL, alpha=[0.01, 1]).fit(X, Y, WEIGHTS + 1)
    assert_allclose(model.predict(X), whole.predict(X), atol=1e-9)


def test_learning_goes_on_after_loading_and_after_a_refused_batch(tmp_path):
    labels = np.digitize(X[:, 0], [-0.1, 0.1])
    model = RandomFeatureClassifier(features=SMALL)
    with pytest.raises(ValueError, match="classes must be passed"):
        model.partial_fit(X, labels)
    orthogon.save(model.partial_fit(X[:1], labels[:1], [0, 1, 2]), tmp_path / "m.npz")
    model = orthogon.load(tmp_path / "m.npz")
    with pytest.raises(ValueError, match="NaN"):
        model.partial_fit(np.vstack([X, np.full(6, np.nan)]), [*labels, 0])
    with pytest.raises(ValueError, match=r"7.*not among the classes"):
        model.partial_fit(X[:1], [7])
    model.partial_fit(X[1:], labels[1:])
    assert_allclose(
        model.coef_, RandomFeatureClassifier(features=SMALL).fit(X, labels).coef_, atol=1e-10
    )


def test_the_bandwidth_is_settled_on_the_first_batch():
    model = RandomFeatureRidge(features=RBFSampler(gamma="scale"))
    model.partial_fit(X[:50], Y[:50]).partial_fit(10 * X, Y)
    assert model.features_.gamma_ == pytest.approx(1 / (6 * X[:50].var()))


@pytest.mark.parametrize("rows", [40, 500])
def test_alpha_minimises_generalised_cross_validation(rows):
    alphas = np.logspace(-7, 2, 28)
    model = RandomFeatureRidge(features=SMALL, alpha=alphas).fit(X[:rows], Y[:rows])
    Z = model.features_.transform(X[:rows])
    Z -= Z.mean(axis=0)

    def score(alpha):
        hat = 1 / rows + Z @ np.linalg.solve(Z.T @ Z + alpha * np.eye(80), Z.T)
        return np.sum((Y[:rows] - hat @ Y[:rows]) ** 2) / (rows - np.trace(hat)) ** 2

    assert alphas[0] < model.alpha_ == min(alphas, key=score) < alphas[-1]
    fixed = RandomFeatureRidge(features=SMALL, alpha=model.alpha_).fit(X[:rows], Y[:rows])
    assert_allclose(model.coef_, fixed.coef_, atol=1e-8)


@pytest.mark.parametrize(("gamma", "alpha"), [(1.0, 0.1), (1e-4, 1e-6)])
@pytest.mark.parametrize("scale", [1, 1e60])
def test_single_precision_holds_for_nearly_constant_features_and_huge_targets(gamma, alpha, scale):
    model = RandomFeatureRidge(
        features=RBFSampler(gamma=gamma), alpha=alpha * scale, random_state=0
    )
    expected = model.fit(X, Y * scale, WEIGHTS * scale).predict(X) / scale
    actual = model.fit(X.astype(np.float32), Y * scale, WEIGHTS * scale).predict(X) / scale
    assert_allclose(actual, expected, atol=2e-3)
    assert model.fit(X.astype(np.float32), Y).predict(X.astype(np.float32)).dtype == np.float32


def test_no_penalty_gives_the_shortest_interpolant():
    model = RandomFeatureRidge(features=SMALL, alpha=0).fit(X[:20], Y[:20])
    Z = model.features_.transform(X[:20])
    assert_allclose(
        model.coef_.T, np.linalg.pinv(Z - Z.mean(0), 1e-10) @ (Y[:20] - Y[:20].mean(0)), atol=1e-7
    )


def test_the_feature_matrix_is_never_held():
    rows = np.tile(X, (40, 1))
    model = RandomFeatureRidge(features=RBFSampler(n_components=128))
    tracemalloc.start()
    model.fit(rows, rows[:, 0]).predict(rows)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < len(rows) * 128 * 8 / 10


def test_pandas_output_elsewhere_does_not_reach_the_features():
    with sklearn.config_context(transform_output="pandas"):
        assert type(RandomFeatureRidge(features=SMALL).fit(X, Y).predict(X)) is np.ndarray


def test_a_solve_too_large_is_refused_with_the_size_that_fits(monkeypatch):
    with pytest.raises(MemoryError, match="n_components=10,000,000 needs"):
        RandomFeatureRidge(features=RBFSampler(n_components=10**7)).fit(X, Y)
    monkeypatch.setattr(_memory, "_memory_limit", lambda: 10**6)
    with pytest.raises(MemoryError) as refusal:
        RandomFeatureRidge().fit(X, Y)
    fits = int(re.search(r"At most n_components=(\d+)", str(refusal.value))[1])
    RandomFeatureRidge(features=RBFSampler(n_components=fits)).fit(X, Y)
    with pytest.raises(MemoryError):
        RandomFeatureRidge(features=RBFSampler(n_components=fits + 1)).fit(X, Y)


@pytest.mark.parametrize(
    ("arguments", "fit", "error", "message"),
    [
        ({"alpha": -1}, {}, ValueError, "alpha must be .* got -1"),
        ({"alpha": []}, {}, ValueError, "empty list"),
        ({"alpha": [1, np.nan]}, {}, ValueError, "got nan"),
        ({"features": sklearn.kernel_approximation.RBFSampler()}, {}, TypeError, "from sklearn"),
        ({}, {"sample_weight": -np.ones(500)}, ValueError, "not negative, got -1"),
        ({}, {"sample_weight": np.zeros(500)}, ValueError, "Every sample_weight is zero"),
        ({}, {"y": Y[:9]}, ValueError, "a row for each of 500"),
        ({}, {"y": Y * 1e200}, ValueError, "Rescale X or y"),
    ],
)
def test_bad_input_is_named(arguments, fit, error, message):
    with pytest.raises(error, match=message), np.errstate(all="ignore"):
        RandomFeatureRidge(**{"features": SMALL} | arguments).fit(X, **{"y": Y} | fit)


@pytest.mark.parametrize(("offset", "scale"), [(1.7e9, 300), (0, 1e45), (0, 1e-50)])
def test_single_precision_rows_keep_the_digits_and_range_of_the_targets(offset, scale):
    x = np.linspace(0, 1, 200, dtype=np.float32)[:, None]
    y = offset + scale * x[:, 0].astype(float)
    model = RandomFeatureRidge(features=RBFSampler(), alpha=1e-3, random_state=0).fit(x, y)
    assert_allclose(model.predict(x), y, rtol=0, atol=0.01 * scale)


def test_the_default_penalty_suits_unscaled_columns():
    wine, labels = load_wine(return_X_y=True)
    folds = StratifiedKFold(5, shuffle=True, random_state=0)
    models = (
        RandomFeatureClassifier(random_state=0),
        RandomFeatureClassifier(alpha=1, random_state=0),
    )
    chosen, fixed = (1 - cross_val_score(model, wine, labels, cv=folds).mean() for model in models)
    assert chosen < 0.06 < 0.25 < fixed


@pytest.mark.parametrize("form", [np.asarray, scipy.sparse.csr_array])
@pytest.mark.parametrize("n_copies", [3, 10])
def test_copies_of_rows_do_not_talk_the_penalty_down(form, n_copies):
    rows = np.random.default_rng(0).normal(size=(150, 5))
    y = rows[:, 0] + np.random.default_rng(1).normal(size=150)
    features = RBFSampler(gamma=0.2, n_components=512, random_state=0)
    once = RandomFeatureRidge(features=features).fit(rows, y)
    repeated = RandomFeatureRidge(features=features).fit(rows[:75], y[:75])
    repeated.partial_fit(form(np.tile(rows, (n_copies, 1))[75:]), np.tile(y, n_copies)[75:])
    assert repeated.alpha_ == pytest.approx(n_copies * once.alpha_, rel=0.06)


def test_a_few_rows_that_recur_are_learnt():
    rows = np.tile([[0, 0], [1, 1], [0, 1], [1, 0]], (50, 1))
    y = rows[:, 0] ^ rows[:, 1]
    assert RandomFeatureRidge(random_state=0).fit(rows, y).score(rows, y) > 0.99


@pytest.mark.parametrize("n_distinct", [100, 4000, 30_000, 90_000])
def test_distinct_rows_are_counted_exactly_if_few_and_closely_if_many(n_distinct):
    rows = np.arange(90_000)[:, None] % n_distinct
    model = RandomFeatureRidge(features=RBFSampler(n_components=2)).fit(rows, rows[:, 0] % 7)
    found = 90_000 - model._moments.distinct.n_copies
    assert found == pytest.approx(n_distinct, rel=4 / 64 if n_distinct == 30_000 else 0)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_few_rows_of_many_features_get_the_exact_solution(dtype):
    model = RandomFeatureRidge(random_state=0).fit(X[:60].astype(dtype), Y[:60])
    Z = model.features_.transform(X[:60])
    oracle = Ridge(alpha=model.alpha_).fit(Z, Y[:60])
    assert_allclose(model.coef_, oracle.coef_, atol=1e-8 if dtype is np.float64 else 1e-2)
