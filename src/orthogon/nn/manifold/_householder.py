"""Products with W = Q[:, :k]·diag(signs), by the cheapest route that torch's mode allows.

`_reflections` defines Q, and serves complex or batched vectors, tracing, and any derivative beyond
the first. Otherwise `_sweep` or `_sweep_native` takes a small batch through the blocks, and
`_formed` makes W.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from orthogon.nn.backends import _modes
from orthogon.nn.backends._precision import full_precision
from orthogon.nn.backends._tensors import plus
from orthogon.nn.backends._torch_private import in_func_transform
from orthogon.nn.manifold import _formed, _reflections, _sweep, _sweep_native


def columns(U: Tensor, signs: Tensor) -> Tensor:
    """Compute W."""
    W: Tensor = _Columns.apply(U, signs) if _is_eager(U) else _plain_columns(U, signs)
    return W


def times(x: Tensor, U: Tensor, signs: Tensor, bias: Tensor | None, transpose: bool) -> Tensor:
    """Compute x @ W + bias or x @ W.T + bias, forming W only if that is cheaper."""
    k, n = U.shape
    y: Tensor = x
    if _forming_is_cheaper(x.shape[0], k, n):
        if k == n and not transpose and _is_eager(U):
            result: Tensor = _SquareLinear.apply(x, U, signs, bias)
            return result
        W = columns(U, signs)
        return nn.functional.linear(x, W if transpose else W.T, bias)
    if transpose:
        y = nn.functional.pad(x * signs, (0, n - k))
    y = _Sweep.apply(y, U, transpose) if _is_eager(U) else _plain_sweep(y, U, transpose)
    if transpose:
        return plus(y, bias)
    y = y if k == n else y[:, :k]
    return y * signs if bias is None else torch.addcmul(bias, y, signs)


def _forming_is_cheaper(n_rows: int, k: int, n: int) -> bool:
    """Compare the routes, forward and backward, in products of one row with U."""
    return 3 * n_rows + (4 if k == n else 7) * k <= 7.5 * n_rows


def _is_eager(U: Tensor) -> bool:
    """Whether the routes with a backward pass of their own can serve."""
    return not (
        torch.compiler.is_compiling()
        or U.ndim > 2
        or U.is_complex()
        or _modes.in_forward_mode()
        or in_func_transform()
    )


def _plain_columns(U: Tensor, signs: Tensor) -> Tensor:
    return _reflections.columns(U) * signs.unsqueeze(-2)


def _plain_sweep(x: Tensor, U: Tensor, transpose: bool) -> Tensor:
    return _reflections.reflect(x, U, transpose, _sweep.BLOCK)


def _pull_back(function: Callable[..., Tensor], gradient: Tensor, *inputs: Tensor) -> Any:
    return torch.func.vjp(function, *inputs)[1](gradient)


class _Sweep(torch.autograd.Function):
    apply: Callable[..., Any]

    @staticmethod
    def forward(ctx: Any, x: Tensor, U: Tensor, transpose: bool) -> Tensor:
        trace: tuple[Tensor | None, ...]
        ctx.transpose = transpose
        ctx.native = _sweep_native.serves(x) and _sweep_native.serves(U)
        if ctx.native:
            y, trace = _sweep_native.forward(x, U, transpose)
        else:
            y, trace = _sweep.forward(x, U, transpose, ctx.needs_input_grad[1])
        ctx.save_for_backward(x, U, *trace)
        return y

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> Any:
        x, U, *trace = ctx.saved_tensors
        with full_precision(x):
            if _modes.needs_autograd(gradient):
                plain = partial(_plain_sweep, transpose=ctx.transpose)
                return *_pull_back(plain, gradient, x, U), None
            if ctx.native:
                needs_U = ctx.needs_input_grad[1]
                return *_sweep_native.backward(gradient, x, U, trace, ctx.transpose, needs_U), None
            for_x, for_U = _sweep.backward(gradient, _sweep.Trace(*trace), ctx.transpose)
            return for_x, None if for_U is None else for_U[: len(U)], None


class _Columns(torch.autograd.Function):
    apply: Callable[..., Any]

    @staticmethod
    def forward(ctx: Any, U: Tensor, signs: Tensor) -> Tensor:
        W, C = _formed.forward(U, signs)
        ctx.save_for_backward(U, signs, W, C)
        return W

    @staticmethod
    def backward(ctx: Any, G: Tensor) -> Any:
        U, signs, W, C = ctx.saved_tensors
        with full_precision(U):
            if _modes.needs_autograd(G):
                return *_pull_back(partial(_plain_columns, signs=signs), G, U), None
            return _formed.backward(G, U, W, C), None


class _SquareLinear(torch.autograd.Function):
    """x @ W + bias. U's gradient needs G·Wᵀ for W's gradient G, and x's gradient gives it free."""

    apply: Callable[..., Any]

    @staticmethod
    def forward(ctx: Any, x: Tensor, U: Tensor, signs: Tensor, bias: Tensor | None) -> Tensor:
        W, C = _formed.forward(U, signs)
        ctx.save_for_backward(x, U, signs, W, C)
        return nn.functional.linear(x, W.T, bias)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> Any:
        x, U, signs, W, C = ctx.saved_tensors
        needs_x, needs_U, _, needs_bias = ctx.needs_input_grad
        for_x = for_U = None
        for_bias = gradient.sum(0) if needs_bias else None
        with full_precision(x):
            if _modes.needs_autograd(gradient):
                for_x, for_U = _pull_back(lambda x, U: x @ _plain_columns(U, signs), gradient, x, U)
            elif needs_x:
                for_x = gradient @ W.T
                for_U = _formed.backward_from_turn(x.T @ for_x, U, C) if needs_U else None
            elif needs_U:
                for_U = _formed.backward(x.T @ gradient, U, W, C)
        return for_x, for_U, None, for_bias
