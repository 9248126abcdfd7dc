"""Gaussian directions that are orthogonal in blocks."""

from typing import Any, Self

import numpy as np
import scipy.sparse
from numpy.typing import NDArray

from orthogon._utils._checks import MAX_DIM, MAX_DIRECTIONS, check_count
from orthogon._utils._random import Seed, make_stream
from orthogon.ensembles._directions import Directions
from orthogon.ensembles._methods import Method, draw_directions, resolve_method
from orthogon.storage._storable import Storable


class GaussianEnsemble(Storable):
    """`n_directions` vectors in `n_features` dimensions, each distributed as N(0, I).

    They are orthogonal in blocks and have stratified lengths, so an average over them has the
    mean that independent vectors give, and usually far less variance. The distribution is exact
    for "haar", "simplex", "kerdock" and "iid", and close for the others.

    Parameters
    ----------
    method
        "auto", "hadamard", "kac", "haar", "multi_rademacher", "butterfly", "simplex", "kerdock",
        "iid", or a callable `(dim, random_state=)` that returns a `Transform`. `method_` is the
        one used.

    Examples
    --------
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
        return self._directions.n_features

    @property
    def n_directions(self) -> int:
        return len(self._directions)

    def project(self, X: Any) -> NDArray[Any]:
        """`X @ self.matrix().T`, for a real array or a sparse matrix. NaN passes through."""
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
        """The directions, as the rows of an n_directions × n_features array."""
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
