"""Coordinate descent on the orthogonal group, one Givens rotation at a time."""

import math
from collections.abc import Callable
from functools import cache, partial
from itertools import combinations
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.optimize import OptimizeResult, minimize_scalar

from orthogon._utils._checks import (
    MAX_DIM,
    MAX_ROTATIONS,
    check_count,
    check_matrix_size,
    check_reals,
)
from orthogon._utils._random import orthonormalize
from orthogon.transforms._base import Givens, Transform
from orthogon.transforms._stages import Dense, Signs

Matrix: TypeAlias = NDArray[np.float64]

# The line search starts with this many evenly spaced angles.
_GRID_SIZE = 12

# The step of a central difference, which balances truncation against rounding error.
_DIFFERENCE_STEP = 1e-5

# A smaller angle changes a smooth objective, near its minimum, by less than rounding.
_MIN_ANGLE = 1e-9


def givens_descent(
    objective: Callable[[Matrix], Any],
    start: int | ArrayLike | Transform,
    *,
    gradient: Callable[[Matrix], ArrayLike] | None = None,
    max_steps: int = 1000,
) -> OptimizeResult:
    """Minimise a function of an orthogonal matrix M, one Givens rotation at a time.

    Each step chooses the pair of coordinates with the steepest slope, searches the whole circle for
    the best angle, and multiplies M on the right by that rotation. The descent stops early if a
    step gains nothing, which may be at a saddle point. It never changes the determinant.

    Parameters
    ----------
    objective : callable
        Takes a float64 matrix and returns a finite number.
    start : int, array-like of shape (dim, dim) or Transform
        The initial orthogonal matrix. An integer gives the identity of that size. A dense matrix
        adds dim·(dim − 1) / 2 rotations to the result.
    gradient : callable or None, default=None
        Takes M and returns the Euclidean gradient of the objective, as a matrix. None uses finite
        differences, which call the objective dim·(dim − 1) more times in each step.
    max_steps : int, default=1000
        The largest number of steps, each of which adds one rotation.

    Returns
    -------
    scipy.optimize.OptimizeResult
        A result with these fields:

        - `transform`: the final M, as a `Givens`.
        - `fun`: the objective at that M.
        - `nit`: the number of steps.
        - `history`: the objective at the start and after each step.

    See Also
    --------
    Givens : The transform that holds the result.
    minimize : Minimise a function of a vector, without its gradient.

    References
    ----------
    .. [1] K. Choromanski, A. Pacchiano, J. Pennington and Y. Tang, "KAMA-NNs: low-dimensional
       rotation based neural networks", 2019, supplementary material, part B.

    Examples
    --------
    >>> from orthogon import givens_descent
    >>> result = givens_descent(lambda M: -M[1, 0], 2)
    >>> result.transform.angles.round(4), round(result.fun, 9)
    (array([1.5708]), -1.0)
    """
    max_steps = check_count("max_steps", max_steps, MAX_ROTATIONS, least=0)
    first = _as_transform(start)
    M = first.matrix()
    history = [_value(objective, M, (0, 0), 0)]
    pairs: list[tuple[int, int]] = []
    angles: list[float] = []
    while len(angles) < max_steps and first.dim > 1:
        slopes = _slopes(objective, gradient, M)
        i, j = divmod(int(np.abs(slopes).argmax()), first.dim)
        pair = (i, j) if i != j else (0, 1)  # every slope is zero
        along = cache(partial(_value, objective, M, pair))
        angle = _best_angle(along, downhill=-1 if slopes[pair] > 0 else 1)
        if not along(angle) < history[-1]:
            break
        history.append(along(angle))
        pairs.append(pair)
        angles.append(angle)
        _rotate_columns(M, pair, angle)
    # The last factor on the right is the first to act.
    transform = (first @ Givens(first.dim, pairs[::-1], angles[::-1])).to_givens()
    return OptimizeResult(
        transform=transform, fun=history[-1], history=np.array(history), nit=len(angles)
    )


def _as_transform(start: Any) -> Transform:
    if isinstance(start, Transform):
        return start
    if np.ndim(start) == 0:
        dim = check_count("start, as a dim,", start, MAX_DIM)
        check_matrix_size(dim, dim, "Use a smaller dim.")
        return Transform(dim, [])
    M = check_reals("start", start, ndim=2)
    dim = len(M)
    if not M.size or M.shape != (dim, dim) or not np.allclose(M.T @ M, np.eye(dim), atol=1e-4):
        raise ValueError(
            f"start must be a square orthogonal matrix, and this one of shape {M.shape} is not. "
            "Use scipy.linalg.polar for the nearest that is."
        )
    if np.count_nonzero(M) == dim == np.count_nonzero(M.diagonal()):
        return Transform(dim, [Signs(np.sign(M.diagonal()))])
    return Transform(dim, [Dense(orthonormalize(M[None])[0])])  # removes float32's rounding


def _rotate_columns(M: Matrix, pair: tuple[int, int], angle: float) -> None:
    cos, sin = math.cos(angle), math.sin(angle)
    a, b = M[:, pair[0]], M[:, pair[1]]
    M[:, pair[0]], M[:, pair[1]] = a * cos + b * sin, b * cos - a * sin


def _value(
    objective: Callable[[Matrix], Any], M: Matrix, pair: tuple[int, int], angle: float
) -> float:
    rotated = M.copy()
    _rotate_columns(rotated, pair, angle)
    value = np.asarray(objective(rotated))
    if value.size != 1 or value.dtype.kind not in "iuf" or not np.isfinite(value).all():
        raise ValueError(f"objective must return one finite number, got {value!r}.")
    return float(value.item())


def _slopes(
    objective: Callable[[Matrix], Any], gradient: Callable[[Matrix], ArrayLike] | None, M: Matrix
) -> Matrix:
    """Entry (i, j), for i < j, is the derivative of the objective along that rotation."""
    if gradient is not None:
        if (G := check_reals("gradient's result", gradient(M.copy()), ndim=2)).shape != M.shape:
            raise ValueError(f"gradient must return the shape {M.shape}, got {G.shape}.")
        S = G.T @ M
        return np.triu(S - S.T)
    slopes = np.zeros_like(M)
    for pair in combinations(range(len(M)), 2):
        ahead, behind = (_value(objective, M, pair, sign * _DIFFERENCE_STEP) for sign in (1, -1))
        slopes[pair] = (ahead - behind) / (2 * _DIFFERENCE_STEP)
    return slopes


def _best_angle(along: Callable[[float], float], downhill: int) -> float:
    """Search near zero and near the best grid angle, and return the better minimum.

    The bound on each step's decrease relies on the search near zero.
    """
    step = 2 * math.pi / _GRID_SIZE
    far = min((step * k for k in range(1 - _GRID_SIZE // 2, 1 + _GRID_SIZE // 2)), key=along)
    near = downhill * step
    while abs(near) > _MIN_ANGLE and along(near / 2) < along(near):
        near /= 2
    brackets = [sorted((near / 2, near * 2))]
    if far not in (0, near):
        brackets.append([far - step, far + step])
    found = [
        minimize_scalar(along, bounds=ends, options={"xatol": 1e-6 * (ends[1] - ends[0])}).x
        for ends in brackets
    ]
    return float(min([far, near, *found], key=along))
