"""Read a table's rows as the kinds that its columns have been given."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from orthogon.tables._cells import as_texts, read_numbers
from orthogon.tables._columns import LEVELS, Column, Kind
from orthogon.tables._dates import possible_orders
from orthogon.tables._table import Batch, Table, either

BOOLEAN_LEVELS = ("False", "True")

_WANTED = {
    Kind.NUMBER: "a finite number",
    Kind.BOOLEAN: "true or false",
    Kind.DATE: "a date, such as 2024-12-31",
    Kind.TIME: "a time, such as 23:59",
}


class Chunk(NamedTuple):
    """Rows that have been read. A missing cell is NaN among the numbers, and "" among the texts."""

    numbers: NDArray[Any]  # the numbers, dates, times and vectors, side by side in their order
    texts: list[NDArray[np.object_]]  # the categories and booleans, and then any copied columns
    rows: NDArray[np.int64]  # their places in the table, from 0

    def take(self, which: NDArray[Any] | slice) -> "Chunk":
        return Chunk(self.numbers[which], [text[which] for text in self.texts], self.rows[which])

    @staticmethod
    def join(chunks: Sequence["Chunk"]) -> "Chunk":
        numbers, texts, rows = zip(*chunks, strict=True)
        columns = [np.concatenate(parts) for parts in zip(*texts, strict=True)]
        return Chunk(np.concatenate(numbers), columns, np.concatenate(rows))


def read(
    table: Table, columns: Sequence[Column], copied: Sequence[Column] = (), label: str = "Reading"
) -> Iterator[Chunk]:
    """An unreadable cell is an error, unless the table skips bad rows. A missing one is neither.

    The `copied` columns come as they are written, and no cell of theirs is bad.
    """
    numeric = [column for column in columns if column.kind not in LEVELS]
    levels = [column for column in columns if column.kind in LEVELS]
    first = table.n_skipped = 0
    for batch in table.stream(label, [*columns, *copied]):
        faults: dict[Column, NDArray[np.bool_]] = {}
        numbers = _numbers(table, batch, numeric, faults)
        texts = [_levels(table, batch, column, faults) for column in levels]
        copies = [as_texts(batch.cells(column.position)).spelled() for column in copied]
        chunk = Chunk(numbers, texts + copies, first + np.arange(batch.n_rows))
        if table.skip_bad_rows:
            bad = [np.zeros(batch.n_rows, bool), *faults.values()]
            chunk = chunk.take(~np.any(bad, axis=0))
            table.n_skipped += batch.n_rows - len(chunk.rows)
        elif found := [(int(rows.argmax()), c) for c, rows in faults.items() if rows.any()]:
            row, column = min(found, key=lambda fault: (fault[0], fault[1].position))
            text = as_texts(batch.cells(column.position)).spelled()[row]
            message = _unreadable(table, first + row, column, text)
            if len(numeric) == sum(place == row for place, _ in found) > 1 and text != column.name:
                message += " If that row holds units, or starts a second table, it must go."
            raise ValueError(message)
        first += batch.n_rows
        if len(chunk.rows):
            yield chunk
    if first and table.n_skipped == first:
        leave_out = table.remedies.leave_out
        raise ValueError(
            f"Every row of {table.name} has a cell that cannot be used. "
            + either(
                "do not skip bad rows", leave_out and f"find the column at fault, and {leave_out}"
            )
        )


def _numbers(
    table: Table, batch: Batch, columns: Sequence[Column], faults: dict[Column, NDArray[np.bool_]]
) -> NDArray[Any]:
    scalars = [column for column in columns if column.kind is Kind.NUMBER]
    matrix, rest = batch.plain([column.position for column in scalars], table.notation.decimal)

    def read_slowly(column: Column) -> NDArray[np.float64]:
        values, faults[column] = read_numbers(batch.cells(column.position), column, table.notation)
        return values

    for place in rest:
        matrix[:, place] = read_slowly(scalars[place])[:, 0]
    if (infinite := np.isinf(matrix)).any():
        for place in np.flatnonzero(infinite.any(axis=0)).tolist():
            faults.setdefault(scalars[place], infinite[:, place])
    if len(scalars) == len(columns):
        return matrix
    plain = iter(matrix.T)
    return np.column_stack(
        [next(plain) if c.kind is Kind.NUMBER else read_slowly(c) for c in columns]
    )


def _levels(
    table: Table, batch: Batch, column: Column, faults: dict[Column, NDArray[np.bool_]]
) -> NDArray[np.object_]:
    cells = batch.cells(column.position)
    if column.kind is Kind.CATEGORY:
        return as_texts(cells).spelled()
    values, unreadable = read_numbers(cells, column, table.notation)
    codes = np.select([values[:, 0] == 0, values[:, 0] == 1], [0, 1], 2)
    faults[column] = unreadable | ((codes == 2) & ~np.isnan(values[:, 0]))
    return np.array([*BOOLEAN_LEVELS, ""], object).take(codes)


def _unreadable(table: Table, row: int, column: Column, text: str) -> str:
    place = f"{table.name}, {table.locate(row)}, column {column.name!r}"
    remedies = table.remedies
    if text == column.name:
        return f"{place} repeats the header. " + either("remove that row", remedies.skip_rows)
    if column.kind is Kind.DATE and possible_orders(text):
        return (
            f"{place} holds {text!r}, in which the order of day and month is unknown or wrong. "
            + either(remedies.date_order, "write dates as 2024-12-31")
        )
    assert column.kind is not None
    wanted = _WANTED.get(column.kind, f"a vector of {column.length} finite numbers")
    leave_out = "" if column.aside else remedies.leave_out
    return f"{place} holds {text[:60]!r}, which is not {wanted}. " + either(
        "correct it", remedies.skip_rows, leave_out, remedies.as_categories
    )


class Reservoir:
    """Up to `size` of the rows added, drawn uniformly and shuffled, the same on every run."""

    def __init__(self, size: int) -> None:
        self._size, self._stream = size, np.random.RandomState(0)
        self._keys: list[NDArray[np.float64]] = []
        self._chunks: list[Chunk] = []
        self._threshold = 1.0  # no row with a larger key can be among those kept

    def add(self, chunk: Chunk) -> None:
        keys = self._stream.random_sample(len(chunk.rows))
        self._chunks.append(chunk.take(keys <= self._threshold))
        self._keys.append(keys[keys <= self._threshold])
        if sum(map(len, self._keys)) > 1.5 * self._size:
            self._threshold = self._prune()[-1]

    @property
    def sample(self) -> Chunk:
        self._prune()
        return self._chunks[0]

    def _prune(self) -> NDArray[np.float64]:
        keys = np.concatenate(self._keys)
        order = keys.argsort()[: self._size]
        self._keys, self._chunks = [keys[order]], [Chunk.join(self._chunks).take(order)]
        return self._keys[0]
