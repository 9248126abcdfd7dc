"""Learnt rotations in the core, with their first and second derivatives.

Gradients for the parameters travel as one vector: the angles', the scale's, and the bias's.
"""

from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from orthogon.nn._operators import Function, kernels, operator


def givens_layer(x: Tensor, pairs: Tensor, angles: Tensor, scale: Tensor, bias: Tensor) -> Tensor:
    """For CPU tensors of one dtype. Rows are padded or cropped to the length of `scale`."""
    forward = _Layer.apply if torch.is_grad_enabled() else _forward
    result: Tensor = forward(x, pairs, angles, scale, bias)
    return result


def _rows(array: NDArray[Any]) -> NDArray[Any]:
    return array if array.ndim == 2 else array.reshape(-1, array.shape[-1])


def _output_shape(x: Tensor, pairs: Tensor, angles: Tensor, scale: Tensor, *_: Tensor) -> Tensor:
    return x.new_empty(*x.shape[:-1], len(scale))


def _gradient_shapes(x: Tensor, pairs: Tensor, angles: Tensor, scale: Tensor, *_: Tensor) -> Any:
    return x.new_empty(x.shape), x.new_empty(len(angles) + 2 * len(scale))


_LAYER = "Tensor x, Tensor pairs, Tensor angles, Tensor scale"


@operator(f"givens({_LAYER}, Tensor bias) -> Tensor", _output_shape)
def _forward(*tensors: Tensor) -> Tensor:
    x, pairs, angles, scale, bias = [tensor.numpy() for tensor in tensors]
    y = np.empty((*x.shape[:-1], len(scale)), x.dtype)
    kernels(x).givens_forward(_rows(x), pairs, angles, scale, bias, _rows(y))
    return torch.from_numpy(y)


@operator(f"givens_backward({_LAYER}, Tensor gradient) -> (Tensor, Tensor)", _gradient_shapes)
def _backward(*tensors: Tensor) -> tuple[Tensor, Tensor]:
    x, pairs, angles, scale, gradient = [tensor.numpy() for tensor in tensors]
    for_x, sums = np.empty(x.shape, x.dtype), np.empty(len(angles) + 2 * len(scale), x.dtype)
    kernels(x).givens_backward(_rows(x), pairs, angles, scale, _rows(gradient), _rows(for_x), sums)
    return torch.from_numpy(for_x), torch.from_numpy(sums)


@operator(
    f"givens_second({_LAYER}, Tensor gradient, Tensor x_dot, Tensor dots)"
    " -> (Tensor, Tensor, Tensor)",
    lambda *tensors: (*_gradient_shapes(*tensors), _output_shape(*tensors)),
)
def _second(*tensors: Tensor) -> tuple[Tensor, ...]:
    x, pairs, angles, scale, gradient, x_dot, dots = [tensor.numpy() for tensor in tensors]
    for_x, sums, y = (np.empty(like.shape, x.dtype) for like in (x, dots, gradient))
    inputs = _rows(x), pairs, angles, scale, _rows(gradient), _rows(x_dot), dots
    kernels(x).givens_second(*inputs, _rows(for_x), sums, _rows(y))
    return tuple(map(torch.from_numpy, (for_x, sums, y)))


def _split(sums: Tensor, angles: Tensor, scale: Tensor) -> tuple[Tensor, ...]:
    return sums.split_with_sizes([angles.shape[0], scale.shape[0], scale.shape[0]])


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
        backward = _Backward.apply if torch.is_grad_enabled() else _backward
        for_x, sums = backward(x, pairs, angles, scale, gradient)
        return for_x, None, *_split(sums, angles, scale)


class _Backward(Function):
    """Its outputs are the gradient of ⟨gradient, layer⟩, whose Hessian is symmetric.

    So pulling vectors back through it is the same as pushing them forward, as the core does.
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
        return for_x, None, *_split(sums, *saved[2:4])[:2], for_gradient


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
