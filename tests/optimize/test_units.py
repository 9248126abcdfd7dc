"""Parameters in their own units: default steps, bounds, integers and log scales."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from orthogon import CovarianceStrategy, EvolutionStrategy, minimize

pytestmark = pytest.mark.any_isa

SHARES = [(CovarianceStrategy, 0.2), (EvolutionStrategy, 0.1)]


def run(loss, x0, budget, seed=0, **settings):
    return minimize(loss, x0, max_evaluations=budget, random_state=seed, **settings)


@pytest.mark.parametrize(("kind", "share"), SHARES)
def test_steps_come_from_the_bounds_or_else_from_x0(kind, share):
    bounds = [(2, 256), (None, None), (0, None), (None, None), (5, 5), (-1e300, 1e300)]
    strategy = kind([31, -1e-6, 1e4, 0, 5, 3], bounds=bounds)
    assert_allclose(strategy.sigma, share * np.array([254, 1e-6, 1e4, 1, 0, 3]))


@pytest.mark.parametrize(("kind", "share"), SHARES)
def test_a_weight_that_is_small_by_chance_gets_the_others_step(kind, share):
    weights = np.random.default_rng(0).normal(0, 0.01, 500)
    assert kind(weights).sigma.min() == share * np.median(abs(weights))


@pytest.mark.parametrize(("kind", "share"), SHARES)
def test_a_change_of_units_changes_nothing_else(kind, share):
    units = 2.0 ** np.array([-30, 0, 40])
    plain = kind([1, 2, 3], random_state=0)
    scaled = kind(units * [1, 2, 3], random_state=0)
    for _ in range(6):
        points = plain.ask()
        assert_allclose(scaled.ask() / units, points, rtol=1e-6)
        for strategy in plain, scaled:
            strategy.tell(np.cosh(points - 1.5).sum(axis=1))


@pytest.mark.parametrize("seed", range(3))
def test_a_hundred_calls_explore_the_whole_range(seed):
    def loss(x):
        return np.log10(x[0] / 0.03) ** 2 + np.log(x[1] / 130) ** 2

    result = run(loss, [0.1, 31], 100, seed, bounds=[(0.001, 0.3), (2, 256)])
    assert result.fun < 1e-3


@pytest.mark.parametrize("strategy", ["covariance", "gradient"])
def test_pairs_are_never_read_as_lower_and_upper_limits(strategy):
    with pytest.raises(ValueError, match=r"x0\[0\] is 0.5, outside its bounds \(0.001, 0.3\)"):
        run(np.sum, [0.5, 31], 100, bounds=[(0.001, 0.3), (2, 256)], strategy=strategy)


@pytest.mark.parametrize("sigma", [None, 0.1])
def test_a_large_float32_start_is_not_taken_for_the_minimum(sigma):
    def loss(x):
        return (float(x[0]) / 1e8 - 3) ** 2 + (float(x[1]) - 2) ** 2

    result = run(loss, np.array([1e8, 1], "f4"), 600, sigma=sigma)
    assert_allclose(result.x, [3e8, 2], rtol=1e-3)


@pytest.mark.parametrize("x0", [[np.sin(np.pi), 1], [1e-30, 1e-30]])
@pytest.mark.parametrize("bounds", [None, (-1e20, 1e20)])
def test_a_start_that_is_nearly_zero_does_not_stick(x0, bounds):
    result = run(lambda x: ((x - 2) ** 2).sum(), x0, 3000, target=1e-10, bounds=bounds)
    assert_allclose(result.x, 2, atol=1e-4)


def test_a_parameter_in_tiny_units_keeps_its_tiny_steps():
    result = run(lambda x: (x[0] / 1e-12 - 2) ** 2 + (x[1] - 2) ** 2, [1e-12, 1], 3000)
    assert result.success
    assert abs(result.history.x[:, 0]).max() < 1e-10


@pytest.mark.parametrize("surrogate", [False, True])
def test_integers_and_log_scales_are_found_together(surrogate):
    def loss(x):
        return np.log(x[0] / 3e-6) ** 2 + np.log(x[1] / 700) ** 2 + (x[2] + 2.3) ** 2 + x[3] ** 2

    marks = {"log": [True, True, False, False], "integrality": [False, True, True, False]}
    bounds = [(1e-9, 1), (1, 4096), (-5.5, 5.5), (None, None)]
    result = run(loss, [0.1, 8, 4, 1], 1500, bounds=bounds, surrogate=surrogate, **marks)
    assert_allclose(result.x, [3e-6, 700, -2, 0], rtol=1e-4, atol=1e-5)
    assert result.success


@pytest.mark.parametrize("start", [0, 50, 100])
@pytest.mark.parametrize("surrogate", [False, True])
def test_an_integer_never_freezes(start, surrogate):
    strategy = CovarianceStrategy(
        [start, 1.0], bounds=(0, 100), integrality=[1, 0], surrogate=surrogate, random_state=0
    )
    for best in start, abs(start - 7):  # the minimum moves once the search has settled
        for _ in range(150):
            points = strategy.ask()
            strategy.tell(((points - [best, 3]) ** 2).sum(axis=1))
        assert strategy.mean[0] == best


def test_a_search_of_integers_alone_converges():
    result = run(lambda x: abs(x - [3, -40, 17]).sum(), [0, 0, 0], 10**5, integrality=True)
    assert (result.x.tolist(), result.success, result.nfev < 10**4) == ([3, -40, 17], True, True)


KINDS = st.sampled_from(
    [
        (1, (0.5, 9.5), 1, 0),
        (3, (None, None), 1, 0),
        (2, (0, 50), 1, 1),
        (1, (0, 1), 1, 0),
        (0.001, (0, None), 0, 1),
        (2, (2, 2), 1, 1),
        (5, (1e-30, 1e30), 0, 1),
        (0, (-1, 0), 0, 0),
    ]
)


@given(st.lists(KINDS, min_size=1, max_size=4), st.sampled_from(["f4", "f8"]), st.booleans())
def test_every_point_is_of_its_kind(kinds, dtype, falling):
    x0, bounds, whole, log = zip(*kinds, strict=True)
    whole, log = np.array([whole, log], bool)
    stream = np.random.default_rng(0)
    loss = (lambda x: float(x[0])) if falling else (lambda x: stream.random())
    result = run(loss, np.array(x0, dtype), 25, bounds=bounds, integrality=whole, log=log)
    points = result.history.x
    low, high = np.array(bounds, dtype).T
    assert np.isfinite(points).all()
    assert not ((points < low) | (points > high)).any()
    assert_array_equal(points[:, whole] % 1, 0)
    assert (points[:, log] > 0).all()


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"log": True, "bounds": (-1, 5)}, "Parameter 0 is on a log scale.*lower bound is -1"),
        ({"log": [0, 0, 1]}, r"x0\[2\] is 0.0"),
        ({"log": [1]}, "True or False for each of 3 parameters"),
        ({"integrality": [0, 1, 2]}, r"got \[0, 1, 2\]"),
        ({"integrality": True, "bounds": [(0, 1), (0.4, 0.6), (0, 1)]}, "hold none"),
        ({"bounds": (5, -5)}, "lower limit first"),
        ({"bounds": (np.nan, 5)}, "bounds for 3 parameters must be"),
    ],
)
def test_bad_kinds_are_refused(settings, message):
    with pytest.raises(ValueError, match=message):
        CovarianceStrategy([1, 0.5, 0], **settings)


def test_float32_points_keep_bounds_that_float32_cannot_hold():
    bounds = [(0, 0.1), (0.7, 1), (0.3, 0.3)]
    result = run(lambda x: x[1] - x[0], np.float32([0.1, 1, 0.3]), 100, bounds=bounds)
    points = result.history.x.astype(float)
    assert 0.0999 < points[:, 0].max() <= 0.1
    assert 0.7 <= points[:, 1].min() < 0.7001


@pytest.mark.parametrize(
    ("x0", "settings"),
    [
        ([1.0], {"log": True}),
        ([1.0, 0.5], {"bounds": [(0, None), (0, 1)]}),
        (np.float32([1]), {}),
    ],
)
def test_a_loss_without_a_minimum_is_no_success(x0, settings):
    result = run(lambda x: (x[1:] ** 2).sum() - float(x[0]), x0, 3000, **settings)
    assert not result.success
    assert "diverged" in result.message
