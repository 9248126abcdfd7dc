"""A weight that is computed on every read, and so refuses a write that would be lost."""

import copy
from typing import Any

import torch
from torch import Tensor, nn

from orthogon.nn.backends._torch_private import (
    GET_VIEW_BASE,
    admit_to_compiled_code,
    constant_when_compiled,
    has_storage,
    subclasses_disabled,
)

_OPERATORS = "add sub mul div truediv floordiv mod pow and or xor lshift rshift"
_WRITING_METHODS = {"__setitem__", *(f"__i{name}__" for name in _OPERATORS.split())}
_HARMLESS = {"requires_grad_", "detach_", "share_memory_"}


def read_only(weight: Tensor) -> Tensor:
    """Mark a computed weight. A parameter takes writes, and a traced tensor stays as it is."""
    if torch.compiler.is_compiling() or type(weight) is not Tensor:
        return weight
    return weight.as_subclass(ComputedWeight) if has_storage(weight) else weight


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
        with subclasses_disabled():
            result = func(*args, **kwargs)
            if torch.compiler.is_compiling():
                _admit_computed_weights()
                return result
            # A marked base would have a base of its own, and the compiler follows that chain.
            if not args or not _is_guarded(args[0]) or func == GET_VIEW_BASE:
                return result
            return _mark_views(result, args[0])

    def _plain(self) -> Tensor:
        with subclasses_disabled():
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


@constant_when_compiled
def _admit_computed_weights() -> None:
    admit_to_compiled_code(ComputedWeight)


@constant_when_compiled
def _is_in_place(func: Any) -> bool:
    """Whether a function writes to its first argument, going by torch's naming conventions."""
    name = getattr(func, "__name__", "").partition(".")[0]
    if name == "__set__":
        return func.__self__ is Tensor.data
    underscored = name.endswith("_") and not name.endswith("__") and name not in _HARMLESS
    return underscored or name in _WRITING_METHODS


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
    if type(result) is Tensor and has_storage(result):
        shared = result.untyped_storage() is weight.untyped_storage()
        return read_only(result) if shared else result
    return result
