"""Prediction from a feature map and a solution, which holds only a few rows of features."""

from collections.abc import Callable
from typing import Any

import numpy as np

from orthogon._utils._runtime import real_dtypes
from orthogon.directions._feature_map import FeatureMap
from orthogon.linear._accumulate import feature_pieces
from orthogon.linear._solve import Solution


class Predictor:
    """All that a Dask worker needs to predict, which leaves out the large moments."""

    def __init__(
        self,
        features: FeatureMap,
        solution: Solution,
        finish: Callable[[Any], Any] = np.asarray,
        *,
        double: bool = False,
    ) -> None:
        """With `double` the scores are float64, though float32 rows are multiplied in float32."""
        self.features, self.solution, self.finish, self.double = features, solution, finish, double

    def score_dtype(self, dtype: np.dtype[Any]) -> np.dtype[Any]:
        return np.dtype(np.float64) if self.double else real_dtypes(dtype)[0]

    def __call__(self, X: Any) -> Any:
        coef, intercept, _ = self.solution
        unit = np.ones(1)
        if self.double:  # a power of two that brings each target's weights into float32's range
            unit = np.ldexp(1.0, np.frexp(np.abs(coef).max(axis=0))[1] - 1)
            coef = coef / unit
        coef = coef.astype(real_dtypes(X.dtype)[0], copy=False)
        dtype = self.score_dtype(X.dtype)
        # A piece is finished at once, since its labels take far less room than its scores.
        empty = self.finish(np.empty((0, coef.shape[1]), dtype))
        results = np.empty((X.shape[0], *empty.shape[1:]), empty.dtype)
        for rows, Z in feature_pieces(self.features, X, coef.shape[1]):
            results[rows] = self.finish((Z @ coef * unit + intercept).astype(dtype, copy=False))
        return results
