"""`orthogon search`: from an index and a file of queries to their neighbours."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from orthogon.cli.commands._options import File, Keep, output_option, reads_tables
from orthogon.cli.commands._outputs import COLUMN_FORMATS, Output, check_outputs, check_suffix
from orthogon.cli.display._console import console
from orthogon.data._options import ReadOptions
from orthogon.data.files._opening import TableFile

_DEFAULT_PATH = "hits.csv"


@reads_tables
def search(
    index: Annotated[Path, typer.Argument(help="A file that `orthogon index` wrote.")],
    queries: File,
    *,
    k: Annotated[int, typer.Option("-k", min=1, help="The neighbours of each query.")] = 10,
    output: Annotated[
        Path | None, output_option("A .csv, .tsv or .parquet file.", _DEFAULT_PATH)
    ] = None,
    rerank: Annotated[
        Path | None, typer.Option(help="The file that was indexed, to score candidates exactly.")
    ] = None,
    probes: Annotated[
        str | None,
        typer.Option(metavar="N|all", help="The lists to read; by default, enough to miss little."),
    ] = None,
    keep: Keep = None,
    reading: ReadOptions,
) -> None:
    """Write each query's nearest vectors, as rows of query, rank, id and score."""
    # Imported here so that `--help` and `info` start at once.
    from orthogon.search._hits import write_hits
    from orthogon.search._index import load_index

    destination = Output.choose(output, _DEFAULT_PATH)
    check_suffix(destination.path, COLUMN_FORMATS)
    check_outputs({"--output": destination.path}, index, queries, rerank)
    n_probes = _read_probes(probes)
    loaded = load_index(index)
    if not len(loaded):
        raise ValueError(f"{index} holds no vectors. Add some, or make it with `orthogon index`.")
    # These two flags are about the queries. The index remembers how it read its own file.
    originals = TableFile(rerank, replace(reading, key=None, exclude=None)) if rerank else None
    k = min(k, len(loaded))
    with TableFile(queries, reading).open() as table:
        write = partial(write_hits, loaded, table, k, n_probes, originals, keep or [])
        n_queries = destination.write_rows(write) // k
    console.print(
        f"Wrote {k:,} neighbours for each of {n_queries:,} queries to {destination.path}."
    )


def _read_probes(text: str | None) -> int | str | None:
    if text is None or text == "all":
        return text
    if not text.isdecimal() or not int(text):
        raise ValueError(f"--probes must be a whole number from 1 up, or all; got {text!r}.")
    return int(text)
