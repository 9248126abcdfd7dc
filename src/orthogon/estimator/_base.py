"""What every estimator shares: scikit-learn's conventions, input checks, and the stored form."""

from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator
from sklearn.utils import Tags
from sklearn.utils.validation import check_array, check_is_fitted, validate_data

from orthogon._utils._checks import MAX_DIM, check_count
from orthogon._utils._dask_rows import is_dask
from orthogon._utils._names import (
    Naming,
    checked_names,
    column_keys,
    frame_names,
    go_by_name,
    places_by_name,
    select_columns,
)
from orthogon._utils._runtime import apply_cpu_quota
from orthogon.estimator._dask import as_row_blocks
from orthogon.storage._storable import Storable

apply_cpu_quota()  # once, for every estimator

# Up to here a mask of the finite values costs less than scikit-learn's checks.
_FEW_VALUES = 2**17


def _is_plain(X: Any) -> bool:
    """Whether X can skip scikit-learn's checks, which take many times as long as one row does."""
    return type(X) is np.ndarray and X.dtype.kind == "f" and X.ndim == 2 and X.size > 0


class Estimator(Storable, BaseEstimator):  # type: ignore[misc]
    """Base class of the public estimators. A subclass's `_fields` are those of its fitted state."""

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
        names = frame_names(X)
        wanted = self._column_names()
        if names is None or wanted is None:
            return X
        places = places_by_name(wanted, names, owner)
        return X if places is None else select_columns(X, places)

    def _name_columns(self, names: list[str] | None, naming: Naming) -> None:
        self.__dict__.pop("feature_names_in_", None)
        self._labels = names if naming is Naming.LABELS else None
        if naming is Naming.STRINGS:
            self.feature_names_in_ = np.array(names, object)

    def _mark_unfitted(self) -> None:
        """Mark the estimator unfitted, so that a failed refit leaves no stale state."""
        self._fitted = False

    def _check_first_rows(self, X: Any, *, finite: bool = True) -> Any:
        """Input to fit on, as a 2-D array, a CSR matrix or a Dask array. Records its columns."""
        if _is_plain(X) and X.size <= _FEW_VALUES and np.isfinite(X).all():
            self._name_columns(None, Naming.POSITIONS)
            self.n_features_in_ = X.shape[1]
            return X
        rows = self._validate(X, finite=finite, reset=True)
        self._labels = None if hasattr(self, "feature_names_in_") else frame_names(X)
        return rows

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
        if self._needs_own_matching(X):
            X = self._in_fitted_order(X)
            return as_row_blocks(X) if is_dask(X) else check_array(X, ensure_all_finite=False)
        return self._validate(X, finite=False, reset=False)

    def _needs_own_matching(self, X: Any) -> bool:
        """scikit-learn compares the names of two frames only if all are strings."""
        if self._labels is None and all(isinstance(key, str) for key in column_keys(X) or ()):
            return False
        names = frame_names(X)
        wanted = self._column_names()
        return names is not None and wanted is not None and go_by_name(wanted, names)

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

    def _scored_values(self, X: Any, y: Any, weights: Any) -> tuple[Any, Any]:
        """The targets and the weights that the arguments of `score` stand for."""
        return y, weights

    def __sklearn_is_fitted__(self) -> bool:
        return self._fitted

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def _to_save(self) -> Storable:
        check_is_fitted(self)
        return self

    def _fitted_state(self) -> dict[str, Any]:
        """What `fit` learnt or drew, in the form of `Storable._state`."""
        raise NotImplementedError

    def _restore_fitted(self, state: dict[str, Any]) -> None:
        """Take back `_fitted_state`, trusting nothing in it. `n_features_in_` is already set."""
        raise NotImplementedError

    @property
    def _output(self) -> str | None:
        """The choice of `set_output`."""
        return getattr(self, "_sklearn_output_config", {}).get("transform")

    def _restore_output(self, kind: object) -> None:
        if not isinstance(kind, str | None):
            raise ValueError("the kind of output is not a name")
        if kind is not None:
            self.set_output(transform=kind)

    def _state(self) -> dict[str, Any]:
        parameters = self.get_params(deep=False)
        if not self._fitted:  # such as the sampler that a model was given
            return {"parameters": parameters}
        names = getattr(self, "feature_names_in_", None)
        return {
            "parameters": parameters,
            "n_features_in": self.n_features_in_,
            "feature_names_in": None if names is None else names.tolist(),
            "labels": self._labels,
            "output": self._output,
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
            names = checked_names(state["feature_names_in"], estimator.n_features_in_)
            estimator.feature_names_in_ = np.array(names, dtype=object)
        if state["labels"] is not None:
            estimator._labels = checked_names(state["labels"], estimator.n_features_in_)
        estimator._restore_output(state["output"])
        estimator._restore_fitted(state["fitted"])
        estimator._fitted = True
        return estimator
