"""Random projection onto orthogonal directions."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.exceptions import DataDimensionalityWarning
from sklearn.random_projection import johnson_lindenstrauss_min_dim
from sklearn.utils.validation import check_array, check_is_fitted

from orthogon._utils._checks import MAX_DIRECTIONS, check_count, check_number
from orthogon._utils._random import Seed, Stream
from orthogon._utils._runtime import real_dtypes
from orthogon._utils._warnings import warn_caller
from orthogon.directions._directions import Directions
from orthogon.directions._feature_map import FeatureMap
from orthogon.directions._methods import Method, draw_directions, narrowest_block, resolve_method
from orthogon.directions._radii import FIXED
from orthogon.directions._sparse import BUNDLE, SparseDirections, draw_sparse, fits
from orthogon.estimator._sample import Sample
from orthogon.features._sampler import SHARED_FIELDS, Sampler, feature_map_of

# With fewer columns or more values than these, a dense projection is about as fast.
_FEWEST_SPARSE_COLUMNS, _MOST_DENSITY = 2048, 1 / 16


class OrthogonalRandomProjection(Sampler):
    """Dimensionality reduction by projection onto random orthogonal directions.

    A replacement for `sklearn.random_projection.GaussianRandomProjection`. From d columns to m, it
    projects onto orthogonal unit rows and scales by √(d / m). Squared distances are unbiased, vary
    less than under a Gaussian matrix, and at m ≥ d are kept exactly.

    Parameters
    ----------
    n_components : int or "auto", default="auto"
        The number of output columns. "auto" is the Johnson-Lindenstrauss bound for the number of
        rows and `eps`.
    eps : float, default=0.1
        The distortion of squared distances that "auto" allows.
    compute_inverse_components : bool, default=False
        Whether to offer `inverse_components_`. `inverse_transform` works either way.
    method : str or callable, default="auto"
        How the directions are drawn. `GaussianEnsemble` lists the choices.
        "simplex" and "kerdock" are refused, since their rows are not orthogonal. "sparse" gives
        each column eight outputs; "auto" takes it when fitted on wide, sparse rows.
    random_state : int, Generator, RandomState or None, default=None
        Seeds the directions. An integer gives the same ones in every release, for a named method.

    Attributes
    ----------
    n_components_ : int
        The number of output columns.
    components_ : ndarray of shape (n_components, n_features)
        As in scikit-learn, but computed when it is read.
    inverse_components_ : ndarray of shape (n_features, n_components)
        The pseudo-inverse of `components_`, also computed when it is read.
    method_ : str or callable
        The method in use, with "auto" replaced by its choice.
    n_features_in_ : int
        The number of columns that `fit` saw.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        The names of those columns, if they were all strings.

    See Also
    --------
    SignHasher : Keep only the sign of each projection.

    References
    ----------
    .. [1] W. B. Johnson and J. Lindenstrauss, "Extensions of Lipschitz mappings into a Hilbert
       space", Contemporary Mathematics 26, 1984.

    Examples
    --------
    >>> import numpy as np
    >>> from orthogon import OrthogonalRandomProjection
    >>> OrthogonalRandomProjection(eps=0.5).fit_transform(np.ones((10, 1000))).shape
    (10, 110)
    """

    _tag = "OrthogonalRandomProjection"
    _fields = SHARED_FIELDS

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

    def _draw(self, sample: Sample, stream: Stream) -> FeatureMap:
        shape = sample.n_columns, _count_components(self.n_components, self.eps, sample)
        if self.method in ("simplex", "kerdock"):
            raise ValueError(
                f"method={self.method!r} has rows that are not orthogonal, and would distort "
                'distances. Use "auto".'
            )
        wide_and_sparse = shape[0] >= _FEWEST_SPARSE_COLUMNS and sample.density <= _MOST_DENSITY
        if self.method == "sparse" or (self.method == "auto" and wide_and_sparse and fits(*shape)):
            if not fits(*shape):
                raise ValueError(
                    f'method="sparse" needs n_components from {BUNDLE} to half of the {shape[0]} '
                    f'columns, got {shape[1]}. Use "auto".'
                )
            self.method_ = "sparse"
            return _projection_map(draw_sparse(stream, *shape), shape[1])
        self.method_ = resolve_method(self.method, *shape)
        # A block that is both padded and incomplete would have rows that are neither unit nor
        # orthogonal in the data's own space. Haar blocks are never both.
        if max(shape) < narrowest_block(self.method_):
            self.method_ = "haar"
        return _projection_map(draw_directions(self.method_, stream, *shape, FIXED), shape[1])

    def _rebuild(self, fields: dict[str, Any]) -> FeatureMap:
        return _projection_map(fields["directions"], fields["n_outputs"])

    def inverse_transform(self, X: Any) -> NDArray[Any]:
        """Map projected rows back to the original columns.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_components)
            Projected rows.

        Returns
        -------
        ndarray of shape (n_samples, n_features)
            The least-squares solution of minimum norm, ``X @ inverse_components_.T``.
        """
        m = self.n_components_
        X = check_array(X, accept_sparse=True)
        if X.shape[1] != m:
            raise ValueError(f"X must have the projection's {m} columns, got {X.shape[1]}.")
        working, returned = real_dtypes(X.dtype)
        X = (X if isinstance(X, np.ndarray) else X.toarray()).astype(working, copy=False)
        if self.method_ == "iid":
            rows = X @ self._pseudo_inverse().T
        else:
            rows = self._map.directions.combine(
                X * np.asarray(self._inverse_scale() * m**-0.5, working)
            )
        return np.asarray(rows, returned)

    @property
    def n_components_(self) -> int:
        """The number of output columns."""
        return feature_map_of(self).n_outputs

    @property
    def components_(self) -> NDArray[Any]:
        """The projection matrix, computed when it is read."""
        scale = self.n_components_**-0.5
        return np.asarray(self._map.directions.matrix() * scale, self._fit_dtype)

    @property
    def inverse_components_(self) -> NDArray[Any]:
        """The pseudo-inverse of the projection matrix, computed when it is read."""
        if not self.compute_inverse_components:
            raise AttributeError("inverse_components_ needs compute_inverse_components=True.")
        check_is_fitted(self)
        return self._pseudo_inverse().astype(self._fit_dtype, copy=False)

    def _pseudo_inverse(self) -> NDArray[Any]:
        P = self._map.directions.matrix() * self._n_features_out**-0.5
        return np.asarray(
            np.linalg.pinv(P) if self.method_ == "iid" else P.T * self._inverse_scale()
        )

    def _inverse_scale(self) -> float | NDArray[np.float64]:
        """The pseudo-inverse is the transpose times this: PPᵀ is diagonal, or else PᵀP = I."""
        if isinstance(directions := self._map.directions, SparseDirections):
            return len(directions) / directions.squared_norms()
        return min(self._n_features_out / self.n_features_in_, 1)


def _projection_map(directions: Directions, m: int) -> FeatureMap:
    return FeatureMap(directions, "linear", m, amplitude=m**-0.5)


def _count_components(n_components: int | str, eps: float, sample: Sample) -> int:
    d = sample.n_columns
    if n_components != "auto":
        if (m := check_count("n_components", n_components, MAX_DIRECTIONS)) > d:
            message = f"n_components={m} is more than the {d} columns, so nothing is reduced."
            warn_caller(message, DataDimensionalityWarning)
        return m
    if check_number("eps", eps, positive=True) >= 1:
        raise ValueError(f"eps must be below 1, got {eps}.")
    if not 0 < (m := int(johnson_lindenstrauss_min_dim(sample.n_rows, eps=eps))) <= d:
        raise ValueError(
            f"eps={eps} and n_samples={sample.n_rows} call for {m} components, which is not "
            f"from 1 to n_features={d}. Raise eps, or give n_components."
        )
    return m
