"""Training rows from a table or a Dask collection: a sample in memory, and the rest in parts."""

from collections.abc import Callable, Iterator, Sequence
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from orthogon._utils._locks import cached_property
from orthogon.tables._columns import Column
from orthogon.tables._frames import FrameTable
from orthogon.tables._reading import Chunk, Reservoir, read
from orthogon.tabular.boosting._shards import DaskShards, Shards, StreamedShards

# The metric and every choice come from a sample of at most so many rows, and so many cells.
SAMPLE_ROWS, _SAMPLE_CELLS = 100_000, 2**25


def new_reservoir(columns: Sequence[Column]) -> Reservoir:
    width = sum(column.length for column in columns)
    return Reservoir(min(SAMPLE_ROWS, max(_SAMPLE_CELLS // max(width, 1), 1000)))


def in_order(reservoir: Reservoir) -> Chunk:
    sample = reservoir.sample
    return sample.take(sample.rows.argsort())


def labelled(chunk: Chunk, targets: NDArray[Any], weights: NDArray[Any]) -> Chunk:
    """With the target and the weight as its last two numbers."""
    return chunk._replace(numbers=np.column_stack([chunk.numbers, targets, weights.astype(float)]))


def beyond(
    sample: Chunk, chunks: Callable[[], Iterator[Chunk]], n_rows: int, folder: Path | None
) -> Shards | None:
    """The rows of `chunks`, which are `n_rows` in all, that are not in the sample."""
    if len(sample.rows) == n_rows:
        return None
    others = (chunk.take(~np.isin(chunk.rows, sample.rows)) for chunk in chunks())
    return StreamedShards(others, n_rows - len(sample.rows), folder)


class Partitions:
    """A Dask frame or array, as delayed blocks of whole rows."""

    def __init__(self, X: Any) -> None:
        if X.ndim != 2:
            raise ValueError(f"X must have rows and columns, got {X.ndim} dimension(s).")
        is_frame = hasattr(X, "columns")
        self.blocks = X.to_delayed() if is_frame else list(X.rechunk({1: -1}).to_delayed()[:, 0])
        self._n_columns = X.shape[1]
        self._dask = import_module("dask")

    @cached_property
    def _starts(self) -> NDArray[np.int64]:
        """Counting the rows takes a pass over them, which a prediction does not need."""
        return np.cumsum([0, *self._dask.compute(*map(self._dask.delayed(len), self.blocks))])

    @property
    def n_rows(self) -> int:
        return int(self._starts[-1])

    def sample(self, usable: NDArray[np.intp]) -> tuple[NDArray[np.int64], Any]:
        """Some of the `usable` rows, and those rows as one frame or array in memory."""
        reservoir = new_reservoir([Column(0, "", length=self._n_columns)])
        reservoir.add(Chunk(np.empty((len(usable), 0)), [], usable))
        rows = in_order(reservoir).rows
        taken = (self._dask.delayed(_take)(block, own) for block, own, _ in self._among(rows))
        parts = self._dask.compute(*taken)
        if isinstance(parts[0], np.ndarray):
            return rows, np.concatenate(parts)
        import pandas

        # Each partition may have its own categories, and pandas then drops the dtype.
        declared = dict.fromkeys(parts[0].select_dtypes("category").columns, "category")
        return rows, pandas.concat(parts).astype(declared)

    def shards(
        self,
        rows: NDArray[Any],
        columns: Sequence[Column],
        targets: NDArray[Any],
        weights: NDArray[Any],
    ) -> Shards | None:
        delayed = self._dask.delayed
        shared = delayed(list(columns), traverse=False)
        parts = [
            delayed(_read_block)(block, own, shared, targets[own + start], weights[own + start])
            for block, own, start in self._among(rows)
        ]
        return DaskShards(parts) if parts else None

    def _among(self, rows: NDArray[Any]) -> Iterator[tuple[Any, NDArray[Any], int]]:
        """Each block that has some of these sorted rows, their places in it, and its first row."""
        groups = np.split(rows, rows.searchsorted(self._starts[1:-1]))
        for block, own, start in zip(self.blocks, groups, self._starts, strict=False):
            if len(own):
                yield block, own - start, start

    def map(self, function: Callable[[Any], NDArray[Any]], like: NDArray[Any]) -> Any:
        """A lazy array, whose rows have the dtype and shape of those of `like`."""
        import dask.array

        shared, shape = self._dask.delayed(function, traverse=False), (np.nan, *like.shape[1:])
        results = (self._dask.delayed(_call)(shared, block, like) for block in self.blocks)
        arrays = [dask.array.from_delayed(result, shape, meta=like) for result in results]
        return dask.array.concatenate(arrays, allow_unknown_chunksizes=True)


def _take(block: Any, rows: NDArray[Any]) -> Any:
    return block.take(rows, axis=0)


def _call(function: Callable[[Any], NDArray[Any]], block: Any, empty: NDArray[Any]) -> NDArray[Any]:
    return function(block) if len(block) else empty


def _read_block(
    block: Any,
    rows: NDArray[Any],
    columns: list[Column],
    targets: NDArray[Any],
    weights: NDArray[Any],
) -> Chunk:
    chunk = next(read(FrameTable(_take(block, rows), "A partition of X"), columns))
    return labelled(chunk, targets, weights)
