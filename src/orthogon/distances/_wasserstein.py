"""Sliced and projected Wasserstein distances, from optimal transport in one dimension."""

import math
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from orthogon._utils._checks import MAX_DIRECTIONS, check_count, check_exponent, check_reals
from orthogon._utils._dask_rows import check_same_order
from orthogon._utils._random import Seed, make_stream
from orthogon._utils._runtime import PRECISIONS
from orthogon._utils._threads import thread_map
from orthogon.directions._directions import Directions, MatrixDirections, row_chunks
from orthogon.directions._methods import (
    Method,
    draw_slices,
    draw_unit_directions,
    resolve_unit_method,
)
from orthogon.distances._samples import check_finite, check_samples, check_weights, working_dtype
from orthogon.distances._transport import (
    power_mean,
    stable_order,
    uniform_plan,
)

Array: TypeAlias = NDArray[Any]

# Takes the projections of both samples, one row per direction, and returns a distance per row.
Cost: TypeAlias = Callable[[Array, Array], Array]

# The most projections in memory at once, unless a single transform gives more.
_MAX_IN_MEMORY = 2**24

# Projections in one thread's task: few enough for its cache, and enough to hide NumPy's overhead.
_TASK_SIZE = 2**16

# Elements of matched rows that are gathered at a time, so that they stay in the cache too.
_GATHER_SIZE = 2**16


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
    """Estimate the sliced Wasserstein distance between two samples.

    Both samples are projected onto unit directions. The result is the mean over the directions of
    Wₚᵖ between the projections, to the power 1/p. This is a replacement for
    `ot.sliced_wasserstein_distance`, whose `seed` is `random_state` here.

    Parameters
    ----------
    X : array-like of shape (n_samples_X, n_features) or (n_samples_X,)
        The first sample, as finite dense rows. A vector is one column.
    Y : array-like of shape (n_samples_Y, n_features) or (n_samples_Y,)
        The second sample, which may have a different number of rows.
    a : array-like of shape (n_samples_X,) or None, default=None
        Non-negative weights of the rows of `X`, which are scaled to sum to 1. None is uniform.
    b : array-like of shape (n_samples_Y,) or None, default=None
        The same for the rows of `Y`.
    n_projections : int, default=256
        The number of directions. Most of the gain needs at least as many as there are columns, and
        with a named `method` a multiple of that.
    p : float, default=2
        The order of the distance: any finite number from 1 up.
    projections : array-like of shape (n_features, n_directions) or None, default=None
        Directions to use in place of random ones, as columns. They are not normalised.
    method : str or callable, default="auto"
        How the directions are drawn; see `GaussianEnsemble`. They are never padded, so below 64
        columns "haar" replaces any transform that mixes poorly at that width.
    random_state : int, Generator, RandomState or None, default=None
        Seeds the directions. An integer gives the same ones in every release, for a named method.

    Returns
    -------
    float
        The distance, in the units of the data.

    See Also
    --------
    projected_wasserstein : An upper bound on the exact distance.
    mmd : A kernel distance between samples.
    orthogon.nn.sliced_wasserstein_loss : The differentiable form, for tensors.

    References
    ----------
    .. [1] N. Bonneel et al., "Sliced and Radon Wasserstein barycenters of measures", Journal of
       Mathematical Imaging and Vision 51, 2015.
    .. [2] M. Rowland et al., "Orthogonal estimation of Wasserstein distances", AISTATS, 2019.

    Examples
    --------
    >>> from orthogon import sliced_wasserstein
    >>> round(sliced_wasserstein([3, 0], [0], [0.25, 0.75]), 9)
    1.5
    """
    check_same_order(X, a=a)
    check_same_order(Y, b=b)
    x, y = check_samples(X, Y)
    p = check_exponent(p)
    weights = check_weights("a", a, len(x)), check_weights("b", b, len(y))
    if projections is None:
        m = check_count("n_projections", n_projections, MAX_DIRECTIONS)
        directions = draw_slices(method, make_stream(random_state), x.shape[1], m, p)
    else:
        directions = _check_projections(x.shape[1], projections)
    if weights[0] is None and weights[1] is None:
        cost = _uniform_cost(len(x), len(y), working_dtype(x, y), p)
    else:
        sizes = len(x), len(y)
        a, b = (np.full(n, 1 / n) if w is None else w for w, n in zip(weights, sizes, strict=True))
        cost = _weighted_cost(a, b, p)
    return _mean_distance(directions, x, y, cost, p)


