"""The Stiefel manifold of matrices with orthonormal columns, and its retractions.

A free matrix X of the shape of B retracts to f(Ω)·B. Here f is the exponential or the Cayley map,
and Ω is skew-Hermitian: (X − Xᴴ) / 2 if B is square, and (X·Bᴴ − B·Xᴴ) / 2 if B is tall.
B and X may also be batches of matrices, along one leading axis.
"""

import torch
from torch import Tensor

from orthogon.nn.backends import _modes
from orthogon.nn.backends._tensors import widened
from orthogon.nn.manifold import _onnx
from orthogon.nn.manifold._exponential import exponential, times_exponential
from orthogon.nn.manifold._taylor import identity_like, newton_schulz_step


def check_map(name: object, allowed: tuple[str, ...]) -> str:
    if not isinstance(name, str) or name not in allowed:
        raise ValueError(f"map must be one of {allowed}, got {name!r}.")
    return name


def skew_part(X: Tensor) -> Tensor:
    return (X - X.mH) / 2


def cayley(A: Tensor) -> Tensor:
    """(I − A/2)⁻¹(I + A/2), which agrees with exp(A) to second order."""
    one = identity_like(A)
    if _modes.is_exporting_to_onnx():
        return 2 * _onnx.inverse(one - A / 2) - one
    inverse: Tensor = torch.linalg.inv_ex(one - A / 2).inverse
    return 2 * inverse - one


def retract(base: Tensor, X: Tensor, map: str) -> Tensor:
    """Compute f(Ω)·B, using memory of the order of B."""
    if not _is_narrow(base):
        A = _generator(base, X)
        return (exponential(A) if map == "exp" else cayley(A)) @ base
    # With X / 2 = B·S + C and C orthogonal to B, Ω·B = B(S − Sᴴ) + C and Ω·C = −B·CᴴC. So Ω acts on
    # those 2k columns as a small matrix does. Scaling C keeps that matrix close to skew.
    k, S = base.shape[-1], base.mH @ X / 2
    C = X / 2 - base @ S
    size = 1 + torch.linalg.vector_norm(C.detach(), dim=(-2, -1), keepdim=True) / k**0.5
    C = C / size
    one = size * identity_like(S)
    small = torch.cat(
        [torch.cat([S - S.mH, -size * C.mH @ C], -1), torch.cat([one, 0 * one], -1)], -2
    )
    mixture = (exponential(small, skew=False) if map == "exp" else cayley(small))[..., :k]
    W = base @ mixture[..., :k, :] + C @ mixture[..., k:, :]
    # The rounding error of CᴴC grows as the square of the norm. A Cholesky QR removes it.
    if _modes.is_exporting_to_onnx():  # which has no Cholesky factorisation
        return newton_schulz_step(newton_schulz_step(W))
    factor = torch.linalg.cholesky_ex(_gram(W), upper=True).L.to(W.dtype)
    result: Tensor = torch.linalg.solve_triangular(factor, W, upper=True, left=False)
    return result


def times_retracted(x: Tensor, base: Tensor, X: Tensor, map: str, transpose: bool) -> Tensor:
    """Compute x @ W or x @ W.T for W = `retract(…)`, forming W only if that is cheaper."""
    if _is_narrow(base) or x.shape[0] > 2 * len(base):
        W = retract(base, X, map)
        return x @ (W.T if transpose else W)
    times = times_exponential if map == "exp" else _times_cayley
    if transpose:  # Ωᵀ, in a layout whose gradient needs no transposed copy
        return times(x @ base.T, _generator(base, X, -0.5).conj())
    return times(x, _generator(base, X)) @ base


def orthonormality_error(W: Tensor) -> float:
    """Return the largest absolute entry of WᴴW − I."""
    return float((_gram(W.detach()) - torch.eye(W.shape[-1], device=W.device)).abs().max())


def is_orthonormal(W: Tensor) -> bool:
    """Test with a tolerance well above rounding, and well below one unconstrained update."""
    return orthonormality_error(W) <= max(3e-5, 2 * torch.finfo(W.dtype).eps)


def nearest_orthonormal(W: Tensor) -> Tensor:
    """Return W if its columns are orthonormal to rounding, and otherwise its polar factor."""
    if W.is_meta or orthonormality_error(W) <= 16 * torch.finfo(widened(W).dtype).eps:
        return W
    if not W.isfinite().all():
        raise ValueError(f"A weight that holds {W[~W.isfinite()][0]} cannot be made orthogonal.")
    exact = W.cpu().to(torch.promote_types(W.dtype, torch.float64))
    U, _, Vh = torch.linalg.svd(exact, full_matrices=False)
    result: Tensor = (U @ Vh).to(W.dtype).to(W.device)
    return result


def draw_haar(like: Tensor) -> Tensor:
    """Draw orthonormal columns from the Haar measure, in the shape of the tall matrix `like`."""
    Q, R = torch.linalg.qr(torch.randn_like(widened(like)))
    result: Tensor = Q * torch.where(R.diagonal(0, -2, -1).real < 0, -1, 1).unsqueeze(-2)
    return result.to(like.dtype)


def _gram(W: Tensor) -> Tensor:
    """Compute WᴴW in float64 if the device has it: long float32 sums would mask W's error."""
    W = widened(W) if W.is_mps else W.to(torch.promote_types(W.dtype, torch.float64))
    return W.mH @ W


def _is_narrow(base: Tensor) -> bool:
    return base.shape[-2] > 2 * base.shape[-1]


def _generator(base: Tensor, X: Tensor, half: float = 0.5) -> Tensor:
    square = X if base.shape[-2] == base.shape[-1] else X @ base.mH
    return (square - square.mH).mul_(half)


def _times_cayley(x: Tensor, A: Tensor) -> Tensor:
    if _modes.in_forward_mode():
        return x @ cayley(A)
    solved: Tensor = torch.linalg.solve_ex(identity_like(A) - A / 2, x, left=False).result
    return 2 * solved - x
