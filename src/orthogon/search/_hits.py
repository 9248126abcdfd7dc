"""The neighbours of a file's queries, written to another file."""

from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from pathlib import Path

import numpy as np

from orthogon.data._applying import Results
from orthogon.data._table import Table
from orthogon.data.files._opening import TableFile
from orthogon.data.files._writing import Written, write_table
from orthogon.search._ids import spell
from orthogon.search._index import VectorIndex
from orthogon.search._querying import make_plan
from orthogon.search._tables import answer_file, open_originals


def write_hits(
    index: VectorIndex,
    queries: Table,
    k: int,
    n_probes: int | str | None,
    rerank: TableFile | None,
    keep: Sequence[str],
    path: Path,
) -> Written:
    """A row for each hit: the columns to `keep`, and the query's place, rank, id and score."""
    contents = index._contents
    plan = make_plan(contents, k, n_probes, None, None, reranks=rerank is not None)

    def results() -> Iterator[Results]:
        with open_originals(rerank, contents) if rerank else nullcontext() as originals:
            for batch, (scores, keys) in answer_file(contents, queries, plan, originals, keep):
                of_queries = [column.repeat(k) for column in (*batch.kept, batch.rows)]
                ranks = np.tile(np.arange(1, k + 1), batch.n_rows)
                ids = spell(contents.names, keys.ravel())
                yield Results(scores.ravel(), leading=[*of_queries, ranks, ids])

    kept = [column.name for column in queries.find_all(keep)]
    return write_table(path, [*kept, "query", "rank", "id"], ["score"], results())
