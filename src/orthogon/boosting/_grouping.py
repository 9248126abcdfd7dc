"""Which rows belong to one entity, such as a customer or a store, and which columns show it."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from orthogon.boosting._copies import FEWEST_ROWS
from orthogon.data._batch import Batch
from orthogon.data._columns import LEVELS, Column
from orthogon.data._examples import TrainingRows
from orthogon.data._keys import Key, codes_of
from orthogon.data._suspects import is_identifier_name

Labels = NDArray[np.intp]

# Entities that nobody named are at least so many, and none has more than that share of the rows.
_FEWEST_ENTITIES = 20
_LARGEST_SHARE = 0.06
# At least so many of the rows, and that share of them, follow another row of their entity.
_FEWEST_REPEATS = 20
_LEAST_REPEATS = 0.2

# A column of ids has no value in more than this share of the rows, or in that if it is named so.
_LARGEST_ID_SHARE = 0.015
_LARGEST_NAMED_SHARE = 0.25
# More than this share of the rows have an id.
_LEAST_FILLED = 0.8

# Two rows agree by chance on a many-valued column less often than this.
_MANY_VALUED = 0.1
# Rows that agree on some columns are one entity's if so many also agree on an unrelated one.
_AGREEMENT = 0.8
_MOST_SEEDS = 8
_MOST_SEARCHED = 128

# Ids that are not named so must also show this correlation between the targets of their rows.
_LEAST_CORRELATION = 0.1

# A row counts as no less than one in so many independent ones, since its own cells tell something.
_MOST_REDUNDANCY = 8.0


class Grouping(NamedTuple):
    labels: Labels  # of each row's entity, from 0
    redundancy: float  # the rows for each independent one
    key: Key | None  # the cells by which an entity is known again, if there are any
    ids: Sequence[int] = ()  # the texts that only name it

    @property
    def n_entities(self) -> int:
        return int(self.labels.max()) + 1


def find_grouping(rows: TrainingRows, sample: Batch, time: int | None) -> Grouping | None:
    """From the sample's groups, or else from its cells. `time` is a place among its numbers."""
    is_class = rows.classes is not None
    cells = _Cells(rows.choice.columns, sample, rows.sample.n_rows / rows.n_rows)
    if sample.group is not None:
        labels = _named_labels(sample.group)
        if labels.max() + 1 < FEWEST_ROWS:
            raise ValueError(
                f"A model is checked on groups that it has not seen, so it needs {FEWEST_ROWS} or "
                f"more; got {labels.max() + 1}. Name finer groups, or none."
            )
        return cells.grouping(labels, correlation(labels, sample.target, is_class))

    def best_of(candidates: Iterable[Labels], least: float = 0) -> Grouping | None:
        scored = [(correlation(labels, sample.target, is_class), labels) for labels in candidates]
        for found, labels in sorted(scored, key=lambda pair: -pair[0]):
            if found < least:
                break
            grouping = cells.grouping(labels, found)
            if grouping.key:
                return grouping
        return None

    return (
        best_of(cells.id_like(named=True))
        or best_of(cells.id_like(named=False), _LEAST_CORRELATION)
        or best_of(cells.agreeing(time))
    )


def _named_labels(groups: NDArray[np.object_]) -> Labels:
    """A row with no group is an entity of its own."""
    codes = codes_of(groups)
    return codes_of(np.where(groups == "", -1 - np.arange(len(groups)), codes))


def correlation(labels: Labels, targets: NDArray[Any], is_class: bool) -> float:
    """Of the targets of two rows of one entity, less twice its standard error."""
    first, second = _pairs(labels)
    if len(first) < 2:
        return 0.0
    if is_class:
        by_chance = 1 - np.sum((np.bincount(targets) / len(targets)) ** 2)
        differences = (targets[first] != targets[second]).astype(float)
    else:
        ranks = np.sort(targets).searchsorted(targets) / len(targets)
        by_chance = 2 * ranks.var()
        differences = (ranks[first] - ranks[second]) ** 2
    upper = differences.mean() + 2 * differences.std() / np.sqrt(len(first))
    return float(np.clip(1 - upper / by_chance, 0, 1)) if by_chance else 0.0


def _pairs(labels: Labels) -> tuple[Labels, Labels]:
    """Each row with another of its label. They are shuffled, since neighbours may be alike."""
    order = np.random.RandomState(0).permutation(len(labels))
    order = order[labels[order].argsort(kind="stable")]
    alike = labels[order[1:]] == labels[order[:-1]]
    return order[:-1][alike], order[1:][alike]


