"""The recurrence hₜ = f(W·hₜ₋₁ + T·xₜ, b), with an explicit backward pass through time.

Only the product with W depends on the previous step. Each other product is computed once, for all
steps together. Tensors are steps × batch × width. The core serves modReLU, and torch any other f.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor

from orthogon._utils._runtime import core
from orthogon.nn.backends import _modes, _operators
from orthogon.nn.backends._operators import Function, for_export, kernels, operator
from orthogon.nn.backends._precision import full_precision
from orthogon.nn.backends._torch_private import scan

# Up to this many inputs, the core's product fills the states faster than BLAS does.
_MAX_THIN_INPUTS = 64


_ACTIVATIONS: dict[str, Callable[[Tensor, Tensor], Tensor]] = {
    "modrelu": lambda z, bias: z.sign() * (z.abs() + bias).relu(),
    "tanh": lambda z, bias: (z + bias).tanh(),
    "relu": lambda z, bias: (z + bias).relu(),
    "identity": torch.add,
}

# The slope of each, from its value.
_SLOPES: dict[str, Callable[[Tensor], Any]] = {
    "modrelu": lambda h: h != 0,
    "tanh": lambda h: 1 - h.square(),
    "relu": lambda h: h > 0,
    "identity": lambda h: 1,
}


def recur(x: Tensor, T: Tensor, first: Tensor, W: Tensor, bias: Tensor, kind: str) -> Tensor:
    """Return every state after the initial one, `first`, for real tensors of one dtype."""
    if _modes.needs_plain_torch():
        return _in_torch(x @ T.T, first, W, bias, kind)
    forward = _exported if _modes.is_exporting() else _Recurrence.apply
    result: Tensor = forward(x, T, first, W, bias, kind)
    return result


def _in_torch(inputs: Tensor, state: Tensor, W: Tensor, bias: Tensor, kind: str) -> Tensor:
    activate = _ACTIVATIONS[kind]
    if _modes.is_exporting():

        def step(state: Tensor, z: Tensor, transposed: Tensor, bias: Tensor) -> list[Tensor]:
            state = activate(z + state @ transposed, bias)
            return [state, state.clone()]

        # A scan has no need of gradients here, and ONNX cannot export one that tracks them.
        operands = [tensor.detach().contiguous() for tensor in (state, inputs, W.T, bias)]
        result: Tensor = scan(step, *operands)
        return result
    states = []
    for z in inputs:
        state = activate(z + state @ W.T, bias)
        states.append(state)
    return torch.stack(states)


def _empty(like: Tensor, *shape: int) -> Tensor:
    if not _operators.is_native(like):
        return like.new_empty(shape)
    # NumPy asks for huge pages, which are several times faster to touch for the first time. It
    # aligns less strictly than torch, and BLAS may round differently at another alignment.
    size = math.prod(shape) * like.element_size()
    block = np.empty(size + 64, np.uint8)
    aligned = block[-block.ctypes.data % 64 :][:size]
    return torch.from_numpy(aligned.view(like.numpy().dtype).reshape(shape))


def new_states(x: Tensor, T: Tensor, *_: Any) -> Tensor:
    return x.new_empty(*x.shape[:2], T.shape[0])


def copy_states(states: Tensor) -> Tensor:
    return _empty(states, *states.shape).copy_(states)


def project_inputs(x: Tensor, T: Tensor) -> Tensor:
    """Compute T·xₜ for every step, in a new tensor that will hold the states."""
    states = _empty(x, *x.shape[:2], len(T))
    rows = x.flatten(0, 1)
    out = states.flatten(0, 1)
    if _operators.is_native(x) and T.shape[1] <= _MAX_THIN_INPUTS and len(rows) > len(T):
        values = out.numpy()
        directions = kernels(values).Matrix(T.shape[1], len(T), False)
        directions.set_columns(0, T.double().numpy())
        linear = core.Feature(core.FeatureKind.linear, len(T))
        directions.project(rows.numpy(), np.ones(len(T), values.dtype), linear, values)
    else:
        torch.mm(rows, T.T, out=out)
    return states


def input_gradients(ctx: Any, pulled: Tensor, x: Tensor, T: Tensor) -> tuple[Tensor | None, ...]:
    """Return the gradients for x and T, from `pulled`, the gradient for f's argument."""
    needs_x, needs_T = ctx.needs_input_grad[:2]
    with full_precision(x):
        return (
            pulled @ T if needs_x else None,
            # With few inputs, BLAS computes xᵀ·pulled several times faster than pulledᵀ·x.
            (x.flatten(0, 1).T @ pulled.flatten(0, 1)).T if needs_T else None,
        )


