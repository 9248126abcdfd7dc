"""Search an index for a table's rows, rerank from a file, and write the hits."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from orthogon.cli.commands._outputs import Output
from orthogon.cli.commands._reading import open_with_progress
from orthogon.cli.commands._vectors import ids_of, read_vectors, vector_columns
from orthogon.cli.display._console import console
from orthogon.cli.display._summary import report_marked, report_skipped
from orthogon.cli.files._options import ReadOptions
from orthogon.cli.files._writing import Batch, write_table
from orthogon.search._index import VectorIndex, default_candidates
from orthogon.search._ranking import rank_exactly
from orthogon.search._vectors import as_floats
from orthogon.storage._file import load_with_stand_ins
from orthogon.tables._columns import Column
from orthogon.tables._reading import Chunk
from orthogon.tables._table import Table

Searcher = Callable[[NDArray[Any], int], tuple[NDArray[Any], NDArray[np.int64]]]

# The hits that are held at a time, and the values of candidates that one pass over a file gathers.
_BATCH_HITS, _GATHERED_VALUES = 2**20, 2**25


def load_index(path: Path) -> VectorIndex:
    if not isinstance(index := load_with_stand_ins(path), VectorIndex):
        raise ValueError(f"{path} holds a {index._tag}. Make one with `orthogon index`.")
    if not len(index):
        raise ValueError(f"{path} holds no vectors. Add some, or make it with `orthogon index`.")
    return index


@contextmanager
def open_searcher(
    index: VectorIndex, originals: Path | None, reading: ReadOptions
) -> Iterator[Searcher]:
    """The originals are read as the indexed file was. A plain .npy file is mapped into memory."""
    if originals is None:
        yield index.search
        return
    source = index._source
    options = replace(reading, key=source.key, skip_bad_rows=True)
    with open_with_progress(originals, options) as table:
        copied = table.find_all([] if source.id_name is None else [source.id_name])
        columns = vector_columns(table, source.excluded, copied, index.quantizer._column_names())
        _check_width(index, table, columns)
        if originals.suffix.lower() == ".npy" and len(columns) == len(table.columns):
            mapped = np.load(originals, mmap_mode="r")
            yield partial(index.search, rerank=mapped.reshape(len(mapped), -1))
        else:
            yield partial(_search_with_passes, index, table, columns, copied)


def _search_with_passes(
    index: VectorIndex,
    table: Table,
    columns: Sequence[Column],
    copied: Sequence[Column],
    Q: NDArray[Any],
    k: int,
) -> tuple[NDArray[Any], NDArray[np.int64]]:
    metric, listed = index.quantizer._codec.metric, min(default_candidates(k), len(index))
    step, results = 1 + _GATHERED_VALUES // (listed * Q.shape[1]), []
    for start in range(0, len(Q), step):
        part = as_floats(Q[start : start + step])
        candidates = index.search(part, listed)[1]
        wanted, places = np.unique(candidates, return_inverse=True)
        rows, seen = np.empty((len(wanted), Q.shape[1])), np.zeros(len(wanted), bool)
        for chunk in read_vectors(table, columns, copied, metric, "Reranking"):
            own = wanted.searchsorted(ids := ids_of(table, chunk)).clip(max=len(wanted) - 1)
            here = wanted[own] == ids
            rows[own[here]], seen[own[here]] = chunk.numbers[here], True
        if not seen.all():
            raise ValueError(
                f"{table.name} has no vector for the id {wanted[seen.argmin()]}. "
                "Pass --rerank the file that was indexed."
            )
        scores, best = rank_exactly(metric, rows, part, places.reshape(candidates.shape), k)
        results.append((scores.astype(np.float32), wanted[best]))
    return np.vstack([scores for scores, _ in results]), np.vstack([ids for _, ids in results])


def _check_width(index: VectorIndex, table: Table, columns: Sequence[Column]) -> None:
    if (width := sum(c.length for c in columns)) != (own := index.quantizer.n_features_in_):
        raise ValueError(
            f"{table.name} has vectors of {width:,} coordinates, but the index has {own:,}. "
            "Give a vector in each row, made as the indexed ones were."
        )


def write_hits(
    index: VectorIndex,
    searcher: Searcher,
    table: Table,
    kept: Sequence[Column],
    exclude: Sequence[str],
    k: int,
    output: Output,
) -> None:
    quantizer, k = index.quantizer, min(k, len(index))
    # Queries may be rows of the indexed file, with its other columns.
    unused = {index._source.id_name, *index._source.excluded}
    whole_width = len(table.columns) == quantizer.n_features_in_
    spare = [] if whole_width else [column for column in table.columns if column.name in unused]
    columns = vector_columns(table, exclude, [*kept, *spare], quantizer._column_names())
    chunks = read_vectors(table, columns, kept, quantizer._codec.metric, "Searching")
    if sum(c.length for c in columns) == 1 < quantizer.n_features_in_ == table.n_rows:
        # One query, saved with a single axis.
        whole = Chunk.join(list(read_vectors(table, columns, kept, "ip", "Searching")))
        chunks = iter([whole.take(slice(1))._replace(numbers=whole.numbers.T)])
    else:
        _check_width(index, table, columns)
    step, count = 1 + _BATCH_HITS // k, 0

    def batches() -> Iterator[Batch]:
        nonlocal count
        for chunk in chunks:
            for start in range(0, len(chunk.rows), step):
                part = chunk.take(slice(start, start + step))
                scores, ids = searcher(part.numbers, k)
                own = [column.repeat(k) for column in (*part.texts, part.rows)]
                ranks = np.tile(np.arange(1, k + 1), len(ids))
                count += len(ids)
                yield Batch([*own, ranks, ids.ravel()], scores.ravel())
        if not count:
            raise ValueError(f"Every vector of {table.name} is zero or incomplete. Check the file.")

    leading_names = [*(column.name for column in kept), "query", "rank", "id"]
    with output.writing() as temporary:
        n_marked = write_table(temporary, leading_names, ["score"], batches())
    report_marked(n_marked)
    report_skipped(table)
    console.print(f"Wrote {k:,} neighbours for each of {count:,} queries to {output.path}.")
