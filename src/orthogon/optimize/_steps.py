"""The first step of each parameter: the user's `sigma`, or one that suits its units."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from orthogon._utils._checks import check_reals
from orthogon.optimize._distribution import Reals
from orthogon.optimize._space import Space

# The squares of steps between these limits are far from underflow and overflow.
LEAST_STEP = 1e-150
_MOST_STEP = 1e150

# Bounds further apart than this many times the size of x0, or than this if it is below 1, are
# taken to stand for no limit.
_WIDEST_RANGE = 1e15

# The size of a parameter on a log scale without bounds: two decades.
_LOG_SIZE = float(np.log(100))

# So many parameters of one magnitude are taken to be of one kind, as a network's weights are.
_MANY = 10


def check_sigma(sigma: ArrayLike, fixed: NDArray[np.bool_]) -> Reals:
    """A step for each parameter. That of a fixed parameter is not read."""
    d = len(fixed)
    given = check_reals("sigma", np.atleast_1d(sigma), ndim=1)
    if len(given) not in (1, d):
        raise ValueError(
            f"sigma must be one number, or one for each of {d} parameters; got {len(given)}."
        )
    steps = np.where(fixed, 1, given)
    usable = (steps >= LEAST_STEP) & (steps <= _MOST_STEP)
    if not usable.all():
        raise ValueError(
            f"sigma must be a finite number above 0, from {LEAST_STEP} to {_MOST_STEP}; got "
            f"{steps[usable.argmin()]}. To fix a parameter, give it equal bounds."
        )
    return steps


def default_steps(space: Space, share: float) -> Reals:
    """For each coordinate, a share of the range between its bounds, or else of its size in x0."""
    sizes = abs(space.coordinates(space.x0))
    with np.errstate(over="ignore"):
        ranges = space.high - space.low
        limited = (ranges > 0) & (ranges / _WIDEST_RANGE < np.maximum(sizes, 1))
    others = sizes[~limited & ~space.logged]
    if len(others) >= _MANY and np.median(others) > others.max() / 10:
        sizes = np.maximum(sizes, np.median(others))  # any that is small is so by chance
    sizes[sizes == 0] = 1
    sizes[space.logged] = _LOG_SIZE
    return (share * np.where(limited, ranges, sizes)).clip(LEAST_STEP, _MOST_STEP)


def rounding_steps(space: Space, coordinates: Reals) -> Reals:
    """For each coordinate, a step below which the points' dtype loses most of a change."""
    return 4 * float(np.finfo(space.x0.dtype).eps) * np.where(space.logged, 1, abs(coordinates))
