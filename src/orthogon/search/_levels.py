"""The trellis code's levels at each rate, and the sharing of a code's bits among axes."""

from statistics import NormalDist

import numpy as np
from numpy.typing import NDArray

MOST_BITS = 8

# The mean squared error on a unit Gaussian, at 0 to 8 bits.
ERRORS = np.array([1, 0.287, 0.0812, 0.0222, 0.0059, 0.00153, 3.9e-4, 1e-4, 2.5e-5])

# Level l of L is a·Φ⁻¹(1/2 + c·u), where u = (l + 1/2)/L − 1/2. These (a, c) give the least error
# on Gaussian noise; Lloyd's iteration from there gains at most 2%.
_SHAPES = {
    1: (0.708, 1.221),
    2: (1.164, 1.02),
    3: (1.33, 1.0),
    4: (1.43, 0.997),
    5: (1.48, 0.997),
    6: (1.52, 0.997),
    7: (1.56, 0.996),
    8: (1.6, 0.995),
}

# The scan reads 32 coordinates at a time, so a group is rounded to that if it costs this little.
_UNIT, _ROUNDING_LOSS = 32, 1.002


def levels_of(bits: int) -> NDArray[np.float32]:
    """The 2^(bits + 1) sorted levels for a unit Gaussian."""
    spread, reach = _SHAPES[bits]
    places = (np.arange(2 << bits) + 0.5) / (2 << bits) - 0.5
    return np.array([spread * NormalDist().inv_cdf(0.5 + reach * u) for u in places], np.float32)


def share_bits(weights: NDArray[np.float64], budget: int) -> NDArray[np.intp]:
    """From 0 to 8 bits for each axis, and `budget` in all, for the least weighted error."""
    order = np.argsort(-weights, kind="stable")
    ranked = weights[order]
    bits = _greedily(ranked, budget, MOST_BITS)
    for level in range(MOST_BITS, 1, -1):
        first = int(np.count_nonzero(bits > level))
        last = first + _UNIT * round(np.count_nonzero(bits == level) / _UNIT)
        left = budget - int(bits[:first].sum()) - level * (last - first)
        if 0 <= left <= (level - 1) * (len(bits) - last):
            rest = _greedily(ranked[last:], left, level - 1)
            rounded = np.concatenate([bits[:first], np.full(last - first, level), rest])
            if ranked @ ERRORS[rounded] <= _ROUNDING_LOSS * (ranked @ ERRORS[bits]):
                bits = rounded
    return bits[np.argsort(order)]


def _greedily(weights: NDArray[np.float64], budget: int, most: int) -> NDArray[np.intp]:
    """Each further bit gains an axis less than its last, so taking the largest gains is optimal."""
    gains = np.outer(weights, -np.diff(ERRORS[: most + 1]))
    taken = np.argsort(-gains, axis=None, kind="stable")[:budget]
    return np.bincount(taken // most, minlength=len(weights))
