"""Boosting: blocks of fresh Matérn features, from coarse to fine, for as long as they help."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from orthogon._utils._random import Stream
from orthogon.boosting._blocks import add_block, fit_block, gradient_sums, gram_sums
from orthogon.boosting._budget import Budget
from orthogon.boosting._directions import draw
from orthogon.boosting._losses import Loss
from orthogon.boosting._rows import Float32s, ScoredRows
from orthogon.data._shards import Shards
from orthogon.directions._methods import Method
from orthogon.directions._radii import Student

_MOST_BLOCKS = 20
_MOST_STEPS = 6
_MOST_SQUARED_STEPS = 2  # in a block, by the loss. Each is a pass over the rows.
_MATERN = Student(5)  # ν = 5/2
_FIRST_ALPHA = 0.3
_ALPHA_RANGE = (1e-3, 30.0)

# The frequency grows whenever a block gains less than a good share of the held-out loss. Boosting
# ends at the highest, or after a run of blocks that gain next to nothing.
_LOWEST_FREQUENCY = 0.5
_FREQUENCY_FACTOR = 1.7
_HIGHEST_FREQUENCY = 12.0
_GOOD_GAIN = 0.012
_IDLE_GAIN = 0.002
_MOST_IDLE = 3

# Last blocks that gain less than this are not worth their time in a prediction.
_SLIGHT_GAIN = 0.0007


@dataclass(frozen=True)
class _Visit:
    """What is done to some rows in one pass: the last block's last step, and then a gradient."""

    loss: Loss
    pending: tuple[Float32s, Float32s] | None
    directions: Float32s
    step: Float32s | None

    def __call__(self, rows: ScoredRows) -> NDArray[Any]:
        if self.pending:
            add_block(rows.points, *self.pending, rows.scores)
        return gradient_sums(self.loss, rows, self.directions, self.step)


def boost(
    loss: Loss,
    train: ScoredRows,
    held: ScoredRows,
    count: int,
    method: Method,
    stream: Stream,
    budget: Budget,
    *,
    rest: tuple[Shards, float] | None = None,
    between: Callable[[Budget], object] = lambda budget: None,
    seconds: float = 0.0,
) -> tuple[Float32s, Float32s]:
    """The blocks' directions and coefficients. The scores of both sets of rows follow them.

    The `rest` are further training rows, with their weight. They add to the gradients, and the Gram
    sums of `train` stand for them. `between` is called once the coarse structure is fitted.
    The first block is expected to take `seconds`, and each later one as long as the last.
    """
    dim = train.points.shape[1]
    blocks = []
    is_slight = []
    pending = None
    frequency = _LOWEST_FREQUENCY
    alpha = _FIRST_ALPHA
    idle = 0
    most_steps = (_MOST_SQUARED_STEPS if loss.is_quadratic else _MOST_STEPS) // (2 if rest else 1)

    def gradient_after(step: Float32s | None) -> Float32s:
        sums = gradient_sums(loss, train, directions, step)
        if rest:
            visit = _Visit(loss, pending if step is None else None, directions, step)
            sums += rest[0].visit(visit, budget.advance)
        return sums

    for index in range(_MOST_BLOCKS):
        if budget.advance(index / _MOST_BLOCKS) == 1 or budget.left < seconds:
            break
        start = time.monotonic()
        before = loss.value(held.scores, held.targets, held.weights)
        directions = frequency * draw(method, stream, dim, count, _MATERN)
        gram = gram_sums(loss, train, directions, stream, 32 if rest else 8)
        if rest:
            gram *= 1 + rest[1] / train.weights.sum(dtype=float)
        coef, last, alpha = fit_block(
            loss, gram, gradient_after, held, directions, alpha, most_steps, budget
        )
        alpha = float(np.clip(alpha, *_ALPHA_RANGE))
        pending = (directions, last)
        if last.any():
            add_block(train.points, directions, last, train.scores)
        seconds = time.monotonic() - start
        after = loss.value(held.scores, held.targets, held.weights)
        if coef.any():
            blocks.append((directions, coef))
            is_slight.append(after >= (1 - _SLIGHT_GAIN) * before)
        idle = idle + 1 if after >= (1 - _IDLE_GAIN) * before else 0
        if after >= (1 - _GOOD_GAIN) * before:
            frequency *= _FREQUENCY_FACTOR
        if index == 1:
            between(budget)
        if frequency > _HIGHEST_FREQUENCY or idle >= _MOST_IDLE:
            break
    while is_slight and is_slight.pop():
        directions, coef = blocks.pop()
        for rows in (train, held):
            add_block(rows.points, directions, -coef, rows.scores)
    return (
        np.array([block[0] for block in blocks], np.float32).reshape(-1, dim, count),
        np.array([block[1] for block in blocks], np.float32).reshape(-1, loss.n_outputs, 2 * count),
    )
