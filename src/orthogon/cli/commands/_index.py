"""`orthogon index`: from a file of vectors to a compressed index."""

from collections.abc import Mapping
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer

from orthogon.cli.commands._options import File, output_option, reads_tables
from orthogon.cli.commands._outputs import Output, check_outputs
from orthogon.cli.display._console import console
from orthogon.data._options import ReadOptions
from orthogon.data.files._opening import TableFile

_DEFAULT_PATH = "index.npz"


class Metric(StrEnum):
    cosine = "cosine"
    ip = "ip"
    l2 = "l2"


@reads_tables
def index(
    file: File,
    *,
    output: Annotated[Path | None, output_option("The index file.", _DEFAULT_PATH)] = None,
    bits: Annotated[
        float | None, typer.Option(help="Bits for each coordinate, from 0.25 to 8; by default 2.")
    ] = None,
    metric: Annotated[
        Metric | None, typer.Option(help="Cosine, the default; inner product; or Euclidean.")
    ] = None,
    id_name: Annotated[
        str | None,
        typer.Option("--id", help="A column of whole numbers or text; by default, rows from 0."),
    ] = None,
    seed: Annotated[
        int | None, typer.Option(min=0, help="Seeds the rotations; by default 0.")
    ] = None,
    append: Annotated[
        bool, typer.Option("--append", help="Add to the index that is at --output.")
    ] = False,
    reading: ReadOptions,
) -> None:
    """Compress a file of vectors to an index, and measure its recall."""
    # Imported here so that `--help` and `info` start at once.
    from orthogon.cli.display._indexes import show_index, show_recall
    from orthogon.search._index import VectorIndex, load_index, with_file
    from orthogon.search._quantization import DEFAULTS, Quantization

    destination = Output.choose(output, _DEFAULT_PATH)
    check_outputs({"--output": destination.path}, file)
    flags = {"bits": bits, "metric": metric and metric.value, "random_state": seed}
    chosen = {name: value for name, value in flags.items() if value is not None}
    if append:
        built = load_index(destination.path)
        _check_unchanged(destination.path, built._contents.quantizer.parameters, chosen)
        destination = Output(destination.path, named=True)
        id_name = id_name or built._contents.reading.id_name
        reading = built._contents.reading.applied_to(reading)
    else:
        settings: Any = Quantization(DEFAULTS | chosen)
        built = VectorIndex(settings)
    built._contents, keys, probe = with_file(
        built._contents, TableFile(file, reading), id_name, upsert=False, measure=not append
    )
    destination.save(built)
    if append:
        console.print(f"Added {len(keys):,} vectors.")
    show_index(built, destination.path)
    if not append:
        show_recall(built, probe)


def _check_unchanged(path: Path, settings: Mapping[str, Any], chosen: Mapping[str, Any]) -> None:
    for name, value in chosen.items():
        if value != settings[name]:
            flag = "--seed" if name == "random_state" else f"--{name}"
            raise ValueError(
                f"{path} was made with {flag} {settings[name]}, so it cannot take {flag} {value}. "
                "Drop the flag, or drop --append to make a new index."
            )
