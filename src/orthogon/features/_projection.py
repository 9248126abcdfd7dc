"""Random projection onto orthogonal directions."""

import warnings
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.exceptions import DataDimensionalityWarning
from sklearn.random_projection import johnson_lindenstrauss_min_dim
from sklearn.utils.validation import check_array, check_is_fitted

from orthogon._checks import check_number
from orthogon._random import Seed, Stream
from orthogon._runtime import core, real_dtypes
from orthogon.ensembles._directions import Directions
from orthogon.ensembles._methods import Method, draw_directions, narrowest_block, resolve_method
from orthogon.ensembles._radii import FIXED
from orthogon.features._sampler import Sampler


class OrthogonalRandomProjection(Sampler):
    """A replacement for `sklearn.random_projection.GaussianRandomProjection`.

    From d columns to m, it projects onto orthogonal unit rows and scales by √(d / m). Distances
    are right on average, vary less than under a Gaussian matrix, and at m ≥ d are kept exactly.

    Parameters
    ----------
    n_components : int or "auto", default="auto"
        "auto" is the Johnson-Lindenstrauss bound for the number of rows and `eps`.
    eps : float, default=0.1
        The distortion of squared distances that "auto" allows.
    compute_inverse_components : bool, default=False
        Whether to offer `inverse_components_`. `inverse_transform` works either way.
    method, random_state
        As for `RBFSampler`, but "simplex" and "kerdock" are refused.

    Attributes
    ----------
    n_components_ : int
    method_ : str or callable
    components_, inverse_components_ : ndarray
        As in scikit-learn, but computed when read.

    Examples
    --------
    >>> OrthogonalRandomProjection(eps=0.5).fit_transform(np.ones((10, 1000))).shape
    (10, 110)
    """

    def __init__(
        self,
        n_components: int | str = "auto",
        *,
        eps: float = 0.1,
        compute_inverse_components: bool = False,
        method: Method = "auto",
        random_state: Seed = None,
    ) -> None:
        self.n_components = n_components
        self.eps = eps
        self.compute_inverse_components = compute_inverse_components
        self.method = method
        self.random_state = random_state

    def _reads_rows(self) -> bool:
        return bool(self.n_components == "auto")

    def _count_outputs(self, n_rows: int) -> int:
        d = self.n_features_in_
        if self.n_components != "auto":
            if (m := super()._count_outputs(n_rows)) > d:
                message = f"n_components={m} is more than the {d} columns, so nothing is reduced."
                warnings.warn(message, DataDimensionalityWarning, stacklevel=4)
            return m
        if check_number("eps", self.eps, positive=True) >= 1:
            raise ValueError(f"eps must be below 1, got {self.eps}.")
        if not 0 < (m := int(johnson_lindenstrauss_min_dim(n_rows, eps=self.eps))) <= d:
            raise ValueError(
                f"eps={self.eps} and n_samples={n_rows} call for {m} components, which is not "
                f"from 1 to n_features={d}. Raise eps, or give n_components."
            )
        return m

    def _draw(self, X: Any, weights: NDArray[Any] | None, stream: Stream) -> Directions:
        shape = self.n_features_in_, self._n_features_out
        if self.method in ("simplex", "kerdock"):
            raise ValueError(
                f"method={self.method!r} has rows that are not orthogonal, and would distort "
                'distances. Use "auto".'
            )
        self.method_ = resolve_method(self.method, *shape)
        # A block that is both padded and cut short would have rows that are neither unit nor
        # orthogonal in the data's own space. Haar blocks are never both.
        if max(shape) < narrowest_block(self.method_):
            self.method_ = "haar"
        return draw_directions(self.method_, stream, *shape, FIXED)

    def _feature(self) -> core.Feature:
        m = self._n_features_out
        return core.Feature(core.FeatureKind.linear, m, amplitude=m**-0.5)

    def inverse_transform(self, X: Any) -> NDArray[Any]:
        """The shortest rows that project to `X`, or closest to it: `X @ inverse_components_.T`."""
        m = self.n_components_
        X = check_array(X, accept_sparse=True)
        if X.shape[1] != m:
            raise ValueError(f"X must have the projection's {m} columns, got {X.shape[1]}.")
        working, returned = real_dtypes(X.dtype)
        X = (X if isinstance(X, np.ndarray) else X.toarray()).astype(working, copy=False)
        if self.method_ == "iid":
            rows = X @ self._pseudo_inverse().T
        else:
            rows = self._directions.combine(X * (self._inverse_scale() * m**-0.5))
        return np.asarray(rows, returned)

    @property
    def n_components_(self) -> int:
        check_is_fitted(self)
        return self._n_features_out

    @property
    def components_(self) -> NDArray[Any]:
        scale = self.n_components_**-0.5
        return np.asarray(self._directions.matrix() * scale, self._fit_dtype)

    @property
    def inverse_components_(self) -> NDArray[Any]:
        if not self.compute_inverse_components:
            raise AttributeError("inverse_components_ needs compute_inverse_components=True.")
        check_is_fitted(self)
        return self._pseudo_inverse().astype(self._fit_dtype, copy=False)

    def _pseudo_inverse(self) -> NDArray[Any]:
        P = self._directions.matrix() * self._n_features_out**-0.5
        return np.asarray(
            np.linalg.pinv(P) if self.method_ == "iid" else P.T * self._inverse_scale()
        )

    def _inverse_scale(self) -> float:
        """The pseudo-inverse is this times the transpose: PPᵀ = (d / m)·I, or else PᵀP = I."""
        return min(self._n_features_out / self.n_features_in_, 1)
