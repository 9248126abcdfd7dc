"""Forward validation: learn the rows up to some times, and predict those that follow each."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import scipy
from numpy.typing import NDArray

from orthogon._utils._locks import cached_property
from orthogon._utils._random import Stream, make_stream
from orthogon.boosting._budget import Budget
from orthogon.boosting._checked import Checked
from orthogon.boosting._copies import FEWEST_ROWS
from orthogon.boosting._encoder import Encoder
from orthogon.boosting._ensemble import Ensemble, mean_scores
from orthogon.boosting._forecast import Forecast
from orthogon.boosting._grouping import Grouping
from orthogon.boosting._losses import Loss
from orthogon.boosting._order import Spans
from orthogon.boosting._rows import Encoded, Float32s
from orthogon.boosting._splits import Split, split_rows
from orthogon.boosting._summarising import summarise
from orthogon.boosting._threads import side_by_side
from orthogon.boosting._training import Trainer, check_of
from orthogon.boosting._variables import Variables
from orthogon.boosting._widening import COVERAGES, extras, usual_widths
from orthogon.data._batch import Batch
from orthogon.data._keys import codes_of
from orthogon.data._landmarks import COMMON_ROWS, between
from orthogon.directions._methods import Method

# The share of the rows before each origin, the latest first; and the share that follows it.
_ORIGINS = (0.8, 0.7, 0.6, 0.5)
_AHEAD = 0.25

# The most rows that are learnt before an origin, that follow it, and that give a slope.
_MOST_PAST = 20_000
_MOST_AHEAD = 3000
_MOST_FOR_SLOPE = 10_000
_FEWEST_ON_A_SIDE = 5

# In a slope, a row's weight falls by e to this power from the last time to the first.
_FORGETTING = 2.0
# The penalty on each effect of another variable, in rows.
_PENALTY = 1.0
# The shares of a trend that are tried.
_SHARES = (0.25, 0.5, 0.75, 1.0)
# A trend must take this share off the loss of the later rows.
_LEAST_GAIN = 0.02


class _Trial(NamedTuple):
    """Rows that follow an origin, and what a member made of them that had learnt those before."""

    rows: Batch
    elapsed: NDArray[np.float64]
    scores: Float32s  # with no trend
    trend: "_Trend"
    constant: Float32s
    held: tuple[Batch, Float32s]  # earlier rows that it did not learn, and their scores


class _Trend(NamedTuple):
    slopes: NDArray[np.float64]  # of each score, for a unit of time
    mean: float  # of recent scores


@dataclass(frozen=True)
class Forward:
    """A sample, whose time is the number at `place`."""

    encoder: Encoder
    sample: Batch
    place: int
    grouping: Grouping | None
    method: Method

    @cached_property
    def _times(self) -> NDArray[np.float64]:
        return self.sample.numbers[:, self.place].astype(float)

    def validate(
        self, ensemble: Ensemble, stream: Stream, budget: Budget
    ) -> tuple[Forecast, Checked] | None:
        """The forecast for an ensemble that has learnt the sample, and the latest trial's check."""
        jobs = [partial(self._trial, *span, make_stream(stream)) for span in _spans(self._times)]
        if not jobs:
            return None
        trials = side_by_side(
            jobs, budget.part(0.6, 0, 1), len(jobs) if self.encoder.loss.n_outputs < 50 else 1
        )
        horizon = float(np.mean([trial.elapsed.max() for trial in trials]))
        timed = np.flatnonzero(~np.isnan(self._times))
        last = _last(self._times[timed])
        zero = float(-self.encoder.shift / self.encoder.scale) if self.encoder.floor else None
        level = Forecast(self.place, last, horizon, np.zeros(1), 0, np.zeros(len(COVERAGES)), zero)
        with_trend = self._best_rule(trials, level)
        scores = [_ahead(trial, with_trend(trial.trend)) for trial in trials]
        some = self.sample.take(stream.permutation(timed)[:_MOST_FOR_SLOPE])
        recent = ensemble.scores(ensemble.variables.encode(some))
        forecast = with_trend(_fit_trend(ensemble.variables, recent, self.place, some))
        if not self.encoder.loss.n_classes:
            forecast = replace(forecast, extras=self._extras(ensemble, trials, scores, level))
        latest = trials[0]
        checked = check_of(ensemble, latest.rows, scores[0], latest.constant)
        return forecast, checked._replace(times=latest.rows.numbers[:, self.place])

    def _trial(
        self, past: NDArray[np.bool_], ahead: NDArray[np.bool_], stream: Stream, budget: Budget
    ) -> _Trial:
        learnt = stream.permutation(np.flatnonzero(past))[:_MOST_PAST]
        later = np.sort(stream.permutation(np.flatnonzero(ahead))[:_MOST_AHEAD])
        rows = self.sample.take(learnt)
        grouping, labels = self._kept_together(rows, learnt, later)
        encoder = self.encoder.relearnt(rows, grouping, ahead=True)
        examples = encoder(rows)
        train, held, checked = split_rows(examples, encoder.loss, labels, stream)[0]
        split = Split(np.hstack([train, checked]), held, checked[:0])
        views = summarise(
            encoder, rows, examples, [split], labels, stream, budget.part(0.3, 0, 0.1)
        )
        trainer = Trainer(views, [split], self.method, stream)
        members = trainer.boosted_members(budget.part(1, 0.1, 1))
        variables = views.encoder.variables

        def scores_of(batch: Batch) -> Float32s:
            return encoder.loss.unlinked(mean_scores(variables, members, variables.encode(batch)))

        some = rows.take(slice(_MOST_FOR_SLOPE))
        trend = _fit_trend(variables, scores_of(some), self.place, some)
        following = self.sample.take(later)
        elapsed = self._times[later] - self._times[past].max()
        earlier = rows.take(held[:_MOST_AHEAD])
        constant = encoder.loss.unlinked(members[0].constant)
        return _Trial(
            following, elapsed, scores_of(following), trend, constant, (earlier, scores_of(earlier))
        )

    def _kept_together(
        self, rows: Batch, learnt: NDArray[np.intp], later: NDArray[np.intp]
    ) -> tuple[Grouping | None, NDArray[np.intp] | None]:
        """Entities or spans of time, as in the ensemble that would predict most later rows."""
        if self.grouping:
            labels = self.grouping.labels
            are_new = not self.grouping.key or np.isin(labels[later], labels[learnt]).mean() < 0.5
            if are_new and len(np.unique(labels[learnt])) >= FEWEST_ROWS:
                return self.grouping, codes_of(labels[learnt])
        spans = Spans.of(rows, self.place)
        return None, spans.labels(rows) if len(spans.ends) >= FEWEST_ROWS else None

    def _best_rule(self, trials: Sequence[_Trial], level: Forecast) -> Callable[[_Trend], Forecast]:
        """How much of a trend to carry, and in what form, by the loss of all the later rows."""
        rows = Batch.join(trial.rows for trial in trials)
        targets = self.encoder.targets(rows)
        weights = self.encoder.weights(rows)

        def loss(rule: Callable[[_Trend], Forecast]) -> float:
            scores = np.vstack([_ahead(trial, rule(trial.trend)) for trial in trials])
            return Loss(self.encoder.loss.n_classes).value(scores, targets, weights)

        # A quantity that is never negative may grow in proportion to itself.
        zeros = [None] if level.zero is None else [None, level.zero]
        rules = [partial(_with_trend, level, share, zero) for zero in zeros for share in _SHARES]
        best = min(rules, key=loss)
        flat = partial(_with_trend, level, 0, None)
        return best if loss(best) < (1 - _LEAST_GAIN) * loss(flat) else flat

    def _extras(
        self,
        ensemble: Ensemble,
        trials: Sequence[_Trial],
        scores: Sequence[Float32s],
        level: Forecast,
    ) -> NDArray[np.float64]:
        """Those of the worst trial, since a few periods seldom show the worst that can follow."""

        def errors_and_spreads(rows: Batch, own: Float32s) -> tuple[NDArray[Any], NDArray[Any]]:
            errors = np.abs(self.encoder.targets(rows) - own[:, 0])
            return errors, ensemble.spreads(ensemble.as_checked(rows), own)

        found = []
        for trial, own in zip(trials, scores, strict=True):
            # A trial's lone member, with fewer rows, errs more than the ensemble without any drift.
            usual_errors = np.divide(*errors_and_spreads(*trial.held))
            errors, spreads = errors_and_spreads(trial.rows, own)
            usual = np.maximum(
                usual_widths(spreads, usual_errors), usual_widths(spreads, ensemble.errors)
            )
            found.append(extras(errors, usual, level.growth(own, trial.elapsed / level.horizon)))
        return np.asarray(np.max(found, axis=0))


