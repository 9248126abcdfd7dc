"""Find the title, the header and the first row of data in a text file or a sheet."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

from orthogon.data._columns import Column, Kind
from orthogon.data._options import ReadOptions, check_width
from orthogon.data._text import kind_of

# The layout is found from so many rows. A header is compared with fewer, in fewer columns.
HEAD_ROWS = 200
_ROWS_COMPARED = 30
_COLUMNS_COMPARED = 200
_MOST_PADDED_TITLES = 20

_YEAR = re.compile(r"(19|20)[0-9]{2}")

# What a row of units has under a column of text.
_NO_UNIT = re.compile(r"[-–—]+|\(.*\)|\[.*\]")

# What pandas and R write for an index that has no name.
_UNNAMED = re.compile(r"|Unnamed: \d+(\.\d+)?|__index_level_\d+__|\.\.\.\d+")


class Record(NamedTuple):
    line: int  # on which it starts, from 1
    last_line: int
    cells: list[str]  # stripped

    @property
    def filled(self) -> list[str]:
        return [cell for cell in self.cells if cell]

    @property
    def is_comment(self) -> bool:
        return bool(self.cells) and self.cells[0].startswith("#")


class Layout(NamedTuple):
    names: list[str]
    n_above: int  # lines above the first row of data
    notes: list[str]

    def with_blank_rows(self, count: int) -> list[str]:
        """The notes, once so many rows have been skipped as blank."""
        skipped = f"Skipped {count:,} row(s) in which every cell is empty."
        return [*self.notes, skipped] if count else self.notes


def named_columns(owner: str, names: Sequence[str], index: Collection[str] = ()) -> list[Column]:
    """A stored `index` is set aside, as are leading columns with no name."""
    check_width(owner, len(names))
    columns = []
    leading = True
    for position, name in enumerate(names):
        column = Column(position, name.strip() or str(position))
        leading = leading and _UNNAMED.fullmatch(name) is not None
        if name in index:
            column = column._replace(aside="an index")
        elif leading:
            column = column._replace(aside="an unnamed index")
        columns.append(column)
    return columns


def usual_width(head: Sequence[Record]) -> tuple[int, int]:
    """The most common number of fields, and how many records have it."""
    widths = Counter(len(record.cells) for record in head)
    return max(widths.items(), key=lambda item: item[::-1], default=(1, 0))


def find_layout(name: str, head: list[Record], options: ReadOptions, unit: str) -> Layout:
    """`head` has the first records that are not blank. A `unit` is a "line" or a "row"."""
    if not head:
        raise ValueError(f"{name} has no rows of data.")
    width, _ = usual_width(head)
    start = 0 if options.skip_lines is not None else _first_of_table(head, width)
    above = head[:start]
    first = head[start]
    below = [record for record in head[start + 1 :] if len(record.cells) == width]
    header = _is_header(first, below) if options.header is None else options.header
    titles = [record for record in above if not record.is_comment]
    spell = options.spell
    skip_above = spell("skip_lines", first.line - 1)
    if _looks_like_table(titles):
        raise ValueError(
            f"{name} seems to hold two tables, from {unit}s {titles[0].line} and {first.line}. "
            f"Save each in a file of its own, or pass {skip_above} for the second."
        )
    if titles and not header and options.header is None:
        raise ValueError(
            f"{name} has no header that matches the {width} fields of {unit} {first.line}. If what "
            f"is above it is a title, pass {skip_above}, and if it is part of the table, "
            f"{spell('skip_lines', 0)}. If the file is one column with decimal commas, pass "
            f"{spell('delimiter', ';')} and {spell('decimal', ',')}."
        )
    notes = []
    if above:
        title = " ".join(above[0].filled)[:60]
        notes.append(f"Skipped the {first.line - 1} {unit}(s) above the table, from {title!r}.")
    overrides = f"{spell('header', not header)} overrides that"
    if not header:
        if options.header is None:
            notes.append(f"Found no header, so the columns are numbered from 0; {overrides}.")
        return Layout([str(i) for i in range(width)], first.line - 1, notes)
    numeric = (kind_of(cell) is Kind.NUMBER for cell in first.filled[:_COLUMNS_COMPARED])
    if options.header is None and any(numeric):
        notes.append(f"Took {unit} {first.line} for the header; {overrides}.")
    if below and below[0] is head[start + 1] and _holds_units(first, below[0], below[1:]):
        units = " ".join(below[0].filled)[:60]
        notes.append(f"Skipped {unit} {below[0].line}, which holds units: {units!r}.")
        return Layout(first.cells, below[0].last_line, notes)
    return Layout(first.cells, first.last_line, notes)


def _holds_units(header: Record, record: Record, below: Sequence[Record]) -> bool:
    """It has no value; and a word or a dash above numbers or dates, but no text of a record's."""
    if len(record.cells) < 2 or record.cells == header.cells or not below:
        return False
    n_units = n_texts = 0
    for place, cell in enumerate(record.cells[:_COLUMNS_COMPARED]):
        if not cell:
            continue
        own = kind_of(cell)
        if own not in (Kind.CATEGORY, Kind.EMPTY) or any(r.cells[place] == cell for r in below):
            return False
        kinds = {kind_of(other.cells[place]) for other in below[:_ROWS_COMPARED]} - {Kind.EMPTY}
        if kinds and Kind.CATEGORY not in kinds:
            n_units += own is Kind.CATEGORY or cell == "-"
        elif not _NO_UNIT.fullmatch(cell):
            n_texts += 1
    return n_units > n_texts


