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
from orthogon.data._batch import Batch, Reservoir, Schema
from orthogon.data._choice import Choice
from orthogon.data._frames import FrameTable
from orthogon.data._given import check_groups
from orthogon.data._loader import Loader
from orthogon.data._shards import DaskShards, Shards
from orthogon.data._table import Table
from orthogon.data._text import as_category


def sample_and_rest(
    rows: DaskRows,
    values: Sequence[Values],
    size: int,
    choose: Callable[[Table], Choice],
    labels: NDArray[Any] | None,
) -> tuple[Choice, Batch, Shards | None]:
    """`values` are each block's, from an earlier pass, and say only how many rows are usable."""
    dask = import_module("dask")
    sizes = [int(np.count_nonzero(_weights(own))) for own in values]
    reservoir = Reservoir(size)
    reservoir.add(Batch(np.arange(sum(sizes)), np.empty((sum(sizes), 0))))
    places = list(split_places(reservoir.in_order().rows, sizes))
    pairs = zip(rows.blocks, places, strict=True)
    taken = (dask.delayed(_take_usable)(block, own) for block, own in pairs if len(own))
    block = Block.join(dask.compute(*taken))
    choice = choose(FrameTable(block.rows, "X"))
    sample = next(choice.loader(given=_given(block.values, labels)).batches())
    if len(block.rows) == sum(sizes):
        return choice, sample, None
    # The next pass may give a block's rows in another order, so the sample's are known by content.
    ends = np.cumsum([len(own) for own in places[:-1]])
    sampled = np.split(_fingerprints(sample), sample.rows.searchsorted(ends))
    read_rest = dask.delayed(partial(_read_rest, Schema(choice.columns), labels), traverse=False)
    rest = [
        read_rest(block, fingerprints)
        for block, fingerprints, n_usable in zip(rows.blocks, sampled, sizes, strict=True)
        if len(fingerprints) < n_usable
    ]
    return choice, sample, DaskShards(rest)


def _weights(values: Values) -> NDArray[Any]:
    return values.get("sample_weight", np.ones(len(values["y"]))).astype(float)


def _take_usable(block: Block, places: NDArray[Any] | slice) -> Block:
    return block.take(np.flatnonzero(_weights(block.values))[places])


def _given(values: Values, labels: NDArray[Any] | None) -> Values:
    y = values["y"].ravel()
    targets = y.astype(float) if labels is None else labels.searchsorted(y)
    given = {"target": targets, "weight": _weights(values)}
    if "groups" in values:
        given["group"] = check_groups(values["groups"], len(y))
    return given


def _read_rest(
    schema: Schema, labels: NDArray[Any] | None, block: Block, sampled: NDArray[np.uint64]
) -> Batch:
    """A block's usable rows, less one copy for each row of it that is in the sample."""
    block = _take_usable(block, slice(None))
    table = FrameTable(block.rows, "A partition of X")
    loader = Loader(table, schema, None, table.remedies, given=_given(block.values, labels))
    batch = next(loader.batches())
    fingerprints = _fingerprints(batch)
    order = fingerprints.argsort(kind="stable")
    ordered = fingerprints[order]
    sampled = np.sort(sampled)
    copies_before = np.arange(len(ordered)) - ordered.searchsorted(ordered)
    copies_sampled = sampled.searchsorted(ordered, "right") - sampled.searchsorted(ordered)
    return batch.take(np.sort(order[copies_before >= copies_sampled]))


def _fingerprints(batch: Batch) -> NDArray[np.uint64]:
    columns = [batch.numbers, batch.target, batch.weight]
    for cells in batch.texts:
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
