import pickle
import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from orthogon import CovarianceStrategy, Haar

pytestmark = pytest.mark.any_isa


def sphere(X):
    return np.sum(X * X, axis=-1)


def run(strategy, loss, generations, target=-np.inf):
    for _ in range(generations):
        strategy.tell(loss(strategy.ask()))
        if strategy.best_loss <= target:
            break
    return strategy


@pytest.mark.parametrize("d", [6, 100])
def test_points_are_mirrored_and_orthogonal_in_units_of_sigma(d):
    sigma = np.geomspace(1e-3, 1e3, d)
    strategy = CovarianceStrategy(np.ones(d), sigma=sigma, population_size=12, random_state=0)
    plus, minus = np.split((strategy.ask() - 1) / sigma, 2)
    assert_allclose(plus, -minus, atol=1e-9)
    assert_allclose(gram := plus @ plus.T, np.diag(gram.diagonal()), atol=1e-8)
    assert_array_equal(strategy.sigma, sigma)


def test_a_large_population_is_gaussian():
    points = CovarianceStrategy(np.zeros(3), sigma=1, population_size=20_000, random_state=0).ask()
    assert_allclose(np.cov(points.T), np.eye(3), atol=0.04)
    assert_allclose(np.mean(points**4, axis=0), 3, rtol=0.1)


def test_every_method_minimises(any_method):
    strategy = CovarianceStrategy(np.ones(5), method=any_method, random_state=0)
    assert run(strategy, sphere, 150, 1e-10).best_loss == sphere(strategy.best) <= 1e-10


def test_the_covariance_becomes_the_inverse_hessian():
    root = Haar(6, random_state=0).matrix() * np.geomspace(1, 1e3, 6)
    strategy = CovarianceStrategy(np.ones(6), surrogate=False, random_state=0)
    run(strategy, lambda X: sphere(X @ root), 300)
    steps = strategy._population.gaussian.steps(np.eye(6))
    assert np.linalg.cond(steps @ root) < 4


@pytest.mark.parametrize("rotated", [False, True])
@pytest.mark.parametrize("surrogate", [False, True])
def test_a_condition_number_of_1e14(rotated, surrogate):
    root = (Haar(8, random_state=0).matrix() if rotated else np.eye(8)) * np.geomspace(1, 1e7, 8)
    strategy = CovarianceStrategy(np.ones(8), surrogate=surrogate, random_state=0)
    assert run(strategy, lambda X: sphere(X @ root), 1200, 1e-10).best_loss <= 1e-10


def test_without_the_model_only_the_order_of_the_losses_matters():
    one, other = (
        run(CovarianceStrategy(np.ones(4), surrogate=False, random_state=0), loss, 40)
        for loss in (sphere, lambda X: np.log(sphere(X)) * 1e200)
    )
    assert_array_equal(one.ask(), other.ask())


def test_random_losses_leave_the_step_size_unbiased():
    stream, logs = np.random.default_rng(0), []
    for seed in range(20):
        strategy = CovarianceStrategy(np.zeros(20), sigma=1, random_state=seed)
        logs.append(np.log(run(strategy, lambda X: stream.random(len(X)), 30).sigma).mean())
    assert abs(np.mean(logs)) < 0.3


def test_thousands_of_parameters_take_little_memory():
    scales = np.geomspace(1, 10, 4000)
    tracemalloc.start()
    strategy = run(
        CovarianceStrategy(np.ones(4000), random_state=0), lambda X: sphere(X * scales), 100
    )
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2**24
    assert strategy.best_loss < 0.7 * sphere(scales)


def test_the_diagonal_form_learns_the_scales():
    scales = np.geomspace(1, 1e4, 30)
    strategy = CovarianceStrategy(np.ones(30), diagonal=True, random_state=0)
    assert run(strategy, lambda X: sphere(X * scales), 600, 1e-10).best_loss <= 1e-10
    assert np.ptp(np.log10(strategy.sigma * scales)) < 1


