"""A linear layer that is held as its singular value decomposition."""

from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from orthogon._utils._checks import MAX_DIM, check_count
from orthogon.nn.manifold._constrain import OrthogonalLinear


class SVDLinear(nn.Module):
    """A layer of a given rank, as U·diag(`singular_values`)·Vᵀ with orthonormal U and V.

    `right` applies Vᵀ, and `left` U and the bias. The singular values start at 1; they are free,
    so one may turn negative, and they are in no order.

    Examples
    --------
    >>> int(torch.linalg.matrix_rank(SVDLinear(8, 6, rank=2).weight))
    2
    """

    def __init__(
        self,
        in_features: int,
        out_features: int,
        rank: int,
        bias: bool = True,
        *,
        map: str = "exp",
        device: Any = None,
        dtype: torch.dtype | None = None,
    ) -> None:
        super().__init__()
        self.in_features = check_count("in_features", in_features, MAX_DIM)
        self.out_features = check_count("out_features", out_features, MAX_DIM)
        self.rank = check_count("rank", rank, min(in_features, out_features))
        factor = partial(OrthogonalLinear, map=map, device=device, dtype=dtype)
        self.right, self.left = factor(in_features, rank, False), factor(rank, out_features, bias)
        self.singular_values = nn.Parameter(torch.ones(rank, device=device, dtype=dtype))

    @property
    def weight(self) -> Tensor:
        return self.left.weight * self.singular_values @ self.right.weight

    @property
    def bias(self) -> Tensor | None:
        return self.left.bias

    def forward(self, x: Tensor) -> Tensor:
        result: Tensor = self.left(self.right(x) * self.singular_values)
        return result
