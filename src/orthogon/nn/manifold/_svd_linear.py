"""A linear layer that is parametrised by its singular value decomposition."""

from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from orthogon._utils._checks import MAX_DIM, check_count
from orthogon.nn.backends._computed import read_only
from orthogon.nn.backends._precision import full_precision
from orthogon.nn.manifold._constrain import OrthogonalLinear


class SVDLinear(nn.Module):
    """A linear layer of a given rank, whose weight is U·diag(s)·Vᵀ with orthonormal U and V.

    Parameters
    ----------
    in_features : int
        The width of the input.
    out_features : int
        The width of the output.
    rank : int
        The number of singular values, at most the smaller width.
    bias : bool, default=True
        Whether to add a trainable bias.
    map : {"householder", "exp", "cayley"}, default="householder"
        The map that keeps U and V orthonormal, as in `orthogonal`.
    device : torch.device, str or None, default=None
        The device of the parameters. None is torch's default.
    dtype : torch.dtype or None, default=None
        The dtype of the parameters. None is torch's default.

    Attributes
    ----------
    right : OrthogonalLinear
        The layer that applies Vᵀ.
    singular_values : Parameter of shape (rank,)
        The values s, which start at 1. They are unconstrained, so they are not sorted and may
        become negative.
    left : OrthogonalLinear
        The layer that applies U and the bias.

    See Also
    --------
    OrthogonalLinear : A layer whose singular values are all 1.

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
        map: str = "householder",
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

    def reset_parameters(self) -> None:
        """Draw U, V and the bias again, and set the singular values to 1."""
        self.right.reset_parameters()
        self.left.reset_parameters()
        nn.init.ones_(self.singular_values)

    @property
    def weight(self) -> Tensor:
        """The matrix U·diag(s)·Vᵀ of shape (out_features, in_features), computed on every read."""
        with full_precision(self.singular_values):
            return read_only(self.left.weight * self.singular_values @ self.right.weight)

    @property
    def bias(self) -> Tensor | None:
        """The bias of shape (out_features,), or None if the layer has none."""
        return self.left.bias

    def forward(self, x: Tensor) -> Tensor:
        """Compute `x @ weight.T + bias`, one factor at a time.

        Parameters
        ----------
        x : Tensor of shape (..., in_features)
            The input.

        Returns
        -------
        Tensor of shape (..., out_features)
            The output.
        """
        result: Tensor = self.left(self.right(x) * self.singular_values)
        return result
