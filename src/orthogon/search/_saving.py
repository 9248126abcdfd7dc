"""An index's contents as the state of a file or a pickle, and back; see docs/formats.md."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from orthogon._utils._checks import check_count, check_flag, check_number, check_reals
from orthogon._utils._runtime import core
from orthogon.search._codec import Codec, Codes
from orthogon.search._contents import MEASURED_DEPTHS, Contents, Reading
from orthogon.search._draft import Draft
from orthogon.search._head import Head
from orthogon.search._ids import LARGEST_ID, are_strings, check_ids, name_arrays
from orthogon.search._partition import MOST_ANCHORS, Partition
from orthogon.search._quantization import Quantization, check_codes
from orthogon.search._segment import RADIUS, Errors, Segment, Terms
from orthogon.search._store import (
    HELD_LISTS,
    HELD_TYPES,
    Keys,
    all_held,
    hold,
    keys_in,
    read_lists,
    sizes_of,
)
from orthogon.search._vectors import chunks, find_fault
from orthogon.storage._pieces import Pieces

FIELDS = (
    *("quantizer", "given", "segments", "held", "names", "next_id", "source"),
    *("shares", "slack", "margin", "n_changes", "n_waiting"),
)

_ROWS_AT_ONCE = 2**13


def to_state(contents: Contents) -> dict[str, Any]:
    quantizer = contents.quantizer
    held = all_held(contents.store, quantizer.width) if quantizer.codec else []
    names = contents.names
    return {
        "quantizer": quantizer,
        "given": contents.given,
        "segments": [_segment_state(contents, segment) for segment in contents.segments],
        "held": [list(own) for own in held],
        "names": None if names is None else name_arrays(names, contents.all_keys()),
        "next_id": contents.next_id,
        "source": list(contents.reading),
        "shares": list(contents.shares),
        "slack": contents.slack,
        "margin": contents.margin,
        "n_changes": contents.n_changes,
        "n_waiting": contents.n_waiting,
    }


def _segment_state(contents: Contents, segment: Segment) -> dict[str, Any]:
    store = contents.store
    codec = segment.codec
    state: dict[str, Any] = {
        "codec": None if codec is contents.quantizer.codec else codec,
        "terms": segment.terms and [*segment.terms.errors, segment.terms.most_rows],
    }
    sizes = sizes_of(store, segment.lists)
    partition = segment.partition
    if not partition:

        def codes() -> Iterator[Codes]:
            for _, rows, _ in read_lists(store, segment.layout, segment.lists, _ROWS_AT_ONCE):
                yield segment.codes_in(rows)

        shape = int(sizes.sum()), codec.n_outputs
        keys = keys_in(store, segment.lists)
        return state | {"codes": [Pieces(shape, np.dtype(np.uint8), codes)], "ids": [keys]}

    lengths = [segment.layout.bytes(size) for size in sizes.tolist()]

    def lists() -> Iterator[NDArray[np.uint8]]:
        for number, length in zip(segment.lists.tolist(), lengths, strict=True):
            own = np.empty(length, np.uint8)
            store.write(number, own)
            yield own

    return state | {
        "residual": partition.residual,
        "head": partition.head.words,
        "anchors": partition.values,
        "steps": partition.steps,
        "centres": partition.centres,
        "first_sizes": partition.first_sizes,
        "sizes": sizes,
        "lists": Pieces((sum(lengths),), np.dtype(np.uint8), lists),
    }


def from_state(state: dict[str, Any], quantizer: Quantization) -> Contents:
    """It trusts none of the values, but does not read lists that are mapped from a file."""
    given = check_flag("given", state["given"])
    if given and not quantizer.codec:
        raise ValueError("the quantiser is not fitted")
    draft = Draft(core.Store(), ())
    for own in state["segments"]:
        _restore_segment(draft, quantizer, own, given=given)
    for X, keys in state["held"]:
        _restore_held(draft, quantizer, X, _checked_keys(keys))
    id_name, key, excluded = state["source"]
    if not all(isinstance(name, str) for name in (id_name or "", key or "", *excluded)):
        raise ValueError("a column's name is not text")
    shares = tuple(check_number("A share", share) for share in state["shares"])
    if len(shares) not in (0, len(MEASURED_DEPTHS)) or (given and len(draft.segments) > 1):
        raise ValueError("the segments do not match their settings")
    names = state["names"]
    contents = Contents(
        quantizer,
        given,
        draft.store,
        tuple(draft.segments),
        None if names is None else core.Names(*map(_aligned, names)),
        check_count("next_id", state["next_id"], LARGEST_ID + 1, least=0),
        Reading(id_name, key, tuple(excluded)),
        shares,
        min(check_number("The slack", state["slack"]), 1e6),
        min(check_number("The margin", state["margin"]), 1e6),
        check_count("n_changes", state["n_changes"], LARGEST_ID, least=0),
        check_count("n_waiting", state["n_waiting"], LARGEST_ID, least=0),
    )
    if not any(_is_mapped(own.get("lists")) for own in state["segments"]):
        _check_keys(contents, names)
    return contents


def _is_mapped(values: Any) -> bool:
    return isinstance(values, np.ndarray) and not values.flags.writeable


def _aligned(values: Any) -> NDArray[Any]:
    array = np.ascontiguousarray(values)
    return array if array.ctypes.data % 8 == 0 else np.asarray(Pieces.of(array))


def _checked_keys(values: Any) -> Keys:
    keys = check_ids("ids", values)
    if are_strings(keys) or (keys == -1).any():
        raise ValueError("an id is not one that an index can have")
    return keys


def _check_keys(contents: Contents, names: list[Any] | None) -> None:
    contents.store.index_ids()
    keys = contents.all_keys()
    if names is None:
        if int(keys.max(initial=-1)) >= contents.next_id:
            raise ValueError("an id is not below the next one")
    elif not np.array_equal(np.sort(keys), names[0]) or (np.diff(names[1], prepend=0) < 0).any():
        raise ValueError("the ids do not match the rows")


def _restore_segment(
    draft: Draft, quantizer: Quantization, state: dict[str, Any], *, given: bool
) -> None:
    codec = state["codec"] or quantizer.codec
    if not isinstance(codec, Codec) or (codec.metric, len(codec.centre)) != (
        quantizer.metric,
        quantizer.width,
    ):
        raise ValueError("a segment does not match the quantiser")
    terms = None
    if not given:
        *errors, most_rows = state["terms"]
        expected = Errors(*(check_number("An error", error) for error in errors))
        terms = Terms(expected, check_count("A number of rows", most_rows, LARGEST_ID))
    if "lists" in state:
        partition = _restore_partition(codec, state)
        segment = Segment(codec, terms, partition, draft.unused_lists(len(partition.centres)))
        draft.segments.append(segment)
        draft.store.adopt(segment.layout, segment.lists, state["sizes"], _aligned(state["lists"]))
        return
    segment = Segment(codec, terms, None, HELD_LISTS[:0])
    draft.segments.append(segment)
    for stored, ids in zip(state["codes"], state["ids"], strict=True):
        codes = check_codes(stored, codec.n_outputs)
        keys = _checked_keys(ids)
        if len(codes) != len(keys):
            raise ValueError("the codes do not match the ids")
        for part in chunks(len(codes), codec.n_outputs, 4):
            rows = segment.rows_of(codes[part])
            if draft.append(len(draft.segments) - 1, rows, HELD_LISTS[:0], keys[part]) < len(rows):
                raise ValueError("an id is there twice")


def _restore_partition(codec: Codec, state: dict[str, Any]) -> Partition:
    values = np.ascontiguousarray(state["anchors"])
    steps = check_reals("The steps", state["steps"], ndim=1)
    centres = np.asarray(state["centres"])
    first_sizes = np.asarray(state["first_sizes"])
    if not (
        values.dtype == np.int16
        and values.shape == (len(steps), len(codec.centre))
        and 0 < len(steps) <= MOST_ANCHORS
        and ((steps >= 0) & (steps <= RADIUS)).all()
        and steps[0] > 0
        and not values[0].any()
    ):
        raise ValueError("the anchors are out of range")
    if not (
        centres.dtype == np.int32
        and first_sizes.dtype == np.int64
        and centres.shape == first_sizes.shape == (max(len(centres), 1),)
        and ((centres >= 0) & (centres < len(steps))).all()
    ):
        raise ValueError("the lists do not match the anchors")
    words = [check_count("A word's number", word, codec.n_words - 1) for word in state["head"]]
    residual = check_flag("residual", state["residual"])
    steps32 = steps.astype(np.float32)
    return Partition(codec, Head(codec, words), residual, values, steps32, centres, first_sizes)


def _restore_held(draft: Draft, quantizer: Quantization, X: Any, keys: Keys) -> None:
    X = np.ascontiguousarray(X)
    if X.dtype not in HELD_TYPES or X.shape != (len(keys), quantizer.width):
        raise ValueError("the held vectors do not match their ids")
    if find_fault(X, quantizer.metric) or hold(draft.store, X, keys) < len(keys):
        raise ValueError("a held vector or its id cannot be used")
