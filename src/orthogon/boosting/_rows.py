"""Encoded rows, with what a fit needs to know of them."""

from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from orthogon.storage._pieces import empty_aligned

Float32s: TypeAlias = NDArray[np.float32]

# Scores that NumPy takes at a time. With many classes, a temporary for all rows would be huge.
_SCORES_IN_A_PIECE = 2**18


def aligned(values: Any) -> Float32s:
    """A copy that starts on a cache line. A vector that straddles two loads half as fast."""
    copy = empty_aligned(np.shape(values), np.dtype(np.float32))
    copy[...] = values
    return copy


def row_pieces(n_rows: int, n_outputs: int) -> list[slice]:
    step = max(_SCORES_IN_A_PIECE // n_outputs, 1)
    return [slice(start, start + step) for start in range(0, n_rows, step)]


class Encoded(NamedTuple):
    """For each row and variable: its place in the metric's table, and its bin for a look-up."""

    positions: Float32s
    codes: NDArray[np.int32]

    def take(self, which: NDArray[Any] | slice) -> "Encoded":
        return Encoded(self.positions[which], self.codes[which])


class Examples(NamedTuple):
    encoded: Encoded
    targets: Float32s  # standardised, or the index of the class
    weights: Float32s  # of about 1

    def take(self, which: NDArray[Any] | slice) -> "Examples":
        return Examples(self.encoded.take(which), self.targets[which], self.weights[which])


class ScoredRows(NamedTuple):
    """Rows during boosting: their points under the metric, and their scores so far."""

    points: Float32s
    codes: NDArray[np.int32]
    targets: Float32s
    weights: Float32s
    scores: Float32s

    def take(self, which: slice) -> "ScoredRows":
        arrays: list[Any] = [array[which] for array in self]
        return ScoredRows(*arrays)

    def pieces(self) -> list["ScoredRows"]:
        """Views, whose scores can be changed in place."""
        return [self.take(piece) for piece in row_pieces(*self.scores.shape)]
