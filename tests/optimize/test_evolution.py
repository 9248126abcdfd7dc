import pickle
import tracemalloc
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import Bounds, OptimizeResult

from orthogon import EvolutionStrategy, minimize

pytestmark = pytest.mark.any_isa


def sphere(x):
    return np.sum(x * x, axis=-1)


def run(strategy, loss, generations):
    for _ in range(generations):
        strategy.tell(loss(strategy.ask()))
    return strategy


@pytest.mark.parametrize("d", [1, 10, 64])
def test_every_method_minimises(any_method, d):
    settings = {"strategy": "gradient", "method": any_method, "target": 1e-3, "random_state": 0}
    result = minimize(sphere, np.ones(d), max_evaluations=1000 + 80 * d, **settings)
    assert isinstance(result, OptimizeResult)
    assert result.success
    assert result.fun == sphere(result.x) < 1e-3


@pytest.mark.parametrize("d", [6, 100])
def test_points_are_mirrored_and_orthogonal(d):
    strategy = EvolutionStrategy(np.ones(d), sigma=0.5)
    plus, minus = np.split((strategy.ask() - 1) / 0.5, 2)
    gram = plus @ plus.T
    assert_allclose(plus, -minus, atol=1e-12)
    assert_allclose(gram, np.diag(gram.diagonal()), atol=1e-9)
    assert gram.diagonal().mean() == pytest.approx(d, rel=0.5)


def test_the_gradient_is_unbiased_and_far_better_than_independent_samples_give():
    x = np.linspace(-1, 1, 100)

    def estimates(method):
        settings = {"sigma": 0.01, "rank_shaping": False, "method": method}
        strategies = [EvolutionStrategy(x, **settings, random_state=seed) for seed in range(20)]
        return np.array([run(s, lambda p: np.sin(p).sum(axis=1), 1).gradient for s in strategies])

    ours, independent = estimates("auto") - np.cos(x), estimates("iid") - np.cos(x)
    assert abs(ours.mean(axis=0)).max() < 0.15
    assert np.mean(independent**2) > 10 * np.mean(ours**2)


def test_steps_are_adams():
    strategy = EvolutionStrategy([1.0, 2.0], learning_rate=0.05, rank_shaping=False)
    x, first, second = strategy.mean, 0, 0
    for t in range(1, 6):
        g = run(strategy, sphere, 1).gradient
        first, second = 0.8 * first + 0.2 * g, 0.99 * second + 0.01 * g**2
        x = x - 0.05 * first / (1 - 0.8**t) / np.sqrt(second / (1 - 0.99**t))
        assert_allclose(strategy.mean, x)


def test_ranks_ignore_any_increasing_change_of_the_losses():
    means = [
        run(EvolutionStrategy(np.ones(5), random_state=0), loss, 10).mean
        for loss in (sphere, lambda points: 1e-200 * np.exp(sphere(points)))
    ]
    assert_array_equal(*means)


@pytest.mark.parametrize("rank_shaping", [True, False])
def test_ties_move_nothing(rank_shaping):
    strategy = EvolutionStrategy(np.zeros(4), rank_shaping=rank_shaping)
    # Every loss is equal; and then only those of each mirrored pair are.
    run(run(strategy, lambda points: np.ones(len(points)), 3), sphere, 3)
    assert not strategy.mean.any()


@pytest.mark.parametrize("rank_shaping", [True, False])
@pytest.mark.parametrize("bad", [np.nan, np.inf])
def test_a_failed_point_counts_as_the_worst(rank_shaping, bad):
    strategy = EvolutionStrategy([1.0, 1.0], rank_shaping=rank_shaping, random_state=0)
    run(strategy, lambda points: np.where(points[:, 0] < 0.5, bad, sphere(points)), 150)
    assert 0.25 <= strategy.best_loss == sphere(strategy.best) < 0.3
    mean = strategy.mean
    assert_array_equal(run(strategy, lambda points: np.full(len(points), bad), 2).mean, mean)
    assert_allclose(mean, [0.6, 0], atol=0.2)


@pytest.mark.parametrize(
    ("x0", "bounds", "expected"),
    [
        ([2, 2, 2], (1, 3), [1, 1, 1]),
        ([2, 2, 2], (1, None), [1, 1, 1]),
        ([2, 2, 2], ([1, -1, 0.5], 3), [1, 0, 0.5]),
        ([2, 2, 2], ([1, -1, 0.5], [3, 3, 3]), [1, 0, 0.5]),
        ([2, 2, 2], [(1, None), (None, None), (2, 2)], [1, 0, 2]),
        ([2, 2, 2], Bounds([1, -np.inf, 0.5], 3), [1, 0, 0.5]),
        ([2, 2], [(1, 3), (0.5, 4)], [1, 0.5]),
        ([2, 2], Bounds([1, 0.5], [3, 4]), [1, 0.5]),
        ([2], [(1, 3)], [1]),
    ],
)
def test_no_point_leaves_the_bounds(x0, bounds, expected):
    seen = []
    loss = lambda x: seen.append(x) or sphere(x)  # noqa: E731
    result = minimize(loss, x0, bounds=bounds, max_evaluations=600, random_state=0)
    held = np.array(expected) > 0
    assert_allclose(result.x, expected, atol=1e-3)
    assert_array_equal(np.min(seen, axis=0)[held], np.array(expected)[held])


