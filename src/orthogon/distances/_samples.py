"""Checks on the two samples, and on their weights."""

from typing import Any

import numpy as np
import scipy.sparse
from numpy.typing import ArrayLike, NDArray

from orthogon._utils._checks import check_reals
from orthogon._utils._names import frame_names, places_by_name, select_columns
from orthogon._utils._runtime import real_dtypes
from orthogon.directions._directions import row_chunks


def check_samples(X: ArrayLike, Y: ArrayLike, fewest: int = 1) -> tuple[NDArray[Any], NDArray[Any]]:
    """Both samples as real 2-D arrays of one width, not copied. See also `check_finite`."""
    Y = _in_order_of(X, Y)
    x, y = _as_rows("X", X, fewest), _as_rows("Y", Y, fewest)
    if x.shape[1] != y.shape[1]:
        raise ValueError(
            f"X and Y must have the same number of columns, got shapes {x.shape} and {y.shape}."
        )
    return x, y


def _in_order_of(X: Any, Y: Any) -> Any:
    """Two frames' columns are matched by name, unless no name has changed its place."""
    wanted, names = frame_names(X), frame_names(Y)
    if wanted is None or names is None or len(wanted) != len(names):
        return Y
    shared = set(wanted) & set(names)
    if not any(one != other and one in shared for one, other in zip(wanted, names, strict=True)):
        return Y
    places = places_by_name(wanted, names, "Y")
    return Y if places is None else select_columns(Y, places)


def _as_rows(name: str, sample: Any, fewest: int) -> NDArray[Any]:
    if scipy.sparse.issparse(sample):
        raise TypeError(f"{name} is sparse, and distances take dense rows. Pass {name}.toarray().")
    rows = np.asarray(sample)
    if rows.dtype == object:  # as from a frame of numbers and booleans
        rows = rows.astype(np.float64)
    real_dtypes(rows.dtype)
    if rows.ndim not in (1, 2) or rows.size == 0 or len(rows) < fewest:
        raise ValueError(
            f"{name} must be a table or one column, with at least {fewest} row(s); "
            f"got shape {rows.shape}."
        )
    return rows[:, None] if rows.ndim == 1 else rows


def check_finite(X: NDArray[Any], Y: NDArray[Any]) -> None:
    for name, rows in (("X", X), ("Y", Y)):
        for chunk in row_chunks(*rows.shape):
            if not (finite := np.isfinite(rows[chunk])).all():
                row, column = np.argwhere(~finite)[0] + (chunk.start, 0)
                raise ValueError(
                    f"{name}[{row}, {column}] is {rows[row, column]}, and distances take no NaN or "
                    "infinity. Drop or fill in such rows."
                )


def at_coarser_precision(X: NDArray[Any], Y: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]]:
    """Round the finer floats as the others were, or a test would tell a sample from its copy."""
    if not X.dtype.kind == Y.dtype.kind == "f":
        return X, Y
    coarser = min(X.dtype, Y.dtype, key=lambda dtype: dtype.itemsize)
    return rounded_to(coarser, X), rounded_to(coarser, Y)


def rounded_to(dtype: np.dtype[Any], values: NDArray[Any]) -> NDArray[Any]:
    """In their own dtype. What is too large for the other stays as it is."""
    if values.itemsize <= dtype.itemsize:
        return values
    with np.errstate(over="ignore"):
        rounded = values.astype(dtype)
    return np.where(np.isfinite(rounded), rounded, values)


def working_dtype(X: NDArray[Any], Y: NDArray[Any]) -> np.dtype[Any]:
    return np.promote_types(real_dtypes(X.dtype)[0], real_dtypes(Y.dtype)[0])


def check_weights(name: str, weights: ArrayLike | None, n_rows: int) -> NDArray[np.float64] | None:
    """Weights scaled to sum to 1, or None if they are all equal."""
    if weights is None:
        return None
    array = np.asarray(weights)
    masses = check_reals(f"The weights {name}", array + 0 if array.dtype == bool else array, ndim=1)
    if len(masses) != n_rows:
        raise ValueError(f"The weights {name} need one entry per row, {n_rows}; got {len(masses)}.")
    if masses.min() < 0 or masses.max() == 0:
        raise ValueError(
            f"The weights {name} must not be negative, nor all zero; got one of {masses.min()}."
        )
    if masses.min() == masses.max():
        return None
    masses = masses / masses.max()  # first, since their sum could overflow
    return np.asarray(masses / masses.sum())
