"""A drawn set of directions, and the choice of the fastest native way to project onto them."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from typing import Any, ClassVar, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from orthogon._utils._checks import MAX_DIM, check_count, check_matrix_size, check_reals
from orthogon._utils._runtime import PRECISIONS, apply_cpu_quota, core, real_dtypes
from orthogon.directions._tiling import NARROWEST_NETWORK
from orthogon.storage._storable import Storable
from orthogon.transforms._base import Transform

# Elements converted or generated at a time: enough to occupy the threads, and only a few MiB.
_CHUNK = 2**18

# Size limits on a matrix that is built to replace the transforms. For dense input it is faster
# only while it fits in the cache. For sparse input it is nearly always faster, so the limit is on
# memory. A call with more rows than directions repays the cost of building, and gets a higher one.
_MAX_ENTRIES_FOR_DENSE = 2**19
_MAX_ENTRIES_FOR_SPARSE = 2**27
_MAX_ENTRIES_FOR_MANY_SPARSE = 2**29


def row_chunks(n_rows: int, width: int) -> list[slice]:
    """Slices of a few MiB, in multiples of 48 rows so as to fill the core's tiles and sweeps."""
    step = 48 * (1 + _CHUNK // (48 * width))
    return [slice(start, start + step) for start in range(0, n_rows, step)]


def _csr(X: Any, dtype: np.dtype[Any]) -> tuple[NDArray[Any], NDArray[Any], NDArray[Any], int]:
    return np.require(X.data, dtype, ["C", "A"]), X.indices, X.indptr, X.shape[1]


class Features(NamedTuple):
    values: NDArray[Any]
    finite: bool  # whether the input and its projections were all finite
    largest_square: float  # the largest squared row norm; computed only for softmax features


class Directions(Storable, ABC):
    """Direction i is `lengths[i]` times row i of a matrix with `n_features` columns."""

    def __init__(self, n_features: int, n_directions: int, lengths: ArrayLike) -> None:
        self.n_features = check_count("n_features", n_features, MAX_DIM)
        self.lengths = check_reals("lengths", lengths, ndim=1)
        if not 0 < n_directions == len(self.lengths):
            raise ValueError(f"Got {n_directions} directions and {len(self.lengths)} lengths.")
        self._native: dict[tuple[str, np.dtype[Any]], Any] = {}

    def __len__(self) -> int:
        return len(self.lengths)

    @abstractmethod
    def _matrix_rows(self) -> Iterator[tuple[int, NDArray[np.float64]]]:
        """Yield the matrix in blocks of rows, each with the index of its first row."""

    def _path(self, dtype: np.dtype[Any], X: Any, sparse: bool) -> core._Directions:
        """The native object that is fastest for this input."""
        key = ("sparse" if sparse else "dense", dtype)
        if (matrix := self._native.get(key)) is None:
            matrix = PRECISIONS[dtype].Matrix(self.n_features, len(self), sparse)
            for first, rows in self._matrix_rows():
                matrix.set_columns(first, rows)
            self._native[key] = matrix
        return matrix

    def matrix(self) -> NDArray[np.float64]:
        check_matrix_size(len(self), self.n_features, "Projecting needs no matrix.")
        matrix = np.empty((len(self), self.n_features))
        for first, rows in self._matrix_rows():
            matrix[first : first + len(rows)] = rows
        matrix *= self.lengths[:, None]
        return matrix

    def features(self, X: Any, feature: core.Feature) -> Features:
        """Project a 2-D array or CSR matrix, and apply the nonlinearity that `feature` gives."""
        sparse = not isinstance(X, np.ndarray)
        working, returned = real_dtypes(X.dtype)
        n_rows = X.shape[0]
        out = np.empty((n_rows, feature.outputs), returned)
        if n_rows == 0:
            return Features(out, True, 0.0)
        apply_cpu_quota()
        path = self._path(working, X, sparse)
        if (lengths := self._native.get(("lengths", working))) is None:
            lengths = self._native["lengths", working] = self.lengths.astype(working)

        if sparse:  # SciPy has no half precision, so `out` is already in the working dtype
            if feature.kind is core.FeatureKind.softmax and not X.has_canonical_format:
                X = X.astype(working)
                X.sum_duplicates()  # or the core would square duplicate entries separately
            return Features(out, *path.project_sparse(*_csr(X, working), lengths, feature, out))
        if X.dtype == working and X.flags.aligned:
            return Features(out, *path.project(X, lengths, feature, out))
        all_finite = True
        squares = []
        for chunk in row_chunks(n_rows, max(self.n_features, feature.outputs)):
            rows = X[chunk].astype(working)
            part = out[chunk]
            result = part if returned == working else np.empty(part.shape, working)
            finite, square = path.project(rows, lengths, feature, result)
            if result is not part:
                with np.errstate(over="ignore"):
                    part[...] = result
                finite = finite and bool(np.isfinite(part).all())
            all_finite = all_finite and finite
            squares.append(square)
        return Features(out, all_finite, max(squares))

    def project(self, X: Any) -> Features:
        """`X @ self.matrix().T`, for a 2-D array or CSR matrix."""
        return self.features(X, core.Feature(core.FeatureKind.linear, len(self)))

    def hash(self, X: Any, offsets: NDArray[Any], group: int, out: NDArray[Any]) -> bool:
        """Write hash codes to `out`, ignoring the lengths. Return whether all was finite."""
        if X.shape[0] == 0:
            return True
        sparse = not isinstance(X, np.ndarray)
        working = real_dtypes(X.dtype)[0]
        path = self._path(working, X, sparse)
        codes = out.view(np.uint8)
        with np.errstate(over="ignore"):
            offsets = offsets.astype(working, copy=False)
        if sparse:
            return path.hash_sparse(*_csr(X, working), offsets, group, codes)
        if X.dtype == working and X.flags.aligned:
            return path.hash(X, offsets, group, codes)
        chunks = row_chunks(len(X), self.n_features)
        return all(path.hash(X[c].astype(working), offsets, group, codes[c]) for c in chunks)

    @abstractmethod
    def split(self, size: int) -> Sequence[Directions]:
        """Consecutive parts of about `size` directions. A transform's rows stay together."""

    def storable(self) -> Directions:
        """The same directions, using only classes that `save` can write."""
        return self

    def combine(self, weights: NDArray[Any]) -> NDArray[Any]:
        """`weights @ self.matrix()`, in the dtype of `weights`."""
        return self._combine_rows(weights * self.lengths.astype(weights.dtype))

    @abstractmethod
    def _combine_rows(self, weights: NDArray[Any]) -> NDArray[Any]: ...

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_native": {}}


class MatrixDirections(Directions):
    """Directions stored as the rows of a dense matrix."""

    _tag = "MatrixDirections"
    _fields: ClassVar[tuple[str, ...]] = ("rows", "lengths")

    def __init__(self, rows: ArrayLike, lengths: ArrayLike) -> None:
        self.rows = check_reals("rows", rows, ndim=2)
        super().__init__(self.rows.shape[1], len(self.rows), lengths)

    def _matrix_rows(self) -> Iterator[tuple[int, NDArray[np.float64]]]:
        yield 0, self.rows

    def split(self, size: int) -> Sequence[Directions]:
        parts = [slice(start, start + size) for start in range(0, len(self), size)]
        return [MatrixDirections(self.rows[part], self.lengths[part]) for part in parts]

    def _combine_rows(self, weights: NDArray[Any]) -> NDArray[Any]:
        return np.asarray(weights @ self.rows.astype(weights.dtype, copy=False))


class StackedDirections(Directions):
    """The first `counts[b]` rows of each of `transforms`, cut to the data's width."""

    _tag = "StackedDirections"
    _fields = ("n_features", "transforms", "counts", "lengths")

    def __init__(
        self,
        n_features: int,
        transforms: Sequence[Transform],
        counts: Sequence[int],
        lengths: ArrayLike,
    ) -> None:
        super().__init__(n_features, sum(counts), lengths)
        self.transforms = tuple(transforms)
        self.counts = tuple(counts)
        for transform, count in zip(transforms, counts, strict=True):
            check_count("A block's number of rows", count, transform.dim)
            widest = max(n_features, count, NARROWEST_NETWORK)
            check_count("A block's width", transform.dim, widest, least=n_features)

    def _matrix_rows(self) -> Iterator[tuple[int, NDArray[np.float64]]]:
        first = 0
        for transform, count in zip(self.transforms, self.counts, strict=True):
            # Row i of M is Mᵀ times the i-th basis vector.
            step = max(8, _CHUNK // transform.dim)
            for start in range(0, count, step):
                axes = np.eye(min(step, count - start), transform.dim, start)
                yield first + start, transform.T.apply(axes, out=axes)[:, : self.n_features]
            first += count

    def split(self, size: int) -> Sequence[Directions]:
        step = max(1, size // max(self.counts))
        parts = []
        first = 0
        for start in range(0, len(self.counts), step):
            blocks = slice(start, start + step)
            counts = self.counts[blocks]
            lengths = self.lengths[first : first + sum(counts)]
            first += sum(counts)
            parts.append(
                StackedDirections(self.n_features, self.transforms[blocks], counts, lengths)
            )
        return parts

    def _combine_rows(self, weights: NDArray[Any]) -> NDArray[Any]:
        total = np.zeros((len(weights), self.n_features), weights.dtype)
        parts = np.split(weights, np.cumsum(self.counts[:-1], dtype=int), axis=1)
        for transform, part in zip(self.transforms, parts, strict=True):
            padded = np.pad(part, [(0, 0), (0, transform.dim - part.shape[1])])
            total += transform.T.apply(padded, out=padded)[:, : self.n_features]
        return total

    def storable(self) -> Directions:
        transforms = [transform._storable() for transform in self.transforms]
        return StackedDirections(self.n_features, transforms, self.counts, self.lengths)

    def _path(self, dtype: np.dtype[Any], X: Any, sparse: bool) -> core._Directions:
        if (stack := self._native.get(("stack", dtype))) is None:
            stack = PRECISIONS[dtype].Stack()
            for transform, count in zip(self.transforms, self.counts, strict=True):
                stack.add(transform._program(dtype), count)
            self._native["stack", dtype] = stack
        # The choice ignores whether the matrix is already built, so equal calls give equal bytes.
        max_entries = _MAX_ENTRIES_FOR_DENSE
        values_per_row = self.n_features
        if sparse:
            many = X.shape[0] > len(self)
            max_entries = _MAX_ENTRIES_FOR_MANY_SPARSE if many else _MAX_ENTRIES_FOR_SPARSE
            values_per_row = X.nnz / X.shape[0]
        cost = PRECISIONS[dtype].product_cost(values_per_row, len(self), sparse)
        if self.n_features * len(self) <= max_entries and cost < stack.cost:
            return super()._path(dtype, X, sparse)
        return stack
