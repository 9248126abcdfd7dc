"""What every transformer on random directions shares."""

from typing import Any, NoReturn, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import assert_all_finite

from orthogon._checks import MAX_DIRECTIONS, check_count
from orthogon._random import Seed, Stream, make_stream
from orthogon._runtime import real_dtypes
from orthogon.ensembles._directions import Directions
from orthogon.ensembles._methods import Method
from orthogon.features._dask import is_dask, map_rows, take_rows
from orthogon.features._estimator import Estimator

# A rule for the bandwidth sees at most this many rows of data that is streamed.
_SETTLING_ROWS = 10_000


class Transformer(ClassNamePrefixFeaturesOutMixin, TransformerMixin, Estimator):  # type: ignore[misc]
    """A subclass draws its directions, and maps rows to some function of their projections."""

    method: Method
    random_state: Seed
    method_: Method
    _directions: Directions

    def _count_outputs(self, n_rows: int) -> int:
        raise NotImplementedError

    def _count_directions(self) -> int:
        return self._n_features_out

    def _draw(self, X: Any, weights: NDArray[Any] | None, stream: Stream) -> Directions:
        """Check the parameters, and set `method_` and anything else fitted. The sizes are known."""
        raise NotImplementedError

    def _reads_rows(self) -> bool:
        """Whether fitting looks at more than the number of columns."""
        return False

    def _output_dtype(self, dtype: np.dtype[Any]) -> np.dtype[Any]:
        raise NotImplementedError

    def _transform(self, X: Any) -> NDArray[Any]:
        """For a 2-D array or CSR matrix of the right width."""
        raise NotImplementedError

    def fit(self, X: Any, y: object = None) -> Self:
        """Draw the directions for the columns of `X`: an array, a sparse matrix or a frame."""
        self._forget()
        X = self._check_first_rows(X)
        return self._fit_sample(X, None) if is_dask(X) else self._fit(X, None, X.shape[0])

    def transform(self, X: Any) -> Any:
        """A row of outputs for each row of `X`. Lazy for Dask input."""
        X = self._check_rows(X)
        if is_dask(X):
            return map_rows(self._transform, X, self._output_dtype(X.dtype), self._n_features_out)
        return self._transform(X)

    def _fit_sample(self, X: Any, weights: Any) -> Self:
        """Fit on evenly spaced rows, which are the same in a Dask array as in its NumPy twin."""
        if is_dask(X) and not self._reads_rows():
            return self._fit(np.zeros((1, X.shape[1]), X.dtype), None, 1)
        n_rows, sample, weights = take_rows(X, weights, _SETTLING_ROWS)
        assert_all_finite(sample, estimator_name=type(self).__name__, input_name="X")
        return self._fit(sample, weights, n_rows)

    def _fit(self, X: Any, weights: NDArray[Any] | None, n_rows: int) -> Self:
        """`X` is all or some of `n_rows` rows."""
        self.n_features_in_ = X.shape[1]
        self._fit_dtype = real_dtypes(X.dtype)[0].name
        self._n_features_out = self._count_outputs(n_rows)
        self._directions = self._draw(X, weights, make_stream(self.random_state))
        self._fitted = True
        return self

    def _refuse_not_finite(self, X: Any, dtype: np.dtype[Any]) -> NoReturn:
        with np.errstate(all="ignore"):
            assert_all_finite(X, estimator_name=type(self).__name__, input_name="X")
        raise ValueError(
            f"The projections of X, which has values from {X.min()} to {X.max()}, overflow "
            f"{dtype} in {self!r}. Rescale X."
        )

    def _fitted_state(self) -> dict[str, Any]:
        return {
            "directions": self._directions,
            "n_outputs": self._n_features_out,
            "method": self.method_,
            "dtype": self._fit_dtype,
        }

    def _restore_fitted(self, state: dict[str, Any]) -> None:
        self.method_, self._directions = state["method"], state["directions"]
        self._n_features_out = check_count("n_outputs", state["n_outputs"], MAX_DIRECTIONS)
        self._fit_dtype = real_dtypes(np.dtype(state["dtype"]))[0].name
        shape = self.n_features_in_, self._count_directions()
        if (self._directions.n_features, len(self._directions)) != shape:
            raise ValueError("the directions do not match the features")
