"""Runs a model over a table, and writes a row of output for each row of input."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

from orthogon._utils._names import abbreviate
from orthogon.cli._reading import console, report_columns, report_skipped, stream
from orthogon.cli._writing import Batch, write_table
from orthogon.cli.tables import Table
from orthogon.storage._file import load
from orthogon.tabular._ridge_model import TableModel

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


def apply_model(
    model: TableModel,
    function: Callable[[NDArray[Any]], NDArray[Any]],
    names: Sequence[str],
    table: Table,
    keep: Sequence[str] | None,
    output: Path,
    *,
    announce: bool = True,
) -> None:
    """Write `function` of the encoded rows, whose columns have these `names`."""
    encoding = model._encoding
    used, kept = table.find_all(model.columns), table.find_all(keep or [])
    numbers, texts = used[: len(encoding.numbers)], used[len(encoding.numbers) :]
    if announce:
        needed = {*used, *kept}
        report_columns(
            table, len(used), abbreviate([c.name for c in table.columns if c not in needed])
        )
    # Once rows may be skipped, only their numbers tie the output to the input.
    numbered = table.options.skip_bad_rows
    step = 1 + _BATCH_CELLS // max(encoding.width, len(names))
    unseen = Counter[str]()

    def batches() -> Iterator[Batch]:
        for chunk in stream("Writing", table, numbers, texts, kept):
            for (name, values), text in zip(encoding.categories.items(), chunk.texts, strict=False):
                known = set(values)
                unseen[name] += sum(cell not in known for cell in text)
            for start in range(0, len(chunk.rows), step):
                part = chunk.take(slice(start, start + step))
                X = encoding.encode(part.numbers, part.texts[: len(texts)])
                leading = [part.rows + 1] * numbered + part.texts[len(texts) :]
                yield Batch(leading, function(X))

    leading_names = ["row"] * numbered + [column.name for column in kept]
    write_table(output, leading_names, names, batches())
    report_skipped(table)
    for name, count in (+unseen).items():
        console.print(f"{count:,} row(s) have a new category in {name!r}, encoded as all zeros.")
    console.print(f"Wrote {table.n_rows - table.n_skipped:,} rows to {output}.")
