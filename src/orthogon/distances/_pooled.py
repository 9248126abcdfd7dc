"""Pool two samples, and draw the random splits of a permutation test."""

import copy
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from orthogon._utils._random import Stream, make_stream
from orthogon.distances._samples import (
    at_coarser_precision,
    check_finite,
    check_samples,
    working_dtype,
)
from orthogon.features._bandwidth import MEDIAN_ROWS

# The subsample that gives the centre and the bandwidth: at most so many rows, and about so many
# elements, but never fewer rows than the median rule reads.
_MOST_SAMPLE_ROWS = 10_000
_SAMPLE_ELEMENTS = 2**20

# Rows that are permuted at a time, if their features and labels stay within so many elements.
_PERMUTED_ROWS = 1024
PERMUTED_ELEMENTS = 2**23


class Pooled:
    """The rows of the smaller sample and then those of the other, which are never joined whole."""

    def __init__(self, X: ArrayLike, Y: ArrayLike, fewest: int) -> None:
        x, y = check_samples(X, Y, fewest)
        check_finite(x, y)
        x, y = at_coarser_precision(x, y)
        # The second group's sums are found by subtraction, which is accurate for the larger one.
        self._first, self._second = sorted((x, y), key=len)
        self.n_first = len(self._first)
        self.n_second = len(self._second)
        self.width = x.shape[1]
        self.dtype = working_dtype(x, y)
        most = np.clip(_SAMPLE_ELEMENTS // self.width, MEDIAN_ROWS, _MOST_SAMPLE_ROWS)
        rows = np.arange(len(self))
        if len(self) > most:
            rows = np.sort(make_stream(0).choice(len(self), most, replace=False))
        first, second = np.split(rows, [rows.searchsorted(self.n_first)])
        parts = self._first[first], self._second[second - self.n_first]
        self.sample = np.concatenate(parts, dtype=self.dtype)
        # A Gaussian kernel ignores a shift, and rows far from zero would lose their differences.
        self._centre = np.partition(self.sample, len(rows) // 2, axis=0)[len(rows) // 2].copy()

    def __len__(self) -> int:
        return self.n_first + self.n_second

    def chunks(self, step: int) -> list[slice]:
        """Ranges of rows, each within one sample."""
        groups = (0, self.n_first), (self.n_first, len(self))
        return [
            slice(i, min(i + step, end)) for start, end in groups for i in range(start, end, step)
        ]

    def is_first(self, chunk: slice) -> bool:
        return bool(chunk.start < self.n_first)

    def rows(self, chunk: slice, dtype: np.dtype[Any] | None = None) -> NDArray[Any]:
        """One of `chunks`, centred."""
        if self.is_first(chunk):
            return self.centred(self._first[chunk], dtype)
        within_second = slice(chunk.start - self.n_first, chunk.stop - self.n_first)
        return self.centred(self._second[within_second], dtype)

    def centred(self, rows: NDArray[Any], dtype: np.dtype[Any] | None = None) -> NDArray[Any]:
        with np.errstate(over="ignore"):  # what reads the rows refuses the infinity
            return np.asarray(np.subtract(rows, self._centre, dtype=dtype or self.dtype))


class Permutations:
    """Random splits of the pooled rows into groups of the same sizes. Every pass repeats them."""

    def __init__(self, pooled: Pooled, count: int, width: int, stream: Stream) -> None:
        """A chunk of rows is as long as suits `width` numbers for each."""
        self.pooled = pooled
        self.count = count
        self._stream = stream
        self.step = min(_PERMUTED_ROWS, 1 + PERMUTED_ELEMENTS // max(width, pooled.width, count))

    def __iter__(self) -> Iterator[tuple[slice, NDArray[np.bool_]]]:
        """For each chunk, the rows of the first group: as given, and then in each permutation.

        A permutation's first group is uniform over all subsets of its size, though it is never
        held whole: a chunk's share is hypergeometric, and goes to a uniform subset of its rows.
        """
        pooled = self.pooled
        stream = copy.deepcopy(self._stream)
        left = np.full(self.count, pooled.n_first)
        for chunk in pooled.chunks(self.step):
            size = chunk.stop - chunk.start
            members = np.empty((1 + self.count, size), bool)
            members[0] = pooled.is_first(chunk)
            if self.count:
                shares = stream.hypergeometric(left, len(pooled) - chunk.start - left, size)
                left -= shares
                members[1:] = _subsets(shares, size, stream)
            yield chunk, members


def _subsets(counts: NDArray[Any], size: int, stream: Stream) -> NDArray[np.bool_]:
    """Row i marks `counts[i]` of `size` places: those with the least random keys."""
    keys = stream.randint(1, 2**32, size=(len(counts), size), dtype=np.uint32)
    last = np.sort(keys)[np.arange(len(counts)), counts - 1] * (counts > 0)
    marked: NDArray[np.bool_] = keys <= last[:, None]
    # Equal keys at the boundary mark too many. Drawing again favours no place.
    again = np.count_nonzero(marked, axis=1) != counts
    if again.any():
        marked[again] = _subsets(counts[again], size, stream)
    return marked