@pytest.mark.parametrize("mid_generation", [False, True])
def test_a_pickled_run_resumes_exactly(mid_generation):
    make = partial(EvolutionStrategy, np.ones(70, "f4"), bounds=(0.2, 2), random_state=1)
    straight, stopped = run(make(), sphere, 10), run(make(), sphere, 4)
    if mid_generation:
        stopped.ask()
    resumed = run(pickle.loads(pickle.dumps(stopped)), sphere, 6)
    assert resumed.ask().dtype == resumed.mean.dtype == np.float32
    assert_array_equal(resumed.ask(), straight.ask())
    assert_array_equal(resumed.best, straight.best)
    assert resumed.best_loss == straight.best_loss == sphere(straight.best)


@pytest.mark.parametrize("method", ["auto", "haar", "butterfly", "simplex", "iid"])
def test_a_wide_problem_forms_no_square_matrix(method):
    tracemalloc.start()
    run(EvolutionStrategy(np.ones(100_000), population_size=8, method=method), sphere, 1)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 100e6


@pytest.mark.parametrize("budget", [4, 5, 11, 30, 100, 2001])
@pytest.mark.parametrize("strategy", ["auto", "gradient"])
def test_the_whole_budget_is_used_and_the_start_is_never_lost(budget, strategy):
    calls = []

    def loss(x):
        calls.append(sphere(x))
        x[:] = np.nan
        return calls[-1]

    result = minimize(loss, np.zeros(30), max_evaluations=budget, strategy=strategy)
    assert result.nfev == len(calls) == budget
    assert result.fun == 0
    assert not result.x.any()


def test_pools_and_dask_give_the_same_run():
    from distributed import Client

    solve = partial(minimize, np.linalg.norm, [1, 2], args=(1,), max_evaluations=34, random_state=0)
    alone = solve(batch_size=6).x
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        assert_array_equal(solve(map=pool.map).x, alone)
    with Client(processes=False, n_workers=1, dashboard_address=None) as client:
        assert_array_equal(solve(map=client.map).x, alone)


def test_a_callback_can_stop_and_failure_is_reported():
    def stop(result):
        if result.nit == 3:
            raise StopIteration

    assert minimize(sphere, [1], max_evaluations=1000, callback=stop).nit == 3
    failed = minimize(lambda x: np.nan, [1], max_evaluations=50)
    assert (failed.success, failed.x) == (False, [1])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"population_size": 7}, "must be even.*got 7. Use 8"),
        ({"population_size": 0}, "population_size must be from [14] "),
        ({"x0": np.zeros(1000), "population_size": 2**24}, "smaller population_size"),
        ({"x0": [[1, 2]]}, "x0 must be a 1-D array"),
        ({"x0": [np.nan]}, "x0 must be finite"),
        ({"sigma": 0}, "sigma must be a finite number above 0"),
        ({"learning_rate": -1}, "learning_rate must be"),
        ({"bounds": (1.5, 9)}, r"x0\[0\] is 1.0, outside its bounds \(1.5, 9.0\)"),
        ({"bounds": [(0, 5)] * 4}, "bounds for 3 parameters must be"),
        ({"bounds": 3}, "bounds for 3 parameters must be"),
        ({"method": "cma"}, "method must be one of"),
    ],
)
def test_bad_settings_are_refused_at_once(change, message):
    for make in (EvolutionStrategy, partial(minimize, None, max_evaluations=100)):
        with pytest.raises(ValueError, match=message):
            make(**{"x0": [1, 2, 3]} | change)


def test_bad_losses_are_refused_and_lose_nothing():
    strategy = EvolutionStrategy([1, 2], rank_shaping=False)
    with pytest.raises(RuntimeError, match="Call ask before tell"):
        strategy.tell(np.zeros(8))
    points = strategy.ask()
    with pytest.raises(ValueError, match=r"8 real numbers.*shape \(3,\)"):
        strategy.tell([1, 2, 3])
    with pytest.raises(ValueError, match="overflow the gradient"):
        strategy.tell([1e308] * 4 + [-1e308] * 4)
    assert_array_equal(strategy.ask(), points)
    with pytest.raises(ValueError, match="fun must return one real number, got None"):
        minimize(lambda x: None, [1], max_evaluations=10)
    with pytest.raises(ValueError, match="Give at least 22"):
        minimize(sphere, [1], max_evaluations=10, population_size=20)
