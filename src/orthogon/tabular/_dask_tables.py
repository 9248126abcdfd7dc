"""A table model's Dask rows: a sample for the caller, the rest on workers, and predictions."""

import zlib
from collections.abc import Callable, Sequence
from functools import partial
from importlib import import_module
from typing import Any

import numpy as np
from numpy.typing import NDArray

from orthogon._utils._dask_rows import Block, DaskRows, Values, split_places
from orthogon._utils._hashing import hash_rows
from orthogon.tables._choice import Choice
from orthogon.tables._columns import Column
from orthogon.tables._frames import FrameTable
from orthogon.tables._reading import Chunk, read
from orthogon.tables._table import Table
from orthogon.tables._text import as_category
from orthogon.tabular._sources import in_order, labelled, new_reservoir
from orthogon.tabular.boosting._shards import DaskShards, Shards

# Turns labels or quantities, as they were given, into numbers.
ToTargets = Callable[[NDArray[Any]], NDArray[Any]]


def sample_and_rest(
    rows: DaskRows,
    values: Sequence[Values],
    choose: Callable[[FrameTable], Choice],
    to_targets: ToTargets,
) -> tuple[Choice, Chunk, Shards | None]:
    """`values` are each block's, from an earlier pass, and say only how many rows are usable."""
    dask = import_module("dask")
    sizes = [int(np.count_nonzero(_weights(own))) for own in values]
    reservoir = new_reservoir([Column(0, "", length=rows.n_columns)])
    reservoir.add(Chunk(np.empty((sum(sizes), 0)), [], np.arange(sum(sizes))))
    places = list(split_places(in_order(reservoir).rows, sizes))
    pairs = zip(rows.blocks, places, strict=True)
    taken = (dask.delayed(_take_usable)(block, own) for block, own in pairs if len(own))
    block = Block.join(dask.compute(*taken))
    choice = choose(FrameTable(block.rows, "X"))
    sample = _read_labelled(choice.table, block.values, choice.columns, to_targets)
    if len(block.rows) == sum(sizes):
        return choice, sample, None
    # The next pass may give a block's rows in another order, so the sample's are known by content.
    ends = np.cumsum([len(own) for own in places[:-1]])
    sampled = np.split(_fingerprints(sample), sample.rows.searchsorted(ends))
    read_rest = dask.delayed(partial(_read_rest, choice.columns, to_targets), traverse=False)
    rest = [
        read_rest(block, fingerprints)
        for block, fingerprints, size in zip(rows.blocks, sampled, sizes, strict=True)
        if len(fingerprints) < size
    ]
    return choice, sample, DaskShards(rest)


def _weights(values: Values) -> NDArray[Any]:
    return values.get("sample_weight", np.ones(len(values["y"]))).astype(float)


def _take_usable(block: Block, places: NDArray[Any] | slice) -> Block:
    return block.take(np.flatnonzero(_weights(block.values))[places])


def _read_labelled(
    table: Table, values: Values, columns: Sequence[Column], to_targets: ToTargets
) -> Chunk:
    chunk = next(read(table, columns))
    return labelled(
        chunk, to_targets(values["y"].ravel()[chunk.rows]), _weights(values)[chunk.rows]
    )


def _read_rest(
    columns: Sequence[Column], to_targets: ToTargets, block: Block, sampled: NDArray[np.uint64]
) -> Chunk:
    """A block's usable rows, less one copy for each row of it that is in the sample."""
    block = _take_usable(block, slice(None))
    table = FrameTable(block.rows, "A partition of X")
    chunk = _read_labelled(table, block.values, columns, to_targets)
    fingerprints = _fingerprints(chunk)
    order = fingerprints.argsort(kind="stable")
    ordered = fingerprints[order]
    sampled = np.sort(sampled)
    copies_before = np.arange(len(ordered)) - ordered.searchsorted(ordered)
    copies_sampled = sampled.searchsorted(ordered, "right") - sampled.searchsorted(ordered)
    return chunk.take(np.sort(order[copies_before >= copies_sampled]))


def _fingerprints(chunk: Chunk) -> NDArray[np.uint64]:
    columns = [chunk.numbers]
    for cells in chunk.texts:
        codes = {text: zlib.crc32(ascii(as_category(text)).encode()) for text in set(cells)}
        columns.append(np.fromiter(map(codes.__getitem__, cells), float, len(cells)))
    return hash_rows(np.column_stack(columns))


def predict_lazily(X: Any, predict: Callable[[Any], NDArray[Any]], like: NDArray[Any]) -> Any:
    """A Dask array, whose rows have the dtype and shape of those of `like`."""
    import dask.array

    shape = (np.nan, *like.shape[1:])
    results = DaskRows(X).map("predict", partial(_predict_block, predict, like))
    arrays = [dask.array.from_delayed(result, shape, meta=like) for result in results]
    return dask.array.concatenate(arrays, allow_unknown_chunksizes=True)


def _predict_block(
    predict: Callable[[Any], NDArray[Any]], empty: NDArray[Any], block: Block
) -> NDArray[Any]:
    return predict(block.rows) if len(block.rows) else empty
