"""Learn an encoding from the rows of a table."""

from collections import Counter
from typing import Any

import numpy as np
from numpy.typing import NDArray

from orthogon.data._batch import Batch
from orthogon.data._choice import Choice
from orthogon.data._columns import LEVELS, Kind
from orthogon.data._dates import DAY, WEEK, YEAR
from orthogon.data._encoding import Encoding
from orthogon.data._landmarks import COMMON_ROWS, between, bounds
from orthogon.data._levels import concealed
from orthogon.data._listener import either
from orthogon.data._tally import MOST_CATEGORIES, NumberStatistics
from orthogon.data._text import as_category


class EncodingLearner:
    """Takes batches of the chosen columns."""

    def __init__(self, choice: Choice, most_common: int | None = None) -> None:
        """With `most_common`, only so many categories are kept, and no column has too many."""
        columns = choice.columns
        choice.table.find_all([column.name for column in columns])  # a model finds them by name
        self.n_rows = 0
        self._choice = choice
        self._most_common = most_common
        self._numeric = [column for column in columns if column.kind not in LEVELS]
        self._levelled = [column for column in columns if column.kind in LEVELS]
        self._slots = [column for column in self._numeric for _ in range(column.length)]
        self._statistics = NumberStatistics(len(self._slots))
        self._dates = [slot for slot, column in enumerate(self._slots) if column.kind is Kind.DATE]
        self._clocks = NumberStatistics(len(self._dates))
        self._outermost = [np.empty(0) for _ in self._dates]  # the five at each end
        self._counts = [Counter[str]() for _ in self._levelled]

    def add(self, batch: Batch) -> None:
        self.n_rows += batch.n_rows
        self._statistics.add(batch.numbers)
        self._clocks.add(batch.numbers[:, self._dates] % DAY)
        for place, slot in enumerate(self._dates):
            self._outermost[place] = _outermost(self._outermost[place], batch.numbers[:, slot])
        for column, counts, cells in zip(self._levelled, self._counts, batch.texts, strict=True):
            counts.update(cells)
            if len(counts) - ("" in counts) > MOST_CATEGORIES and not self._most_common:
                raise ValueError(
                    f"Column {column.name!r} is text with over {MOST_CATEGORIES:,} different "
                    "values, too many for categories. "
                    + either(self._choice.remedies.leave_out, "group its rare values")
                )

    def encoding(self, *, centre: bool, scale: bool) -> Encoding:
        """Dates and times are always centred and scaled, since their unit is arbitrary."""
        found = self._statistics
        timed = np.array([column.kind in (Kind.DATE, Kind.TIME) for column in self._slots], bool)
        self._refuse(~np.isfinite(found.variance if scale else found.mean), "large")
        spread = np.sqrt(found.variance)
        varies = found.high > found.low
        self._refuse(varies & scale & (found.variance < np.finfo(float).tiny), "small")
        starts = np.cumsum([0, *(column.length for column in self._numeric)])[:-1]
        ranked = (ranked_categories(counts, self._most_common) for counts in self._counts)
        categories = zip(self._levelled, map(sorted, ranked), strict=True)
        return Encoding(
            self._numeric + self._levelled,
            shifts=np.where(timed | centre, found.mean, 0),
            scales=np.where((timed | scale) & varies, spread, 1),
            fills=found.mean,
            categories={column.name: values for column, values in categories},
            spans=[(s, found.low[s], found.high[s]) for s in self._dates if found.count[s]],
            cycles=self._cycles(),
            # A vector is missing as a whole, as a rule, so its first element stands for it.
            flagged=starts[found.count[starts] < self.n_rows],
        )

    def _refuse(self, slots: NDArray[np.bool_], size: str) -> None:
        if slots.any():
            name = self._slots[slots.argmax()].name
            raise ValueError(f"Column {name!r} is too {size} to square. Rescale it.")

    def storable_encoding(self, *, centre: bool, scale: bool) -> Encoding:
        """As `encoding`, but with no rare text or number, and nothing of a column that is idle."""
        plain = self.encoding(centre=centre, scale=scale)
        found = self._statistics
        # A constant that is not centred, such as an intercept, does count in some kernels.
        constant = ~(found.high > found.low) & (plain.shifts == plain.fills)
        # The mean and deviation of a few values would give them away.
        idle = constant | (found.count < COMMON_ROWS)
        shifts, fills = (np.where(idle, 0, own) for own in (plain.shifts, plain.fills))
        spans = [(slot, 0, 0) for slot in np.flatnonzero(idle).tolist()]
        for slot, outermost in zip(self._dates, self._outermost, strict=True):
            if not idle[slot]:
                earliest, latest = bounds(outermost)
                spans.append((slot, earliest, latest))
                # The mean of evenly spaced dates is one of them.
                fills[slot] = between(fills[slot], fills[slot] + plain.scales[slot] / 64)
                shifts[slot] = fills[slot]
        categories = {}
        for column, counts in zip(self._levelled, self._counts, strict=True):
            ranked = ranked_categories(counts, None)
            stored = [concealed(text, ranked[text]) for text in sorted(ranked)]
            categories[column.name] = stored if len(stored) > 1 else []
        encoding = Encoding(
            plain.columns,
            shifts=shifts,
            scales=np.where(idle, 1, plain.scales),
            fills=fills,
            categories=categories,
            spans=spans,
            cycles=plain.cycles,
            flagged=plain.flagged,
        )
        if not encoding.width:
            raise ValueError(
                f"No column of {self._choice.table.name} varies. Give it one that does."
            )
        return encoding

    def _cycles(self) -> list[tuple[int, float]]:
        """The time of day where it varies, and the week and the year where the dates cover one."""
        cycles = [(slot, DAY) for slot, own in enumerate(self._slots) if own.kind is Kind.TIME]
        spans = self._statistics.high - self._statistics.low
        clocks_vary = self._clocks.high > self._clocks.low
        for slot, clock_varies in zip(self._dates, clocks_vary, strict=True):
            if clock_varies:
                cycles.append((slot, DAY))
            cycles += [(slot, period) for period in (WEEK, YEAR) if spans[slot] >= period - DAY]
        return cycles


def _outermost(known: NDArray[Any], more: NDArray[Any]) -> NDArray[Any]:
    values = np.sort(np.hstack([known, more[~np.isnan(more)]]))
    return np.delete(values, np.s_[COMMON_ROWS:-COMMON_ROWS])


def ranked_categories(counts: Counter[str], most: int | None) -> dict[str, int]:
    """From the counts of cells, those of up to `most` categories, the commonest first."""
    merged = Counter[str]()
    for text, count in counts.items():
        merged[as_category(text)] += count
    # Ties go by name, since the order in which rows come must not decide.
    return dict(sorted(merged.items(), key=lambda item: (-item[1], item[0]))[:most])
