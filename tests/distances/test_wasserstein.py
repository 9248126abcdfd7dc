from functools import partial

import numpy as np
import ot
import pandas as pd
import pytest
import scipy.sparse
import scipy.special
import scipy.stats
from hypothesis import given
from hypothesis import strategies as st

from orthogon import Kac, projected_wasserstein, sliced_wasserstein
from orthogon.distances import _wasserstein

pytestmark = pytest.mark.any_isa

BOTH = pytest.mark.parametrize("distance", [sliced_wasserstein, projected_wasserstein])


def clouds(n, m, d, seed=0):
    rng = np.random.default_rng(seed)
    return rng.standard_normal((n, d)), 2 * rng.standard_normal((m, d)) + 1


@pytest.mark.parametrize(
    ("x", "y", "a", "p", "expected"),
    [
        ([3, 0], [0], [0.25, 0.75], 1, 0.75),
        ([3, 0], [0], [0.25, 0.75], 2, 1.5),
        ([3, 0], [0], [1, 3], 2, 1.5),
        ([0, 1], [0, 1, 2], None, 1, 0.5),
        ([0, 1], [0, 1, 2], None, 2, 0.5**0.5),
    ],
)
def test_values_on_a_line(x, y, a, p, expected, any_method):
    assert sliced_wasserstein(x, y, a, p=p, method=any_method) == pytest.approx(expected)
    assert sliced_wasserstein(np.c_[y], np.c_[x], None, a, p=p) == pytest.approx(expected)


@pytest.mark.parametrize("n_projections", [2, 4, 6, 50, 256])
@pytest.mark.parametrize("method", ["auto", "hadamard", "haar", "butterfly", "kac", Kac])
def test_complete_blocks_measure_a_shift_exactly(n_projections, method):
    X, _ = clouds(40, 1, 2)
    value = sliced_wasserstein(X, X + np.array([3, 4]), n_projections=n_projections, method=method)
    assert value == pytest.approx(12.5**0.5)


@pytest.mark.parametrize("d", [3, 63, 64, 65, 100])
def test_blocks_are_never_padded(d):
    X, shift = clouds(10, 1, d)
    value = sliced_wasserstein(X, X + shift, n_projections=2 * d)
    assert value == pytest.approx(np.linalg.norm(shift) / d**0.5)


def test_an_elongated_cloud_agrees_with_quadrature(any_method):
    X, Y = clouds(60, 45, 2)
    X = X * [10, 0.3]
    angles = (np.arange(720) + 0.5) * np.pi / 720
    lines = np.c_[np.cos(angles), np.sin(angles)]
    exact = np.mean([scipy.stats.wasserstein_distance(X @ line, Y @ line) for line in lines])
    value = sliced_wasserstein(X, Y, n_projections=4000, p=1, method=any_method, random_state=0)
    assert value == pytest.approx(exact, rel=0.025)


@pytest.mark.parametrize("d", [5, 70])
def test_every_method_has_the_mean_of_uniform_directions(method, d):
    # For a shift along an axis, W₁ on a line is |u₁|, whose mean on the sphere is known.
    X, exact = np.zeros((1, d)), 2 / ((d - 1) * scipy.special.beta(0.5, (d - 1) / 2))
    value = sliced_wasserstein(
        X, np.eye(1, d), n_projections=7000, p=1, method=method, random_state=0
    )
    assert value == pytest.approx(exact, rel=0.03)


@given(
    n=st.integers(1, 30),
    m=st.integers(1, 30),
    d=st.integers(1, 5),
    p=st.sampled_from([1, 1.5, 2, 3]),
    weighted=st.tuples(st.booleans(), st.booleans()),
    tied=st.booleans(),
)
def test_it_agrees_with_pot_on_given_directions(n, m, d, p, weighted, tied):
    rng = np.random.default_rng(n + m)
    X, Y = (np.round(Z) if tied else Z for Z in clouds(n, m, d))
    a, b = (rng.dirichlet(np.ones(k)) if w else None for k, w in zip((n, m), weighted, strict=True))
    lines = rng.standard_normal((d, 7))
    expected = ot.sliced_wasserstein_distance(X, Y, a, b, p=p, projections=lines)
    assert sliced_wasserstein(X, Y, a, b, p=p, projections=lines) == pytest.approx(
        expected, abs=1e-5
    )


