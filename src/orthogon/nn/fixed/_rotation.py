"""Fixed orthogonal transforms of tensors."""

from typing import Any, Literal

import torch
from torch import Tensor

from orthogon._utils._checks import MAX_FWHT_LENGTH
from orthogon.nn.backends import _modes
from orthogon.nn.backends._keys import Key, key_for_hadamard
from orthogon.nn.backends._map_operator import multiply
from orthogon.nn.backends._maps import HadamardMap, Map, TransformMap
from orthogon.nn.backends._precision import as_autocast_gives
from orthogon.nn.backends._tensors import cast, check_tensor, real_dtypes
from orthogon.nn.fixed._base import FixedLayer
from orthogon.transforms._base import Transform
from orthogon.transforms._fwht import NORM_POWERS


def fwht(
    x: Tensor, *, dim: int = -1, norm: Literal["backward", "ortho", "forward"] = "ortho"
) -> Tensor:
    """Apply the fast Walsh–Hadamard transform along one axis of a tensor.

    This is `orthogon.fwht` for tensors, with derivatives of any order.

    Parameters
    ----------
    x : Tensor
        Real or complex input, whose length n along `dim` is a power of two.
    dim : int, default=-1
        The axis to transform.
    norm : {"backward", "ortho", "forward"}, default="ortho"
        The scaling, named as in `torch.fft`. "ortho" divides by √n, which makes the transform its
        own inverse. "forward" divides by n, and "backward" does not scale.

    Returns
    -------
    Tensor
        The transform, in the shape of `x`. Integers and booleans become float64, and other dtypes
        are kept.

    See Also
    --------
    orthogon.fwht : The same transform of NumPy arrays.
    Rotation : Any orthogonal transform as a layer, at any width.

    Examples
    --------
    >>> fwht(torch.tensor([4.0, 2, 2, 0]))
    tensor([4., 2., 2., 0.])
    """
    check_tensor("x", x)
    if norm not in NORM_POWERS:
        raise ValueError(f"norm must be one of {tuple(NORM_POWERS)}, got {norm!r}.")
    n = x.size(dim)
    if not 0 < n <= MAX_FWHT_LENGTH or n & (n - 1):
        raise ValueError(
            f"fwht needs a power-of-two length up to {MAX_FWHT_LENGTH:,}, got {n} along dim {dim}. "
            f"Use Rotation(HadamardChain({n})) for an exact rotation at this width."
        )
    target = HadamardMap(norm) if _modes.is_exporting_to_onnx() else key_for_hadamard(norm)
    if dim in (-1, x.ndim - 1):
        return _apply_square_map(x, target)
    return _apply_square_map(x.transpose(dim, -1), target).transpose(dim, -1)


class Rotation(FixedLayer):
    """A layer that applies a fixed orthogonal transform along the last axis.

    It has no parameters, and takes any dtype. The state dict holds the transform, so loading one
    replaces it.

    Parameters
    ----------
    transform : Transform
        The transform to apply, such as a `HadamardChain`.

    See Also
    --------
    orthogon.HadamardChain : A fast random rotation at any width.
    GivensLinear : Rotations whose angles are trained.
    OrthogonalLinear : A dense orthogonal matrix that is trained.

    Examples
    --------
    >>> from orthogon import HadamardChain
    >>> Rotation(HadamardChain(100))(torch.ones(3, 100)).norm(dim=1).round(decimals=3)
    tensor([10., 10., 10.])
    """

    def __init__(self, transform: Transform) -> None:
        super().__init__(transform)

    @property
    def transform(self) -> Transform:
        """The `Transform` that the layer applies."""
        self._follow_buffer()
        result: Transform = self._map.transform
        return result

    def forward(self, x: Tensor) -> Tensor:
        """Apply the transform along the last axis.

        Parameters
        ----------
        x : Tensor of shape (..., dim)
            Real or complex input.

        Returns
        -------
        Tensor of shape (..., dim)
            The transformed rows. Integers and booleans become float64, and other dtypes are kept.
        """
        check_tensor("The input", x, self._dim)
        target = self._map if _modes.is_exporting_to_onnx() else self._follow_buffer()
        return as_autocast_gives(_apply_square_map(x, target))

    def extra_repr(self) -> str:
        """Describe the layer for `repr`.

        Returns
        -------
        str
            The transform and its width.
        """
        return repr(self.transform)

    def _storable_source(self) -> Transform:
        result: Transform = self._map.transform._storable()
        return result

    def _set_source(self, stored: Any) -> None:
        if not isinstance(stored, Transform):
            raise TypeError(
                f"Rotation takes a Transform, such as HadamardChain(8); got {stored!r}."
            )
        if stored.dim != getattr(self, "_dim", stored.dim):
            raise ValueError(f"This Rotation has dim {self._dim}, and cannot load {stored!r}.")
        self._dim: int = stored.dim
        self._set_map(TransformMap(stored))


def _apply_square_map(x: Tensor, target: Key | Map) -> Tensor:
    if x.is_complex():
        return torch.complex(_apply_square_map(x.real, target), _apply_square_map(x.imag, target))
    x = cast(x, real_dtypes(x)[1])
    if isinstance(target, Key):
        return multiply(x, target, x.shape[-1])
    return target.trace(x, "forward")
