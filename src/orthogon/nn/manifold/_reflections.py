"""Products of Householder reflections in differentiable torch, and a matrix's factors.

The k vectors are the rows of U, of shape (k, n), and Q = H₁⋯Hₖ for Hᵢ = I − τᵢ·uᵢᴴuᵢ. A real τ is
2 / ‖u‖². Reflections alone cannot turn a complex determinant, so the imaginary part of U's diagonal
is no part of the vectors, and gives that of 1 / τ instead.

U starts triangular but is not kept so: that would halve the work, and learn a rotation in several
times as many steps.

Any block of consecutive reflections is I − UᴴT·U, where T⁻¹ is the strict upper triangle of U·Uᴴ
with 1 / τ on its diagonal. This is the compact WY form.
"""

import torch
from torch import Tensor

from orthogon.nn.backends import _modes
from orthogon.nn.manifold import _onnx

# The length at which a vector starts. A step then moves a column of a tall matrix as far as it does
# under the exponential map, and that of a square one about as far.
LENGTH = 8**0.5


def factor(W: Tensor) -> tuple[Tensor, Tensor]:
    """Return U and the signs s for which W = Q[:, :k]·diag(s), given orthonormal columns W."""
    if W.is_meta:
        return W.mT, W[..., 0, :]
    packed, tau = torch.geqrf(W.cpu().to(torch.promote_types(W.dtype, torch.float64)))
    # LAPACK skips a column that lies on its axis. Here it is reflected, and its sign undoes that.
    signs = packed.diagonal(0, -2, -1).real.sign() * torch.where(tau == 0, -1, 1)
    U = packed.mH.triu(1)
    U.diagonal(0, -2, -1).fill_(1)
    scale = LENGTH / torch.linalg.vector_norm(U, dim=-1)
    U = U * scale.unsqueeze(-1)
    if U.is_complex():
        twist = torch.where(tau == 0, 0, 1 / tau).imag
        U.diagonal(0, -2, -1).imag.copy_(twist * scale**2 / LENGTH)
    return U, signs


def couplings(gram: Tensor) -> Tensor:
    """Return T for each U·Uᴴ. A vector of zeros gives the identity in place of a reflection."""
    one = torch.eye(gram.shape[-1], dtype=gram.dtype, device=gram.device)
    halved = gram.triu() * (1 - one / 2) + one * torch.finfo(gram.dtype).tiny ** 0.5
    if _modes.is_exporting_to_onnx():
        return _onnx.triangular_inverse(halved)
    T: Tensor = torch.linalg.solve_triangular(halved, one.expand_as(halved), upper=True)
    return T


def columns(U: Tensor) -> Tensor:
    """Compute Q[:, :k] as one block, whose memory is of the order of U. U may be a batch."""
    k, n = U.shape[-2:]
    U, T = _block(U)
    return torch.eye(n, k, dtype=U.dtype, device=U.device) - U.mH @ (T @ U[..., :k])


def reflect(x: Tensor, U: Tensor, transpose: bool, size: int) -> Tensor:
    """Compute x @ Q or x @ Q.T, for `size` reflections at a time."""
    blocks = [_block(rows, index * size) for index, rows in enumerate(U.split(size))]
    for V, T in [(V.conj(), T.T) for V, T in blocks[::-1]] if transpose else blocks:
        x = x - x @ V.mH @ T @ V
    return x


def _block(U: Tensor, first: int = 0) -> tuple[Tensor, Tensor]:
    """Return the vectors and the T of a block that starts at row `first`."""
    if not U.is_complex():
        return U, couplings(U @ U.mT)
    twist = 1j * U.diagonal(first, -2, -1).imag
    diagonal = torch.eye(*U.shape[-2:], dtype=U.dtype, device=U.device).roll(first, 1)
    U = U - twist.unsqueeze(-1) * diagonal
    return U, couplings(U @ U.mH + torch.diag_embed(2 * LENGTH * twist))
