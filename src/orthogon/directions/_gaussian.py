"""Gaussian directions that are orthogonal in blocks."""

from typing import Any, Self

import numpy as np
import scipy.sparse
from numpy.typing import NDArray

from orthogon._utils._checks import MAX_DIM, MAX_DIRECTIONS, check_count
from orthogon._utils._random import Seed, make_stream
from orthogon.directions._directions import Directions
from orthogon.directions._methods import Method, draw_directions, resolve_method
from orthogon.storage._storable import Storable


class GaussianEnsemble(Storable):
    """Standard Gaussian directions that are orthogonal in blocks.

    Each direction is distributed as N(0, I), and their lengths are stratified. An average over them
    has the mean that independent vectors give, and usually far less variance. The distribution is
    exact for "haar", "simplex", "kerdock" and "iid", and close for the other methods.

    Parameters
    ----------
    n_features : int
        The dimension of each direction, which is the number of columns of the data.
    n_directions : int
        The number of directions.
    method : str or callable, default="auto"
        How the blocks are drawn:

        - "auto": "haar" up to 32 features, or if both sizes are under 64; otherwise "hadamard".
          This choice may improve between releases.
        - "hadamard", "multi_rademacher", "butterfly", "kac": the rows of a `HadamardChain`,
          `MultiRademacher`, `Butterfly` or `Kac`. These store no matrix.
        - "haar": the rows of exactly uniform orthogonal matrices.
        - "simplex": the vertices of a regular simplex, rotated uniformly.
        - "kerdock": Kerdock sets of mutually unbiased bases, for at most 64 features.
        - "iid": independent directions, as a baseline.
        - A callable: the rows of the `Transform` that ``method(dim, random_state=seed)`` returns.
    random_state : int, Generator, RandomState or None, default=None
        Seeds the directions. An integer gives the same ones in every release, for a named method.

    Attributes
    ----------
    method_ : str or callable
        The method in use, with "auto" replaced by its choice.

    See Also
    --------
    RBFSampler : Features of the Gaussian kernel, from these directions.
    OrthogonalRandomProjection : Projection onto orthogonal directions of equal length.

    References
    ----------
    .. [1] F. X. Yu et al., "Orthogonal random features", NIPS, 2016.
    .. [2] K. Choromanski, M. Rowland, W. Chen and A. Weller, "Unifying orthogonal Monte Carlo
       methods", 2019.
    .. [3] I. Reid et al., "Simplex random features", ICML, 2023.

    Examples
    --------
    >>> import numpy as np
    >>> from orthogon import GaussianEnsemble
    >>> ensemble = GaussianEnsemble(100, 256, random_state=0)
    >>> X = np.ones((3, 100))
    >>> ensemble.method_, np.allclose(ensemble.project(X), X @ ensemble.matrix().T)
    ('hadamard', True)
    """

    _tag = "GaussianEnsemble"
    _fields = ("method", "directions")

    def __init__(
        self,
        n_features: int,
        n_directions: int,
        *,
        method: Method = "auto",
        random_state: Seed = None,
    ) -> None:
        d = check_count("n_features", n_features, MAX_DIM)
        m = check_count("n_directions", n_directions, MAX_DIRECTIONS)
        self.method_ = resolve_method(method, d, m)
        self._directions = draw_directions(self.method_, make_stream(random_state), d, m)

    @property
    def n_features(self) -> int:
        """The dimension of each direction."""
        return self._directions.n_features

    @property
    def n_directions(self) -> int:
        """The number of directions."""
        return len(self._directions)

    def project(self, X: Any) -> NDArray[Any]:
        """Project rows onto the directions, which gives ``X @ self.matrix().T``.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (..., n_features)
            Real rows. NaN passes through.

        Returns
        -------
        ndarray of shape (..., n_directions)
            The projections, in the floating dtype of `X` or else in float64.
        """
        sparse = scipy.sparse.issparse(X)
        if not sparse:
            X = np.asarray(X)
        if X.shape[-1:] != (self.n_features,):
            raise ValueError(
                f"X must have {self.n_features} columns, as the ensemble does; got shape {X.shape}."
            )
        rows = X if X.ndim == 2 else X.reshape(-1, self.n_features)
        projections = self._directions.project(rows.tocsr() if sparse else rows).values
        return projections.reshape(*X.shape[:-1], self.n_directions)

    def matrix(self) -> NDArray[np.float64]:
        """Build the directions as a dense matrix.

        Returns
        -------
        ndarray of shape (n_directions, n_features)
            A new float64 array, with one direction in each row.
        """
        return self._directions.matrix()

    def __repr__(self) -> str:
        return f"GaussianEnsemble({self.n_features}, {self.n_directions}, method={self.method_!r})"

    def _state(self) -> dict[str, Any]:
        return {"method": self.method_, "directions": self._directions}

    @classmethod
    def _restore(cls, state: dict[str, Any]) -> Self:
        if not isinstance(state["directions"], Directions):
            raise ValueError("an ensemble has no directions")
        ensemble = cls.__new__(cls)
        ensemble.method_, ensemble._directions = state["method"], state["directions"]
        return ensemble
