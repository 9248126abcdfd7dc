"""How code that torch cannot trace joins its transforms.

An operator hides it from `torch.compile` and gives it a rule for `vmap`. Derivatives come from a
`Function` around the operator, because those of `register_autograd` fail under `torch.func.grad`.
"""

import inspect
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from orthogon._utils._runtime import PRECISIONS, core, triton_status

# The lower-level way to define operators, whose calls cost a fraction of `custom_op`'s.
_LIBRARY = torch.library.Library("orthogon", "DEF")

# The kind of device that gets Triton's kernels. Tests name the CPU, for its interpreter.
_TRITON_DEVICE = "cuda" if triton_status()[0] else None
_TRITON_DTYPES = (torch.float32, torch.float16, torch.bfloat16)


def operator(
    schema: str, shapes: Callable[..., Any], batching: Callable[..., Any] | None = None
) -> Callable[[Callable[..., Any]], Any]:
    """Make a function an operator, whose outputs are new and contiguous.

    `shapes` gives empty outputs for the same arguments. `batching` is the rule for `vmap`; by
    default the operator is called for each entry of the batch.
    """

    def define(function: Callable[..., Any]) -> Any:
        def on_torchs_threads(*arguments: Any) -> Any:
            if torch.is_grad_enabled():  # as in an exported program, which has no Function
                with torch.no_grad():
                    return on_torchs_threads(*arguments)
            before = core.swap_own_limit(torch.get_num_threads())
            try:
                return function(*arguments)
            finally:
                core.swap_own_limit(before)

        name = _LIBRARY.define(schema)
        _LIBRARY.impl(name, on_torchs_threads, "CompositeExplicitAutograd")
        defined = getattr(torch.ops.orthogon, name).default
        rule = batching or (lambda *arguments: one_by_one(defined, *arguments))
        torch.library.register_fake(defined, shapes, lib=_LIBRARY)
        torch.library.register_vmap(defined, rule, lib=_LIBRARY)
        return defined

    return define


def one_by_one(call: Any, info: Any, axes: tuple[int | None, ...], *arguments: Any) -> Any:
    results = [
        call(
            *(
                a.select(axis, i) if isinstance(axis, int) else a
                for a, axis in zip(arguments, axes, strict=True)
            )
        )
        for i in range(info.batch_size)
    ]
    if isinstance(results[0], Tensor):
        return torch.stack(results), 0
    return tuple(map(torch.stack, zip(*results, strict=True))), (0,) * len(results[0])


class Function(torch.autograd.Function):
    """One whose methods call only operators, so that its rule for `vmap` follows from theirs."""

    generate_vmap_rule = True
    apply: Callable[..., Any]

    def __init_subclass__(cls) -> None:
        # Each call inspects the signature, which otherwise takes longer than a small layer does.
        cls.forward.__signature__ = inspect.signature(cls.forward)  # type: ignore[attr-defined]

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: Any) -> None:
        """For one that has no derivative."""


def is_native(x: Tensor) -> bool:
    """Whether the core takes it. Other devices take Triton's kernels, or a path in plain torch."""
    return x.is_cpu


def takes_triton(x: Tensor) -> bool:
    return (
        _TRITON_DEVICE is not None and x.device.type == _TRITON_DEVICE and x.dtype in _TRITON_DTYPES
    )


def kernels(array: Any) -> Any:
    return PRECISIONS[array.dtype]
