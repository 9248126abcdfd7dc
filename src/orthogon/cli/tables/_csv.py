"""Delimited text. DuckDB detects the dialect; this file keeps its guesses from losing data."""

import csv
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory

import duckdb

from orthogon.cli.tables._sql import MAX_COLUMNS, SqlTable, connect, literal, path_literal
from orthogon.cli.tables._table import MAX_LINE, Column, ReadOptions, Table, check_width


@dataclass(frozen=True)
class _Layout:
    path: Path
    delimiter: str
    skip: int
    header: bool
    width: int

    def records(self) -> Iterator[tuple[int, list[str]]]:
        """Each record below the skipped lines that is not blank, with its first line's number."""
        with self.path.open(encoding="utf-8-sig", newline="") as file:
            reader = csv.reader(islice(file, self.skip, None), delimiter=self.delimiter)
            line = self.skip + 1
            for record in reader:
                cells = [cell.strip() for cell in record]
                if any(cells):
                    yield line, cells
                line = self.skip + reader.line_num + 1

    def query(self) -> str:
        names = [f"c{i}" for i in range(self.width)]
        columns = ", ".join(f"{name}: 'VARCHAR'" for name in names)
        return (
            f"FROM read_csv({path_literal(self.path)}, auto_detect = false, "
            f"hive_partitioning = false, columns = {{{columns}}}, skip = {self.skip}, "
            f"delim = {literal(self.delimiter)}, header = {self.header}, {_FIXED}, "
            f"buffer_size = {MAX_LINE}) "  # it holds several for each thread
            "WHERE CASE WHEN trim(c0) <> '' THEN true "
            f"ELSE trim(concat({', '.join(names)})) <> '' END"
        )


# Left to guess, DuckDB takes rows that begin with # for comments, and apostrophes for quotes.
_FIXED = """comment = '', quote = '"', escape = '"'"""


class _CsvTable(SqlTable):
    layout: _Layout

    def _describe_cell(self, row: int, column: Column) -> tuple[str, str]:
        line, cells = next(islice(self.layout.records(), row + self.layout.header, None))
        return f"line {line}", cells[column.position]


@contextmanager
def open_csv(path: Path, options: ReadOptions) -> Iterator[Table]:
    try:
        with _as_utf8(path, options.encoding) as text, connect(str(path)) as database:
            yield _open(str(path), text, database, options)
    except UnicodeError as error:
        raise ValueError(
            f"{path} is not {options.encoding or 'UTF-8'} text. Name its encoding, as in "
            "--encoding windows-1252 or --encoding utf-16."
        ) from error
    except csv.Error as error:
        raise ValueError(f"{path} is not readable as CSV ({error}). Check its quotes.") from error


@contextmanager
def _as_utf8(path: Path, encoding: str | None) -> Iterator[Path]:
    """A copy that DuckDB can read: in UTF-8, with one kind of line end, and blank lines empty."""
    with TemporaryDirectory(prefix="orthogon-") as folder:
        copy = Path(folder, "table.csv")
        try:
            source = path.open(encoding=encoding or "utf-8-sig")
        except LookupError:
            raise ValueError(f"--encoding {encoding} is unknown. Try windows-1252.") from None
        with source, copy.open("w", encoding="utf-8") as target:
            for number, line in enumerate(iter(partial(source.readline, MAX_LINE), ""), 1):
                if len(line) > MAX_COLUMNS:
                    _check_long_line(f"{path}, line {number}", line)
                target.write("\n" if line.isspace() else line)
        yield copy


def _check_long_line(name: str, line: str) -> None:
    """Before DuckDB sees it, which would try every dialect on it."""
    if len(line) == MAX_LINE:
        raise ValueError(
            f"{name} is past the limit of {MAX_LINE:,} characters. If the file is a table, save it "
            "as .npy or .parquet."
        )
    unquoted = "".join(line.split('"')[::2])
    check_width(name, 1 + max(map(unquoted.count, ",;\t|")), MAX_COLUMNS)


