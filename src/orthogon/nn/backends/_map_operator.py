"""The operator that applies a fixed map to real floats, with derivatives of any order."""

from typing import Any

from torch import Tensor

from orthogon.nn.backends import _modes
from orthogon.nn.backends._keys import PACKED, Key, resolve_key
from orthogon.nn.backends._nonlinearity import Feature
from orthogon.nn.backends._operators import Function, for_export, loop_over_batch, operator
from orthogon.nn.backends._precision import full_precision
from orthogon.nn.backends._tensors import cast, widened
from orthogon.nn.backends._torch_private import apply_function, reshape_result, tangents_enabled


def multiply(x: Tensor, key: Key, width: int, adjoint: bool = False) -> Tensor:
    """Compute `x @ M.T`, or `x @ M` if `adjoint`. The result has `width` columns."""
    mode = "adjoint" if adjoint else "forward"
    if _modes.is_exporting():
        traced: Tensor = _exported(x, *key, width, mode)
        return traced
    function = _MultiplyWithTangent if _modes.in_forward_mode() else _Apply
    result: Tensor = apply_function(function, x, *key, width, mode)
    return result


def features(x: Tensor, key: Key, feature: Feature) -> Tensor:
    """Compute random features. `key` identifies a `SamplerMap`, and `feature` is that map's."""
    result: Tensor
    if _modes.is_exporting():
        result = _exported(x, *key, feature.outputs, "features")
    elif _modes.in_forward_mode():
        wide = widened(x)
        result = cast(feature.values(wide, multiply(wide, key, feature.n_directions)), x.dtype)
    elif key.recipe == PACKED:
        result = _Apply.apply(x, *key, feature.outputs, "features")
    else:
        result = apply_function(_Features, x, *key, *feature)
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
    y = y.contiguous()
    return y if x.ndim == 2 else reshape_result(y, (*x.shape[:-1], width))


class _Apply(Function):
    """The operator in any mode. A feature's constants are read from the key as the program runs."""

    @staticmethod
    def forward(x: Tensor, recipe: str, number: Tensor, width: int, mode: str) -> Any:
        return _apply(x, recipe, number, width, mode)

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: Any) -> None:
        x, ctx.recipe, number, _, ctx.mode = inputs
        ctx.width = x.shape[-1]
        if ctx.mode == "features":
            ctx.save_for_backward(number, x, output)
        else:
            ctx.save_for_backward(number)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> Any:
        if ctx.mode == "features":
            number, x, values = ctx.saved_tensors
            result = _FeaturesBackward.apply(x, ctx.recipe, number, values, gradient)
        else:
            key = Key(ctx.recipe, ctx.saved_tensors[0])
            result = multiply(gradient, key, ctx.width, adjoint=ctx.mode == "forward")
        return result, None, None, None, None


class _MultiplyWithTangent(_Apply):
    """A class apart, because the compiler refuses a function that defines `jvp`."""

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: Any) -> None:
        _Apply.setup_context(ctx, inputs, output)
        ctx.outputs = inputs[3]
        ctx.save_for_forward(inputs[2])

    @staticmethod
    def jvp(ctx: Any, tangent: Tensor, *_: Any) -> Tensor:
        with tangents_enabled():
            key = Key(ctx.recipe, ctx.saved_tensors[0])
            return multiply(tangent, key, ctx.outputs, adjoint=ctx.mode == "adjoint")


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
        ctx.recipe = inputs[1]
        ctx.feature = inputs[3:]
        ctx.save_for_backward(inputs[0], inputs[2], output)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> Any:
        x, number, values = ctx.saved_tensors
        key = Key(ctx.recipe, number)
        feature = Feature(*ctx.feature)
        return _pull_back(x, key, feature, values, gradient), *[None] * 7


def _pull_back(x: Tensor, key: Key, feature: Feature, values: Tensor, gradient: Tensor) -> Tensor:
    dtype = x.dtype
    x = widened(x)
    if x.dtype != dtype:  # slopes would be coarse if taken from rounded values
        values = features(x, key, feature)
        gradient = widened(gradient)
    pulled = feature.pull_back(gradient, values, lambda: multiply(x, key, feature.n_directions))
    result = multiply(pulled, key, x.shape[-1], adjoint=True)
    if feature.kind == "softmax":
        result = result - x * (gradient * values).sum(-1, keepdim=True)
    return cast(result, dtype)


@operator(
    "features_backward(Tensor x, str recipe, Tensor number, Tensor values, Tensor gradient)"
    " -> Tensor",
    lambda x, *_: x.new_empty(x.shape),
)
def _features_backward(x: Tensor, recipe: str, number: Tensor, *rest: Tensor) -> Tensor:
    key = Key(recipe, number)
    return _pull_back(x, key, resolve_key(key, x.shape[-1]).feature, *rest).contiguous()


class _FeaturesBackward(Function):
    @staticmethod
    def forward(x: Tensor, recipe: str, number: Tensor, values: Tensor, gradient: Tensor) -> Any:
        return _features_backward(x, recipe, number, values, gradient)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> Any:
        raise RuntimeError(
            "Random features that are exported, compiled or stacked have only first derivatives, "
            "and this needs a second. Call the layer itself."
        )


_exported: Any = for_export(_apply, _Apply)
