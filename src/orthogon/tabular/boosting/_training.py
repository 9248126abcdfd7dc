"""Fit an ensemble: split the rows, train the members side by side, and calibrate the result."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from orthogon._utils._random import Stream, make_stream
from orthogon._utils._threads import one_blas_thread
from orthogon.directions._methods import Method
from orthogon.tables._columns import Column
from orthogon.tables._landmarks import landmarks
from orthogon.tables._reading import Chunk
from orthogon.tabular.boosting._basis import Basis
from orthogon.tabular.boosting._budget import Budget
from orthogon.tabular.boosting._ensemble import Ensemble, mean_scores
from orthogon.tabular.boosting._importance import importances
from orthogon.tabular.boosting._losses import Loss
from orthogon.tabular.boosting._member import Member, fit_member
from orthogon.tabular.boosting._plain import (
    MOST_ROWS,
    ROWS_FOR_A_VARIABLE,
    blend,
    fit_discriminant,
    fit_kernel_ridge,
)
from orthogon.tabular.boosting._rounds import boost
from orthogon.tabular.boosting._rows import Examples, Progressing
from orthogon.tabular.boosting._shards import Shards
from orthogon.tabular.boosting._splits import FEWEST_ROWS, Split, merge_copies, split_rows
from orthogon.tabular.boosting._spread import fit_spread, spread_at
from orthogon.tabular.boosting._threads import side_by_side
from orthogon.tabular.boosting._variables import Variables

# A member holds a score for each row and class. Members take turns rather than hold more than this.
_SCORES_AT_ONCE = 2**25


class Fitted(NamedTuple):
    ensemble: Ensemble
    importances: NDArray[np.float64]  # for each column, in no particular unit
    constant: NDArray[np.float64]  # the best prediction that ignores the columns
    targets: NDArray[np.float64]  # of the calibration rows, which chose nothing
    predictions: NDArray[np.float64]  # of the members that never saw them
    weights: NDArray[np.float64]


@dataclass(frozen=True)
class _Encoder:
    """Turns a chunk, whose last two numbers are the target and the weight, into examples."""

    variables: Variables
    shift: float
    scale: float
    unit_weight: float
    class_weights: NDArray[np.float64] | None

    def __call__(self, chunk: Chunk) -> Examples:
        targets, weights = chunk.numbers[:, -2], chunk.numbers[:, -1] / self.unit_weight
        if self.class_weights is not None:
            weights = weights * self.class_weights[targets.astype(int)]
        targets = (targets / self.scale - self.shift / self.scale).clip(-1e6, 1e6)
        singles = targets.astype(np.float32), weights.clip(1e-9, 1e9).astype(np.float32)
        return Examples(self.variables.encode(chunk), *singles)


@dataclass(frozen=True)
class _Scorer:
    """Turns such a chunk into rows to boost further, at the first member's points."""

    encoder: _Encoder
    members: Sequence[Member]

    def __call__(self, chunk: Chunk) -> Progressing:
        return self.of(self.encoder(chunk))

    def of(self, examples: Examples) -> Progressing:
        variables, (encoded, targets, weights) = self.encoder.variables, examples
        scores = mean_scores(variables, self.members, encoded)
        points = self.members[0].points(variables, encoded)
        return Progressing(points, encoded.codes[:, :0], targets, weights, scores)


def fit_ensemble(
    columns: Sequence[Column],
    sample: Chunk,
    rest: Shards | None,
    class_weights: NDArray[np.float64] | None,
    method: Method,
    stream: Stream,
    budget: Budget,
) -> Fitted:
    """The last two numbers of the `sample`, and of the `rest`, are the target and its weight.

    A classifier has `class_weights`, and the indices of the classes for targets.
    """
    sample = sample if rest else merge_copies(sample)
    if len(sample.rows) < FEWEST_ROWS:
        raise ValueError(
            f"A table model needs {FEWEST_ROWS} rows of positive weight, got n_samples = "
            f"{len(sample.rows)}. Give it more."
        )
    loss = Loss(0 if class_weights is None else len(class_weights))
    encoder = _fit_encoder(columns, sample, class_weights)
    variables, examples = encoder.variables, encoder(sample)
    calibration, splits = split_rows(examples, loss, stream, shared=rest is not None)
    # BLAS does only small jobs here, and its idle threads would spin against ours.
    with one_blas_thread():
        share = 0.45 if rest else 0.9
        members = _fit_members(
            variables, loss, examples, splits, method, stream, budget.part(share, 0, share)
        )
        n_checked, seconds = len(members) if rest else 1, time.monotonic() - budget.start
        train, held = (examples.take(rows) for rows in splits[0])
        if rest:
            scorer, later = _Scorer(encoder, members), budget.part(0.9, share, 0.95)
            members[0] = _extended(scorer, loss, train, held, rest, method, stream, later)
        checked, calibrating = _Scorer(encoder, members[:n_checked]), examples.take(calibration)
        rows, spread, errors = checked.of(calibrating), list[Any](), np.empty(0)
        if not loss.n_classes:
            some = train.take(slice(1000 if budget.left < 0.3 else 12_000))
            spread = list(fit_spread(checked.of(some), checked.of(held), method, stream))
            errors = np.abs(rows.targets - rows.scores[:, 0]) / spread_at(
                spread[0], spread[1], rows.points, rows.scores
            )
        unseen = examples.take(np.hstack([calibration, splits[0][1]])).encoded
        shares = importances(
            variables, members[0], loss, unseen, stream, budget.part(1, 0.95, 0.96)
        )
        constant, n_rows = members[0].constant, len(sample.rows)
        few_rows = n_rows <= min(MOST_ROWS, ROWS_FOR_A_VARIABLE * variables.width) and not rest
        if loss.n_classes and few_rows and budget.left > 2 * seconds:
            members = _with_plain_members(
                variables, loss, members, examples, splits, method, stream, budget.part(1, 0.96, 1)
            )
    scale = encoder.scale if np.ptp(sample.numbers[:, -2]) > 0 else 0.0
    looked_up = {variable for member in members for variable in member.looked_up}
    variables = variables.without_unused_categories(looked_up)
    ensemble = Ensemble(
        variables, members, loss.n_classes, encoder.shift, scale, n_checked, spread, np.sort(errors)
    )
    targets, weights = sample.numbers[calibration, -2:].T
    return Fitted(
        ensemble,
        shares,
        ensemble.finish(constant[None]),
        targets,
        ensemble.finish(rows.scores),
        weights,
    )


