"""Fixed orthogonal transforms of tensors."""

from typing import Any, Literal

import torch
from torch import Tensor

from orthogon._utils._checks import MAX_FWHT_LENGTH
from orthogon.nn.backends._keys import Key, hold
from orthogon.nn.backends._map_operator import multiply
from orthogon.nn.backends._maps import HadamardMap, TransformMap
from orthogon.nn.backends._tensors import cast, check_tensor, real_dtypes
from orthogon.nn.fixed._base import FixedLayer
from orthogon.transforms._base import Transform
from orthogon.transforms._fwht import NORM_POWERS

_HADAMARD = {norm: hold(HadamardMap(norm)) for norm in NORM_POWERS}


def fwht(
    x: Tensor, *, dim: int = -1, norm: Literal["backward", "ortho", "forward"] = "ortho"
) -> Tensor:
    """`orthogon.fwht` of a tensor along `dim`, whose length is a power of two.

    Examples
    --------
    >>> fwht(torch.tensor([4.0, 2, 2, 0]))
    tensor([4., 2., 2., 0.])
    """
    check_tensor("x", x)
    if norm not in _HADAMARD:
        raise ValueError(f"norm must be one of {tuple(_HADAMARD)}, got {norm!r}.")
    n = x.size(dim)
    if not 0 < n <= MAX_FWHT_LENGTH or n & (n - 1):
        raise ValueError(
            f"fwht needs a power-of-two length up to {MAX_FWHT_LENGTH:,}, got {n} along dim {dim}. "
            f"Use Rotation(HadamardChain({n})) for an exact rotation at this width."
        )
    if dim in (-1, x.ndim - 1):
        return _square(x, _HADAMARD[norm])
    return _square(x.transpose(dim, -1), _HADAMARD[norm]).transpose(dim, -1)


class Rotation(FixedLayer):
    """Applies a `Transform` along the last axis. It has no parameters, and takes any dtype.

    The state dict holds the transform, so loading one replaces it.

    Examples
    --------
    >>> from orthogon import HadamardChain
    >>> Rotation(HadamardChain(100))(torch.ones(3, 100)).norm(dim=1).round(decimals=3)
    tensor([10., 10., 10.])
    """

    def __init__(self, transform: Transform) -> None:
        super().__init__()
        self._adopt(transform)

    @property
    def transform(self) -> Transform:
        result: Transform = self._map.transform
        return result

    def forward(self, x: Tensor) -> Tensor:
        check_tensor("The input", x, self._dim)
        return _square(x, self._key)

    def extra_repr(self) -> str:
        return repr(self.transform)

    def _stored(self) -> Transform:
        return self.transform._storable()

    def _adopt(self, stored: Any) -> None:
        if not isinstance(stored, Transform):
            raise TypeError(
                f"Rotation takes a Transform, such as HadamardChain(8); got {stored!r}."
            )
        if stored.dim != getattr(self, "_dim", stored.dim):
            raise ValueError(f"This Rotation has dim {self._dim}, and cannot load {stored!r}.")
        self._dim: int = stored.dim
        self._hold(TransformMap(stored))


def _square(x: Tensor, key: Key) -> Tensor:
    if x.is_complex():
        return torch.complex(_square(x.real, key), _square(x.imag, key))
    return multiply(cast(x, real_dtypes(x)[1]), key, x.shape[-1])
