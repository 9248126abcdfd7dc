"""All that an index holds at one moment. A search reads it once, and a change replaces it whole."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from orthogon._utils._locks import cached_property
from orthogon._utils._runtime import core
from orthogon.data._options import ReadOptions
from orthogon.search._ids import LARGEST_ID, Ids, are_strings, check_kind, find_keys
from orthogon.search._quantization import Quantization
from orthogon.search._segment import Segment
from orthogon.search._store import HELD_LISTS, Keys, Numbers, all_held, count_in, keys_in
from orthogon.search._vectors import Floats, Vectors, find_fault

WORST = float(np.finfo(np.float32).max)

# The numbers of neighbours for which the share of lists to probe is measured.
MEASURED_DEPTHS = 10, 100


class Probes(NamedTuple):
    """The nearest lists, and any whose nearness is within a share of the nearest's."""

    n_lists: int  # zero for all the rows
    slack: float = 0


class Reading(NamedTuple):
    """How an index read its table, so that it can rerank from the same."""

    id_name: str | None = None
    key: str | None = None
    excluded: Sequence[str] = ()

    def applied_to(self, options: ReadOptions) -> ReadOptions:
        """Where they say nothing else."""
        key = options.key or self.key
        return replace(options, key=key, exclude=options.exclude or list(self.excluded))


@dataclass(frozen=True, eq=False)
class Contents:
    """Each vector is in one segment as a code, or is held as it came.

    `quantizer` has the settings and the columns. If it was not `given` fitted, its codec is the
    first segment's, or until there is one a stand-in that only has the right width.
    """

    quantizer: Quantization
    given: bool
    store: core.Store = field(default_factory=core.Store)
    segments: tuple[Segment, ...] = ()
    names: core.Names | None = None  # if the ids are strings
    next_id: int = 0  # above every integer id that was ever added
    reading: Reading = Reading()  # noqa: RUF009
    shares: tuple[float, ...] = ()  # of the lists to probe, at MEASURED_DEPTHS
    slack: float = 0.0  # of the default probes
    margin: float = 3.0  # of the sieve, in standard deviations of its error
    n_changes: int = 0  # rows added or removed since those were measured
    n_waiting: int = 0  # held rows that no segment took when they were last offered

    @cached_property
    def n_lists(self) -> int:
        if self.segments and all(segment.partition for segment in self.segments):
            return sum(len(segment.lists) for segment in self.segments)
        return 1

    @property
    def lists(self) -> Numbers:
        """Every list of the store that is in use."""
        return np.concatenate([HELD_LISTS, *(segment.lists for segment in self.segments)])

    @property
    def has_integer_ids(self) -> bool:
        return self.names is None and (len(self.store) > 0 or self.next_id > 0)

    @cached_property
    def searcher(self) -> core.Searcher:
        segments = [segment.native for segment in self.segments]
        return core.Searcher(core.Metric[self.quantizer.metric], self.quantizer.width, segments)

    @cached_property
    def main_quantizer(self) -> Quantization:
        """With the codec of the most rows; or if there is none yet, a fit to the held rows."""
        if self.segments:
            largest = max(self.segments, key=lambda own: count_in(self.store, own.lists))
            return replace(self.quantizer, codec=largest.codec)
        if not len(self.store):
            return self.quantizer
        held = all_held(self.store, self.quantizer.width)
        return self.quantizer.fitted_to(np.vstack([X for X, _ in held]))

    def reading_as(self, reading: Reading) -> "Contents":
        """The first table that was added is the one that the index knows how to read."""
        return replace(self, reading=reading) if self.reading == Reading() else self

    def counted(self, places: NDArray[np.int64]) -> Keys:
        """The ids of rows that came with none, from their rising places in the call."""
        if self.names is not None:
            raise TypeError(
                "The index's ids are strings, so each vector needs one. Give their ids."
            )
        if self.next_id + int(places[-1]) > LARGEST_ID:
            raise ValueError("No 64-bit ids are left above those in use. Pass `ids`.")
        return self.next_id + places

    def all_keys(self) -> Keys:
        return keys_in(self.store, self.lists)

    def keys_of(self, name: str, ids: Ids) -> Keys:
        """A string that was never added gives −1."""
        if not len(ids):
            return np.empty(0, np.int64)
        check_kind(name, ids, has_integers=self.has_integer_ids, has_strings=self.names is not None)
        if self.names is not None:
            return find_keys(self.names, ids)
        return np.full(len(ids), -1) if are_strings(ids) else ids

    def default_probes(self, k: int) -> int:
        """Zero stands for all the rows."""
        if not self.shares:
            return 0
        few, many = MEASURED_DEPTHS
        share = self.shares[0]
        if k > many:
            share = self.shares[1] * (k / many) ** 0.5
        elif k > few:
            share += (self.shares[1] - share) * np.log(k / few) / np.log(many / few)
        # Even for all the lists but one, the sieve is several times as fast as the scan.
        return min(int(share * self.n_lists) + 1, self.n_lists - 1) if self.shares[0] < 1 else 0

    def search(
        self, Q: Vectors, k: int, probes: Probes, allowed: Keys | None = None, first_row: int = 0
    ) -> tuple[Floats, Keys]:
        """By the codes, for queries of the right width."""
        scores, keys, is_sound = self.try_search(Q, k, probes, allowed)
        if not is_sound:
            fault = find_fault(Q, self.quantizer.metric)
            if fault:
                raise fault.error("Q", first_row)
            raise ValueError("A score is past the range of float32. Scale the vectors down.")
        return scores, keys

    def try_search(
        self, Q: Vectors, k: int, probes: Probes, allowed: Keys | None = None
    ) -> tuple[Floats, Keys, bool]:
        """The last says whether every query has scores, and every score is within float32."""
        scores = np.empty((len(Q), k), np.float32)
        keys = np.empty((len(Q), k), np.int64)
        if self._unprojected and find_fault(Q, self.quantizer.metric):
            return scores, keys, False
        projections = [segment.codec.project_queries(Q) for segment in self._unprojected]
        n_probes = probes.n_lists if probes.n_lists < self.n_lists else 0
        request = n_probes, probes.slack, self.margin, allowed, projections
        return scores, keys, self.searcher.search(self.store, Q, *request, scores, keys)

    def nearness(self, Q: Vectors) -> NDArray[np.float64]:
        """Of each list of each segment to each query. The greatest is probed first."""
        nearness = np.empty((len(Q), self.n_lists))
        self.searcher.route(Q, nearness)
        return nearness

    @cached_property
    def _unprojected(self) -> list[Segment]:
        return [segment for segment in self.segments if not segment.codec.has_matrix]
