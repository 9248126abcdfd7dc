"""A residual network that trains at any depth."""

from typing import Any

import torch
from torch import Tensor, nn

from orthogon._utils._checks import MAX_DIM, MAX_LAYERS, check_count, check_matrix_size
from orthogon.nn.backends._tensors import check_tensor


class DeepResidual(nn.Module):
    """z₀ = V₀·x, then zₗ = zₗ₋₁ + Uₗ·relu(Vₗ·zₗ₋₁) for `depth` blocks, then an output layer.

    It starts at mZAS: every U and the output layer are zero, and each V is N(0, 1 / width). The
    layers are `input`, `blocks[l][0]` and `blocks[l][2]` for V and U, and `output`, with no bias.

    Examples
    --------
    >>> DeepResidual(3, 16, 2, depth=100)(torch.ones(3)).tolist()
    [0.0, 0.0]
    """

    def __init__(
        self,
        in_features: int,
        width: int,
        out_features: int,
        depth: int,
        *,
        device: Any = None,
        dtype: torch.dtype | None = None,
    ) -> None:
        super().__init__()
        sizes = {"in_features": in_features, "width": width, "out_features": out_features}
        largest = max(check_count(name, size, MAX_DIM) for name, size in sizes.items())
        check_matrix_size(largest, width, "Use a smaller width.")
        check_count("depth", depth, MAX_LAYERS, least=0)

        def layer(n: int, m: int) -> nn.Linear:
            return nn.Linear(n, m, bias=False, device=device, dtype=dtype)

        self.input = layer(in_features, width)
        self.blocks: Any = nn.ModuleList(
            nn.Sequential(layer(width, width), nn.ReLU(), layer(width, width)) for _ in range(depth)
        )
        self.output = layer(width, out_features)
        self.reset_parameters()

    def reset_parameters(self) -> None:
        for first in (self.input, *(block[0] for block in self.blocks)):
            nn.init.normal_(first.weight, std=first.out_features**-0.5)
        for last in (self.output, *(block[2] for block in self.blocks)):
            nn.init.zeros_(last.weight)

    def forward(self, x: Tensor) -> Tensor:
        check_tensor("The input", x, self.input.in_features)
        z = self.input(x)
        for block in self.blocks:
            z = z + block(z)
        result: Tensor = self.output(z)
        return result
