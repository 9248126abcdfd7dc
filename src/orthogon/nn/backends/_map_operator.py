"""The operator that applies a fixed map to real floats, with derivatives of any order."""

from typing import Any

import torch
from torch import Tensor

from orthogon.nn.backends._keys import Key, resolve_key
from orthogon.nn.backends._nonlinearity import Feature
from orthogon.nn.backends._operators import Function, loop_over_batch, operator
from orthogon.nn.backends._tensors import cast, full_precision, widened


def multiply(x: Tensor, key: Key, width: int, adjoint: bool = False) -> Tensor:
    """Compute `x @ M.T`, or `x @ M` if `adjoint`. The result has `width` columns."""
    result: Tensor = _Multiply.apply(x, *key, width, adjoint)
    return result


def features(x: Tensor, key: Key, feature: Feature) -> Tensor:
    """Compute random features. `key` identifies a `SamplerMap`, and `feature` is that map's."""
    result: Tensor = _Features.apply(x, *key, *feature)
    return result


def _shape(x: Tensor, recipe: str, number: Tensor, width: int, mode: str) -> Tensor:
    return x.new_empty(*x.shape[:-1], width)


def _batch(info: Any, axes: tuple[int | None, ...], x: Tensor, *rest: Any) -> Any:
    if axes[0] is None or axes[2] is not None:  # each entry has a seed of its own
        return loop_over_batch(_apply, info, axes, x, *rest)
    return _apply(x.movedim(axes[0], 0), *rest), 0


@operator(
    "map(Tensor x, str recipe, Tensor number, SymInt width, str mode) -> Tensor", _shape, _batch
)
def _apply(x: Tensor, recipe: str, number: Tensor, width: int, mode: str) -> Tensor:
    target = resolve_key(Key(recipe, number), width if mode == "adjoint" else x.shape[-1])
    with full_precision(x):
        y: Tensor = target.apply(x.detach().reshape(-1, x.shape[-1]), mode)
    # The result must not be a view, because the caller may change it in place.
    y = y.contiguous()
    return y if x.ndim == 2 else torch.ops.aten._unsafe_view(y, (*x.shape[:-1], width))


class _Multiply(Function):
    @staticmethod
    def forward(x: Tensor, recipe: str, number: Tensor, width: int, adjoint: bool) -> Any:
        return _apply(x, recipe, number, width, "adjoint" if adjoint else "forward")

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: Any) -> None:
        x, ctx.recipe, number, _, ctx.adjoint = inputs
        ctx.width = x.shape[-1]
        ctx.save_for_backward(number)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> Any:
        key = Key(ctx.recipe, ctx.saved_tensors[0])
        return multiply(gradient, key, ctx.width, not ctx.adjoint), None, None, None, None


class _Features(Function):
    @staticmethod
    def forward(
        x: Tensor,
        recipe: str,
        number: Tensor,
        kind: str,
        outputs: int,
        scale: float,
        amplitude: float,
        phase: float,
    ) -> Any:
        return _apply(x, recipe, number, outputs, "features")

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: Any) -> None:
        ctx.recipe, ctx.feature = inputs[1], inputs[3:]
        ctx.save_for_backward(inputs[0], inputs[2], output)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> Any:
        x, number, values = ctx.saved_tensors
        key, feature, dtype = Key(ctx.recipe, number), Feature(*ctx.feature), x.dtype
        if (x := widened(x)).dtype != dtype:  # slopes would be coarse if taken from rounded values
            values, gradient = features(x, key, feature), widened(gradient)
        pulled = feature.pull_back(gradient, values, lambda: multiply(x, key, feature.n_directions))
        result = multiply(pulled, key, x.shape[-1], adjoint=True)
        if feature.kind == "softmax":
            result = result - x * (gradient * values).sum(-1, keepdim=True)
        return cast(result, dtype), *[None] * 7
