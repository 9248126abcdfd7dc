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
from orthogon.boosting import _plain as plain
from orthogon.boosting._basis import BasisFunctions
from orthogon.boosting._budget import Budget
from orthogon.boosting._encoder import Encoder
from orthogon.boosting._ensemble import Ensemble, mean_scores
from orthogon.boosting._importance import importances
from orthogon.boosting._losses import Loss
from orthogon.boosting._member import Member, fit_member
from orthogon.boosting._rounds import boost
from orthogon.boosting._rows import Examples, ScoredRows
from orthogon.boosting._splits import FEWEST_ROWS, Split, merge_copies, split_rows
from orthogon.boosting._spread import fit_spread, spread_at
from orthogon.boosting._threads import side_by_side
from orthogon.data._batch import Batch
from orthogon.data._examples import TrainingRows
from orthogon.data._shards import Shards
from orthogon.directions._methods import Method

# A member holds a score for each row and class. Members take turns rather than hold more than this.
_SCORES_AT_ONCE = 2**25


class Checked(NamedTuple):
    """Rows that chose nothing, and the predictions of members that never saw them."""

    targets: NDArray[Any]
    weights: NDArray[np.float64]  # of which the largest is 1
    predictions: NDArray[np.float64]  # quantities, or a probability for each class
    constant: NDArray[np.float64]  # the best prediction that ignores the columns

    @property
    def score(self) -> float:
        """Accuracy, or R²."""
        if self.predictions.ndim == 2:
            return self.accuracy(self.predictions)
        if np.ptp(self.targets) == 0:
            return float((self.predictions == self.targets).all())
        unit = np.abs(self.targets).max()
        mean = unit * np.average(self.targets / unit, weights=self.weights)
        return 1 - (self.rmse(self.predictions) / self.rmse(mean)) ** 2

    def accuracy(self, probabilities: NDArray[Any]) -> float:
        return float(np.average(probabilities.argmax(axis=1) == self.targets, weights=self.weights))

    def log_loss(self, probabilities: NDArray[Any]) -> float:
        of_truth = np.take_along_axis(probabilities, self.targets[:, None], axis=1)[:, 0]
        return float(-np.average(np.log(of_truth), weights=self.weights))

    def rmse(self, predictions: Any) -> float:
        unit = np.abs(self.targets).max() or 1  # so that squares cannot overflow
        errors = predictions / unit - self.targets / unit
        return float(unit * np.sqrt(np.average(errors**2, weights=self.weights)))


def fit_ensemble(
    rows: TrainingRows,
    class_factors: NDArray[np.float64] | None,
    method: Method,
    stream: Stream,
    budget: Budget,
) -> tuple[Ensemble, NDArray[np.float64], Checked]:
    """The ensemble; how much it depends on each column, in no particular unit; and its check."""
    sample = rows.sample if rows.rest else merge_copies(rows.sample)
    if sample.n_rows < FEWEST_ROWS:
        raise ValueError(
            f"A table model needs {FEWEST_ROWS} rows of positive weight, got n_samples = "
            f"{sample.n_rows}. Give it more."
        )
    loss = Loss(0 if class_factors is None else len(class_factors))
    encoder = Encoder.learn(rows.choice.columns, sample, class_factors)
    examples = encoder(sample)
    calibration, splits = split_rows(examples, loss, stream, shared=rows.rest is not None)
    trainer = _Trainer(encoder, loss, examples, splits, method, stream)
    # BLAS does only small jobs here, and its idle threads would spin against ours.
    with one_blas_thread():
        share = 0.45 if rows.rest else 0.9
        members = trainer.boosted_members(budget.part(share, 0, share))
        seconds = time.monotonic() - budget.start
        if rows.rest:
            members[0] = trainer.extended(members, rows.rest, budget.part(0.9, share, 0.95))
        checked = members if rows.rest else members[:1]  # which never saw the calibration rows
        calibrating = _scored(encoder, checked, examples.take(calibration))
        spread, errors = trainer.calibrated(checked, calibrating, budget)
        changes = trainer.importances(members[0], calibration, budget.part(1, 0.95, 0.96))
        constant = members[0].constant
        if not rows.rest and trainer.wants_plain_members and budget.left > 2 * seconds:
            members = trainer.with_plain_members(members, budget.part(1, 0.96, 1))
    looked_up = {variable for member in members for variable in member.looked_up}
    variables = encoder.variables.without_unused_categories(looked_up)
    scale = encoder.scale if np.ptp(sample.target) > 0 else 0.0
    ensemble = Ensemble(
        variables, members, loss.n_classes, encoder.shift, scale, len(checked), spread, errors
    )
    held = sample.take(calibration)
    predictions = ensemble.finish(calibrating.scores)
    guess = np.broadcast_to(ensemble.finish(constant[None]), predictions.shape)
    return (
        ensemble,
        changes,
        Checked(held.target, held.weight / held.weight.max(), predictions, guess),
    )


