"""A first pass over a table, which finds each column's kind and whatever a user should be told."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from orthogon.tables import _suspects as suspects
from orthogon.tables._cells import Cells, Texts, Typed, as_texts
from orthogon.tables._columns import Column, Kind
from orthogon.tables._levels import Levels
from orthogon.tables._numbers import MISSING_WORDS, parse_number
from orthogon.tables._table import Batch, Table, either
from orthogon.tables._tally import MOST_CATEGORIES, CellTally, NumberStatistics

# The leading values of a column that is named like an identifier, which must then all differ.
_HEAD = 1000
_MOST_SUMMARY_ROWS = 3

_NO_CELLS = CellTally()


@dataclass(slots=True)
class Profile:
    column: Column  # with its kind
    n_missing: int
    example: str
    identifier: str = ""  # why its values seem only to name the rows
    counts_rows: bool = False
    problem: str = ""  # the error for anything that reads it as its kind
    remarks: list[str] = field(default_factory=list)


def survey(table: Table, columns: Sequence[Column], known: Sequence[Levels] = ()) -> list[Profile]:
    """Profile these columns, keeping any kind that they have, and count the table's rows.

    A last row of totals is left out of the table from here on, unless its label is `known`.
    """
    for attempts_left in range(_MOST_SUMMARY_ROWS, -1, -1):
        scan = _Scan(table, columns)
        table.n_rows = scan.n_rows
        if scan.n_rows == 0:
            raise ValueError(f"{table.name} has no rows of data.")
        if not (attempts_left and (reason := scan.summary_row(known))):
            break
        table.n_rows -= 1
        table.notes.append(f"Left out {table.locate(table.n_rows)}, which {reason}.")
    return [scan.profile(place) for place in range(len(columns))]


def refuse_problems(profiles: Sequence[Profile]) -> None:
    if problem := next((profile.problem for profile in profiles if profile.problem), ""):
        raise ValueError(problem)


class _Scan:
    def __init__(self, table: Table, columns: Sequence[Column]) -> None:
        self._table, self._columns, self.n_rows = table, columns, 0
        self._numbers = NumberStatistics(len(columns))
        self._tallies: dict[int, CellTally] = {}  # by place in `columns`, as are all of these
        self._row_numbers = suspects.RowNumberCheck(len(columns))
        self._examples: dict[int, str] = {}
        self._first = np.full(len(columns), np.nan)
        named = (suspects.is_identifier_name(column.name) for column in columns)
        self._heads: dict[int, list[float]] = {place: [] for place, yes in enumerate(named) if yes}
        ambiguous = table.points_may_group and table.notation.decimal is None
        self._thousands = suspects.ThousandsCheck(columns) if ambiguous else None
        self._declared = {p for p, column in enumerate(columns) if column.kind is Kind.CATEGORY}
        # The first column may label a row of totals, though it is not used.
        for batch in table.stream("Surveying", [table.columns[0], *columns]):
            self._add(batch)
        self._counts_rows = self._row_numbers.found(self._numbers)

    def _add(self, batch: Batch) -> None:
        notation, positions = self._table.notation, [column.position for column in self._columns]
        matrix, rest = batch.plain(positions, notation.decimal)
        rest = sorted({*rest, *self._declared})
        matrix[:, rest] = np.nan
        for place in rest:
            cells = batch.cells(positions[place])
            if place in self._declared:
                cells = as_texts(cells)
            if place not in self._tallies:
                self._tallies[place] = CellTally()
            self._tallies[place].add(cells, notation)
            if not self._examples.get(place):
                self._examples[place] = _example(cells)
        if self._thousands:
            self._thousands.add(batch, matrix, rest)
        self._numbers.add(matrix)
        self._row_numbers.add(matrix)
        if (unseen := np.flatnonzero(np.isnan(self._first))).size:
            self._first[unseen] = matrix[np.isnan(matrix[:, unseen]).argmin(axis=0), unseen]
        for place, head in self._heads.items():
            head += matrix[: _HEAD - len(head), place].tolist()
        self._last, self._single = matrix[-1].astype(float), matrix.dtype == np.float32
        self._last_batch = batch
        self.n_rows += batch.n_rows

    def summary_row(self, known: Sequence[Levels]) -> str:
        """What shows the last row to summarise the others, if anything does."""
        word, count = self._last_label()
        lone_summary = self.n_rows > 2 and count <= 1 and suspects.is_summary_word(word)
        if lone_summary and not any(word in levels for levels in known):
            return f"is labelled {word!r}"
        if self.n_rows > 5 and suspects.sums_the_rest(self._numbers, self._last):
            return "holds the sums of the rows above it"
        return ""

    def _last_label(self) -> tuple[str, int]:
        """The first text in the last row, and how often its column is known to hold that."""
        counts = {self._columns[place].position: own.words for place, own in self._tallies.items()}
        for position in sorted({0, *counts}):
            cells = self._last_batch.cells(position)
            if isinstance(cells, Texts) and (word := cells.distinct[cells.codes[-1]]):
                in_batch = int((cells.codes == cells.codes[-1]).sum())
                return word, max(in_batch, counts[position][word] if position in counts else 0)
        return "", 0

    def profile(self, place: int) -> Profile:
        column, tally = self._columns[place], self._tallies.get(place, _NO_CELLS)
        n_plain = int(self._numbers.count[place])
        kinds = tally.kinds.copy()
        kinds[Kind.NUMBER] += n_plain
        n_absent = kinds.pop(Kind.EMPTY, 0)
        n_present = kinds.total()
        if kinds[Kind.NUMBER] > kinds[Kind.BOOLEAN]:
            kinds[Kind.NUMBER] += kinds.pop(Kind.BOOLEAN, 0)
        kind, count = kinds.most_common(1)[0]
        found = Kind.EMPTY if not n_present else kind if 2 * count > n_present else Kind.CATEGORY
        kind = column.kind or found
        if kind is Kind.CATEGORY:
            n_present += n_absent - tally.n_blank
        first = (np.float32 if self._single else float)(self._first[place])
        example = str(first).removesuffix(".0") if n_plain else self._examples.get(place, "")
        if n_plain and kind is not Kind.NUMBER:
            example = self._examples.get(place) or example
        profile = Profile(column._replace(kind=kind), self.n_rows - n_present, example)
        if kind is Kind.NUMBER:
            self._check_numbers(profile, place, tally, n_present)
        elif kind is Kind.DATE:
            self._check_dates(profile, tally)
        elif kind is Kind.VECTOR and column.kind is None:
            self._check_vectors(profile, tally)
        elif kind is Kind.CATEGORY:
            self._check_categories(profile, tally, column.kind is None, kinds[Kind.NUMBER])
        return profile

    def _about(self, profile: Profile) -> str:
        return f"{self._table.name}, column {profile.column.name!r}"

    def _check_numbers(self, profile: Profile, place: int, tally: CellTally, present: int) -> None:
        decimal = self._table.remedies.decimal
        # Past one cell in a hundred it is the file's convention, and no slip to be skipped.
        if 100 * tally.n_other_decimal > present:
            example = tally.other_decimal
            ways = [
                f"if it means {value:.15g}, {decimal.format(mark=mark)}"
                for mark in ",."
                if not math.isnan(value := parse_number(example, mark))
            ]
            profile.problem = (
                f"{self._about(profile)} holds numbers such as {example!r}. {either(*ways)}"
            )
        elif self._thousands and (example := self._thousands.examples.get(place, "")):
            doubt = (
                f"{self._about(profile)} holds numbers such as {example!r}, in which the point may "
                f"group thousands. If it does, {decimal.format(mark=',')}"
            )
            if self._thousands.points_are_decimal_elsewhere:
                profile.remarks.append(
                    f"{doubt}. It is read as a decimal mark, as in other columns."
                )
            else:
                profile.problem = f"{doubt}; if not, {decimal.format(mark='.')}."
        profile.counts_rows = bool(self._counts_rows[place])
        head = self._heads.get(place, [])
        if self._row_numbers.whole[place] and len(set(head)) == len(head) > suspects.FEW_ROWS:
            profile.identifier = "a row number" if profile.counts_rows else "an identifier"

    def _check_dates(self, profile: Profile, tally: CellTally) -> None:
        if not tally.orders:
            return
        order, remedies = self._table.notation.day_first, self._table.remedies
        possible = {True, False}.intersection(*tally.orders)
        if order is None:
            order = next(iter(possible)) if len(possible) == 1 else profile.column.day_first
        if not possible and self._table.notation.day_first is None:
            one, other = (tally.orders[frozenset([way])] for way in (True, False))
            profile.problem = (
                f"{self._about(profile)} holds both {one!r} and {other!r}, so its dates are "
                "written in two ways. Write them all as 2024-12-31."
            )
        elif order is None:
            example = next(iter(tally.orders.values()))
            profile.problem = (
                f"{self._about(profile)} holds dates such as {example!r}, in which either the day "
                "or the month may come first. "
                + either(remedies.date_order, "write them as 2024-12-31", remedies.as_categories)
            )
        else:
            first = "day" if order else "month"
            profile.remarks.append(f"The dates in {profile.column.name!r} have the {first} first.")
        profile.column = profile.column._replace(day_first=order)

    def _check_vectors(self, profile: Profile, tally: CellTally) -> None:
        profile.column = profile.column._replace(length=max(tally.lengths))
        if len(tally.lengths) > 1:
            remedies = self._table.remedies
            profile.problem = (
                f"{self._about(profile)} holds lists of {min(tally.lengths)} to "
                f"{max(tally.lengths)} numbers, and a vector has one length. "
                + either("pad them", remedies.leave_out, remedies.as_categories)
            )

    def _check_categories(
        self, profile: Profile, tally: CellTally, inferred: bool, n_numbers: int
    ) -> None:
        name, words, remedies = profile.column.name, tally.words, self._table.remedies
        if inferred and (quantity := suspects.quantity_among(words)):
            if len(words) > suspects.FEW_ROWS:
                profile.column = profile.column._replace(kind=Kind.NUMBER)
                profile.problem = (
                    f"{self._about(profile)} holds numbers with a unit, such as {quantity!r}. "
                    + either("remove the unit", remedies.as_categories, remedies.leave_out)
                )
                return
            profile.remarks.append(
                f"{name!r} is read as categories, since {quantity!r} is not a plain number. "
                "To read numbers, remove the unit."
            )
        elif inferred and n_numbers:
            word = next((w for w in words if math.isnan(parse_number(w, "."))), profile.example)
            profile.remarks.append(
                f"{name!r} is read as categories, since only {n_numbers:,} of its cells are "
                f"numbers, and others hold text such as {word!r}."
            )
        # A count that stopped growing has seen only the first rows, and must allow for repeats.
        repeats = words.total() - len(words)
        if len(words) > suspects.FEW_ROWS and repeats <= len(words) // MOST_CATEGORIES * 10:
            profile.identifier = "an identifier, with a different value in each row"
        elif len(words) <= MOST_CATEGORIES:
            profile.remarks += suspects.remarks_on_categories(name, words)


def _example(cells: Cells) -> str:
    """The first cell that is not missing, as text."""
    if isinstance(cells, Typed):
        rows = np.flatnonzero(~cells.missing)[:1]
        cells = as_texts(Typed(cells.values[rows], cells.missing[rows], cells.zoned))
    return next((text for text in cells.distinct if text.lower() not in MISSING_WORDS), "")
