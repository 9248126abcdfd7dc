"""How far each column's distribution differs between two groups of rows, under many permutations.

A column is cut into bins, and Pearson's χ² compares the groups' counts. Coarse bins see a shift or
a change of spread best, and fine ones see spikes and tails, so a column's score is the largest over
several sets of bins. Each χ² is first made nearly standard normal (Wilson and Hilferty, 1931), so
that columns of any kind and any number of bins can be ranked, and can share one maximum.
"""

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse
import scipy.stats
from numpy.typing import NDArray

from orthogon.data._text import as_category
from orthogon.distances._pooled import Permutations

# The quantiles that bound the finest bins of a number, and those that bound each coarser set.
_EDGES = np.array([1 / 128, *np.arange(1, 32) / 32, 127 / 128])
_CUTS = [np.arange(1, n) / n for n in (2, 4, 8, 16)] + [_EDGES]

# Rarer categories share a bin, since χ² has a long tail where few rows are expected.
_FEWEST_IN_CATEGORY = 10
_MOST_CATEGORIES = 256

# Counts held at a time, for all permutations.
_MOST_COUNTS = 2**23


class Binned(NamedTuple):
    bins: NDArray[np.integer]  # of each row; the last bin holds the missing cells
    n_bins: int
    groupings: list[list[int]]  # for each coarser set, the bin at which each of its own starts


def bin_numbers(values: NDArray[Any]) -> Binned:
    """By mid-rank, so that equal values share a bin, and a rare value keeps one of its own."""
    present = ~np.isnan(values)
    n_bins = len(_EDGES) + 1
    bins = np.full(len(values), n_bins, np.int16)
    quantiles = (scipy.stats.rankdata(values[present]) - 0.5) / max(present.sum(), 1)
    bins[present] = _EDGES.searchsorted(quantiles)
    groupings = [[0, *(_EDGES.searchsorted(cuts) + 1), n_bins] for cuts in _CUTS]
    return Binned(bins, n_bins + 1, [*groupings, [0, n_bins]])


def bin_categories(cells: NDArray[np.object_]) -> Binned:
    merged = {text: as_category(text) for text in set(cells)}
    counts = Counter(map(merged.__getitem__, cells))
    fewest = min(_FEWEST_IN_CATEGORY, len(cells) // 20)
    common = [text for text, count in counts.items() if text and count >= fewest]
    common = sorted(common, key=lambda text: (-counts[text], text))[:_MOST_CATEGORIES]
    rare = len(common)
    missing = len(common) + 1
    places = {text: place for place, text in enumerate(common)} | {"": missing}
    bins = np.fromiter((places.get(merged[text], rare) for text in cells), np.int16, len(cells))
    by_rarity = [0, rare, missing] if common else [rare, missing]
    return Binned(bins, missing + 1, [list(range(missing + 1)), by_rarity, [0, missing]])


def scores(columns: Iterable[Binned], permutations: Permutations) -> Iterator[NDArray[np.float64]]:
    """For each column: its score for the groups as given, and then for each permutation."""
    block = []
    n_bins = 0
    for column in columns:
        block.append(column)
        n_bins += column.n_bins
        if n_bins * (1 + permutations.count) >= _MOST_COUNTS:
            yield from _block_scores(block, permutations)
            block = []
            n_bins = 0
    if block:
        yield from _block_scores(block, permutations)


def _block_scores(block: list[Binned], permutations: Permutations) -> Iterator[NDArray[np.float64]]:
    starts = np.cumsum([0, *(column.n_bins for column in block)])
    counts = np.zeros((starts[-1], 1 + permutations.count), np.int32)  # in the first group
    for chunk, members in permutations:
        bins = np.column_stack([column.bins[chunk] for column in block]) + starts[:-1]
        ends = np.arange(0, bins.size + 1, len(block))
        one_hot = scipy.sparse.csr_array(
            (np.ones(bins.size, np.int16), bins.ravel(), ends), (len(bins), starts[-1])
        )
        counts += one_hot.T.tocsr() @ members.T.astype(np.int16, order="C")
    share = permutations.pooled.n_first / len(permutations.pooled)
    for column, first in zip(block, np.split(counts, starts[1:-1]), strict=True):
        total = np.bincount(column.bins, minlength=column.n_bins)
        joined = ((np.add.reduceat(first, g), np.add.reduceat(total, g)) for g in column.groupings)
        yield np.max([_normal_score(*pair, share) for pair in joined], axis=0)


def _normal_score(first: NDArray[Any], total: NDArray[Any], share: float) -> NDArray[np.float64]:
    first = first[total > 0]
    total = total[total > 0, None]
    if (freedom := len(total) - 1) == 0:
        return np.full(first.shape[1], -np.inf)
    chi_square = ((first - share * total) ** 2 / total).sum(axis=0) / (share * (1 - share))
    variance = 2 / (9 * freedom)
    return np.asarray((np.cbrt(chi_square / freedom) - 1 + variance) / np.sqrt(variance))
