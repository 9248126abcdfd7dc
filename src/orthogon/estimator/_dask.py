"""Dask arrays and frames as rows of input. Dask is imported only once such an input is seen."""

from collections.abc import Callable
from operator import methodcaller
from typing import Any, Protocol

import numpy as np
from numpy.typing import DTypeLike, NDArray

from orthogon._utils._dask_rows import DaskRows, is_dask, is_dask_frame


class RowMap(Protocol):
    """A function of rows that never changes, so that a lazy result can hold it."""

    @property
    def n_outputs(self) -> int: ...
    def output_dtype(self, dtype: np.dtype[Any]) -> np.dtype[Any]: ...
    def __call__(self, X: Any) -> NDArray[Any]: ...


def as_numbers(X: Any) -> Any:
    """A frame in one floating dtype. Left to Dask, booleans beside numbers would be objects.

    Sparse blocks become CSR, the format that the core reads.
    """
    if is_dask(X) and hasattr(type(X._meta), "tocsr"):
        return X.map_blocks(methodcaller("tocsr"), meta=X._meta.tocsr())
    if not is_dask_frame(X):
        return X
    if X.ndim == 1:
        plain = isinstance(X.dtype, np.dtype)
        return X if plain else X.astype(getattr(X.dtype, "numpy_dtype", object))
    dtypes = {np.dtype(getattr(t, "numpy_dtype", t if t.kind in "biuf" else "O")) for t in X.dtypes}
    if (dtype := np.result_type(*dtypes)).kind not in "biuf":
        raise TypeError(f"X must hold only real numbers, got {dict(X.dtypes)}. Encode the rest.")
    return X.astype(dtype if dtype.kind == "f" else np.float64)


def as_row_blocks(X: Any) -> Any:
    """An array whose blocks are whole rows. Their number may be unknown."""
    X = as_numbers(X)
    if is_dask_frame(X):
        X = X.to_dask_array()
    return X.rechunk({1: -1}) if X.ndim == 2 and X.numblocks[1] > 1 else X


def as_array(rows: Any) -> Any:
    """The rows of a block of `as_numbers`."""
    return rows.to_numpy() if hasattr(rows, "columns") else rows


def take_rows(X: Any, weights: Any, most: int) -> tuple[int, Any, NDArray[Any] | None]:
    """The number of rows, and up to `most` evenly spaced ones with their weights, in memory.

    `DaskRows` bring their own weights.
    """
    if is_dask(X):
        X = DaskRows(X)
    n_rows = X.n_rows if isinstance(X, DaskRows) else X.shape[0]
    if n_rows == 0:
        raise ValueError("X must have at least one row, got none.")
    places = np.linspace(0, n_rows - 1, min(most, n_rows)).astype(int)
    if isinstance(X, DaskRows):
        block = X.take(places)
        X = as_array(block.rows)
        weights = block.values.get("sample_weight")
    elif n_rows > most:
        X = X[places]
        weights = None if weights is None else weights[places]
    return n_rows, X, None if weights is None else np.asarray(weights, np.float64)


def apply_to_rows(row_map: RowMap, X: Any) -> Any:
    """At once for rows in memory, and lazily for a Dask array."""
    if is_dask(X):
        return map_rows(row_map, X, row_map.output_dtype(X.dtype), row_map.n_outputs)
    return row_map(X)


def map_rows(function: Callable[[Any], Any], X: Any, dtype: DTypeLike, width: int | None) -> Any:
    """Lazily, a function from rows to `width` columns each, or to one value each for None."""
    shape = {"drop_axis": 1} if width is None else {"chunks": (X.chunks[0], (width,))}
    meta = np.empty((0,) if width is None else (0, 0), dtype)
    return X.map_blocks(function, dtype=dtype, meta=meta, **shape)
