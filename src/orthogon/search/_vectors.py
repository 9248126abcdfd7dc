"""Users' rows as dense, finite floats, a chunk at a time, and their lengths at any scale."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from orthogon._utils._checks import check_finite_rows

_CHUNK_VALUES = 2**18

# The squares of lengths between these are safe in float32.
_SHORTEST, _LONGEST = 1e-12, 1e12


def chunks(n_rows: int, width: int, count: int = 1) -> Iterator[slice]:
    """Slices of `count` chunks, each of which stays in the cache and fills whole blocks."""
    step = count * 64 * max(_CHUNK_VALUES // (64 * width), 1)
    return (slice(start, min(start + step, n_rows)) for start in range(0, n_rows, step))


def as_floats(X: Any) -> NDArray[np.floating]:
    """An array or a CSR matrix, in the narrower of float32 and float64 that holds it exactly."""
    dense = np.asarray(X if isinstance(X, np.ndarray) else X.toarray())
    narrow = dense.dtype.itemsize <= (4 if dense.dtype.kind == "f" else 2)
    return np.asarray(dense, np.float32 if narrow else np.float64, order="C")


def squares(X: NDArray[Any]) -> NDArray[Any]:
    with np.errstate(over="ignore", under="ignore", invalid="ignore"):
        return np.asarray(np.vecdot(X, X))


def lengths(X: NDArray[np.floating]) -> NDArray[Any]:
    """Of each row, which must be finite. They are float64 if any square leaves a safe range."""
    found = np.sqrt(squares(X))
    if not (safe := (found > _SHORTEST) & (found < _LONGEST)).all():
        check_finite_rows(rows := X[~safe].astype(np.float64))
        largest = np.abs(rows).max(axis=1, initial=np.finfo(float).tiny)
        found = found.astype(np.float64)
        with np.errstate(over="ignore"):
            found[~safe] = largest * np.sqrt(squares(rows / largest[:, None]))
        if np.isinf(found).any():
            raise ValueError("A vector's length is past the range of float64. Scale the vectors.")
    return np.asarray(found)


def directions(X: NDArray[np.floating]) -> NDArray[np.floating]:
    """A copy whose rows have length 1."""
    if not (found := lengths(X)).all():
        raise ValueError(
            "A vector is zero, so it has no cosine with any other. Drop the rows that are all "
            "zero, or use the metric 'ip' or 'l2'."
        )
    return np.asarray(X / found[:, None])


def centred(X: NDArray[np.floating], centre: NDArray[np.float64], unit: float) -> NDArray[Any]:
    """(X − centre) / unit, in float32. A value past its range becomes infinite."""
    with np.errstate(over="ignore", under="ignore"):
        # The centre's rounding to float32 must be small beside the rows' spread.
        if X.dtype == np.float32 and _SHORTEST < unit < _LONGEST and abs(centre).max() < 16 * unit:
            moved = X - centre.astype(np.float32)
        else:
            moved = X - centre
        return np.asarray(np.divide(moved, unit, out=moved), np.float32)
