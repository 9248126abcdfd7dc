"""A 64-bit hash for each row of numbers, by which copies of a row are known."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

# The multipliers of SplitMix64 (Steele, Lea and Flood, 2014). Stored hashes depend on them.
_FIRST, _SECOND = np.uint64(0xBF58476D1CE4E5B9), np.uint64(0x94D049BB133111EB)

# Cells that are hashed at a time, few enough to stay in the cache.
_CELLS = 2**15


def hash_rows(X: Any, first_column: int = 0) -> NDArray[np.uint64]:
    """Of an array or a CSR matrix, alike for equal values in any dtype.

    The hashes of a row's parts add up to its own, if each is told its `first_column`.
    """
    if not isinstance(X, np.ndarray):
        terms = _terms(X.data, _factors(first_column + X.indices))
        totals = np.concatenate([np.zeros(1, np.uint64), terms.cumsum()])
        return np.asarray(np.diff(totals[X.indptr]))
    factors = _factors(first_column + np.arange(X.shape[1]))
    hashes = np.empty(len(X), np.uint64)
    step = 1 + _CELLS // max(X.shape[1], 1)
    for start in range(0, len(X), step):
        hashes[start : start + step] = _terms(X[start : start + step], factors).sum(axis=1)
    return hashes


def _factors(columns: NDArray[Any]) -> NDArray[np.uint64]:
    return _mix(columns.astype(np.uint64) + np.uint64(1)) | np.uint64(1)


def _terms(values: NDArray[Any], factors: NDArray[np.uint64]) -> NDArray[np.uint64]:
    """Zero gives zero, so a sparse row needs no others. Adding 0.0 turns −0.0 into it."""
    doubles = np.add(values, 0.0, dtype=np.float64)
    doubles[np.isnan(doubles)] = np.nan  # which has many patterns of bits
    return _mix(doubles.view(np.uint64)) * factors


def _mix(bits: NDArray[np.uint64]) -> NDArray[np.uint64]:
    """In place."""
    bits ^= bits >> np.uint64(30)
    bits *= _FIRST
    bits ^= bits >> np.uint64(27)
    bits *= _SECOND
    bits ^= bits >> np.uint64(31)
    return bits
