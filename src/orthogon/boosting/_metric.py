"""Learn a metric: a table whose rows, interpolated and summed over the variables, give a point.

Each variable is described by a few basis functions, and the table is their image under
diag(eˢ)·(L + D). L is a fixed orthogonal projection. s has a term for each function and one for its
whole variable, and like D starts at zero. Adam moves s, D and the weights of a block of Fourier
features whose directions stay fixed. A penalty on eˢ lets idle columns fade away.
"""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from orthogon._utils._random import Stream, draw_frames
from orthogon._utils._runtime import core
from orthogon.boosting._basis import BasisFunctions, by_size, embed
from orthogon.boosting._blocks import add_block
from orthogon.boosting._budget import Budget
from orthogon.boosting._directions import draw
from orthogon.boosting._losses import Loss
from orthogon.boosting._rows import Examples, Float32s
from orthogon.directions._methods import Method
from orthogon.directions._radii import GAUSSIAN

_BATCH_ROWS = 512
_EPOCHS = 28
_MOST_STEPS = 1400
_CHECKS = 16  # of the held-out loss
_DIRECTIONS = 192

# A table with more variables or more classes than these gets points of twice the dimension.
_DIM = 32
_FEW_VARIABLES = 24
_FEW_OUTPUTS = 8
_MANY_VARIABLES = 48

# Axes that together have less than this share of the points' variance are dropped. Where the
# loss is small, slighter axes matter, and the share is at most that many times the loss.
_IDLE_VARIANCE = 0.001
_IDLE_FOR_A_LOSS = 0.02

# Adam's rates, and the penalties times the rows: for the variables' and the functions' terms of s,
# for D, and for the features' weights. They were chosen on training rows of public tables.
_RATES = 0.02, 0.045, 0.003, 0.03
_PENALTIES = 3.0, 1.0, 10.0, 0.1


class Metric(NamedTuple):
    """The table, and the block of features through which it was learnt."""

    table: Float32s
    directions: Float32s
    coef: Float32s


class _Terms(NamedTuple):
    gates: Float32s  # s, for each variable
    logs: Float32s  # s, for each function
    shifts: Float32s  # D
    coef: Float32s


class _Adam:
    """Parameters in one flat array, so that a step is a few passes over it."""

    def __init__(self, shapes: list[Any], rates: list[float]) -> None:
        sizes = [math.prod(shape) for shape in shapes]
        self._rates = np.repeat(np.array(rates, np.float32), sizes)
        self._values, self._slopes, self._mean, self._square = np.zeros((4, sum(sizes)), np.float32)
        ends = np.cumsum(sizes)[:-1]
        self.values = _Terms(*map(np.reshape, np.split(self._values, ends), shapes))
        self.slopes = _Terms(*map(np.reshape, np.split(self._slopes, ends), shapes))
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
    basis: BasisFunctions,
    loss: Loss,
    train: Examples,
    held: Examples,
    most_directions: int,
    method: Method,
    stream: Stream,
    budget: Budget,
) -> Metric:
    """The state at which the loss of the `held` rows was least."""
    n_rows = len(train.targets)
    fixed = _first_projection(basis, loss, train, method, stream)
    directions = draw(method, stream, fixed.shape[1], min(_DIRECTIONS, most_directions), GAUSSIAN)
    learner = _Learner(basis, loss, train, fixed, directions)
    size = min(_BATCH_ROWS, n_rows)
    fewest_steps = min(6 * math.sqrt(n_rows / basis.redundancy), 250)
    n_steps = int(np.clip(_EPOCHS * n_rows / basis.redundancy / size, fewest_steps, _MOST_STEPS))
    batches = _shuffled_batches(n_rows, size, stream)
    best = learner.metric()
    least = math.inf
    last_check = 0.0
    for step in range(n_steps + 1):
        done = budget.advance(step / n_steps)
        if done >= last_check + 1 / _CHECKS or done == 1:
            last_check = done
            value = learner.loss_on(held)
            if value < least:
                best = learner.metric()
                least = value
        if done == 1:
            break
        learner.step(next(batches), rate=min(1, 2 * (1 - done)))
    points = embed(train.encoded.positions[:4000], basis.offsets, best.table)
    return _on_leading_axes(best, points, min(_IDLE_VARIANCE, _IDLE_FOR_A_LOSS * least))


def _on_leading_axes(metric: Metric, points: Float32s, idle_share: float) -> Metric:
    """Turned to the principal axes of these points, and without the idle ones, which cost time."""
    variances, axes = np.linalg.eigh(points.T.astype(float) @ points)
    n_idle = int(np.searchsorted(variances.cumsum(), idle_share * variances.sum()))
    axes = axes[:, n_idle:][:, ::-1]
    axes = np.pad(axes, [(0, 0), (0, -axes.shape[1] % 16)]).astype(np.float32)
    return Metric(metric.table @ axes, axes.T @ metric.directions, metric.coef)


