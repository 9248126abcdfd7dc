"""What the order of a table's rows shows: which column is its time, and which only number it."""

from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from orthogon._utils._names import abbreviate
from orthogon.data._batch import Batch
from orthogon.data._columns import LEVELS, Column, Kind
from orthogon.data._examples import TrainingRows
from orthogon.data._keys import codes_of
from orthogon.data._shards import ChangedShards
from orthogon.data._suspects import is_time_name, words_of

# A table has a time if it has so many rows, and so many different times.
_FEWEST_ROWS = 40
_FEWEST_TIMES = 4

# From 25 to 60 spans do about as well.
_SPANS = 40


class Slot(NamedTuple):
    """A column of one number, and its place among a batch's numbers."""

    column: Column
    place: int


def slots_of(columns: Sequence[Column]) -> list[Slot]:
    numeric = [column for column in columns if column.kind not in LEVELS]
    places = np.cumsum([0, *(column.length for column in numeric)]).tolist()
    return [Slot(c, place) for c, place in zip(numeric, places, strict=False) if c.length == 1]


class Spans(NamedTuple):
    """Time, cut into spans of about as many rows each."""

    place: int
    ends: NDArray[np.float64]  # of all but the last

    @classmethod
    def of(cls, sample: Batch, place: int) -> "Spans":
        times = sample.numbers[:, place]
        ends = np.nanquantile(times, np.arange(1, _SPANS) / _SPANS, method="lower")
        return cls(place, np.unique(ends[ends < np.nanmax(times)]))

    def labels(self, batch: Batch) -> NDArray[np.intp]:
        """The last span has −1, since every member must learn it, as do rows with no time."""
        spans = self.ends.searchsorted(batch.numbers[:, self.place])
        return np.where(spans == len(self.ends), -1, spans)


def find_time(columns: Sequence[Column], sample: Batch) -> Slot | None:
    """Dates by which the rows are sorted; or else a number; or else the latest column of dates."""
    if sample.n_rows < _FEWEST_ROWS:
        return None
    ranked = []
    for slot in slots_of(columns):
        values = sample.numbers[:, slot.place].astype(float)
        values = values[~np.isnan(values)]
        rank = _rank(slot.column, values) if 2 * len(values) > sample.n_rows else 0
        if rank and len(np.unique(values)) >= _FEWEST_TIMES:
            latest = float(np.median(values)) if slot.column.kind is Kind.DATE else 0
            ranked.append((rank, latest, len(np.unique(values)), -slot.place, slot))
    return max(ranked)[-1] if ranked else None


def _rank(column: Column, values: NDArray[Any]) -> int:
    """How surely a column is the time, or 0 if it is not."""
    n_rises = int((values[1:] > values[:-1]).sum())
    n_falls = int((values[1:] < values[:-1]).sum())
    is_sorted = min(n_rises, n_falls) <= 0.01 * (n_rises + n_falls)
    if column.kind is Kind.DATE:
        return 5 if is_sorted else 3
    if column.kind is not Kind.NUMBER or not 1e-100 < np.abs(values).max() < 1e100:
        return 0
    if is_time_name(column.name):
        # In a panel, the years start again for each entity.
        is_panel = n_rises > 3 * n_falls and not words_of(column.name).isdisjoint({"year", "yr"})
        return 4 if is_sorted and not _cycles(values) else int(is_panel)
    return 2 if n_falls == 0 else 0


def _cycles(values: NDArray[Any]) -> bool:
    """Whether they start again, as days of the year do."""
    steps = np.diff(values)
    return bool(min(steps.max(), -steps.min()) > np.ptp(values) / 2)


def without_row_numbers(rows: TrainingRows) -> TrainingRows:
    """Less any running number that says nothing of a new row. The steps of a series stay."""
    choice = rows.choice
    counting = {profile.column for profile in choice.used if profile.counts_rows}
    slots = [slot for slot in slots_of(choice.columns) if slot.column in counting]
    if len(slots) == len(choice.used):
        return rows  # there is nothing else to learn from
    slots = [slot for slot in slots if _only_numbers_rows(slot, slots, rows)]
    if not slots:
        return rows
    columns = [slot.column for slot in slots]
    choice.table.listener.warn(
        f"{choice.table.name}: Left out {abbreviate([column.name for column in columns])} (a row "
        "number). If it counts time, give it a name such as 'day' or 'step'."
    )
    choice = choice.keeping(
        [own for own in choice.used if own.column not in columns], "a row number"
    )
    narrow = partial(_without_numbers, [slot.place for slot in slots])
    rest = rows.rest and ChangedShards(rows.rest, narrow)
    return rows._replace(choice=choice, sample=narrow(rows.sample), rest=rest)


def _without_numbers(places: list[int], batch: Batch) -> Batch:
    return batch._replace(numbers=np.delete(batch.numbers, places, axis=1))


def _only_numbers_rows(slot: Slot, counting: Sequence[Slot], rows: TrainingRows) -> bool:
    if is_time_name(slot.column.name):
        return False
    sample = rows.sample
    is_class = rows.classes is not None
    ordered = sample.take(sample.numbers[:, slot.place].argsort())
    if _sorts(ordered.target, is_class):
        return is_class or not _is_smooth(ordered.target)
    if np.ptp(ordered.numbers[:, slot.place]) > 4 * rows.n_rows:
        return False  # it is a quantity by which the rows are sorted
    numbers = np.delete(ordered.numbers, [own.place for own in counting], axis=1)
    if any(_sorts(own, False) for own in numbers.T) or any(
        _sorts(own, True) for own in ordered.texts
    ):
        return True  # the order is that of another column, which says it better
    return not _is_series(ordered.target, is_class)


def _sorts(cells: NDArray[Any], is_class: bool) -> bool:
    """Whether the rows are sorted by these cells. Classes need only come in blocks."""
    if not is_class:
        rises = (cells[1:] > cells[:-1]).any()
        return bool(rises != (cells[1:] < cells[:-1]).any())
    codes = codes_of(cells)
    n_classes = codes.max() + 1
    n_blocks = 1 + np.count_nonzero(np.diff(codes))
    return bool(n_classes > 1 and n_blocks <= min(2 * n_classes, len(cells) / 3))


def _is_smooth(targets: NDArray[Any]) -> bool:
    """The steps of a growing series are alike. Those of a sorted sample are as if random."""
    steps = np.diff(targets / np.abs(targets).max())
    return bool(np.median(np.abs(np.diff(steps))) < 0.5 * np.median(np.abs(steps)))


def _is_series(targets: NDArray[Any], is_class: bool) -> bool:
    """Whether the means of runs of targets vary more than chance would have them."""
    values = targets == np.bincount(targets).argmax() if is_class else codes_of(targets)
    for length in (2, int(np.sqrt(len(values)))):
        runs = values[: len(values) // length * length].reshape(-1, length)
        if length * runs.mean(axis=1).var() > (1 + 4 * np.sqrt(2 / len(runs))) * values.var():
            return True
    return False
