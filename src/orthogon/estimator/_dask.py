"""Dask arrays and frames as rows of input. Dask is imported only once such an input is seen."""

from collections.abc import Callable
from typing import Any, Protocol

import numpy as np
from numpy.typing import DTypeLike, NDArray


class RowMap(Protocol):
    """A function of rows that never changes, so that a lazy result can hold it."""

    @property
    def n_outputs(self) -> int: ...
    def output_dtype(self, dtype: np.dtype[Any]) -> np.dtype[Any]: ...
    def __call__(self, X: Any) -> NDArray[Any]: ...


def is_dask(X: object) -> bool:
    """xarray's arrays have `__dask_graph__` too, whatever they hold, but not Dask's methods."""
    return hasattr(X, "__dask_graph__") and hasattr(X, "to_delayed")


def as_row_blocks(X: Any) -> Any:
    """An array whose blocks are whole rows. Their number may be unknown."""
    if hasattr(X, "to_dask_array"):
        if X.ndim == 2:
            # Left to Dask, a mix of booleans and numbers would become objects.
            dtypes = {
                np.dtype(getattr(t, "numpy_dtype", t if t.kind in "biuf" else "O"))
                for t in X.dtypes
            }
            if (dtype := np.result_type(*dtypes)).kind not in "biuf":
                raise TypeError(
                    f"X must hold only real numbers, got {dict(X.dtypes)}. Encode the rest."
                )
            X = X.astype(dtype if dtype.kind == "f" else np.float64)
        elif not isinstance(X.dtype, np.dtype):
            X = X.astype(getattr(X.dtype, "numpy_dtype", object))
        X = X.to_dask_array()
    return X.rechunk({1: -1}) if X.ndim == 2 and X.numblocks[1] > 1 else X


def with_known_rows(X: Any) -> Any:
    """Counting a frame's rows takes a pass over it."""
    return X.copy().compute_chunk_sizes() if np.isnan(X.shape[0]) else X


def aligned(name: str, values: Any, X: Any) -> Any:
    """`values`, in memory or not, in blocks that match those of X, whose rows are known."""
    import dask.array

    lazy = is_dask(values)
    values = with_known_rows(as_row_blocks(values)) if lazy else np.asarray(values)
    if values.shape[:1] != X.shape[:1]:
        raise ValueError(
            f"{name} must have a row for each of {X.shape[0]}, got shape {values.shape}."
        )
    chunks = (X.chunks[0], *values.shape[1:])
    return values.rechunk(chunks) if lazy else dask.array.from_array(values, chunks)


def take_rows(X: Any, weights: Any, most: int) -> tuple[int, Any, NDArray[Any] | None]:
    """The number of rows, and up to `most` evenly spaced ones with their weights, in memory."""
    if is_dask(X):
        X = with_known_rows(X)
    n_rows = X.shape[0]
    if n_rows == 0:
        raise ValueError(f"X must have at least one row, got shape {X.shape}.")
    rows = np.linspace(0, n_rows - 1, most).astype(int) if n_rows > most else slice(None)
    sample = X[rows]
    weights = None if weights is None else np.asarray(weights[rows], np.float64)
    return n_rows, sample.compute() if is_dask(X) else sample, weights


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
