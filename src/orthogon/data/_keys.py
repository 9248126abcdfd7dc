"""Hashes of some cells of each row, by which its copies and its entity are known again."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from orthogon._utils._hashing import hash_rows
from orthogon.data._batch import Batch
from orthogon.data._levels import hash_of_value


class Key(NamedTuple):
    """Places among a batch's numbers and among its texts. Models store its hashes.

    With no places, the key is the row's group.
    """

    numbers: Sequence[int]
    texts: Sequence[int]

    @classmethod
    def of_all(cls, batch: Batch) -> "Key":
        return cls(range(batch.numbers.shape[1]), range(len(batch.texts)))

    def hashes(self, batch: Batch) -> NDArray[np.uint64]:
        """Alike however the cells were stored, so fractions are rounded to float32."""
        if not self.numbers and not self.texts:
            return hash_rows(text_numbers(batch.group)[:, None])
        numbers = batch.numbers[:, list(self.numbers)]
        with np.errstate(over="ignore"):
            columns = [np.where(numbers == np.rint(numbers), numbers, numbers.astype(np.float32))]
        columns += [text_numbers(batch.texts[place]) for place in self.texts]
        return hash_rows(np.column_stack(columns))


def text_numbers(cells: NDArray[np.object_]) -> NDArray[np.float64]:
    """A hash of each cell's value, in the 53 bits that a float holds."""
    hashes = {text: hash_of_value(text) >> 11 for text in set(cells)}
    return np.fromiter(map(hashes.__getitem__, cells), float, len(cells))


def codes_of(cells: NDArray[Any]) -> NDArray[np.intp]:
    """Equal cells get equal codes, from 0. Texts go by first appearance, and numbers by rank."""
    if cells.dtype != object:
        return np.unique(cells, return_inverse=True)[1]
    texts = cells.tolist()
    codes = {text: code for code, text in enumerate(dict.fromkeys(texts))}
    return np.fromiter(map(codes.__getitem__, texts), np.intp, len(texts))
