"""`orthogon features`: from a table to its random features."""

from contextlib import nullcontext
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from orthogon._utils._files import replacing
from orthogon.cli.commands import _options as flags
from orthogon.cli.commands._outputs import Output, check_outputs, check_table_output
from orthogon.cli.display._console import console
from orthogon.data._options import ReadOptions
from orthogon.data.files._opening import TableFile
from orthogon.storage._file import load_value, to_bytes

_DEFAULT_PATH = "features.npy"


@flags.reads_tables
def features(
    file: flags.File,
    *,
    output: Annotated[Path | None, flags.output_option(flags.TABLES, _DEFAULT_PATH)] = None,
    kernel: Annotated[
        str, typer.Option(help="'rbf', 'matern', 'softmax', or an activation such as 'relu'.")
    ] = "rbf",
    n_components: Annotated[int, typer.Option(min=1, help="The number of features.")] = 1024,
    gamma: Annotated[
        str, typer.Option(help="A number, 'median' or 'scale'. Matérn's length is 1/√(2 gamma).")
    ] = "median",
    nu: Annotated[float, typer.Option(help="Matérn's smoothness.")] = 1.5,
    method: flags.Method = "auto",
    seed: flags.Seed = 0,
    standardize: Annotated[bool, typer.Option(help="Scale numbers to unit variance.")] = True,
    save: Annotated[Path | None, typer.Option(help="Also write the map, for --model.")] = None,
    model: Annotated[
        Path | None,
        typer.Option(help="Reuse a map from --save or `fit`, in place of all the above."),
    ] = None,
    keep: flags.Keep = None,
    reading: ReadOptions,
) -> None:
    """Write the random features of each row of a table."""
    # Imported here so that `--help` and `info` start at once.
    from orthogon.data._choice import choose_columns
    from orthogon.data.files._writing import write_outputs
    from orthogon.ridge_table._features import fit_features
    from orthogon.ridge_table._model import TableModel, features_of, reader_of

    destination = Output.choose(output, _DEFAULT_PATH)
    check_table_output(destination.path, bool(keep) or reading.skip_bad_rows)
    check_outputs({"--output": destination.path, "--save": save}, file, model)
    with (
        replacing(save) if save else nullcontext() as saved,
        TableFile(file, reading).open(every_row=True) as table,
    ):
        if model:
            mapping = load_value(model)
            if not isinstance(mapping, TableModel):
                raise ValueError(
                    f"{model} holds a {mapping._tag}. Give a map from `fit` or --save."
                )
            loader = reader_of(mapping).file_loader(table, keep or [])
        else:
            kept = tuple(table.find_all(keep or []))
            choice = choose_columns(table, spare=kept).doubting_row_numbers().reviewed()
            drawing = {"n_components": n_components, "method": method, "random_state": seed}
            bandwidth = flags.parse_gamma(gamma)
            mapping = fit_features(choice, kernel, bandwidth, nu, standardize, **drawing)
            loader = choice.loader(kept=kept)
        if saved:
            saved.write_bytes(to_bytes(mapping))
        write = partial(write_outputs, loader, reader_of(mapping), features_of(mapping))
        n_rows = destination.write_rows(write)
    console.print(f"Wrote {n_rows:,} rows to {destination.path}.")
    if save:
        console.print(f"Wrote {save}.")
