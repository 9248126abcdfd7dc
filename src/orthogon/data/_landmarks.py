"""Numbers that mark out a column's range, and that a model may store without listing its rows."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

# A text or a number is stored as it is only if so many training rows have it.
COMMON_ROWS = 5

# Closer marks would trace single rows. With five, look-ups on an hourly series lose 4% in error.
_ROWS_FOR_A_MARK = 3

# A mark lies this far along a step of a binary grid, where no round number does.
_OFF_GRID = (3 - 5**0.5) / 2

Floats = NDArray[np.float64]


def landmarks(values: Floats) -> tuple[Floats, NDArray[Any]]:
    """Sorted marks that span these values, and how many of the values are nearest to each.

    A common value is a mark. The others have one between them for about every three, and one
    beyond them at each end. A lone value spans nothing, and its mark is zero unless it is common.
    """
    distinct, counts = np.unique(values, return_counts=True)
    rare = counts < COMMON_ROWS
    if not rare.any():
        return distinct, counts
    if len(distinct) == 1:
        return np.zeros(1), counts
    totals = counts.cumsum()
    ends_a_group = np.diff(totals // _ROWS_FOR_A_MARK, prepend=0)[:-1] > 0
    gaps = np.flatnonzero(ends_a_group & rare[:-1] & rare[1:])
    # A few rare values between two common ones share a mark, which keeps them out of a spike's bin.
    common = np.flatnonzero(~rare)
    unmarked = (np.diff(common) > 1) & (np.diff(gaps.searchsorted(common)) == 0)
    lows = distinct[np.hstack([gaps, common[:-1][unmarked]])]
    highs = distinct[np.hstack([gaps + 1, common[1:][unmarked]])]
    hidden = np.hstack([between(lows, highs), bounds(values)])
    # Between neighbouring floats there is no room.
    marks = np.union1d(distinct[~rare], hidden[~np.isin(hidden, distinct[rare])])
    if not len(marks):
        return np.zeros(1), totals[-1:]
    nearest = (marks[:-1] / 2 + marks[1:] / 2).searchsorted(distinct)
    return marks, np.bincount(nearest, counts, len(marks)).clip(1)


def bounds(values: Floats) -> Floats:
    """The least and the greatest of some values that differ; or, for a rare one, a mark beyond it.

    That mark is only as exact as the five outermost values are close together.
    """
    ordered = np.sort(values)
    return np.array([-_upper_bound(-ordered[::-1]), _upper_bound(ordered)])


def _upper_bound(ordered: Floats) -> float:
    greatest = ordered[-1]
    inner = ordered[-COMMON_ROWS:][0]
    if inner == greatest:
        return float(greatest)
    with np.errstate(over="ignore"):
        farthest = min(greatest + (greatest / 2 - inner / 2), np.finfo(float).max)
    return float(between(greatest, farthest))


@np.errstate(over="ignore")  # next to the largest float, where the result is clipped
def between(low: Any, high: Any) -> Floats:
    """A point of a grid with two to four steps across the gap, which tells little of either end."""
    step = np.ldexp(1.0, np.frexp(high / 2 - low / 2)[1] - 1)
    middle = low / 2 + high / 2
    return np.asarray((np.rint(middle / step - _OFF_GRID) + _OFF_GRID) * step).clip(low, high)
