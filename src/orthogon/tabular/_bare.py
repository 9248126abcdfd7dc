"""The table models without scikit-learn: their settings, their scores, and their stored form."""

from __future__ import annotations

from collections.abc import Mapping
from numbers import Integral, Real
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import NDArray

from orthogon._utils._checks import check_reals
from orthogon._utils._random import Seed
from orthogon.directions._methods import Method
from orthogon.estimator._bare import BareEstimator
from orthogon.linear._targets import classes_to_store, restored_classes
from orthogon.tabular.boosting._ensemble import Ensemble

if TYPE_CHECKING:
    from orthogon.tabular.boosting._training import Fitted


class BareTableModel(BareEstimator):
    time_limit: float | None
    categorical: Any
    method: Method
    verbose: bool
    random_state: Seed

    feature_importances_: NDArray[np.float64]
    validation_score_: float
    _ensemble: Ensemble
    _names: list[str]  # of all the columns that `fit` saw
    _target = "prediction"  # the name of the column that `orthogon predict` writes

    def _validation_score(self, fitted: Fitted) -> float:
        raise NotImplementedError

    def _fitted_state(self) -> dict[str, Any]:
        return {
            "ensemble": self._ensemble,
            "names": self._names,
            "target": self._target,
            "importances": self.feature_importances_,
            "score": self.validation_score_,
        }

    def _restore_fitted(self, state: dict[str, Any]) -> None:
        self._ensemble, self._target = state["ensemble"], str(state["target"])
        if not isinstance(self._ensemble, Ensemble):
            raise ValueError("it has no ensemble")
        self._names = [str(name) for name in state["names"]]
        self.feature_importances_ = check_reals("importances", state["importances"], 1).copy()
        self.validation_score_ = float(state["score"])
        used = {column.name for column in self._ensemble.variables.columns}
        sizes = {len(self._names), len(self.feature_importances_), self.n_features_in_}
        shown = list(getattr(self, "feature_names_in_", self._names))
        if len(sizes) > 1 or not used <= set(self._names) or shown != self._names:
            raise ValueError("the columns do not match the model")

    def _state(self) -> dict[str, Any]:
        state = super()._state()
        if (named := self.categorical) is not None and not isinstance(named, str | Integral):
            state["parameters"]["categorical"] = list(named)  # it may be a set, or a pandas index
        return state


class BareRegressor(BareTableModel, stand_in=True):
    _tag = "TableRegressor"
    _fields = ("ensemble", "names", "target", "importances", "score")

    def __init__(
        self,
        *,
        time_limit: float | None = None,
        categorical: Any = None,
        method: Method = "auto",
        verbose: bool = False,
        random_state: Seed = None,
    ) -> None:
        self.time_limit = time_limit
        self.categorical = categorical
        self.method = method
        self.verbose = verbose
        self.random_state = random_state

    def _validation_score(self, fitted: Fitted) -> float:
        unit, weights = fitted.ensemble.scale or 1, fitted.weights / fitted.weights.max()
        targets, errors = fitted.targets / unit, fitted.predictions / unit - fitted.targets / unit
        variance = np.average(
            (targets - np.average(targets, weights=weights)) ** 2, weights=weights
        )
        error = np.average(errors**2, weights=weights)
        return float(1 - error / variance if np.ptp(targets) > 0 else error == 0)

    def _restore_fitted(self, state: dict[str, Any]) -> None:
        super()._restore_fitted(state)
        if self._ensemble.n_classes:
            raise ValueError("it holds a classifier's members")


class BareClassifier(BareTableModel, stand_in=True):
    _tag = "TableClassifier"
    _fields = ("ensemble", "names", "target", "importances", "score", "classes")

    classes_: NDArray[Any]

    def __init__(
        self,
        *,
        class_weight: Mapping[Any, float] | str | None = None,
        time_limit: float | None = None,
        categorical: Any = None,
        method: Method = "auto",
        verbose: bool = False,
        random_state: Seed = None,
    ) -> None:
        self.class_weight = class_weight
        self.time_limit = time_limit
        self.categorical = categorical
        self.method = method
        self.verbose = verbose
        self.random_state = random_state

    def _validation_score(self, fitted: Fitted) -> float:
        right = fitted.predictions.argmax(axis=1) == fitted.targets
        return float(np.average(right, weights=fitted.weights / fitted.weights.max()))

    def _fitted_state(self) -> dict[str, Any]:
        return super()._fitted_state() | {"classes": classes_to_store(self.classes_)}

    def _restore_fitted(self, state: dict[str, Any]) -> None:
        super()._restore_fitted(state)
        self.classes_ = restored_classes(state["classes"])
        if len(self.classes_) != self._ensemble.n_classes:
            raise ValueError("the classes do not match the members")

    def _state(self) -> dict[str, Any]:
        state = super()._state()
        if isinstance(self.class_weight, Mapping):  # JSON would turn its keys into text
            state["parameters"]["class_weight"] = list(self.class_weight.items())
        return state

    @classmethod
    def _restore(cls, state: dict[str, Any]) -> Self:
        model = super()._restore(state)
        if isinstance(pairs := state["parameters"]["class_weight"], list):
            model.class_weight = dict(pairs)
        return model


def check_coverage(coverage: object) -> float:
    if not isinstance(coverage, Real) or not 0 < float(coverage) < 1:
        raise ValueError(f"The coverage must be between 0 and 1, such as 0.9; got {coverage!r}.")
    return float(coverage)
