"""Learn a metric: a table whose rows, interpolated and summed over the variables, give a point.

Each variable is described by a few basis functions, and the table is their image under
diag(eˢ)·(L + D). L is a fixed orthogonal projection. s has a term for each function and one for its
whole variable, and like D starts at zero. Adam moves s, D and the weights of a block of Fourier
features whose directions stay fixed. A penalty on eˢ lets idle columns fade away.
"""

import math
from typing import NamedTuple

import numpy as np

from orthogon._utils._random import Stream, draw_frames
from orthogon._utils._runtime import core
from orthogon.directions._methods import Method
from orthogon.directions._radii import GAUSSIAN
from orthogon.tabular.boosting._basis import Basis, by_size, embed
from orthogon.tabular.boosting._blocks import add_block
from orthogon.tabular.boosting._budget import Budget
from orthogon.tabular.boosting._directions import draw
from orthogon.tabular.boosting._losses import Loss
from orthogon.tabular.boosting._rows import Examples, Singles

_BATCH_ROWS, _EPOCHS, _MOST_STEPS = 512, 28, 1400
_CHECKS = 16  # of the held-out loss
_DIRECTIONS = 192

# A table with more variables or more classes than these gets points of twice the dimension.
_DIM, _FEW_VARIABLES, _FEW_OUTPUTS = 32, 24, 8
_MANY_VARIABLES = 48

# Adam's rates, and the penalties times the rows: for the variables' and the functions' terms of s,
# for D, and for the features' weights. They were chosen on training rows of public tables.
_RATES = 0.02, 0.045, 0.003, 0.03
_PENALTIES = 3.0, 1.0, 10.0, 0.1


class Metric(NamedTuple):
    """The table, and the block of features through which it was learnt."""

    table: Singles
    directions: Singles
    coef: Singles


class _Adam:
    """Parameters in one flat array, so that a step is a few passes over it."""

    def __init__(self, shapes: list[tuple[int, int]], rates: list[float]) -> None:
        sizes = [math.prod(shape) for shape in shapes]
        self._rates = np.repeat(np.array(rates, np.float32), sizes)
        self._values, self._slopes, self._mean, self._square = np.zeros((4, sum(sizes)), np.float32)
        self.values, self.slopes = (
            [
                part.reshape(s)
                for part, s in zip(np.split(flat, np.cumsum(sizes)), shapes, strict=False)
            ]
            for flat in (self._values, self._slopes)
        )
        self._count = 0

    def ascend(self, share: float) -> None:
        self._count += 1
        slopes = self._slopes
        self._mean += 0.1 * (slopes - self._mean)
        slopes *= slopes
        self._square += 0.01 * (slopes + 1e-24 - self._square)
        np.divide(self._mean, np.sqrt(self._square, out=slopes) + 1e-7, out=slopes)
        slopes *= self._rates
        slopes *= share * math.sqrt(1 - 0.99**self._count) / (1 - 0.9**self._count)
        self._values += slopes


def learn_metric(
    basis: Basis,
    loss: Loss,
    train: Examples,
    held: Examples,
    most_directions: int,
    method: Method,
    stream: Stream,
    budget: Budget,
) -> Metric:
    """The state at which the loss of the `held` rows was least."""
    n_rows, k, count = len(train.targets), loss.n_outputs, min(_DIRECTIONS, most_directions)
    dim = _DIM if len(basis.offsets) <= _FEW_VARIABLES and k <= _FEW_OUTPUTS else 2 * _DIM
    shape = basis.n_functions, dim
    fixed = stream.standard_normal(shape) if method == "iid" else draw_frames(stream, 1, *shape)[0]
    variance = by_size(n_rows, 0.15, 0.5)  # of the points, in all
    fixed *= math.sqrt(variance / (basis.variance + 1e-6) * len(fixed) / (fixed**2).sum())
    fixed = fixed.astype(np.float32)
    if len(basis.offsets) > _MANY_VARIABLES:  # a random projection would lose too much
        fixed = basis.principal_axes(fixed, train.encoded.positions, variance)
    directions, amplitude = draw(method, stream, dim, count, GAUSSIAN), 1 / math.sqrt(count)
    # With many variables L's entries are small, and D at its full rate would drown them.
    narrow = min(_MANY_VARIABLES / len(basis.offsets), 1)
    caution = by_size(n_rows, 0.5, 1) * max(narrow, 0.3)
    rates = np.multiply(_RATES, [caution, caution, narrow, amplitude]).tolist()
    on_gates, on_logs, on_shifts, on_coef = (penalty / n_rows for penalty in _PENALTIES)
    on_shifts /= narrow**1.5
    adam = _Adam([(len(basis.offsets), 1), (len(fixed), 1), shape, (k, 2 * count)], rates)
    (gates, logs, shifts, coef), (of_gates, of_logs, of_shifts, of_coef) = adam.values, adam.slopes
    constant = loss.best_constant(train.targets, train.weights)
    size = min(_BATCH_ROWS, n_rows)
    n_steps = int(np.clip(_EPOCHS * n_rows / size, min(6 * math.sqrt(n_rows), 250), _MOST_STEPS))
    of_points, of_table = (
        np.empty((size, dim), np.float32),
        np.empty((basis.n_rows, dim), np.float32),
    )
    best = Metric(basis.table(fixed), directions, coef.copy())
    order, least, checked = np.empty(0, int), math.inf, 0.0
    for step in range(n_steps + 1):
        done, scales = budget.advance(step / n_steps), np.exp(logs + gates[basis.owners])
        weights = scales * (fixed + shifts)
        table = basis.table(weights)
        if done >= checked + 1 / _CHECKS or done == 1:
            scores, checked = np.tile(constant, (len(held.targets), 1)), done
            points = embed(held.encoded.positions, basis.offsets, table)
            add_block(points, directions, coef, scores)
            if (value := loss.value(scores, held.targets, held.weights)) < least:
                best, least = Metric(table, directions, coef.copy()), value
            if done == 1:
                break
        if len(order) < size:
            order = stream.permutation(n_rows)
        batch, order = order[:size], order[size:]
        positions = train.encoded.positions[batch]
        core.fourier_gradient(
            embed(positions, basis.offsets, table),
            directions,
            loss.native,
            train.targets[batch],
            train.weights[batch] / size,
            np.tile(constant, (size, 1)),
            of_coef,
            coef,
            of_points,
        )
        core.scatter(positions, basis.offsets, of_points, of_table)
        of_weights = basis.gradient(of_table)
        of_logs[:, 0] = np.einsum("ij,ij->i", of_weights, weights)
        of_gates[:, 0] = np.bincount(basis.owners, of_logs[:, 0])
        of_gates -= on_gates * np.exp(gates)
        of_logs -= on_logs * np.exp(logs)
        np.subtract(of_weights * scales, on_shifts * shifts, out=of_shifts)
        of_coef -= on_coef * count * coef
        adam.ascend(min(1, 2 * (1 - done)))
    return best
