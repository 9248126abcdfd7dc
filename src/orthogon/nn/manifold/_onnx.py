"""The exponential and inverses as a fixed number of products, since ONNX has neither.

They depend on parameters alone, so a runtime computes them once, as it loads the model.
"""

import torch
from torch import Tensor

# Enough for float32 precision up to a norm of 2,000.
_SQUARINGS = 16

# Newton's iteration takes about 2·log₂(‖M‖ / σ) + 5 steps, for the least singular value σ. That is
# at least 1 in a Cayley map, so these reach a Frobenius norm of 10⁴.
_NEWTON_STEPS = 32


def exponential(A: Tensor) -> Tensor:
    """Scale and square exp(A) − I, which keeps its relative precision however small it is."""
    one = torch.eye(A.shape[-1], dtype=A.dtype, device=A.device)
    A, two = A / 2**_SQUARINGS, 2 * one
    F = A @ (one + A @ (one + A @ (one + A / 4) / 3) / 2)
    for _ in range(_SQUARINGS):
        F = F @ (F + two)
    return torch.add(F, one)


def inverse(M: Tensor) -> Tensor:
    two = 2 * torch.eye(M.shape[-1], dtype=M.dtype, device=M.device)
    X = M.transpose(-1, -2) / M.square().sum((-1, -2), keepdim=True)
    for _ in range(_NEWTON_STEPS):
        X = X @ (two - M @ X)
    return X


def triangular_inverse(M: Tensor) -> Tensor:
    """Invert an upper triangular M exactly, by joining its diagonal blocks in pairs."""
    size = M.shape[-1]
    index = torch.arange(size, device=M.device)
    one = torch.eye(size, dtype=M.dtype, device=M.device)
    X = one / (M * one).sum(-1, keepdim=True)
    for level in range((size - 1).bit_length()):
        block = index // 2**level
        joins = (block[:, None] + 1 == block) & (block % 2 == 1)
        X = X - X @ (M * joins) @ X
    return X
