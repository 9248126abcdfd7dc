"""The base class of the hashers."""

from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import Tags

from orthogon._utils._checks import check_flag, check_reals
from orthogon._utils._dask_rows import is_dask, with_known_rows
from orthogon._utils._random import Seed, Stream, make_stream
from orthogon._utils._runtime import real_dtypes
from orthogon.directions._directions import Directions
from orthogon.directions._methods import Method
from orthogon.estimator._base import Estimator
from orthogon.estimator._dask import apply_to_rows
from orthogon.hashing._code_map import CodeMap


class Hasher(ClassNamePrefixFeaturesOutMixin, TransformerMixin, Estimator):  # type: ignore[misc]
    """Base class of the hashers. A subclass draws the directions, and says how they are grouped."""

    _fields = ("directions", "n_outputs", "method", "dtype", "mean")

    center: bool
    random_state: Seed
    mean_: NDArray[np.float64]
    method_: Method

    def _draw(self, d: int, stream: Stream) -> Directions:
        """Check the parameters, set `method_`, and draw directions for d columns."""
        raise NotImplementedError

    def _group(self) -> int:
        """The number of projections in one code, or 0 for sign bits; see `CodeMap`."""
        raise NotImplementedError

    def fit(self, X: Any, y: object = None) -> Self:
        """Draw the random directions for the columns of `X`.

        Parameters
        ----------
        X : {array-like, sparse matrix, Dask array or frame} of shape (n_samples, n_features)
            Training rows. With ``center=True``, their mean is stored as `mean_`.
        y : object, default=None
            Ignored, and accepted for use in a pipeline.

        Returns
        -------
        self
            The fitted estimator.
        """
        self._mark_unfitted()
        X = self._check_first_rows(X)
        self._fit_dtype = real_dtypes(X.dtype)[0].name
        center = check_flag("center", self.center)
        directions = self._draw(X.shape[1], make_stream(self.random_state))
        self._set_code_map(directions, _mean(X) if center else np.zeros(X.shape[1]))
        self._fitted = True
        return self

    def transform(self, X: Any) -> Any:
        """Hash each row.

        Parameters
        ----------
        X : {array-like, sparse matrix, Dask array or frame} of shape (n_samples, n_features)
            Finite rows, with the columns that `fit` saw.

        Returns
        -------
        ndarray or Dask array of shape (n_samples, n_outputs)
            The codes, as the class describes them. For Dask input the result is lazy, and a later
            `fit` does not change it.
        """
        X = self._check_rows(X)
        return apply_to_rows(self._map, X)

    def _set_code_map(self, directions: Directions, mean: object) -> None:
        self.mean_ = check_reals("The mean of X", mean, ndim=1)
        if not len(self.mean_) == directions.n_features == self.n_features_in_:
            raise ValueError("the mean or the directions do not match the features")
        self._map = CodeMap.centred(directions, self.mean_, self._group())

    @property
    def _n_features_out(self) -> int:
        """scikit-learn names the output columns from this."""
        return self._map.n_outputs

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = []
        return tags

    def _fitted_state(self) -> dict[str, Any]:
        codes = self._map
        values = codes.directions, codes.n_outputs, self.method_, self._fit_dtype, self.mean_
        return dict(zip(self._fields, values, strict=True))

    def _restore_fitted(self, state: dict[str, Any]) -> None:
        self.method_ = state["method"]
        self._fit_dtype = real_dtypes(np.dtype(state["dtype"]))[0].name
        self._set_code_map(directions := state["directions"], state["mean"])
        if state["n_outputs"] != self._map.n_outputs or len(directions) % (self._group() or 1):
            raise ValueError("the directions do not match the codes")

    def __setstate__(self, state: dict[str, Any]) -> None:
        # A pickle of format 1 has the parts of the code map as attributes.
        parts = ("_directions", "_offsets", "_n_features_out", "_n_bits")
        super().__setstate__({name: value for name, value in state.items() if name not in parts})
        if "_directions" in state and self._fitted:
            self._map = CodeMap(state["_directions"], state["_offsets"], self._group())


def _mean(X: Any) -> Any:
    if is_dask(X):
        return with_known_rows(X).mean(axis=0, dtype=np.float64).compute()
    if isinstance(X, np.ndarray):
        with np.errstate(over="ignore"):
            return X.mean(axis=0, dtype=np.float64)
    # SciPy would add float32 values in float32, whatever dtype it is asked for.
    return np.bincount(X.indices, X.data, X.shape[1]) / X.shape[0]
