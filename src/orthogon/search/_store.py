"""Arrays into and out of the core's store of rows, which native/core/search/store.h describes."""

from collections.abc import Iterator
from functools import cache

import numpy as np
from numpy.typing import NDArray

from orthogon._utils._runtime import core
from orthogon.search._vectors import Vectors, spread_over

# An id as the store has it: an integer itself, or the number that a string was given.
Keys = NDArray[np.int64]
# A list's number in the high half, and a row's place in that list in the low half.
Places = NDArray[np.int64]
Words = NDArray[np.uint32]
Numbers = NDArray[np.int32]

# These lists hold vectors as they came, in these types.
HELD_LISTS = np.arange(2, dtype=np.int32)
HELD_TYPES = np.dtype(np.float32), np.dtype(np.float64)


def sizes_of(store: core.Store, lists: Numbers) -> NDArray[np.int64]:
    sizes = np.empty(len(lists), np.int64)
    store.count(lists, sizes)
    return sizes


def count_in(store: core.Store, lists: Numbers) -> int:
    return int(sizes_of(store, lists).sum())


def keys_in(store: core.Store, lists: Numbers) -> Keys:
    keys = np.empty(count_in(store, lists), np.int64)
    store.read_ids(lists, keys)
    return keys


def locate(store: core.Store, keys: Keys) -> Places:
    """A key that is lacking gives −1."""
    places = np.empty(keys.shape, np.int64)
    store.locate(keys.ravel(), places.ravel())
    return places


def places_in(store: core.Store, lists: Numbers, most: int | None = None) -> Places:
    """Of all the lists' rows, or of so many from all over them."""
    sizes = sizes_of(store, lists)
    ends = sizes.cumsum()
    total = int(sizes.sum())
    ranks = np.arange(total) if most is None else spread_over(total, most)
    owners = ends.searchsorted(ranks, side="right")
    rows = ranks - (ends - sizes)[owners]
    return np.asarray(lists[owners].astype(np.int64) << 32 | rows)


def read(store: core.Store, layout: core.Layout, places: Places) -> tuple[Words, Keys]:
    rows = np.empty((len(places), layout.words), np.uint32)
    keys = np.empty(len(places), np.int64)
    store.read(places, rows, keys)
    return rows, keys


def read_lists(
    store: core.Store, layout: core.Layout, lists: Numbers, most_rows: int
) -> Iterator[tuple[Numbers, Words, Keys]]:
    """A few whole lists at a time, with about so many rows."""
    turns = sizes_of(store, lists).cumsum() // most_rows
    for some in np.split(lists, 1 + np.flatnonzero(np.diff(turns))):
        yield some, *read(store, layout, places_in(store, some))


@cache
def _held_layout(n_bytes: int) -> core.Layout:
    return core.Layout(n_bytes // 4, [], core.block_rows)


def hold(store: core.Store, X: Vectors, keys: Keys) -> int:
    """Keep vectors as they are. Return the first row whose key is taken, or else their count."""
    lists = np.full(len(X), HELD_TYPES.index(X.dtype), np.int32)
    return store.append(_held_layout(X.shape[1] * X.itemsize), lists, X.view(np.uint32), keys)


def read_held(store: core.Store, width: int, number: int, places: Places) -> tuple[Vectors, Keys]:
    """At places in one of the held lists."""
    dtype = HELD_TYPES[number]
    rows, keys = read(store, _held_layout(width * dtype.itemsize), places)
    return rows.view(dtype), keys


def all_held(store: core.Store, width: int) -> list[tuple[Vectors, Keys]]:
    """Of each held list that has any."""
    lists = [own for own in HELD_LISTS[:, None] if count_in(store, own)]
    return [read_held(store, width, int(own[0]), places_in(store, own)) for own in lists]
