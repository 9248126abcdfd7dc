"""The cells of a workbook's sheet, as text. Every private name of openpyxl's is in this file."""

import datetime
import re
import warnings
import zipfile
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import openpyxl
from openpyxl.worksheet._reader import FORMULA_TAG, WorkSheetParser

from orthogon._utils._names import abbreviate, fold_name
from orthogon.data._options import ReadOptions, check_expansion
from orthogon.data._text import spell

_EXCEL_ROWS = 2**20

# What Excel writes for a control character, and for an underscore that could be taken for one.
_ESCAPE = re.compile(r"_x(00[01][0-9A-F]|005F)_")

_STRICT = b"purl.oclc.org/ooxml"
_AWAITS_CALCULATION = re.compile(rb'fullCalcOnLoad="(1|true)"')


class Sheet(NamedTuple):
    title: str
    others: list[str]  # the titles of the workbook's other sheets
    rows: list[list[str]]  # without their trailing empty cells
    uncalculated: dict[int, list[int]]  # by column, the rows of formulas with no value; from 0


def read_sheet(path: Path, options: ReadOptions) -> Sheet:
    # openpyxl warns of styles and the like.
    with path.open("rb") as file, warnings.catch_warnings(action="ignore"):
        with _explained(path), zipfile.ZipFile(file) as archive:
            size = sum(member.file_size for member in archive.infolist())
        check_expansion(path, size)
        with _explained(path), zipfile.ZipFile(file) as archive:
            names = (name for name in archive.namelist() if name.endswith("workbook.xml"))
            settings = b"".join(map(archive.read, names))
        if _STRICT in settings:
            raise ValueError(
                f"{path} is a Strict Open XML workbook, which is not read. Save it again as an "
                "ordinary Excel Workbook (.xlsx)."
            )
        with _explained(path):
            book = openpyxl.load_workbook(file, read_only=True, data_only=True)
        with closing(book):
            sheet = _choose(path, book.worksheets, options)
            with _explained(path):
                source = sheet._get_source()
            with source:
                parser = _Parser(source, sheet, book)
                rows = _read(path, parser, options.decimal)
    others = [own.title for own in book.worksheets if own is not sheet]
    uncalculated = parser.uncalculated(awaited=_AWAITS_CALCULATION.search(settings) is not None)
    _fill_merged(path, rows, parser.merged_cells.mergeCell if parser.merged_cells else ())
    return Sheet(sheet.title, others, rows, uncalculated)


@contextmanager
def _explained(path: Path) -> Iterator[None]:
    """openpyxl lets the errors of zipfile, XML and its own checks through."""
    try:
        yield
    except Exception as error:
        raise ValueError(
            f"Cannot read {path} as a workbook ({error}). Save it again as .xlsx, with no password."
        ) from error


def _choose(path: Path, sheets: Sequence[Any], options: ReadOptions) -> Any:
    """The sheet of that name or number, or else the first visible one."""
    wanted = options.sheet
    if wanted is None:
        found = [sheet for sheet in sheets if sheet.sheet_state == "visible"]
    else:
        found = [sheet for sheet in sheets if fold_name(sheet.title) == fold_name(wanted)]
        found += [sheet for number, sheet in enumerate(sheets, 1) if str(number) == wanted]
    if found:
        return found[0]
    if not sheets:
        raise ValueError(f"{path} has no sheet of cells. Save the table in one.")
    titles = abbreviate([sheet.title for sheet in sheets])
    if wanted is None:
        raise ValueError(
            f"{path} hides its sheets, {titles}. Name one with {options.spell('sheet')}."
        )
    raise ValueError(f"{path} has no sheet {wanted!r}. It has {titles}.")


class _Parser(WorkSheetParser):  # type: ignore[misc]
    """openpyxl's streaming sheets show neither merged ranges, nor which values are formulas'."""

    def __init__(self, source: Any, sheet: Any, book: Any) -> None:
        formats = book._date_formats, book._timedelta_formats
        super().__init__(source, sheet._shared_strings, True, book.epoch, *formats)
        self._empty: defaultdict[int, list[int]] = defaultdict(list)
        self._zero: defaultdict[int, list[int]] = defaultdict(list)
        self._calculated: set[int] = set()

    def parse_cell(self, element: Any) -> dict[str, Any]:
        cell: dict[str, Any] = super().parse_cell(element)
        if element.find(FORMULA_TAG) is None:
            return cell
        column = cell["column"] - 1
        if cell["value"] is None and element.get("t") != "str":  # which is a result of ""
            self._empty[column].append(cell["row"] - 1)
            cell["value"] = 0  # so that its row does not pass for blank
        elif element.findtext("{*}v") == "0":
            self._zero[column].append(cell["row"] - 1)
        else:
            self._calculated.add(column)
        return cell

    def uncalculated(self, awaited: bool) -> dict[int, list[int]]:
        """XlsxWriter stores a zero for each formula, and asks for a calculation on opening."""
        zeros = {c: rows for c, rows in self._zero.items() if awaited and c not in self._calculated}
        return zeros | self._empty


def _read(path: Path, parser: _Parser, decimal: str | None) -> list[list[str]]:
    source = parser.parse()
    rows = list[list[str]]()
    size = 0
    while True:
        with _explained(path):
            number, found = next(source, (0, None))
        if found is None:
            return rows
        if number > _EXCEL_ROWS:
            raise ValueError(
                f"{path} goes on past row {_EXCEL_ROWS:,}, the last that Excel has. Save it as "
                ".csv or .parquet."
            )
        texts = {c["column"]: text for c in found if (text := _text(c["value"], decimal))}
        if not texts or number <= len(rows):
            continue
        rows += ([] for _ in range(number - 1 - len(rows)))
        rows.append([texts.get(column, "") for column in range(1, max(texts) + 1)])
        # A workbook stores a text once, however many cells have it.
        size += 8 * len(rows[-1]) + sum(map(len, texts.values()))
        check_expansion(path, size)


def _text(value: object, decimal: str | None) -> str:
    if value is None:
        return ""
    if isinstance(value, str) and "_x" in value:
        value = _ESCAPE.sub(lambda code: chr(int(code[1], 16)), value)
    if isinstance(value, str) and "\r" in value:
        value = value.replace("\r\n", "\n").replace("\r", "\n")  # as in a text file
    if isinstance(value, datetime.datetime) and value.time() == datetime.time():
        value = value.date()  # a sheet has no type for a date alone
    text = spell(value)
    is_number = isinstance(value, float | datetime.timedelta)
    return text.replace(".", decimal or ".") if is_number else text


def _fill_merged(path: Path, rows: list[list[str]], ranges: Sequence[Any]) -> None:
    """Give each row of a range its value. A row with nothing of its own only adds height."""
    is_one_column = max(map(len, rows), default=0) == 1
    size = 0
    for merged in ranges:
        column = merged.min_col - 1
        first, *others = rows[merged.min_row - 1 : merged.max_row] or [[]]
        if column >= len(first):
            continue
        size += len(others) * (8 * merged.min_col + len(first[column]))
        check_expansion(path, size)
        for row in others:
            if row or is_one_column:
                row += [""] * (merged.min_col - len(row))
                row[column] = first[column]
