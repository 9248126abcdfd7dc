"""The best rows for some queries, by their codes or by the caller's own vectors."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from orthogon._utils._checks import check_finite_rows
from orthogon.search._codec import Codec
from orthogon.search._originals import Originals
from orthogon.search._rows import Ids, Rows
from orthogon.search._vectors import chunks, directions, lengths

Ranking = tuple[NDArray[np.float64], Ids]


def rank_codes(
    codec: Codec, rows: Rows, Q: NDArray[np.floating], k: int, allowed: NDArray[np.bool_] | None
) -> Ranking:
    """Scores and ids, the best first. The score beside an id of −1 means nothing."""
    queries = codec.prepare(Q)
    keys = np.empty((len(Q), k))
    found = np.empty((len(Q), k), np.int64)
    codec.native.search(
        list(rows.blocks), rows.n_rows, allowed, queries.coordinates, queries.weights, keys, found
    )
    scores = queries.offsets[:, None] + queries.factors[:, None] * keys
    return np.maximum(scores, 0) if codec.metric == "l2" else scores, rows.ids_at(found)


def rank_exactly(
    metric: str, originals: Originals, Q: NDArray[np.floating], candidates: Ids, k: int
) -> Ranking:
    """The best k of each query's candidates, among which −1 comes last."""
    present = candidates != -1
    queries = np.nonzero(present)[0]
    ids = candidates[present]
    Q = directions(Q.astype(np.float64)) if metric == "cosine" else Q.astype(np.float64)
    exact = np.empty(len(ids))
    for start in range(0, len(ids), originals.most_ids):
        fetched = slice(start, start + originals.most_ids)
        # HDF5 and the like take only rising indices.
        distinct, places = np.unique(ids[fetched], return_inverse=True)
        X = originals.fetch(distinct)
        for chunk in chunks(len(places), 8 * Q.shape[1]):
            exact[fetched][chunk] = _keys(metric, X[places[chunk]], Q[queries[fetched][chunk]])
    keys = np.full(candidates.shape, -np.inf)
    keys[present] = exact
    order = np.argsort(-keys, axis=1, kind="stable")[:, :k]
    keys = np.take_along_axis(keys, order, axis=1)
    return keys**2 if metric == "l2" else keys, np.take_along_axis(candidates, order, axis=1)


def _keys(metric: str, X: NDArray[Any], Q: NDArray[Any]) -> NDArray[Any]:
    """Of each row of X for the same row of Q. The greatest is the best."""
    X = X.astype(np.float64)
    if metric == "l2":
        return -lengths(X - Q)
    if metric == "cosine":
        return np.asarray(np.vecdot(directions(X), Q))
    check_finite_rows(X)
    return np.asarray(np.vecdot(X, Q))
