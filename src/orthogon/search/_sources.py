"""The rows of one `add`, from memory or from Dask, as a sample and then a part at a time."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from functools import partial
from importlib import import_module
from typing import Any, Protocol, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

from orthogon._utils._dask_rows import Block, DaskRows, check_same_order, is_dask
from orthogon.estimator._dask import as_array, as_numbers
from orthogon.search._fitting import sample_size
from orthogon.search._ids import Ids, check_ids, check_one_each
from orthogon.search._quantization import Quantization
from orthogon.search._vectors import (
    Fault,
    Vectors,
    as_floats,
    chunks,
    find_fault,
    map_chunks,
    spread_over,
)

_Result = TypeVar("_Result")

# For each chunk of some rows: its length, and its result or its first fault.
Outcomes: TypeAlias = list[tuple[int, _Result | Fault]]

# The chunks of rows, and the blocks of a Dask array, whose results are held at a time.
_CHUNKS_AT_ONCE = 48
_BLOCKS_AT_ONCE = 16

# The values of a sample that has to be copied out of its source.
_COPIED_VALUES = 2**23


class Sample(Protocol):
    def __len__(self) -> int: ...
    def __getitem__(self, rows: Any, /) -> Vectors: ...


class Source(ABC):
    """`ids` are those of all the rows, if they are known before the rows are read."""

    n_rows: int
    metric: str
    ids: Ids | None = None

    @abstractmethod
    def sample(self, size: int) -> Sample:
        """Up to so many rows, from all over the source. They have not been checked."""

    @abstractmethod
    def _results(
        self, function: Callable[[Vectors], _Result]
    ) -> Iterator[tuple[Outcomes[_Result], Ids | None]]:
        """For each part: what `map_checked` gives, and any ids that came with its rows."""

    def map(
        self, function: Callable[[Vectors], _Result]
    ) -> Iterator[tuple[list[_Result], int, Ids | None]]:
        """For each part: the results of its chunks, its number of rows, and its ids."""
        n_read = 0
        for outcomes, ids in self._results(function):
            first = n_read
            results = []
            for count, result in outcomes:
                if isinstance(result, Fault):
                    raise result.error("X", n_read)
                results.append(result)
                n_read += count
            if n_read > first:
                yield results, n_read - first, ids if self.ids is None else self.ids[first:n_read]


def as_batch(X: Any) -> Any:
    """A single vector becomes one row, an empty list none, and a column of vectors their rows."""
    if isinstance(X, list | tuple) and not (X and isinstance(X[0], dict)):
        X = np.asarray(X)
    shape: tuple[int, ...] = getattr(X, "shape", ())
    is_column = len(shape) == 2 and shape[1] == 1 and hasattr(X, "columns")
    if not (len(shape) == 1 or is_column) or is_dask(X):
        return X
    values = X if hasattr(X, "tocsr") else np.asarray(X)
    if values.dtype == object and values.size and np.ndim(values.flat[0]):
        return np.stack(values.ravel().tolist())
    if is_column or values.ndim == 2:
        return values if values.shape[1] > 1 else X
    if hasattr(X, "iloc") and shape[0] and X.index.tolist() != list(range(shape[0])):
        return X.to_frame().T  # a row of a frame, with the names of its columns
    return values.reshape(min(shape[0], 1), shape[0])


def is_empty(X: Any) -> bool:
    """scikit-learn refuses an array with no rows, which a stream's last batch may be."""
    return not is_dask(X) and len(getattr(X, "shape", ())) == 2 and X.shape[0] == 0


def open_source(quantizer: Quantization, X: Any, ids: Any) -> tuple[Quantization, Source]:
    """The quantiser knows the columns of the first rows that it is given."""
    joined = is_dask(X) and is_dask(ids)
    known = None
    if ids is not None and not joined:
        check_same_order(X, ids=ids)
        known = check_ids("ids", ids)
    if is_empty(X):
        return quantizer, ArraySource(X, known, quantizer.metric)
    quantizer = quantizer.started_on(X)
    rows = quantizer.check_rows(X)
    if not is_dask(X):
        return quantizer, ArraySource(rows, known, quantizer.metric)
    ordered = as_numbers(quantizer._to_use()._in_fitted_order(X))
    blocks = DaskRows(ordered, ids=ids if joined else None)
    return quantizer, DaskSource(blocks, known, quantizer.metric)


def map_checked(function: Callable[[Vectors], _Result], metric: str, X: Any) -> Outcomes[_Result]:
    def apply(part: slice) -> tuple[int, _Result | Fault]:
        rows = as_floats(X[part])
        return len(rows), find_fault(rows, metric) or function(rows)

    return map_chunks(apply, list(chunks(*X.shape)))


def copied_size(size: int, width: int) -> int:
    return min(size, max(_COPIED_VALUES // width, sample_size(width)))


class Picked:
    """Some rows of an array, which are read only when they are asked for."""

    def __init__(self, X: Any, places: NDArray[np.intp]) -> None:
        self._X = X
        self._places = places

    def __len__(self) -> int:
        return len(self._places)

    def __getitem__(self, rows: Any) -> Vectors:
        return as_floats(self._X[self._places[rows]])


class ArraySource(Source):
    """A 2-D array or a CSR matrix."""

    def __init__(self, X: Any, ids: Ids | None, metric: str) -> None:
        self._X = X
        self.n_rows = X.shape[0]
        self.metric = metric
        check_one_each(ids, self.n_rows)
        self.ids = ids

    def sample(self, size: int) -> Sample:
        return Picked(self._X, spread_over(self.n_rows, size))

    def _results(
        self, function: Callable[[Vectors], _Result]
    ) -> Iterator[tuple[Outcomes[_Result], None]]:
        for part in chunks(self.n_rows, self._X.shape[1], _CHUNKS_AT_ONCE):
            yield map_checked(function, self.metric, self._X[part]), None


class DaskSource(Source):
    """The function runs on the workers. Lazy ids come out of the same task as their rows."""

    def __init__(self, rows: DaskRows, ids: Ids | None, metric: str) -> None:
        self._rows = rows
        self.n_rows = rows.n_rows
        self.metric = metric
        check_one_each(ids, self.n_rows)
        self.ids = ids

    def sample(self, size: int) -> Sample:
        places = spread_over(self.n_rows, copied_size(size, self._rows.n_columns))
        return Picked(as_array(self._rows.take(places).rows), np.arange(len(places)))

    def _results(
        self, function: Callable[[Vectors], _Result]
    ) -> Iterator[tuple[Outcomes[_Result], Ids | None]]:
        parts = self._rows.map("encode", partial(_map_block, function, self.metric))
        for start in range(0, len(parts), _BLOCKS_AT_ONCE):
            yield from import_module("dask").compute(*parts[start : start + _BLOCKS_AT_ONCE])


def _map_block(
    function: Callable[[Vectors], _Result], metric: str, block: Block
) -> tuple[Outcomes[_Result], Ids | None]:
    ids = check_ids("ids", block.values["ids"]) if "ids" in block.values else None
    return map_checked(function, metric, as_array(block.rows)), ids
