"""The matrix W = Q[:, :k]·diag(signs) of real reflections, and the gradient of their vectors U.

Q = I − Cᵀ·U, where C = Tᵀ·U for the T of all k reflections. Since Q stays orthogonal, a gradient G
of W acts only through S = W·Gᵀ − G·Wᵀ, and that of U is F − tril(F·Cᵀ, −1)·U for F = C·S. Products
with a triangle go by blocks of rows, and skip its other half.
"""

from collections.abc import Iterator

import torch
from torch import Tensor

from orthogon.nn.manifold._reflections import couplings

# Larger blocks are faster, but going forward they cost orthogonality if vectors are near parallel.
_FORWARD_BLOCK, _BACKWARD_BLOCK = 32, 128


def forward(U: Tensor, signs: Tensor) -> tuple[Tensor, Tensor]:
    """Return W and C."""
    C = U.new_empty(U.shape)
    for first, last in _blocks(len(U), _FORWARD_BLOCK):
        V = U[first:last]
        gram = V @ U[:last].T
        rest = torch.addmm(V, gram[:, :first], C[:first], alpha=-1)
        torch.mm(couplings(gram[:, first:]).T, rest, out=C[first:last])
    W = C.T @ (U[:, : len(U)] * -signs)
    W.diagonal().add_(signs)
    return W, C


def backward(G: Tensor, U: Tensor, W: Tensor, C: Tensor) -> Tensor:
    if len(W) <= 2 * len(U):
        return backward_from_turn(G @ W.T, U, C)
    return _finish((C @ W @ G.T).addmm_(C @ G, W.T, alpha=-1), U, C)


def backward_from_turn(turn: Tensor, U: Tensor, C: Tensor) -> Tensor:
    """Return the gradient of U, given G·Wᵀ."""
    return _finish(C @ (turn.T - turn), U, C)


def _finish(F: Tensor, U: Tensor, C: Tensor) -> Tensor:
    for first, last in _blocks(len(U), _BACKWARD_BLOCK):
        rows = F[first:last]
        rows.addmm_((rows @ C[:last].T).tril_(first - 1), U[:last], alpha=-1)
    return F


def _blocks(k: int, size: int) -> Iterator[tuple[int, int]]:
    return ((first, min(first + size, k)) for first in range(0, k, size))