def _first_of_table(head: list[Record], width: int) -> int:
    full = [place for place, record in enumerate(head) if len(record.cells) == width]
    first_used = Counter(head[place].cells.index(head[place].filled[0]) for place in full)
    several = 2 * sum(len(head[place].filled) > 1 for place in full) > len(full)
    start = most_filled = 0
    for order, place in enumerate(full[:_MOST_PADDED_TITLES]):
        record = head[place]
        below = [head[later] for later in full[order + 1 :]]
        # A spreadsheet pads a title to the table's width, and a comment may have as many fields.
        lone = len(record.filled) == 1 and record.cells[first_used.most_common(1)[0][0]]
        is_title = several and lone and kind_of(record.filled[0]) is Kind.CATEGORY
        if most_filled == 0 and below and (is_title or _comments_on(record, below)):
            continue
        differences = _differences(record, below) if len(record.filled) > most_filled else []
        if most_filled == 0 or (differences and all(differences)):
            start = place
        most_filled = max(most_filled, len(record.filled))
    return start if most_filled else full[0]


def _comments_on(record: Record, below: list[Record]) -> bool:
    """Otherwise a line that starts with # is the header, as NumPy writes it, or is data."""
    if not record.is_comment:
        return False
    if evidence := _differences(below[0], below[1:]):
        return any(evidence)
    return record.cells[0].startswith("# ")


def _differences(first: Record, below: Sequence[Record]) -> list[bool]:
    """For each column that is not text: whether `first` has a cell of another kind there."""
    places = range(len(first.cells))
    half = _COLUMNS_COMPARED // 2
    differences = []
    for place in places if len(places) <= 2 * half else [*places[:half], *places[-half:]]:
        kinds = Counter(kind_of(record.cells[place]) for record in below[:_ROWS_COMPARED])
        del kinds[Kind.EMPTY]
        usual = max(kinds, key=kinds.__getitem__, default=Kind.CATEGORY)
        own = kind_of(first.cells[place])
        if usual is not Kind.CATEGORY and own is not Kind.EMPTY:
            differences.append(own not in kinds or (own is not usual and kinds[own] < 3))
    return differences


def _is_header(first: Record, below: Sequence[Record]) -> bool:
    if not below:
        return any(kind_of(cell) is Kind.CATEGORY for cell in first.cells)
    if len(first.cells) != len(below[0].cells):
        return True  # reading then names the line that differs from it
    if _names_by_counting(first.cells) or _names_by_years(first, below):
        return True
    if differences := _differences(first, below):
        return any(differences)
    # In a table of text alone, the first row is data if its every cell comes again.
    others = [record.cells for record in below if record.cells != first.cells]
    return not all(any(row[i] == cell for row in others) for i, cell in enumerate(first.cells))


def _names_by_counting(cells: list[str]) -> bool:
    """pandas names the columns of an array 0, 1, 2 and so on, after an empty name for the index."""
    numbered = [cell for cell in cells if cell.isdigit()]
    return (
        cells[0] in ("", "0")
        and len(numbered) >= (3 if cells[0] else 2)
        and numbered == [str(i) for i in range(len(numbered))]
        and all(cell.isdigit() or kind_of(cell) is not Kind.NUMBER for cell in cells)
    )


def _names_by_years(first: Record, below: Sequence[Record]) -> bool:
    """A pivot table has a column for each year, under which the cells are not all years."""
    places = [place for place, cell in enumerate(first.cells) if kind_of(cell) is Kind.NUMBER]

    def has_years(record: Record) -> bool:
        return all(_YEAR.fullmatch(record.cells[place]) for place in places)

    distinct = len({first.cells[place] for place in places}) == len(places)
    return len(places) > 1 and distinct and has_years(first) and not any(map(has_years, below))


def _looks_like_table(records: Sequence[Record]) -> bool:
    """A title may have a few lines of names and values, such as "Station,Oslo"."""
    rows = [record for record in records if len(record.filled) > 1]
    width, count = usual_width(rows)
    rows = [record for record in rows if len(record.cells) == width]
    if count < 2:
        return False
    kinds = ({kind_of(row.cells[i]) for row in rows[1:]} - {Kind.EMPTY} for i in range(width))
    typed = sum(len(found) == 1 and found != {Kind.CATEGORY} for found in kinds)
    return typed > 1 or (count > 2 and typed > 0) or sum(len(row.filled) for row in rows) > 20


def has_gaps(records: Iterable[Record]) -> bool:
    """Whether some column is empty in one record and filled in another, blank records aside."""
    patterns = (tuple(map(bool, record.cells)) for record in records if any(record.cells))
    first = next(patterns, None)
    return any(pattern != first for pattern in patterns)
