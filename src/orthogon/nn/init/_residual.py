"""A residual network that trains at any depth."""

from typing import Any

import torch
from torch import Tensor, nn

from orthogon._utils._checks import MAX_DIM, MAX_LAYERS, check_count, check_matrix_size
from orthogon.nn.backends._tensors import check_tensor


class _Linear(nn.Linear):
    """A layer that knows its own start, since FSDP initialises each module of a model alone."""

    std: float | None = None

    def reset_parameters(self) -> None:
        if self.std is None:
            super().reset_parameters()
        elif self.std:
            nn.init.normal_(self.weight, std=self.std)
        else:
            nn.init.zeros_(self.weight)


class DeepResidual(nn.Module):
    """A residual network of dense layers, initialised so that it trains at any depth.

    It computes z₀ = V₀·x, then zₗ = zₗ₋₁ + Uₗ·relu(Vₗ·zₗ₋₁) for `depth` blocks, then an output
    layer. No layer has a bias. The initialisation is modified ZAS (mZAS): every U and the output
    layer are zero, and the entries of each V are drawn from N(0, 1 / width).

    Parameters
    ----------
    in_features : int
        The width of the input.
    width : int
        The width of every hidden layer.
    out_features : int
        The width of the output.
    depth : int
        The number of residual blocks, which may be 0.
    device : torch.device, str or None, default=None
        The device of the parameters. None is torch's default.
    dtype : torch.dtype or None, default=None
        The dtype of the parameters. None is torch's default.

    Attributes
    ----------
    input : torch.nn.Linear
        The layer V₀.
    blocks : torch.nn.ModuleList
        The residual branches. In each, item 0 is the layer V and item 2 is the layer U.
    output : torch.nn.Linear
        The output layer.

    See Also
    --------
    zas_ : Initialise a network of your own in this way.

    References
    ----------
    .. [1] L. Wu, Q. Wang and C. Ma, "Global convergence of gradient descent for deep linear
       residual networks", NeurIPS, 2019.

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

        def layer(n: int, m: int, std: float = width**-0.5) -> nn.Linear:
            made = _Linear(n, m, bias=False, device=device, dtype=dtype)
            made.std = std
            return made

        self.input = layer(in_features, width)
        self.blocks: Any = nn.ModuleList(
            nn.Sequential(layer(width, width), nn.ReLU(), layer(width, width, 0))
            for _ in range(depth)
        )
        self.output = layer(width, out_features, 0)
        self.reset_parameters()

    def reset_parameters(self) -> None:
        """Draw each V again, and set each U and the output layer to zero."""
        for first in (self.input, *(block[0] for block in self.blocks)):
            nn.init.normal_(first.weight, std=first.out_features**-0.5)
        for last in (self.output, *(block[2] for block in self.blocks)):
            nn.init.zeros_(last.weight)

    def forward(self, x: Tensor) -> Tensor:
        """Apply the network along the last axis.

        Parameters
        ----------
        x : Tensor of shape (..., in_features)
            The input.

        Returns
        -------
        Tensor of shape (..., out_features)
            The result of the output layer.
        """
        check_tensor("The input", x, self.input.in_features)
        z = self.input(x)
        for block in self.blocks:
            z = z + block(z)
        result: Tensor = self.output(z)
        return result
