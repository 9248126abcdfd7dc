"""A private copy of an index's rows and segments, which a change works on."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from orthogon._utils._runtime import core
from orthogon.search._clustering import Labels
from orthogon.search._segment import RADIUS, Errors, Segment
from orthogon.search._store import (
    HELD_LISTS,
    Keys,
    Numbers,
    Words,
    count_in,
    places_in,
    read,
    sizes_of,
)
from orthogon.search._vectors import Frame, Vectors

# The rows of a page, which is what a removal from a segment with no partition copies.
_PAGE_ROWS = 512


class Draft:
    """No change to it shows in the store or the segments that it was made from."""

    def __init__(self, store: core.Store, segments: tuple[Segment, ...] | list[Segment]) -> None:
        self.store = store.copy()
        self.segments = list(segments)

    def copy(self) -> Self:
        return type(self)(self.store, self.segments)

    def rivals(self, segment: Segment) -> list[Frame]:
        """The frames of the segments whose rows would be a mere speck in this one."""
        frames = (other.codec.frame for other in self.segments)
        return [frame for frame in frames if RADIUS * frame.unit < segment.codec.unit]

    def errors_on(self, segment: Segment, X: Vectors) -> Errors | None:
        return segment.errors_on(X, self.rivals(segment))

    def unused_lists(self, count: int) -> Numbers:
        used = np.concatenate([HELD_LISTS, *(segment.lists for segment in self.segments)])
        free = np.ones(int(used.max()) + 1 + count, bool)
        free[used] = False
        return np.flatnonzero(free)[:count].astype(np.int32)

    def append(self, place: int, rows: Words, labels: Labels, keys: Keys) -> int:
        """To the segment at a place. Return the first row whose key is taken, or their count."""
        if not self.segments[place].partition:
            labels = self._pages_for(place, len(rows))
        segment = self.segments[place]
        return self.store.append(segment.layout, segment.lists[labels], rows, keys)

    def _pages_for(self, place: int, count: int) -> NDArray[np.int32]:
        segment = self.segments[place]
        room = _PAGE_ROWS - sizes_of(self.store, segment.lists)
        n_more = -(-(count - int(room.sum())) // _PAGE_ROWS)
        if n_more > 0:
            lists = np.append(segment.lists, self.unused_lists(n_more))
            self.segments[place] = replace(segment, lists=lists)
            room = np.append(room, np.full(n_more, _PAGE_ROWS))
        return room.cumsum().searchsorted(np.arange(count), side="right").astype(np.int32)

    def sample(self, size: int) -> Iterator[tuple[Segment, Words]]:
        """About so many rows, from each segment by its size."""
        counts = [count_in(self.store, segment.lists) for segment in self.segments]
        for segment, count in zip(self.segments, counts, strict=True):
            share = round(size * count / max(sum(counts), 1))
            if share:
                places = places_in(self.store, segment.lists, share)
                yield segment, read(self.store, segment.layout, places)[0]
