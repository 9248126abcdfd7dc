"""A sheet of an Excel workbook, as rows of text that are laid out like those of a CSV file."""

import datetime
import warnings
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import openpyxl

from orthogon._utils._names import abbreviate, fold_name
from orthogon.data._options import ReadOptions, check_expansion
from orthogon.data._table import CellBlock, Table, batch_rows
from orthogon.data._text import spell
from orthogon.data.files._arrow import GridCells, to_arrow
from orthogon.data.files._layout import HEAD_ROWS, Record, find_layout, has_gaps, named_columns

_EXCEL_ROWS = 2**20


class _SheetTable(Table):
    def __init__(self, name: str, records: list[Record], options: ReadOptions) -> None:
        records = records[options.skip_lines or 0 :]
        head = [record for record in records if any(record.cells)]
        layout = find_layout(name, head[:HEAD_ROWS], options, "row")
        rows = [record for record in records if layout.n_above < record.line <= head[-1].line]
        self._rows = rows
        if len(layout.names) > 1 and not (options.every_row and has_gaps(rows)):
            self._rows = [record for record in rows if any(record.cells)]
        notes = layout.with_blank_rows(len(rows) - len(self._rows))
        super().__init__(name, named_columns(name, layout.names), len(self._rows), options, notes)

    def blocks(self, positions: Sequence[int], n_rows: int | None) -> Iterator[CellBlock]:
        rows = self._rows[:n_rows]
        step = batch_rows(len(self.columns))
        for start in range(0, len(rows), step):
            cells = [cell for record in rows[start : start + step] for cell in record.cells]
            yield GridCells(to_arrow(cells), len(self.columns))

    def locate(self, row: int) -> str:
        return f"row {self._rows[row].line}"


@contextmanager
def open_sheet(path: Path, options: ReadOptions) -> Iterator[Table]:
    # openpyxl warns of styles and the like.
    with path.open("rb") as file, warnings.catch_warnings(action="ignore"):
        with _explained(path), zipfile.ZipFile(file) as archive:
            size = sum(member.file_size for member in archive.infolist())
        check_expansion(path, size)
        with _explained(path):
            book = openpyxl.load_workbook(file, read_only=True, data_only=True)
        with closing(book):
            sheet, others = _choose(path, book.worksheets, options.sheet)
            rows = _read(path, sheet, options.decimal)
    width = max(map(len, rows), default=0)
    check_expansion(path, 8 * width * len(rows))
    records = [Record(n, n, row + [""] * (width - len(row))) for n, row in enumerate(rows, 1)]
    name = str(path)
    if others and options.sheet is None:  # every message then shows it, in case it is the wrong one
        name += (
            f" (sheet {sheet.title!r}; {options.spell('sheet')} can choose {abbreviate(others, 5)})"
        )
    yield _SheetTable(name, records, options)


@contextmanager
def _explained(path: Path) -> Iterator[None]:
    """openpyxl lets the errors of zipfile, XML and its own checks through."""
    try:
        yield
    except Exception as error:
        raise ValueError(
            f"Cannot read {path} as a workbook ({error}). Save it again as .xlsx, with no password."
        ) from error


def _choose(path: Path, sheets: Sequence[Any], wanted: str | None) -> tuple[Any, list[str]]:
    """The sheet of that name or number, or else the first visible one; and the others' names."""
    titles = [sheet.title for sheet in sheets]
    if wanted is None:
        found = [sheet for sheet in sheets if sheet.sheet_state == "visible"]
    else:
        found = [sheet for sheet in sheets if fold_name(sheet.title) == fold_name(wanted)]
        found += [sheet for number, sheet in enumerate(sheets, 1) if str(number) == wanted]
    if not found:
        raise ValueError(
            f"{path} has no sheet {wanted or 'on show'!r}. It has {abbreviate(titles)}."
        )
    return found[0], [title for title in titles if title != found[0].title]


def _read(path: Path, sheet: Any, decimal: str | None) -> list[list[str]]:
    sheet.reset_dimensions()  # which some programs write wrongly
    source = sheet.iter_rows(values_only=True)
    rows = list[list[str]]()
    size = 0
    while True:
        with _explained(path):
            if (values := next(source, None)) is None:
                break
        if len(rows) == _EXCEL_ROWS:
            raise ValueError(
                f"{path} goes on past row {_EXCEL_ROWS:,}, the last that Excel has. Save it as "
                ".csv or .parquet."
            )
        cells = [_text(value, decimal) for value in values]
        rows.append(cells)
        while cells and not cells[-1]:
            cells.pop()
        # A workbook stores a text once, however many cells have it.
        if cells:
            size += 8 * len(cells) + sum(map(len, cells))
            check_expansion(path, size)
    while rows and not rows[-1]:
        rows.pop()
    return rows


def _text(value: object, decimal: str | None) -> str:
    if isinstance(value, datetime.datetime) and value.time() == datetime.time():
        value = value.date()  # a sheet has no type for a date alone
    text = spell(value)
    is_number = isinstance(value, float | datetime.timedelta)
    return text.replace(".", decimal or ".") if is_number else text
