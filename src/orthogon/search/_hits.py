"""The neighbours of a file's queries, written to another file."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from orthogon.data._applying import Results
from orthogon.data._table import Table
from orthogon.data.files._opening import TableFile
from orthogon.data.files._writing import Written, write_table
from orthogon.search._index import VectorIndex, default_candidates


def write_hits(
    index: VectorIndex,
    queries: Table,
    k: int,
    originals: TableFile | None,
    keep: Sequence[str],
    path: Path,
) -> Written:
    """A row for each hit: the columns to `keep`, and the query's place, rank, id and score."""
    listed = default_candidates(k) if originals else k

    def results() -> Iterator[Results]:
        hits = index._contents.search_file(queries, k, listed, None, originals, keep)
        for batch, (scores, ids) in hits:
            of_queries = [column.repeat(k) for column in (*batch.kept, batch.rows)]
            ranks = np.tile(np.arange(1, k + 1), batch.n_rows)
            yield Results(scores.ravel(), leading=[*of_queries, ranks, ids.ravel()])

    kept = [column.name for column in queries.find_all(keep)]
    return write_table(path, [*kept, "query", "rank", "id"], ["score"], results())
