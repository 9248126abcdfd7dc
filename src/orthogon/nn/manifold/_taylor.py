"""The exponential of matrices with imaginary eigenvalues, by scaling and squaring."""

import math
from collections.abc import Callable

import torch
from torch import Tensor

# Bytes per float: the degree of the Taylor polynomial, and the largest norm that it covers.
_DEGREES = {4: (12, 1.5), 8: (20, 1.5)}

# Each squaring doubles the orthogonality error. Up to this many squarings need no correction.
_FREE_SQUARINGS = 3


def identity_like(A: Tensor) -> Tensor:
    return torch.eye(A.shape[-1], dtype=A.dtype, device=A.device)


def exponential(A: Tensor, skew: bool) -> Tensor:
    """Compute exp(A), differentiably to any order. If `skew`, it is orthogonal at any norm."""
    one = identity_like(A)
    E, n_squarings = _scaled_exponential(A, one, torch.matmul, lambda M: M)
    for left in reversed(range(n_squarings)):
        E = E @ E
        if skew and n_squarings > _FREE_SQUARINGS and left % (2 * _FREE_SQUARINGS) == 0:
            E = newton_schulz_step(E)
    return E


def derivative(A: Tensor, direction: Tensor) -> tuple[Tensor, Tensor]:
    """Compute exp(A) and its directional derivative, without autograd."""

    def multiply(a: Tensor, b: Tensor) -> Tensor:
        return torch.stack([a[0] @ b[0], (a[0] @ b[1]).add_(a[1] @ b[0])])

    one = torch.stack([identity_like(A).expand_as(A), torch.zeros_like(A)])
    pair, n_squarings = _scaled_exponential(
        torch.stack([A, direction]), one, multiply, lambda M: M[0]
    )
    for _ in range(n_squarings):
        pair = multiply(pair, pair)
    return pair[0], pair[1]


def newton_schulz_step(W: Tensor) -> Tensor:
    """Square the error of nearly orthonormal columns, by one step towards their polar factor."""
    add_product = torch.addmm if W.ndim == 2 else torch.baddbmm
    return add_product(W, W, W.mH @ W, beta=1.5, alpha=-0.5)


def _largest_norm(A: Tensor) -> float:
    return float(A.norm() if A.ndim == 2 else torch.linalg.matrix_norm(A).max())


def _scaled_exponential(
    A: Tensor,
    one: Tensor,
    multiply: Callable[[Tensor, Tensor], Tensor],
    value: Callable[[Tensor], Tensor],
) -> tuple[Tensor, int]:
    """Return exp(A / 2ˢ) and s, in the algebra that `one` and `multiply` define.

    An element is a matrix, or a matrix with its derivative. `value` picks out the matrix, whose
    norm sets s.
    """
    degree, reach = _DEGREES[A.real.element_size()]
    if not math.isfinite(size := _largest_norm(value(A.detach()))):
        return A * math.nan, 0
    size = 2.0 ** max(math.frexp(size)[1], 0)  # so that no power overflows
    first = A / size
    second = multiply(first, first)
    third, fourth = multiply(second, first), multiply(second, second)
    # This bounds the spectral radius, and far more closely than the norm of A itself.
    radius = size * _largest_norm(value(fourth.detach())) ** 0.25
    n_squarings = max(math.frexp(radius / reach)[1], 0)
    step = size / 2**n_squarings

    # Paterson and Stockmeyer: Horner's rule in the fourth power, over cubic coefficients.
    total = fourth * (step**4 / math.factorial(degree))
    for start in range(degree - 4, -1, -4):
        for k, power in reversed(list(enumerate((one, first, second, third)))):
            total = total.add(power, alpha=step**k / math.factorial(start + k))
        if start:
            total = multiply(fourth, total) * step**4
    return total, n_squarings
