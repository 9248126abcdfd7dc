"""Rows that are copies of one another, and not equal by chance."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from orthogon._utils._hashing import hash_rows
from orthogon.data._batch import Batch
from orthogon.data._keys import codes_of

FEWEST_ROWS = 3

# Up to so many rows, all equal ones are merged, so that a whole weight is exactly that many copies.
_MOST_SMALL = 200

# Equal rows are copies if chance would give their inputs to fewer rows than this.
_EXPECTED_BY_CHANCE = 0.1

# With more rows than this for each different one, new rows are likely to be copies too.
MOST_COPIES = 4


def merge_copies(sample: Batch) -> Batch:
    """Each row once, with the total weight of its copies."""
    texts = sample.texts if sample.group is None else [*sample.texts, sample.group]
    if sample.n_rows <= _MOST_SMALL:
        # The cells alone decide the order, as they then do the model.
        numbers = np.column_stack([sample.numbers, sample.target]).astype(float)
        keys = [repr(row) for row in zip(numbers.tolist(), *texts, strict=True)]
        _, first, labels = np.unique(keys, return_index=True, return_inverse=True)
        if len(first) >= max(FEWEST_ROWS, len(keys) / MOST_COPIES):
            return sample.take(first)._replace(weight=np.bincount(labels, sample.weight))
    columns = [sample.numbers, sample.target, *map(codes_of, texts)]
    hashes = hash_rows(np.column_stack(columns))
    _, first, labels = np.unique(hashes, return_index=True, return_inverse=True)
    if len(first) == sample.n_rows:
        return sample
    originals = np.where(are_unlikely(sample), first[labels], np.arange(sample.n_rows))
    kept, labels = np.unique(originals, return_inverse=True)
    if len(kept) < FEWEST_ROWS:
        return sample
    return sample.take(kept)._replace(weight=np.bincount(labels, sample.weight))


def are_unlikely(sample: Batch) -> NDArray[np.bool_]:
    """Which rows would have no equal in a table whose columns were drawn independently."""
    logs = np.full(sample.n_rows, np.log(sample.n_rows / _EXPECTED_BY_CHANCE))
    for cells in (*sample.numbers.T, *sample.texts):
        codes = codes_of(cells)
        shares = np.bincount(codes) / sample.n_rows
        if cells.dtype != object:
            shares[shares < 0.05] *= _share_of_grid(cells)
        logs += np.log(shares)[codes]
    return np.asarray(logs < 0)


def _share_of_grid(values: NDArray[Any]) -> float:
    """About 1 for whole numbers that fill their range, and far less for measurements."""
    gaps = np.diff(np.unique(values[~np.isnan(values)] / 2))
    return max(float(gaps.min() / np.median(gaps)), 1e-9) if len(gaps) else 1.0
