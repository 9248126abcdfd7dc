"""Wasserstein distances from transport along lines."""

import math
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from orthogon._utils._checks import MAX_DIRECTIONS, check_count, check_exponent, check_reals
from orthogon._utils._random import Seed, make_stream
from orthogon._utils._runtime import PRECISIONS
from orthogon.distances._samples import check_finite, check_samples, check_weights, working_dtype
from orthogon.distances._threads import thread_map
from orthogon.distances._transport import (
    power_mean,
    stable_order,
    take_rowwise,
    uniform_plan,
    weighted_plans,
)
from orthogon.ensembles._directions import Directions, MatrixDirections, row_chunks
from orthogon.ensembles._methods import Method, draw_unit_directions, resolve_unit_method

Array: TypeAlias = NDArray[Any]

# From some directions' projections of each sample, a row per direction, to their distances.
Cost: TypeAlias = Callable[[Array, Array], Array]

# Projections held at once, unless one transform gives more.
_MOST_HELD = 2**24

# Projections in one thread's task: they stay in its cache, and repay the calls to NumPy.
_TASK = 2**16

# Elements of matched rows that are gathered at a time, so that they stay in the cache too.
_GATHERED = 2**16


def sliced_wasserstein(
    X: ArrayLike,
    Y: ArrayLike,
    a: ArrayLike | None = None,
    b: ArrayLike | None = None,
    *,
    n_projections: int = 256,
    p: float = 2,
    projections: ArrayLike | None = None,
    method: Method = "auto",
    random_state: Seed = None,
) -> float:
    """(The mean over unit directions of W_pᵖ between the projections of X and Y)^(1/p).

    A replacement for `ot.sliced_wasserstein_distance`, whose `seed` is `random_state` here.

    Parameters
    ----------
    X, Y
        Samples as rows, in any numbers. A vector is one column.
    a, b
        Weights of the rows of X and Y, equal by default. Each is scaled to sum to 1.
    p
        Any finite number from 1 up.
    projections
        Directions to use as they are, as the columns of a (columns, n) array.
    method
        How directions are drawn otherwise; see `GaussianEnsemble`. They are never padded, so below
        64 columns "haar" stands in for a transform that does not mix there.

    Examples
    --------
    >>> round(sliced_wasserstein([3, 0], [0], [0.25, 0.75]), 9)
    1.5
    """
    x, y = check_samples(X, Y)
    p = check_exponent(p)
    weights = check_weights("a", a, len(x)), check_weights("b", b, len(y))
    if projections is None:
        directions = _draw(x.shape[1], n_projections, method, random_state)
    else:
        directions = _given(x.shape[1], projections)
    if weights[0] is None and weights[1] is None:
        cost = _uniform_cost(len(x), len(y), working_dtype(x, y), p)
    else:
        sizes = len(x), len(y)
        a, b = (np.full(n, 1 / n) if w is None else w for w, n in zip(weights, sizes, strict=True))
        cost = _weighted_cost(a, b, p)
    return _mean_over(directions, x, y, cost, p)


def projected_wasserstein(
    X: ArrayLike,
    Y: ArrayLike,
    *,
    n_projections: int = 256,
    p: float = 2,
    method: Method = "auto",
    random_state: Seed = None,
) -> float:
    """Match rows by rank along each direction, and pay in the full space (Rowland et al., 2019).

    It is at least the exact Wasserstein distance, which is at least `sliced_wasserstein`. The
    arguments are that function's. The order of the rows plays no part, even in breaking ties.

    Examples
    --------
    >>> round(projected_wasserstein([[0, 0], [1, 0]], [[4, 4], [3, 4]]), 9)
    5.0
    """
    x, y = check_samples(X, Y)
    p = check_exponent(p)
    directions = _draw(x.shape[1], n_projections, method, random_state)
    check_finite(x, y)
    dtype = working_dtype(x, y)
    # Scaling by a power of two is exact, and keeps squares within range.
    largest = max(abs(float(end)) for rows in (x, y) for end in (rows.min(), rows.max()))
    exponent = math.frexp(largest)[1]
    x, y = (_in_one_order(np.ldexp(rows.astype(dtype), -exponent)) for rows in (x, y))
    return float(np.ldexp(_mean_over(directions, x, y, _matched_cost(x, y, p), p), exponent))


