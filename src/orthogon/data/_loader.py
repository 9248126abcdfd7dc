"""Read a table's rows as batches, by the kinds and the roles that its columns have been given."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from orthogon.data._batch import Batch, Reservoir, Schema
from orthogon.data._cells import as_texts, read_numbers
from orthogon.data._columns import LEVELS, Column, Kind
from orthogon.data._dates import possible_orders, read_date
from orthogon.data._listener import Remedies, either
from orthogon.data._table import CellBlock, Table

BOOLEAN_LEVELS = ("False", "True")

_WANTED = {
    Kind.NUMBER: "a finite number",
    Kind.BOOLEAN: "true or false",
    Kind.DATE: "a date, such as 2024-12-31",
    Kind.TIME: "a time, such as 23:59",
}

# For each column, the rows in which its cell cannot be read.
_Faults: TypeAlias = dict[Column, NDArray[np.bool_]]


class Flaw(NamedTuple):
    """What makes a row unusable for some work, though its cells can be read."""

    find: Callable[[Batch], Any]  # a mask of the rows
    description: str  # which follows the row's place in a message


def weight_flaw(column: Column) -> Flaw:
    description = f"has a weight in {column.name!r} that is missing or negative"
    return Flaw(lambda batch: ~(batch.weight >= 0), description)


@dataclass
class Loader:
    """Passes over a table. A bad row is an error, unless `skip_bad_rows`. A gap is not bad.

    A row with no target is left out. `given` has values from outside the table, for each of its
    rows, by the field of a batch that they join. The counts are those of the latest pass.
    """

    table: Table
    schema: Schema
    n_rows: int | None
    remedies: Remedies
    skip_bad_rows: bool = False
    flaws: Sequence[Flaw] = ()
    given: Mapping[str, NDArray[Any]] = field(default_factory=dict)
    n_skipped: int = 0
    n_without_target: int = 0

    def batches(self, label: str | None = "Reading") -> Iterator[Batch]:
        n_read = self.n_skipped = self.n_without_target = 0
        for block in self.table.stream(label, self.schema.columns, self.n_rows):
            batch = self._usable(self._readable(block, n_read))
            n_read += block.n_rows
            if batch.n_rows:
                yield batch
        if n_read and self.n_skipped == n_read:
            advice = ["do not skip bad rows, to see the first"]
            if self.remedies.leave_out:
                advice.append(f"find the column at fault, and {self.remedies.leave_out}")
            raise ValueError(
                f"Every row of {self.table.name} has a cell that cannot be used. {either(*advice)}"
            )

    def sample(self, size: int, *observers: Callable[[Batch], object]) -> Batch:
        """Up to `size` rows, shuffled. Each observer is shown all the rows on the way."""
        reservoir = Reservoir(size)
        for batch in self.batches():
            reservoir.add(batch)
            for observe in observers:
                observe(batch)
        return reservoir.shuffled()

    def report_skipped(self) -> None:
        if self.n_without_target and self.schema.target:
            self.table.listener.warn(
                f"Left out {self.n_without_target:,} row(s) in which the target "
                f"{self.schema.target.name!r} is missing."
            )
        if self.n_skipped:
            self.table.listener.warn(f"Skipped {self.n_skipped:,} row(s) that could not be used.")

    def _readable(self, block: CellBlock, first_row: int) -> Batch:
        schema = self.schema
        roles = {"target": schema.target, "weight": schema.weight}
        numeric_roles = {role: c for role, c in roles.items() if c and c.kind not in LEVELS}
        numeric = [column for column in schema.inputs if column.kind not in LEVELS]
        width = sum(column.length for column in numeric)
        numeric += numeric_roles.values()
        faults: _Faults = {}
        numbers = self._numbers(block, numeric, faults)
        texts = [self._levels(block, c, faults) for c in schema.inputs if c.kind in LEVELS]
        rows = first_row + np.arange(block.n_rows)
        fields = {role: values[rows] for role, values in self.given.items()}
        fields.update(zip(numeric_roles, numbers[:, width:].T, strict=True))
        if schema.target and schema.target.kind in LEVELS:
            fields["target"] = self._levels(block, schema.target, faults)
        for role, column in {"label": schema.label, "group": schema.group, "id": schema.id}.items():
            if column:
                fields[role] = _as_written(block, column)
        kept = [_as_written(block, column) for column in schema.kept]
        batch = Batch(rows, numbers[:, :width], texts, kept, **fields)
        firsts = [(int(bad.argmax()), column) for column, bad in faults.items() if bad.any()]
        if not firsts:
            return batch
        if self.skip_bad_rows:
            return self._without(batch, np.any(list(faults.values()), axis=0))
        row, column = min(firsts, key=lambda first: (first[0], first[1].position))
        text = _as_written(block, column)[row]
        message = self._unreadable(first_row + row, column, text)
        if len(numeric) == sum(own == row for own, _ in firsts) > 1 and text != column.name:
            message += " If that row holds units, or starts a second table, it must go."
        raise ValueError(message)

    def _usable(self, batch: Batch) -> Batch:
        if self.schema.target:
            is_text = self.schema.target.kind in LEVELS
            missing = batch.target == "" if is_text else np.isnan(batch.target)
            self.n_without_target += int(missing.sum())
            batch = batch.where(~missing)
        for flaw in self.flaws:
            bad = flaw.find(batch)
            if bad.any() and not self.skip_bad_rows:
                place = self.table.locate(int(batch.rows[bad.argmax()]))
                advice = either("correct it", self.remedies.skip_rows)
                raise ValueError(f"{self.table.name}, {place} {flaw.description}. {advice}")
            batch = self._without(batch, bad)
        return batch

    def _without(self, batch: Batch, bad: NDArray[np.bool_]) -> Batch:
        self.n_skipped += int(bad.sum())
        return batch.where(~bad)

    def _numbers(
        self, block: CellBlock, columns: Sequence[Column], faults: _Faults
    ) -> NDArray[Any]:
        notation = self.table.options.notation
        scalars = [column for column in columns if column.kind is Kind.NUMBER]
        matrix, rest = block.plain([column.position for column in scalars], notation.decimal)

        def read_slowly(column: Column) -> NDArray[np.float64]:
            values, faults[column] = read_numbers(block.cells(column.position), column, notation)
            return values

        for place in rest:
            matrix[:, place] = read_slowly(scalars[place])[:, 0]
        infinite = np.isinf(matrix)
        if infinite.any():
            for place in np.flatnonzero(infinite.any(axis=0)).tolist():
                faults.setdefault(scalars[place], infinite[:, place])
        if len(scalars) == len(columns):
            return matrix
        plain = iter(matrix.T)
        parts = [next(plain) if c.kind is Kind.NUMBER else read_slowly(c) for c in columns]
        return np.column_stack(parts)

    def _levels(self, block: CellBlock, column: Column, faults: _Faults) -> NDArray[np.object_]:
        if column.kind is Kind.CATEGORY:
            return _as_written(block, column)
        cells = block.cells(column.position)
        values, unreadable = read_numbers(cells, column, self.table.options.notation)
        codes = np.select([values[:, 0] == 0, values[:, 0] == 1], [0, 1], 2)
        faults[column] = unreadable | ((codes == 2) & ~np.isnan(values[:, 0]))
        return np.array([*BOOLEAN_LEVELS, ""], object).take(codes)

    def _unreadable(self, row: int, column: Column, text: str) -> str:
        place = f"{self.table.name}, {self.table.locate(row)}, column {column.name!r}"
        remedies = self.remedies
        if text == column.name:
            return f"{place} repeats the header. " + either("remove that row", remedies.skip_rows)
        if (
            column.kind is Kind.DATE
            and column.first_year is None
            and len(read_date(text, True, None).year) == 2
        ):
            return f"{place} holds {text!r}, and nothing shows its century. Write the year in full."
        if column.kind is Kind.DATE and possible_orders(text):
            return (
                f"{place} holds {text!r}, in which the order of day and month is unknown or wrong. "
                + either(remedies.date_order, "write dates as 2024-12-31")
            )
        assert column.kind is not None
        wanted = _WANTED.get(column.kind, f"a vector of {column.length} finite numbers")
        leave_out = "" if column.aside else remedies.leave_out
        advice = either("correct it", remedies.skip_rows, leave_out, remedies.as_categories)
        return f"{place} holds {text[:60]!r}, which is not {wanted}. {advice}"


def _as_written(block: CellBlock, column: Column) -> NDArray[np.object_]:
    return as_texts(block.cells(column.position)).spelled()
