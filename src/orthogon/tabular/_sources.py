"""Training rows from a table or a Dask collection: a sample in memory, and the rest in parts."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from orthogon.tables._columns import Column
from orthogon.tables._reading import Chunk, Reservoir
from orthogon.tabular.boosting._shards import Shards, StreamedShards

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
