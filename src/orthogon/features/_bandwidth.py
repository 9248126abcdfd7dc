"""Rules that choose a Gaussian kernel's γ from the data. Both work in float64."""

import math
from numbers import Real
from typing import Any

import numpy as np
import scipy.sparse
from numpy.typing import NDArray

from orthogon._utils._random import make_stream

# The median over this many rows is good to a few percent, and takes milliseconds.
MEDIAN_ROWS = 1000

# A squared distance below this share of the two squared norms is rounding error.
_ZERO_DISTANCE = 1e-13

# Elements converted to float64 at a time.
_CHUNK = 2**19


def check_gamma(gamma: object) -> float | str:
    """Validate `gamma`, which is a number or the name of a rule."""
    if isinstance(gamma, Real) and 0 <= float(gamma) < math.inf:
        return float(gamma)
    if not isinstance(gamma, str) or gamma not in _RULES:
        raise ValueError(
            f'gamma must be "scale", "median" or a finite number from 0 up, got {gamma!r}.'
        )
    return gamma


def resolve_gamma(gamma: object, X: Any, weights: NDArray[Any] | None = None) -> float:
    """`gamma` as a number, for a finite 2-D array or CSR matrix. Data with no spread gives 1.

    An integer weight counts as that many copies of its row.
    """
    if not isinstance(gamma := check_gamma(gamma), str):
        return gamma
    if weights is None or not (weights > 0).any():
        weights = np.ones(X.shape[0])
    elif not (weights > 0).all():
        X, weights = X[weights > 0], weights[weights > 0]
    if scipy.sparse.issparse(X):
        X = X.astype(np.float64)
        X.sum_duplicates()
    with np.errstate(all="ignore"):
        value = float(1 / np.float64(_RULES[gamma](X, weights)))
    if not 0 < value < math.inf:
        raise ValueError(
            f"gamma={gamma!r} is out of range for data from {X.min()} to {X.max()}. Rescale X."
        )
    return value


def _scale(X: Any, weights: NDArray[Any]) -> float:
    """scikit-learn's rule: n_features times the variance of all entries."""
    # The computed variance of a constant such as 0.1 is not zero, so compare the extremes.
    if X.min() == X.max():
        return 1.0
    n_rows, n_columns = X.shape
    mean = np.average(np.ravel(X.sum(axis=1, dtype=np.float64)), weights=weights) / n_columns
    if scipy.sparse.issparse(X):
        stored = type(X)((np.square(X.data - mean), X.indices, X.indptr), shape=X.shape)
        squares = np.ravel(stored.sum(axis=1)) + (n_columns - np.diff(X.indptr)) * mean**2
    else:
        step = 1 + _CHUNK // n_columns
        chunks = (X[i : i + step].astype(np.float64) for i in range(0, n_rows, step))
        squares = np.concatenate([np.square(chunk - mean).sum(axis=1) for chunk in chunks])
    return float(np.average(squares, weights=weights))


def _median(X: Any, weights: NDArray[Any]) -> float:
    """Twice the median squared distance between rows that differ, in a fixed subsample."""
    if X.shape[0] > MEDIAN_ROWS:
        rows = np.sort(make_stream(0).choice(X.shape[0], MEDIAN_ROWS, replace=False))
        X, weights = X[rows], weights[rows]
    gram = _centred_gram(X)
    if not np.isfinite(4 * gram).all():
        return math.inf
    norms = np.add.outer(gram.diagonal(), gram.diagonal())
    squares = norms - 2 * gram
    if not (apart := np.triu(squares > _ZERO_DISTANCE * norms, 1)).any():
        # Rows that differ, but whose squared distances underflow, have no γ.
        return 0.0 if (X.max(axis=0) != X.min(axis=0)).sum() and not norms.any() else 1.0
    squares = squares[apart]
    if weights.min() == weights.max():
        squares.sort()
        return float(squares[(len(squares) - 1) // 2] + squares[len(squares) // 2])
    order = squares.argsort()
    mass = np.cumsum(np.outer(weights, weights)[apart][order])
    middle = [np.searchsorted(mass, mass[-1] / 2, side) for side in ("left", "right")]
    return float(squares[order[middle]].sum())


def _centred_gram(X: Any) -> Any:
    """The Gram matrix after centring, which keeps distances accurate for data far from zero."""
    n_rows = X.shape[0]
    gram = np.zeros((n_rows, n_rows))
    if scipy.sparse.issparse(X):
        # A column that is mostly zeros has a median of zero, so it stays sparse.
        used, columns = np.unique(X.indices, return_inverse=True)
        X = scipy.sparse.csr_array((X.data, columns, X.indptr), shape=(n_rows, max(len(used), 1)))
        full = np.bincount(columns, minlength=X.shape[1]) >= n_rows / 2
        rest, X = X[:, ~full], X[:, full].toarray()
        gram += (rest @ rest.T).toarray()
    step = 1 + _CHUNK // n_rows
    for start in range(0, X.shape[1], step):
        chunk = X[:, start : start + step].astype(np.float64)
        chunk -= np.median(chunk, axis=0)
        gram += chunk @ chunk.T
    return gram


# Each rule returns 1 / γ.
_RULES = {"scale": _scale, "median": _median}
