"""One pass over rows, in memory or in Dask, that holds only a few rows of features."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from orthogon._utils._runtime import real_dtypes
from orthogon.ensembles._feature_map import FeatureMap
from orthogon.linear._moments import Floats, Moments, Piece

# Turns some rows of y into a matrix of targets.
Encode = Callable[[NDArray[Any]], Floats]

# Features held at a time: few enough to stay in the cache, in enough rows to keep BLAS efficient.
_PIECE_ENTRIES = 3 * 2**20
_FEWEST_PIECE_ROWS = 768

# Rows summed in the features' own precision. More would spread the cost of adding in float64, and
# fewer would round less.
_CHUNK_ROWS = 16384

# Parts that one Dask task merges. Each is a whole matrix, so a few bound its memory.
_FAN_IN = 4


def feature_pieces(features: FeatureMap, X: Any) -> Iterator[Piece]:
    """In float32 or float64."""
    step = max(_PIECE_ENTRIES // features.n_outputs, _FEWEST_PIECE_ROWS)
    working, _ = real_dtypes(X.dtype)
    for start in range(0, X.shape[0], step):
        rows = slice(start, start + step)
        yield rows, features(X[rows].astype(working, copy=False))


def accumulate(
    features: FeatureMap, encode: Encode, n_targets: int, X: Any, y: Any, weights: Any
) -> Moments:
    moments = Moments(features.n_outputs, n_targets)
    if weights is not None:
        weights = check_weights(weights, X.shape[0])
    for start in range(0, X.shape[0], _CHUNK_ROWS):
        rows = slice(start, start + _CHUNK_ROWS)
        part, Y, w = X[rows], encode(y[rows]), None if weights is None else weights[rows]
        if w is not None and not w.all():
            part, Y, w = part[w > 0], Y[w > 0], w[w > 0]
        if len(Y):
            moments.add(feature_pieces(features, part), Y, w)
    return moments


def accumulate_blocks(
    features: FeatureMap, encode: Encode, n_targets: int, X: Any, y: Any, weights: Any
) -> Moments:
    """For Dask arrays with matching blocks, on whichever scheduler is current."""
    from dask.delayed import delayed

    blocks = [
        a.to_delayed().ravel() if a is not None else [None] * X.npartitions for a in (X, y, weights)
    ]
    shared = [delayed(argument, traverse=False) for argument in (features, encode)]
    parts = [delayed(accumulate)(*shared, n_targets, *block) for block in zip(*blocks, strict=True)]
    while len(parts) > 1:
        parts = [delayed(merged)(parts[i : i + _FAN_IN]) for i in range(0, len(parts), _FAN_IN)]
    moments: Moments = parts[0].compute()
    return moments


def merged(parts: Sequence[Moments]) -> Moments:
    """A new total, since Dask may use a task's inputs again."""
    total = Moments(*parts[0].zy.shape)
    for part in parts:
        total.merge(part)
    return total


def check_weights(sample_weight: Any, n_rows: int) -> Floats:
    weights = np.asarray(sample_weight, np.float64)
    if weights.shape not in ((), (n_rows,)):
        raise ValueError(f"sample_weight must have shape {(n_rows,)}, got {weights.shape}.")
    if (wrong := ~(np.isfinite(weights) & (weights >= 0))).any():
        raise ValueError(f"sample_weight must be finite and not negative, got {weights[wrong][0]}.")
    return np.broadcast_to(weights, n_rows)
