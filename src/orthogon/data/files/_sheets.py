"""A sheet of an Excel workbook, as rows of text that are laid out like those of a CSV file."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from openpyxl.utils import get_column_letter

from orthogon._utils._names import abbreviate
from orthogon.data._options import ReadOptions, check_expansion
from orthogon.data._suspects import is_summary_word
from orthogon.data._table import CellBlock, Table, batch_rows
from orthogon.data.files._arrow import GridCells, to_arrow
from orthogon.data.files._layout import HEAD_ROWS, Record, find_layout, has_gaps, named_columns
from orthogon.data.files._workbook import read_sheet


class _SheetTable(Table):
    def __init__(
        self,
        name: str,
        records: list[Record],
        uncalculated: dict[int, list[int]],
        options: ReadOptions,
    ) -> None:
        records = records[options.skip_lines or 0 :]
        head = [record for record in records if any(record.cells)]
        layout = find_layout(name, head[:HEAD_ROWS], options, "row")
        rows = [record for record in records if layout.n_above < record.line <= head[-1].line]
        self._rows = rows
        if len(layout.names) > 1 and not (options.every_row and has_gaps(rows)):
            self._rows = [record for record in rows if any(record.cells)]
        notes = layout.with_blank_rows(len(rows) - len(self._rows))
        super().__init__(name, named_columns(name, layout.names), len(self._rows), options, notes)
        # A title's formulas do not matter, nor do those of the totals.
        lines = {record.line for record in self._rows}
        lines -= {r.line for r in self._rows[-3:] if any(map(is_summary_word, r.cells))}
        lines.update(record.line for record in head if record.cells == layout.names)
        self._uncalculated = {
            position: line
            for position, places in uncalculated.items()
            if (line := min(lines.intersection(place + 1 for place in places), default=0))
        }

    def blocks(self, positions: Sequence[int], n_rows: int | None) -> Iterator[CellBlock]:
        lacking = self._uncalculated.keys() & positions
        if lacking and (lacking := lacking - {column.position for column in self.excluded}):
            cell = f"{get_column_letter(min(lacking) + 1)}{self._uncalculated[min(lacking)]}"
            raise ValueError(
                f"{self.name}, cell {cell} has a formula that was never calculated. Open the "
                "workbook in a spreadsheet program, recalculate it, and save it."
            )
        rows = self._rows[:n_rows]
        step = batch_rows(len(self.columns))
        for start in range(0, len(rows), step):
            cells = [cell for record in rows[start : start + step] for cell in record.cells]
            yield GridCells(to_arrow(cells), len(self.columns))

    def locate(self, row: int) -> str:
        return f"row {self._rows[row].line}"


@contextmanager
def open_sheet(path: Path, options: ReadOptions) -> Iterator[Table]:
    title, others, rows, uncalculated = read_sheet(path, options)
    width = max(map(len, rows), default=0)
    check_expansion(path, 8 * width * len(rows))
    records = [Record(n, n, row + [""] * (width - len(row))) for n, row in enumerate(rows, 1)]
    name = str(path)
    if others and options.sheet is None:  # every message then shows it, in case it is the wrong one
        name += f" (sheet {title!r}; {options.spell('sheet')} can choose {abbreviate(others, 5)})"
    yield _SheetTable(name, records, uncalculated, options)
