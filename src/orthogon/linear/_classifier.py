"""Kernel ridge classification through random features."""

from functools import partial
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import assert_all_finite, check_is_fitted, column_or_1d

from orthogon._utils._dask_rows import is_dask
from orthogon.estimator._dask import as_row_blocks
from orthogon.estimator._scoring import Classifier
from orthogon.linear._accumulate import Encode
from orthogon.linear._base import RidgeOnFeatures
from orthogon.linear._targets import (
    best_labels,
    classes_to_store,
    count_targets,
    restored_classes,
    sign_targets,
)


class RandomFeatureClassifier(Classifier, RidgeOnFeatures):
    """A ridge classifier on random features, fitted in one pass that never holds them all.

    As in scikit-learn's ``RidgeClassifier``, each class is regressed on targets of 1 and −1.

    Parameters
    ----------
    features : sampler, default=None
        Any of orthogon's. None is ``RBFSampler(gamma="scale", n_components=2048)``. A rule for its
        bandwidth is settled on up to 10,000 evenly spaced rows of what `fit`, or the first
        `partial_fit`, is given.
    alpha : float or list of float, default=(1e-4, 3.16e-4, ..., 316, 1000)
        The penalty. From a list, generalised cross-validation chooses one for all targets. The
        default has two values to a decade.
    random_state : int, Generator, RandomState or None, default=None
        Seeds `features`, unless that has a seed of its own.

    Attributes
    ----------
    features_ : sampler
        The fitted copy of `features`.
    alpha_ : float
        The penalty in use.
    classes_ : ndarray of shape (n_classes,)
        The sorted labels.
    coef_ : ndarray of shape (n_classes, n_components)
        The weights, over the columns of `features_` and not those of X. Two classes have one row.
        So `RFE` and `SelectFromModel` cannot choose among the columns of X by it. Use
        `SequentialFeatureSelector` or `permutation_importance` for that.
    intercept_ : ndarray of shape (n_classes,)
        The constant terms. Two classes have one.
    n_features_in_ : int
        The number of columns that `fit` saw.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        The names of those columns, if they were all strings.

    See Also
    --------
    RandomFeatureRidge : The same fit, for quantities.
    RBFSampler : The default features.

    References
    ----------
    .. [1] A. Rahimi and B. Recht, "Random features for large-scale kernel machines", NIPS, 2007.
    .. [2] G. H. Golub, M. Heath and G. Wahba, "Generalized cross-validation as a method for
       choosing a good ridge parameter", Technometrics, 1979.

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
        """Draw the features, and fit the weights in one pass over the rows.

        Parameters
        ----------
        X : {array-like, sparse matrix, Dask array or frame} of shape (n_samples, n_features)
            Finite rows.
        y : array-like of shape (n_samples,)
            The labels.
        sample_weight : array-like of shape (n_samples,), default=None
            The weight of each row, from 0 up.

        Returns
        -------
        self
            The fitted estimator.
        """
        return self._fit(X, y, sample_weight)

    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """Add rows. The result is that of one fit to all of them, with the same features.

        Parameters
        ----------
        X : {array-like, sparse matrix, Dask array or frame} of shape (n_samples, n_features)
            Finite rows.
        y : array-like of shape (n_samples,)
            The labels.
        classes : array-like of shape (n_classes,), default=None
            Every label that will occur. The first call needs it.
        sample_weight : array-like of shape (n_samples,), default=None
            The weight of each row, from 0 up.

        Returns
        -------
        self
            The fitted estimator.
        """
        if classes is None and not self._fitted:
            raise ValueError("classes must be passed on the first call to partial_fit.")
        return self._learn(X, y, sample_weight, classes)

    def decision_function(self, X: Any) -> Any:
        """Score each class for each row.

        Parameters
        ----------
        X : {array-like, sparse matrix, Dask array or frame} of shape (n_samples, n_features)
            Finite rows, with the columns that `fit` saw.

        Returns
        -------
        ndarray or Dask array of shape (n_samples, n_classes) or (n_samples,)
            Two classes have one score, which is positive for the second. Lazy for Dask input.
        """
        check_is_fitted(self)
        if len(self.classes_) == 2:
            return self._predict(X, np.ravel, None)
        return self._predict(X, np.asarray, len(self.classes_))

    def predict(self, X: Any) -> Any:
        """Predict the class with the highest score.

        Parameters
        ----------
        X : {array-like, sparse matrix, Dask array or frame} of shape (n_samples, n_features)
            Finite rows, with the columns that `fit` saw.

        Returns
        -------
        ndarray or Dask array of shape (n_samples,)
            Labels from `classes_`. Lazy for Dask input.
        """
        check_is_fitted(self)
        return self._predict(X, partial(best_labels, self.classes_), None, self.classes_.dtype)

    @property
    def coef_(self) -> NDArray[Any]:
        """The weights of the features."""
        return self._solution().coef.T

    @property
    def intercept_(self) -> NDArray[Any]:
        """The constant terms."""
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
                y = as_row_blocks(y)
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
        return partial(sign_targets, self.classes_), count_targets(self.classes_)

    def _fitted_state(self) -> dict[str, Any]:
        return super()._fitted_state() | {"classes": classes_to_store(self.classes_)}

    def _restore_fitted(self, state: dict[str, Any]) -> None:
        super()._restore_fitted(state)
        self.classes_ = restored_classes(state["classes"])
        if count_targets(self.classes_) != len(state["intercept"]):
            raise ValueError("the classes do not match the coefficients")
