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
from orthogon.boosting._rows import Encoded
from orthogon.data._batch import Batch
from orthogon.data._columns import LEVELS, Column, Kind, from_stored, to_stored
from orthogon.data._dates import DAY, YEAR
from orthogon.data._landmarks import landmarks
from orthogon.data._learning import ranked_categories
from orthogon.data._levels import Levels, checked_categories, concealed
from orthogon.data._unseen import Unseen
from orthogon.storage._storable import Storable

# A variable has fine knots for the look-ups, and coarse ones among them for the metric. A wide
# table's variables share the second number of each pair.
_FINE_KNOTS = 8192
_ALL_FINE_KNOTS = 2**18
_COARSE_KNOTS = 27
_ALL_COARSE_KNOTS = 1500
_ROWS_FOR_A_KNOT = 40

# Rarer categories share one row of the metric's table, and the rarest are forgotten.
_ROWS_FOR_A_CATEGORY = 10
_LEARNT_CATEGORIES = 250
_MOST_CATEGORIES = 20_000

_MOST_DIFFERENCES = 8


class Variables(Storable):
    """The numbers of a batch; then parts of its dates, and gaps between them; then its categories.

    Those of them in `kept` vary. Variable v has `knots[starts[v] : starts[v + 1]]`, which for a
    category are 0, 1, 2 and so on. Each knot has a place among the variable's rows of the metric's
    table. The last of those rows is for a missing number, or a category that was never seen.
    """

    _tag = "TableVariables"
    _fields = ("columns", "categories", "kept", "knots", "places", "starts")

    def __init__(
        self,
        columns: Sequence[Column],
        categories: Mapping[str, Sequence[Any]],
        kept: Any,
        knots: Any,
        places: Any,
        starts: Any,
    ) -> None:
        self.columns = [column._replace(aside="") for column in columns]
        self.categories = checked_categories(categories)
        self.knots = check_reals("knots", knots, 1)
        self.places = check_reals("places", places, 1).astype(np.float32)
        self.kept = np.array(kept, np.int64)
        self.starts = np.array(starts, np.int64)
        self.n_knots = np.diff(self.starts)
        n_sources = self._count_sources()
        if (
            list(categories) != [column.name for column in columns if column.kind in LEVELS]
            or any(column.kind is Kind.EMPTY for column in columns)
            or not (np.diff(self.kept, prepend=-1, append=n_sources) > 0).all()
            or self.n_knots.shape != self.kept.shape
            or not (self.starts[0] == 0 and (self.n_knots > 0).all())
            or not self.starts[-1] == len(self.knots) == len(self.places)
            or not ((self.places >= 0) & (self.places <= _LEARNT_CATEGORIES)).all()
        ):
            raise ValueError("the knots do not match the columns")
        highest = [self.places[start:end].max() for start, end in pairwise(self.starts)]
        self.missing_places = np.ceil(np.array(highest, np.float32)) + 1
        self.n_rows = self.missing_places.astype(np.int64) + 1  # of the metric's table
        self.offsets = np.cumsum(self.n_rows) - self.n_rows
        self.width = len(self.kept)
        first = n_sources - len(self.categories)
        self.is_category = self.kept >= first
        spans = zip(self.kept.tolist(), pairwise(self.starts), strict=True)
        own = {place: self.knots[start:end] for place, (start, end) in spans}
        if not all((values[:-1] < values[1:]).all() for values in own.values()):
            raise ValueError("the knots are not in order")
        # A column that is not used has one knot, if it is kept, and one category at most.
        for place, texts in enumerate(self.categories.values(), first):
            if not np.array_equal(own.get(place, [0]), np.arange(max(len(texts), 1))):
                raise ValueError("the knots do not match the categories")

    def _count_sources(self) -> int:
        """The length of `_sources`, which a vector's stored length could make too long to list."""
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
        counts = [ranked_categories(Counter(cells), _MOST_CATEGORIES) for cells in batch.texts]
        categories = {
            name: [concealed(*pair) for pair in own.items()] if len(own) > 1 else []
            for name, own in zip(names, counts, strict=True)
        }
        constant: dict[str, list[str]] = {name: [] for name in categories}
        blank = cls(columns, constant, [], [], [], [0])
        numbers = blank._numbers(batch)
        if ahead:
            blank._clear_short_years(numbers)
        width = max(numbers.shape[1], 1)
        fine = int(np.clip(min(n_rows // 2, _ALL_FINE_KNOTS // width), 16, _FINE_KNOTS))
        coarse = min(n_rows // (_ROWS_FOR_A_KNOT * redundancy), _ALL_COARSE_KNOTS // width)
        scales = [_number_knots(v, fine, int(np.clip(coarse, 2, _COARSE_KNOTS))) for v in numbers.T]
        scales += [_category_knots(np.array(list(own.values())), n_rows) for own in counts]
        kept = {place: scale for place, scale in enumerate(scales) if scale is not None}
        knots, places = ([np.empty(0), *(scale[i] for scale in kept.values())] for i in (0, 1))
        starts = np.cumsum([len(own) for own in knots])
        return cls(columns, categories, list(kept), np.hstack(knots), np.hstack(places), starts)

    def without_unused_categories(self, looked_up: Collection[int]) -> Self:
        """Forget those of a column that has one row of the metric's table, and no look-up.

        That row is zero, as is the one for a category that was never seen, so no score changes.
        """
        names = [""] * (self._count_sources() - len(self.categories)) + list(self.categories)
        categories = dict(self.categories)
        retained = np.ones(len(self.knots), bool)
        for variable in np.flatnonzero(self.is_category & (self.n_rows == 2)).tolist():
            if variable not in looked_up:
                categories[names[self.kept[variable]]] = []
                retained[self.starts[variable] + 1 : self.starts[variable + 1]] = False
        starts = np.append(0, retained.cumsum())[self.starts]
        knots = self.knots[retained]
        places = self.places[retained]
        return type(self)(self.columns, categories, self.kept, knots, places, starts)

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
    def _sources(self) -> list[tuple[int, ...]]:
        slots = [(slot,) for slot in [*range(len(self._slots)), *self._dates * 3]] + self._gaps
        levelled = [(i,) for i, column in enumerate(self.columns) if column.kind in LEVELS]
        return [tuple(self._slots[slot] for slot in own) for own in slots] + levelled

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

    def encode(self, batch: Batch, unseen: Unseen | None = None) -> Encoded:
        values = [self._numbers(batch)]
        for name, levels, cells in zip(self.categories, self.levels, batch.texts, strict=True):
            found = levels.find(cells)
            values.append(np.where(found < 0, np.nan, found)[:, None])
            if unseen and self.categories[name]:
                unseen.add_categories(name, cells, found < 0)
        kept = np.hstack(values).take(self.kept, axis=1)
        encoded = Encoded(np.empty(kept.shape, np.float32), np.empty(kept.shape, np.int32))
        knots = self.knots, self.places, self.starts, self.missing_places
        core.locate(np.ascontiguousarray(kept), *knots, *encoded)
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


def soft_clipped(values: NDArray[Any], sample: NDArray[Any]) -> NDArray[np.float64]:
    """z / √(1 + (z / 5)²), for z the distance from the sample's median in standard deviations.

    The deviation leaves out the outer half per cent, or one wild value would flatten the rest.
    """
    unit = max(np.abs(sample).max(), np.finfo(float).tiny)
    low, median, high = np.quantile(sample / unit, [0.005, 0.5, 0.995])
    spread = (sample / unit).clip(low, high).std() or (sample / unit).std() or 1.0
    z = ((values / unit - median) / spread).clip(-1e6, 1e6)
    return np.asarray(z / np.sqrt(1 + (z / 5) ** 2))


_Scale = tuple[NDArray[Any], NDArray[Any]] | None


def _number_knots(values: NDArray[np.float64], n_fine: int, n_coarse: int) -> _Scale:
    present = values[~np.isnan(values)]
    if not len(present) or (len(present) == len(values) and present.min() == present.max()):
        return None
    distinct, counts = landmarks(present)
    fine = _quantile_indices(counts, np.linspace(0, 1, n_fine))
    # A knot near each end keeps outliers out of the outermost wide step.
    levels = np.linspace(0, 1, n_coarse) if n_coarse < 8 else _with_tails(n_coarse)
    coarse = distinct[_quantile_indices(counts, levels)]
    knots = np.union1d(distinct[fine], coarse)
    z, coarse_z = np.split(soft_clipped(np.hstack([knots, coarse]), present), [len(knots)])
    coarse_z = np.unique(coarse_z)
    return knots, np.interp(z, coarse_z, np.arange(len(coarse_z)))


def _with_tails(count: int) -> NDArray[np.float64]:
    return np.sort(np.hstack([np.linspace(0, 1, count - 2), 0.005, 0.995]))


def _quantile_indices(counts: NDArray[Any], levels: NDArray[np.float64]) -> NDArray[np.intp]:
    """A very common value counts for less, which leaves more knots for the others."""
    if len(counts) <= len(levels):
        return np.arange(len(counts))
    capped = counts
    for _ in range(3):
        capped = np.minimum(counts, max(2 * capped.sum() / len(levels), 1))
    middles = np.cumsum(capped) - capped / 2
    wanted = middles[0] + levels * (middles[-1] - middles[0])
    return np.unique(np.rint(np.interp(wanted, middles, np.arange(len(counts)))).astype(np.intp))


def _category_knots(counts: NDArray[Any], n_rows: int) -> _Scale:
    if counts[0] == n_rows:
        return None
    learnt = min(int((counts >= min(_ROWS_FOR_A_CATEGORY, n_rows / 50)).sum()), _LEARNT_CATEGORIES)
    return np.arange(len(counts), dtype=float), np.minimum(np.arange(len(counts)), learnt)
