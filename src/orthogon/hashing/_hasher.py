"""What the hashers share: centring, and the call to the core."""

from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.utils import Tags

from orthogon._checks import check_flag, check_reals
from orthogon._random import Stream
from orthogon._runtime import real_dtypes
from orthogon.ensembles._directions import Directions
from orthogon.features._dask import is_dask, with_known_rows
from orthogon.features._transformer import Transformer


class Hasher(Transformer):
    center: bool
    mean_: NDArray[np.float64]
    _code: ClassVar[type[np.integer]]

    def _draw_rows(self, stream: Stream) -> Directions:
        raise NotImplementedError

    def _group(self) -> int:
        """As in the core's `Codes`."""
        raise NotImplementedError

    def _fit_sample(self, X: Any, weights: Any) -> Self:
        return self._fit(X, None, 1)  # the mean is of all rows, even if they are streamed

    def _draw(self, X: Any, weights: NDArray[Any] | None, stream: Stream) -> Directions:
        center = check_flag("center", self.center)
        directions = self._draw_rows(stream)
        mean = _mean(X) if center else np.zeros(X.shape[1])
        self._centre_on(mean, directions)
        return directions

    def _centre_on(self, mean: object, directions: Directions) -> None:
        self.mean_ = check_reals("The mean of X", mean, ndim=1)
        if len(self.mean_) != directions.n_features:
            raise ValueError("the mean does not match the features")
        # Moving the projections, and not the rows, leaves sparse rows sparse.
        self._offsets = np.zeros(len(directions))
        if self.mean_.any():
            self._offsets = directions.project(self.mean_[None]).values[0] / directions.lengths

    def _output_dtype(self, dtype: np.dtype[Any]) -> np.dtype[Any]:
        return np.dtype(self._code)

    def _transform(self, X: Any) -> NDArray[Any]:
        codes = np.empty((X.shape[0], self._n_features_out), self._code)
        if not self._directions.hash(X, self._offsets, self._group(), codes):
            self._refuse_not_finite(X, real_dtypes(X.dtype)[0])
        return codes

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = []
        return tags

    def _fitted_state(self) -> dict[str, Any]:
        return super()._fitted_state() | {"mean": self.mean_}

    def _restore_fitted(self, state: dict[str, Any]) -> None:
        super()._restore_fitted(state)
        self._centre_on(state["mean"], self._directions)


def _mean(X: Any) -> Any:
    if is_dask(X):
        return with_known_rows(X).mean(axis=0, dtype=np.float64).compute()
    if isinstance(X, np.ndarray):
        with np.errstate(over="ignore"):
            return X.mean(axis=0, dtype=np.float64)
    # SciPy would add float32 values in float32, whatever dtype it is asked for.
    return np.bincount(X.indices, X.data, X.shape[1]) / X.shape[0]
