"""Define torch operators around code that torch cannot trace, and choose a tensor's backend.

An operator hides that code from `torch.compile` and gives it a rule for `vmap`. Derivatives come
from a `Function` around the operator, because those of `register_autograd` fail under
`torch.func.grad`. Exported programs name the operators, so a schema can only gain arguments that
have defaults.
"""

import inspect
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from orthogon._utils._runtime import PRECISIONS, triton_status
from orthogon.nn.backends import _modes
from orthogon.nn.backends._threads import on_torch_threads

# An operator defined through a Library costs a fraction of a `custom_op` to call.
_LIBRARY = torch.library.Library("orthogon", "DEF")
_SCHEMAS: dict[Any, str] = {}  # by operator

# The device type that gets Triton's kernels. Tests set it to "cpu", to use Triton's interpreter.
_TRITON_DEVICE = "cuda" if triton_status()[0] else None
_TRITON_DTYPES = (torch.float32, torch.float16, torch.bfloat16)


def operator(
    schema: str, shapes: Callable[..., Any], batching: Callable[..., Any] | None = None
) -> Callable[[Callable[..., Any]], Any]:
    """Register the decorated function as an operator. Its outputs must be new and contiguous.

    `shapes` returns empty outputs for the same arguments. `batching` is the rule for `vmap`; by
    default the operator is called for each entry of the batch.
    """

    def define(function: Callable[..., Any]) -> Any:
        def with_torch_threads(*arguments: Any) -> Any:
            if torch.is_grad_enabled():
                with torch.no_grad():
                    return with_torch_threads(*arguments)
            return on_torch_threads(function, *arguments)

        name = _LIBRARY.define(schema)
        _LIBRARY.impl(name, with_torch_threads, "CompositeExplicitAutograd")
        defined = getattr(torch.ops.orthogon, name).default
        _SCHEMAS[defined] = schema
        rule = batching or (lambda *arguments: loop_over_batch(defined, *arguments))
        torch.library.register_fake(defined, shapes, lib=_LIBRARY)
        torch.library.register_vmap(defined, rule, lib=_LIBRARY)
        return defined

    return define


def for_export(defined: Any, function: Any) -> Any:
    """Return a twin of an operator, with the derivatives of a `Function` that wraps it.

    `torch.export` records the operator and drops the function. The operator itself goes without
    registered derivatives, because they would add a Python kernel to every eager call.
    """

    def call(*arguments: Any) -> Any:
        if _modes.in_forward_mode():
            raise RuntimeError(
                "An exported program has no forward-mode derivatives. Use reverse mode, or the "
                "module that was exported."
            )
        return defined(*arguments)

    name = _LIBRARY.define(_SCHEMAS[defined].replace("(", "_exported(", 1))
    _LIBRARY.impl(name, call, "CompositeExplicitAutograd")
    twin = getattr(torch.ops.orthogon, name).default
    torch.library.register_fake(twin, call, lib=_LIBRARY)
    torch.library.register_autograd(
        twin, function.backward, setup_context=function.setup_context, lib=_LIBRARY
    )
    return twin


def loop_over_batch(call: Any, info: Any, axes: tuple[int | None, ...], *arguments: Any) -> Any:
    """The default rule for `vmap`: call the operator on each entry, and stack the results."""
    results = []
    for index in range(info.batch_size):
        entry = [
            argument.select(axis, index) if isinstance(axis, int) else argument
            for argument, axis in zip(arguments, axes, strict=True)
        ]
        results.append(call(*entry))
    if isinstance(results[0], Tensor):
        return torch.stack(results), 0
    return tuple(map(torch.stack, zip(*results, strict=True))), (0,) * len(results[0])


class Function(torch.autograd.Function):
    """An autograd function that calls only operators, so torch can derive its rule for `vmap`."""

    generate_vmap_rule = True
    apply: Callable[..., Any]

    def __init_subclass__(cls) -> None:
        # torch inspects the signature on every call. Uncached, that is slower than a small layer.
        cls.forward.__signature__ = inspect.signature(cls.forward)  # type: ignore[attr-defined]

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: Any) -> None:
        """Save nothing, which suits a subclass that has no derivative."""


def is_native(x: Tensor) -> bool:
    """Whether the native core computes on `x`. If not, Triton's kernels or plain torch do."""
    return x.is_cpu


def takes_triton(x: Tensor) -> bool:
    """Whether Triton's kernels are turned on, and support the device and dtype of `x`."""
    return (
        _TRITON_DEVICE is not None and x.device.type == _TRITON_DEVICE and x.dtype in _TRITON_DTYPES
    )


def kernels(array: Any) -> Any:
    """Return the core's kernels for the dtype of a NumPy array."""
    return PRECISIONS[array.dtype]
