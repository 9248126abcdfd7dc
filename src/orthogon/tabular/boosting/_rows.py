"""Encoded rows, with what a fit needs to know of them."""

from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

Singles: TypeAlias = NDArray[np.float32]


class Encoded(NamedTuple):
    """For each row and variable: its place in the metric's table, and its bin for a look-up."""

    positions: Singles
    codes: NDArray[np.int32]

    def take(self, which: NDArray[Any] | slice) -> "Encoded":
        return Encoded(self.positions[which], self.codes[which])


class Examples(NamedTuple):
    encoded: Encoded
    targets: Singles  # standardised, or the index of the class
    weights: Singles  # of about 1

    def take(self, which: NDArray[Any] | slice) -> "Examples":
        return Examples(self.encoded.take(which), self.targets[which], self.weights[which])


class Progressing(NamedTuple):
    """Rows during boosting: their points under the metric, and their scores so far."""

    points: Singles
    codes: NDArray[np.int32]
    targets: Singles
    weights: Singles
    scores: Singles
