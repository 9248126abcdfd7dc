"""The knots of a variable: near a number's quantiles, or one for each category."""

from collections import Counter
from typing import Any

import numpy as np
from numpy.typing import NDArray

from orthogon.boosting._grams import are_worded
from orthogon.data._landmarks import landmarks
from orthogon.data._learning import ranked_categories

# A variable has fine knots for the look-ups, and coarse ones among them for the metric. A wide
# table's variables share the second number of each pair.
_FINE_KNOTS = 8192
_ALL_FINE_KNOTS = 2**18
_COARSE_KNOTS = 27
_ALL_COARSE_KNOTS = 1500
_ROWS_FOR_A_KNOT = 40

# Rarer categories share one row of the metric's table, and the rarest are forgotten.
_ROWS_FOR_A_CATEGORY = 10
LEARNT_CATEGORIES = 250
_MOST_CATEGORIES = 20_000

# A column with more values than this is summarised too. If they are words, and over that share of
# its cells differ, it is prose, which has no categories.
FEW_CATEGORIES = 24
_PROSE_SHARE = 0.5


def soft_clipped(values: NDArray[Any], sample: NDArray[Any]) -> NDArray[np.float64]:
    """z / √(1 + (z / 5)²), for z the distance from the sample's median in standard deviations.

    The deviation leaves out the outer half per cent, or one wild value would flatten the rest.
    """
    unit = max(np.abs(sample).max(), np.finfo(float).tiny)
    low, median, high = np.quantile(sample / unit, [0.005, 0.5, 0.995])
    spread = (sample / unit).clip(low, high).std() or (sample / unit).std() or 1.0
    z = ((values / unit - median) / spread).clip(-1e6, 1e6)
    return np.asarray(z / np.sqrt(1 + (z / 5) ** 2))


Scale = tuple[NDArray[Any], NDArray[Any]] | None


def number_scales(
    numbers: NDArray[np.float64], redundancy: float, most_fine: int = _FINE_KNOTS
) -> list[Scale]:
    n_rows = len(numbers)
    width = max(numbers.shape[1], 1)
    fine = int(np.clip(min(n_rows // 2, _ALL_FINE_KNOTS // width), 16, most_fine))
    coarse = min(n_rows // (_ROWS_FOR_A_KNOT * redundancy), _ALL_COARSE_KNOTS // width)
    return [_number_knots(own, fine, int(np.clip(coarse, 2, _COARSE_KNOTS))) for own in numbers.T]


def _number_knots(values: NDArray[np.float64], n_fine: int, n_coarse: int) -> Scale:
    present = values[~np.isnan(values)]
    if not len(present) or (len(present) == len(values) and present.min() == present.max()):
        return None
    distinct, counts = landmarks(present)
    fine = _quantile_indices(counts, np.linspace(0, 1, n_fine))
    # A knot near each end keeps outliers out of the outermost wide step.
    levels = np.linspace(0, 1, n_coarse) if n_coarse < 8 else _with_tails(n_coarse)
    coarse = distinct[_quantile_indices(counts, levels)]
    knots = np.union1d(distinct[fine], coarse)
    z, coarse_z = np.split(soft_clipped(np.hstack([knots, coarse]), present), [len(knots)])
    coarse_z = np.unique(coarse_z)
    return knots, np.interp(z, coarse_z, np.arange(len(coarse_z)))


def _with_tails(count: int) -> NDArray[np.float64]:
    return np.sort(np.hstack([np.linspace(0, 1, count - 2), 0.005, 0.995]))


def _quantile_indices(counts: NDArray[Any], levels: NDArray[np.float64]) -> NDArray[np.intp]:
    """A very common value counts for less, which leaves more knots for the others."""
    if len(counts) <= len(levels):
        return np.arange(len(counts))
    capped = counts
    for _ in range(3):
        capped = np.minimum(counts, max(2 * capped.sum() / len(levels), 1))
    middles = np.cumsum(capped) - capped / 2
    wanted = middles[0] + levels * (middles[-1] - middles[0])
    return np.unique(np.rint(np.interp(wanted, middles, np.arange(len(counts)))).astype(np.intp))


def category_counts(cells: NDArray[np.object_]) -> dict[str, int]:
    """Prose counts as a column that is empty."""
    counts = Counter(cells)
    most = max(_PROSE_SHARE * (len(cells) - counts[""]), FEW_CATEGORIES)
    if len(counts) > most and are_worded(list(counts)):
        return {"": len(cells)}
    return ranked_categories(counts, _MOST_CATEGORIES)


def category_knots(counts: NDArray[Any], n_rows: int) -> Scale:
    if counts[0] == n_rows:
        return None
    learnt = min(int((counts >= min(_ROWS_FOR_A_CATEGORY, n_rows / 50)).sum()), LEARNT_CATEGORIES)
    return np.arange(len(counts), dtype=float), np.minimum(np.arange(len(counts)), learnt)
