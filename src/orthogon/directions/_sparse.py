"""A sparse embedding with orthogonal rows, whose cost follows the values that a row stores.

The columns are shuffled into bundles of eight, with random signs. Each bundle is mixed by a
Hadamard matrix, and each mixed coordinate is added to one output, with another sign. So a column
reaches eight outputs, as in Kane and Nelson's sparse transform (2014), and no two outputs share a
coordinate.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import scipy
from numpy.typing import ArrayLike, NDArray

from orthogon._utils._checks import frozen
from orthogon._utils._locks import cached_property
from orthogon._utils._random import Stream
from orthogon._utils._runtime import PRECISIONS, core
from orthogon.directions._directions import Directions, row_chunks

BUNDLE = 8


def fits(d: int, m: int) -> bool:
    """Whether every output can have a coordinate of its own, and a bundle eight outputs."""
    return BUNDLE <= m <= d // 2


def draw_sparse(stream: Stream, d: int, m: int) -> SparseDirections:
    """Each column of the result has the length √m."""
    slots = stream.permutation(d)
    n_bundles = d // BUNDLE
    # A bundle's k-th coordinate goes to the k-th eighth of the outputs, which share them evenly.
    eighths = np.array_split(np.arange(m), BUNDLE)
    shares = [stream.permutation(np.resize(stream.permutation(own), n_bundles)) for own in eighths]
    targets = np.append(np.stack(shares, axis=1), stream.permutation(m)[: d % BUNDLE])
    signs = stream.randint(2, size=(2, d))
    lengths = np.full(m, (m / BUNDLE) ** 0.5)
    return SparseDirections(2 * slots + signs[0], 2 * targets + signs[1], lengths)


class SparseDirections(Directions):
    """Column c takes the place `slots[c]`, and mixed coordinate i goes to output `targets[i]`.

    Both are doubled, and odd where the sign is negative. The places after the last whole bundle are
    not mixed, but multiplied by √8.
    """

    _tag = "SparseDirections"
    _fields = ("slots", "targets", "lengths")

    def __init__(self, slots: ArrayLike, targets: ArrayLike, lengths: ArrayLike) -> None:
        places = np.asarray(slots)
        outputs = np.asarray(targets)
        super().__init__(places.size, np.size(lengths), lengths)
        if not (
            np.array_equal(np.sort(places // 2), np.arange(places.size))
            and np.array_equal(np.unique(outputs // 2), np.arange(len(self)))
            and outputs.shape == places.shape
        ):
            raise ValueError("the slots and targets do not match the directions")
        self.slots = frozen(places, np.uint32)
        self.targets = frozen(outputs, np.uint32)

    def squared_norms(self) -> NDArray[np.float64]:
        """Of the directions."""
        return np.asarray(BUNDLE * np.bincount(self.targets // 2) * self.lengths**2)

    def _path(self, dtype: np.dtype[Any], X: Any, sparse: bool) -> core._Directions:
        if (bundles := self._native.get(("bundles", dtype))) is None:
            bundles = PRECISIONS[dtype].Bundles(self.slots, self.targets, len(self))
            self._native["bundles", dtype] = bundles
        return bundles

    @cached_property
    def _rows(self) -> Any:
        d = self.n_features
        columns = np.arange(self.n_features)

        def signed(entries: NDArray[np.uint32], height: int) -> Any:
            signs = 1.0 - 2 * (entries % 2)
            return scipy.sparse.csr_array((signs, (entries // 2, columns)), shape=(height, d))

        whole = scipy.sparse.kron(
            scipy.sparse.eye_array(d // BUNDLE), scipy.linalg.hadamard(BUNDLE), "csr"
        )
        mixing = scipy.sparse.block_diag([whole, BUNDLE**0.5 * np.eye(d % BUNDLE)], "csr")
        return signed(self.targets, len(self)) @ mixing @ signed(self.slots, d)

    def _matrix_rows(self) -> Iterator[tuple[int, NDArray[np.float64]]]:
        for chunk in row_chunks(len(self), self.n_features):
            yield chunk.start, self._rows[chunk].toarray()

    def split(self, size: int) -> Sequence[Directions]:
        return [self]

    def _combine_rows(self, weights: NDArray[Any]) -> NDArray[Any]:
        return np.asarray(weights @ self._rows.astype(weights.dtype))

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.slots, self.targets, self.lengths)
