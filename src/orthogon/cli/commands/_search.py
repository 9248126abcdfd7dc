"""`orthogon search`: from an index and a file of queries to their neighbours."""

from pathlib import Path
from typing import Annotated

import typer

from orthogon.cli.commands._options import Exclude, File, Keep, output_option, reads_tables
from orthogon.cli.commands._outputs import Output, check_outputs, check_suffix
from orthogon.cli.files._options import ReadOptions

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
    keep: Keep = None,
    exclude: Exclude = None,
    reading: ReadOptions,
) -> None:
    """Write each query's nearest vectors, as rows of query, rank, id and score."""
    # Imported here so that `--help` and `info` start at once.
    from orthogon.cli.commands._neighbours import load_index, open_searcher, write_hits
    from orthogon.cli.commands._reading import open_with_progress

    destination = Output.choose(output, _DEFAULT_PATH)
    check_suffix(destination.path, (".csv", ".tsv", ".parquet"))
    check_outputs({"--output": destination.path}, index, queries, rerank)
    loaded = load_index(index)
    with (
        open_with_progress(queries, reading) as table,
        open_searcher(loaded, rerank, reading) as searcher,
    ):
        kept = table.find_all(keep or [])
        write_hits(loaded, searcher, table, kept, exclude or [], k, destination)
