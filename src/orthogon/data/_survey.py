"""A first pass over a table, which finds each column's kind and whatever a user should be told."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from orthogon.data import _suspects as suspects
from orthogon.data._cells import Cells, Texts, Typed, as_texts
from orthogon.data._centuries import window_around, window_of_short
from orthogon.data._columns import Column, Kind
from orthogon.data._levels import Levels
from orthogon.data._listener import Remedies, either
from orthogon.data._numbers import MISSING_WORDS, parse_number
from orthogon.data._table import CellBlock, Table
from orthogon.data._tally import MOST_CATEGORIES, CellTally, NumberStatistics
from orthogon.data._text import kind_of

_MOST_SUMMARY_ROWS = 3

# A column of numbers with no more values than this may be one of categories.
_FEW_VALUES = 24
_LABEL_KINDS = (Kind.CATEGORY, Kind.DATE)  # a spreadsheet makes a date of "2-10"

_NO_CELLS = CellTally()


class Profile(NamedTuple):
    column: Column  # with its kind
    n_missing: int
    example: str
    identifier: str = ""  # why its values seem only to name the rows
    is_prose: bool = False  # whether they all differ, but are words
    counts_rows: bool = False
    has_short_years: bool = False  # whether no date has more than two digits for its year
    is_key: bool = False  # whole numbers, under a name such as store_id
    problem: str = ""  # the error for anything that reads it as its kind
    remarks: tuple[str, ...] = ()

    def with_remarks(self, *remarks: str) -> "Profile":
        return self._replace(remarks=(*self.remarks, *remarks))


class Survey(NamedTuple):
    profiles: list[Profile]
    n_rows: int
    n_totals: int  # further rows, which summarise those
    notes: list[str]  # on whatever in the source is not part of the table


def survey(
    table: Table, columns: Sequence[Column], remedies: Remedies, known: Sequence[Levels] = ()
) -> Survey:
    """Profile these columns, keeping any kind that they have, and count the table's rows.

    A last row of totals is not counted, unless its label is `known`.
    """
    scan = Scan(table, columns, remedies, table.n_rows)
    notes = []
    for _ in range(_MOST_SUMMARY_ROWS):
        reason = scan.summary_row(known)
        if not reason:
            break
        notes.append(f"Left out {table.locate(scan.n_rows - 1)}, which {reason}.")
        scan = Scan(table, columns, remedies, scan.n_rows - 1)
    profiles = [scan.profile(place) for place in range(len(columns))]
    return Survey(profiles, scan.n_rows, len(notes), [*table.notes, *notes])


class Scan:
    """One pass over some columns of the first `n_rows` rows, or of all."""

    def __init__(
        self, table: Table, columns: Sequence[Column], remedies: Remedies, n_rows: int | None
    ) -> None:
        self.n_rows = 0
        self._table = table
        self._columns = columns
        self._remedies = remedies
        self._notation = table.options.notation
        self._numbers = NumberStatistics(len(columns))
        self._tallies: dict[int, CellTally] = {}  # by place in `columns`, as are all of these
        self._row_numbers = suspects.RowNumberCheck(len(columns))
        self._examples: dict[int, str] = {}
        self._first = np.full(len(columns), np.nan)
        self._named_as_ids = [
            p for p, c in enumerate(columns) if suspects.is_identifier_name(c.name)
        ]
        self._repeats: defaultdict[int, suspects.RepeatCheck] = defaultdict(suspects.RepeatCheck)
        ambiguous = table.points_may_group and self._notation.decimal is None
        self._thousands = suspects.ThousandsCheck(columns) if ambiguous else None
        self._declared = {p for p, column in enumerate(columns) if column.kind is Kind.CATEGORY}
        # The first column may label a row of totals, though it is not used.
        for block in table.stream("Surveying", [table.columns[0], *columns], n_rows):
            self._add(block)
        if self.n_rows == 0:
            raise ValueError(f"{table.name} has no rows of data.")
        self._counts_rows = self._row_numbers.found(self._numbers)

    def _add(self, block: CellBlock) -> None:
        positions = [column.position for column in self._columns]
        matrix, rest = block.plain(positions, self._notation.decimal)
        rest = sorted({*rest, *self._declared})
        matrix[:, rest] = np.nan
        for place in rest:
            cells = block.cells(positions[place])
            if place in self._declared:
                cells = as_texts(cells)
            if place not in self._tallies:
                self._tallies[place] = CellTally()
            self._tallies[place].add(cells, self._notation)
            if isinstance(cells, Texts):
                self._repeats[place].add_texts(cells)
            if not self._examples.get(place):
                self._examples[place] = _example(cells)
        if self._thousands:
            self._thousands.add(block, matrix, rest)
        self._numbers.add(matrix)
        self._row_numbers.add(matrix)
        unseen = np.flatnonzero(np.isnan(self._first))
        if unseen.size:
            self._first[unseen] = matrix[np.isnan(matrix[:, unseen]).argmin(axis=0), unseen]
        for place in self._named_as_ids:
            self._repeats[place].add_numbers(matrix[:, place])
        self._last = matrix[-1].astype(float)
        self._single = matrix.dtype == np.float32
        self._last_block = block
        self.n_rows += block.n_rows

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
            cells = self._last_block.cells(position)
            if isinstance(cells, Texts) and (word := cells.distinct[cells.codes[-1]]):
                in_block = int((cells.codes == cells.codes[-1]).sum())
                return word, max(in_block, counts[position][word] if position in counts else 0)
        return "", 0

    def profile(self, place: int) -> Profile:
        column = self._columns[place]
        tally = self._tallies.get(place, _NO_CELLS)
        n_plain = int(self._numbers.count[place])
        kinds = tally.kinds.copy()
        kinds[Kind.NUMBER] += n_plain
        n_absent = kinds.pop(Kind.EMPTY, 0)
        n_present = kinds.total()
        if kinds[Kind.NUMBER] > kinds[Kind.BOOLEAN]:
            kinds[Kind.NUMBER] += kinds.pop(Kind.BOOLEAN, 0)
        kind = column.kind or _usual_kind(kinds, n_present)
        if column.kind is None and kind is Kind.NUMBER and self._has_labels(place, tally):
            kind = Kind.CATEGORY
        if column.kind is None and kind is Kind.DATE and suspects.are_seasons(tally.words):
            kind = Kind.CATEGORY
        if kind is Kind.CATEGORY:
            n_present += n_absent - tally.n_blank
        example = self._examples.get(place, "")
        if n_plain and (kind is Kind.NUMBER or not example):
            first = np.float32(self._first[place]) if self._single else float(self._first[place])
            example = str(first).removesuffix(".0")
        profile = Profile(column._replace(kind=kind), self.n_rows - n_present, example)
        if kind is Kind.NUMBER:
            return self._as_numbers(profile, place, tally, n_present)
        if kind is Kind.DATE:
            profile = self._with_century(profile, tally, inferred=column.kind is None)
            if column.kind is None:
                profile = profile._replace(column=profile.column._replace(zone=tally.zones.zone))
            return self._as_dates(profile, tally) if tally.orders else profile
        if kind is Kind.VECTOR and column.kind is None:
            return self._as_vectors(profile, tally)
        if kind is Kind.CATEGORY:
            return self._as_categories(profile, place, tally, kinds[Kind.NUMBER])
        return profile

    def _has_labels(self, place: int, tally: CellTally) -> bool:
        """Whether labels recur among a few numbers, as "2-10" does beside 1."""
        # Blocks of nothing but numbers pass the tally by, and only their range is known.
        are_many = self._numbers.high[place] > self._numbers.low[place] + _FEW_VALUES
        if are_many or len(tally.words) > _FEW_VALUES:
            return False
        name = self._columns[place].name  # which recurs where files were joined
        counts = tally.words.items()
        labels = [n for word, n in counts if word != name and kind_of(word) in _LABEL_KINDS]
        return max(labels, default=0) >= (2 if self.n_rows <= 100 else 3)

    def _holds(self, profile: Profile, what: str) -> str:
        return f"{self._table.name}, column {profile.column.name!r} holds {what}"

    def _refused(self, profile: Profile, what: str, *remedies: str) -> Profile:
        return profile._replace(problem=f"{self._holds(profile, what)}. {either(*remedies)}")

    def _as_numbers(self, profile: Profile, place: int, tally: CellTally, present: int) -> Profile:
        profile = profile._replace(counts_rows=bool(self._counts_rows[place]))
        is_key = place in self._named_as_ids and bool(self._row_numbers.whole[place])
        profile = profile._replace(is_key=is_key)
        if is_key and self._repeats[place].all_differ:
            reason = "a row number" if profile.counts_rows else "an identifier"
            profile = profile._replace(identifier=reason)
        name = profile.column.name
        if suspects.may_be_serial_dates(name, self._numbers.low[place], self._numbers.high[place]):
            profile = profile.with_remarks(
                f"{name!r} is read as numbers. If they are a spreadsheet's days since 1900, format "
                "them as dates, so that their weekdays and seasons count."
            )
        decimal = self._remedies.decimal
        # Past one cell in a hundred it is the file's convention, and no slip to be skipped.
        if 100 * tally.n_other_decimal > present:
            readings = {mark: parse_number(tally.other_decimal, mark) for mark in ",."}
            ways = [
                f"if it means {value:.15g}, {decimal.format(mark=mark)}"
                for mark, value in readings.items()
                if not math.isnan(value)
            ]
            return self._refused(profile, f"numbers such as {tally.other_decimal!r}", *ways)
        if not self._thousands or place not in self._thousands.examples:
            return profile
        doubt = self._holds(
            profile,
            f"numbers such as {self._thousands.examples[place]!r}, in which the point may group "
            f"thousands. If it does, {decimal.format(mark=',')}",
        )
        if self._thousands.points_are_decimal_elsewhere:
            return profile.with_remarks(
                f"{doubt}. It is read as a decimal mark, as in other columns."
            )
        return profile._replace(problem=f"{doubt}; if not, {decimal.format(mark='.')}.")

    def _with_century(self, profile: Profile, tally: CellTally, inferred: bool) -> Profile:
        """A model's column has the century of its training dates."""
        short = tally.short_years
        first = profile.column.first_year
        if inferred:
            first = (
                window_of_short(short) if short and not tally.years else window_around(tally.years)
            )
        column = profile.column._replace(first_year=first)
        profile = profile._replace(column=column, has_short_years=bool(short) and not tally.years)
        if not short:
            return profile
        if first is None:
            what = f"dates such as {short[max(short)]!r}, and nothing shows their century"
            ways = "write the years in four digits", self._remedies.as_categories
            return self._refused(profile, what, *ways)
        years = sorted(first + (year - first) % 100 for year in short)
        span = f"{years[0]} to {years[-1]}" if len(years) > 1 else years[0]
        return profile.with_remarks(f"The two-digit years in {column.name!r} are read as {span}.")

    def _as_dates(self, profile: Profile, tally: CellTally) -> Profile:
        order = self._notation.day_first
        possible = {True, False}.intersection(*tally.orders)
        if order is None and not possible:
            one, other = (tally.orders[frozenset([way])] for way in (True, False))
            what = f"both {one!r} and {other!r}, so its dates are written in two ways"
            return self._refused(profile, what, "write them all as 2024-12-31")
        if order is None:
            order = possible.pop() if len(possible) == 1 else profile.column.day_first
        if order is None:
            example = next(iter(tally.orders.values()))
            what = f"dates such as {example!r}, in which either the day or the month may come first"
            ways = self._remedies.date_order, "write them as 2024-12-31"
            return self._refused(profile, what, *ways, self._remedies.as_categories)
        profile = profile._replace(column=profile.column._replace(day_first=order))
        first = "day" if order else "month"
        return profile.with_remarks(f"The dates in {profile.column.name!r} have the {first} first.")

    def _as_vectors(self, profile: Profile, tally: CellTally) -> Profile:
        longest = max(tally.lengths)
        profile = profile._replace(column=profile.column._replace(length=longest))
        if len(tally.lengths) == 1:
            return profile
        what = f"lists of {min(tally.lengths)} to {longest} numbers, and a vector has one length"
        remedies = self._remedies
        return self._refused(profile, what, "pad them", remedies.leave_out, remedies.as_categories)

    def _as_categories(
        self, profile: Profile, place: int, tally: CellTally, n_numbers: int
    ) -> Profile:
        inferred = self._columns[place].kind is None
        name = profile.column.name
        words = tally.words
        if inferred and (cut := suspects.unreadable_vector_among(words)):
            profile = profile._replace(column=profile.column._replace(kind=Kind.VECTOR))
            what = (
                f"vectors that were printed for people to read, and may be cut short, as in {cut!r}"
            )
            ways = (
                "save them in a Parquet file",
                "write each with tolist()",
                self._remedies.leave_out,
            )
            return self._refused(profile, what, *ways)
        quantity = suspects.quantity_among(words) if inferred else None
        if quantity and len(words) > suspects.FEW_ROWS:
            profile = profile._replace(column=profile.column._replace(kind=Kind.NUMBER))
            ways = "remove the unit", self._remedies.as_categories, self._remedies.leave_out
            return self._refused(profile, f"numbers with a unit, such as {quantity!r}", *ways)
        if quantity:
            profile = profile.with_remarks(
                f"{name!r} is read as categories, since {quantity!r} is not a plain number. "
                "To read numbers, remove the unit."
            )
        elif inferred and n_numbers:
            word = next((w for w in words if math.isnan(parse_number(w, "."))), profile.example)
            profile = profile.with_remarks(
                f"{name!r} is read as categories, since only {n_numbers:,} of its cells are "
                f"numbers, and others hold text such as {word!r}."
            )
        if self._repeats[place].all_differ:
            is_prose = not suspects.is_identifier_name(name) and suspects.is_prose(words)
            reason = "text" if is_prose else "an identifier"
            reason += ", with a different value in each row"
            return profile._replace(identifier=reason, is_prose=is_prose)
        if len(words) > MOST_CATEGORIES:
            return profile
        return profile.with_remarks(*suspects.remarks_on_categories(name, words))


def _usual_kind(kinds: Counter[Kind], n_present: int) -> Kind:
    """That of over half of the cells that are present; or else they are categories."""
    if not n_present:
        return Kind.EMPTY
    kind, count = kinds.most_common(1)[0]
    return kind if 2 * count > n_present else Kind.CATEGORY


def _example(cells: Cells) -> str:
    """The first cell that is not missing, as text."""
    if isinstance(cells, Typed):
        rows = np.flatnonzero(~cells.missing)[:1]
        cells = as_texts(Typed(cells.values[rows], cells.missing[rows], cells.zone))
    return next((text for text in cells.distinct if text.lower() not in MISSING_WORDS), "")
