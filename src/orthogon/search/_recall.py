"""An index's recall, measured against exact neighbours that are found as its rows stream by."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from orthogon.directions._directions import MatrixDirections
from orthogon.search._fitting import find_typical, locate
from orthogon.search._ids import Ids
from orthogon.search._vectors import as_floats, lengths, on_sphere, squares

NEIGHBOURS = 10


class RecallProbe:
    """The queries are rows of the index, and none counts as its own neighbour."""

    def __init__(self, metric: str, queries: NDArray[Any], ids: Ids) -> None:
        self._queries = as_floats(queries)
        self._own = ids[:, None]
        seen = on_sphere(self._queries, metric)
        self._frame = locate(seen[find_typical(seen)], metric)
        if metric == "ip":
            sizes = lengths(self._queries)
            probes = self._queries / np.where(sizes, sizes, 1)[:, None]
        else:
            probes = self._frame.moved(self._queries).clip(-1e15, 1e15)
        # The core's product, since the idle threads of BLAS would spin during the encoding.
        self._probes = MatrixDirections(probes, np.ones(len(probes)))
        self._merits = np.full((len(ids), NEIGHBOURS), -np.inf, np.float32)
        self._truth = np.zeros(self._merits.shape, ids.dtype)

    def observe(self, X: NDArray[Any], ids: Ids) -> None:
        """Take in the index's next rows. Of rows that tie, the first is the nearer, as in it."""
        moved = self._frame.moved(as_floats(X)).clip(-1e15, 1e15)
        merits = self._probes.project(moved).values
        if self._frame.metric != "ip":
            merits -= squares(moved)[:, None] / 2
        for query in np.flatnonzero(merits.max(axis=0) > self._merits[:, -1]):
            better = (merits[:, query] > self._merits[query, -1]) & (ids != self._own[query])
            merged = np.concatenate([self._merits[query], merits[better, query]])
            order = np.argsort(-merged, kind="stable")[:NEIGHBOURS]
            self._merits[query] = merged[order]
            self._truth[query] = np.concatenate([self._truth[query], ids[better]])[order]

    def recalls(self, search: Callable[..., Any], listed: int) -> NDArray[np.float64]:
        """For each query, the share of its true neighbours among the first `listed` results."""
        found = search(self._queries, listed + 1)[1]
        others = np.argsort(found == self._own, axis=1, kind="stable")[:, :listed]
        found = np.take_along_axis(found, others, axis=1)
        exist = self._merits > -np.inf
        hits = (self._truth[:, :, None] == found[:, None]).any(axis=2) & exist
        return np.asarray(hits.sum(axis=1) / exist.sum(axis=1))
