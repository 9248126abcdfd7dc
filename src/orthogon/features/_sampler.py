"""Transformers whose outputs are real features, which the core computes."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.utils import Tags

from orthogon._checks import MAX_DIRECTIONS, check_count
from orthogon._runtime import core, real_dtypes
from orthogon.ensembles._directions import Features
from orthogon.features._transformer import Transformer


class Sampler(Transformer):
    """A subclass says which feature. It comes in the input's floating dtype, or else float64."""

    n_components: Any

    def _feature(self) -> core.Feature:
        raise NotImplementedError

    def _finish(self, features: Features) -> NDArray[Any]:
        return features.values

    def _count_outputs(self, n_rows: int) -> int:
        return check_count("n_components", self.n_components, MAX_DIRECTIONS)

    def _output_dtype(self, dtype: np.dtype[Any]) -> np.dtype[Any]:
        return real_dtypes(dtype)[1]

    def _transform(self, X: Any) -> NDArray[Any]:
        features = self._directions.features(X, self._feature())
        if not features.finite:
            self._refuse_not_finite(X, features.values.dtype)
        return self._finish(features)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags
