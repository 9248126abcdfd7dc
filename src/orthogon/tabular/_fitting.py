"""Fit a table model to rows that have been read, from Python or from a command."""

import math
import time
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from orthogon._utils._checks import check_number
from orthogon._utils._random import make_stream
from orthogon.directions._methods import resolve_method
from orthogon.tables._choice import Choice
from orthogon.tables._reading import Chunk
from orthogon.tabular._bare import BareClassifier, BareTableModel
from orthogon.tabular.boosting._budget import Budget
from orthogon.tabular.boosting._shards import Shards
from orthogon.tabular.boosting._training import Fitted, fit_ensemble


def start_budget(model: BareTableModel, report: Callable[[float], object]) -> Budget:
    """Check the parameters, and start the clock."""
    resolve_method(model.method, 1, 1)
    limit = math.inf if model.time_limit is None else model.time_limit
    if limit != math.inf:
        check_number("time_limit", limit, positive=True)
    return Budget(time.monotonic() + limit, report)


def fit_rows(
    model: BareTableModel,
    choice: Choice,
    sample: Chunk,
    rest: Shards | None,
    budget: Budget,
    *,
    class_weights: NDArray[np.float64] | None = None,
    target: str = "prediction",
) -> Fitted:
    """Fit in place, on rows that have been read. A classifier must have its `classes_`."""
    choice.table.find_all([column.name for column in choice.columns])  # it finds them by name
    if class_weights is None and isinstance(model, BareClassifier):
        class_weights = np.ones(len(model.classes_))
    stream = make_stream(model.random_state)
    fitted = fit_ensemble(choice.columns, sample, rest, class_weights, model.method, stream, budget)
    inputs = choice.inputs
    # If no column moves the predictions, those in use share alike.
    changes = fitted.importances if fitted.importances.any() else np.ones(len(choice.columns))
    used = dict(zip((column.position for column in choice.columns), changes, strict=True))
    shares = np.array([used.get(column.position, 0.0) for column in inputs])
    model.feature_importances_ = shares / shares.sum()
    model._ensemble, model._target = fitted.ensemble, target
    model._names, model.n_features_in_ = [column.name for column in inputs], len(inputs)
    model.feature_names_in_ = np.array(model._names, object)
    model.validation_score_ = model._validation_score(fitted)
    model._fitted = True
    budget.advance(1)
    return fitted