def _fit_encoder(
    columns: Sequence[Column], sample: Chunk, class_weights: NDArray[np.float64] | None
) -> _Encoder:
    variables, (targets, weights) = Variables.learn(columns, sample), sample.numbers[:, -2:].T
    largest = weights.max()
    if class_weights is not None:
        mean = np.mean(weights / largest * class_weights[targets.astype(int)])
        return _Encoder(variables, 0, 1, largest * (mean or 1), class_weights)
    unit = np.abs(targets).max() or 1.0  # so that squares cannot overflow
    scale = unit * (np.std(targets / unit) or 1)
    shift = _near_median(targets)
    return _Encoder(variables, shift, scale, largest * np.mean(weights / largest), None)


def _near_median(targets: NDArray[np.float64]) -> float:
    """The median itself is some row's target, which the model may not store."""
    if targets.min() == targets.max():
        return float(targets[0])
    marks, counts = landmarks(targets)
    return float(marks[counts.cumsum().searchsorted(counts.sum() / 2)])


def _fit_members(
    variables: Variables,
    loss: Loss,
    examples: Examples,
    splits: Sequence[Split],
    method: Method,
    stream: Stream,
    budget: Budget,
) -> list[Member]:
    if not variables.width:
        constant, k = loss.best_constant(examples.targets, examples.weights), loss.n_outputs
        blocks = np.empty((0, 16, 16)), np.empty((0, k, 32))
        return [Member(np.zeros((2, 16)), constant, *blocks, [], np.empty((0, k)))]
    fit = partial(fit_member, variables, Basis(variables, examples.encoded.positions), loss)
    return _for_each_split(fit, loss, examples, splits, method, stream, budget)


def _for_each_split(
    fit: Callable[..., Member],
    loss: Loss,
    examples: Examples,
    splits: Sequence[Split],
    method: Method,
    stream: Stream,
    budget: Budget,
) -> list[Member]:
    def job(split: Split, own_stream: Stream, own_budget: Budget) -> Member:
        parts = examples.take(split[0]), examples.take(split[1])
        return fit(parts, method, own_stream, own_budget)

    jobs = [partial(job, split, make_stream(stream)) for split in splits]
    n_scores = len(examples.targets) * loss.n_outputs
    return side_by_side(jobs, budget, max(_SCORES_AT_ONCE // n_scores, 1))


def _with_plain_members(
    variables: Variables,
    loss: Loss,
    members: list[Member],
    examples: Examples,
    splits: Sequence[Split],
    method: Method,
    stream: Stream,
    budget: Budget,
) -> list[Member]:
    basis, kinds = Basis(variables, examples.encoded.positions, plain=True), [members]
    for fit in (fit_kernel_ridge, fit_discriminant):
        own = partial(fit, basis, loss)
        kinds.append(
            _for_each_split(own, loss, examples, splits[: len(members)], method, stream, budget)
        )
    held = [examples.take(split[1]) for split in splits[: min(map(len, kinds))]]

    def held_out_scores(kind: list[Member]) -> NDArray[Any]:
        pairs = zip(kind, held, strict=False)
        return np.concatenate([mean_scores(variables, [m], rows.encoded) for m, rows in pairs])

    factors = blend(loss, [held_out_scores(kind) for kind in kinds], held)
    kept = [
        (kind, f) for kind, f in zip(kinds, factors, strict=True) if f > 1e-3 or kind is members
    ]
    total = sum(len(kind) for kind, _ in kept)  # the ensemble takes their mean
    return [member.scaled(f * total / len(kind)) for kind, f in kept for member in kind]


def _extended(
    scorer: _Scorer,
    loss: Loss,
    train: Examples,
    held: Examples,
    rest: Shards,
    method: Method,
    stream: Stream,
    budget: Budget,
) -> Member:
    """The first member, with blocks that fit the whole ensemble's residual on all the rows."""
    first = scorer.members[0]
    if not len(scorer.encoder.variables.kept) or budget.left <= 0:
        return first
    weight = rest.start(scorer, budget.part(0.5, 0, 0.3))
    blocks = boost(
        loss,
        scorer.of(train),
        scorer.of(held),
        first.directions.shape[2],
        method,
        stream,
        budget.part(1, 0.3, 1),
        rest=(rest, weight),
    )
    directions = np.concatenate([first.directions, blocks[0]])
    coef = np.concatenate([first.coef, len(scorer.members) * blocks[1]])
    return Member(first.table, first.constant, directions, coef, first.views, first.cells)
