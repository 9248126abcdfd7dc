"""`orthogon index`: from a file of vectors to a compressed index."""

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
    bits: Annotated[float, typer.Option(help="Bits for each coordinate, from 0.25 to 8.")] = 2,
    metric: Annotated[
        Metric, typer.Option(help="Cosine, inner product or Euclidean.")
    ] = Metric.cosine,
    id_name: Annotated[
        str | None, typer.Option("--id", help="A column of integer ids; by default, rows from 0.")
    ] = None,
    seed: Annotated[int, typer.Option(min=0, help="Seeds the rotations.")] = 0,
    reading: ReadOptions,
) -> None:
    """Compress a file of vectors to an index, and measure its recall."""
    # Imported here so that `--help` and `info` start at once.
    from orthogon.cli.display._recall import show_recall
    from orthogon.search._index import VectorIndex, add_file
    from orthogon.search._quantization import Quantization

    destination = Output.choose(output, _DEFAULT_PATH)
    check_outputs({"--output": destination.path}, file)
    settings: Any = Quantization({"bits": bits, "metric": metric.value, "random_state": seed})
    built = VectorIndex(settings)
    probe = add_file(built, TableFile(file, reading), id_name, measure=True)
    destination.save(built)
    quantizer = built._contents.quantizer
    console.print(
        f"Wrote {destination.path}: {len(built):,} vectors of {quantizer.width:,} coordinates, in "
        f"{quantizer.codec.n_outputs:,} bytes each and 8 for the id. The file has "
        f"{destination.path.stat().st_size:,} bytes; the vectors take "
        f"{4 * quantizer.width * len(built):,} as float32."
    )
    show_recall(built, probe)
