"""What every estimator shares: input checks, and its stored form."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from orthogon._utils._checks import MAX_DIM, check_count
from orthogon._utils._runtime import apply_cpu_quota
from orthogon.estimator._dask import as_row_blocks, is_dask
from orthogon.storage._storable import Storable

# Up to here a mask of the finite values costs less than scikit-learn's checks.
_FEW_VALUES = 2**17

apply_cpu_quota()  # for every estimator, and at no cost, since scikit-learn has imported joblib


def _is_plain(X: Any) -> bool:
    """Whether X can skip scikit-learn's checks, which take many times as long as one row does."""
    return type(X) is np.ndarray and X.dtype.kind == "f" and X.ndim == 2 and X.size > 0


class Estimator(Storable, BaseEstimator):  # type: ignore[misc]
    """Base class of the estimators. A subclass's `_fields` are those of its fitted state."""

    n_features_in_: int
    _fitted = False

    def _fitted_state(self) -> dict[str, Any]:
        """What `fit` learnt or drew, in the form of `Storable._state`."""
        raise NotImplementedError

    def _restore_fitted(self, state: dict[str, Any]) -> None:
        """Take back `_fitted_state`, trusting nothing in it. `n_features_in_` is already set."""
        raise NotImplementedError

    def _mark_unfitted(self) -> None:
        """Mark the estimator unfitted, so that a failed refit leaves no stale state."""
        self._fitted = False

    def _check_first_rows(self, X: Any, *, finite: bool = True) -> Any:
        """Input to fit on, as a 2-D array, a CSR matrix or a Dask array. Records its columns."""
        if _is_plain(X) and X.size <= _FEW_VALUES and np.isfinite(X).all():
            self.__dict__.pop("feature_names_in_", None)
            self.n_features_in_ = X.shape[1]
            return X
        return self._validate(X, finite=finite, reset=True)

    def _check_rows(self, X: Any) -> Any:
        """Later input, in the same forms. Its values are left for the core to check."""
        if (
            self._fitted
            and _is_plain(X)
            and X.shape[1] == self.n_features_in_
            and not hasattr(self, "feature_names_in_")
        ):
            return X
        check_is_fitted(self)
        return self._validate(X, finite=False, reset=False)

    def _validate(self, X: Any, *, finite: bool, reset: bool) -> Any:
        if not is_dask(X):
            return validate_data(
                self, X, accept_sparse="csr", ensure_all_finite=finite, reset=reset
            )
        if X.ndim != 2:
            raise ValueError(f"X must have rows and columns, got {X.ndim} dimension(s).")
        rows = as_row_blocks(X)
        columns = X._meta if hasattr(X, "columns") else np.empty((0, rows.shape[1]))
        validate_data(self, columns, skip_check_array=True, reset=reset)
        return rows

    def __sklearn_is_fitted__(self) -> bool:
        return self._fitted

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def _check_worth_saving(self) -> None:
        check_is_fitted(self)

    def _state(self) -> dict[str, Any]:
        parameters = self.get_params(deep=False)
        if isinstance(parameters.get("random_state"), np.random.Generator | np.random.RandomState):
            parameters["random_state"] = None  # what it drew is stored; the generator is not
        if not self._fitted:  # such as the sampler that a model was given
            return {"parameters": parameters}
        names = getattr(self, "feature_names_in_", None)
        return {
            "parameters": parameters,
            "n_features_in": self.n_features_in_,
            "feature_names_in": None if names is None else names.tolist(),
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
        if (names := state["feature_names_in"]) is not None:
            if len(names) != estimator.n_features_in_ or {*map(type, names)} != {str}:
                raise ValueError("the feature names do not match the features")
            estimator.feature_names_in_ = np.array(names, dtype=object)
        if state["output"] is not None:
            if not isinstance(state["output"], str):
                raise ValueError("the kind of output is not a name")
            estimator.set_output(transform=state["output"])
        estimator._restore_fitted(state["fitted"])
        estimator._fitted = True
        return estimator
