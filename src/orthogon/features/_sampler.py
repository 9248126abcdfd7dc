"""The base class of the samplers, and the functions through which other methods use one."""

import copy
from dataclasses import replace
from typing import Any, ClassVar, Self, TypeVar

import numpy as np
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from orthogon._utils._dask_rows import is_dask
from orthogon._utils._random import Seed, Stream, make_stream
from orthogon._utils._runtime import real_dtypes
from orthogon.directions._feature_map import FeatureMap
from orthogon.directions._methods import Method
from orthogon.estimator._base import Estimator
from orthogon.estimator._dask import apply_to_rows
from orthogon.estimator._sample import Sample

_Sampler = TypeVar("_Sampler", bound="Sampler")

# The fields that every sampler stores. Any others that its feature map needs follow them.
SHARED_FIELDS = ("directions", "n_outputs", "method", "dtype")


class Sampler(ClassNamePrefixFeaturesOutMixin, TransformerMixin, Estimator):  # type: ignore[misc]
    """Base class of the random-feature samplers: each draws a `FeatureMap`, and holds it.

    A subclass needs a constructor, a `_tag` and `_draw`. Its whole feature map is then stored. To
    store other fields, it declares `_fields` and overrides `_own_fields` and `_rebuild`.
    """

    _fields: ClassVar[tuple[str, ...]] = (
        *SHARED_FIELDS,
        *("nonlinearity", "scale", "amplitude", "phase"),
    )

    n_components: Any
    method: Method
    random_state: Seed
    method_: Method
    _map: FeatureMap
    _fit_dtype: str

    def _draw(self, sample: Sample, stream: Stream) -> FeatureMap:
        """Check the parameters, set `method_` and any other fitted attribute, and draw the map."""
        raise NotImplementedError

    def _own_fields(self) -> dict[str, Any]:
        """The values of the `_fields` that follow `SHARED_FIELDS`."""
        return {name: getattr(self._map, name) for name in self._fields[len(SHARED_FIELDS) :]}

    def _rebuild(self, fields: dict[str, Any]) -> FeatureMap:
        """Rebuild the map from stored fields, and set the attributes that `_draw` would set."""
        own = {name: fields[name] for name in self._fields[len(SHARED_FIELDS) :]}
        return FeatureMap(fields["directions"], n_outputs=fields["n_outputs"], **own)

    def fit(self, X: Any, y: object = None) -> Self:
        """Draw the random directions for the columns of `X`.

        Parameters
        ----------
        X : {array-like, sparse matrix, Dask array or frame} of shape (n_samples, n_features)
            Training rows. Only a rule that depends on the data, such as ``gamma="median"``, reads
            them; from Dask input it reads up to 10,000 evenly spaced rows.
        y : object, default=None
            Ignored, and accepted for use in a pipeline.

        Returns
        -------
        self
            The fitted estimator.
        """
        self._mark_unfitted()
        X = self._check_first_rows(X)
        return fit_sampler(self, Sample(X, streamed=is_dask(X)))

    def transform(self, X: Any) -> Any:
        """Compute the features of each row.

        Parameters
        ----------
        X : {array-like, sparse matrix, Dask array or frame} of shape (n_samples, n_features)
            Finite rows, with the columns that `fit` saw.

        Returns
        -------
        ndarray or Dask array of shape (n_samples, n_components)
            The features, in the floating dtype of `X` or else in float64. For Dask input the
            result is lazy, and a later `fit` does not change it.
        """
        X = self._check_rows(X)
        return apply_to_rows(self._map, X)

    @property
    def _n_features_out(self) -> int:
        """scikit-learn names the output columns from this."""
        return self._map.n_outputs

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    def _fitted_state(self) -> dict[str, Any]:
        shared = self._map.directions, self._map.n_outputs, self.method_, self._fit_dtype
        return dict(zip(SHARED_FIELDS, shared, strict=True)) | self._own_fields()

    def _restore_fitted(self, state: dict[str, Any]) -> None:
        self._map, self.method_ = self._rebuild(state), state["method"]
        self._fit_dtype = real_dtypes(np.dtype(state["dtype"]))[0].name
        if callable(self._map.nonlinearity):
            raise ValueError("the activation is not a name")
        if self._map.n_inputs != self.n_features_in_:
            raise ValueError("the directions do not match the features")

    def __setstate__(self, state: dict[str, Any]) -> None:
        state = dict(state)
        # A pickle of format 1 has the parts of the feature map as attributes.
        names = ("directions", "n_features_out", "frequency", "phase", "activation")
        parts = {name: state.pop(f"_{name}") for name in names if f"_{name}" in state}
        super().__setstate__(state)
        if parts and self._fitted:
            known = {"n_outputs": parts["n_features_out"], "gamma": state.get("gamma_")}
            self._map = self._rebuild(parts | known)


def fit_sampler(sampler: _Sampler, sample: Sample) -> _Sampler:
    """Fit a sampler in place, on rows that have already been validated."""
    sampler.n_features_in_, sampler._fit_dtype = sample.n_columns, sample.dtype.name
    sampler._map = sampler._draw(sample, make_stream(sampler.random_state))
    sampler._fitted = True
    return sampler


def feature_map_of(sampler: Sampler) -> FeatureMap:
    """The feature map of a fitted sampler. Raises NotFittedError for an unfitted one."""
    if not sampler._fitted:  # skips scikit-learn's check, which takes microseconds
        check_is_fitted(sampler)
    return sampler._map


def storable_copy(sampler: Sampler) -> Sampler:
    """A copy with the same features but no callable `method`, which a file cannot hold."""
    sampler = copy.copy(sampler)
    if callable(sampler.method):
        sampler.method = sampler.method_ = "auto"
        sampler._map = replace(sampler._map, directions=sampler._map.directions.storable())
    return sampler
