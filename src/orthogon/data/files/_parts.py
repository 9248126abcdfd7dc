"""A folder of Parquet parts, as Spark, Hive and Dask write it."""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import numpy as np
from numpy.typing import NDArray

from orthogon._utils._names import abbreviate
from orthogon.data._cells import Cells, Texts
from orthogon.data._columns import Column
from orthogon.data._options import ReadOptions, check_expansion
from orthogon.data._table import CellBlock, Table
from orthogon.data.files._columnar import open_parquet, parquet_table

_PART_SUFFIXES = (".parquet", ".pq", "")

# Such a folder also holds parts that have been deleted, which only its log tells apart.
_LOGS = {"_delta_log": "Delta Lake", ".hoodie": "Hudi", "metadata/*.metadata.json": "Iceberg"}

_NO_VALUE = "__HIVE_DEFAULT_PARTITION__"


def _find_parts(folder: Path) -> list[Path]:
    """In the order of their names, with part 10 after part 9."""
    for pattern, name in _LOGS.items():
        if any(folder.glob(pattern)):
            raise ValueError(
                f"{folder} is a table of {name}'s, whose log is not read. Write its rows to a "
                "folder of plain Parquet."
            )
    parts = []
    for parent, folders, names in os.walk(folder):
        folders[:] = [name for name in folders if "=" in name or name[0] not in "._"]
        paths = (Path(parent, name) for name in names if name[0] not in "._")
        parts += [path for path in paths if path.suffix.lower() in _PART_SUFFIXES]
    parts = [path for path in parts if path.suffix or _is_parquet(path)]
    if not parts:
        raise ValueError(f"{folder} is a folder with no Parquet parts. Name a file in it.")

    def in_order(path: Path) -> list[object]:
        pieces = re.split(r"([0-9]+)", path.as_posix())
        return [int(piece) if place % 2 else piece for place, piece in enumerate(pieces)]

    return sorted(parts, key=lambda path: (in_order(path), path))


def _is_parquet(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(4) == b"PAR1"


def _partition(folder: Path, part: Path) -> dict[str, str]:
    """The cells that the names of its folders give, as in year=2024."""
    pairs = (name.split("=", 1) for name in part.relative_to(folder).parts[:-1] if "=" in name)
    return {unquote(key): "" if value == _NO_VALUE else unquote(value) for key, value in pairs}


class _PartsTable(Table):
    """One part is open at a time. The parts may have their columns in any order."""

    def __init__(self, folder: Path, options: ReadOptions) -> None:
        self._folder = folder
        self._parts = _find_parts(folder)
        self._sizes = []
        columns: dict[str, Column] = {}
        unpacked = packed = 0
        for part in self._parts:
            with open_parquet(part, ReadOptions()) as table:
                own = {column.name: column for column in table.columns}
                self._sizes.append(table.n_rows or 0)
                unpacked += table.unpacked_size
            if len(own) < len(table.columns):
                raise ValueError(f"{part} has two columns of one name. Rename one.")
            packed += part.stat().st_size
            check_expansion(folder, unpacked, packed)
            for name in _partition(folder, part):
                own.setdefault(name, Column(0, name))
            if columns and (odd := sorted(own.keys() ^ columns.keys())):
                raise ValueError(
                    f"{part} and {self._parts[0]} differ in the columns {abbreviate(odd)}. A "
                    "folder is one table, so name one file, or give every part the same columns."
                )
            columns = columns or own
        placed = [column._replace(position=place) for place, column in enumerate(columns.values())]
        super().__init__(str(folder), placed, sum(self._sizes), options)

    def blocks(self, positions: Sequence[int], n_rows: int | None) -> Iterator[CellBlock]:
        left = sum(self._sizes) if n_rows is None else n_rows
        names = {position: self.columns[position].name for position in positions}
        for part, size in zip(self._parts, self._sizes, strict=True):
            if left <= 0:
                return
            with parquet_table(part, ReadOptions(listener=self.listener)) as table:
                stored = {column.name: column.position for column in table.columns}
                places = {p: stored[name] for p, name in names.items() if name in stored}
                partition = _partition(self._folder, part)
                constants = {p: partition[name] for p, name in names.items() if p not in places}
                for block in table.blocks(sorted(places.values()), left):
                    yield _PartCells(block, places, constants)
            left -= size

    def locate(self, row: int) -> str:
        ends = np.cumsum(self._sizes)
        index = int(ends.searchsorted(row, "right"))
        name = self._parts[index].relative_to(self._folder)
        return f"row {row + 1 - ends[index] + self._sizes[index]} of {name}"


class _PartCells(CellBlock):
    def __init__(self, block: CellBlock, places: dict[int, int], constants: dict[int, str]) -> None:
        self.n_rows = block.n_rows
        self._block = block
        self._places = places
        self._constants = constants

    def cells(self, position: int) -> Cells:
        if position in self._places:
            return self._block.cells(self._places[position])
        return Texts(np.zeros(self.n_rows, np.intp), [self._constants[position].strip()])

    def plain(
        self, positions: Sequence[int], decimal: str | None
    ) -> tuple[NDArray[Any], list[int]]:
        stored = [place for place, position in enumerate(positions) if position in self._places]
        found, rest = self._block.plain([self._places[positions[p]] for p in stored], decimal)
        matrix = np.empty((self.n_rows, len(positions)), order="F")
        matrix[:, stored] = found
        filled = set(stored) - {stored[place] for place in rest}
        return matrix, [place for place in range(len(positions)) if place not in filled]


@contextmanager
def open_parts(folder: Path, options: ReadOptions) -> Iterator[Table]:
    yield _PartsTable(folder, options)
