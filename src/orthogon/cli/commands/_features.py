"""`orthogon features`: from a table to its random features."""

from collections.abc import Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import Annotated

import typer

from orthogon._utils._files import replacing
from orthogon._utils._names import abbreviate
from orthogon.cli.commands._options import (
    TABLES,
    Exclude,
    File,
    Keep,
    Method,
    Seed,
    output_option,
    parse_gamma,
    reads_tables,
)
from orthogon.cli.commands._outputs import Output, check_outputs
from orthogon.cli.display._console import console
from orthogon.cli.files._options import ReadOptions
from orthogon.storage._file import to_bytes
from orthogon.tables._columns import Column

_DEFAULT_PATH = "features.npy"


@reads_tables
def features(
    file: File,
    *,
    output: Annotated[Path | None, output_option(TABLES, _DEFAULT_PATH)] = None,
    kernel: Annotated[
        str, typer.Option(help="'rbf', 'matern', 'softmax', or an activation such as 'relu'.")
    ] = "rbf",
    n_components: Annotated[int, typer.Option(min=1, help="The number of features.")] = 1024,
    gamma: Annotated[
        str, typer.Option(help="A number, 'median' or 'scale'. Matérn's length is 1/√(2 gamma).")
    ] = "median",
    nu: Annotated[float, typer.Option(help="Matérn's smoothness.")] = 1.5,
    method: Method = "auto",
    seed: Seed = 0,
    standardize: Annotated[bool, typer.Option(help="Scale numbers to unit variance.")] = True,
    save: Annotated[Path | None, typer.Option(help="Also write the map, for --model.")] = None,
    model: Annotated[
        Path | None,
        typer.Option(help="Reuse a map from --save or `fit`, in place of all the above."),
    ] = None,
    keep: Keep = None,
    exclude: Exclude = None,
    reading: ReadOptions,
) -> None:
    """Write the random features of each row of a table."""
    # Imported here so that `--help` and `info` start at once.
    from orthogon.cli.commands._applying import apply_model, encoder_of, load_model, model_columns
    from orthogon.cli.commands._reading import announce, open_with_progress
    from orthogon.cli.files._writing import Batch, check_table_output
    from orthogon.features._sampler import feature_map_of
    from orthogon.tables._choice import choose_columns
    from orthogon.tabular._feature_fitting import fit_features
    from orthogon.tabular._ridge_model import TableModel, sampler_of

    destination = Output.choose(output, _DEFAULT_PATH)
    check_table_output(destination.path, bool(keep) or reading.skip_bad_rows)
    check_outputs({"--output": destination.path, "--save": save}, file, model)
    with (
        replacing(save) if save else nullcontext() as saved,
        open_with_progress(file, reading, every_row=True) as table,
    ):
        kept = table.find_all(keep or [])
        if model:
            if not isinstance(mapping := load_model(model), TableModel):
                raise ValueError(
                    f"{model} is from `orthogon train`. Give one from `fit` or --save."
                )
            columns = model_columns(encoder_of(mapping), table, kept)
            _check_not_needed(table.find_all(exclude or []), columns, model)
        else:
            choice = choose_columns(table, exclude=table.find_all(exclude or []), spare=kept)
            columns = announce(choice).columns
            drawing = {"n_components": n_components, "method": method, "random_state": seed}
            mapping = fit_features(choice, kernel, parse_gamma(gamma), nu, standardize, **drawing)
        if saved:
            saved.write_bytes(to_bytes(mapping))
        sampler = sampler_of(mapping)
        names = sampler.get_feature_names_out().tolist()
        function = feature_map_of(sampler)
        apply_model(
            encoder_of(mapping),
            lambda X: Batch([], function(X)),
            names,
            table,
            columns,
            kept,
            destination,
        )
    if save:
        console.print(f"Wrote {save}.")


def _check_not_needed(excluded: Sequence[Column], needed: Sequence[Column], model: Path) -> None:
    positions = {column.position for column in needed}
    if wrong := [column.name for column in excluded if column.position in positions]:
        raise ValueError(
            f"--exclude has {abbreviate(wrong)}, which {model} reads. Drop the flag, or make "
            "another map with it."
        )
