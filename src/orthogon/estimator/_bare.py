"""An estimator's stored form, apart from scikit-learn.

Importing scikit-learn takes longer than most commands do. So the table models and the quantiser
each have a bare base class, which the commands fit, save and load as a stand-in.
"""

import inspect
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from orthogon._utils._checks import MAX_DIM, check_count
from orthogon._utils._names import frame_names, places_by_name, select_columns
from orthogon._utils._runtime import apply_cpu_quota
from orthogon.storage._storable import Storable

apply_cpu_quota()  # once, for every estimator


class BareEstimator(Storable):
    """A subclass's `_fields` are those of its fitted state."""

    n_features_in_: int
    feature_names_in_: NDArray[np.object_]
    # The columns' names as text, where scikit-learn's convention gives no `feature_names_in_`.
    _labels: list[str] | None = None
    _fitted = False

    def _column_names(self) -> list[str] | None:
        """Those that `fit` saw, if it saw any."""
        return list(self.feature_names_in_) if hasattr(self, "feature_names_in_") else self._labels

    def _in_fitted_order(self, X: Any, owner: str = "X") -> Any:
        """A frame with the columns that `fit` saw, found by name. Other input is as it came."""
        if (names := frame_names(X)) is None or (wanted := self._column_names()) is None:
            return X
        places = places_by_name(wanted, names, owner)
        return X if places is None else select_columns(X, places)

    def _fitted_state(self) -> dict[str, Any]:
        """What `fit` learnt or drew, in the form of `Storable._state`."""
        raise NotImplementedError

    def _restore_fitted(self, state: dict[str, Any]) -> None:
        """Take back `_fitted_state`, trusting nothing in it. `n_features_in_` is already set."""
        raise NotImplementedError

    def _restore_output(self, kind: str) -> None:
        """Take back the choice of `set_output`, of which a bare estimator has no use."""

    def _state(self) -> dict[str, Any]:
        parameters = {n: getattr(self, n) for n in sorted(inspect.signature(type(self)).parameters)}
        if isinstance(parameters.get("random_state"), np.random.Generator | np.random.RandomState):
            parameters["random_state"] = None  # what it drew is stored; the generator is not
        if not self._fitted:  # such as the sampler that a model was given
            return {"parameters": parameters}
        names = getattr(self, "feature_names_in_", None)
        return {
            "parameters": parameters,
            "n_features_in": self.n_features_in_,
            "feature_names_in": None if names is None else names.tolist(),
            "labels": self._labels,
            "output": getattr(self, "_sklearn_output_config", {}).get("transform"),
            "fitted": self._fitted_state(),
        }

    @classmethod
    def _field_names(cls, state: dict[str, Any]) -> list[str]:
        """An unfitted estimator has only its parameters, which its constructor checks."""
        return list(state.get("fitted", cls._fields))

    @classmethod
    def _restore(cls, state: dict[str, Any]) -> Self:
        estimator = cls(**state["parameters"])
        if "fitted" not in state:
            return estimator
        estimator.n_features_in_ = check_count("n_features_in", state["n_features_in"], MAX_DIM)
        if state["feature_names_in"] is not None:
            names = _checked_names(state["feature_names_in"], estimator.n_features_in_)
            estimator.feature_names_in_ = np.array(names, dtype=object)
        if state["labels"] is not None:
            estimator._labels = _checked_names(state["labels"], estimator.n_features_in_)
        if state["output"] is not None:
            if not isinstance(state["output"], str):
                raise ValueError("the kind of output is not a name")
            estimator._restore_output(state["output"])
        estimator._restore_fitted(state["fitted"])
        estimator._fitted = True
        return estimator


def _checked_names(names: Any, n_features: int) -> list[str]:
    if len(names) != n_features or {*map(type, names)} != {str}:
        raise ValueError("the feature names do not match the features")
    return list(names)
