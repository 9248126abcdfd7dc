"""The century of a year that is written in two digits."""

from collections import Counter
from collections.abc import Collection

import numpy as np

# Later years stand for "no end".
_LAST_REAL_YEAR = 2200

# Excel and POSIX both put a year up to the first in the 2000s, and from the second in the 1900s.
_AGREED = 29, 69


def window_around(years: Counter[int]) -> int | None:
    """The first of a hundred years with these in their middle; or None if they span as many."""
    real = sorted(year for year in years if year < _LAST_REAL_YEAR)
    if not real:
        return None
    totals = np.cumsum([years[year] for year in real])
    low, high = (real[place] for place in totals.searchsorted(totals[-1] * np.array([0.01, 0.99])))
    return (low + high + 1) // 2 - 50 if high - low < 99 else None


def window_of_short(years: Collection[int]) -> int | None:
    """As `window_around`, from years of two digits alone. None if they do not show it.

    Round a dial of a hundred, they must leave one clear gap. They then show the century if they
    run on from the late 1900s, or into them, or keep to the early 2000s.
    """
    ordered = np.array(sorted(years))
    gaps = np.diff(ordered, prepend=ordered[-1] - 100)  # before each
    widest = int(gaps.argmax())
    if gaps[widest] < max(2 * np.delete(gaps, widest).max(initial=0), 5):
        return None
    first = int(ordered[widest])
    last = first + 100 - int(gaps[widest])
    if _AGREED[0] < last < _AGREED[1]:
        return None
    century = 2000 if last <= _AGREED[0] else 1900
    return century + (first + last + 1) // 2 - 50
