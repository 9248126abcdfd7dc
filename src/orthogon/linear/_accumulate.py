"""One pass over rows, in memory or in Dask, that holds only a few rows of features."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

from numpy.typing import NDArray

from orthogon._utils._checks import check_sample_weight
from orthogon._utils._dask_rows import Block, DaskRows
from orthogon._utils._runtime import real_dtypes
from orthogon.directions._feature_map import FeatureMap
from orthogon.estimator._dask import as_array
from orthogon.linear._moments import Floats, Moments, Piece

# Turns some rows of y into a matrix of targets.
Encode = Callable[[NDArray[Any]], Floats]

# Features held at a time: few enough to stay in the cache, in enough rows to keep BLAS efficient.
_PIECE_ENTRIES = 3 * 2**20
_FEWEST_PIECE_ROWS = 768

# Rows summed in the features' own precision. More would spread the cost of adding in float64, and
# fewer would round less.
_CHUNK_ROWS = 16384
_CHUNK_TARGETS = 2**22  # with many classes, these bound a chunk first

# Parts that one Dask task merges. Each is a whole matrix, so a few bound its memory.
_FAN_IN = 4


def feature_pieces(features: FeatureMap, X: Any, n_targets: int) -> Iterator[Piece]:
    """In float32 or float64."""
    step = max(_PIECE_ENTRIES // max(features.n_outputs, n_targets), _FEWEST_PIECE_ROWS)
    working, _ = real_dtypes(X.dtype)
    for start in range(0, X.shape[0], step):
        rows = slice(start, start + step)
        yield rows, features(X[rows].astype(working, copy=False))


class Summing(NamedTuple):
    """How rows become moments."""

    features: FeatureMap
    encode: Encode
    n_targets: int
    count_copies: bool = False  # which only a choice among penalties needs


def accumulate(summing: Summing, X: Any, y: Any, weights: Any) -> Moments:
    features, encode, n_targets, count_copies = summing
    moments = Moments(features.n_outputs, n_targets)
    if weights is not None:
        weights = check_sample_weight(weights, X.shape[0])
    step = min(_CHUNK_ROWS, max(_CHUNK_TARGETS // n_targets, _FEWEST_PIECE_ROWS))
    for start in range(0, X.shape[0], step):
        rows = slice(start, start + step)
        part = X[rows]
        Y = encode(y[rows])
        w = None if weights is None else weights[rows]
        if w is not None and not w.all():
            kept = w > 0
            part = part[kept]
            Y = Y[kept]
            w = w[kept]
        if len(Y):
            moments.add(feature_pieces(features, part, n_targets), Y, w)
            if count_copies:
                moments.count_copies(part, Y)
    return moments


def accumulate_blocks(summing: Summing, rows: DaskRows) -> Moments:
    """On whichever scheduler is current."""
    from dask.delayed import delayed

    parts = rows.map("accumulate", partial(_accumulate_block, summing))
    while len(parts) > 1:
        parts = [delayed(merged)(parts[i : i + _FAN_IN]) for i in range(0, len(parts), _FAN_IN)]
    moments: Moments = parts[0].compute()
    return moments


def _accumulate_block(summing: Summing, block: Block) -> Moments:
    weights = block.values.get("sample_weight")
    return accumulate(summing, as_array(block.rows), block.values["y"], weights)


def merged(parts: Sequence[Moments]) -> Moments:
    """A new total, since Dask may use a task's inputs again."""
    total = Moments(*parts[0].zy.shape)
    for part in parts:
        total.merge(part)
    return total
