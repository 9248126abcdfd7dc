"""Ridge regression from accumulated moments. It knows nothing of estimators or of features."""

import math
from collections.abc import Callable, Iterable
from functools import partial
from typing import NamedTuple

import numpy as np
import scipy.linalg

from orthogon._utils._locks import cached_property
from orthogon.linear._moments import Floats, Moments

# Two penalties to a decade. The features of a row have a squared length of about 1.
ALPHAS = (
    *(1e-4, 3.16e-4, 1e-3, 3.16e-3, 0.01, 0.0316, 0.1, 0.316),
    *(1.0, 3.16, 10.0, 31.6, 100.0, 316.0, 1000.0),
)

# Up to so many different rows, if each comes so many times on average, are all there are.
_FEW_ROWS, _MANY_TIMES = 32, 4

# Directions beyond the rows' rank, whose eigenvalues show the rounding error.
_SPARE_DIRECTIONS = 32


class Solution(NamedTuple):
    coef: Floats  # features × targets
    intercept: Floats
    alpha: float


class RidgeSolver:
    """Minimises Σ wᵢ‖yᵢ − b − Bᵀzᵢ‖² + α‖B‖², for any α. The moments must not change meanwhile.

    It keeps what it factorises. A Cholesky factor serves every target at one α. The
    eigendecomposition takes ten times as long, and then serves every α.
    """

    def __init__(self, moments: Moments) -> None:
        moments.check_finite()
        self._moments = moments
        self._cholesky: dict[float, Floats | None] = {}  # for the latest α alone

    def solve(self, alpha: float) -> Solution:
        """The solution for the moments' own targets."""
        coef = self.weights(alpha, self._moments.zy)
        return Solution(coef, self._moments.y_mean - self._moments.z_mean @ coef, float(alpha))

    def weights(self, alpha: float, zy: Floats) -> Floats:
        """(ZᵀZ + αI)⁻¹·zy, where `zy` holds the centred features' products with any targets."""
        if "_spectrum" not in vars(self) and (factor := self._factor(alpha)) is not None:
            return np.asarray(scipy.linalg.lapack.dpotrs(factor, zy)[0])
        values, vectors = self._spectrum
        return vectors @ (vectors.T @ zy / (values + alpha)[:, None])

    def best(
        self, alphas: Iterable[float], loss: Callable[[Solution], float] | None = None
    ) -> Solution:
        """The solution of least `loss`, or else of least GCV. A tie goes to the largest α."""
        if len(alphas := sorted(alphas, reverse=True)) == 1:
            return self.solve(alphas[0])
        if self._moments.zy.any() and self._moments.yy.sum() < np.finfo(float).tiny * 2**53:
            raise ValueError(
                "The squares of the targets underflow, so no α can be chosen. Rescale y."
            )
        values, vectors = self._spectrum
        if loss is not None:
            return min(map(self.solve, alphas), key=loss)
        along = vectors.T @ self._moments.zy
        return self.solve(min(alphas, key=lambda alpha: _gcv(self._moments, values, along, alpha)))

    def _factor(self, alpha: float) -> Floats | None:
        if alpha not in self._cholesky:
            self._cholesky.clear()  # first, so that two factors are never held
            self._cholesky[alpha] = _cholesky(self._moments, alpha)
        return self._cholesky[alpha]

    @cached_property
    def _spectrum(self) -> tuple[Floats, Floats]:
        self._cholesky.clear()
        values, vectors = _eigenpairs(self._moments)
        # Exact eigenvalues are never negative, so the lowest shows how wrong any may be. Those that
        # cannot be told from zero are dropped, or a small α would fit the rounding error.
        noise = max(-2 * values[0], len(vectors) * np.finfo(float).eps * values[-1])
        first = np.searchsorted(values, noise, side="right")
        return values[first:], vectors[:, first:]


def _eigenpairs(moments: Moments) -> tuple[Floats, Floats]:
    """In rising order. Few rows span few directions, and the eigenvalues of the rest are zero."""
    zz, rank = moments.zz, moments.n_rows + _SPARE_DIRECTIONS
    if 2 * rank > len(zz):
        values, vectors = scipy.linalg.eigh(zz, lower=False, driver="evd")
        return values, vectors
    # The image of random directions is that span (Halko, Martinsson and Tropp, 2011).
    multiply = partial(scipy.linalg.blas.dsymm, 1, zz)
    probes = np.random.RandomState(0).standard_normal((rank, len(zz))).T
    basis = scipy.linalg.qr(multiply(probes), mode="economic")[0]
    projected = scipy.linalg.blas.dgemm(1, basis, multiply(basis), trans_a=True)
    values, vectors = scipy.linalg.eigh(projected, driver="evd")
    return values, scipy.linalg.blas.dgemm(1, basis, vectors)


def _cholesky(moments: Moments, alpha: float) -> Floats | None:
    """None unless α is well above the rounding error in an eigenvalue."""
    if alpha <= 10 * moments.rounding * np.trace(moments.zz) / math.sqrt(len(moments.zz)):
        return None
    system = moments.zz.copy(order="F")
    system[np.diag_indices_from(system)] += alpha
    factor, failed = scipy.linalg.lapack.dpotrf(system, overwrite_a=True, clean=False)
    return None if failed else factor


def _gcv(moments: Moments, values: Floats, along: Floats, alpha: float) -> float:
    """Generalised cross-validation (Golub, Heath and Wahba, 1979), up to a constant factor."""
    explained = (along**2).sum(axis=1) @ ((values + 2 * alpha) / (values + alpha) ** 2)
    total = moments.yy.sum()
    # A residual near the rounding error of that difference is no evidence of a good fit.
    residual = max(total - explained, 0) + 10 * moments.rounding * total
    freedom = _count_evidence(moments) - 1 - (values / (values + alpha)).sum()
    return float(residual / freedom**2) if freedom > 0 else math.inf


def _count_evidence(moments: Moments) -> int:
    """A row's copies count once, or each would vouch for the others and α would fall to nothing.

    A few rows that each come many times are another matter: new rows will be among them too.
    """
    n_distinct = moments.n_rows - (moments.distinct.n_copies if moments.distinct else 0)
    recurring = n_distinct <= min(_FEW_ROWS, moments.n_rows / _MANY_TIMES)
    return moments.n_rows if recurring else n_distinct
