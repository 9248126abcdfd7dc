"""Kernel ridge classification through random features."""

from functools import partial
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import assert_all_finite, check_is_fitted, column_or_1d

from orthogon.estimator._dask import is_dask
from orthogon.linear._accumulate import Encode
from orthogon.linear._base import RidgeOnFeatures
from orthogon.linear._moments import Floats


class RandomFeatureClassifier(ClassifierMixin, RidgeOnFeatures):  # type: ignore[misc]
    """`RidgeClassifier` on random features: `RandomFeatureRidge` on targets of 1 and −1.

    Its parameters and attributes are that class's, with `classes_`.

    Examples
    --------
    >>> X, y = [[0, 0], [1, 1], [0, 1], [1, 0]], ["same", "same", "not", "not"]
    >>> RandomFeatureClassifier(random_state=0).fit(X, y).predict([[0.9, 0.1]]).tolist()
    ['not']
    """

    _tag = "RandomFeatureClassifier"
    _fields = ("features", "moments", "coef", "intercept", "alpha", "classes")

    classes_: NDArray[Any]

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit to arrays, sparse matrices or frames, in memory or in Dask."""
        return self._fit(X, y, sample_weight)

    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """Add rows. The first call needs `classes`, every label that will occur."""
        if classes is None and not self._fitted:
            raise ValueError("classes must be passed on the first call to partial_fit.")
        return self._learn(X, y, sample_weight, classes)

    def decision_function(self, X: Any) -> Any:
        """A score for each class; or, for two classes, one that is positive for the second."""
        check_is_fitted(self)
        if len(self.classes_) == 2:
            return self._predict(X, np.ravel, None)
        return self._predict(X, np.asarray, len(self.classes_))

    def predict(self, X: Any) -> Any:
        """The class with the highest score. Lazy for Dask input."""
        check_is_fitted(self)
        return self._predict(X, partial(_labels, self.classes_), None, self.classes_.dtype)

    @property
    def coef_(self) -> NDArray[Any]:
        return self._solution().coef.T

    @property
    def intercept_(self) -> NDArray[Any]:
        return self._solution().intercept

    def _check_targets(self, y: Any) -> NDArray[Any]:
        y = column_or_1d(y, warn=True)
        assert_all_finite(y, input_name="y")
        check_classification_targets(y)
        return np.asarray(y)

    def _encoder(self, y: Any, classes: Any, first: bool) -> tuple[Encode, int]:
        if y.ndim != 1:
            raise ValueError(f"y must be one label for each row, got shape {y.shape}.")
        if classes is None and first:
            classes = y
            if is_dask(y):
                distinct = y.map_blocks(
                    np.unique, chunks=((np.nan,) * y.npartitions,), meta=y._meta
                )
                classes = distinct.compute()
        if classes is not None:
            classes = np.unique(classes)
            self._check_targets(classes.repeat(2))  # twice, or they would look like measurements
            if len(classes) < 2:
                raise ValueError(
                    f"y needs at least 2 classes, got {len(classes)} class: {classes}."
                )
            if not first and not np.array_equal(classes, self.classes_):
                raise ValueError(f"classes={classes} is not the same as before, {self.classes_}.")
            self.classes_ = classes
        return partial(_signs, self.classes_), _count_targets(self.classes_)

    def _fitted_state(self) -> dict[str, Any]:
        # Labels held as Python objects cannot go in an array without pickle.
        classes = self.classes_.tolist() if self.classes_.dtype == object else self.classes_
        return super()._fitted_state() | {"classes": classes}

    def _restore_fitted(self, state: dict[str, Any]) -> None:
        super()._restore_fitted(state)
        classes = state["classes"]
        self.classes_ = np.array(classes, object if isinstance(classes, list) else None)
        ordered = np.array_equal(self.classes_, np.unique(self.classes_))
        if not ordered or _count_targets(self.classes_) != len(state["intercept"]):
            raise ValueError("the classes do not match the coefficients")


def _count_targets(classes: NDArray[Any]) -> int:
    return 1 if len(classes) == 2 else len(classes)


def _signs(classes: NDArray[Any], y: NDArray[Any]) -> Floats:
    if not (known := np.isin(y, classes)).all():
        raise ValueError(f"y holds {y[~known][0]!r}, which is not among the classes {classes}.")
    members = np.searchsorted(classes, y)[:, None] == np.arange(len(classes))
    return np.where(members[:, -_count_targets(classes) :], 1.0, -1.0)


def _labels(classes: NDArray[Any], scores: NDArray[Any]) -> NDArray[Any]:
    return np.asarray(
        classes[(scores[:, 0] > 0).astype(int) if len(classes) == 2 else scores.argmax(1)]
    )
