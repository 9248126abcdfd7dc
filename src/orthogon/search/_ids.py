"""Users' ids as 64-bit integers."""

from collections.abc import Iterator, Set
from numbers import Integral
from typing import Any

import numpy as np

from orthogon.search._rows import Ids, Rows

LARGEST_ID = 2**63 - 1


def check_ids(name: str, values: Any) -> Ids:
    if isinstance(values, Set | Iterator):
        values = list(values)
    ids = np.atleast_1d(np.asarray(values))
    if ids.dtype.kind in "Of" and isinstance(values, list | tuple):  # as large integers become
        ids = np.array(values, object)
    if ids.dtype.kind == "O":
        whole = all(isinstance(one, Integral) and not isinstance(one, bool) for one in ids.flat)
    else:
        whole = ids.dtype.kind in "iu" or not ids.size
    if ids.ndim != 1 or not whole:
        advice = " For a mask, pass numpy.flatnonzero(mask)." * (ids.dtype.kind == "b")
        raise TypeError(
            f"{name} must be a list of integers, got shape {ids.shape} and values such as "
            f"{ids.ravel()[:3].tolist()}.{advice}"
        )
    if ids.dtype.kind in "uO" and (past := ids[(ids > LARGEST_ID) | (ids < -(2**63))]).size:
        raise ValueError(f"{name} must fit in a signed 64-bit integer, got {past[0]}.")
    return np.require(ids, np.int64, ["C", "A"])


def check_new_ids(values: Any, rows: Rows, next_id: int) -> Ids:
    ids = check_ids("ids", values)
    ordered = np.sort(ids)
    if (ids == -1).any():
        raise ValueError("An id cannot be -1, which marks a missing result. Choose another.")
    if (repeats := ordered[1:][ordered[1:] == ordered[:-1]]).size:
        raise ValueError(f"The id {repeats[0]} is given twice. Give each vector its own.")
    if len(ids) and int(ordered[0]) < next_id and (marks := rows.marks(ids)).any():
        taken = rows.ids_at(np.array([marks.argmax()]))[0]
        raise ValueError(f"The id {taken} is already in the index. Remove it, or choose another.")
    return ids
