"""Boosting: blocks of fresh Matérn features, from coarse to fine, for as long as they help."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from orthogon._utils._random import Stream
from orthogon.directions._methods import Method
from orthogon.directions._radii import Student
from orthogon.tabular.boosting._blocks import add_block, fit_block, gradient_sums, gram_sums
from orthogon.tabular.boosting._budget import Budget
from orthogon.tabular.boosting._directions import draw
from orthogon.tabular.boosting._losses import Loss
from orthogon.tabular.boosting._rows import Progressing, Singles
from orthogon.tabular.boosting._shards import Shards

_MOST_BLOCKS = 20
_MOST_STEPS, _MOST_SQUARED_STEPS = 6, 2  # in a block, by the loss. Each is a pass over the rows.
_MATERN = Student(5)  # ν = 5/2
_FIRST_ALPHA, _ALPHA_RANGE = 0.3, (1e-3, 30.0)

# The frequency grows whenever a block gains less than a good share of the held-out loss. Boosting
# ends at the highest, or after a run of blocks that gain next to nothing.
_LOWEST_FREQUENCY, _FREQUENCY_FACTOR, _HIGHEST_FREQUENCY = 0.5, 1.7, 12.0
_GOOD_GAIN, _IDLE_GAIN, _MOST_IDLE = 0.012, 0.002, 3


@dataclass(frozen=True)
class _Visit:
    """What is done to some rows in one pass: the last block's last step, and then a gradient."""

    loss: Loss
    owed: tuple[Singles, Singles] | None
    directions: Singles
    step: Singles | None

    def __call__(self, rows: Progressing) -> NDArray[Any]:
        if self.owed:
            add_block(rows.points, *self.owed, rows.scores)
        return gradient_sums(self.loss, rows, self.directions, self.step)


def boost(
    loss: Loss,
    train: Progressing,
    held: Progressing,
    count: int,
    method: Method,
    stream: Stream,
    budget: Budget,
    *,
    rest: tuple[Shards, float] | None = None,
    between: Callable[[Budget], object] = lambda budget: None,
    seconds: float = 0.0,
) -> tuple[Singles, Singles]:
    """The blocks' directions and coefficients. The scores of both sets of rows follow them.

    The `rest` are further training rows, with their weight. They add to the gradients, and the Gram
    sums of `train` stand for them. `between` is called once the coarse structure is fitted.
    The first block is expected to take `seconds`, and each later one as long as the last.
    """
    dim, blocks, owed = train.points.shape[1], [], None
    frequency, alpha, idle = _LOWEST_FREQUENCY, _FIRST_ALPHA, 0
    most_steps = (_MOST_STEPS if loss.n_classes else _MOST_SQUARED_STEPS) // (2 if rest else 1)

    def gradient_after(step: Singles | None) -> Singles:
        sums = gradient_sums(loss, train, directions, step)
        if rest:
            visit = _Visit(loss, owed if step is None else None, directions, step)
            sums += rest[0].visit(visit, budget)
        return sums

    for index in range(_MOST_BLOCKS):
        if budget.advance(index / _MOST_BLOCKS) == 1 or budget.left < seconds:
            break
        start, before = time.monotonic(), loss.value(held.scores, held.targets, held.weights)
        directions = frequency * draw(method, stream, dim, count, _MATERN)
        gram = gram_sums(loss, train, directions, stream, 32 if rest else 8)
        gram *= 1 + (rest[1] / train.weights.sum(dtype=float) if rest else 0)
        coef, last, alpha = fit_block(
            loss, gram, gradient_after, held, directions, alpha, most_steps, budget
        )
        alpha, owed = float(np.clip(alpha, *_ALPHA_RANGE)), (directions, last)
        if last.any():
            add_block(train.points, directions, last, train.scores)
        if coef.any():
            blocks.append((directions, coef))
        seconds, after = (
            time.monotonic() - start,
            loss.value(held.scores, held.targets, held.weights),
        )
        idle = idle + 1 if after >= (1 - _IDLE_GAIN) * before else 0
        if after >= (1 - _GOOD_GAIN) * before:
            frequency *= _FREQUENCY_FACTOR
        if index == 1:
            between(budget)
        if frequency > _HIGHEST_FREQUENCY or idle >= _MOST_IDLE:
            break
    return (
        np.array([block[0] for block in blocks], np.float32).reshape(-1, dim, count),
        np.array([block[1] for block in blocks], np.float32).reshape(-1, loss.n_outputs, 2 * count),
    )
