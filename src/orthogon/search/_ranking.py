"""The best rows for some queries, by their codes or by the caller's own vectors."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from orthogon._utils._checks import check_finite_rows
from orthogon.search._codec import Codec
from orthogon.search._rows import Ids, Rows
from orthogon.search._vectors import as_floats, chunks, directions, lengths

Ranking = tuple[NDArray[np.float64], Ids]


def rank_codes(
    codec: Codec, rows: Rows, Q: NDArray[np.floating], k: int, allowed: NDArray[np.bool_] | None
) -> Ranking:
    """Scores and ids, the best first. The score beside an id of −1 means nothing."""
    queries = codec.prepare(Q)
    keys, found = np.empty((len(Q), k)), np.empty((len(Q), k), np.int64)
    codec.native.search(
        list(rows.blocks), rows.n_rows, allowed, queries.coordinates, queries.weights, keys, found
    )
    scores = queries.offsets[:, None] + queries.factors[:, None] * keys
    return np.maximum(scores, 0) if codec.metric == "l2" else scores, rows.ids_at(found)


def check_originals(originals: Any, width: int) -> Any:
    """Anything with a shape is only indexed, so that a file's rows stay on the disk."""
    if not hasattr(originals, "shape") or hasattr(originals, "columns"):
        originals = np.asarray(originals)
    elif hasattr(originals, "tocsr"):  # some sparse formats cannot be indexed
        originals = originals.tocsr()
    if tuple(originals.shape[1:]) != (width,):
        raise ValueError(
            f"rerank must have rows of {width} columns, got shape {originals.shape}. "
            "Pass the vectors that were added, each in the row that its id names."
        )
    return originals


def rank_exactly(
    metric: str, originals: Any, Q: NDArray[np.floating], candidates: Ids, k: int
) -> Ranking:
    """The best k of each query's candidates, among which −1 comes last."""
    present = candidates != -1
    if (outside := candidates[(candidates < -1) | (candidates >= originals.shape[0])]).size:
        raise ValueError(
            f"rerank has {originals.shape[0]:,} rows, and so none for the id {outside[0]}. "
            "Pass the vectors that were added, each in the row that its id names."
        )
    queries, ids = np.nonzero(present)[0], candidates[present]
    Q = directions(Q.astype(np.float64)) if metric == "cosine" else Q.astype(np.float64)
    exact = np.empty(len(ids))
    for chunk in chunks(len(ids), 8 * Q.shape[1]):
        # HDF5 and the like take only rising indices.
        distinct, places = np.unique(ids[chunk], return_inverse=True)
        X, own = as_floats(_real(originals[distinct])).astype(np.float64), Q[queries[chunk]]
        if metric == "l2":
            exact[chunk] = -lengths(X[places] - own)
        elif metric == "cosine":
            exact[chunk] = np.vecdot(directions(X)[places], own)
        else:
            check_finite_rows(X)
            exact[chunk] = np.vecdot(X[places], own)
    keys = np.full(candidates.shape, -np.inf)
    keys[present] = exact
    order = np.argsort(-keys, axis=1, kind="stable")[:, :k]
    keys = np.take_along_axis(keys, order, axis=1)
    return keys**2 if metric == "l2" else keys, np.take_along_axis(candidates, order, axis=1)


def _real(rows: Any) -> Any:
    rows = rows if hasattr(rows, "toarray") else np.asarray(rows)
    if rows.dtype.kind not in "biuf":
        raise TypeError(f"rerank must hold real numbers, got dtype {rows.dtype}.")
    return rows
