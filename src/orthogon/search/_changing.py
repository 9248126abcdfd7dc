"""From an index's contents and a change to its next contents."""

from dataclasses import replace
from functools import partial

import numpy as np

from orthogon._utils._runtime import core
from orthogon.search._choosing import (
    TRIAL_ROWS,
    choose_segment,
    find_like,
    prepare,
    rows_for_a_fit,
    sample_for,
)
from orthogon.search._codec import OUT_OF_REACH
from orthogon.search._contents import Contents
from orthogon.search._draft import Draft
from orthogon.search._ids import name_arrays
from orthogon.search._keying import Keying
from orthogon.search._probes import calibrated
from orthogon.search._segment import Encoded, Segment
from orthogon.search._sources import ArraySource, Source
from orthogon.search._splitting import FEWEST_PARTITIONED, dissolve_small, make_room
from orthogon.search._store import HELD_LISTS, Keys, all_held, count_in, hold
from orthogon.search._vectors import Fault, Vectors, on_sphere

# Lists are tidied, and the probes measured, once the changes reach this share of the rows.
# Rows that needed a new fit are likelier to need other probes.
_STALE_SHARE = 0.25
_STALE_SHARE_OF_NEW_FIT = 0.02


def with_rows(contents: Contents, source: Source, *, upsert: bool) -> tuple[Contents, Keys]:
    """The contents with the source's rows, and the keys of those."""
    addition = _Addition(contents, source, upsert=upsert)
    addition.run()
    draft = addition.draft
    keying = addition.keying
    keys = keying.finish()
    quantizer = contents.quantizer
    if draft.segments and quantizer.codec is not draft.segments[0].codec:
        quantizer = replace(quantizer, codec=draft.segments[0].codec)
    changed = replace(
        contents,
        quantizer=quantizer,
        store=draft.store,
        segments=tuple(draft.segments),
        names=keying.names,
        next_id=keying.next_id,
        n_changes=contents.n_changes + len(keys),
        n_waiting=addition.n_waiting,
    )
    is_new = len(draft.segments) > len(contents.segments)
    return _tidied(changed, _STALE_SHARE_OF_NEW_FIT if is_new else _STALE_SHARE), keys


def without_keys(contents: Contents, keys: Keys) -> Contents:
    contents.store.index_ids()  # once, and not for each copy
    store = contents.store.copy()
    count = store.remove(keys)
    if not count:
        return contents
    return _tidied(
        replace(contents, store=store, n_changes=contents.n_changes + count), _STALE_SHARE
    )


