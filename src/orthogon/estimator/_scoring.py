"""scikit-learn's scores, on Dask rows too."""

from collections.abc import Callable
from functools import partial
from importlib import import_module
from typing import Any

from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.metrics import accuracy_score, r2_score
from sklearn.utils.validation import check_is_fitted

from orthogon._utils._dask_rows import (
    Block,
    DaskRows,
    Values,
    check_same_order,
    is_dask,
    joined_values,
)


class Regressor(RegressorMixin):  # type: ignore[misc]
    """Base class of the estimators that predict quantities."""

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Measure the coefficient of determination, R², of the predictions.

        Parameters
        ----------
        X : array-like or frame of shape (n_samples, n_features)
            Rows, in any form that `predict` takes.
        y : array-like of shape (n_samples,)
            Their true targets.
        sample_weight : array-like of shape (n_samples,), default=None
            The weight of each row.

        Returns
        -------
        float
            1 for exact predictions, and 0 for ones no better than the mean.
        """
        return _score(r2_score, self, X, y, sample_weight)


class Classifier(ClassifierMixin):  # type: ignore[misc]
    """Base class of the estimators that predict classes."""

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Measure the accuracy of the predictions.

        Parameters
        ----------
        X : array-like or frame of shape (n_samples, n_features)
            Rows, in any form that `predict` takes.
        y : array-like of shape (n_samples,)
            Their true labels.
        sample_weight : array-like of shape (n_samples,), default=None
            The weight of each row.

        Returns
        -------
        float
            The share of the weight that is on rows whose class is predicted.
        """
        return _score(accuracy_score, self, X, y, sample_weight)


def _score(metric: Callable[..., float], model: Any, X: Any, y: Any, weights: Any) -> float:
    y, weights = model._scored_values(X, y, weights)
    if not is_dask(X):
        check_same_order(X, y=y, sample_weight=weights)
        return float(metric(y, model.predict(X), sample_weight=weights))
    check_is_fitted(model)
    parts = DaskRows(X, y=y, sample_weight=weights).map(
        "predict", partial(_with_predictions, model)
    )
    if not (computed := list(filter(None, import_module("dask").compute(*parts)))):
        raise ValueError("X must have at least one row, got none.")
    values = joined_values(computed)
    return float(
        metric(values["y"], values["predicted"], sample_weight=values.get("sample_weight"))
    )


def _with_predictions(model: Any, block: Block) -> Values | None:
    return block.values | {"predicted": model.predict(block.rows)} if block.rows.shape[0] else None
