"""Run a model over a table, and write a row of output for each row of input."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from orthogon.cli.commands._outputs import Output
from orthogon.cli.commands._reading import announce
from orthogon.cli.display._console import console
from orthogon.cli.display._summary import report_marked, report_novelties, report_skipped
from orthogon.cli.files._writing import Batch, write_table
from orthogon.storage._file import load_with_stand_ins
from orthogon.tables._choice import expect_columns
from orthogon.tables._columns import Column
from orthogon.tables._encoding import Encoding, Novelties, find_columns
from orthogon.tables._reading import read
from orthogon.tables._table import Table
from orthogon.tabular._bare import BareTableModel
from orthogon.tabular.boosting._variables import Variables

if TYPE_CHECKING:
    from orthogon.tabular._ridge_model import TableModel

# Cells of encoded input, or of output, in a batch: 16 MiB.
_BATCH_CELLS = 2**22


def load_model(path: Path) -> TableModel | BareTableModel:
    if isinstance(model := load_with_stand_ins(path), BareTableModel):
        return model
    from orthogon.tabular._ridge_model import TableModel  # and with it scikit-learn

    if not isinstance(model, TableModel):
        raise ValueError(
            f"{path} holds a {model._tag}, which knows nothing of a table's columns. "
            "Use it from Python, or make a model with `orthogon train`."
        )
    return model


def encoder_of(model: TableModel | BareTableModel) -> Encoding | Variables:
    return model._ensemble.variables if isinstance(model, BareTableModel) else model._encoding


def model_columns(
    encoder: Encoding | Variables, table: Table, kept: Sequence[Column]
) -> list[Column]:
    """Find a model's columns in a table, and print what they hold."""
    # The model has settled the columns and their kinds, so no flag can change them.
    table.remedies = table.remedies._replace(leave_out="", as_categories="")
    choice = expect_columns(table, find_columns(encoder.columns, table), encoder.levels, kept)
    return (announce(choice) if encoder.columns else choice).columns


def apply_model(
    encoder: Encoding | Variables,
    function: Callable[[Any], Batch],
    names: Sequence[str],
    table: Table,
    columns: Sequence[Column],
    kept: Sequence[Column],
    output: Output,
) -> None:
    """Write `function` of the encoded rows, whose columns have these `names`."""
    novelties = Novelties()
    # Once rows may be skipped, only their numbers tie the output to the input.
    numbered = table.skip_bad_rows
    step = 1 + _BATCH_CELLS // max(encoder.width, len(names))

    def batches() -> Iterator[Batch]:
        for chunk in read(table, columns, kept, "Writing"):
            for start in range(0, len(chunk.rows), step):
                part = chunk.take(slice(start, start + step))
                leading = [part.rows + 1] * numbered + part.texts[len(encoder.categories) :]
                own = function(encoder.encode(part, novelties))
                yield Batch(leading + own.leading, own.values)

    leading_names = ["row"] * numbered + [column.name for column in kept]
    with output.writing() as temporary:
        n_marked = write_table(temporary, leading_names, names, batches())
    report_marked(n_marked)
    report_skipped(table)
    report_novelties(novelties)
    assert table.n_rows is not None
    console.print(f"Wrote {table.n_rows - table.n_skipped:,} rows to {output.path}.")