def _spans(times: NDArray[np.float64]) -> list[tuple[NDArray[np.bool_], NDArray[np.bool_]]]:
    """The rows up to each origin, and those that follow. Rows of one time stay together."""
    distinct = np.unique(times[~np.isnan(times)])
    if len(distinct) < 2:
        return []
    spans = {}
    for share in _ORIGINS:
        origin, end = np.nanquantile(times, [share, min(share + _AHEAD, 1)], method="lower")
        origin = min(origin, distinct[-2])
        past = times <= origin
        ahead = (times > origin) & (times <= max(end, distinct[distinct > origin][0]))
        if min(past.sum(), ahead.sum()) >= _FEWEST_ON_A_SIDE:
            spans[origin] = past, ahead
    return list(spans.values())


def _last(times: NDArray[np.float64]) -> float:
    """The last time itself is stored only if it is common. Otherwise a mark just past it is."""
    distinct, counts = np.unique(times, return_counts=True)
    if counts[-1] >= COMMON_ROWS:
        return float(distinct[-1])
    return float(between(distinct[-1], distinct[-1] + np.median(np.diff(distinct)) / 2))


def _fit_trend(variables: Variables, scores: Float32s, place: int, rows: Batch) -> _Trend:
    """The slope of time in an additive model of the scores, in which recent rows count most."""
    times = rows.numbers[:, place].astype(float)
    span = np.ptp(times) or 1.0
    ages = (times - times.max()) / span
    weights = rows.weight / rows.weight.max() * np.exp(_FORGETTING * ages)
    roots = np.sqrt(weights / weights.mean())
    ages = roots * (ages - np.average(ages, weights=weights))
    others = scipy.sparse.diags_array(roots) @ _effects(variables, place, variables.encode(rows))
    # By Frisch and Waugh's theorem, the slope is that on the part of time which they leave.
    fitted = scipy.sparse.linalg.lsmr(others, ages, damp=np.sqrt(_PENALTY), maxiter=200)[0]
    left = ages - others @ fitted
    means = np.average(scores, axis=0, weights=weights)
    slopes = (roots * left) @ (scores - means) / max(left @ ages, 1e-9) / span
    return _Trend(slopes, float(means[0]))


