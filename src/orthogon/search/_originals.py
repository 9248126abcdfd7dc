"""The vectors that were added to an index, found by id, and checked against their codes."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from orthogon.search._codec import Codec
from orthogon.search._rows import Ids, Rows
from orthogon.search._vectors import as_floats, directions, lengths

_REMEDY = "Pass the vectors that were added, each in the row that its id names."

# The values of an array that are read at a time.
_READ_VALUES = 2**15

_CHECKED_IDS = 8

# A vector is another if its stored code is so many times as far from it as a new code, and farther
# by this share of the vectors' spread, which allows for originals that were rounded since.
_FARTHER = 1.2
_ROUNDING = 0.1


class Originals(NamedTuple):
    fetch: Callable[[Ids], NDArray[np.floating]]  # of sorted ids
    most_ids: int  # to fetch at a time

    def checked(self, codec: Codec, rows: Rows) -> "Originals":
        """The same, but its first fetch raises if the vectors are not those of the codes."""
        pending = True

        def fetch(ids: Ids) -> NDArray[np.floating]:
            nonlocal pending
            X = self.fetch(ids)
            if pending:
                some = slice(None, None, 1 + len(ids) // _CHECKED_IDS)
                _check(codec, rows, ids[some], X[some])
                pending = False
            return X

        return self._replace(fetch=fetch)


def _check(codec: Codec, rows: Rows, ids: Ids, X: NDArray[np.floating]) -> None:
    places = np.flatnonzero(rows.marks(np.ascontiguousarray(ids)))
    stored = rows.codes_at(places, codec.n_outputs)[rows.ids_at(places).argsort()]
    decoded = codec.decode(np.vstack([stored, codec(X)])).reshape(2, *X.shape)
    vectors = directions(X) if codec.metric == "cosine" else X
    errors, least = (lengths(own - vectors.astype(float)) for own in decoded)
    others = ids[errors > _FARTHER * least + _ROUNDING * codec.unit]
    if 3 * len(others) > len(ids):
        raise ValueError(f"rerank's vector for the id {others[0]} is not the one added. {_REMEDY}")


def from_array(originals: Any, width: int, ids: Ids | None = None) -> Originals:
    """Its rows have these ids, or else their places. One with a shape is only indexed, not read."""
    if not hasattr(originals, "shape") or hasattr(originals, "columns"):
        originals = np.asarray(originals)
    elif hasattr(originals, "tocsr"):  # some sparse formats cannot be indexed
        originals = originals.tocsr()
    if tuple(originals.shape[1:]) != (width,):
        raise ValueError(
            f"rerank must have rows of {width} columns, got shape {originals.shape}. {_REMEDY}"
        )
    most_ids = 64 + _READ_VALUES // width
    if ids is None:
        return Originals(partial(_rows_at, originals), most_ids)
    order = ids.argsort()
    return Originals(partial(_rows_with, originals[order], ids[order]), most_ids)


def _rows_at(originals: Any, places: Ids) -> NDArray[np.floating]:
    outside = places[(places < 0) | (places >= originals.shape[0])]
    if outside.size:
        raise ValueError(
            f"rerank has {originals.shape[0]:,} rows, and so none for the id {outside[0]}. "
            + _REMEDY
        )
    rows = originals[places]
    rows = rows if hasattr(rows, "toarray") else np.asarray(rows)
    if rows.dtype.kind not in "biuf":
        raise TypeError(f"rerank must hold real numbers, got dtype {rows.dtype}.")
    return as_floats(rows)


def _rows_with(originals: Any, sorted_ids: Ids, wanted: Ids) -> NDArray[np.floating]:
    places = sorted_ids.searchsorted(wanted)
    lacking = wanted[sorted_ids.take(places, mode="clip") != wanted]
    if lacking.size:
        raise ValueError(
            f"rerank has no vector for the id {lacking[0]}. Pass the rows that were added."
        )
    return _rows_at(originals, places)
