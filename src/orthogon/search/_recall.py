"""An index's recall, measured against exact neighbours that are found as its rows stream by."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from orthogon.directions._directions import MatrixDirections
from orthogon.search._codec import Codec
from orthogon.search._rows import Ids
from orthogon.search._vectors import as_floats, centred, directions, lengths, squares

NEIGHBOURS = 10


class RecallProbe:
    """The queries are rows of the index, and none counts as its own neighbour."""

    def __init__(self, codec: Codec, queries: NDArray[Any], ids: Ids) -> None:
        self._codec = codec
        self._queries = as_floats(queries)
        self._own = ids[:, None]
        if self._codec.metric == "ip":
            sizes = lengths(self._queries)
            probes = self._queries / np.where(sizes, sizes, 1)[:, None]
        else:
            probes = self._moved(self._queries)
        # The core's product, since the idle threads of BLAS would spin during the encoding.
        self._probes = MatrixDirections(probes, np.ones(len(probes)))
        self._keys = np.full((len(ids), NEIGHBOURS), -np.inf, np.float32)
        self._truth = np.full(self._keys.shape, -1)

    def _moved(self, X: NDArray[np.floating]) -> NDArray[np.float32]:
        codec = self._codec
        return centred(directions(X) if codec.metric == "cosine" else X, codec.centre, codec.unit)

    def observe(self, X: NDArray[Any], ids: Ids) -> None:
        """Take in the index's next rows. Of rows that tie, the first is the nearer, as in it."""
        moved = self._moved(as_floats(X))
        keys = self._probes.project(moved).values
        if self._codec.metric != "ip":
            keys -= squares(moved)[:, None] / 2
        for query in np.flatnonzero(keys.max(axis=0) > self._keys[:, -1]):
            better = (keys[:, query] > self._keys[query, -1]) & (ids != self._own[query])
            merged = np.concatenate([self._keys[query], keys[better, query]])
            order = np.argsort(-merged, kind="stable")[:NEIGHBOURS]
            self._keys[query] = merged[order]
            self._truth[query] = np.concatenate([self._truth[query], ids[better]])[order]

    def recalls(self, search: Callable[..., Any], listed: int) -> NDArray[np.float64]:
        """For each query, the share of its true neighbours among the first `listed` results."""
        found = search(self._queries, listed + 1)[1]
        others = np.argsort(found == self._own, axis=1, kind="stable")[:, :listed]
        found = np.take_along_axis(found, others, axis=1)
        exist = self._truth != -1
        hits = (self._truth[:, :, None] == found[:, None]).any(axis=2) & exist
        return np.asarray(hits.sum(axis=1) / exist.sum(axis=1))