def _effects(variables: Variables, place: int, encoded: Encoded) -> Any:
    """A sparse matrix of each row's shares of the metric's rows, for all variables but time."""
    others = np.flatnonzero(variables.kept != place)[:256]
    positions = encoded.positions[:, others].astype(float)
    lower = positions.astype(np.intp)
    upper_shares = positions - lower
    rows = variables.offsets[others] + lower
    shares = np.hstack([1 - upper_shares, upper_shares]).ravel()
    ends = 2 * len(others) * np.arange(len(positions) + 1)
    shape = len(positions), int(variables.n_rows.sum()) + 2
    return scipy.sparse.csr_array((shares, np.hstack([rows, rows + 1]).ravel(), ends), shape)


def _with_trend(level: Forecast, share: float, zero: float | None, trend: _Trend) -> Forecast:
    """With a share of the trend; if there is a `zero`, in proportion to the distance from it."""
    slopes = share * level.horizon * trend.slopes
    if zero is None or trend.mean <= zero:
        return replace(level, slopes=slopes)
    rate = float(slopes[0] / (trend.mean - zero))
    return replace(level, slopes=np.array([-rate * zero]), rate=rate)


def _ahead(trial: _Trial, forecast: Forecast) -> Float32s:
    return trial.scores + forecast.change(trial.scores, trial.elapsed / forecast.horizon)
