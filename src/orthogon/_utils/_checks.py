"""Argument checks, and the limits that they enforce before anything is allocated."""

import math
from numbers import Integral, Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

MAX_DIM = 2**26
MAX_FWHT_LENGTH = 2**30
MAX_ROUNDS = 64
MAX_ROTATIONS = 2**27
MAX_DIRECTIONS = 2**24
MAX_MATRIX_ENTRIES = 2**30
MAX_PERMUTATIONS = 2**20
MAX_LAYERS = 2**20
MAX_ACTOR_WEIGHTS = 2**24


def check_count(name: str, value: object, most: int, least: int = 1) -> int:
    """Return `value` as an int, if it is a whole number from `least` to `most`."""
    if type(value) is int and least <= value <= most:  # the test for Integral is slow
        return value
    if not isinstance(value, Integral) or isinstance(value, bool):
        raise TypeError(f"{name} must be an integer, got {value!r}.")
    if not least <= int(value) <= most:
        raise ValueError(f"{name} must be from {least} to {most:,}, got {value}.")
    return int(value)


def check_number(name: str, value: object, *, positive: bool = False) -> float:
    """Return `value` as a float, if it is finite and not negative, nor zero if `positive`."""
    if not isinstance(value, Real) or not 0 <= float(value) < math.inf or (positive and value == 0):
        bound = "above 0" if positive else "from 0 up"
        raise ValueError(f"{name} must be a finite number {bound}, got {value!r}.")
    return float(value)


def check_exponent(p: object) -> float:
    if not isinstance(p, Real) or not 1 <= float(p) < math.inf:
        raise ValueError(f"p must be a finite number from 1 up, got {p!r}.")
    return float(p)


def check_flag(name: str, value: object) -> bool:
    if not isinstance(value, (bool, np.bool_)):  # torch 2.8's compiler cannot trace a union
        raise TypeError(f"{name} must be True or False, got {value!r}.")
    return bool(value)


def check_matrix_size(rows: int, columns: int, remedy: str) -> None:
    if rows * columns > MAX_MATRIX_ENTRIES:
        raise ValueError(
            f"A {rows:,} × {columns:,} matrix is past the limit of {MAX_MATRIX_ENTRIES:,} "
            f"entries. {remedy}"
        )


def check_reals(name: str, values: object, ndim: int) -> NDArray[np.float64]:
    """Return a read-only float64 copy of `values`, which must be real and finite."""
    array = np.asarray(values)
    if array.dtype.kind not in "iuf" or array.ndim != ndim:
        raise ValueError(
            f"{name} must be a {ndim}-D array of real numbers, got shape {array.shape} "
            f"and dtype {array.dtype}."
        )
    finite = np.isfinite(array)
    if not finite.all():
        raise ValueError(f"{name} must be finite, got {array[~finite][0]}.")
    return frozen(array, np.float64)


def check_finite_rows(X: Any) -> None:
    """Refuse a real array or sparse matrix that holds NaN or infinity."""
    values = X if isinstance(X, np.ndarray) else X.data
    if np.isnan(values).any():
        raise ValueError(
            "Input X contains NaN. Drop those rows, or fill in the missing values, as "
            "sklearn.impute.SimpleImputer does."
        )
    if np.isinf(values).any():
        raise ValueError("Input X contains infinity. Drop those rows, or clip the values.")


def frozen(values: NDArray[Any], dtype: type[np.generic]) -> NDArray[Any]:
    """A contiguous copy that cannot change, and so cannot drift from what the core was given."""
    copy = np.array(values, dtype=dtype, order="C")
    copy.flags.writeable = False
    return copy


def check_sample_weight(sample_weight: Any, n_rows: int) -> NDArray[np.float64]:
    weights = np.asarray(sample_weight, np.float64)
    if weights.shape not in ((), (n_rows,)):
        raise ValueError(f"sample_weight must have shape {(n_rows,)}, got {weights.shape}.")
    wrong = ~(np.isfinite(weights) & (weights >= 0))
    if wrong.any():
        raise ValueError(f"sample_weight must be finite and not negative, got {weights[wrong][0]}.")
    return np.broadcast_to(weights, n_rows)