def _open(
    name: str, path: Path, database: duckdb.DuckDBPyConnection, options: ReadOptions
) -> Table:
    layout = _sniff(path, database, options)
    check_width(name, layout.width, MAX_COLUMNS)
    first = next(layout.records(), None)
    if first is None:
        raise ValueError(f"{name} has no rows of data.")
    if options.skip_lines is None:
        line = next((line for line, cells in layout.records() if not _is_title(cells, layout)), 1)
        if line > layout.skip + 1:
            layout = _sniff(
                path, database, replace(options, skip_lines=line - 1, delimiter=layout.delimiter)
            )
        if layout.skip and not layout.header and next(replace(layout, skip=0).records())[0] < line:
            raise ValueError(
                f"{name} has no header that matches the {layout.width} fields of line {line}. "
                f"If the lines above it are a title, pass --skip-lines {line - 1}. If the file is "
                "one column with decimal commas, pass --delimiter ';' --decimal ','."
            )
    else:  # DuckDB would take a blank line for the header
        layout = replace(layout, skip=first[0] - 1)
    cells = next(layout.records())[1]
    counting = [str(i) for i in range(layout.width)]
    if options.header is None and layout.width > 2 and cells in (counting, ["", *counting[:-1]]):
        layout = replace(layout, header=True)  # the names that pandas gives to an array's columns

    notes = [f"Skipped the {layout.skip} line(s) above the table."] if layout.skip else []
    if not layout.header:
        notes.append("Found no header, so the columns are numbered from 0.")
    names = (cells + [""] * layout.width)[: layout.width] if layout.header else counting
    try:
        table = _CsvTable(name, database, layout.query(), names, options, notes)
    except duckdb.Error:
        _refuse_ragged(name, layout)
        raise
    table.layout = layout
    return table


def _sniff(path: Path, database: duckdb.DuckDBPyConnection, options: ReadOptions) -> _Layout:
    def guess(delimiter: str | None, *, lenient: bool = False) -> _Layout:
        settings = [_FIXED, f"ignore_errors = {lenient}"]
        settings += [f"delim = {literal(delimiter)}"] if delimiter else []
        settings += [f"skip = {options.skip_lines}"] if options.skip_lines is not None else []
        settings += [f"header = {options.header}"] if options.header is not None else []
        if delimiter not in (None, ","):
            settings.append(f"decimal_separator = {literal(options.decimal)}")
        query = (
            "SELECT Delimiter, SkipRows, HasHeader, len(Columns) "
            f"FROM sniff_csv({path_literal(path)}, {', '.join(settings)})"
        )
        try:
            return _Layout(path, *database.execute(query).fetchall()[0])
        except duckdb.InvalidInputException:
            return _Layout(path, delimiter or ",", options.skip_lines or 0, True, 1)

    layout = guess(options.delimiter)
    if layout.width == 1:
        # One ragged row makes DuckDB see a single column. Find the dialect of the other rows, so
        # that reading then fails on that one.
        layout = guess(options.delimiter, lenient=True)
        widths = Counter(len(cells) for _, cells in islice(layout.records(), 100))
        return replace(layout, width=max(widths, key=widths.__getitem__, default=1))
    if options.delimiter is None and layout.delimiter == ",":
        # Decimal commas in every row look like delimiters too.
        return next((other for other in map(guess, ";\t") if other.width > 1), layout)
    return guess(layout.delimiter) if options.decimal == "," else layout


def _is_title(cells: list[str], layout: _Layout) -> bool:
    """A spreadsheet pads a title with delimiters, which makes it look like a header."""
    return layout.width > 1 and not any(cells[1:]) and any(map(str.isalpha, cells[0]))


def _refuse_ragged(name: str, layout: _Layout) -> None:
    for line, cells in layout.records():
        if len(cells) != layout.width:
            raise ValueError(
                f"{name}, line {line} has {len(cells)} field(s) where the table has "
                f"{layout.width}. Correct or remove that line, or pass --delimiter if "
                f"{layout.delimiter!r} is not the separator."
            )
