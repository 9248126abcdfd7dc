"""Forward validation: learn the rows up to some times, and predict those that follow each."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import scipy
from numpy.typing import NDArray

from orthogon._utils._random import Stream, make_stream
from orthogon.boosting._budget import Budget
from orthogon.boosting._checked import Checked
from orthogon.boosting._encoder import Encoder
from orthogon.boosting._ensemble import Ensemble, mean_scores
from orthogon.boosting._forecast import Forecast, growth
from orthogon.boosting._grouping import Grouping
from orthogon.boosting._rows import Encoded, Float32s
from orthogon.boosting._splits import Split, split_rows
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
_FEWEST_ROWS = 5

# In a slope, a row's weight falls by e to this power from the last time to the first.
_FORGETTING = 2.0
# The penalty on each effect of another variable, in rows.
_PENALTY = 1.0
# A trend must take this share off the loss of the later rows.
_LEAST_GAIN = 0.02


class _Trial(NamedTuple):
    """Rows that follow an origin, and what a member made of them that had learnt those before."""

    rows: Batch
    elapsed: NDArray[np.float64]
    scores: Float32s  # with no trend
    trend: "_Trend"
    constant: Float32s


class _Trend(NamedTuple):
    slopes: NDArray[np.float64]  # of each score, for a unit of time
    level: float  # the mean of recent scores


def validate_forward(
    encoder: Encoder,
    sample: Batch,
    place: int,
    grouping: Grouping | None,
    ensemble: Ensemble,
    method: Method,
    stream: Stream,
    budget: Budget,
) -> tuple[Forecast, Checked] | None:
    """For the `ensemble`, which has learnt the whole sample. Time is the number at `place`."""
    timed = ~np.isnan(sample.numbers[:, place])
    sample = sample.where(timed)
    grouping = grouping and grouping._replace(labels=grouping.labels[timed])
    times = sample.numbers[:, place].astype(float)
    spans = _spans(times)
    if not spans:
        return None
    trial = partial(_trial, encoder, sample, place, grouping, method)
    jobs = [partial(trial, past, ahead, make_stream(stream)) for past, ahead in spans]
    trials = side_by_side(jobs, budget, len(jobs) if encoder.loss.n_outputs < 50 else 1)
    horizon = float(np.mean([own.elapsed.max() for own in trials]))
    blank = Forecast(place, _last(times), horizon, np.zeros(1), 0, np.zeros(len(COVERAGES)))
    # A quantity that is never negative may grow in proportion to itself.
    zero = -encoder.shift / encoder.scale
    zeros = [None] if encoder.loss.n_classes or sample.target.min() < 0 else [None, zero]
    choices = [(*_fitted_share(encoder, trials, blank, own), own) for own in zeros]
    _, share, chosen = min(choices, key=lambda choice: choice[0])
    forecasts = [_with_trend(blank, own.trend, share, chosen) for own in trials]
    scores = [_ahead(own, forecast) for own, forecast in zip(trials, forecasts, strict=True)]
    some = sample.take(stream.permutation(sample.n_rows)[:_MOST_FOR_SLOPE])
    encoded = ensemble.variables.encode(some)
    trend = _fit_trend(ensemble.variables, place, some, encoded, ensemble.scores(encoded))
    forecast = _with_trend(blank, trend, share, chosen)
    if not encoder.loss.n_classes:
        forecast = replace(forecast, extras=_extras(encoder, ensemble, trials, scores, horizon))
    latest = trials[0]
    checked = check_of(ensemble, latest.rows, scores[0], latest.constant)
    return forecast, checked._replace(times=latest.rows.numbers[:, place])


def _spans(times: NDArray[np.float64]) -> list[tuple[NDArray[np.bool_], NDArray[np.bool_]]]:
    """The rows up to each origin, and those that follow. Rows of one time stay together."""
    distinct = np.unique(times)
    spans = {}
    for share in _ORIGINS:
        origin, end = np.quantile(times, [share, min(share + _AHEAD, 1)], method="lower")
        origin = min(origin, distinct[-2])
        past = times <= origin
        ahead = ~past & (times <= max(end, times[~past].min()))
        if min(past.sum(), ahead.sum()) >= _FEWEST_ROWS:
            spans[origin] = past, ahead
    return list(spans.values())


def _last(times: NDArray[np.float64]) -> float:
    """The last time itself is stored only if it is common. Otherwise a mark just past it is."""
    distinct, counts = np.unique(times, return_counts=True)
    if counts[-1] >= COMMON_ROWS:
        return float(distinct[-1])
    return float(between(distinct[-1], distinct[-1] + np.median(np.diff(distinct)) / 2))


def _trial(
    encoder: Encoder,
    sample: Batch,
    place: int,
    grouping: Grouping | None,
    method: Method,
    past: NDArray[np.bool_],
    ahead: NDArray[np.bool_],
    stream: Stream,
    budget: Budget,
) -> _Trial:
    learnt = stream.permutation(np.flatnonzero(past))[:_MOST_PAST]
    later = np.sort(stream.permutation(np.flatnonzero(ahead))[:_MOST_AHEAD])
    labels = None
    # Where most later rows are of new entities, as the model for those would predict them.
    if grouping and np.isin(grouping.labels[later], grouping.labels[learnt]).mean() < 0.5:
        labels = codes_of(grouping.labels[learnt])
    if labels is None or labels.max() < 2:
        labels = grouping = None
    rows = sample.take(learnt)
    encoder = encoder.relearnt(rows, grouping)
    variables = encoder.variables
    examples = encoder(rows)
    train, held, checked = split_rows(examples, encoder.loss, labels, stream, shared=False)[0]
    split = Split(np.hstack([train, checked]), held, checked[:0])
    members = Trainer(encoder, examples, [split], method, stream).boosted_members(budget)
    some = slice(_MOST_FOR_SLOPE)
    encoded = examples.encoded.take(some)
    trend = _fit_trend(
        variables, place, rows.take(some), encoded, mean_scores(variables, members, encoded)
    )
    following = sample.take(later)
    elapsed = following.numbers[:, place] - float(sample.numbers[past, place].max())
    scores = mean_scores(variables, members, variables.encode(following))
    return _Trial(following, elapsed.astype(float), scores, trend, members[0].constant)


def _fit_trend(
    variables: Variables, place: int, rows: Batch, encoded: Encoded, scores: Float32s
) -> _Trend:
    """The slope of time in an additive model of the scores, in which recent rows count most."""
    times = rows.numbers[:, place].astype(float)
    span = np.ptp(times) or 1.0
    ages = (times - times.max()) / span
    weights = rows.weight / rows.weight.max() * np.exp(_FORGETTING * ages)
    roots = np.sqrt(weights / weights.mean())
    ages = roots * (ages - np.average(ages, weights=weights))
    others = scipy.sparse.diags_array(roots) @ _effects(variables, place, encoded)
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


def _with_trend(blank: Forecast, trend: _Trend, share: float, zero: float | None) -> Forecast:
    """With a share of the trend; if there is a `zero`, in proportion to the distance from it."""
    slopes = share * blank.horizon * trend.slopes
    if zero is None or trend.level <= zero:
        return replace(blank, slopes=slopes)
    rate = float(slopes[0] / (trend.level - zero))
    return replace(blank, slopes=np.array([-rate * zero]), rate=rate)


def _ahead(trial: _Trial, forecast: Forecast) -> Float32s:
    return trial.scores + forecast.change(trial.scores, trial.elapsed / forecast.horizon)


def _fitted_share(
    encoder: Encoder, trials: Sequence[_Trial], blank: Forecast, zero: float | None
) -> tuple[float, float]:
    """The loss of the later rows, and the share of their trends that gives it."""
    _, targets, weights = encoder(Batch.join(trial.rows for trial in trials))

    def loss(share: float) -> float:
        scores = [_ahead(own, _with_trend(blank, own.trend, share, zero)) for own in trials]
        return encoder.loss.value(np.vstack(scores), targets, weights)

    best = min((loss(share), share) for share in (0.25, 0.5, 0.75, 1.0))
    return best if best[0] < (1 - _LEAST_GAIN) * loss(0) else (loss(0), 0.0)


def _extras(
    encoder: Encoder,
    ensemble: Ensemble,
    trials: Sequence[_Trial],
    scores: Sequence[Float32s],
    horizon: float,
) -> NDArray[np.float64]:
    found = []
    for trial, own in zip(trials, scores, strict=True):
        errors = np.abs(encoder(trial.rows).targets - own[:, 0])
        spreads = ensemble.spreads(ensemble.variables.encode(trial.rows), own)
        usual = usual_widths(spreads, ensemble.errors)
        found.append(extras(errors, usual, growth(trial.elapsed / horizon)))
    return np.asarray(np.sqrt(np.mean(np.square(found), axis=0)))
