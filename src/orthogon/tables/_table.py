"""What a source of rows provides: named columns, streamed any number of times."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple, Protocol, TypeVar

import numpy as np
from numpy.typing import NDArray

from orthogon._utils._names import match_each, match_names
from orthogon.tables._cells import Cells, Typed, from_array
from orthogon.tables._columns import Column, Kind, Notation

_Item = TypeVar("_Item")

# Cells in a batch: 8 MiB of numbers.
BATCH_CELLS = 2**20


def batch_rows(n_columns: int) -> int:
    return 1 + BATCH_CELLS // max(n_columns, 16)


class Batch(ABC):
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


class ArrayBatch(Batch):
    """A matrix of real numbers, and then any other columns."""

    def __init__(self, matrix: NDArray[Any], others: dict[int, Cells] | None = None) -> None:
        self._matrix, self._others, self.n_rows = matrix, others or {}, len(matrix)

    def cells(self, position: int) -> Cells:
        if position in self._others:
            return self._others[position]
        return from_array(self._matrix[:, position])

    def plain(
        self, positions: Sequence[int], decimal: str | None
    ) -> tuple[NDArray[Any], list[int]]:
        taken, rest = np.array(positions, np.intp), []
        others = np.flatnonzero(taken >= self._matrix.shape[1]).tolist()
        if len(others) == len(positions):
            matrix = np.empty((self.n_rows, len(positions)), order="F")
        else:
            whole = np.array_equal(taken, np.arange(self._matrix.shape[1]))
            matrix = self._matrix if whole else self._matrix.take(taken, axis=1, mode="clip")
            matrix = matrix.astype("f4" if matrix.dtype.char in "ef" and not others else "f8")
        for place in others:
            cells = self._others[positions[place]]
            if isinstance(cells, Typed) and cells.kind is Kind.NUMBER:
                matrix[:, place] = cells.numbers()
            else:
                rest.append(place)
        return matrix, rest


class Remedies(NamedTuple):
    """What a message may advise, in the user's own terms. An empty one is not available."""

    skip_rows: str = "drop such rows"
    leave_out: str = "drop the column"
    as_categories: str = "give the column a categorical dtype"
    decimal: str = "convert the column to numbers"
    date_order: str = "convert the column to dates"
    task: str = "make the task {task}"
    no_columns: str = "Give it columns whose values describe the rows."


def either(*remedies: str) -> str:
    """A sentence that offers those remedies which are available."""
    *first, last = filter(None, remedies)
    sentence = ", ".join([*first, "or " * bool(first) + last])
    return f"{sentence[0].upper()}{sentence[1:]}."


class Track(Protocol):
    """Shows progress. An item counts for `size(item)` of `total`, which may be unknown."""

    def __call__(
        self, label: str, items: Iterable[_Item], total: int | None, size: Callable[[_Item], int]
    ) -> Iterable[_Item]: ...


class Table(ABC):
    """Base class of the files and frames. It finds cells, and does not interpret them."""

    notation = Notation()
    remedies = Remedies()
    skip_bad_rows = False  # whether a row that cannot be used is left out, and not an error
    points_may_group = False  # whether it comes from where 1.756 is a whole number

    def __init__(self, name: str, columns: list[Column], n_rows: int | None) -> None:
        self.name, self.columns = name, columns
        self.n_rows = n_rows  # a survey counts them, and may leave out the last
        self.n_skipped = 0  # bad rows in the latest pass
        self.notes: list[str] = []  # whatever in the source is not part of the table
        self.track: Track = lambda label, items, total, size: items

    @abstractmethod
    def batches(self, positions: Sequence[int], n_rows: int | None) -> Iterator[Batch]:
        """The first `n_rows` rows, or all. Only the columns at `positions` need be there."""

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

    def stream(self, label: str, columns: Iterable[Column]) -> Iterable[Batch]:
        batches = self.batches(sorted({column.position for column in columns}), self.n_rows)
        return self.track(label, batches, self.n_rows, lambda batch: batch.n_rows)