def _draw(d: int, n_projections: int, method: Method, random_state: Seed) -> Directions:
    m = check_count("n_projections", n_projections, MAX_DIRECTIONS)
    return draw_unit_directions(resolve_unit_method(method, d), make_stream(random_state), d, m)


def _given(d: int, projections: ArrayLike) -> Directions:
    columns = check_reals("projections", projections, ndim=2)
    if len(columns) != d or columns.size == 0:
        raise ValueError(
            f"projections must have shape ({d}, n), a column per direction; got {columns.shape}."
        )
    return MatrixDirections(columns.T, np.ones(columns.shape[1]))


def _mean_over(directions: Directions, x: Array, y: Array, cost: Cost, p: float) -> float:
    n_points, dtype = len(x) + len(y), working_dtype(x, y)
    step = 1 + _TASK // n_points

    def distances(part: Directions) -> list[Array]:
        u, v = (_project(part, rows, dtype) for rows in (x, y))
        if u is None or v is None:
            return [np.array([np.inf])]

        def task(start: int) -> Array:
            with np.errstate(all="ignore"):  # the result is checked
                return cost(u[start : start + step], v[start : start + step])

        return thread_map(task, range(0, len(part), step))

    most = 1 + _MOST_HELD // n_points
    parts = [directions] if len(directions) <= most else directions.split(most)
    values = np.concatenate([some for part in parts for some in distances(part)])
    if not np.isfinite(values).all():
        check_finite(x, y)
        raise ValueError(f"The projections of X and Y overflow {dtype}. Rescale them.")
    return float(power_mean(values, np.array(1 / len(values)), p))


def _project(directions: Directions, rows: Array, dtype: np.dtype[Any]) -> Array | None:
    """A contiguous row of projections for each direction; or None if one is not finite."""
    out = np.empty((len(directions), len(rows)), dtype)
    copier = PRECISIONS[dtype].Program(len(directions))  # with no stages, it transposes in vectors
    for chunk in row_chunks(len(rows), max(len(directions), rows.shape[1])):
        projected = directions.project(rows[chunk].astype(dtype, copy=False))
        if not projected.finite:
            return None
        copier.apply(projected.values, out[:, chunk].T, True)
    return out


def _uniform_cost(n: int, m: int, dtype: np.dtype[Any], p: float) -> Cost:
    sources, targets, masses = uniform_plan(n, m)
    weights = masses.astype(dtype)

    def cost(u: Array, v: Array) -> Array:
        u.sort()
        v.sort()
        if n != m:
            u, v = u.take(sources, axis=1), v.take(targets, axis=1)
        u -= v
        return power_mean(u, weights, p)

    return cost


def _weighted_cost(a: Array, b: Array, p: float) -> Cost:
    def cost(u: Array, v: Array) -> Array:
        i, j = u.argsort(), v.argsort()
        sources, targets, masses = weighted_plans(a.take(i), b.take(j))
        gaps = take_rowwise(take_rowwise(u, i), sources) - take_rowwise(take_rowwise(v, j), targets)
        gaps[masses == 0] = 0  # or a far point with no weight would set the scale
        return power_mean(gaps, masses.astype(gaps.dtype, copy=False), p)

    return cost


def _matched_cost(x: Array, y: Array, p: float) -> Cost:
    sources, targets, masses = uniform_plan(len(x), len(y))
    step = 1 + _GATHERED // x.shape[1]

    def cost(u: Array, v: Array) -> Array:
        i = stable_order(u).take(sources, axis=1).ravel()
        j = stable_order(v).take(targets, axis=1).ravel()
        squares = np.empty(len(i), x.dtype)
        for start in range(0, len(i), step):
            some = slice(start, start + step)
            gaps = x.take(i[some], axis=0)
            gaps -= y.take(j[some], axis=0)
            np.einsum("ij,ij->i", gaps, gaps, out=squares[some])
        return power_mean(np.sqrt(squares).reshape(len(u), -1), masses, p)

    return cost


def _in_one_order(rows: Array) -> Array:
    """Sorted by their bytes, so that equal sets of rows break ties alike."""
    rows = np.ascontiguousarray(rows + 0)  # which turns -0.0 into 0.0
    return rows[rows.view(f"V{rows.shape[1] * rows.itemsize}")[:, 0].argsort()]
