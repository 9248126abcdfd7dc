"""How large a regressor's error is likely to be at each row, which shapes its intervals."""

from functools import partial

import numpy as np
from numpy.typing import NDArray

from orthogon._utils._random import Stream
from orthogon._utils._runtime import core
from orthogon.boosting._blocks import add_block, fit_block, gradient_sums, gram_sums
from orthogon.boosting._budget import Budget
from orthogon.boosting._directions import draw
from orthogon.boosting._losses import Loss
from orthogon.boosting._rows import Float32s, ScoredRows
from orthogon.directions._methods import Method
from orthogon.directions._radii import GAUSSIAN

# The logarithm of an error is taken after adding this share of the mean error, which bounds how
# narrow an interval can be.
_FLOOR = 0.15
_DIRECTIONS = 96
_FREQUENCIES = (0.5, 1.2)


def _with_prediction(points: Float32s, scores: Float32s) -> Float32s:
    """Errors often grow with the prediction, so that is one more coordinate."""
    wider = np.zeros((len(points), points.shape[1] + 16), np.float32)
    wider[:, : points.shape[1]] = 0.5 * points
    wider[:, -1:] = np.arcsinh(2 * scores)
    return wider


def fit_spread(
    train: ScoredRows, held: ScoredRows, method: Method, stream: Stream
) -> tuple[Float32s, Float32s]:
    """The directions and coefficients of blocks that predict the logarithm of the error."""

    def of_errors(rows: ScoredRows) -> ScoredRows:
        points, codes, targets, _, scores = rows
        errors = np.abs(targets - scores[:, 0])
        logs = np.log(errors + _FLOOR * errors.mean() + np.float32(1e-12))
        # Training errors are the smaller, so each set is taken about its own mean.
        points = _with_prediction(points, scores)
        ones = np.ones_like(logs)
        return ScoredRows(points, codes, logs - logs.mean(), ones, np.zeros_like(scores))

    train = of_errors(train)
    held = of_errors(held)
    loss = Loss(0)
    blocks = []
    for frequency in _FREQUENCIES:
        directions = frequency * draw(method, stream, train.points.shape[1], _DIRECTIONS, GAUSSIAN)
        gram = gram_sums(loss, train, directions, stream)
        gradient_after = partial(gradient_sums, loss, train, directions)
        coef, last, _ = fit_block(loss, gram, gradient_after, held, directions, 5.0, 1, Budget())
        add_block(train.points, directions, last, train.scores)
        blocks.append((directions, coef))
    return np.stack([block[0] for block in blocks]), np.stack([block[1] for block in blocks])


def spread_at(
    directions: Float32s, coef: Float32s, points: Float32s, scores: Float32s
) -> NDArray[np.float64]:
    logs = np.zeros_like(scores)
    core.fourier_apply(_with_prediction(points, scores), directions, coef, logs)
    return np.asarray(np.exp(logs[:, 0].clip(-5, 5), dtype=float))
