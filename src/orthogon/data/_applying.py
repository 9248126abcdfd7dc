"""Run a model over the rows of any source, whose columns are matched to the model's."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from orthogon._utils._dask_rows import is_dask
from orthogon._utils._names import Naming, abbreviate, fold_name, go_by_name
from orthogon.data._batch import Batch, Schema
from orthogon.data._choice import Choice, LeftOut
from orthogon.data._columns import Column
from orthogon.data._levels import Levels
from orthogon.data._listener import Remedies
from orthogon.data._loader import Flaw, Loader
from orthogon.data._survey import survey
from orthogon.data._table import Table
from orthogon.data._unseen import Unseen
from orthogon.data.files._opening import TableFile

# Cells of encoded input, or of output, that are held at a time for a file: 16 MiB.
_BATCH_CELLS = 2**22

# A model has settled the columns and their kinds, so no advice can change them.
_SETTLED = {"leave_out": "", "as_categories": ""}


class Encoder(Protocol):
    """Turns a batch into what a model takes."""

    @property
    def columns(self) -> list[Column]: ...
    @property
    def levels(self) -> list[Levels]: ...
    @property
    def width(self) -> int: ...
    def encode(self, batch: Batch, unseen: Unseen | None = None) -> Any: ...


class Results(NamedTuple):
    """Rows of output."""

    values: NDArray[Any] | None  # a column or a matrix of numbers
    labels: NDArray[Any] | None = None  # classes, which come before the values
    leading: Sequence[NDArray[Any]] = ()  # columns that come before those


class Outputs(NamedTuple):
    """The function of encoded rows that gives some results, and the names of their columns."""

    names: Sequence[str]
    function: Callable[[Any], Results]


def as_written(labels: NDArray[Any]) -> NDArray[Any]:
    """No file holds Python's objects, so such labels become text."""
    return labels.astype(str) if labels.dtype == object else labels


@dataclass(frozen=True)
class Reader:
    """How a model reads a table. `names` are those of all the columns that its fit was given."""

    owner: str
    encoder: Encoder
    names: Sequence[str]
    naming: Naming

    def apply(self, X: Any, function: Callable[[Any], NDArray[Any]], like: NDArray[Any]) -> Any:
        """`function` of the encoded rows, lazily for Dask. `like` is an empty result."""
        # Imported here so that a command, which reads only files, starts without narwhals.
        from orthogon.data._dask import predict_lazily
        from orthogon.data._frames import is_records, table_to_predict

        if is_dask(X):
            return predict_lazily(X, partial(self.apply, function=function, like=like), like)
        if isinstance(X, TableFile):
            with X.open_strictly() as table:
                loader = self.file_loader(table)
                parts = self.encoded(loader, math.prod(like.shape[1:]))
                return np.concatenate([function(encoded) for _, encoded in parts])
        table = table_to_predict(self._with_absent_keys(X) if is_records(X) else X, "X")
        loader = Loader(table, Schema(self._find(table)), None, Remedies(**_SETTLED))
        batch = next(loader.batches(None), None)
        if batch is None:
            raise ValueError("X has no rows. Give it at least one.")
        unseen = Unseen()
        encoded = self.encoder.encode(batch, unseen)
        table.listener.report_unseen(unseen)
        return function(encoded)

    def file_loader(
        self, table: Table, keep: Sequence[str] = (), flaws: Sequence[Flaw] = (), **roles: Column
    ) -> Loader:
        """A file's text may be ambiguous, so it is surveyed first, and its user is told."""
        kept = tuple(table.find_all(keep))
        columns = self._find(table)
        read = {column.position for column in columns}
        if wrong := [column.name for column in table.excluded if column.position in read]:
            raise ValueError(
                f"{table.options.spell('exclude')} has {abbreviate(wrong)}, which the model reads. "
                "Do not exclude it, or make another model without it."
            )
        remedies = table.remedies._replace(**_SETTLED)
        targets = [roles["target"]] if "target" in roles else []
        profiles, n_rows, _, notes = survey(
            table, [*columns, *targets], remedies, self.encoder.levels
        )
        target = profiles.pop() if targets else None
        read |= {column.position for column in (*kept, *roles.values())}
        others = (column for column in table.columns if column.position not in read)
        left_out = [LeftOut(column, "not in the model", surprising=False) for column in others]
        choice = Choice(table, n_rows, profiles, left_out, notes, remedies, target=target)
        return (choice.reviewed() if columns else choice).loader(flaws, {}, kept=kept, **roles)

    def encoded(self, loader: Loader, n_outputs: int) -> Iterator[tuple[Batch, Any]]:
        """A file's rows in parts, each with its encoding."""
        unseen = Unseen()
        for batch in loader.batches("Predicting"):
            for part in batch.split(1 + _BATCH_CELLS // max(self.encoder.width, n_outputs, 1)):
                yield part, self.encoder.encode(part, unseen)
        loader.report_skipped()
        loader.table.listener.report_unseen(unseen)

    def _find(self, table: Table) -> tuple[Column, ...]:
        """The model's columns, each at its position in the table."""
        wanted = [column.name for column in self.encoder.columns]
        offered = [column for column in table.columns if not column.aside]
        if table.is_file or (not table.is_array and self._goes_by_name(offered)):
            found = table.find_each(wanted)
        elif len(offered) == len(self.names):
            by_name = dict(zip(self.names, offered, strict=True))
            found = [by_name[name] for name in wanted]
        else:
            raise ValueError(
                f"X has {len(offered)} features, but {self.owner} is expecting {len(self.names)} "
                f"features as input: {abbreviate(self.names)}."
            )
        pairs = zip(self.encoder.columns, found, strict=True)
        return tuple(own._replace(position=column.position) for own, column in pairs)

    def _goes_by_name(self, offered: Sequence[Column]) -> bool:
        if self.naming is Naming.LABELS:
            return go_by_name(self.names, [column.name for column in offered])
        return self.naming is Naming.STRINGS

    def _with_absent_keys(self, records: Sequence[Any]) -> Sequence[Any]:
        """JSON often omits a null. Beside a key that is unknown, it may as well be misspelt."""
        keys = {fold_name(str(key)) for record in records for key in record}
        if not keys or not keys <= set(map(fold_name, self.names)):
            return records
        absent = dict.fromkeys(name for name in self.names if fold_name(name) not in keys)
        return [{**records[0], **absent}, *records[1:]]
