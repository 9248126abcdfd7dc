"""Fit the parts of a predictor: one for rows like these, one for new entities, and a forecast."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from orthogon._utils._random import Stream
from orthogon._utils._threads import one_blas_thread
from orthogon.boosting._background import Background
from orthogon.boosting._budget import Budget
from orthogon.boosting._checked import Checked
from orthogon.boosting._choosing import choose_loss
from orthogon.boosting._copies import FEWEST_ROWS, MOST_COPIES, are_unlikely, merge_copies
from orthogon.boosting._encoder import Encoder
from orthogon.boosting._forward import Forward
from orthogon.boosting._grouping import Grouping, find_grouping
from orthogon.boosting._order import Slot, Spans, find_time
from orthogon.boosting._predictor import Entities, Predictor
from orthogon.boosting._training import Job, fit_ensemble
from orthogon.data._batch import Batch
from orthogon.data._examples import TrainingRows
from orthogon.data._keys import Key
from orthogon.directions._methods import Method

# A fifth of fewer entities is too few to check a model, so each fifth checks a member of its own.
_FEW_ENTITIES = 300


class Composed(NamedTuple):
    predictor: Predictor
    changes: NDArray[np.float64]  # how much it depends on each column, in no particular unit
    checks: dict[str, Checked]  # on "rows" and, where they apply, "groups" and "future"
    time: Slot | None


def fit_predictor(
    rows: TrainingRows,
    class_factors: NDArray[np.float64] | None,
    loss: str,
    method: Method,
    stream: Stream,
    budget: Budget,
) -> Composed:
    columns = rows.choice.columns
    sample = merge_copies(rows.sample)
    if sample.n_rows < FEWEST_ROWS:
        raise ValueError(
            f"A table model needs {FEWEST_ROWS} rows of positive weight, got n_samples = "
            f"{sample.n_rows}. Give it more."
        )
    time = find_time(columns, rows.sample)
    grouping = find_grouping(rows, sample, time and time.place)
    encoder = Encoder.learn(columns, sample, class_factors)
    if not rows.classes and rows.least_target >= 0:
        encoder = replace(encoder, floor=True)
        if loss == "auto":
            labels = _kept_together(sample, grouping, time)
            with one_blas_thread():
                loss = choose_loss(
                    encoder, sample, labels, method, stream, budget.part(0.2, 0, 0.1)
                )
            budget = budget.part(1, 0.1, 1)
        encoder = encoder.with_loss(loss, sample)
    jobs, key = _jobs(rows, sample, encoder, grouping, time is not None)
    # Where a row's entity cannot be told, every row needs the ensemble for new ones.
    of_later = _job_for_later(jobs[0], time) if time and jobs[0].labels is None else None
    budgets = budget.in_turn(len(jobs) + bool(of_later) + bool(time))
    # BLAS does only small jobs here, and its idle threads would spin against ours.
    with one_blas_thread():
        trained = [fit_ensemble(job, method, stream, next(budgets)) for job in jobs]
        ensemble, changes, _ = trained[0]
        checks = {"rows": trained[0 if grouping else -1].checked}
        if grouping:
            checks["groups"] = trained[-1].checked
        later = None
        if of_later:
            own = next(budgets)
            # Cut short, it would do worse on later rows than the first ensemble does.
            if own.left > (own.start - budget.start) / len(jobs):
                later = fit_ensemble(of_later, method, stream, own).ensemble
        forecast = None
        if time:
            forward = Forward(encoder, sample, time.place, grouping, method)
            if found := forward.validate(later or ensemble, stream, next(budgets)):
                forecast, checks["future"] = found
                forecast = replace(forecast, ensemble=later)
    entities = Entities(key, _known(key, sample), trained[-1].ensemble) if key else None
    complete = [profile.column.name for profile in rows.choice.used if not profile.n_missing]
    background = Background.learn(ensemble.variables, sample, stream)
    predictor = Predictor(ensemble, entities, forecast, complete, background)
    return Composed(predictor, changes, checks, time)


def _kept_together(
    sample: Batch, grouping: Grouping | None, time: Slot | None
) -> NDArray[np.intp] | None:
    """Labels for the rows of one entity, or else of one span of time."""
    if grouping:
        return grouping.labels
    spans = time and Spans.of(sample, time.place)
    return spans.labels(sample) if spans and len(spans.ends) >= FEWEST_ROWS else None


def _jobs(
    rows: TrainingRows, sample: Batch, encoder: Encoder, grouping: Grouping | None, has_time: bool
) -> tuple[list[Job], Key | None]:
    """One job; or one for the rows whose key is known and one for others, and that key.

    The `sample` has its copies merged.
    """
    whole_row = Key.of_all(sample)
    bound = are_unlikely(sample) if rows.rest else None
    of_rows = Job(encoder, sample, None, rows.rest, whole_row.hashes, bound)
    if grouping:
        # Among few entities, more rows of the same ones tell little of a new one.
        are_few = grouping.n_entities < _FEW_ENTITIES
        key = grouping.key if sample.group is None and grouping.key else Key([], [])
        of_entities = Job(
            encoder.relearnt(sample, grouping, ahead=has_time),
            sample,
            grouping.labels,
            rest=None if are_few else rows.rest,
            keys=key.hashes,
            in_folds=are_few,
        )
        return ([of_rows, of_entities], grouping.key) if grouping.key else ([of_entities], None)
    if rows.sample.n_rows > MOST_COPIES * sample.n_rows:
        # The table lists a few cases again and again, so those are worth learning by heart.
        unmerged = Encoder.learn(rows.choice.columns, rows.sample, encoder.class_factors)
        unmerged = replace(unmerged, floor=encoder.floor).with_loss(encoder.loss_name, rows.sample)
        return [Job(unmerged, rows.sample, None, rows.rest), of_rows], whole_row
    return [of_rows], None


def _job_for_later(of_rows: Job, time: Slot) -> Job | None:
    """Whole spans of time are held out, so it learns nothing that only neighbours in time share."""
    spans = Spans.of(of_rows.sample, time.place)
    if len(spans.ends) < FEWEST_ROWS:
        return None
    encoder = of_rows.encoder.relearnt(of_rows.sample, None, ahead=True)
    return Job(encoder, of_rows.sample, spans.labels(of_rows.sample), of_rows.rest, spans.labels)


def _known(key: Key, sample: Batch) -> NDArray[np.uint64]:
    """A row whose id is missing is of no entity."""
    if not key.numbers and len(key.texts) == 1:
        sample = sample.where(sample.texts[key.texts[0]] != "")
    return np.unique(key.hashes(sample))
