"""Users' rows as dense, finite floats, a chunk at a time, and their lengths at any scale."""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from orthogon._utils._checks import check_finite_rows
from orthogon._utils._runtime import core
from orthogon._utils._threads import thread_map

Floats = NDArray[np.float32]
Vectors = NDArray[np.floating]

_Result = TypeVar("_Result")

LONGEST_VECTOR = 1e300

_CHUNK_VALUES = 2**18

_GOLDEN = (5**0.5 - 1) / 2

# The squares of lengths between these are safe in float32.
_SHORTEST, _LONGEST = 1e-12, 1e12


def chunks(n_rows: int, width: int, count: int = 1) -> Iterator[slice]:
    """Slices of `count` chunks, each of which stays in the cache and fills whole blocks."""
    step = count * 64 * max(_CHUNK_VALUES // (64 * width), 1)
    return (slice(start, min(start + step, n_rows)) for start in range(0, n_rows, step))


def spread_over(n_rows: int, most: int) -> NDArray[np.intp]:
    """Up to so many rising places. Equal steps could meet just one phase of periodic rows."""
    count = min(most, n_rows)
    edges = np.arange(count + 1) * n_rows // max(count, 1)
    shares = np.arange(count) ** 2 * _GOLDEN % 1
    return np.asarray(edges[:-1] + (shares * np.diff(edges)).astype(np.intp))


def map_chunks(function: Callable[[slice], _Result], parts: Sequence[slice]) -> list[_Result]:
    """Much of the work on a chunk is NumPy's, so each thread takes whole chunks."""
    if len(parts) == 1:
        return [function(parts[0])]

    def on_one_thread(part: slice) -> _Result:
        outer = core.swap_own_limit(1)
        try:
            return function(part)
        finally:
            core.swap_own_limit(outer)

    return thread_map(on_one_thread, parts)


def as_floats(X: Any) -> NDArray[np.floating]:
    """An array or a CSR matrix, in the narrower of float32 and float64 that holds it exactly."""
    dense = np.asarray(X if isinstance(X, np.ndarray) else X.toarray())
    narrow = dense.dtype.itemsize <= (4 if dense.dtype.kind == "f" else 2)
    return np.require(dense, np.float32 if narrow else np.float64, ["C", "A"])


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


def on_sphere(X: Vectors, metric: str) -> Vectors:
    """The rows as the metric sees them."""
    return directions(X) if metric == "cosine" else X


def centred(X: NDArray[np.floating], centre: NDArray[np.float64], unit: float) -> NDArray[Any]:
    """(X − centre) / unit, in float32. A value past its range becomes infinite."""
    with np.errstate(over="ignore", under="ignore"):
        # The centre's rounding to float32 must be small beside the rows' spread.
        if X.dtype == np.float32 and _SHORTEST < unit < _LONGEST and abs(centre).max() < 16 * unit:
            moved = X - centre.astype(np.float32)
        else:
            moved = X - centre
        return np.asarray(np.divide(moved, unit, out=moved), np.float32)


class Frame(NamedTuple):
    """The origin and the unit in which a set of vectors is near zero, and of about length 1."""

    metric: str
    centre: NDArray[np.float64]
    unit: float

    def moved(self, X: Vectors) -> Floats:
        return centred(on_sphere(X, self.metric), self.centre, self.unit)

    def restored(self, moved: Floats) -> NDArray[np.float64]:
        return self.centre + self.unit * moved.astype(np.float64)


class Fault(NamedTuple):
    """A row that cannot be used. It is a value, since only a caller knows where its rows start."""

    row: int
    problem: str

    def error(self, owner: str, first_row: int = 0) -> ValueError:
        return ValueError(f"Row {first_row + self.row} of {owner} {self.problem}")


def find_fault(X: Vectors, metric: str) -> Fault | None:
    """The first row that has no score under the metric."""
    own = squares(X)
    for row in np.flatnonzero(~((own > 0) & (own < np.inf))).tolist():
        values = X[row]
        if np.isnan(values).any():
            return Fault(row, "contains NaN. Drop it, or fill in its missing values.")
        if np.isinf(values).any():
            return Fault(row, "contains infinity. Drop it, or clip its values.")
        if metric == "cosine" and not values.any():
            return Fault(row, "is zero, so it has no cosine. Drop it, or use 'ip' or 'l2'.")
        if own[row] and math.hypot(*values.tolist()) > LONGEST_VECTOR:
            return Fault(row, f"is longer than {LONGEST_VECTOR}. Scale the vectors down.")
    return None
