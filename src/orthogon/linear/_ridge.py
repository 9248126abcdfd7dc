"""Kernel ridge regression through random features."""

from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import MultiOutputMixin
from sklearn.utils.validation import check_array, check_is_fitted

from orthogon.estimator._scoring import Regressor
from orthogon.linear._accumulate import Encode
from orthogon.linear._base import RidgeOnFeatures
from orthogon.linear._moments import Floats

# Up to this many standard deviations from zero, float32 rounds a target by about 1e-4 of one.
_MOST_OFFSET = 2048


class RandomFeatureRidge(MultiOutputMixin, Regressor, RidgeOnFeatures):  # type: ignore[misc]
    """Ridge regression on random features, fitted in one pass that never holds them all.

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
    coef_ : ndarray of shape (n_components,) or (n_targets, n_components)
        The weights, over the columns of `features_` and not those of X.
        So `RFE` and `SelectFromModel` cannot choose among the columns of X by it. Use
        `SequentialFeatureSelector` or `permutation_importance` for that.
    intercept_ : float or ndarray of shape (n_targets,)
        The constant term.
    n_features_in_ : int
        The number of columns that `fit` saw.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        The names of those columns, if they were all strings.

    See Also
    --------
    RandomFeatureClassifier : The same fit, for classes.
    RBFSampler : The default features.

    References
    ----------
    .. [1] A. Rahimi and B. Recht, "Random features for large-scale kernel machines", NIPS, 2007.
    .. [2] G. H. Golub, M. Heath and G. Wahba, "Generalized cross-validation as a method for
       choosing a good ridge parameter", Technometrics, 1979.

    Examples
    --------
    >>> X = np.linspace(0, 6, 200)[:, None]
    >>> model = RandomFeatureRidge(random_state=0).fit(X, np.sin(X[:, 0]))
    >>> model.predict([[np.pi / 2]]).round(2)
    array([1.])
    """

    _tag = "RandomFeatureRidge"
    _fields = ("features", "moments", "coef", "intercept", "alpha", "flat")

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Draw the features, and fit the weights in one pass over the rows.

        Parameters
        ----------
        X : {array-like, sparse matrix, Dask array or frame} of shape (n_samples, n_features)
            Finite rows.
        y : array-like of shape (n_samples,) or (n_samples, n_targets)
            The targets.
        sample_weight : array-like of shape (n_samples,), default=None
            The weight of each row, from 0 up.

        Returns
        -------
        self
            The fitted estimator.
        """
        return self._fit(X, y, sample_weight)

    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Add rows. The result is that of one fit to all of them, with the same features.

        Parameters
        ----------
        X : {array-like, sparse matrix, Dask array or frame} of shape (n_samples, n_features)
            Finite rows.
        y : array-like of shape (n_samples,) or (n_samples, n_targets)
            The targets.
        sample_weight : array-like of shape (n_samples,), default=None
            The weight of each row, from 0 up.

        Returns
        -------
        self
            The fitted estimator.
        """
        return self._learn(X, y, sample_weight, None)

    def predict(self, X: Any) -> Any:
        """Predict the targets of each row.

        Parameters
        ----------
        X : {array-like, sparse matrix, Dask array or frame} of shape (n_samples, n_features)
            Finite rows, with the columns that `fit` saw.

        Returns
        -------
        ndarray or Dask array of shape (n_samples,) or (n_samples, n_targets)
            Lazy for Dask input. It is float32 for float32 or float16 rows, unless that would lose
            the differences between the targets, and otherwise float64.
        """
        check_is_fitted(self)
        if self._flat:
            return self._predict(X, np.ravel, None)
        return self._predict(X, np.asarray, len(self.intercept_))

    @property
    def coef_(self) -> NDArray[Any]:
        """The weights of the features."""
        coef = self._solution().coef.T
        return coef[0] if self._flat else coef

    @property
    def intercept_(self) -> Any:
        """The constant term."""
        intercept = self._solution().intercept
        return float(intercept[0]) if self._flat else intercept

    def _needs_double(self) -> bool:
        if self._moments is None:  # so the targets' spread is not known
            return True
        size, spread = (
            np.abs(self._moments.y_mean),
            np.sqrt(self._moments.yy / self._moments.weight),
        )
        in_range = (size + spread == 0) | ((size + spread > 1e-20) & (size + spread < 1e20))
        return not (in_range & (size <= _MOST_OFFSET * spread)).all()

    def _check_targets(self, y: Any) -> NDArray[Any]:
        return np.asarray(
            check_array(y, ensure_2d=False, dtype=[np.float64, np.float32], input_name="y")
        )

    def _encoder(self, y: Any, classes: Any, first: bool) -> tuple[Encode, int]:
        n_targets = 1 if y.ndim == 1 else y.shape[1]
        if first:
            self._flat = y.ndim == 1
        elif self._moments is not None and n_targets != len(self._moments.yy):
            raise ValueError(
                f"y must have {len(self._moments.yy)} target(s), as before; got {n_targets}."
            )
        return _as_columns, n_targets

    def _fitted_state(self) -> dict[str, Any]:
        return super()._fitted_state() | {"flat": self._flat}

    def _restore_fitted(self, state: dict[str, Any]) -> None:
        super()._restore_fitted(state)
        self._flat, n_targets = bool(state["flat"]), len(state["intercept"])
        if n_targets == 0 or (self._flat and n_targets > 1):
            raise ValueError("the targets do not match the coefficients")


def _as_columns(y: NDArray[Any]) -> Floats:
    return np.asarray(check_array(y.reshape(len(y), -1), dtype=np.float64, input_name="y"))
