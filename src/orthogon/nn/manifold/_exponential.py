"""The matrix exponential, by the cheapest algorithm that torch can trace in the current mode.

`_chebyshev` serves a small batch and `_taylor` the whole matrix. Both choose their number of terms
from a norm, so under `torch.compile` they run inside an operator.
"""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from orthogon.nn.backends import _modes
from orthogon.nn.backends._operators import Function, for_export, operator
from orthogon.nn.backends._precision import full_precision
from orthogon.nn.backends._torch_private import in_func_transform
from orthogon.nn.manifold import _chebyshev, _onnx, _taylor


def exponential(A: Tensor, skew: bool = True) -> Tensor:
    """Compute exp(A), for an A that is skew-Hermitian, or at least has imaginary eigenvalues."""
    if _modes.is_exporting_to_onnx():
        return _onnx.exponential(A)
    if torch.compiler.is_compiling():
        if _modes.in_forward_mode():
            return torch.matrix_exp(A)
        times = _exported if _modes.is_exporting() else _Compiled.apply
        result: Tensor = times(_taylor.identity_like(A).expand_as(A), A, skew)
        return result
    try:
        float(A.detach()[(0,) * A.ndim].real)
    except RuntimeError:  # vmap over A itself, or the meta device: no norm can be read
        return torch.matrix_exp(A)
    return _taylor.exponential(A, skew)


def times_exponential(x: Tensor, A: Tensor) -> Tensor:
    """Compute x @ exp(A), for rows x and a skew-Hermitian A."""
    result: Tensor
    if _modes.in_forward_mode():
        result = x @ exponential(A)
    elif torch.compiler.is_compiling():
        result = _Compiled.apply(x, A, True)
    else:
        radius = None if in_func_transform() else _chebyshev.worthwhile_radius(x, A.detach())
        result = _Series.apply(x, A, radius) if radius else x @ exponential(A)
    return result


class _Series(torch.autograd.Function):
    apply: Callable[..., Any]

    @staticmethod
    def forward(ctx: Any, x: Tensor, A: Tensor, radius: float) -> Tensor:
        terms = _chebyshev.expand(x, A, radius)
        ctx.radius = terms.radius
        ctx.save_for_backward(x, A, terms.columns)
        return terms.result()

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> Any:
        x, A, columns = ctx.saved_tensors
        # The series branches on values and writes in place, which neither a second derivative nor
        # a batch of gradients allows. Those use the matrix instead.
        with full_precision(x):
            if _modes.needs_autograd(gradient):
                _, pull = torch.func.vjp(lambda x, A: x @ exponential(A), x, A)[:2]
                return *pull(gradient), None
            terms = _chebyshev.Terms(columns, ctx.radius)
            return *_chebyshev.pull_back(terms, A, gradient, ctx.needs_input_grad[1]), None


@operator("times_exp(Tensor x, Tensor A, bool skew) -> Tensor", lambda x, *_: x.new_empty(x.shape))
def _forward(x: Tensor, A: Tensor, skew: bool) -> Tensor:
    with full_precision(x):
        if skew and (radius := _chebyshev.worthwhile_radius(x, A)):
            return _chebyshev.expand(x, A, radius).result()
        return x @ _taylor.exponential(A, skew)


@operator(
    "times_exp_backward(Tensor x, Tensor A, bool skew, Tensor gradient) -> (Tensor, Tensor)",
    lambda x, A, *_: (x.new_empty(x.shape), A.new_empty(A.shape)),
)
def _backward(x: Tensor, A: Tensor, skew: bool, gradient: Tensor) -> Any:
    with full_precision(x):
        if skew and (radius := _chebyshev.worthwhile_radius(x, A)):
            return _chebyshev.pull_back(_chebyshev.expand(x, A, radius), A, gradient, True)
        adjoint, for_A = _taylor.derivative(A.mH, x.mH @ gradient)
        return gradient @ adjoint, for_A.clone(memory_format=torch.contiguous_format)


class _Compiled(Function):
    """The compiled route. The number of terms depends on values, so backward recomputes them."""

    @staticmethod
    def forward(x: Tensor, A: Tensor, skew: bool) -> Any:
        return _forward(x, A, skew)

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: Any) -> None:
        ctx.skew = inputs[2]
        ctx.save_for_backward(*inputs[:2])

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> Any:
        return *_Backward.apply(*ctx.saved_tensors, ctx.skew, gradient), None


class _Backward(Function):
    @staticmethod
    def forward(x: Tensor, A: Tensor, skew: bool, gradient: Tensor) -> Any:
        return _backward(x, A, skew, gradient)

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> Any:
        raise RuntimeError(
            "An exported or compiled exponential has only first derivatives, and this needs a "
            "second. Call the layer itself."
        )


_exported = for_export(_forward, _Compiled)