@pytest.mark.parametrize("start", [0, 0.5, 1])
@pytest.mark.parametrize("sigma", [0.01, 0.3, 100])
def test_a_minimum_on_many_faces_is_found_from_a_corner(start, sigma):
    centre = np.linspace(-1, 2, 10)
    least = sphere(centre - centre.clip(0, 1))
    strategy = CovarianceStrategy(np.full(10, start), sigma=sigma, bounds=(0, 1), random_state=0)
    assert_allclose(
        run(strategy, lambda X: sphere(X - centre), 300, least + 1e-12).best,
        centre.clip(0, 1),
        atol=1e-5,
    )


LIMITS = st.sampled_from(
    [(None, None), (0, None), (None, 0.1), (-1e-9, 1e-9), (0, 0), (-1e308, 1e308)]
)


@given(st.lists(LIMITS, min_size=3, max_size=6), st.sampled_from(["f4", "f8"]), st.booleans())
def test_points_stay_finite_and_inside_whatever_the_losses(bounds, dtype, diagonal):
    strategy = CovarianceStrategy(
        np.zeros(len(bounds), dtype), bounds=bounds, diagonal=diagonal, random_state=0
    )
    low, high = np.array(bounds, float).T
    stream = np.random.default_rng(0)
    for _ in range(20):
        points = np.vstack([strategy.ask(), strategy.mean, strategy.best])
        assert points.dtype == dtype
        assert np.isfinite(points).all()
        assert not ((points < low - 1e-16) | (points > high + 1e-8)).any()
        strategy.tell(stream.choice([np.nan, np.inf, -np.inf, 0, 1], len(points) - 2))
    assert_array_equal(strategy.sigma == 0, low == high)


@pytest.mark.parametrize(
    "loss", [sphere, lambda X: X[:, 0], lambda X: np.zeros(len(X)), lambda X: sphere(X - 1)]
)
def test_it_can_run_on_long_after_there_is_nothing_to_gain(loss):
    strategy = run(CovarianceStrategy([1.0, 2.0, 3.0], random_state=0), loss, 1200)
    assert np.isfinite(strategy.ask()).all()


def test_it_draws_back_from_where_the_loss_fails():
    def loss(X):
        return np.where(sphere(X) < 1, sphere(X - 0.2), np.nan)

    assert (
        run(CovarianceStrategy(np.zeros(5), sigma=0.6, random_state=0), loss, 300).best_loss < 1e-12
    )


@pytest.mark.parametrize("asked", [False, True])
@pytest.mark.parametrize("d", [5, 40, 300])
def test_a_pickle_resumes_exactly(asked, d):
    strategy = run(CovarianceStrategy(np.ones(d), bounds=(0.5, None), random_state=0), sphere, 7)
    if asked:
        strategy.ask()[:] = 0
    twin = pickle.loads(pickle.dumps(strategy))
    assert_array_equal(run(twin, sphere, 30).ask(), run(strategy, sphere, 30).ask())


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"sigma": [1, 2]}, "one for each of 3 parameters; got 2"),
        ({"sigma": [1, 0, 1]}, "give it equal bounds"),
        ({"sigma": np.nan}, "sigma must be finite"),
        ({"surrogate": "yes"}, "surrogate must be 'auto', True or False, got 'yes'"),
        ({"x0": np.ones(65), "surrogate": True}, "past the limit of 64"),
        ({"population_size": 2}, "must be from 4"),
        ({"population_size": 7}, "Use 8"),
        ({"bounds": (2, 3)}, "outside its bounds"),
        ({"x0": np.zeros(40_000), "diagonal": False}, "Use diagonal=True"),
    ],
)
def test_bad_settings_are_refused(change, message):
    with pytest.raises(ValueError, match=message):
        CovarianceStrategy(**{"x0": np.zeros(3)} | change)


def test_bad_losses_leave_the_generation_waiting():
    strategy = CovarianceStrategy(np.zeros(3))
    with pytest.raises(RuntimeError, match="Call ask before tell"):
        strategy.tell([0] * 8)
    points = strategy.ask()
    with pytest.raises(ValueError, match="losses must be 8 real numbers"):
        strategy.tell([0] * 7)
    assert_array_equal(strategy.ask(), points)