@pytest.mark.parametrize(("n", "m"), [(20, 20), (20, 13)])
def test_projected_agrees_with_pots_expected_plan(n, m):
    X, Y = clouds(n, m, 4)
    lines = _wasserstein._draw(4, 10, "auto", 3).matrix()
    _, cost = ot.sliced.expected_sliced_plan(X, Y, projections=lines.T, beta=0)
    assert projected_wasserstein(X, Y, n_projections=10, random_state=3) == pytest.approx(cost**0.5)


@pytest.mark.parametrize("p", [1, 2, 3.5])
def test_the_exact_distance_lies_between_the_two(p, any_method):
    X, Y = clouds(30, 21, 3)
    exact = ot.emd2([], [], ot.dist(X, Y, "euclidean") ** p) ** (1 / p)
    settings = {"p": p, "method": any_method, "random_state": 0}
    assert sliced_wasserstein(X, Y, **settings) < exact < projected_wasserstein(X, Y, **settings)
    line = X[:, 0], Y[:, 0]
    assert projected_wasserstein(*line, **settings) == pytest.approx(
        sliced_wasserstein(*line, **settings)
    )


def test_tied_projections_match_like_with_like():
    # A chain's directions take few values, so these rows often tie along one.
    rng = np.random.default_rng(0)
    X = np.eye(64, dtype=np.float32)
    assert projected_wasserstein(X, rng.permutation(X), random_state=0) == 0
    assert projected_wasserstein(X, rng.permutation(np.r_[X, X]), random_state=0) == 0


@BOTH
@pytest.mark.parametrize(("dtype", "scale"), [("f4", 1e30), ("f4", 1e-30), ("f8", 1e300)])
@pytest.mark.parametrize("p", [2, 400])
def test_no_power_overflows(distance, dtype, scale, p):
    X, Y = clouds(20, 30, 3)
    scaled = distance((X * scale).astype(dtype), (Y * scale).astype(dtype), p=p, random_state=0)
    assert scaled / scale == pytest.approx(distance(X, Y, p=p, random_state=0), rel=1e-5)


def test_rounding_in_weights_pairs_no_far_points():
    x, a = np.array([0, 0, 1e6, 1e30]), [0.1, 0.2, 0.7, 0]
    assert sliced_wasserstein(x, [0, 1e6], a, [0.3, 0.7], p=50) == 0


@BOTH
@pytest.mark.parametrize("d", [3, 64])
def test_threads_pieces_and_layouts_change_nothing(distance, d, set_threads, monkeypatch):
    X, Y = (np.round(Z * 8) for Z in clouds(900, 700, d))
    run = partial(distance, n_projections=150, random_state=0)
    set_threads(1)
    expected = run(X, Y)
    set_threads(3)
    assert run(X, Y) == expected
    X.flags.writeable = False
    assert run(np.asfortranarray(X), pd.DataFrame(Y.astype(int))) == pytest.approx(
        expected, rel=1e-4
    )
    assert run(X.astype("f2"), Y.astype("f4")) == pytest.approx(expected, rel=1e-4)
    monkeypatch.setattr(_wasserstein, "_MAX_IN_MEMORY", 20_000)
    assert run(X, Y) == pytest.approx(expected, rel=1e-4)


def test_orthogonal_directions_have_less_error_than_independent_ones():
    X, Y = clouds(200, 200, 16)
    values = {
        method: [
            sliced_wasserstein(X, Y, n_projections=32, method=method, random_state=s)
            for s in range(40)
        ]
        for method in ("auto", "iid")
    }
    assert np.var(values["iid"]) > 10 * np.var(values["auto"])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"a": [1, 2]}, "weights a need one entry per row, 3; got 2"),
        ({"b": [1, 2, 3]}, "weights b need one entry per row, 2; got 3"),
        ({"a": [1, -1, 1]}, r"weights a must not be negative.*-1\.0"),
        ({"b": [0, 0]}, "weights b must not be negative, nor all zero"),
        ({"a": [1, np.nan, 1]}, "weights a must be finite, got nan"),
        ({"projections": np.ones((3, 2))}, r"projections must have shape \(2, n\)"),
    ],
)
def test_bad_weights_and_directions_are_refused_by_name(change, message):
    with pytest.raises(ValueError, match=message):
        sliced_wasserstein(*clouds(3, 2, 2), **change)


