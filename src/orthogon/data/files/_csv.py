"""Delimited text. Arrow splits the rows; the csv module finds the layout and explains faults."""

import csv
import re
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import chain, islice
from pathlib import Path
from typing import IO, Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from orthogon._utils._files import scratch_folder, writing_scratch
from orthogon._utils._locks import cached_property
from orthogon.data._columns import Kind
from orthogon.data._options import MAX_COLUMNS, MAX_LINE, ReadOptions, check_width
from orthogon.data._table import CellBlock, Table, batch_rows
from orthogon.data._text import kind_of
from orthogon.data.files._arrow import GridCells, to_arrow
from orthogon.data.files._arrow_io import column_blocks, explained, open_for_arrow, read_ahead
from orthogon.data.files._layout import (
    HEAD_ROWS,
    Record,
    find_layout,
    has_gaps,
    named_columns,
    usual_width,
)
from orthogon.data.files._text import decoding, numbered_lines, open_text

# On a tie the first wins: decimal commas in every row look like delimiters too.
_DELIMITERS = "\t;,|"

# Characters that the layout is found from, once it has a few lines.
_HEAD_SIZE = 2**18

# Arrow's reader spends time and memory on each column of each block, so wider lines are just split.
_WIDE = 1000


class _CsvTable(Table):
    is_delimited = True

    def __init__(self, path: Path, copy: Path, options: ReadOptions) -> None:
        self.name = str(path)
        self.options = options
        self._path = path
        self._copy = copy
        with self._open() as file:
            self._delimiter, head = self._read_head(file)
        layout = find_layout(self.name, head, options, "line")
        columns = named_columns(self.name, layout.names)
        self.points_may_group = self._delimiter == ";"
        self._width = len(columns)
        self._n_above = layout.n_above
        self._head = [r.cells for r in head if r.line == r.last_line and r.line > layout.n_above]
        self._n_blank = 0
        self._has_quotes = False
        with writing_scratch(copy):
            self._copy_rows()
        super().__init__(self.name, columns, None, options, layout.with_blank_rows(self._n_blank))
        # Whether a quote may yet be found to join lines that are rows of their own.
        self._unchecked = self._has_quotes and options.quotes is None

    def _open(self) -> IO[str]:
        return open_text(self._path, self.options)

    def _lines(self, file: IO[str], skip: int) -> Iterator[str]:
        lines = numbered_lines(self._path, file, self.options)
        return (line for number, line in lines if number > skip)

    def _parse(self, lines: Iterable[str], delimiter: str, skip: int) -> Iterator[Record]:
        quoting: Any = csv.QUOTE_NONE if self.options.quotes is False else csv.QUOTE_MINIMAL
        reader = csv.reader(lines, delimiter=delimiter, quoting=quoting)
        line = skip + 1
        try:
            for cells in reader:
                yield Record(line, skip + reader.line_num, [cell.strip() for cell in cells])
                line = skip + reader.line_num + 1
        except csv.Error as error:  # a cell past the limit
            raise self._stray_quote(line, "that runs on") from error

    def _read_head(self, file: IO[str]) -> tuple[str, list[Record]]:
        skip = self.options.skip_lines or 0
        lines = []
        size = 0
        n_rows = 0
        for line in self._lines(file, skip):
            lines.append(line)
            size = size + len(line)
            n_rows = n_rows + (line[0] not in "#\n")
            if n_rows >= HEAD_ROWS or (size > _HEAD_SIZE and n_rows > 5):
                break

        def head(delimiter: str) -> list[Record]:
            return [record for record in self._parse(lines, delimiter, skip) if record.filled]

        def agreement(delimiter: str) -> int:
            records = head(delimiter) if any(delimiter in line for line in lines) else []
            width, count = usual_width([r for r in records if not r.is_comment] or records)
            if width > 1:
                return count
            return 0 if delimiter == "," else -1

        delimiter = self.options.delimiter or max(_DELIMITERS, key=agreement)
        records = head(delimiter)
        if records and self.options.quotes is None:
            first = lines[records[0].line - skip - 1 : records[0].last_line - skip]
            if len(first) > 1 and _badly_quoted(first, delimiter):
                raise self._stray_quote(records[0].line, "that runs on")
        if records and len(records[0].cells) > MAX_COLUMNS:
            check_width(f"{self.name}, line {records[0].line}", len(records[0].cells))
        # Of a long run of comments, only the first is quoted and only the last can be the header.
        n_comments = next((i for i, record in enumerate(records) if not record.is_comment), 0)
        del records[1 : max(n_comments - 1, 1)]
        return delimiter, records

    def _records(self) -> Iterator[Record]:
        """Those below the header, blank ones included."""
        with self._open() as file:
            yield from self._parse(self._lines(file, self._n_above), self._delimiter, self._n_above)

    @cached_property
    def _keeps_blank_rows(self) -> bool:
        return self.options.every_row and has_gaps(self._records())

    def _is_row(self, cells: Sequence[str]) -> bool:
        if any(cells) or self._width == 1:
            return True
        return len(cells) == self._width and self._keeps_blank_rows

    def _copy_rows(self) -> None:
        """Write the rows of data as UTF-8, less the blank ones. Arrow then needs no Python."""
        blank = re.compile(rf'\n(?:[ \t{re.escape(self._delimiter)}]|"")+(?=\n)')

        def kept(line: re.Match[str]) -> str:
            if self._is_row([""] * (1 + line[0].count(self._delimiter))):
                return line[0]
            self._n_blank += self._delimiter in line[0]
            return ""

        with self._open() as file, self._copy.open("w", encoding="utf-8", newline="") as copy:
            # Each block starts at a line, and a newline is put before it for the pattern to find.
            start = next(self._lines(file, self._n_above), "")
            blocks = iter(lambda: file.read(2**20) + file.readline(MAX_LINE), "")
            ending = ""
            for block in chain([start], blocks):
                if len(block) - block.rfind("\n", 0, -1) > MAX_LINE:  # only its last line can be
                    self._refuse_long_line()
                self._has_quotes |= '"' in block and self.options.quotes is not False
                whole_lines = block.removesuffix("\n")
                block = blank.sub(kept, f"\n{whole_lines}\n")[1:]
                # Empty lines are missing cells in a table of one column, but not at its end.
                if body := block.rstrip("\n"):
                    copy.write(ending + body)
                    ending = ""
                ending += block[len(body) :]
            copy.write(ending[:1] if copy.tell() else "")

    def _refuse_long_line(self) -> None:
        with self._open() as file:
            deque(self._lines(file, 0), maxlen=0)

    def blocks(self, positions: Sequence[int], n_rows: int | None) -> Iterator[CellBlock]:
        if self._width > _WIDE and not self._has_quotes:
            return read_ahead(self._grids(n_rows))
        return column_blocks(self, self._arrays, positions, n_rows)

    def _grids(self, n_rows: int | None) -> Iterator[CellBlock]:
        with self._copy.open(encoding="utf-8") as file:
            lines = islice(filter(None, (line.rstrip("\n") for line in file)), n_rows)
            while some := list(islice(lines, batch_rows(16 * self._width))):
                rows = pc.split_pattern(to_arrow(some), self._delimiter)
                if rows.value_lengths().unique().to_pylist() != [self._width]:
                    self._refuse_faults()
                    raise ValueError(f"{self.name} has a line of invisible characters. Remove it.")
                yield GridCells(rows.flatten(), self._width)

    def _arrays(self, positions: Sequence[int]) -> Iterator[Sequence[Any]]:
        if self._copy.stat().st_size == 0:
            return
        names = [str(position) for position in range(self._width)]
        # Any column may hold the quote that swallows lines.
        wanted = names if self._unchecked else [names[position] for position in positions]
        reading = pyarrow.csv.ReadOptions(column_names=names, block_size=MAX_LINE)
        parsing = pyarrow.csv.ParseOptions(
            delimiter=self._delimiter,
            quote_char=self._has_quotes and '"',
            newlines_in_values=self._has_quotes,
            ignore_empty_lines=len(names) > 1,
        )
        converting = pyarrow.csv.ConvertOptions(
            column_types=dict.fromkeys(wanted, pa.string()),
            include_columns=wanted,
            null_values=[""],
            strings_can_be_null=True,
            check_utf8=False,
        )
        remedy = f"Check its quotes and delimiters, and that no row is over {MAX_LINE:,} bytes."
        with explained(self.name, "CSV", remedy):
            try:
                source = open_for_arrow(self._copy)
                with pyarrow.csv.open_csv(source, reading, parsing, converting) as reader:
                    for batch in reader:
                        arrays = batch.columns
                        if self._unchecked and any(map(_holds_newline, arrays)):
                            self._refuse_faults()
                        yield [arrays[p] for p in positions] if wanted is names else arrays
            except pa.ArrowInvalid:
                self._refuse_faults()
                raise
        self._unchecked = False

    def locate(self, row: int) -> str:
        rows = (record for record in self._records() if self._is_row(record.cells))
        return f"line {next(islice(rows, row, None)).line}"

    def _refuse_faults(self) -> None:
        """Name the first line that is not one row of the table."""
        width = self._width
        with self._open() as file:
            lines = self._lines(file, self._n_above)
            for record in self._records():
                own = list(islice(lines, 1 + record.last_line - record.line))
                if len(own) > 1 and self.options.quotes is None and self._swallows(own, record):
                    raise self._stray_quote(record.line, f"that runs on to line {record.last_line}")
                if len(record.cells) != width and any(record.cells):
                    raise ValueError(
                        f"{self.name}, line {record.line} has {len(record.cells)} field(s) where "
                        f"the table has {width}. Correct or remove that line, save a second table "
                        f"in a file of its own, or pass {self.options.spell('delimiter')} if "
                        f"{self._delimiter!r} is not the separator."
                    )
        self._unchecked = False

    @cached_property
    def _usual_cells(self) -> list[set[str]]:
        """Of each column, in the first rows."""
        rows = [cells for cells in self._head if len(cells) == self._width]
        return [{cells[place] for cells in rows} for place in range(self._width)]

    def _swallows(self, lines: list[str], record: Record) -> bool:
        """Whether a record's lines are badly quoted, or its quoted text holds the cells of rows."""
        if _badly_quoted(lines, self._delimiter):
            return True
        rows = [line.split(self._delimiter) for line in lines if line.strip()]
        if any(len(cells) != self._width for cells in (*rows, record.cells)):
            return False
        quoted = next((p for p, cell in enumerate(rows[0]) if cell.count('"') % 2), 0)
        places = range(self._width)
        inside = [(rows[0], place) for place in places[quoted + 1 :]]
        inside += [(row, place) for row in rows[1:-1] for place in places if place != quoted]
        inside += [(rows[-1], place) for place in places[:quoted]]
        fits = False
        for row, place in inside:
            cell = row[place].strip('" \n')
            usual = kind_of(record.cells[place])
            if kind_of(cell) is not Kind.CATEGORY:
                fits |= kind_of(cell) is usual is not Kind.EMPTY
            elif usual in (Kind.CATEGORY, Kind.EMPTY):
                fits |= cell in self._usual_cells[place] or cell == record.cells[place]
            else:
                return False  # words, where a row has a number or a date
        return fits

    def _stray_quote(self, line: int, extent: str) -> ValueError:
        return ValueError(
            f'{self.name}, line {line} has a cell that starts with a quote (") {extent}, which '
            "would swallow the rows between. Remove the quote, or pass "
            f"{self.options.spell('quotes', False)} to read quotes as ordinary characters. If the "
            f"cell does span lines, pass {self.options.spell('quotes', True)}."
        )


def _badly_quoted(lines: list[str], delimiter: str) -> bool:
    """Whether a record has a quote that is never closed, or is closed in the middle of a cell."""
    try:
        next(csv.reader(lines, delimiter=delimiter, strict=True))
    except csv.Error:
        return True
    return False


def _holds_newline(array: Any) -> bool:
    return b"\n" in bytes(array.buffers()[2] or b"")


@contextmanager
def open_csv(path: Path, options: ReadOptions) -> Iterator[Table]:
    csv.field_size_limit(MAX_LINE)
    with scratch_folder() as folder:
        with decoding(path, options):
            table = _CsvTable(path, folder / "rows.csv", options)
        yield table
