"""How many different rows a stream has held, which cross-validation needs to know."""

from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from orthogon._utils._checks import check_count
from orthogon.storage._storable import Storable


class DistinctRows(Storable):
    """The least `size` different hashes of `n_rows` rows (Bar-Yossef and others, 2002).

    The count is exact below `size`, and above it has a relative error of 1 / √size.
    """

    _tag = "DistinctRows"
    _fields = ("size", "n_rows", "hashes")

    def __init__(self, size: int, n_rows: int, hashes: NDArray[Any]) -> None:
        self.size = check_count("size", size, 2**63, least=2)
        self.n_rows = check_count("n_rows", n_rows, 2**63, least=0)
        if hashes.ndim != 1 or hashes.dtype != np.uint64 or len(hashes) > n_rows:
            raise ValueError("the hashes do not match the rows")
        self.hashes = np.unique(hashes)[:size]

    def joined(self, other: "DistinctRows | None") -> Self:
        if other is None:
            return self
        hashes = np.concatenate([self.hashes, other.hashes])
        return type(self)(min(self.size, other.size), self.n_rows + other.n_rows, hashes)

    @property
    def n_copies(self) -> int:
        """The rows that repeat another. Fewer than the estimate's error are taken for none."""
        if len(self.hashes) < self.size:
            return self.n_rows - len(self.hashes)
        distinct = (self.size - 1) * 2**64 / int(self.hashes[-1])
        if distinct * (1 + 3 / self.size**0.5) >= self.n_rows:
            return 0
        return round(self.n_rows - distinct)
