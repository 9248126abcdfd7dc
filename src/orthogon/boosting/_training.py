"""Fit an ensemble: split the rows, train the members side by side, and calibrate the result."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Literal, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from orthogon._utils._random import Stream, make_stream
from orthogon.boosting import _plain as plain
from orthogon.boosting._balancing import balanced
from orthogon.boosting._basis import BasisFunctions
from orthogon.boosting._budget import Budget
from orthogon.boosting._checked import Checked
from orthogon.boosting._encoder import Encoder
from orthogon.boosting._ensemble import Ensemble, mean_scores
from orthogon.boosting._importance import importances
from orthogon.boosting._losses import Loss
from orthogon.boosting._member import Member
from orthogon.boosting._rivals import blend_rivals, fit_rivals
from orthogon.boosting._rounds import boost
from orthogon.boosting._rows import Examples, Float32s, ScoredRows
from orthogon.boosting._splits import Split, split_rows
from orthogon.boosting._spread import fit_spread, spread_at
from orthogon.boosting._summarising import Views, summarise
from orthogon.boosting._threads import side_by_side
from orthogon.boosting._widening import allowance, fit_widening, usual_widths
from orthogon.data._batch import Batch
from orthogon.data._shards import Shards
from orthogon.directions._methods import Method

# A member holds a score for each row and class. Members take turns rather than hold more than this.
_SCORES_AT_ONCE = 2**25

# Of more errors than about this, an evenly spaced share is stored.
_MOST_ERRORS = 4000

_Result = TypeVar("_Result")


class Job(NamedTuple):
    """The rows of one fit."""

    encoder: Encoder
    sample: Batch
    labels: NDArray[np.intp] | None = None  # rows with the same one stay together
    rest: Shards | None = None
    # Equal for a row of the rest and those that it must stay with.
    keys: Callable[[Batch], NDArray[Any]] | None = None
    bound: NDArray[np.bool_] | None = None  # the sample's rows that any must stay with; or all
    in_folds: bool = False  # whether each member is checked on a fifth of its own

    @property
    def checks(self) -> Literal["first", "shared", "each"]:
        if self.rest:
            return "shared"
        return "each" if self.in_folds else "first"


class Trained(NamedTuple):
    ensemble: Ensemble
    changes: NDArray[np.float64]  # how much it depends on each column, in no particular unit
    checked: Checked


def fit_ensemble(job: Job, method: Method, stream: Stream, budget: Budget) -> Trained:
    encoder, sample, labels, rest, *_ = job
    examples = encoder(sample)
    splits = split_rows(
        examples, encoder.loss, labels, stream, redundancy=encoder.redundancy, checks=job.checks
    )
    views = summarise(encoder, sample, examples, splits, labels, stream, budget.part(0.3, 0, 0.1))
    encoder = views.encoder
    trainer = Trainer(views, splits, method, stream)
    share = 0.45 if rest else 0.9
    members = trainer.boosted_members(budget.part(share, 0.1, share))
    seconds = time.monotonic() - budget.start
    if rest:
        members[0] = trainer.extended(members, job, budget.part(0.9, share, 0.95))
        checks = [_Check(members, splits[0].checked, views.examples[0])]
    else:
        checks = [
            _Check([member], split.checked, own)
            for member, split, own in zip(members, splits, views.examples, strict=False)
            if len(split.checked)
        ]
    unseen = [_unlinked(encoder, own, seen.take(rows)) for own, rows, seen in checks]
    spread, errors = trainer.calibrated(checks, unseen, budget)
    if job.in_folds and labels is not None:
        errors = errors * allowance(int(labels.max()) + 1)
    held_out = sample.take(np.hstack([splits[0].checked, splits[0].held]))
    changes = importances(
        views.first, members[0], encoder.loss, held_out, stream, budget.part(1, 0.95, 0.96)
    )
    widening = trainer.widening(
        checks[0].members, held_out, spread, errors, changes, budget.part(1, 0.96, 0.96)
    )
    constant = encoder.loss.unlinked(members[0].constant)
    n_checked = sum(len(check.members) for check in checks)
    if not rest and trainer.wants_plain_members and budget.left > 2 * seconds:
        members = trainer.with_plain_members(members, budget.part(1, 0.96, 1))
    looked_up = {variable for member in members for variable in member.looked_up}
    variables = encoder.variables.without_unused_categories(looked_up)
    scale = encoder.scale if np.ptp(sample.target) > 0 else 0.0
    n_classes = encoder.loss.n_classes
    calibration = n_checked, spread, errors, widening
    link = encoder.loss_name, encoder.floor, encoder.ceiling
    first = None if n_classes or views.first is encoder.variables else views.first.summaries
    ensemble = Ensemble(
        variables, members, n_classes, encoder.shift, scale, *calibration, *link, first
    )
    rows = sample.take(np.hstack([check.rows for check in checks]))
    scores = np.vstack([own.scores for own in unseen])
    return Trained(ensemble, changes, check_of(ensemble, rows, scores, constant))


def check_of(ensemble: Ensemble, rows: Batch, scores: Float32s, constant: Float32s) -> Checked:
    checked = Checked.of(rows.target, rows.weight / rows.weight.max(), ensemble.finish(scores))
    return checked.beside(ensemble.finish(np.atleast_2d(constant))[0])


class _Check(NamedTuple):
    members: Sequence[Member]
    rows: NDArray[np.intp]  # which they never saw
    examples: Examples  # all the rows, as they see them


def _scored(encoder: Encoder, members: Sequence[Member], rows: Examples) -> ScoredRows:
    """With the members' mean scores, at the first member's points."""
    encoded, targets, weights = rows
    scores = mean_scores(encoder.variables, members, encoded)
    points = members[0].points(encoder.variables, encoded)
    return ScoredRows(points, encoded.codes[:, :0], targets, weights, scores)


def _unlinked(encoder: Encoder, members: Sequence[Member], rows: Examples) -> ScoredRows:
    scored = _scored(encoder, members, rows)
    return scored._replace(scores=encoder.loss.unlinked(scored.scores))


@dataclass(frozen=True)
class _Preparer:
    """Scores further rows. Those that belong with a row that is held out have no weight."""

    encoder: Encoder
    members: Sequence[Member]
    keys: Callable[[Batch], NDArray[Any]] | None
    held_keys: NDArray[Any]

    def __call__(self, batch: Batch) -> ScoredRows:
        rows = _scored(self.encoder, self.members, self.encoder(batch))
        if self.keys and len(self.held_keys):
            rows.weights[np.isin(self.keys(batch), self.held_keys)] = 0
        return rows


@dataclass(frozen=True)
class Trainer:
    """The steps of a fit to one set of examples. They draw from the stream in turn."""

    views: Views
    splits: Sequence[Split]
    method: Method
    stream: Stream

    @property
    def encoder(self) -> Encoder:
        return self.views.encoder

    @property
    def examples(self) -> Examples:
        return self.views.examples[0]

    @property
    def loss(self) -> Loss:
        return self.encoder.loss

    def _basis(self, *, plain: bool = False) -> BasisFunctions:
        positions = self.examples.encoded.positions
        return BasisFunctions(
            self.encoder.variables, positions, self.encoder.redundancy, plain=plain
        )

    def boosted_members(self, budget: Budget) -> list[Member]:
        variables = self.encoder.variables
        if not variables.width:
            constant = self.loss.best_constant(self.examples.targets, self.examples.weights)
            blocks = np.empty((0, 16, 16)), np.empty((0, len(constant), 32))
            return [Member(np.zeros((2, 16)), constant, *blocks, [], np.empty((0, len(constant))))]
        fit = partial(fit_rivals, variables, self._basis(), self.loss)
        members = blend_rivals(self.loss, self._for_each(self.splits, fit, budget))
        if not self.loss.has_log_link:
            return members
        return balanced(variables, self.loss, members, self.views.examples, self.splits)

    def extended(self, members: Sequence[Member], job: Job, budget: Budget) -> Member:
        """The first member, with blocks that fit the whole ensemble's residual on all the rows."""
        first = members[0]
        if not job.rest or not self.encoder.variables.width or budget.left <= 0:
            return first
        split = self.splits[0]
        held_out = np.hstack([split.held, split.checked])
        if job.bound is not None:
            held_out = held_out[job.bound[held_out]]
        held_keys = job.keys(job.sample.take(held_out)) if job.keys else np.empty(0)
        prepare = _Preparer(self.encoder, tuple(members), job.keys, held_keys)
        rest = job.rest, job.rest.start(prepare, budget.part(0.5, 0, 0.3).advance)
        train, held = (_scored(self.encoder, members, self.examples.take(own)) for own in split[:2])
        count = first.directions.shape[2]
        later = budget.part(1, 0.3, 1)
        directions, coef = boost(
            self.loss, train, held, count, self.method, self.stream, later, rest=rest
        )
        directions = np.concatenate([first.directions, directions])
        coef = np.concatenate([first.coef, len(members) * coef])
        return first.changed(directions=directions, coef=coef)

    def calibrated(
        self, checks: Sequence[_Check], unseen: Sequence[ScoredRows], budget: Budget
    ) -> tuple[Sequence[Any], NDArray[Any]]:
        """A regressor's model of its errors' spread, and its sorted errors in that unit."""
        if self.loss.n_classes:
            return [], np.empty(0)
        members = checks[0].members
        train, held, _ = self.splits[0]
        some = train[: 1000 if budget.left < 0.3 else 12_000]
        scored = [_unlinked(self.encoder, members, self.examples.take(own)) for own in (some, held)]
        spread = fit_spread(scored[0], scored[1], self.method, self.stream)
        checked = self.examples.take(np.hstack([check.rows for check in checks]))
        scores = np.vstack([rows.scores for rows in unseen])
        points = members[0].points(self.encoder.variables, checked.encoded)
        errors = np.sort(
            np.abs(checked.targets - scores[:, 0]) / spread_at(*spread, points, scores)
        )
        step = max(len(errors) // _MOST_ERRORS, 1)
        return spread, errors[(len(errors) - 1) % step :: step]

    def widening(
        self,
        members: Sequence[Member],
        held_out: Batch,
        spread: Any,
        errors: NDArray[Any],
        changes: NDArray[Any],
        budget: Budget,
    ) -> NDArray[np.float64]:
        """A regressor's extra widths, for rows that lack one of the columns that matter."""
        if self.loss.n_classes:
            return np.empty(0)

        def measure(rows: Examples) -> tuple[NDArray[Any], NDArray[Any]]:
            own = _unlinked(self.encoder, members, rows)
            spreads = spread_at(spread[0], spread[1], own.points, own.scores)
            return abs(own.targets - own.scores[:, 0]), usual_widths(spreads, errors)

        n_absent = self.encoder.variables.absent(self.examples.encoded).sum(axis=0)
        first = replace(self.encoder, variables=self.views.first)
        return fit_widening(first, n_absent, changes, held_out, measure, budget)

    @property
    def wants_plain_members(self) -> bool:
        most_rows = min(plain.MOST_ROWS, plain.ROWS_FOR_A_VARIABLE * self.encoder.variables.width)
        return (
            self.loss.n_classes > 0
            and len(self.examples.targets) / self.encoder.redundancy <= most_rows
        )

    def with_plain_members(self, members: list[Member], budget: Budget) -> list[Member]:
        variables = self.encoder.variables
        basis = self._basis(plain=True)
        kinds = [members]
        for fit in (plain.fit_kernel_ridge, plain.fit_discriminant):
            own = partial(fit, basis, self.loss)
            kinds.append(self._for_each(self.splits[: len(members)], own, budget))
        pairs = zip(self.views.examples, self.splits[: min(map(len, kinds))], strict=False)
        held = [examples.take(split.held) for examples, split in pairs]

        def held_out_scores(kind: list[Member]) -> NDArray[Any]:
            pairs = zip(kind, held, strict=False)
            return np.concatenate([mean_scores(variables, [m], rows.encoded) for m, rows in pairs])

        factors = plain.blend(
            self.loss, [held_out_scores(kind) for kind in kinds], held, basis.redundancy
        )
        shares = zip(kinds, factors, strict=True)
        kept = [(kind, factor) for kind, factor in shares if factor > 1e-3 or kind is members]
        total = sum(len(kind) for kind, _ in kept)  # the ensemble takes their mean
        return [member.scaled(f * total / len(kind)) for kind, f in kept for member in kind]

    def _for_each(
        self, splits: Sequence[Split], fit: Callable[..., _Result], budget: Budget
    ) -> list[_Result]:
        def job(examples: Examples, split: Split, stream: Stream, own_budget: Budget) -> _Result:
            parts = examples.take(split.train), examples.take(split.held)
            return fit(parts, self.method, stream, own_budget)

        pairs = zip(self.views.examples, splits, strict=False)
        jobs = [partial(job, *pair, make_stream(self.stream)) for pair in pairs]
        n_scores = len(self.examples.targets) * self.loss.n_outputs
        return side_by_side(jobs, budget, max(_SCORES_AT_ONCE // n_scores, 1))
