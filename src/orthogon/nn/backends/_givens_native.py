"""Trainable Givens rotations in the native core, with their first and second derivatives.

The gradients of the parameters are packed in one vector: the angles', the scale's, then the bias's.
"""

from typing import Any

import torch
from numpy.typing import NDArray
from torch import Tensor

from orthogon.nn.backends import _modes
from orthogon.nn.backends._operators import Function, for_export, kernels, operator
from orthogon.nn.backends._torch_private import apply_function


def givens_layer(x: Tensor, pairs: Tensor, angles: Tensor, scale: Tensor, bias: Tensor) -> Tensor:
    """Rotate, scale and shift the rows of `x`, padded or cropped to the length of `scale`.

    All tensors are on the CPU, and the floating ones share a dtype.
    """
    if _modes.is_exporting():
        result: Tensor = _exported(x, pairs, angles, scale, bias)
    elif torch.is_grad_enabled():
        result = apply_function(_Layer, x, pairs, angles, scale, bias)
    else:
        result = _forward(x, pairs, angles, scale, bias)
    return result


def _rows(tensor: Tensor) -> NDArray[Any]:
    array = tensor.numpy()
    return array if array.ndim == 2 else array.reshape(-1, array.shape[-1])


def new_output(x: Tensor, pairs: Tensor, angles: Tensor, scale: Tensor, *_: Any) -> Tensor:
    return x.new_empty(x.shape[:-1] + scale.shape)


def new_gradients(x: Tensor, pairs: Tensor, angles: Tensor, scale: Tensor, *_: Any) -> Any:
    return x.new_empty(x.shape), x.new_empty(angles.numel() + 2 * scale.numel())


LAYER = "Tensor x, Tensor pairs, Tensor angles, Tensor scale"


@operator(f"givens({LAYER}, Tensor bias) -> Tensor", new_output)
def _forward(x: Tensor, *layer: Tensor) -> Tensor:
    y = new_output(x, *layer)
    rows = _rows(x)
    kernels(rows).givens_forward(rows, *[tensor.numpy() for tensor in layer], _rows(y))
    return y


@operator(f"givens_backward({LAYER}, Tensor gradient) -> (Tensor, Tensor)", new_gradients)
def _backward(x: Tensor, pairs: Tensor, angles: Tensor, scale: Tensor, gradient: Tensor) -> Any:
    for_x, sums = new_gradients(x, pairs, angles, scale)
    rows = _rows(x)
    layer = pairs.numpy(), angles.numpy(), scale.numpy()
    kernels(rows).givens_backward(rows, *layer, _rows(gradient), _rows(for_x), sums.numpy())
    return for_x, sums


@operator(
    f"givens_second({LAYER}, Tensor gradient, Tensor x_dot, Tensor dots)"
    " -> (Tensor, Tensor, Tensor)",
    lambda *tensors: (*new_gradients(*tensors), new_output(*tensors)),
)
def _second(*tensors: Tensor) -> tuple[Tensor, ...]:
    x, *layer, gradient, x_dot, dots = tensors
    for_x, sums = new_gradients(*tensors)
    y = new_output(*tensors)
    rows = _rows(x)
    inputs = rows, *[t.numpy() for t in layer], _rows(gradient), _rows(x_dot), dots.numpy()
    kernels(rows).givens_second(*inputs, _rows(for_x), sums.numpy(), _rows(y))
    return for_x, sums, y


def split_sums(sums: Tensor, angles: Tensor, scale: Tensor) -> tuple[Tensor, ...]:
    """Unpack the gradients of the angles, the scale and the bias."""
    width = scale.numel()
    return sums.split_with_sizes([angles.numel(), width, width])


class _Layer(Function):
    @staticmethod
    def forward(x: Tensor, pairs: Tensor, angles: Tensor, scale: Tensor, bias: Tensor) -> Any:
        return _forward(x, pairs, angles, scale, bias)

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: Any) -> None:
        ctx.save_for_backward(*inputs[:4])

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> Any:
        x, pairs, angles, scale = ctx.saved_tensors
        # The bare operator would drop a tangent of the gradient, where the function refuses it.
        tracked = torch.is_grad_enabled() or _modes.in_forward_mode()
        backward = _Backward.apply if tracked else _backward
        for_x, sums = backward(x, pairs, angles, scale, gradient)
        return for_x, None, *split_sums(sums, angles, scale)


_exported = for_export(_forward, _Layer)


class _Backward(Function):
    """The backward pass, as a function that can itself be differentiated.

    Its outputs are the gradient of ⟨gradient, layer⟩, whose Hessian is symmetric. So its
    vector–Jacobian product equals its Jacobian–vector product, which is what the core computes.
    """

    @staticmethod
    def forward(x: Tensor, pairs: Tensor, angles: Tensor, scale: Tensor, gradient: Tensor) -> Any:
        return _backward(x, pairs, angles, scale, gradient)

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: Any) -> None:
        ctx.save_for_backward(*inputs)

    @staticmethod
    def backward(ctx: Any, x_dot: Tensor, dots: Tensor) -> Any:
        saved = ctx.saved_tensors
        for_x, sums, for_gradient = _Second.apply(*saved, x_dot, dots)
        for_angles, for_scale, _ = split_sums(sums, *saved[2:4])
        return for_x, None, for_angles, for_scale, for_gradient


class _Second(Function):
    @staticmethod
    def forward(*tensors: Tensor) -> Any:
        return _second(*tensors)

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> Any:
        raise RuntimeError(
            "Learnt rotations have first and second derivatives, and this needs a third. "
            "For a Hessian-vector product, use torch.autograd.functional.vhp and not hvp."
        )
