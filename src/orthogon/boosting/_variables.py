"""From a table's columns to variables, each a piecewise-linear scale with knots near quantiles."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from itertools import pairwise
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from orthogon._utils._checks import check_reals
from orthogon._utils._locks import cached_property
from orthogon._utils._runtime import core
from orthogon.boosting._knots import (
    LEARNT_CATEGORIES,
    Scale,
    category_counts,
    category_knots,
    number_scales,
)
from orthogon.boosting._rows import Encoded, Examples
from orthogon.boosting._summaries import Summaries
from orthogon.data._batch import Batch
from orthogon.data._columns import LEVELS, Column, Kind, from_stored, to_stored
from orthogon.data._dates import DAY, YEAR
from orthogon.data._levels import Levels, checked_categories, concealed
from orthogon.data._unseen import Unseen
from orthogon.storage._storable import Storable

_SUMMARY_KNOTS = 256
_MOST_DIFFERENCES = 8

# A text that is no category, and has no words.
NEW_TEXT = "\0"


class Variables(Storable):
    """A batch's numbers; parts of its dates, and gaps between them; its categories; its summaries.

    Those of them in `kept` vary. Variable v has `knots[starts[v] : starts[v + 1]]`, which for a
    category are 0, 1, 2 and so on. Each knot has a place among the variable's rows of the metric's
    table. The last of those rows is for a missing number, or a category that was never seen.
    """

    _tag = "TableVariables"
    _fields = ("columns", "categories", "kept", "knots", "places", "starts", "summaries")
    summaries: Summaries | None = None  # as in a model of format 1 to 4

    def __init__(
        self,
        columns: Sequence[Column],
        categories: Mapping[str, Sequence[Any]],
        kept: Any,
        knots: Any,
        places: Any,
        starts: Any,
        summaries: Summaries | None = None,
    ) -> None:
        if not isinstance(summaries, Summaries | None):
            raise ValueError("its summaries are of another kind")
        self.summaries = summaries
        self.columns = [column._replace(aside="") for column in columns]
        self.categories = checked_categories(categories)
        self.knots = check_reals("knots", knots, 1)
        self.places = check_reals("places", places, 1).astype(np.float32)
        self.kept = np.array(kept, np.int64)
        self.starts = np.array(starts, np.int64)
        self.n_knots = np.diff(self.starts)
        n_sources = self._count_sources()
        n_summaries = len(summaries.sources) if summaries else 0
        if (
            list(categories) != [column.name for column in columns if column.kind in LEVELS]
            or any(column.kind is Kind.EMPTY for column in columns)
            or not (np.diff(self.kept, prepend=-1, append=n_sources + n_summaries) > 0).all()
            or self.n_knots.shape != self.kept.shape
            or not (self.starts[0] == 0 and (self.n_knots > 0).all())
            or not self.starts[-1] == len(self.knots) == len(self.places)
            or not ((self.places >= 0) & (self.places <= LEARNT_CATEGORIES)).all()
        ):
            raise ValueError("the knots do not match the columns")
        highest = [self.places[start:end].max() for start, end in pairwise(self.starts)]
        self.missing_places = np.ceil(np.array(highest, np.float32)) + 1
        self.n_rows = self.missing_places.astype(np.int64) + 1  # of the metric's table
        self.offsets = np.cumsum(self.n_rows) - self.n_rows
        self.width = len(self.kept)
        first = n_sources - len(self.categories)
        self.is_category = (self.kept >= first) & (self.kept < n_sources)
        spans = zip(self.kept.tolist(), pairwise(self.starts), strict=True)
        own = {place: self.knots[start:end] for place, (start, end) in spans}
        if not all((values[:-1] < values[1:]).all() for values in own.values()):
            raise ValueError("the knots are not in order")
        # A column that is not used has one knot, if it is kept, and one category at most.
        for place, texts in enumerate(self.categories.values(), first):
            if not np.array_equal(own.get(place, [0]), np.arange(max(len(texts), 1))):
                raise ValueError("the knots do not match the categories")
        if summaries:
            summaries.check([len(texts) for texts in self.categories.values()])

    def _count_sources(self) -> int:
        """All but the summaries. A vector's stored length could make them too many to list."""
        kinds = Counter(column.kind for column in self.columns)
        gaps = min(sum(max(kinds[k] - 1, 0) for k in (Kind.DATE, Kind.TIME)), _MOST_DIFFERENCES)
        return sum(column.length for column in self.columns) + 3 * kinds[Kind.DATE] + gaps

    @classmethod
    def learn(
        cls, columns: Sequence[Column], batch: Batch, redundancy: float = 1, *, ahead: bool = False
    ) -> Self:
        """There are `redundancy` rows for each independent one. Later rows may lie `ahead`."""
        n_rows = batch.n_rows
        names = [c.name for c in columns if c.kind in LEVELS]
        counts = [category_counts(cells) for cells in batch.texts]
        categories = {
            name: [concealed(*pair) for pair in own.items()] if len(own) > 1 else []
            for name, own in zip(names, counts, strict=True)
        }
        constant: dict[str, list[str]] = {name: [] for name in categories}
        blank = cls(columns, constant, [], [], [], [0])
        numbers = blank._numbers(batch)
        if ahead:
            blank._clear_short_years(numbers)
        scales = number_scales(numbers, redundancy)
        scales += [category_knots(np.array(list(own.values())), n_rows) for own in counts]
        return blank._with_scales(categories, scales, 0, None)

    def _with_scales(
        self,
        categories: Mapping[str, Sequence[Any]],
        scales: Sequence[Scale],
        first: int,
        summaries: Summaries | None,
    ) -> Self:
        """With further variables, for those sources from the `first` that have a scale."""
        kept = {place: scale for place, scale in enumerate(scales, first) if scale is not None}
        knots = [self.knots, *(scale[0] for scale in kept.values())]
        places = [self.places, *(scale[1] for scale in kept.values())]
        starts = np.append(self.starts[:-1], np.cumsum([len(own) for own in knots]))
        scaled = [*self.kept, *kept], np.hstack(knots), np.hstack(places), starts
        return type(self)(self.columns, categories, *scaled, summaries)

    def with_summaries(
        self, summaries: Summaries, numbers: NDArray[Any], redundancy: float
    ) -> Self:
        """`numbers` are what they give for the rows of a sample."""
        scales = number_scales(numbers.astype(float), redundancy, _SUMMARY_KNOTS)
        return self._with_scales(self.categories, scales, self._count_sources(), summaries)

    def with_same_knots(self, summaries: Summaries) -> Self:
        return self._with_scales(self.categories, [], 0, summaries)

    def joined(self, examples: Examples, numbers: NDArray[Any]) -> Examples:
        """Rows that were encoded before there were summaries, with these `numbers` for them."""
        first = examples.encoded.codes.shape[1]
        own = self._located(numbers[:, self.kept[first:] - self._count_sources()], first)
        parts = (np.hstack(pair) for pair in zip(examples.encoded, own, strict=True))
        return examples._replace(encoded=Encoded(*parts))

    @property
    def of_texts(self) -> dict[int, int]:
        """The variable that has the categories of a batch's text, by the place of that text."""
        first = self._count_sources() - len(self.categories)
        variables = np.flatnonzero(self.is_category).tolist()
        return {int(self.kept[variable]) - first: variable for variable in variables}

    @property
    def summarised(self) -> dict[int, int]:
        """The place among a batch's texts of each column that the summaries read."""
        places = self.summaries.places if self.summaries else ()
        return {self._levelled[place]: place for place in places}

    @property
    def worded_columns(self) -> list[Column]:
        places = sorted(self.summaries.worded if self.summaries else ())
        return [self.columns[self._levelled[place]] for place in places]

    def without_unused_categories(self, looked_up: Collection[int]) -> Self:
        """Forget those of a column that has one row of the metric's table, and no look-up.

        That row is zero, as is the one for a category that was never seen, so no score changes.
        """
        names = [""] * (self._count_sources() - len(self.categories)) + list(self.categories)
        categories = dict(self.categories)
        coded = self.summaries.coded if self.summaries else ()
        needed = {*looked_up, *(own for place, own in self.of_texts.items() if place in coded)}
        retained = np.ones(len(self.knots), bool)
        for variable in np.flatnonzero(self.is_category & (self.n_rows == 2)).tolist():
            if variable not in needed:
                categories[names[self.kept[variable]]] = []
                retained[self.starts[variable] + 1 : self.starts[variable + 1]] = False
        starts = np.append(0, retained.cumsum())[self.starts]
        knots = self.knots[retained]
        places = self.places[retained]
        return type(self)(
            self.columns, categories, self.kept, knots, places, starts, self.summaries
        )

    @cached_property
    def _slots(self) -> list[int]:
        """The column of each of a batch's numbers."""
        numeric = ((i, c) for i, c in enumerate(self.columns) if c.kind not in LEVELS)
        return [index for index, column in numeric for _ in range(column.length)]

    @cached_property
    def _dates(self) -> list[int]:
        return [slot for slot, i in enumerate(self._slots) if self.columns[i].kind is Kind.DATE]

    @cached_property
    def _gaps(self) -> list[tuple[int, int]]:
        """The time from one column to the next matters more than either, as a rule."""
        times = [slot for slot, i in enumerate(self._slots) if self.columns[i].kind is Kind.TIME]
        return [*pairwise(self._dates), *pairwise(times)][:_MOST_DIFFERENCES]

    @cached_property
    def _levelled(self) -> list[int]:
        """The column of each of a batch's texts."""
        return [index for index, column in enumerate(self.columns) if column.kind in LEVELS]

    @cached_property
    def _sources(self) -> list[tuple[int, ...]]:
        slots = [(slot,) for slot in [*range(len(self._slots)), *self._dates * 3]] + self._gaps
        texts: list[tuple[int, ...]] = [(place,) for place in range(len(self._levelled))]
        texts += self.summaries.sources if self.summaries else []
        of_numbers = [tuple(self._slots[slot] for slot in own) for own in slots]
        return of_numbers + [tuple(self._levelled[place] for place in own) for own in texts]

    def by_column(self) -> list[list[int]]:
        """The variables that each column contributes to."""
        found: list[list[int]] = [[] for _ in self.columns]
        for variable, place in enumerate(self.kept):
            for column in self._sources[place]:
                found[column].append(variable)
        return found

    def _numbers(self, batch: Batch) -> NDArray[np.float64]:
        numbers = batch.numbers.astype(float, copy=False)
        if not self._dates and not self._gaps:
            return numbers
        dates = numbers[:, self._dates]
        weekdays = (dates // DAY + 3) % 7  # from Monday
        gaps = [numbers[:, [later]] - numbers[:, [first]] for first, later in self._gaps]
        return np.hstack([numbers, dates % DAY, weekdays, dates % YEAR // DAY, *gaps])

    def _clear_short_years(self, numbers: NDArray[np.float64]) -> None:
        """In under a year, the day of the year stands for the date, and would undo its trend."""
        first = len(self._slots) + 2 * len(self._dates)
        for place, slot in enumerate(self._dates, first):
            if not np.fmax.reduce(numbers[:, slot]) - np.fmin.reduce(numbers[:, slot]) > YEAR:
                numbers[:, place] = 0

    @cached_property
    def levels(self) -> list[Levels]:
        return [Levels(own) for own in self.categories.values()]

    def encode(
        self, batch: Batch, unseen: Unseen | None = None, summaries: Summaries | None = None
    ) -> Encoded:
        """`summaries` take the place of its own."""
        summaries = summaries or self.summaries
        values: list[NDArray[Any]] = [self._numbers(batch)]
        worded = summaries.worded if summaries else ()
        codes = {}
        for place, (name, cells) in enumerate(zip(self.categories, batch.texts, strict=True)):
            found = self.levels[place].find(cells)
            values.append(np.where(found < 0, np.nan, found)[:, None])
            if self.categories[name]:
                codes[place] = found
                if unseen:
                    unseen.add_categories(name, cells, found < 0, is_worded=place in worded)
        if summaries:
            values.append(summaries(batch.texts, codes))
        joined = np.hstack(values) if len(values) > 1 else values[0]
        return self._located(joined if joined.shape[1] == self.width else joined[:, self.kept], 0)

    def _located(self, values: NDArray[Any], first: int) -> Encoded:
        """The values are those of the variables from the `first`."""
        start = self.starts[first]
        knots = self.knots[start:], self.places[start:], self.starts[first:] - start
        encoded = Encoded(np.empty(values.shape, np.float32), np.empty(values.shape, np.int32))
        values = np.ascontiguousarray(values, float)
        core.locate(values, *knots, self.missing_places[first:], *encoded)
        return encoded

    def absent(self, encoded: Encoded) -> NDArray[np.bool_]:
        """For each row and variable, whether it is a missing number or a category never seen."""
        return np.asarray(encoded.codes == self.n_knots)

    def without(self, encoded: Encoded, variables: Sequence[int]) -> Encoded:
        """A copy in which these variables are absent."""
        positions = encoded.positions.copy()
        codes = encoded.codes.copy()
        positions[:, variables] = self.missing_places[variables]
        codes[:, variables] = self.n_knots[variables]
        return Encoded(positions, codes)

    def nearest_knots(self, variable: int, values: NDArray[Any]) -> NDArray[np.float64]:
        knots = self.knots[slice(*self.starts[variable : variable + 2])]
        nearest = knots[(knots[:-1] / 2 + knots[1:] / 2).searchsorted(values)]
        return np.where(np.isnan(values), np.nan, nearest)

    def coarse_values(self, variable: int) -> NDArray[np.float64]:
        """A number's value at each of its rows of the table, but for the last."""
        own = slice(*self.starts[variable : variable + 2])
        return np.interp(np.arange(self.n_rows[variable] - 1), self.places[own], self.knots[own])

    def _state(self) -> dict[str, Any]:
        return super()._state() | {"columns": [to_stored(column) for column in self.columns]}

    @classmethod
    def _restore(cls, state: dict[str, Any]) -> Self:
        columns = [from_stored(column) for column in state["columns"]]
        return cls(columns, *(state[name] for name in cls._fields[1:]))

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "levels"}

    def __setstate__(self, state: dict[str, Any]) -> None:
        # A pickle of format 1 may have its `Levels` under this name, in a form of their own.
        vars(self).update({name: value for name, value in state.items() if name != "_levels"})
