"""What every estimator shares: scikit-learn's conventions, and input checks."""

from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils import Tags
from sklearn.utils.validation import check_array, check_is_fitted, validate_data

from orthogon._utils._dask_rows import is_dask
from orthogon._utils._names import column_keys, frame_names, go_by_name
from orthogon.estimator._bare import BareEstimator
from orthogon.estimator._dask import as_row_blocks

# Up to here a mask of the finite values costs less than scikit-learn's checks.
_FEW_VALUES = 2**17


def _is_plain(X: Any) -> bool:
    """Whether X can skip scikit-learn's checks, which take many times as long as one row does."""
    return type(X) is np.ndarray and X.dtype.kind == "f" and X.ndim == 2 and X.size > 0


class Estimator(BareEstimator, BaseEstimator):  # type: ignore[misc]
    """Base class of the public estimators."""

    def _mark_unfitted(self) -> None:
        """Mark the estimator unfitted, so that a failed refit leaves no stale state."""
        self._fitted = False

    def _check_first_rows(self, X: Any, *, finite: bool = True) -> Any:
        """Input to fit on, as a 2-D array, a CSR matrix or a Dask array. Records its columns."""
        if _is_plain(X) and X.size <= _FEW_VALUES and np.isfinite(X).all():
            self.__dict__.pop("feature_names_in_", None)
            self.n_features_in_ = X.shape[1]
            self._labels = None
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

    def __sklearn_is_fitted__(self) -> bool:
        return self._fitted

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def _check_worth_saving(self) -> None:
        check_is_fitted(self)

    def _restore_output(self, kind: str) -> None:
        self.set_output(transform=kind)
