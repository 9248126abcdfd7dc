"""From rows that have been read to a fitted model, for the estimators and for `orthogon train`."""

import math
import time
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from orthogon._utils._checks import check_number
from orthogon._utils._names import abbreviate
from orthogon._utils._random import Seed, make_stream
from orthogon._utils._runtime import apply_cpu_quota
from orthogon.boosting._budget import Budget
from orthogon.boosting._composing import Composed, fit_predictor
from orthogon.boosting._fitted import FittedClassifier, FittedModel, FittedRegressor
from orthogon.boosting._losses import QUANTITY_LOSSES
from orthogon.boosting._order import without_row_numbers
from orthogon.data._choice import Choice
from orthogon.data._examples import TrainingRows
from orthogon.data._target import Classes
from orthogon.directions._methods import Method, resolve_method


class Settings(NamedTuple):
    time_limit: float | None = None
    method: Method = "auto"
    random_state: Seed = None
    loss: str = "auto"  # of a quantity

    def start(self, report: Callable[[float], object] = lambda done: None) -> Budget:
        """Check the settings, and start the clock."""
        resolve_method(self.method, 1, 1)
        if not isinstance(self.loss, str) or self.loss not in ("auto", *QUANTITY_LOSSES):
            raise ValueError(
                f"loss must be 'auto', 'squared', 'poisson' or 'tweedie', got {self.loss!r}."
            )
        limit = math.inf if self.time_limit is None else self.time_limit
        if limit != math.inf:
            check_number("time_limit", limit, positive=True)
        return Budget(time.monotonic() + limit, report)


def fit_model(
    rows: TrainingRows, settings: Settings, budget: Budget, class_weight: Any = None
) -> tuple[FittedModel, Composed]:
    """The model, and how it did on held-out rows."""
    apply_cpu_quota()
    factors = _class_factors(rows.classes, class_weight) if rows.classes else None
    _check_loss(settings.loss, rows)
    rows = without_row_numbers(rows)
    stream = make_stream(settings.random_state)
    composed = fit_predictor(rows, factors, settings.loss, settings.method, stream, budget)
    budget.advance(1)
    fields: dict[str, Any] = {
        "parameters": settings._asdict(),
        "predictor": composed.predictor,
        "names": [column.name for column in rows.choice.offered],
        "naming": rows.naming,
        "target": rows.target,
        "importances": _importances(rows.choice, composed.changes),
        "scores": {name: checked.score for name, checked in composed.checks.items()},
    }
    if rows.classes:
        del fields["parameters"]["loss"]
        # JSON would make the keys of a dict text.
        is_mapping = isinstance(class_weight, Mapping)
        fields["parameters"]["class_weight"] = (
            [*class_weight.items()] if is_mapping else class_weight
        )
        return FittedClassifier(**fields, classes=rows.classes.labels), composed
    return FittedRegressor(**fields), composed


def _check_loss(loss: str, rows: TrainingRows) -> None:
    if loss != "auto" and rows.classes:
        raise ValueError(f"The loss {loss!r} is for a quantity, but the target has classes.")
    if loss not in ("auto", "squared") and rows.least_target < 0:
        raise ValueError(
            f"The loss {loss!r} is for a target that is never negative, but one is "
            f"{rows.least_target:g}. Correct it, or choose the loss 'squared'."
        )


def _importances(choice: Choice, changes: NDArray[np.float64]) -> NDArray[np.float64]:
    """A share for each column that was offered. If none moves the predictions, they are even."""
    if not changes.any():
        changes = np.ones(len(changes))
    used = dict(zip((column.position for column in choice.columns), changes, strict=True))
    shares = np.array([used.get(column.position, 0.0) for column in choice.offered])
    return np.asarray(shares / shares.sum())


def _class_factors(classes: Classes, given: Any) -> NDArray[np.float64]:
    labels = classes.labels.tolist()
    if given is None:
        return np.ones(len(labels))
    if isinstance(given, str) and given == "balanced":
        found = classes.weights
        return np.asarray(np.divide(found.max(), found, np.ones(len(labels)), where=found > 0))
    if not isinstance(given, Mapping):
        raise ValueError(f"class_weight must be a dict, 'balanced' or None, got {given!r}.")
    # A fold may lack a rare class, so a spare key is refused only if a class goes without one.
    unknown = [key for key in given if key not in labels]
    if unknown and not all(label in given for label in labels):
        raise ValueError(
            f"class_weight has {abbreviate(unknown)}, but the classes are {abbreviate(labels)}. "
            "Correct it; or, if some classes may be absent, give every class a weight."
        )
    factors = [check_number("A class_weight", given.get(label, 1)) for label in labels]
    if not any(factors):
        raise ValueError("Every class_weight is zero. At least one must be non-zero.")
    return np.array(factors)