def projected_wasserstein(
    X: ArrayLike,
    Y: ArrayLike,
    *,
    n_projections: int = 256,
    p: float = 2,
    method: Method = "auto",
    random_state: Seed = None,
) -> float:
    """Estimate the projected Wasserstein distance between two samples.

    Rows are matched by their rank along each direction, and the cost of that matching is measured
    in the full space. The result is at least the exact Wasserstein distance, which is at least
    `sliced_wasserstein`. It does not depend on the order of the rows, even where there are ties.

    Parameters
    ----------
    X : array-like of shape (n_samples_X, n_features) or (n_samples_X,)
        The first sample, as finite dense rows. A vector is one column.
    Y : array-like of shape (n_samples_Y, n_features) or (n_samples_Y,)
        The second sample, which may have a different number of rows.
    n_projections : int, default=256
        The number of directions. A multiple of the number of columns is the most efficient.
    p : float, default=2
        The order of the distance: any finite number from 1 up.
    method : str or callable, default="auto"
        How the directions are drawn; see `GaussianEnsemble`. They are never padded, so below 64
        columns "haar" replaces any transform that mixes poorly at that width.
    random_state : int, Generator, RandomState or None, default=None
        Seeds the directions. An integer gives the same ones in every release, for a named method.

    Returns
    -------
    float
        The distance, in the units of the data.

    See Also
    --------
    sliced_wasserstein : A cheaper lower bound on the exact distance, which also takes weights.

    References
    ----------
    .. [1] M. Rowland et al., "Orthogonal estimation of Wasserstein distances", AISTATS, 2019.

    Examples
    --------
    >>> from orthogon import projected_wasserstein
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
    x, y = (_sorted_by_bytes(np.ldexp(rows.astype(dtype), -exponent)) for rows in (x, y))
    return float(np.ldexp(_mean_distance(directions, x, y, _matched_cost(x, y, p), p), exponent))


def _draw(d: int, n_projections: int, method: Method, random_state: Seed) -> Directions:
    m = check_count("n_projections", n_projections, MAX_DIRECTIONS)
    return draw_unit_directions(resolve_unit_method(method, d), make_stream(random_state), d, m)


def _check_projections(d: int, projections: ArrayLike) -> Directions:
    columns = check_reals("projections", projections, ndim=2)
    if len(columns) != d or columns.size == 0:
        raise ValueError(
            f"projections must have shape ({d}, n), a column per direction; got {columns.shape}."
        )
    return MatrixDirections(columns.T, np.ones(columns.shape[1]))


def _mean_distance(directions: Directions, x: Array, y: Array, cost: Cost, p: float) -> float:
    n_points, dtype = len(x) + len(y), working_dtype(x, y)
    step = 1 + _TASK_SIZE // n_points

    def distances(part: Directions) -> list[Array]:
        u, v = (_project(part, rows, dtype) for rows in (x, y))
        if u is None or v is None:
            return [np.array([np.inf])]

        def task(start: int) -> Array:
            with np.errstate(all="ignore"):  # the result is checked
                return cost(u[start : start + step], v[start : start + step])

        return thread_map(task, range(0, len(part), step))

    size = 1 + _MAX_IN_MEMORY // n_points
    parts = [directions] if len(directions) <= size else directions.split(size)
    values = np.concatenate([some for part in parts for some in distances(part)])
    if not np.isfinite(values).all():
        check_finite(x, y)
        raise ValueError(f"The projections of X and Y overflow {dtype}. Rescale them.")
    return float(power_mean(values, np.array(1 / len(values)), p))


def _project(directions: Directions, rows: Array, dtype: np.dtype[Any]) -> Array | None:
    """A contiguous row of projections for each direction; or None if one is not finite."""
    out = np.empty((len(directions), len(rows)), dtype)
    copier = PRECISIONS[dtype].Program(len(directions))  # with no stages, a vectorised transpose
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
        PRECISIONS[u.dtype].weighted_distances(u, a, v, b, p, distances := np.empty(len(u)))
        return distances

    return cost


def _matched_cost(x: Array, y: Array, p: float) -> Cost:
    sources, targets, masses = uniform_plan(len(x), len(y))
    step = 1 + _GATHER_SIZE // x.shape[1]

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


def _sorted_by_bytes(rows: Array) -> Array:
    """Sort rows by their bytes, so that ties are broken the same way for any input order."""
    rows = np.ascontiguousarray(rows + 0)  # which turns -0.0 into 0.0
    return rows[rows.view(f"V{rows.shape[1] * rows.itemsize}")[:, 0].argsort()]
