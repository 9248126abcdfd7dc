"""The choice of search, the restarts, and what a result says. See also test_evolution.py."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import rosen

from orthogon import minimize

pytestmark = pytest.mark.any_isa

UNITS = np.array([1e-4, 1e-2, 1, 1e2, 1e4])


def sphere(x):
    return float(np.sum(x * x))


def rastrigin(x):
    return np.sum(x * x + 10 - 10 * np.cos(2 * np.pi * x))


def run(loss, x0, budget=5000, **settings):
    return minimize(loss, x0, max_evaluations=budget, random_state=0, **settings)


@pytest.mark.parametrize(
    ("loss", "x0"),
    [
        (lambda x: sphere(x * np.geomspace(1, 1e3, 10)), np.ones(10)),
        (rosen, np.zeros(10)),
        (lambda x: sphere(x / UNITS - 1), np.zeros(5)),
    ],
)
def test_ordinary_problems_are_solved_by_default(loss, x0):
    result = run(loss, x0, target=1e-9)
    assert (result.success, result.status, result.message) == (True, 0, "The target was reached.")
    assert result.fun == loss(result.x) <= 1e-9
    assert result.nfev < 5000


@pytest.mark.parametrize(
    ("settings", "d", "strategy"),
    [
        ({}, 3, "covariance"),
        ({}, 201, "covariance"),
        ({"method": "haar"}, 3, "covariance"),
        ({"budget": 5}, 3, "covariance"),
        ({"learning_rate": 0.1}, 3, "gradient"),
        ({"final_scale": 1}, 3, "gradient"),
    ],
)
def test_what_auto_takes(settings, d, strategy):
    settings = {"budget": 100} | settings
    auto, named = (run(sphere, np.ones(d), strategy=s, **settings) for s in ("auto", strategy))
    assert_array_equal(auto.history.x, named.history.x)


def test_a_sphere_of_201_parameters():
    assert run(sphere, np.ones(201), 30_000, target=1e-10).success


def test_restarts_double_the_population_and_pass_local_minima():
    sizes = set()

    def counting(fun, points):
        sizes.add(len(points))
        return map(fun, points)

    assert run(rastrigin, np.full(4, 3), 50_000, sigma=2, target=1e-8, map=counting).success
    assert sorted(sizes)[:3] == [1, 8, 16]


@pytest.mark.parametrize(("scale", "offset"), [(1, 0), (1e-30, 0), (1e30, 0), (1, 1e6)])
def test_it_stops_once_restarts_agree_at_any_scale(scale, offset):
    result = run(lambda x: offset + scale * sphere(x - 1), np.zeros(4), 10**6)
    assert (result.success, result.nfev < 20_000) == (True, True)
    assert_allclose(result.x, 1, atol=1e-4)


@pytest.mark.parametrize("seed", range(6))
def test_restarts_that_differ_by_rounding_agree(seed):
    huge = minimize(
        lambda x: 1e30 * sphere(x - 1), [0] * 4, max_evaluations=10**5, random_state=seed
    )
    assert (huge.success, huge.nfev < 6000) == (True, True)


def test_tol_sets_how_far_a_run_goes():
    loose, tight = (
        run(sphere, np.ones(4), 10**5, tol=tol, surrogate=False) for tol in (1e-3, 1e-20)
    )
    assert loose.nfev < 0.7 * tight.nfev
    assert tight.fun < 1e-20 < loose.fun < 1e-3
    assert run(sphere, np.ones(4), target=1e-40).success


@pytest.mark.parametrize(
    ("loss", "settings", "status", "message"),
    [
        (rosen, {"budget": 200}, 2, "used up before convergence"),
        (
            sphere,
            {"target": -1, "budget": 1000},
            2,
            "The target was not reached. The search converged.",
        ),
        (sphere, {"target": -1, "strategy": "gradient"}, 2, "The target was not reached"),
        (sphere, {"target": 1, "strategy": "gradient"}, 0, "The target was reached"),
        (sphere, {"strategy": "gradient"}, 2, "has no test of convergence"),
        (lambda x: 7, {"budget": 10**9}, 2, "the same at every point"),
        (lambda x: max(sphere(x), 1), {"budget": 300}, 0, "converged"),
        (lambda x: np.floor(sphere(x)), {"target": -1}, 2, "not reached"),
        (np.sum, {"budget": 10**9}, 2, "diverged"),
        (lambda x: x[0], {"budget": 10**5}, 2, "diverged"),
        (lambda x: np.nan, {}, 1, "not finite: inf"),
        (lambda x: -np.inf if x[0] < 0 else x[0], {"budget": 10**9}, 1, "not finite: -inf"),
        (sphere, {"bounds": (1, 1)}, 0, "converged"),
    ],
)
def test_the_result_tells_the_truth(loss, settings, status, message):
    result = run(loss, np.full(5, 1.0) - (loss is rosen), **settings)
    assert (result.status, result.success) == (status, status == 0)
    assert message in result.message


def test_noise_is_not_taken_for_convergence():
    stream = np.random.default_rng(0)
    result = run(lambda x: sphere(x) + 0.01 * stream.standard_normal(), np.ones(4))
    assert not result.success
    assert sphere(result.x) < 0.03


def test_a_start_on_an_island_of_finite_losses():
    result = run(lambda x: sphere(x - 1e-5) if abs(x).max() < 1e-4 else np.inf, np.zeros(4))
    assert_allclose(result.x, 1e-5, rtol=1e-3)


def test_a_fixed_parameter_never_moves_and_float32_converges():
    result = run(lambda x: sphere(x - 2), np.ones(3, "f4"), bounds=[(0, 5), (1, 1), (None, 1.5)])
    assert (result.x.dtype, result.success) == (np.float32, True)
    assert_allclose(result.x, [2, 1, 1.5], atol=1e-3)


def test_an_exception_carries_the_best_point():
    def loss(x):
        return sphere(x) if sphere(x) > 1 else 1 // 0

    with pytest.raises(ZeroDivisionError) as raised:
        run(loss, np.ones(3), sigma=0.1, surrogate=False)
    assert "the least loss was 1." in raised.value.__notes__[0]


def test_progress_is_shown_only_on_request(capsys):
    run(sphere, np.ones(2))
    assert not capsys.readouterr().out
    run(sphere, np.ones(2), verbose=True)
    assert "Restarting with a population of 12." in capsys.readouterr().out


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"strategy": "cma"}, "got 'cma'"),
        ({"strategy": "covariance", "final_scale": 1}, "belong to the gradient search"),
        ({"strategy": "gradient", "log": True}, "log is among .* the covariance search"),
        ({"learning_rate": 1, "integrality": True}, "belong to the covariance search"),
        ({"batch_size": 0}, "batch_size must be from 1"),
        ({"target": np.nan}, "target must be a finite number"),
        ({"tol": -1}, "tol must be"),
        ({"budget": 20, "population_size": 20}, "allows no generation of 20"),
    ],
)
def test_bad_settings_are_refused_before_any_call(settings, message):
    with pytest.raises(ValueError, match=message):
        run(lambda x: 1 // 0, np.ones(3), **settings)


def test_args_reach_the_function():
    assert_allclose(run(lambda x, a, b: sphere(a * x - b), [1.0], 60, args=(2, 6)).x, 3)
    assert_allclose(run(lambda x, a: sphere(x - a), [1.0, 1], 60, args=np.array([2, 3])).x, [2, 3])


@pytest.mark.parametrize("strategy", ["covariance", "gradient"])
def test_the_history_holds_every_call_and_ends_at_the_mean(strategy):
    calls = []

    def loss(x):
        calls.append(x.copy())
        return np.nan if len(calls) == 3 else rosen(x)

    result = run(loss, np.zeros(3), 50, strategy=strategy)
    assert_array_equal(result.history.x, calls)
    assert_array_equal(result.history.fun, [*map(rosen, calls[:2]), np.inf, *map(rosen, calls[3:])])
    assert_array_equal(result.mean, calls[-1])
    assert result.fun == result.history.fun.min()


def test_a_huge_history_keeps_only_its_losses():
    result = run(lambda x: x[0], np.ones(2**17), 130, strategy="gradient", method="iid")
    assert result.history.x is None
    assert len(result.history.fun) == 130


def test_under_noise_the_mean_is_the_better_answer():
    stream = np.random.default_rng(0)
    results = [
        minimize(
            lambda x: sphere(x) + stream.standard_normal(),
            np.full(6, 3.0),
            max_evaluations=400,
            random_state=seed,
        )
        for seed in range(12)
    ]
    of_mean, of_best = np.mean([[sphere(r.mean), sphere(r.x)] for r in results], axis=0)
    assert of_mean < 0.8 * of_best


@pytest.mark.parametrize(
    "stop",
    [
        lambda result: result.fun < 1 and len(result.history.fun) == result.nfev,
        lambda *, intermediate_result: intermediate_result.fun < 1,
        lambda x, convergence: x @ x < 1 and convergence < 1,
    ],
)
def test_a_callback_in_each_of_scipys_forms_can_stop(stop):
    result = run(sphere, np.ones(3), callback=stop)
    assert result.fun < 1
    assert (result.nfev < 50, result.success) == (True, False)
    assert "callback" in result.message


def test_a_callback_that_returns_a_count_does_not_stop():
    assert run(rosen, np.zeros(3), 50, callback=lambda result: 17).nfev == 50


def test_local_runs_find_a_basin_that_restarts_from_x0_pass_over():
    def loss(x):
        return 1 + sphere(x) if sphere(x - 1) > 0.64 else 5 * sphere(x - 1) ** 0.1

    def finds(seed):
        settings = {"sigma": 1, "target": 0.9, "random_state": seed}
        return minimize(loss, [0, 0], max_evaluations=1500, **settings).success

    assert any(map(finds, range(5)))
