"""Fit the parts of a predictor: one for rows like these, one for new entities, and a forecast."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from orthogon._utils._random import Stream
from orthogon._utils._threads import one_blas_thread
from orthogon.boosting._budget import Budget
from orthogon.boosting._checked import Checked
from orthogon.boosting._copies import FEWEST_ROWS, MOST_COPIES, are_unlikely, merge_copies
from orthogon.boosting._encoder import Encoder
from orthogon.boosting._forward import validate_forward
from orthogon.boosting._grouping import Grouping, find_grouping
from orthogon.boosting._order import Slot, find_time
from orthogon.boosting._predictor import Entities, Predictor
from orthogon.boosting._splits import FEW_ENTITIES
from orthogon.boosting._training import Job, fit_ensemble
from orthogon.data._batch import Batch
from orthogon.data._examples import TrainingRows
from orthogon.data._keys import Key
from orthogon.directions._methods import Method

# Forward validation takes about this share of the time that an ensemble does.
_FORWARD_COST = 0.8


class Composed(NamedTuple):
    predictor: Predictor
    changes: NDArray[np.float64]  # how much it depends on each column, in no particular unit
    checks: dict[str, Checked]  # on "rows" and, where they apply, "groups" and "future"
    time: Slot | None


def fit_predictor(
    rows: TrainingRows,
    class_factors: NDArray[np.float64] | None,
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
    jobs, key = _jobs(rows, sample, encoder, grouping)
    costs = [1.0] * len(jobs) + [_FORWARD_COST if time else 0]
    budgets = budget.in_turn(costs)
    # BLAS does only small jobs here, and its idle threads would spin against ours.
    with one_blas_thread():
        trained = [fit_ensemble(job, method, stream, next(budgets)) for job in jobs]
        ensemble, changes, _ = trained[0]
        checks = {"rows": trained[0 if grouping else -1].checked}
        if grouping:
            checks["groups"] = trained[-1].checked
        forecast = None
        if time:
            later = next(budgets)
            found = validate_forward(
                encoder, sample, time.place, grouping, ensemble, method, stream, later
            )
            if found:
                forecast, checks["future"] = found
    entities = Entities(key, _known(key, sample), trained[-1].ensemble) if key else None
    complete = [profile.column.name for profile in rows.choice.used if not profile.n_missing]
    return Composed(Predictor(ensemble, entities, forecast, complete), changes, checks, time)


def _jobs(
    rows: TrainingRows, sample: Batch, encoder: Encoder, grouping: Grouping | None
) -> tuple[list[Job], Key | None]:
    """One job; or one for the rows whose key is known and one for others, and that key.

    The `sample` has its copies merged.
    """
    whole_row = Key.of_all(sample)
    bound = are_unlikely(sample) if rows.rest else None
    of_rows = Job(encoder, sample, None, rows.rest, whole_row, bound)
    if grouping:
        # Among few entities, more rows of the same ones tell little of a new one.
        rest = rows.rest if grouping.n_entities >= FEW_ENTITIES else None
        key = Key([], []) if sample.group is not None else grouping.key
        of_entities = Job(encoder.relearnt(sample, grouping), sample, grouping.labels, rest, key)
        return ([of_rows, of_entities], grouping.key) if grouping.key else ([of_entities], None)
    if rows.sample.n_rows > MOST_COPIES * sample.n_rows:
        # The table lists a few cases again and again, so those are worth learning by heart.
        encoder = Encoder.learn(rows.choice.columns, rows.sample, encoder.class_factors)
        return [Job(encoder, rows.sample, None, rows.rest), of_rows], whole_row
    return [of_rows], None


def _known(key: Key, sample: Batch) -> NDArray[np.uint64]:
    """A row whose id is missing is of no entity."""
    if not key.numbers and len(key.texts) == 1:
        sample = sample.where(sample.texts[key.texts[0]] != "")
    return np.unique(key.hashes(sample))