class _Cells:
    """A code for each cell of a sample. Its numbers are the first columns, and its texts follow."""

    def __init__(self, columns: Sequence[Column], sample: Batch, sampled_share: float) -> None:
        # In a sample of a long table, few rows have another of their entity.
        self._fewest_repeats = max(_FEWEST_REPEATS, _LEAST_REPEATS * sampled_share * sample.n_rows)
        self._sample = sample
        self._n_numbers = sample.numbers.shape[1]
        self._text_names = [column.name for column in columns if column.kind in LEVELS]

    def _codes(self, place: int) -> Labels:
        """Missing cells do not agree."""
        if place >= self._n_numbers:
            return _named_labels(self._sample.texts[place - self._n_numbers])
        return np.unique(self._sample.numbers[:, place], return_inverse=True, equal_nan=False)[1]

    def _could_be_entities(self, labels: Labels, largest_share: float) -> bool:
        sizes = np.bincount(labels)
        repeat = len(labels) - len(sizes) >= self._fewest_repeats
        return (
            repeat and len(sizes) >= _FEWEST_ENTITIES and sizes.max() <= largest_share * len(labels)
        )

    def id_like(self, *, named: bool) -> Iterator[Labels]:
        """Of the categories that are named as ids, or else of the others."""
        largest = _LARGEST_NAMED_SHARE if named else _LARGEST_ID_SHARE
        for name, texts in zip(self._text_names, self._sample.texts, strict=True):
            if is_identifier_name(name) != named or np.mean(texts != "") <= _LEAST_FILLED:
                continue
            labels = _named_labels(texts)
            if self._could_be_entities(labels, largest):
                yield labels

    def agreeing(self, time: int | None) -> Iterator[Labels]:
        """From each of the columns on which rows agree least often by chance."""
        width = self._n_numbers + len(self._text_names)
        places = np.unique(np.linspace(0, width - 1, _MOST_SEARCHED).astype(int))
        codes = np.column_stack([self._codes(place) for place in places.tolist()])
        n_rows = len(codes)
        chances = np.array([np.sum((np.bincount(own) / n_rows) ** 2) for own in codes.T])
        repeats = n_rows - 1 - codes.max(axis=0) >= self._fewest_repeats
        seeds = [
            i for i in chances.argsort(kind="stable") if repeats[i] and chances[i] < _MANY_VALUED
        ]
        for seed in seeds[:_MOST_SEEDS]:
            labels = _grown(codes, chances, seed, places < self._n_numbers)
            if labels is None or not self._could_be_entities(labels, _LARGEST_SHARE):
                continue
            # Rows of one moment agree on much, and the forward validation is for them.
            if time is None or _agreement(self._codes(time), *_pairs(labels)) < _AGREEMENT:
                yield labels

    def grouping(self, labels: Labels, correlation: float) -> Grouping:
        sizes = np.bincount(labels)
        redundancy = min(1 + (len(labels) / len(sizes) - 1) * correlation**2, _MOST_REDUNDANCY)
        first, second = _pairs(labels)
        numbers = self._sample.numbers
        missing = np.isnan(numbers)
        differ = (numbers[first] != numbers[second]) & ~(missing[first] & missing[second])
        fixed_numbers = np.flatnonzero(differ.sum(axis=0) <= 0.01 * len(first)).tolist()
        texts = self._sample.texts
        fixed_texts = [i for i, own in enumerate(texts) if _agreement(own, first, second) >= 0.99]
        filled = [i for i in fixed_texts if np.mean(texts[i] != "") > _LEAST_FILLED]
        ids = [i for i in filled if _identifies(_named_labels(texts[i]), len(sizes))]
        if ids:
            return Grouping(labels, redundancy, Key([], ids[:1]), ids)
        key = Key(fixed_numbers, fixed_texts)
        is_known = len(first) > 0 and any(key) and _identifies(key.hashes(self._sample), len(sizes))
        return Grouping(labels, redundancy, key if is_known else None)


def _identifies(keys: NDArray[Any], n_entities: int) -> bool:
    return len(np.unique(keys)) >= 0.97 * n_entities


def _agreement(cells: NDArray[Any], first: Labels, second: Labels) -> float:
    return float(np.mean(cells[first] == cells[second])) if len(first) else 0.0


def _grown(
    codes: Labels, chances: NDArray[np.float64], seed: int, is_number: NDArray[np.bool_]
) -> Labels | None:
    """Add columns to the seed, until rows that agree on them also agree on an unrelated one."""
    used = [seed]
    labels = codes[:, seed]
    for _ in range(3):
        first, second = _pairs(labels)
        if len(first) < _FEWEST_REPEATS:
            return None
        agreement = (codes[first] == codes[second]).mean(axis=0)
        lifts = agreement / chances
        lifts[used] = 0
        for place in np.flatnonzero(lifts > 3).tolist():
            numbers = [own for own in used if is_number[own] and is_number[place]]
            if any(_are_monotone(codes[:, own], codes[:, place]) for own in numbers):
                lifts[place] = 0  # as are a length in metres and in feet
        fixed = (agreement >= _AGREEMENT) & (lifts > 0)
        if (fixed & (chances < _MANY_VALUED)).any():
            for place in np.flatnonzero(fixed).tolist():
                labels = _joined(labels, codes[:, place])
            return labels
        if lifts.max() <= 3:
            return None
        used.append(int(lifts.argmax()))
        labels = _joined(labels, codes[:, used[-1]])
    return None


def _joined(labels: Labels, codes: Labels) -> Labels:
    return codes_of(labels * (codes.max() + 1) + codes)


def _are_monotone(ranks: Labels, others: Labels) -> bool:
    return bool(abs(np.corrcoef(ranks, others)[0, 1]) > 0.95)
