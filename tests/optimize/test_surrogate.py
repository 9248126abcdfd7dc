import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import lsq_linear, rosen
from scipy.stats import kendalltau

from orthogon import CovarianceStrategy, Haar, minimize
from orthogon.optimize import _quadratic

pytestmark = pytest.mark.any_isa


def ellipsoid(d, condition=1e6):
    root = Haar(d, random_state=0).matrix() * np.geomspace(1, condition**0.5, d)
    return lambda x: ((x @ root) ** 2).sum(axis=-1)


def calls(loss, x0, **settings):
    result = minimize(loss, x0, max_evaluations=5000, target=1e-8, random_state=0, **settings)
    assert result.success
    return result.nfev


def test_the_fit_recovers_a_quadratic_in_any_coordinates():
    stream = np.random.default_rng(0)
    rows, others = stream.standard_normal((2, 40, 4))
    whitening = np.eye(4) + 0.2 * stream.standard_normal((4, 4))
    loss = ellipsoid(4, 10)
    model = _quadratic.fit(rows, loss(rows - 1), whitening, np.arange(1.0, 5))
    assert model.agreement == 1
    assert_allclose(model(others), loss(others - 1), rtol=1e-4)
    assert_allclose(model.minimum(100, rows[0], np.ones(4, bool)), 1, rtol=1e-4)
    step = (model.minimum(0.1, rows[0], np.ones(4, bool)) - model.centre) @ whitening
    assert 0.1 <= np.linalg.norm(step) <= 0.105


def test_the_agreement_is_that_of_fits_without_each_point():
    stream = np.random.default_rng(0)
    x = stream.standard_normal(30)
    excess = x * x + stream.random(30)
    guesses = [
        np.polyval(np.polyfit(x[kept], excess[kept], 2, w=(1 + excess[kept]) ** -1.5), x[~kept][0])
        for kept in ~np.eye(30, dtype=bool)[-15:]
    ]
    terms = _quadratic._terms(x[:, None], x[:, None], np.ones(1))
    _, agreement = _quadratic._regress(terms, excess, 1)
    assert agreement == pytest.approx(kendalltau(excess[-15:], guesses).statistic)


@pytest.mark.parametrize(
    ("loss", "x0", "most"),
    [
        (ellipsoid(4), np.ones(4), 50),
        (ellipsoid(9), np.ones(9), 150),
        (rosen, np.zeros(4), 400),
    ],
)
def test_the_model_saves_most_calls(loss, x0, most):
    assert calls(loss, x0) < most < calls(loss, x0, surrogate=False) / 2


def test_a_minimum_on_the_bounds_is_that_of_bounded_least_squares():
    stream = np.random.default_rng(0)
    A = stream.standard_normal((8, 5))
    b = 3 * stream.standard_normal(8)
    best = lsq_linear(A, b, (0, 1), method="bvls")
    assert 0 < np.count_nonzero(best.active_mask) < 5
    assert calls(lambda x: ((A @ x - b) ** 2).sum() / 2 - best.cost, [0.5] * 5, bounds=(0, 1)) < 90


def test_a_map_gets_whole_generations_and_the_model_still_saves_calls():
    sizes = []

    def counting(fun, points):
        sizes.append(len(points))
        return map(fun, points)

    assert calls(ellipsoid(5), np.ones(5), map=counting) < 150
    assert set(sizes[1:]) == {8}


@pytest.mark.parametrize("batch_size", [1, 3, 100])
def test_a_batch_is_no_larger_than_asked_and_a_pickle_resumes(batch_size):
    strategy = CovarianceStrategy(np.zeros(4), bounds=(-2, 0.9), random_state=0)
    for _ in range(40):
        twin = pickle.loads(pickle.dumps(strategy))
        points = strategy.ask(batch_size)
        assert 1 <= len(points) <= min(batch_size, 8)
        assert_array_equal(twin.ask(batch_size), points)
        strategy = pickle.loads(pickle.dumps(strategy))
        for search in strategy, twin:
            search.tell(rosen(points.T))
        assert_array_equal(strategy.sigma, twin.sigma)


def test_the_model_rests_on_noise_and_returns_when_it_ends(monkeypatch):
    fits = []
    monkeypatch.setattr(
        "orthogon.optimize._surrogate.fit", lambda *a: fits.append(1) or _quadratic.fit(*a)
    )
    stream = np.random.default_rng(0)
    strategy = CovarianceStrategy(np.ones(5), random_state=0)
    for _ in range(2000):
        strategy.tell(100 + stream.random(len(strategy.ask(1))))
    assert len(fits) < 400
    loss = ellipsoid(5, 100)
    for _ in range(700):
        strategy.tell(loss(strategy.ask(1)))
    assert strategy.best_loss < 1e-12


def test_noise_costs_no_more_with_the_model():
    def error(surrogate, seed):
        stream = np.random.default_rng(seed)
        result = minimize(
            lambda x: x @ x + 0.1 * stream.standard_normal(),
            np.full(5, 3.0),
            max_evaluations=400,
            surrogate=surrogate,
            random_state=seed,
        )
        return np.log(result.mean @ result.mean)

    # The difference of these means has a standard error of about 0.3.
    with_model, without = np.mean([[error(on, s) for s in range(16)] for on in (True, False)], 1)
    assert with_model < without + 0.8


def test_failed_and_huge_losses_do_not_spoil_the_model():
    def loss(x):
        if x[0] > 1.1:
            return np.nan
        return 1e308 if x[1] > 1.1 else ellipsoid(4, 100)(x)

    assert calls(loss, np.ones(4)) < 150


def test_the_models_bias_does_not_freeze_the_search():
    for seed in 2, 13, 30, 39:
        result = minimize(
            lambda x: ((x - 3) ** 2).sum(), [0, 0], max_evaluations=300, random_state=seed
        )
        assert_allclose(result.mean, 3, atol=1e-6)


def test_a_step_of_a_staircase_is_not_taken_for_its_foot():
    for seed in range(20):
        result = minimize(
            lambda x: np.floor(abs(x - 5)).sum(), np.ones(5), max_evaluations=100, random_state=seed
        )
        assert result.fun == 0 or not result.success


@pytest.mark.parametrize("penalty", [np.nan, 1e6])
def test_the_model_steps_aside_at_a_cliff(penalty):
    def loss(x):
        return penalty if x.sum() > 4 else ((x - 3) ** 2).sum() - 16

    found = [minimize(loss, np.zeros(4), max_evaluations=800, random_state=s).fun for s in range(7)]
    assert np.median(found) < 2e-3
