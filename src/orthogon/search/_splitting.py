"""A segment's lists, as its rows come and go: the first ones, splits, and the end of small ones."""

import math
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from orthogon.search._clustering import ROWS_A_CENTRE, assign, cluster
from orthogon.search._draft import Draft
from orthogon.search._partition import MOST_ANCHORS, Partition
from orthogon.search._segment import RADIUS, Segment
from orthogon.search._sources import Sample
from orthogon.search._store import count_in, places_in, read, read_lists, sizes_of
from orthogon.search._vectors import Floats, Frame, chunks, map_chunks, spread_over, squares

# From this many rows, a search of some lists is several times as fast as a scan of all.
FEWEST_PARTITIONED = 2**15

# There are about this many times √n lists for n rows, which balances comparing a query with their
# centres against reading their rows. A short list would take more for its centre than it saves.
_LISTS_A_ROOT = 3
_SHORTEST_LIST = 128

# A row keeps the anchor that it came to, so a segment that grows takes its lists ahead of time.
_GROWING_SHARE = 0.7

# A list is split at this many times the right size, and once it has grown by this factor. The
# second spares a list of equal rows, which cannot be split, from a trial at every change.
_OVERGROWN = 1.75
_REGROWN = 1.5

# Splits wait until this share of a segment's rows needs them, since each round copies the anchors.
_SPLIT_SHARE = 1 / 32

# A list is dissolved below this share of the right size.
_DWINDLED = 1 / 16

# The values of the rows that k-means takes: 96 MiB, or else a third of what the codes take.
_CLUSTERED_VALUES = 24 * 2**20

# Up to this many values, a split takes all the rows of its lists, which places the centres better.
_ALL_CLUSTERED = 2**22

_MOVED_VALUES = 2**20


