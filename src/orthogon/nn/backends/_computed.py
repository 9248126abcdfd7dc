"""A weight that is computed on every read, and so refuses a write that would be lost."""

import copy
import sys
from typing import Any

import torch
from torch import Tensor, nn

_OPERATORS = "add sub mul div truediv floordiv mod pow and or xor lshift rshift"
_WRITING_METHODS = {"__setitem__", *(f"__i{name}__" for name in _OPERATORS.split())}
_GET_BASE = vars(torch._C.TensorBase)["_base"].__get__
_HARMLESS = {"requires_grad_", "detach_", "share_memory_"}


def read_only(weight: Tensor) -> Tensor:
    """Mark a computed weight. A parameter takes writes, and a traced tensor stays as it is."""
    if torch.compiler.is_compiling() or type(weight) is not Tensor:
        return weight
    return weight.as_subclass(ComputedWeight) if torch._C._has_storage(weight) else weight


class ComputedWeight(Tensor):
    """A tensor that raises if it, its `data` or a view of it is written to.

    Autograd's own checks would not do: peft and `nn.init` write where those do not look.
    """

    # Hugging Face's models then leave the weight alone as they initialise each `nn.Linear`.
    _is_hf_initialized = True

    @classmethod
    def __torch_function__(cls, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if _holds_guarded(_written(func, args, kwargs)):
            raise RuntimeError(
                "This weight is computed from the layer's parameters on every read, so a change in "
                "place would be lost. Call orthogon.nn.bake(model) first to make orthogonal "
                "weights plain, or assign to one. For a Givens, Toeplitz or SVD layer, copy the "
                "weight into an nn.Linear. To change a copy, use weight.clone()."
            )
        with torch._C.DisableTorchFunctionSubclass():
            result = func(*args, **kwargs)
            if torch.compiler.is_compiling():
                _admit_to_compiled_code()
                return result
            # A marked `_base` would have a base of its own, and the compiler follows that chain.
            if not args or not _is_guarded(args[0]) or func == _GET_BASE:
                return result
            return _mark_views(result, args[0])

    def _plain(self) -> Tensor:
        with torch._C.DisableTorchFunctionSubclass():
            values = self.detach()
            if isinstance(self, nn.Parameter):
                return nn.Parameter(values, self.requires_grad)
            return values.requires_grad_(self.requires_grad)

    def __deepcopy__(self, memo: dict[int, Any]) -> Tensor:
        return copy.deepcopy(self._plain(), memo)

    def __reduce_ex__(self, protocol: Any) -> Any:
        return self._plain().__reduce_ex__(protocol)

    def __repr__(self) -> str:  # type: ignore[override]
        return repr(self.as_subclass(Tensor))

    def __format__(self, specification: str) -> str:
        return format(self.as_subclass(Tensor), specification)


def _admit_to_compiled_code() -> None:
    """Let a computed weight be an argument of a compiled function.

    On that function's first call, torch 2.13 checks its operators in a mode that refuses any
    subclass which is not on a list. This one has no dispatch of its own, so it is safe to list.
    """
    wrappers = sys.modules.get("torch._functorch._aot_autograd.runtime_wrappers")
    if ComputedWeight not in (listed := getattr(wrappers, "HANDLED_TYPES", (ComputedWeight,))):
        vars(wrappers)["HANDLED_TYPES"] = (*listed, ComputedWeight)


def _is_in_place(func: Any) -> bool:
    """Whether a function writes to its first argument, going by torch's naming conventions."""
    name = getattr(func, "__name__", "").partition(".")[0]
    if name == "__set__":
        return func.__self__ is Tensor.data
    underscored = name.endswith("_") and not name.endswith("__") and name not in _HARMLESS
    return underscored or name in _WRITING_METHODS


# The compiler then calls these instead of tracing them, as in `_precision`.
_admit_to_compiled_code._dynamo_marked_constant = True  # type: ignore[attr-defined]
_is_in_place._dynamo_marked_constant = True  # type: ignore[attr-defined]


def _written(func: Any, args: Any, kwargs: dict[str, Any]) -> Any:
    """Return the arguments that a call writes to."""
    if _is_in_place(func) or kwargs.get("inplace", False):
        return [args[:1], kwargs.get("tensor")]  # `nn.init` passes its target by keyword
    return kwargs.get("out")


def _is_guarded(value: object) -> bool:
    # `nn.Parameter(weight)` keeps the class, and is then a parameter in its own right.
    return isinstance(value, ComputedWeight) and not isinstance(value, nn.Parameter)


def _holds_guarded(values: Any) -> bool:
    """The compiler of torch 2.8 cannot trace a union of types here."""
    if isinstance(values, (list, tuple)):
        return any(_holds_guarded(value) for value in values)
    return _is_guarded(values)


def _mark_views(result: Any, weight: Tensor) -> Any:
    if type(result) is tuple:
        return tuple(_mark_views(part, weight) for part in result)
    if type(result) is Tensor and torch._C._has_storage(result):
        shared = result.untyped_storage() is weight.untyped_storage()
        return read_only(result) if shared else result
    return result
