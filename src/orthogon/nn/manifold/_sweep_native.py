"""`_sweep` in the native core, for float32. It keeps no rows, and recomputes them from x."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from orthogon._utils._runtime import core
from orthogon.nn.backends import _operators
from orthogon.nn.backends._threads import on_torch_threads


def serves(x: Tensor) -> bool:
    return _operators.is_native(x) and x.dtype == torch.float32 and type(x) is Tensor


def forward(x: Tensor, U: Tensor, transpose: bool) -> tuple[Tensor, tuple[Tensor, Tensor]]:
    """Return the result, and the blocks' T and coefficients for `backward`."""
    T = U.new_empty(_round_up(len(U), core.reflection_block), core.reflection_block)
    _call(core.reflection_couplings, U, T)
    y, c = _sweep(x, U, T, transpose)
    return y, (T, c)


def backward(
    gradient: Tensor, x: Tensor, U: Tensor, trace: list[Tensor], transpose: bool, needs_U: bool
) -> tuple[Tensor, Tensor | None]:
    T, c = trace
    g, e = _sweep(gradient, U, T, not transpose)
    if not needs_U:
        return g, None
    for_U = U.new_empty(U.shape)
    _call(core.reflection_gradient, U, transpose, x, g, c, e, for_U)
    return g, for_U


def _sweep(x: Tensor, U: Tensor, T: Tensor, transpose: bool) -> tuple[Tensor, Tensor]:
    y, c = x.new_empty(x.shape), x.new_empty(len(U), _round_up(len(x), core.reflection_unit))
    _call(core.reflection_sweep, U, transpose, T, x, y, c)
    return y, c


def _round_up(count: int, unit: int) -> int:
    return -(-count // unit) * unit


def _call(kernel: Callable[..., None], *arguments: Any) -> None:
    arrays = [a.contiguous().numpy(force=True) if isinstance(a, Tensor) else a for a in arguments]
    on_torch_threads(kernel, *arrays)
