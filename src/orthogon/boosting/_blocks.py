"""One round of boosting: a ridge fit of fresh Fourier features to the loss's gradient."""

import time
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import scipy
from numpy.typing import NDArray

from orthogon._utils._random import Stream
from orthogon._utils._runtime import core
from orthogon.boosting._budget import Budget
from orthogon.boosting._losses import Loss
from orthogon.boosting._rows import Float32s, ScoredRows
from orthogon.linear._moments import Floats

# The last block's α is tried, and so many times more and less.
_ALPHA_FACTOR = 6.0

# Steps end when one gains less than these shares of what the first did, and of the loss.
_LEAST_OF_FIRST = 0.15
_LEAST_OF_LOSS = 0.001

# A further step, its trial and adding it to the scores take about as long as so many gradients.
_PASSES_TO_FINISH = 3


def add_block(points: Float32s, directions: Float32s, coef: Float32s, scores: Float32s) -> None:
    core.fourier_apply(points, directions[None], coef[None], scores)


def block_scores(points: Float32s, directions: Float32s, coef: Float32s) -> Float32s:
    scores = np.zeros((len(points), len(coef)), np.float32)
    add_block(points, directions, coef, scores)
    return scores


def gradient_sums(
    loss: Loss, rows: ScoredRows, directions: Float32s, coef: Float32s | None
) -> Float32s:
    """Add the features' `coef` to the scores, and return the residuals' products with them."""
    sums = np.empty((loss.n_outputs, 2 * directions.shape[1]), np.float32)
    arrays = rows.targets, rows.weights, rows.scores, sums
    core.fourier_gradient(rows.points, directions, loss.native, *arrays, coef, None)
    return sums


def gram_sums(
    loss: Loss, rows: ScoredRows, directions: Float32s, stream: Stream, rows_per_feature: float = 8
) -> Floats:
    """An estimate of ZᵀHZ, from rows drawn by their curvature. Only its upper triangle is set.

    It only shapes the steps, whose gradients are exact, so a few rows for each feature are enough.
    """
    width = 2 * directions.shape[1]
    curvature = np.hstack([_curvature(loss, piece) for piece in rows.pieces()]).astype(float)
    wanted = rows_per_feature * width
    chances = np.ones(len(curvature))
    if len(curvature) > wanted:
        chances = np.minimum(curvature * (wanted / max(curvature.sum(), 1e-300)), 1)
    drawn = np.flatnonzero(stream.random_sample(len(chances)) < chances)
    roots = np.sqrt(curvature[drawn] / chances[drawn]).astype(np.float32)
    gram = np.empty((width, width))
    core.fourier_gram(rows.points[drawn], directions, roots, gram)
    return gram


def _curvature(loss: Loss, rows: ScoredRows) -> Float32s:
    errors, curvature = loss.derivatives(rows)
    if not loss.is_quadratic:  # a row that is surely wrong has little curvature, but not for long
        return np.asarray(np.maximum(curvature, np.abs(errors) / 4).max(axis=1))
    return curvature[:, 0]


class Factor(NamedTuple):
    """The Cholesky factor of a Gram matrix with a penalty on its diagonal."""

    lower: NDArray[np.float32]
    penalty: float

    def solve(self, gradient: Float32s) -> Float32s:
        return np.ascontiguousarray(
            scipy.linalg.lapack.spotrs(self.lower, gradient.T, lower=True)[0].T
        )


def factorize(gram: Floats, penalty: float) -> Factor:
    """The penalty is raised until it outweighs the rounding of the sums."""
    penalty = max(penalty, 3e-7 * np.trace(gram), 1e-6)
    while True:
        system = gram.T.astype(np.float32)
        system[np.diag_indices_from(system)] += penalty
        lower, failed = scipy.linalg.lapack.spotrf(
            system, lower=True, overwrite_a=True, clean=False
        )
        if not failed:
            return Factor(lower, penalty)
        penalty *= 4


def fit_block(
    loss: Loss,
    gram: Floats,
    gradient_after: Callable[[Float32s | None], Float32s],
    held: ScoredRows,
    directions: Float32s,
    alpha: float,
    most_steps: int,
    budget: Budget,
) -> tuple[Float32s, Float32s, float]:
    """Take preconditioned steps, each as long as suits the `held` rows, whose scores follow them.

    `gradient_after` adds a step to the training scores and returns the new gradient. The result is
    the block's coefficients, the last step, which has not been added, and the α that did best.
    """
    count = directions.shape[1]
    start = time.monotonic()
    gradient = gradient_after(None)
    pass_seconds = time.monotonic() - start
    value = loss.value(held.scores, held.targets, held.weights)

    def trial(step: Float32s) -> tuple[float, Float32s, Float32s]:
        change = block_scores(held.points, directions, step)
        length, after = loss.line_search(held, change)
        change *= length
        return after, length * step, change

    factors = (factorize(gram, count * alpha * _ALPHA_FACTOR**power) for power in (0, 1, -1))
    trials = ((factor, *trial(factor.solve(gradient))) for factor in factors)
    factor, after, step, change = min(trials, key=lambda own: own[1])
    coef = np.zeros_like(gradient)
    first_gain = 0.0
    for steps_left in range(most_steps - 1, -1, -1):
        if not after < value:
            step = np.zeros_like(gradient)
            break
        coef += step
        held.scores[...] += change
        gain = value - after
        first_gain = first_gain or gain
        value = after
        if not steps_left or gain < max(_LEAST_OF_FIRST * first_gain, _LEAST_OF_LOSS * value):
            break
        if budget.left < _PASSES_TO_FINISH * pass_seconds:
            break
        gradient = gradient_after(step)
        after, step, change = trial(factor.solve(gradient - np.float32(factor.penalty) * coef))
    return coef, step, factor.penalty / count
