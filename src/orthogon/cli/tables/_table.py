"""What a table is, whatever file it comes from."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import Enum
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from orthogon._utils._names import match_names

# Cells in a chunk: 8 MiB of numbers.
CHUNK_CELLS = 2**20

# Bytes in a line of text, or in one cell of an array.
MAX_LINE = 2**21

# Past the first size, a compressed file may unpack to only so many times its own.
_FREELY_UNPACKED, _MOST_EXPANSION = 2**30, 100


@dataclass(frozen=True)
class ReadOptions:
    encoding: str | None = None
    decimal: str = "."
    delimiter: str | None = None
    skip_lines: int | None = None
    header: bool | None = None
    key: str | None = None
    categorical: list[str] | None = None
    skip_bad_rows: bool = False


class Kind(Enum):
    """What a column holds. The value is shown as the reason for leaving it out."""

    NUMBER = "numbers"
    TEXT = "text"
    EMPTY = "empty"
    INDEX = "an unnamed index"


@dataclass(frozen=True)
class Column:
    position: int
    name: str
    kind: Kind
    beside: bool = False  # another array of an .npz, used only when it is named


Cells = tuple[NDArray[Any], list[NDArray[np.object_]]]


class Chunk(NamedTuple):
    numbers: NDArray[Any]  # rows × the number columns asked for
    texts: list[NDArray[np.object_]]  # an array of str for each text column asked for
    rows: NDArray[np.int64]  # their places in the table, from 0

    def take(self, which: NDArray[Any] | slice) -> "Chunk":
        return Chunk(self.numbers[which], [text[which] for text in self.texts], self.rows[which])

    @staticmethod
    def join(chunks: Sequence["Chunk"]) -> "Chunk":
        numbers, texts, rows = zip(*chunks, strict=True)
        columns = [np.concatenate(parts) for parts in zip(*texts, strict=True)]
        return Chunk(np.concatenate(numbers), columns, np.concatenate(rows))


class Table(ABC):
    """Named columns that can be streamed any number of times."""

    def __init__(
        self, name: str, columns: list[Column], n_rows: int, options: ReadOptions, notes: list[str]
    ) -> None:
        self.name, self.columns, self.n_rows, self.options = name, columns, n_rows, options
        self.notes = notes  # whatever in the file is not part of the table
        self.n_skipped = 0  # bad rows in the latest pass

    @abstractmethod
    def _read(self, numbers: Sequence[Column], texts: Sequence[Column]) -> Iterator[Cells]:
        """Every row, with NaN for a cell that is not a number, and "" for missing text."""

    @abstractmethod
    def _describe_cell(self, row: int, column: Column) -> tuple[str, str]:
        """Where a cell is, in the terms of the file, and what it holds."""

    def _check_number_format(self, column: Column) -> None:  # noqa: B027 - most files have just one
        """Refuse a column that is sound, but written in a way that the options do not read."""

    def find(self, name: str) -> Column:
        """The column with this name; or else the only one that has it but for spaces and case."""
        return self.find_all([name])[0]

    def find_all(self, names: Sequence[str]) -> list[Column]:
        found = match_names(names, [column.name for column in self.columns], self.name)
        return [self.columns[position] for position in found]

    def chunks(
        self,
        numbers: Sequence[Column],
        texts: Sequence[Column] = (),
        carried: Sequence[Column] = (),
    ) -> Iterator[Chunk]:
        """The rows, in pieces. One with a bad cell is an error, or is skipped and counted.

        `carried` columns follow the texts, and may have empty cells.
        """
        for column in numbers:
            self._check_number_format(column)
        first = self.n_skipped = 0
        for values, labels in self._read(numbers, [*texts, *carried]):
            chunk = Chunk(values, labels, first + np.arange(len(values)))
            bad = np.column_stack([~np.isfinite(values), *(t == "" for t in labels[: len(texts)])])
            if bad.any():
                if not self.options.skip_bad_rows:
                    row, index = np.argwhere(bad)[0]
                    raise ValueError(self._bad_cell(first + int(row), [*numbers, *texts][index]))
                chunk = chunk.take(np.flatnonzero(~bad.any(axis=1)))
                self.n_skipped += len(values) - len(chunk.rows)
            first += len(values)
            if len(chunk.rows):
                yield chunk
        if self.n_skipped == first:
            raise ValueError(
                f"Every row of {self.name} has a missing or unreadable cell. "
                "Leave the columns at fault out with --exclude."
            )

    def _bad_cell(self, row: int, column: Column) -> str:
        place, text = self._describe_cell(row, column)
        fault = f"holds {text!r}, which is not a finite number" if text else "is empty"
        return (
            f"{self.name}, {place}, column {column.name!r} {fault}. Correct it, skip such rows "
            "with --skip-bad-rows, or pass the column's name to --exclude or --categorical."
        )


def check_width(name: str, n_columns: int, most: int) -> None:
    if n_columns > most:
        raise ValueError(
            f"{name} has {n_columns:,} columns, past the limit of {most:,} for this kind of file. "
            "Check that its rows are the samples, or use it from Python."
        )


def check_expansion(path: Path, unpacked: int) -> None:
    if unpacked > max(_FREELY_UNPACKED, _MOST_EXPANSION * (size := path.stat().st_size)):
        raise ValueError(
            f"{path} would unpack from {size:,} bytes to {unpacked:,}, past the limit of "
            f"{_MOST_EXPANSION} times its size. If that is right, save it as .npy or .csv."
        )


def chunk_rows(n_columns: int) -> int:
    return 1 + CHUNK_CELLS // max(n_columns, 16)


class Reservoir:
    """Up to `size` of the rows added, drawn uniformly and shuffled, the same on every run."""

    def __init__(self, size: int) -> None:
        self._size, self._stream = size, np.random.RandomState(0)
        self._keys = np.empty(0)
        self._kept: list[Chunk] = []

    def add(self, chunk: Chunk) -> None:
        keys = np.concatenate([self._keys, self._stream.random_sample(len(chunk.rows))])
        order = keys.argsort()[: self._size]
        self._keys, self._kept = keys[order], [Chunk.join([*self._kept, chunk]).take(order)]

    @property
    def sample(self) -> Chunk:
        return self._kept[0]
