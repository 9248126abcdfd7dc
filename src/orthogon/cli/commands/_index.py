"""`orthogon index`: from a file of vectors to a compressed index."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer

from orthogon.cli.commands._options import Exclude, File, output_option, reads_tables
from orthogon.cli.commands._outputs import Output, check_outputs
from orthogon.cli.display._console import console
from orthogon.cli.files._options import ReadOptions

_MOST_PROBES = 256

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
    exclude: Exclude = None,
    reading: ReadOptions,
) -> None:
    """Compress a file of vectors to an index, and measure its recall."""
    # Imported here so that `--help` and `info` start at once.
    from orthogon.cli.commands._reading import open_with_progress
    from orthogon.cli.commands._vectors import (
        coordinate_names,
        ids_of,
        read_vectors,
        vector_columns,
    )
    from orthogon.cli.display._recall import show_recall
    from orthogon.cli.display._summary import report_skipped
    from orthogon.search._bare import BareQuantizer, check_settings, fit_sample
    from orthogon.search._fitting import sample_size
    from orthogon.search._index import Source, VectorIndex
    from orthogon.search._recall import RecallProbe
    from orthogon.tables._reading import Reservoir

    destination = Output.choose(output, _DEFAULT_PATH)
    check_outputs({"--output": destination.path}, file)
    quantizer: Any = BareQuantizer(bits=bits, metric=metric.value, random_state=seed)
    check_settings(quantizer)
    with open_with_progress(file, reading) as table:
        copied = table.find_all([] if id_name is None else [id_name])
        columns = vector_columns(table, exclude or [], copied)
        width = sum(column.length for column in columns)
        # A file may be sorted, so the sample is drawn from all of it.
        reservoir, n_rows = Reservoir(sample_size(max(width, 1)) + _MOST_PROBES), 0
        for chunk in read_vectors(table, columns, copied, metric, "Sampling"):
            reservoir.add(chunk)
            n_rows += len(chunk.rows)
        if not n_rows:
            raise ValueError(f"Every vector of {file} is zero or incomplete. Check the file.")
        sample = reservoir.sample
        held = sample.take(slice(n_held := min(_MOST_PROBES, len(sample.rows) // 10)))
        fit_sample(quantizer, sample.numbers[n_held:][: sample_size(width)])
        quantizer._labels = coordinate_names(table, columns)
        built = VectorIndex(quantizer)
        built._source = Source(id_name, reading.key, exclude or [])
        probe = RecallProbe(built, held.numbers, ids_of(table, held)) if n_held else None
        for chunk in read_vectors(table, columns, copied, metric, "Encoding"):
            built.add(chunk.numbers, ids := ids_of(table, chunk))
            if probe:
                probe.observe(chunk.numbers, ids)
        destination.save(built)
    report_skipped(table)
    n_bytes = destination.path.stat().st_size
    console.print(
        f"Wrote {destination.path}: {len(built):,} vectors of {width:,} coordinates, in "
        f"{quantizer.code_size_:,} bytes each and 8 for the id. The file has "
        f"{n_bytes:,} bytes; the vectors take {4 * width * len(built):,} as float32."
    )
    show_recall(probe)
