"""Numbers that summarise a row's texts and many-valued categories, and join its variables."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from orthogon._utils._checks import check_count, check_reals
from orthogon._utils._hashing import hash_rows
from orthogon.boosting._grams import Words
from orthogon.boosting._rows import Float32s
from orthogon.storage._storable import Storable

# The code of each row's category, or −1, by the column's place among a batch's texts.
Codes = Mapping[int, NDArray[Any]]


def codes_of_keys(keys: NDArray[np.uint64]) -> NDArray[np.int64]:
    """Prose has no categories. The 53 bits of its key that a float holds stand for one."""
    return (keys >> np.uint64(11)).astype(np.int64)


def joint_keys(codes: Codes, places: Sequence[int]) -> NDArray[np.uint64]:
    return hash_rows(np.column_stack([codes[place] for place in places]))


@dataclass(frozen=True, eq=False)
class Effects(Storable):
    """The part of the linear term that each category of the text at `place` has."""

    place: int
    table: Float32s

    _tag = "TableEffects"
    _fields = ("place", "table")

    def __call__(self, codes: Codes) -> Float32s:
        own = codes[self.place]
        return np.where(own[:, None] < 0, np.float32(0), self.table.take(own, 0, mode="clip"))

    @classmethod
    def _restore(cls, state: dict[str, Any]) -> Self:
        table = check_reals("table", state["table"], 2).astype(np.float32)
        check_count("The number of effects", len(table), 2**26)
        return cls(check_count("place", state["place"], 2**26, least=0), table)


@dataclass(frozen=True, eq=False)
class Tally(Storable):
    """For each combination of the texts at `places`: log(1 + its rows), and its shrunken means."""

    places: Sequence[int]
    keys: NDArray[np.uint64]  # sorted
    table: Float32s

    _tag = "TableTally"
    _fields = ("places", "keys", "table")

    def __call__(self, codes: Codes) -> Float32s:
        keys = joint_keys(codes, self.places)
        found = self.keys.searchsorted(keys).clip(max=len(self.keys) - 1)
        return np.where((self.keys[found] == keys)[:, None], self.table[found], np.float32(0))

    @classmethod
    def _restore(cls, state: dict[str, Any]) -> Self:
        table = check_reals("table", state["table"], 2).astype(np.float32)
        keys = state["keys"]
        places = [check_count("place", place, 2**26, least=0) for place in state["places"]]
        if keys.dtype != np.uint64 or keys.shape != (len(table),) or not (places and len(keys)):
            raise ValueError("a tally's keys do not match its table")
        if (keys[1:] <= keys[:-1]).any():
            raise ValueError("a tally's keys are not in order")
        return cls(places, keys, table)


@dataclass(frozen=True, eq=False)
class Summaries(Storable):
    """In this order: the `n_terms` of the linear term, the axes of the words, and the tallies."""

    n_terms: int
    words: Sequence[Words]
    effects: Sequence[Effects]
    tallies: Sequence[Tally]

    _tag = "TableSummaries"
    _fields = ("n_terms", "words", "effects", "tallies")

    def __post_init__(self) -> None:
        check_count("n_terms", self.n_terms, 2**10, least=0)
        kinds = (self.words, Words), (self.effects, Effects), (self.tallies, Tally)
        if not all(isinstance(part, kind) for parts, kind in kinds for part in parts):
            raise ValueError("its summaries are of other kinds")
        widths = [words.table.shape[1] - 1 - words.n_axes for words in self.words]
        widths += [effects.table.shape[1] for effects in self.effects]
        if not set(widths) <= {self.n_terms}:
            raise ValueError("the parts of the linear term do not match")

    def check(self, n_categories: Sequence[int]) -> None:
        """Refuse stored parts that do not fit texts with so many categories."""
        coded = {place for place, count in enumerate(n_categories) if count}
        if (
            max(self.places, default=len(n_categories)) >= len(n_categories)
            or not {own.place for own in self.effects} <= coded
            or not self.coded <= coded | {own.place for own in self.words}
        ):
            raise ValueError("the summaries do not match the columns")

    @property
    def worded(self) -> set[int]:
        """The places of the texts whose spelling matters."""
        return {own.place for own in self.words if len(own.grams)}

    @property
    def sources(self) -> list[tuple[int, ...]]:
        """For each number, the places of the texts that it reads."""
        linear = self.worded | {own.place for own in self.effects}
        sources = [tuple(sorted(linear))] * self.n_terms
        sources += [(own.place,) for own in self.words for _ in range(own.n_axes)]
        return sources + [tuple(own.places) for own in self.tallies for _ in own.table[0]]

    @property
    def places(self) -> set[int]:
        """Of all the texts that are read."""
        singles = {own.place for own in self.words} | {own.place for own in self.effects}
        return singles.union(*(own.places for own in self.tallies))

    @property
    def coded(self) -> set[int]:
        """The places of the texts whose categories matter."""
        return {own.place for own in self.effects}.union(*(own.places for own in self.tallies))

    def __call__(self, texts: Sequence[NDArray[np.object_]], codes: Codes) -> Float32s:
        """`codes` has the texts that have categories."""
        codes = dict(codes)
        linear = np.zeros((len(texts[0]), self.n_terms), np.float32)
        axes = []
        for words in self.words:
            vectors, keys = words(texts[words.place])
            codes.setdefault(words.place, codes_of_keys(keys))
            axes.append(vectors[:, : words.n_axes])
            linear += vectors[:, words.n_axes :]
        for effects in self.effects:
            linear += effects(codes)
        return np.hstack([linear, *axes, *(tally(codes) for tally in self.tallies)])