@BOTH
@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"p": 0.5}, "p must be a finite number from 1 up, got 0.5"),
        ({"n_projections": 0}, "n_projections must be from 1"),
        ({"method": "qr"}, "method must be one of"),
        ({"X": [[0, 1], [2, np.nan]]}, r"X\[1, 1\] is nan"),
        ({"Y": [[np.inf, 1]]}, r"Y\[0, 0\] is inf"),
        ({"Y": np.ones((2, 3))}, "same number of columns"),
        ({"X": np.ones((0, 2))}, r"at least 1 row\(s\); got shape \(0, 2\)"),
        ({"X": np.ones((2, 2), complex)}, "complex128"),
        ({"X": scipy.sparse.eye(2)}, r"X\.toarray"),
        (
            {"X": pd.DataFrame({"u": [1], "v": [2]}), "Y": pd.DataFrame({"v": [1], "w": [2]})},
            "Y has no column 'u'",
        ),
    ],
)
def test_bad_input_is_refused(distance, change, message):
    with pytest.raises((ValueError, TypeError), match=message):
        distance(**{"X": np.ones((2, 2)), "Y": np.ones((2, 2))} | change)


def test_overflow_is_an_error():
    with pytest.raises(ValueError, match="overflow float32"):
        sliced_wasserstein(np.float32([3e38]), np.float32([-3e38]))


@pytest.mark.parametrize(("d", "m"), [(2, 3), (5, 9), (5, 13), (64, 65), (70, 200)])
def test_a_shift_is_exact_at_any_count_from_the_columns_up(d, m):
    X, shift = clouds(20, 1, d)
    found = sliced_wasserstein(X, X + shift, n_projections=m, random_state=0)
    assert found == pytest.approx(np.linalg.norm(shift) / d**0.5, rel=1e-12)


@pytest.mark.parametrize("p", [1, 3])
@pytest.mark.parametrize(("d", "m"), [(2, 3), (4, 7), (64, 100)])
def test_wider_blocks_are_unbiased_at_any_order(d, m, p):
    # The p-th absolute moment of one coordinate of a uniform unit vector.
    expected = scipy.special.beta((p + 1) / 2, (d - 1) / 2) / scipy.special.beta(0.5, (d - 1) / 2)
    distance = partial(sliced_wasserstein, np.zeros((1, d)), np.eye(d)[:1], n_projections=m, p=p)
    found = [distance(random_state=seed) ** p for seed in range(300)]
    assert abs(np.mean(found) - expected) < 4 * scipy.stats.sem(found)


def test_more_directions_are_never_worse_than_the_multiple_below():
    X, Y = clouds(40, 40, 6)
    distance = partial(sliced_wasserstein, X * np.arange(1, 7), Y)
    variance = {
        m: np.var([distance(n_projections=m, random_state=s) for s in range(300)])
        for m in (6, 8, 11, 12, 15)
    }
    assert max(variance[8], variance[11]) < variance[6]
    assert variance[15] < variance[12]


@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize("n", [1, 127, 128, 3000])
@pytest.mark.parametrize(("scale", "outlier"), [(1, 0), (1e-30, 0), (1, 1e12), (1e25, 0)])
def test_the_weighted_sort_agrees_with_scipy(dtype, n, scale, outlier):
    rng = np.random.default_rng(n)
    x, y = ((scale * rng.standard_normal(size).round(2)).astype(dtype) for size in (n, 500))
    a, b = rng.random(n), rng.random(500)
    if n > 1:  # a far first point rounds the others' keys together
        x[0], a[0] = outlier, 0
    found = sliced_wasserstein(x, y, a, b, p=1, projections=[[1]])
    assert found == pytest.approx(
        scipy.stats.wasserstein_distance(x[a > 0], y, a[a > 0], b), rel=1e-9
    )
