"""Kernel ridge regression through random features."""

from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import MultiOutputMixin, RegressorMixin
from sklearn.utils.validation import check_array, check_is_fitted

from orthogon.linear._accumulate import Encode
from orthogon.linear._base import RidgeOnFeatures
from orthogon.linear._moments import Floats


class RandomFeatureRidge(MultiOutputMixin, RegressorMixin, RidgeOnFeatures):  # type: ignore[misc]
    """`Ridge` on random features, fitted in one pass that never holds the feature matrix.

    Parameters
    ----------
    features : sampler, default=None
        Any of orthogon's. None is `RBFSampler(gamma="scale", n_components=2048)`. A rule for its
        bandwidth is settled on up to 10,000 evenly spaced rows of what `fit`, or the first
        `partial_fit`, is given.
    alpha : float or list of float, default=1.0
        The penalty. From a list, generalised cross-validation chooses one for all targets.
    random_state : None, int, Generator or RandomState, default=None
        Seeds `features`, unless that has a seed of its own.

    Attributes
    ----------
    features_ : sampler
    alpha_ : float
    coef_, intercept_ : ndarray
        As in `Ridge`, over the columns of `features_`.

    Examples
    --------
    >>> X = np.linspace(0, 6, 200)[:, None]
    >>> model = RandomFeatureRidge(alpha=[1e-4, 1e-2, 1], random_state=0).fit(X, np.sin(X[:, 0]))
    >>> model.predict([[np.pi / 2]]).round(2)
    array([1.])
    """

    _tag = "RandomFeatureRidge"
    _fields = ("features", "moments", "coef", "intercept", "alpha", "flat")

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit to arrays, sparse matrices or frames, in memory or in Dask."""
        return self._fit(X, y, sample_weight)

    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Add rows. The result is that of one fit to all of them, with the same features."""
        return self._learn(X, y, sample_weight, None)

    def predict(self, X: Any) -> Any:
        """One value for each row, or a row of them if `y` had columns. Lazy for Dask input."""
        check_is_fitted(self)
        if self._flat:
            return self._predict(X, np.ravel, None)
        return self._predict(X, np.asarray, len(self.intercept_))

    @property
    def coef_(self) -> NDArray[Any]:
        coef = self._solution().coef.T
        return coef[0] if self._flat else coef

    @property
    def intercept_(self) -> Any:
        intercept = self._solution().intercept
        return float(intercept[0]) if self._flat else intercept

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
        self._flat = bool(state["flat"]) and len(state["intercept"]) == 1


def _as_columns(y: NDArray[Any]) -> Floats:
    return np.asarray(check_array(y.reshape(len(y), -1), dtype=np.float64, input_name="y"))
