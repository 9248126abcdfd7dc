"""The roles that columns play, and rows that have been read in those roles."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from orthogon.data._columns import Column


class Schema(NamedTuple):
    """The columns to read, each with its kind, for each field of a batch."""

    inputs: tuple[Column, ...]
    kept: tuple[Column, ...] = ()
    target: Column | None = None
    label: Column | None = None
    weight: Column | None = None
    group: Column | None = None
    id: Column | None = None

    @property
    def columns(self) -> list[Column]:
        return [*self.inputs, *self.kept, *filter(None, self[2:])]

    @property
    def width(self) -> int:
        """The cells of the inputs in a row, with each element of a vector as one."""
        return sum(column.length for column in self.inputs)


class Batch(NamedTuple):
    """Rows that have been read. A missing cell is NaN among numbers, and "" among texts."""

    rows: NDArray[np.int64]  # their places in the table, from 0
    numbers: NDArray[Any]  # the numbers, dates, times and vectors of the inputs, side by side
    texts: Sequence[NDArray[np.object_]] = ()  # their categories and booleans
    kept: Sequence[NDArray[np.object_]] = ()  # columns to copy, as they are written
    # Each of these has a value for each row, or is None.
    target: Any = None
    label: Any = None  # the target as it is written
    weight: Any = None
    group: Any = None
    id: Any = None

    @property
    def n_rows(self) -> int:
        return len(self.rows)

    def take(self, which: NDArray[Any] | slice) -> "Batch":
        def taken(field: Any) -> Any:
            if isinstance(field, Sequence):
                return [column[which] for column in field]
            return None if field is None else field[which]

        return Batch(*map(taken, self))

    def with_text(self, place: int, cells: NDArray[np.object_]) -> "Batch":
        return self._replace(texts=[*self.texts[:place], cells, *self.texts[place + 1 :]])

    def where(self, keep: NDArray[np.bool_]) -> "Batch":
        return self if keep.all() else self.take(keep)

    def split(self, n_rows: int) -> Iterable["Batch"]:
        return (self.take(slice(start, start + n_rows)) for start in range(0, self.n_rows, n_rows))

    @staticmethod
    def join(batches: Iterable["Batch"]) -> "Batch":
        def joined(parts: Any) -> Any:
            if isinstance(parts[0], Sequence):
                return [np.concatenate(columns) for columns in zip(*parts, strict=True)]
            return None if parts[0] is None else np.concatenate(parts)

        return Batch(*map(joined, zip(*batches, strict=True)))


class Reservoir:
    """Up to `size` of the rows added, drawn uniformly and shuffled, the same on every run."""

    def __init__(self, size: int) -> None:
        self.n_added = 0
        self._size = size
        self._stream = np.random.RandomState(0)
        self._keys: list[NDArray[np.float64]] = []
        self._batches: list[Batch] = []
        self._threshold = 1.0  # no row with a larger key can be among those kept

    def add(self, batch: Batch) -> None:
        self.n_added += batch.n_rows
        keys = self._stream.random_sample(batch.n_rows)
        self._batches.append(batch.take(keys <= self._threshold))
        self._keys.append(keys[keys <= self._threshold])
        if sum(map(len, self._keys)) > 1.5 * self._size:
            self._prune()
            self._threshold = self._keys[0][-1]

    def shuffled(self) -> Batch:
        self._prune()
        return self._batches[0]

    def in_order(self) -> Batch:
        sample = self.shuffled()
        return sample.take(sample.rows.argsort())

    def _prune(self) -> None:
        keys = np.concatenate(self._keys)
        order = keys.argsort()[: self._size]
        self._keys = [keys[order]]
        self._batches = [Batch.join(self._batches).take(order)]
