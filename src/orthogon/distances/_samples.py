"""Checks on the two samples, and on their weights."""

from typing import Any

import numpy as np
import scipy.sparse
from numpy.typing import ArrayLike, NDArray

from orthogon._utils._checks import check_reals
from orthogon._utils._runtime import real_dtypes
from orthogon.ensembles._directions import row_chunks


def check_samples(X: ArrayLike, Y: ArrayLike, fewest: int = 1) -> tuple[NDArray[Any], NDArray[Any]]:
    """Both samples as real 2-D arrays of one width, not copied. See also `check_finite`."""
    x_names, y_names = (list(getattr(sample, "columns", ())) for sample in (X, Y))
    if x_names != y_names and set(x_names) == set(y_names):
        raise ValueError("X and Y have the same columns in different orders. Pass Y[X.columns].")
    x, y = _as_rows("X", X, fewest), _as_rows("Y", Y, fewest)
    if x.shape[1] != y.shape[1]:
        raise ValueError(
            f"X and Y must have the same number of columns, got shapes {x.shape} and {y.shape}."
        )
    return x, y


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