@operator(
    'recur(Tensor x, Tensor T, Tensor first, Tensor W, Tensor bias, str kind="modrelu") -> Tensor',
    new_states,
)
def _forward(
    x: Tensor, T: Tensor, first: Tensor, W: Tensor, bias: Tensor, kind: str = "modrelu"
) -> Tensor:
    with full_precision(x):
        states = project_inputs(x, T)
        if _operators.is_native(x) and kind == "modrelu":
            values = states.numpy()
            kernels(values).recur_forward(W.numpy(), first.numpy(), bias.numpy(), values)
            return states
        for state in states:
            first = state.copy_(_ACTIVATIONS[kind](state.addmm_(first, W.T), bias))
    return states


@operator(
    'recur_backward(Tensor gradient, Tensor states, Tensor W, str kind="modrelu")'
    " -> (Tensor, Tensor)",
    lambda gradient, states, W, *_: (states.new_empty(states.shape), W.new_empty(W.shape[0])),
)
def _backward(
    gradient: Tensor, states: Tensor, W: Tensor, kind: str = "modrelu"
) -> tuple[Tensor, Tensor]:
    """Return the gradients for f's argument at each step, and for its bias."""
    pulled = copy_states(gradient)
    later, for_bias = states.new_zeros(2, *states.shape[1:])
    if _operators.is_native(states) and kind == "modrelu":
        arrays = [tensor.numpy() for tensor in (W.T, later, states, pulled, for_bias)]
        kernels(arrays[0]).recur_backward(*arrays)
    else:
        with full_precision(states):
            for step in reversed(range(len(states))):
                later = pulled[step].addmm_(later, W).mul_(_SLOPES[kind](states[step]))
                for_bias.add_(later * states[step].sign() if kind == "modrelu" else later)
    return pulled, for_bias.sum(0)


class _Recurrence(Function):
    @staticmethod
    def forward(x: Tensor, T: Tensor, first: Tensor, W: Tensor, bias: Tensor, kind: str) -> Any:
        return _forward(x, T, first, W, bias, kind)

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: Any) -> None:
        ctx.kind = inputs[5]
        ctx.save_for_backward(*inputs[:4], output)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> Any:
        x, T, first, W, states = ctx.saved_tensors
        pulled, for_bias = _Backward.apply(gradient, states, W, ctx.kind)
        needs_first, needs_W = ctx.needs_input_grad[2:4]
        with full_precision(x):
            later = pulled[1:].flatten(0, 1).T
            return (
                *input_gradients(ctx, pulled, x, T),
                pulled[0] @ W if needs_first else None,
                pulled[0].T @ first + later @ states[:-1].flatten(0, 1) if needs_W else None,
                for_bias,
                None,
            )


_exported = for_export(_forward, _Recurrence)


class FinalBackward(Function):
    """Base class of the backward passes that cannot be differentiated again."""

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> Any:
        raise RuntimeError(
            "OrthogonalRNN has only first derivatives in reverse mode, and this needs a second. "
            "Use torch.func.hessian, or write the loop in plain torch with an OrthogonalLinear."
        )


class _Backward(FinalBackward):
    @staticmethod
    def forward(gradient: Tensor, states: Tensor, W: Tensor, kind: str) -> Any:
        return _backward(gradient, states, W, kind)