class _Addition:
    """A few rows are held until there are enough to judge. Many are encoded as they are read."""

    def __init__(self, contents: Contents, source: Source, *, upsert: bool) -> None:
        contents.store.index_ids()  # once, and not for each copy
        self.draft = Draft(contents.store, contents.segments)
        self.keying = Keying(contents, upsert=upsert)
        self.n_waiting = contents.n_waiting
        self._contents = contents
        self._source = source
        self._width = contents.quantizer.width
        self._metric = contents.quantizer.metric

    def run(self) -> None:
        source = self._source
        self.keying.expect(source.ids, self.draft.store)
        if self._contents.given or source.n_rows >= self._rows_for_a_fit():
            self._encode(source, self._choose(source), self.keying)
        else:
            for chunks, count, ids in source.map(partial(on_sphere, metric=self._metric)):
                keys = self.keying.next(ids, count, self.draft.store)
                self.keying.check(keys, hold(self.draft.store, np.concatenate(chunks), keys))
        self._settle_held()
        n_total = len(self.draft.store)
        for place, segment in enumerate(self.draft.segments):
            if n_total >= FEWEST_PARTITIONED and not segment.partition:
                make_room(self.draft, place, np.empty((0, self._width)), 0, n_total)

    def _n_held(self) -> int:
        return count_in(self.draft.store, HELD_LISTS)

    def _rows_for_a_fit(self) -> int:
        return rows_for_a_fit(self._width, len(self.draft.store) - self._n_held())

    def _choose(self, source: Source) -> int:
        """The place of the segment for the source's rows, which is made ready for them."""
        quantizer = self._contents.quantizer
        n_total = len(self.draft.store) + source.n_rows
        if self._contents.given:
            if not self.draft.segments:
                self.draft.segments.append(Segment(quantizer.codec, None, None, HELD_LISTS[:0]))
            if n_total < FEWEST_PARTITIONED and not self.draft.segments[0].partition:
                return 0
        sample = source.sample(sample_for(source.n_rows, len(self.draft.store), quantizer))
        try:
            if self._contents.given:
                prepare(self.draft, 0, sample, source.n_rows, n_total)
                return 0
            self.draft, place = choose_segment(
                self.draft, quantizer, sample, source.n_rows, n_total
            )
        except ValueError:
            for _ in source.map(len):  # which names the row at fault
                pass
            raise
        return place

    def _encode(self, source: Source, place: int, keying: Keying | None) -> None:
        """Rows that the segment does not take are held. Without `keying`, the ids are keys."""
        draft = self.draft
        n_read = 0
        segment = draft.segments[place]
        encode = partial(segment.encode, rivals=draft.rivals(segment))
        for chunks, count, ids in source.map(encode):
            encoded = Encoded.join(chunks)
            if self._contents.given and len(encoded.others):
                raise Fault(int(encoded.taken.argmin()), OUT_OF_REACH).error("X", n_read)
            keys = keying.next(ids, count, draft.store) if keying else np.asarray(ids)
            own = keys[encoded.taken]
            self.keying.check(own, draft.append(place, encoded.rows, encoded.labels, own))
            if len(encoded.others):
                own = keys[~encoded.taken]
                others = on_sphere(encoded.others, self._metric)
                self.keying.check(own, hold(draft.store, others, own))
            n_read += count

    def _settle_held(self) -> None:
        """Encode the held rows if they are like a fit, or enough for a new one."""
        while True:
            n_held = self._n_held()
            self.n_waiting = min(self.n_waiting, n_held)
            enough = n_held >= self._rows_for_a_fit()
            if not enough and (not self.draft.segments or n_held < self.n_waiting + TRIAL_ROWS):
                return
            X, keys = map(
                np.concatenate, zip(*all_held(self.draft.store, self._width), strict=True)
            )
            n_total = len(self.draft.store)
            # Rows that have waited may be outliers that no fit will take, so the newest are judged.
            like = None if enough else find_like(self.draft, X[self.n_waiting :], n_total)
            if not enough and (like is None or not _mostly_like(self.draft, like, X, n_total)):
                self.n_waiting = n_held
                return
            for number in HELD_LISTS.tolist():
                self.draft.store.clear(number)
            source = ArraySource(X, keys, self._metric)
            if like is None:
                like = self._choose(source)
            else:
                prepare(self.draft, like, X, n_held, n_total)
            self._encode(source, like, None)
            self.n_waiting = self._n_held()
            if self.n_waiting == n_held:
                return


def _mostly_like(draft: Draft, place: int, X: Vectors, n_total: int) -> bool:
    """Whether those of the rows that a segment would take are like it."""
    segment = draft.segments[place]
    near = segment.reaches(segment.codec.frame.moved(X))
    return near.sum() <= 2 * TRIAL_ROWS or find_like(draft, X[near], n_total) == place


def _tidied(contents: Contents, stale_share: float) -> Contents:
    """Its cost is in proportion to the changes, since it waits for so many."""
    n_total = len(contents.store)
    probed = n_total >= FEWEST_PARTITIONED and contents.n_lists > 1
    is_stale = contents.n_changes >= max(stale_share * n_total, 1024)
    if not is_stale and (contents.shares or not probed):
        return contents
    draft = Draft(contents.store, contents.segments)
    draft.segments = [own for own in draft.segments if count_in(draft.store, own.lists)]
    for place in range(len(draft.segments)):
        dissolve_small(draft, place, n_total)
    names = contents.names
    if names is not None and len(names) > 1.5 * n_total:
        names = core.Names(*map(np.asarray, name_arrays(names, contents.all_keys())))
    segments = tuple(draft.segments)
    tidy = replace(
        contents, store=draft.store, segments=segments, names=names, shares=(), n_changes=0
    )
    return calibrated(tidy) if probed and tidy.n_lists > 1 else tidy
