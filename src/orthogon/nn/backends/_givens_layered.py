"""Trainable Givens rotations off the CPU, applied one layer of disjoint pairs at a time.

The rotations come in the order of `_plain.schedule`, and `sizes` counts those of each layer.
"""

from typing import Any

import torch
from torch import Tensor

from orthogon.nn.backends import _modes, _operators, _plain
from orthogon.nn.backends._givens_native import LAYER, new_gradients, new_output, split_sums
from orthogon.nn.backends._operators import Function, for_export, operator
from orthogon.nn.backends._tensors import cast
from orthogon.nn.backends._torch_private import reshape_result


def givens_layers(
    x: Tensor, pairs: Tensor, angles: Tensor, scale: Tensor, bias: Tensor, sizes: list[int]
) -> Tensor:
    """Rotate, scale and shift the rows of `x`, with Triton's kernels or in plain torch.

    The parameters are in the dtype to compute in, and `x` is in the dtype of the result.
    """
    fused = _operators.takes_triton(x) and _operators.takes_triton(angles)
    if not fused or _modes.needs_plain_torch():
        return in_torch(x, pairs, angles, scale, bias, sizes)
    forward = _exported if _modes.is_exporting() else _Fused.apply
    result: Tensor = forward(x, pairs, angles, scale, bias, sizes)
    return result


def in_torch(
    x: Tensor, pairs: Tensor, angles: Tensor, scale: Tensor, bias: Tensor, sizes: list[int]
) -> Tensor:
    padding = max(0, len(scale) - x.shape[-1])
    y = torch.nn.functional.pad(cast(x, angles.dtype), (0, padding))
    y = _plain.rotate(y, pairs, angles, sizes)
    return cast(y[..., : len(scale)] * scale + bias, x.dtype)


def _rows(x: Tensor) -> Tensor:
    return x.reshape(-1, x.shape[-1])


@operator(f"givens_layers({LAYER}, Tensor bias, int[] sizes) -> Tensor", new_output)
def _forward(x: Tensor, *layer: Any) -> Any:
    from orthogon.nn.backends._triton import _givens

    y = _givens.forward(_rows(x), *layer)
    return reshape_result(y, (*x.shape[:-1], y.shape[1]))


@operator(
    f"givens_layers_backward({LAYER}, Tensor gradient, int[] sizes) -> (Tensor, Tensor)",
    new_gradients,
)
def _backward(
    x: Tensor, pairs: Tensor, angles: Tensor, scale: Tensor, gradient: Tensor, sizes: list[int]
) -> tuple[Tensor, Tensor]:
    from orthogon.nn.backends._triton import _givens

    for_x, sums = _givens.backward(_rows(x), pairs, angles, scale, _rows(gradient), sizes)
    return for_x.view(x.shape), sums


class _Fused(Function):
    @staticmethod
    def forward(
        x: Tensor, pairs: Tensor, angles: Tensor, scale: Tensor, bias: Tensor, sizes: list[int]
    ) -> Any:
        return _forward(x, pairs, angles, scale, bias, sizes)

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: Any) -> None:
        ctx.save_for_backward(*inputs[:4])
        ctx.sizes = inputs[5]

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> Any:
        x, pairs, angles, scale = ctx.saved_tensors
        # A second derivative may follow, and only plain torch has one.
        if torch.is_grad_enabled() or _modes.in_forward_mode():

            def layer(x: Tensor, angles: Tensor, scale: Tensor, bias: Tensor) -> Tensor:
                return in_torch(x, pairs, angles, scale, bias, ctx.sizes)

            pull = torch.func.vjp(layer, x, angles, scale, torch.zeros_like(scale))[1]
            for_x, *for_parameters = pull(gradient)
        else:
            for_x, sums = _backward(x, pairs, angles, scale, gradient, ctx.sizes)
            for_parameters = list(split_sums(sums, angles, scale))
        return for_x, None, *for_parameters, None


_exported = for_export(_forward, _Fused)
