"""Run a model over a table, and write a row of output for each row of input."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

from orthogon.cli.commands._reading import announce
from orthogon.cli.display._console import console
from orthogon.cli.display._summary import report_novelties, report_skipped
from orthogon.cli.files._writing import Batch, write_table
from orthogon.storage._file import load
from orthogon.tables._choice import expect_columns
from orthogon.tables._columns import Column
from orthogon.tables._encoding import Novelties
from orthogon.tables._reading import read
from orthogon.tables._table import Table
from orthogon.tabular._ridge_model import TableModel, encoding_of

# Cells of encoded input, or of output, in a batch: 16 MiB.
_BATCH_CELLS = 2**22


def load_model(path: Path) -> TableModel:
    model = load(path)
    if not isinstance(model, TableModel):
        raise ValueError(
            f"{path} holds a {type(model).__name__}, which knows nothing of a table's columns. "
            "Use it from Python, or make a model with `orthogon fit`."
        )
    return model


def model_columns(model: TableModel, table: Table, kept: Sequence[Column]) -> list[Column]:
    """Find the model's columns in a table, and print what they hold."""
    # The model has settled the columns and their kinds, so no flag can change them.
    table.remedies = table.remedies._replace(leave_out="", as_categories="")
    encoding = encoding_of(model)
    known = {text for values in encoding.categories.values() for text in values}
    return announce(expect_columns(table, encoding.find_in(table), known, kept)).columns


def apply_model(
    model: TableModel,
    function: Callable[[NDArray[Any]], NDArray[Any]],
    names: Sequence[str],
    table: Table,
    columns: Sequence[Column],
    kept: Sequence[Column],
    output: Path,
) -> None:
    """Write `function` of the encoded rows, whose columns have these `names`."""
    encoding, novelties = encoding_of(model), Novelties()
    # Once rows may be skipped, only their numbers tie the output to the input.
    numbered = table.skip_bad_rows
    step = 1 + _BATCH_CELLS // max(encoding.width, len(names))

    def batches() -> Iterator[Batch]:
        for chunk in read(table, columns, kept, "Writing"):
            for start in range(0, len(chunk.rows), step):
                part = chunk.take(slice(start, start + step))
                leading = [part.rows + 1] * numbered + part.texts[len(encoding.categories) :]
                yield Batch(leading, function(encoding.encode(part, novelties)))

    write_table(output, ["row"] * numbered + [column.name for column in kept], names, batches())
    report_skipped(table)
    report_novelties(novelties)
    assert table.n_rows is not None
    console.print(f"Wrote {table.n_rows - table.n_skipped:,} rows to {output}.")
