"""Rows that are added to an index, as codes and their ids, a part at a time."""

from collections.abc import Iterable, Iterator
from functools import partial
from importlib import import_module
from typing import Any

import numpy as np
from numpy.typing import NDArray

from orthogon._utils._dask_rows import Block, DaskRows, is_dask
from orthogon.estimator._dask import apply_to_rows, as_array, as_numbers
from orthogon.search._codec import Codec
from orthogon.search._ids import LARGEST_ID, check_ids
from orthogon.search._quantization import Quantization
from orthogon.search._rows import Ids
from orthogon.search._vectors import chunks

Codes = NDArray[np.uint8]

# The chunks of rows, or the blocks of a Dask array, whose codes are held at a time.
_CHUNKS_AT_ONCE = 16


def is_empty(X: Any) -> bool:
    """scikit-learn refuses an array with no rows, which a stream's last batch may be."""
    return not is_dask(X) and len(getattr(X, "shape", ())) == 2 and X.shape[0] == 0


def encode(quantizer: Quantization, X: Any) -> Iterator[Codes]:
    if is_empty(X):
        return
    X = quantizer.check_rows(X)
    if is_dask(X):
        codes = apply_to_rows(quantizer.codec, X)
        for start in range(0, codes.numblocks[0], _CHUNKS_AT_ONCE):
            yield codes.blocks[start : start + _CHUNKS_AT_ONCE].compute()
    else:
        for chunk in chunks(X.shape[0], X.shape[1], _CHUNKS_AT_ONCE):
            yield quantizer.codec(X[chunk])


def counting_from(next_id: int, places: Ids) -> Ids:
    if next_id + int(places.max(initial=-1)) > LARGEST_ID:
        raise ValueError("No 64-bit ids are left above those in use. Pass `ids`.")
    return next_id + places


def with_ids(
    parts: Iterable[Codes], given: Ids | None, next_id: int
) -> Iterator[tuple[Codes, Ids]]:
    """Each part with the next of the `given` ids, or else with ids that count up."""
    count = 0
    for codes in parts:
        first = count
        count += len(codes)
        if given is None:
            yield codes, counting_from(next_id, np.arange(first, count))
        elif count <= len(given):
            yield codes, given[first:count]
    if given is not None and len(given) != count:
        raise ValueError(f"Got {len(given):,} ids for {count:,} vectors. Give one each.")


def encode_with_ids(quantizer: Quantization, X: Any, ids: Any) -> Iterator[tuple[Codes, Ids]]:
    """For Dask rows whose ids are lazy too."""
    quantizer.check_rows(X)
    X = quantizer._to_use()._in_fitted_order(X)
    parts = DaskRows(as_numbers(X), ids=ids).map("encode", partial(_encode_block, quantizer.codec))
    for start in range(0, len(parts), _CHUNKS_AT_ONCE):
        yield from import_module("dask").compute(*parts[start : start + _CHUNKS_AT_ONCE])


def _encode_block(codec: Codec, block: Block) -> tuple[Codes, Ids]:
    return codec(as_array(block.rows)), check_ids("ids", block.values["ids"])