def _first_projection(
    basis: BasisFunctions, loss: Loss, train: Examples, method: Method, stream: Stream
) -> Float32s:
    """L, scaled so that the points have a set variance in all."""
    n_variables = len(basis.offsets)
    is_small = n_variables <= _FEW_VARIABLES and loss.n_outputs <= _FEW_OUTPUTS
    shape = basis.n_functions, _DIM if is_small else 2 * _DIM
    fixed = stream.standard_normal(shape) if method == "iid" else draw_frames(stream, 1, *shape)[0]
    variance = by_size(len(train.targets) / basis.redundancy, 0.15, 0.5)
    fixed *= math.sqrt(variance / (basis.variance + 1e-6) * len(fixed) / (fixed**2).sum())
    if n_variables <= _MANY_VARIABLES:
        return fixed.astype(np.float32)
    # A random projection would lose too much.
    return basis.principal_axes(fixed.astype(np.float32), train.encoded.positions, variance)


def _shuffled_batches(n_rows: int, size: int, stream: Stream) -> Iterator[NDArray[np.intp]]:
    while True:
        yield from stream.permutation(n_rows)[: n_rows - n_rows % size].reshape(-1, size)


class _Learner:
    def __init__(
        self,
        basis: BasisFunctions,
        loss: Loss,
        train: Examples,
        fixed: Float32s,
        directions: Float32s,
    ) -> None:
        self._basis = basis
        self._loss = loss
        self._train = train
        self._fixed = fixed
        self._directions = directions
        self._constant = loss.best_constant(train.targets, train.weights)
        n_rows = len(train.targets) / basis.redundancy
        count = directions.shape[1]
        # With many variables L's entries are small, and D at its full rate would drown them.
        narrow = min(_MANY_VARIABLES / len(basis.offsets), 1)
        caution = by_size(n_rows, 0.5, 1) * max(narrow, 0.3)
        rates = np.multiply(_RATES, [caution, caution, narrow, 1 / math.sqrt(count)]).tolist()
        on_gates, on_logs, on_shifts, on_coef = (penalty / n_rows for penalty in _PENALTIES)
        self._penalties = on_gates, on_logs, on_shifts / narrow**1.5, on_coef * count
        shapes = [
            (len(basis.offsets), 1),
            (len(fixed), 1),
            fixed.shape,
            (loss.n_outputs, 2 * count),
        ]
        self._adam = _Adam(shapes, rates)
        self._refresh()

    def metric(self) -> Metric:
        return Metric(self._table, self._directions, self._adam.values.coef.copy())

    def loss_on(self, rows: Examples) -> float:
        scores = np.tile(self._constant, (len(rows.targets), 1))
        points = embed(rows.encoded.positions, self._basis.offsets, self._table)
        add_block(points, self._directions, self._adam.values.coef, scores)
        return self._loss.value(scores, rows.targets, rows.weights)

    def step(self, rows: NDArray[np.intp], rate: float) -> None:
        gates, logs, shifts, coef = self._adam.values
        of_gates, of_logs, of_shifts, of_coef = self._adam.slopes
        on_gates, on_logs, on_shifts, on_coef = self._penalties
        of_weights = self._basis.gradient(self._table_slopes(rows))
        of_logs[:, 0] = np.einsum("ij,ij->i", of_weights, self._weights)
        of_gates[:, 0] = np.bincount(self._basis.owners, of_logs[:, 0])
        of_gates -= on_gates * np.exp(gates)
        of_logs -= on_logs * np.exp(logs)
        np.subtract(of_weights * self._scales, on_shifts * shifts, out=of_shifts)
        of_coef -= on_coef * coef
        self._adam.ascend(rate)
        self._refresh()

    def _table_slopes(self, rows: NDArray[np.intp]) -> Float32s:
        """The loss's negative gradient for the table. It also sets that for `coef`."""
        positions = self._train.encoded.positions[rows]
        points = embed(positions, self._basis.offsets, self._table)
        of_points = np.empty_like(points)
        core.fourier_gradient(
            points,
            self._directions,
            self._loss.native,
            self._train.targets[rows],
            self._train.weights[rows] / (len(rows) / self._basis.redundancy),
            np.tile(self._constant, (len(rows), 1)),
            self._adam.slopes.coef,
            self._adam.values.coef,
            of_points,
        )
        of_table = np.empty_like(self._table)
        core.scatter(positions, self._basis.offsets, of_points, of_table)
        return of_table

    def _refresh(self) -> None:
        gates, logs, shifts, _ = self._adam.values
        self._scales = np.exp(logs + gates[self._basis.owners])
        self._weights = self._scales * (self._fixed + shifts)
        self._table = self._basis.table(self._weights)
