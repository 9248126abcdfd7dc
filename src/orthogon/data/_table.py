"""What a source of rows provides: named columns, streamed any number of times."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from orthogon._utils._names import match_each, match_names
from orthogon.data._cells import Cells, Typed, from_array
from orthogon.data._columns import Column, Kind
from orthogon.data._listener import Remedies
from orthogon.data._options import ReadOptions

# Cells in a block: 8 MiB of numbers.
BATCH_CELLS = 2**20


def batch_rows(n_columns: int) -> int:
    return 1 + BATCH_CELLS // max(n_columns, 16)


class CellBlock(ABC):
    """Consecutive rows. Columns are addressed by their position in the table."""

    n_rows: int

    @abstractmethod
    def cells(self, position: int) -> Cells: ...

    @abstractmethod
    def plain(
        self, positions: Sequence[int], decimal: str | None
    ) -> tuple[NDArray[Any], list[int]]:
        """The fast path: a new matrix of these columns as numbers, with NaN where one is missing.

        The list has the places in `positions` that were not filled in, and need `cells`.
        """


class ArrayCells(CellBlock):
    """A matrix of real numbers, and then any other columns."""

    def __init__(self, matrix: NDArray[Any], others: dict[int, Cells] | None = None) -> None:
        self._matrix = matrix
        self._others = others or {}
        self.n_rows = len(matrix)

    def cells(self, position: int) -> Cells:
        if position in self._others:
            return self._others[position]
        return from_array(self._matrix[:, position])

    def plain(
        self, positions: Sequence[int], decimal: str | None
    ) -> tuple[NDArray[Any], list[int]]:
        taken = np.array(positions, np.intp)
        others = np.flatnonzero(taken >= self._matrix.shape[1]).tolist()
        if len(others) == len(positions):
            matrix = np.empty((self.n_rows, len(positions)), order="F")
        else:
            whole = np.array_equal(taken, np.arange(self._matrix.shape[1]))
            matrix = self._matrix if whole else self._matrix.take(taken, axis=1, mode="clip")
            matrix = matrix.astype("f4" if matrix.dtype.char in "ef" and not others else "f8")
        rest = []
        for place in others:
            cells = self._others[positions[place]]
            if isinstance(cells, Typed) and cells.kind is Kind.NUMBER:
                matrix[:, place] = cells.numbers()
            else:
                rest.append(place)
        return matrix, rest


class Table(ABC):
    """Base class of the files and frames. It finds cells, and does not interpret them."""

    is_file = True
    is_array = False  # whose columns are only numbered
    is_delimited = False
    points_may_group = False  # whether it comes from where 1.756 is a whole number

    def __init__(
        self,
        name: str,
        columns: Sequence[Column],
        n_rows: int | None,
        options: ReadOptions,
        notes: Sequence[str] = (),
    ) -> None:
        """`n_rows` is None if only a pass can tell. `notes` say what is not part of the table."""
        self.name = name
        self.n_rows = n_rows
        self.options = options
        self.listener = options.listener
        self.notes = tuple(notes)
        self.columns = as_categories(columns, options.categorical or (), name)

    @abstractmethod
    def blocks(self, positions: Sequence[int], n_rows: int | None) -> Iterator[CellBlock]:
        """The first `n_rows` rows, or all. Only the columns at `positions` need be there."""

    @property
    def remedies(self) -> Remedies:
        return self.options.remedies if self.is_file else Remedies()

    @property
    def excluded(self) -> list[Column]:
        return self.find_all(self.options.exclude or ())

    def locate(self, row: int) -> str:
        """Where a row, counted from 0, is in the terms of the source."""
        return f"row {row}"

    def find(self, name: str) -> Column:
        """The column with this name; or else the only one that has it but for spaces and case."""
        return self.find_all([name])[0]

    def find_all(self, names: Sequence[str]) -> list[Column]:
        found = match_names(names, [column.name for column in self.columns], self.name)
        return [self.columns[position] for position in found]

    def find_each(self, names: Sequence[str]) -> list[Column]:
        """As `find_all`, but one column cannot stand for two names, such as both x and X."""
        found = match_each(names, [column.name for column in self.columns], self.name)
        return [self.columns[position] for position in found]

    def stream(
        self, label: str | None, columns: Iterable[Column], n_rows: int | None
    ) -> Iterable[CellBlock]:
        """The blocks that have these columns, with a progress bar if there is a label."""
        blocks = self.blocks(sorted({column.position for column in columns}), n_rows)
        if label is None:
            return blocks
        return self.listener.track(label, blocks, n_rows, lambda block: block.n_rows)


def as_categories(
    columns: Sequence[Column], keys: Sequence[str | int], owner: str
) -> tuple[Column, ...]:
    """The columns, of which those with these names or places are declared to be categories."""
    declared = list(columns)
    for key in keys:
        if isinstance(key, str):
            (key,) = match_names([key], [column.name for column in columns], owner)
        elif not 0 <= key < len(columns):
            raise ValueError(f"categorical has {key}, but {owner} has {len(columns)} columns.")
        declared[key] = columns[key]._replace(kind=Kind.CATEGORY)
    return tuple(declared)
