"""x @ exp(A) for a few rows x and a real skew A, without forming exp(A).

If ρ ≥ ‖A‖₂, then exp(sA) = J₀(sρ) + 2 Σ Jₖ(sρ)·Pₖ, by the Jacobi–Anger expansion. P₀ = I,
P₁ = A/ρ and Pₖ₊₁ = 2Pₖ·A/ρ + Pₖ₋₁ are Chebyshev polynomials of norm at most 1, so nothing cancels.
It takes a few more than ρ terms, each one product of the rows with A.

For a gradient g of the result, that of A is ∫ (x·exp(sA))ᵀ (g·exp((1 − s)Aᵀ)) ds from 0 to 1.
Gauss–Legendre quadrature needs half as many nodes as the series has terms, and each node is only
another linear combination of the same terms.
"""

import math
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
import scipy.special
import torch
from numpy.typing import NDArray
from torch import Tensor

# Eight steps of power iteration underestimate ‖A‖₂ by about 8%, if the spectrum is as crowded as a
# random matrix's. The margin covers that.
_POWER_STEPS, _MARGIN = 8, 1.1

# The rounding error grows with the number of terms. Past this radius the matrix is used, since its
# error can be corrected between squarings.
_MAX_RADIUS = 32

# The truncation error, in units of the dtype's epsilon. It about equals the products' rounding.
_ERROR = 12

# Below this width the overhead of a call exceeds its product, and the matrix needs fewer calls.
_MIN_WIDTH = 128


class Terms(NamedTuple):
    """(x·Pₖ)ᵀ for each k, and the ρ of the Pₖ. MKL multiplies columns faster than rows."""

    columns: Tensor
    radius: float

    def at(self, times: tuple[float, ...], weights: Any = 1) -> Tensor:
        """Compute (x·exp(sA))ᵀ for each s in `times`, multiplied by its entry of `weights`."""
        bessel = _bessel(self.radius, len(self.columns), times) * np.reshape(weights, (-1, 1))
        mixed = self.columns.new_tensor(bessel) @ self.columns.flatten(1)
        return mixed.view(len(times), *self.columns.shape[1:])

    def result(self) -> Tensor:
        return _as_rows(self.at((1,))[0])


def worthwhile_radius(x: Tensor, A: Tensor) -> float | None:
    """Return an estimate of ρ if the series costs less than the matrix, and otherwise None."""
    n_rows, d = x.shape[-2:]
    if A.ndim > 2 or A.is_complex() or A.is_meta or not 0 < n_rows <= 2 * d or d < _MIN_WIDTH:
        return None
    probe = torch.arange(1, d + 1, dtype=A.dtype, device=A.device).log().mul(1e4).sin()
    for _ in range(_POWER_STEPS):
        probe = A @ (probe / (probe.norm() + torch.finfo(A.dtype).tiny))
    if not (radius := _MARGIN * float(probe.norm())) <= _MAX_RADIUS:
        return None
    radius = _round_up_radius(radius)
    # Each route's cost, forward and backward, counted in products of one row with A.
    series = 2.5 * _count_terms(radius, A.dtype) * n_rows
    matrix = 3 * ((4 + A.element_size() // 2 + math.log2(1 + radius)) * d + n_rows)
    return radius if series < matrix else None


def expand(x: Tensor, A: Tensor, radius: float) -> Terms:
    """Compute the terms of the series. If they grow, ρ was too small: raise it and start again."""
    # Aᵀ = −A, so whichever is contiguous will do.
    M, sign = (A, -1) if A.is_contiguous() else (A.T, 1)
    while True:
        P = x.new_empty(_count_terms(radius, x.dtype), *x.T.shape)
        P[0] = x.T
        torch.addmm(P[0], M, P[0], beta=0, alpha=sign / radius, out=P[1])
        for k in range(2, len(P)):
            torch.addmm(P[k - 2], M, P[k - 1], alpha=2 * sign / radius, out=P[k])
        if not P[-1].norm() > 2 * P[0].norm():
            return Terms(P, radius)
        radius = _round_up_radius(1.25 * radius)


def pull_back(
    terms: Terms, A: Tensor, gradient: Tensor, for_A: bool
) -> tuple[Tensor, Tensor | None]:
    """Return the gradient for x, and the gradient for A if `for_A`."""
    pulled = expand(gradient, A.T, terms.radius)
    if not for_A:
        return pulled.result(), None
    nodes, weights = _quadrature(pulled.radius, A.dtype)
    backward = pulled.at((1, *nodes[::-1]))
    total = A.new_empty(A.shape).addbmm_(terms.at(nodes, weights), backward[1:].mT, beta=0)
    return _as_rows(backward[0]), total


def _as_rows(columns: Tensor) -> Tensor:
    return columns.T.clone(memory_format=torch.contiguous_format)


def _round_up_radius(radius: float) -> float:
    """Round up by at most 4%, to a grid on which the coefficients can be cached."""
    return float(2 ** (math.ceil(16 * math.log2(max(radius, 2**-10))) / 16))


@lru_cache(maxsize=512)
def _count_terms(radius: float, dtype: torch.dtype) -> int:
    count = 2 + int(radius)
    while 2 * scipy.special.jv(count, radius) > _ERROR * torch.finfo(dtype).eps:
        count += 1
    return count


@lru_cache(maxsize=512)
def _bessel(radius: float, count: int, times: tuple[float, ...]) -> NDArray[np.float64]:
    k = np.arange(count)
    return np.asarray(scipy.special.jv(k, radius * np.array(times)[:, None]) * (1 + (k > 0)))


@lru_cache(maxsize=512)
def _quadrature(radius: float, dtype: torch.dtype) -> tuple[tuple[float, ...], NDArray[np.float64]]:
    """Return Gauss–Legendre nodes and weights on [0, 1], enough for frequencies up to 2ρ."""
    count = 1 + int(radius / 2)
    while 2 * abs(scipy.special.jv(2 * count, radius)) > _ERROR * torch.finfo(dtype).eps:
        count += 1
    nodes, weights = np.polynomial.legendre.leggauss(count)
    return tuple((nodes + 1) / 2), weights / 2