def list_rows(n_rows: int) -> int:
    """The right size for the lists of an index of so many rows."""
    balanced = round(math.sqrt(n_rows) / _LISTS_A_ROOT)
    return max(_SHORTEST_LIST, balanced, 4 * n_rows // MOST_ANCHORS)


def clustered_size(n_rows: int, n_total: int, width: int, code_size: int) -> int:
    """The sample to draw from so many rows, to find their lists."""
    most_values = max(_CLUSTERED_VALUES, n_rows * code_size // 12)
    return min(ROWS_A_CENTRE * (1 + n_rows // list_rows(n_total)), most_values // width)


def move_sample(frame: Frame, sample: Sample) -> Floats:
    """Those of its rows that are near enough to have a part in the lists, in the frame."""
    moved = np.empty((len(sample), len(frame.centre)), np.float32)

    def move(part: slice) -> None:
        moved[part] = frame.moved(sample[part])

    map_chunks(move, list(chunks(*moved.shape)))
    return _compress(moved, squares(moved) <= RADIUS**2)


def _compress(X: Floats, kept: NDArray[np.bool_]) -> Floats:
    """The rows that are kept, in the same memory."""
    places = np.flatnonzero(kept)
    if len(places) < len(X):
        for part in chunks(len(places), X.shape[1]):
            X[part] = X[places[part]]
    return X[: len(places)]


def make_room(draft: Draft, place: int, sample: Sample, n_coming: int, n_total: int) -> None:
    """Give a segment lists of the right size for its rows, and for so many more like the sample."""
    segment = draft.segments[place]
    moved = move_sample(segment.codec.frame, sample)
    weight = n_coming / max(len(sample), 1)
    right = list_rows(n_total)
    if segment.partition and segment.partition.residual and 2 * n_coming < n_total:
        right = round(_GROWING_SHARE * right)
    split = np.ones(len(segment.lists), bool)
    if segment.partition:
        labels = assign(segment.partition.router, moved)
        sizes = sizes_of(draft.store, segment.lists)
        sizes = sizes + weight * np.bincount(labels, minlength=len(sizes))
        limits = np.maximum(_OVERGROWN * right, _REGROWN * segment.partition.first_sizes)
        split = sizes > limits
        if sizes[split].sum() <= _SPLIT_SHARE * sizes.sum() and (sizes < 2 * limits).all():
            return
        moved = _compress(moved, split[labels])
    lists = segment.lists[split]
    n_stored = count_in(draft.store, lists)
    n_rows = n_stored + weight * len(moved)
    count = max(round(n_rows / right), 1)
    if segment.partition and count > segment.partition.room:
        return
    frame = segment.codec.frame
    size = clustered_size(round(n_rows), n_total, len(frame.centre), segment.codec.n_outputs)
    size = max(size, min(round(n_rows), _ALL_CLUSTERED // len(frame.centre)))
    n_old = math.ceil(size * n_stored / max(n_rows, 1))
    n_new = max(size - n_old, 1)
    if len(moved) > n_new:
        moved = moved[spread_over(len(moved), n_new)]
    if n_stored:
        rows, _ = read(draft.store, segment.layout, places_in(draft.store, lists, n_old))
        parts = [segment.decode(rows[part]) for part in chunks(len(rows), len(frame.centre))]
        moved = np.concatenate([*parts, moved])
        parts.clear()
        moved = _compress(moved, squares(moved) <= RADIUS**2)
    if not len(moved):
        moved = np.zeros((1, len(frame.centre)), np.float32)
    centres, labels = cluster(frame, moved, count)
    _regroup(draft, place, split, centres, np.bincount(labels) * n_rows / len(labels))


def dissolve_small(draft: Draft, place: int, n_total: int) -> None:
    """Give the rows of a segment's dwindled lists to others, and free its unused anchors."""
    segment = draft.segments[place]
    if not segment.partition:
        draft.segments[place] = replace(
            segment, lists=segment.lists[sizes_of(draft.store, segment.lists) > 0]
        )
        return
    sizes = sizes_of(draft.store, segment.lists)
    small = (sizes < _DWINDLED * list_rows(n_total)) & (sizes < segment.partition.first_sizes / 2)
    small[sizes.argmax()] = False
    if small.any():
        _regroup(
            draft, place, small, np.empty((0, len(segment.codec.centre)), np.float32), sizes[:0]
        )
    draft.segments[place] = _without_idle_anchors(draft, draft.segments[place])


def _without_idle_anchors(draft: Draft, segment: Segment) -> Segment:
    partition = segment.partition
    assert partition
    if np.count_nonzero(partition.steps) <= 1.25 * len(segment.lists) + 1:
        return segment
    used = np.zeros(len(partition.steps), bool)
    used[0] = True
    used[partition.centres] = True
    for _, rows, _ in read_lists(draft.store, segment.layout, segment.lists, 2**14):
        used[segment.anchors_in(rows)] = True
    values = partition.values * used[:, None]
    return replace(
        segment, partition=replace(partition, values=values, steps=partition.steps * used)
    )


def _regroup(
    draft: Draft, place: int, ended: NDArray[np.bool_], centres: Floats, sizes: NDArray[np.number]
) -> None:
    """Put new lists in place of those that are `ended`, whose rows go to the nearest of all."""
    before = draft.segments[place]
    if before.partition:
        partition = before.partition.regrouped(~ended, centres, sizes)
    else:
        partition = Partition.empty(before.codec, residual=False).regrouped(
            ended[:0], centres, sizes
        )
    lists = np.append(before.lists[~ended], draft.unused_lists(len(centres)))
    after = draft.segments[place] = replace(before, partition=partition, lists=lists)
    most_rows = 1 + _MOVED_VALUES // len(before.codec.centre)
    for numbers, rows, keys in read_lists(
        draft.store, before.layout, before.lists[ended], most_rows
    ):
        for number in numbers.tolist():
            draft.store.clear(number)
        for start in range(0, len(rows), 2 * most_rows):  # one list may be very long
            part = slice(start, start + 2 * most_rows)
            labels = assign(partition.router, before.decode(rows[part]))
            own = rows[part] if before.partition else after.rows_of(before.codes_in(rows[part]))
            after.refer(own, labels)
            draft.append(place, own, labels, keys[part])