def _scored(encoder: Encoder, members: Sequence[Member], rows: Examples | Batch) -> ScoredRows:
    """With the members' mean scores, at the first member's points."""
    encoded, targets, weights = rows if isinstance(rows, Examples) else encoder(rows)
    scores = mean_scores(encoder.variables, members, encoded)
    points = members[0].points(encoder.variables, encoded)
    return ScoredRows(points, encoded.codes[:, :0], targets, weights, scores)


@dataclass(frozen=True)
class _Trainer:
    """The steps of a fit to one set of examples. They draw from the stream in turn."""

    encoder: Encoder
    loss: Loss
    examples: Examples
    splits: Sequence[Split]
    method: Method
    stream: Stream

    def boosted_members(self, budget: Budget) -> list[Member]:
        variables = self.encoder.variables
        if not variables.width:
            constant = self.loss.best_constant(self.examples.targets, self.examples.weights)
            blocks = np.empty((0, 16, 16)), np.empty((0, len(constant), 32))
            return [Member(np.zeros((2, 16)), constant, *blocks, [], np.empty((0, len(constant))))]
        basis = BasisFunctions(variables, self.examples.encoded.positions)
        return self._for_each(self.splits, partial(fit_member, variables, basis, self.loss), budget)

    def extended(self, members: Sequence[Member], rest: Shards, budget: Budget) -> Member:
        """The first member, with blocks that fit the whole ensemble's residual on all the rows."""
        first = members[0]
        if not self.encoder.variables.width or budget.left <= 0:
            return first
        scored = partial(_scored, self.encoder, tuple(members))
        weight = rest.start(scored, budget.part(0.5, 0, 0.3).advance)
        train, held = (scored(self.examples.take(rows)) for rows in self.splits[0])
        count = first.directions.shape[2]
        later = budget.part(1, 0.3, 1)
        directions, coef = boost(
            self.loss, train, held, count, self.method, self.stream, later, rest=(rest, weight)
        )
        directions = np.concatenate([first.directions, directions])
        coef = np.concatenate([first.coef, len(members) * coef])
        return Member(first.table, first.constant, directions, coef, first.views, first.cells)

    def calibrated(
        self, members: Sequence[Member], rows: ScoredRows, budget: Budget
    ) -> tuple[Sequence[Any], NDArray[Any]]:
        """A regressor's model of its errors' spread, and its errors on these rows in that unit."""
        if self.loss.n_classes:
            return [], np.empty(0)
        train, held = self.splits[0]
        some = train[: 1000 if budget.left < 0.3 else 12_000]
        scored = [_scored(self.encoder, members, self.examples.take(own)) for own in (some, held)]
        spread = fit_spread(scored[0], scored[1], self.method, self.stream)
        errors = np.abs(rows.targets - rows.scores[:, 0])
        return spread, np.sort(errors / spread_at(*spread, rows.points, rows.scores))

    def importances(
        self, member: Member, calibration: NDArray[np.intp], budget: Budget
    ) -> NDArray[np.float64]:
        unseen = self.examples.take(np.hstack([calibration, self.splits[0].held])).encoded
        return importances(self.encoder.variables, member, self.loss, unseen, self.stream, budget)

    @property
    def wants_plain_members(self) -> bool:
        most_rows = min(plain.MOST_ROWS, plain.ROWS_FOR_A_VARIABLE * self.encoder.variables.width)
        return self.loss.n_classes > 0 and len(self.examples.targets) <= most_rows

    def with_plain_members(self, members: list[Member], budget: Budget) -> list[Member]:
        variables = self.encoder.variables
        basis = BasisFunctions(variables, self.examples.encoded.positions, plain=True)
        kinds = [members]
        for fit in (plain.fit_kernel_ridge, plain.fit_discriminant):
            own = partial(fit, basis, self.loss)
            kinds.append(self._for_each(self.splits[: len(members)], own, budget))
        held = [self.examples.take(split.held) for split in self.splits[: min(map(len, kinds))]]

        def held_out_scores(kind: list[Member]) -> NDArray[Any]:
            pairs = zip(kind, held, strict=False)
            return np.concatenate([mean_scores(variables, [m], rows.encoded) for m, rows in pairs])

        factors = plain.blend(self.loss, [held_out_scores(kind) for kind in kinds], held)
        pairs = zip(kinds, factors, strict=True)
        kept = [(kind, factor) for kind, factor in pairs if factor > 1e-3 or kind is members]
        total = sum(len(kind) for kind, _ in kept)  # the ensemble takes their mean
        return [member.scaled(f * total / len(kind)) for kind, f in kept for member in kind]

    def _for_each(
        self, splits: Sequence[Split], fit: Callable[..., Member], budget: Budget
    ) -> list[Member]:
        def job(split: Split, stream: Stream, own_budget: Budget) -> Member:
            parts = self.examples.take(split.train), self.examples.take(split.held)
            return fit(parts, self.method, stream, own_budget)

        jobs = [partial(job, split, make_stream(self.stream)) for split in splits]
        n_scores = len(self.examples.targets) * self.loss.n_outputs
        return side_by_side(jobs, budget, max(_SCORES_AT_ONCE // n_scores, 1))
