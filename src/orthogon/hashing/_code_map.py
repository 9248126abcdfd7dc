"""What a hasher draws: the function from rows to their codes."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from orthogon._utils._runtime import real_dtypes
from orthogon.directions._directions import Directions
from orthogon.directions._feature_map import refuse_projections


@dataclass(frozen=True, eq=False)
class CodeMap:
    """Hashes of a row's projections minus `offsets`. Like a feature map, it is immutable.

    If `group` is 0, the codes are the signs, packed into bytes. Otherwise each `group` projections
    give an int32 that names the largest of them and its sign.
    """

    directions: Directions
    offsets: NDArray[np.float64]
    group: int

    @classmethod
    def centred(cls, directions: Directions, mean: NDArray[np.float64], group: int) -> "CodeMap":
        # Subtracting the mean's projections, rather than the mean, keeps sparse rows sparse.
        offsets = np.zeros(len(directions))
        if mean.any():
            offsets = directions.project(mean[None]).values[0] / directions.lengths
        return cls(directions, offsets, group)

    @property
    def n_outputs(self) -> int:
        return -(-len(self.directions) // (self.group or 8))

    def output_dtype(self, dtype: np.dtype[Any]) -> np.dtype[Any]:
        return np.dtype(np.int32 if self.group else np.uint8)

    def __call__(self, X: Any) -> NDArray[Any]:
        """The codes of a 2-D array or CSR matrix of the right width, which must be finite."""
        codes = np.empty((X.shape[0], self.n_outputs), self.output_dtype(X.dtype))
        if not self.directions.hash(X, self.offsets, self.group, codes):
            refuse_projections(X, real_dtypes(X.dtype)[0])
        return codes
