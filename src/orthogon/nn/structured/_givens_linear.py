"""A linear layer whose weights are the angles of a few rotations."""

import math
from typing import Any

import torch
from torch import Tensor, nn

from orthogon._utils._checks import MAX_DIM, MAX_ROTATIONS, check_count, check_matrix_size
from orthogon.nn.backends._computed import read_only
from orthogon.nn.backends._interfaces import TracingLeaf
from orthogon.nn.backends._precision import as_autocast_gives
from orthogon.nn.backends._tensors import check_tensor
from orthogon.nn.structured._pairs import choose_pairs
from orthogon.nn.structured._rotations import GivensRotations


class GivensLinear(GivensRotations, TracingLeaf):
    """A linear layer of Givens rotations, with fixed pairs, trainable angles, a scale and a bias.

    The input is padded with zeros to the larger of the two widths, rotated `n_rotations` times, and
    cropped; then each output is scaled and shifted. The backward pass undoes the rotations, so it
    keeps only the input. The layer has first and second derivatives.

    This is our reading of the layer in KAMA networks, from that paper's supplement alone.

    Parameters
    ----------
    in_features : int
        The width of the input.
    out_features : int
        The width of the output.
    n_rotations : int
        The number of rotations. With the default pairs it is at least `in_features - out_features`,
        or some input would reach no output. From `in_features + out_features - 2`, every input
        reaches every output.
    bias : bool, default=True
        Whether to add a trainable bias.
    pairs : array-like of shape (n_rotations, 2) or None, default=None
        The two coordinates of each rotation. By default they form butterflies in which every angle
        affects the output.
    device : torch.device, str or None, default=None
        The device of the parameters. None is torch's default.
    dtype : torch.dtype or None, default=None
        The dtype of the parameters. None is torch's default.

    Attributes
    ----------
    pairs : Tensor of shape (n_rotations, 2)
        The coordinates of each rotation, as a buffer that the state dict holds.
    angles : Parameter of shape (n_rotations,)
        The angles, in radians.
    scale : Parameter of shape (out_features,)
        The factor of each output.
    bias : Parameter of shape (out_features,) or None
        The bias.

    See Also
    --------
    ToeplitzLinear : Another layer with few parameters.
    orthogon.Givens : Fixed rotations of NumPy arrays.
    orthogon.rl.KamaPolicy : A policy whose actor is made of these layers.

    References
    ----------
    .. [1] K. Choromanski et al., "KAMA-NNs: low-dimensional rotation based neural networks",
       AISTATS, 2019.

    Examples
    --------
    >>> sum(p.numel() for p in GivensLinear(64, 64, 200).parameters())
    328
    """

    def __init__(
        self,
        in_features: int,
        out_features: int,
        n_rotations: int,
        bias: bool = True,
        *,
        pairs: Any = None,
        device: Any = None,
        dtype: torch.dtype | None = None,
    ) -> None:
        n, m = (
            check_count("in_features", in_features, MAX_DIM),
            check_count("out_features", out_features, MAX_DIM),
        )
        count = check_count("n_rotations", n_rotations, MAX_ROTATIONS, least=0)
        if pairs is None:
            pairs = choose_pairs(n, m, count)
        elif len(pairs) != count:
            raise ValueError(f"n_rotations={count} needs as many pairs, got {len(pairs)}.")
        super().__init__(max(n, m), pairs, device, dtype)
        self.in_features, self.out_features, self.n_rotations = n, m, count
        self.scale = nn.Parameter(self.angles.new_empty(m))
        self.bias = nn.Parameter(self.angles.new_empty(m)) if bias else None
        self.reset_parameters()

    @torch.no_grad()
    def reset_parameters(self) -> None:
        """Draw the angles, zero the bias, and scale outputs to about the variance of the inputs."""
        # Near an odd multiple of π/4 a rotation mixes its two inputs evenly. With uniform angles,
        # most paths through several rotations would have a tiny weight.
        self.angles.random_(-2, 2).add_(torch.empty_like(self.angles).uniform_(0.25, 0.75))
        self.angles.mul_(math.pi / 2)
        self.scale.fill_(math.sqrt(self._width / self.in_features))
        if self.bias is not None:
            self.bias.zero_()

    @property
    def weight(self) -> Tensor:
        """The equivalent matrix of shape (out_features, in_features), computed on every read."""
        check_matrix_size(self.in_features, self._width, "Calling the layer needs no matrix.")
        one = torch.eye(self.in_features, dtype=self.scale.dtype, device=self.scale.device)
        return read_only(self._rotate(one, self.scale, None).T)

    def forward(self, x: Tensor) -> Tensor:
        """Rotate, scale and shift along the last axis.

        Parameters
        ----------
        x : Tensor of shape (..., in_features)
            Real input.

        Returns
        -------
        Tensor of shape (..., out_features)
            The output, in the floating dtype of `x` or else in float64.
        """
        check_tensor("The input", x, self.in_features)
        return as_autocast_gives(self._rotate(x, self.scale, self.bias))

    def extra_repr(self) -> str:
        """Describe the layer for `repr`.

        Returns
        -------
        str
            The widths, the number of rotations, and whether there is a bias.
        """
        return (
            f"in_features={self.in_features}, out_features={self.out_features}, "
            f"n_rotations={self.n_rotations}, bias={self.bias is not None}"
        )
