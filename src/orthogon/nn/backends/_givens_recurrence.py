"""The recurrence of `_recurrence` for a W made of Givens rotations, without forming W."""

from typing import Any

from torch import Tensor

from orthogon.nn.backends import _modes, _operators
from orthogon.nn.backends._operators import Function, kernels, operator
from orthogon.nn.backends._recurrence import (
    FinalBackward,
    copy_states,
    input_gradients,
    new_states,
    project_inputs,
)

# The core rotates a tile of 16 sequences at a time, however small the batch. If the tile's real
# sequences have fewer than `_MIN_UNITS` units in all, a product with the matrix is faster.
_TILE, _MIN_UNITS = 16, 256


def rotations_are_faster(first: Tensor) -> bool:
    """Whether to apply the rotations rather than their matrix, for this initial state."""
    if _modes.is_exporting() or _modes.in_forward_mode():  # a program must serve any batch
        return False
    batch, width = first.shape
    return _operators.is_native(first) and min(batch, _TILE) * width >= _MIN_UNITS


def recur_givens(
    x: Tensor, T: Tensor, first: Tensor, pairs: Tensor, angles: Tensor, bias: Tensor
) -> Tensor:
    """Return every state after the initial state `first`, for real CPU tensors of one dtype."""
    result: Tensor = _Recurrence.apply(x, T, first, pairs, angles, bias)
    return result


@operator(
    "turn(Tensor x, Tensor T, Tensor first, Tensor pairs, Tensor angles, Tensor bias) -> Tensor",
    new_states,
)
def _forward(
    x: Tensor, T: Tensor, first: Tensor, pairs: Tensor, angles: Tensor, bias: Tensor
) -> Tensor:
    states = project_inputs(x, T)
    arrays = [t.numpy() for t in (pairs, angles, first, bias, states, first.new_empty(first.shape))]
    kernels(arrays[-1]).turn_forward(*arrays)
    return states


@operator(
    "turn_backward(Tensor gradient, Tensor states, Tensor first, Tensor pairs, Tensor angles)"
    " -> (Tensor, Tensor, Tensor, Tensor)",
    lambda _, states, first, pairs, angles: tuple(
        first.new_empty(shape)
        for shape in (states.shape, first.shape, angles.shape, first.shape[1:])
    ),
)
def _backward(
    gradient: Tensor, states: Tensor, first: Tensor, pairs: Tensor, angles: Tensor
) -> tuple[Tensor, ...]:
    """Return the gradients for modReLU's argument, the initial state, the angles and the bias."""
    pulled = copy_states(gradient)
    for_bias, for_first = first.new_zeros(first.shape), first.new_zeros(first.shape)
    sums = angles.new_empty(len(angles) + 2 * first.shape[1])
    tensors = pairs, angles, first, states, pulled, for_bias, for_first, sums
    kernels(sums.numpy()).turn_backward(*[tensor.numpy() for tensor in tensors])
    return pulled, for_first, sums[: len(angles)].clone(), for_bias.sum(0)


class _Recurrence(Function):
    @staticmethod
    def forward(
        x: Tensor, T: Tensor, first: Tensor, pairs: Tensor, angles: Tensor, bias: Tensor
    ) -> Any:
        return _forward(x, T, first, pairs, angles, bias)

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: Any) -> None:
        ctx.save_for_backward(*inputs[:5], output)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> Any:
        x, T, *rest, states = ctx.saved_tensors
        pulled, for_first, for_angles, for_bias = _Backward.apply(gradient, states, *rest)
        return *input_gradients(ctx, pulled, x, T), for_first, None, for_angles, for_bias


class _Backward(FinalBackward):
    @staticmethod
    def forward(
        gradient: Tensor, states: Tensor, first: Tensor, pairs: Tensor, angles: Tensor
    ) -> Any:
        return _backward(gradient, states, first, pairs, angles)
