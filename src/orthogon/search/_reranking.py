"""Candidates in their true order, by the caller's vectors, which are checked against the codes."""

import numpy as np
from numpy.typing import NDArray

from orthogon.search._contents import WORST, Contents
from orthogon.search._ids import spell
from orthogon.search._originals import Originals
from orthogon.search._segment import Segment
from orthogon.search._store import HELD_LISTS, Keys, Places, locate, places_in, read, read_held
from orthogon.search._vectors import (
    Floats,
    Vectors,
    chunks,
    directions,
    find_fault,
    lengths,
    on_sphere,
)

# Right vectors need no check if their scores differ from the codes' by under this share of their
# spread. With other vectors the gaps would be at least that spread.
_AGREEMENT = 0.7
_FEWEST_COMPARED = 16

_CHECKED_KEYS = 8

# A vector is another if its stored code is so many times as far from it as a new code, and farther
# by this share of the vectors' spread, which allows for originals that were rounded since.
_FARTHER = 1.15
_ROUNDING = 0.12


def rerank(
    contents: Contents,
    originals: Originals,
    Q: Vectors,
    estimates: Floats,
    candidates: Keys,
    k: int,
) -> tuple[Floats, Keys]:
    """The best k of each query's candidates, among which −1 comes last."""
    metric = contents.quantizer.metric
    present = candidates != -1
    exact = np.full(candidates.shape, -np.inf)
    with np.errstate(over="ignore", invalid="ignore"):
        exact[present] = _merits(contents, originals, Q, candidates[present], present.nonzero()[0])
        scores = exact**2 if metric == "l2" else exact
        filled = present.all(axis=0)
        if present.any() and not _agree(scores[:, filled], estimates[:, filled]):
            keys = np.unique(candidates[present])
            _check(contents, originals, keys[:: 1 + len(keys) // _CHECKED_KEYS])
    order = np.arange(len(Q))[:, None], np.argsort(-exact, axis=1, kind="stable")[:, :k]
    best = np.where(present[order], scores[order], WORST if metric == "l2" else -WORST)
    if not (abs(best) <= WORST).all():
        raise ValueError("A score is past the range of float32. Scale the vectors down.")
    return best.astype(np.float32), candidates[order]


def _merits(
    contents: Contents, originals: Originals, Q: Vectors, keys: Keys, queries: NDArray[np.intp]
) -> NDArray[np.float64]:
    """Of each key's vector for its query. The greatest is the best."""
    metric = contents.quantizer.metric
    Q = on_sphere(Q.astype(np.float64), metric)
    merits = np.empty(len(keys))
    for start in range(0, len(keys), originals.most_keys):
        fetched = slice(start, start + originals.most_keys)
        # HDF5 and the like take only rising indices.
        distinct, places = np.unique(keys[fetched], return_inverse=True)
        X = originals.fetch(distinct)
        fault = find_fault(X, metric)
        if fault:
            own = spell(contents.names, distinct[[fault.row]]).item()
            raise ValueError(f"rerank's vector for the id {own!r} {fault.problem}")
        for chunk in chunks(len(places), 8 * Q.shape[1]):
            rows = X[places[chunk]].astype(np.float64)
            asked = Q[queries[fetched][chunk]]
            if metric == "l2":
                merits[fetched][chunk] = -lengths(rows - asked)
            else:
                merits[fetched][chunk] = np.vecdot(
                    directions(rows) if metric == "cosine" else rows, asked
                )
    return merits


def _agree(scores: NDArray[np.float64], estimates: Floats) -> bool:
    if scores.shape[1] < _FEWEST_COMPARED:
        return False
    gaps = ((scores - estimates) ** 2).mean(axis=1)
    return bool((gaps < _AGREEMENT**2 * scores.var(axis=1)).all())


def _check(contents: Contents, originals: Originals, keys: Keys) -> None:
    X = originals.fetch(keys)
    places = locate(contents.store, keys)
    lists = places >> 32
    is_other = np.zeros(len(keys), bool)
    for segment in contents.segments:
        own = np.isin(lists, segment.lists)
        if own.any():
            is_other[own] = _differ_from_codes(contents, segment, places[own], X[own])
    for number in HELD_LISTS.tolist():
        own = lists == number
        if own.any():
            is_other[own] = _differ_from_held(contents, number, places[own], X[own])
    if 3 * is_other.sum() > len(keys):
        first = spell(contents.names, keys[is_other][:1]).item()
        raise ValueError(
            f"rerank's vector for the id {first!r} is not the one added. {originals.remedy}"
        )


def _differ_from_codes(
    contents: Contents, segment: Segment, places: Places, X: Vectors
) -> NDArray[np.bool_]:
    rows, _ = read(contents.store, segment.layout, places)
    moved = segment.codec.frame.moved(X)
    is_near = segment.reaches(moved)
    moved[~is_near] = 0
    stored = segment.decode(rows)
    residuals = moved.copy()
    fresh = segment.quantise(residuals, segment.anchors_in(rows)).codes
    least = lengths(segment.codec.residuals_in(fresh) - residuals)
    allowed = np.hypot(_FARTHER * least, _ROUNDING * np.median(lengths(stored)))
    return np.asarray(~is_near | (lengths(stored - moved) > allowed))


def _differ_from_held(
    contents: Contents, number: int, places: Places, X: Vectors
) -> NDArray[np.bool_]:
    width = X.shape[1]
    stored, _ = read_held(contents.store, width, number, places)
    some = places_in(contents.store, HELD_LISTS[[number]], 4 * _CHECKED_KEYS)
    others, _ = read_held(contents.store, width, number, some)
    spread = np.median(lengths(others - others.mean(axis=0)))
    allowed = np.maximum(_ROUNDING * spread, 0.01 * lengths(stored))
    return np.asarray(lengths(stored - on_sphere(X, contents.quantizer.metric)) > allowed)
