"""A linear layer whose matrix is constant along each diagonal."""

from typing import Any

import scipy.fft
import torch
from torch import Tensor, nn

from orthogon._utils._checks import MAX_DIM, check_count, check_matrix_size
from orthogon.nn.backends._computed import read_only
from orthogon.nn.backends._interfaces import TracingLeaf
from orthogon.nn.backends._precision import as_autocast_gives
from orthogon.nn.backends._tensors import cast, check_tensor, real_dtypes

# The matrix is faster up to this many entries for each point of the Fourier transform.
_ENTRIES_PER_POINT = 64


class ToeplitzLinear(TracingLeaf):
    """A linear layer with a Toeplitz matrix, which has one parameter for each diagonal.

    The matrix is `weight[i, j] = diagonals[i - j + in_features - 1]`. A large layer applies it with
    the FFT, and never forms it.

    Parameters
    ----------
    in_features : int
        The width of the input.
    out_features : int
        The width of the output.
    bias : bool, default=True
        Whether to add a trainable bias.
    device : torch.device, str or None, default=None
        The device of the parameters. None is torch's default.
    dtype : torch.dtype or None, default=None
        The dtype of the parameters. None is torch's default.

    Attributes
    ----------
    diagonals : Parameter of shape (in_features + out_features - 1,)
        The value on each diagonal, from the top right corner to the bottom left.
    bias : Parameter of shape (out_features,) or None
        The bias.

    See Also
    --------
    GivensLinear : Another layer with few parameters.
    orthogon.rl.ToeplitzPolicy : A policy whose actor is made of these layers.

    Examples
    --------
    >>> sum(p.numel() for p in ToeplitzLinear(64, 64, bias=False).parameters())
    127
    """

    def __init__(
        self,
        in_features: int,
        out_features: int,
        bias: bool = True,
        *,
        device: Any = None,
        dtype: torch.dtype | None = None,
    ) -> None:
        super().__init__()
        self.in_features = check_count("in_features", in_features, MAX_DIM)
        self.out_features = check_count("out_features", out_features, MAX_DIM)
        count = in_features + out_features - 1
        self.diagonals = nn.Parameter(torch.empty(count, device=device, dtype=dtype))
        self.bias = nn.Parameter(self.diagonals.new_empty(out_features)) if bias else None
        self._points = int(scipy.fft.next_fast_len(count, real=True))
        self.reset_parameters()

    def reset_parameters(self) -> None:
        """Draw the diagonals and the bias uniformly within ±1/√in_features, as `nn.Linear` does."""
        for parameter in self.parameters():
            nn.init.uniform_(parameter, -(self.in_features**-0.5), self.in_features**-0.5)

    @property
    def weight(self) -> Tensor:
        """The equivalent matrix of shape (out_features, in_features), computed on every read."""
        return read_only(self._matrix())

    def _matrix(self) -> Tensor:
        n, m = self.in_features, self.out_features
        check_matrix_size(m, n, "Calling the layer needs no matrix.")
        places = torch.arange(n + m - 1, device=self.diagonals.device).unfold(0, n, 1).flip(1)
        return self.diagonals.gather(0, places.flatten()).view(m, n)

    def forward(self, x: Tensor) -> Tensor:
        """Compute `x @ weight.T + bias`.

        Parameters
        ----------
        x : Tensor of shape (..., in_features)
            Real input.

        Returns
        -------
        Tensor of shape (..., out_features)
            The output, in the floating dtype of `x` or else in float64.
        """
        n, m, points = self.in_features, self.out_features, self._points
        check_tensor("The input", x, n)
        working, returned = real_dtypes(x, self.diagonals)
        x = cast(x, working)
        if n * m <= _ENTRIES_PER_POINT * points:
            y = x @ cast(self._matrix(), working).T
        elif not x.numel():  # the FFT refuses an empty batch
            y = x[..., :1] * self.diagonals[:m]
        else:
            # The convolution wraps around, but only onto outputs that are dropped.
            spectrum = torch.fft.rfft(x, points) * torch.fft.rfft(
                cast(self.diagonals, working), points
            )
            y = torch.fft.irfft(spectrum, points)[..., n - 1 : n - 1 + m]
        return as_autocast_gives(cast(y if self.bias is None else y + self.bias, returned))

    def extra_repr(self) -> str:
        """Describe the layer for `repr`.

        Returns
        -------
        str
            The widths, and whether there is a bias.
        """
        return (
            f"in_features={self.in_features}, out_features={self.out_features}, "
            f"bias={self.bias is not None}"
        )
