"""Every private name of torch's that this library uses, each with the reason that it is needed.

Any release of torch may change these, so a test keeps them out of every other file. Where a call
is on a layer's path, torch's own function gets a second name, since a wrapper would cost a call.
"""

import sys
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import partial
from typing import Any, Self, TypeVar

import torch
from torch import Tensor, nn
from torch.autograd import forward_ad
from torch.utils._python_dispatch import _disable_current_modes

_Function = TypeVar("_Function", bound=Callable[..., Any])


# Autograd and torch.func

# Whether `vmap`, `grad` or another transform of `torch.func` is running. Nothing public tells.
in_func_transform = torch._C._are_functorch_transforms_active

# False for the wrappers that `torch.func` makes. The public ways to find that out raise an error.
has_storage = torch._C._has_storage

# A context in which tensors are made and sliced as if no transform were running. Otherwise they
# would be wrappers, which have no values to read and must not outlive the transform.
outside_func_transforms = torch._C._DisableFuncTorch


@contextmanager
def outside_tracing() -> Iterator[None]:
    """Also suspend the dispatch modes, which would turn a real tensor's values into fake ones."""
    with outside_func_transforms(), _disable_current_modes():
        yield


def in_forward_mode() -> bool:
    """Whether tensors may carry tangents, as under `jvp`, `jacfwd` and `hessian`.

    The public `unpack_dual` tells only of one tensor, and only at the innermost level.
    """
    return forward_ad._current_level >= 0


def tangents_enabled() -> AbstractContextManager[None]:
    """torch turns tangents off in a `jvp`, which would make `jacfwd` of `jacfwd` silently wrong."""
    return forward_ad._set_fwd_grad_enabled(True)


def apply_function(function: Any, x: Tensor, *rest: Any) -> Any:
    """`function.apply`, less its binding of defaults, which costs as much as a small layer."""
    if torch.compiler.is_compiling() or in_func_transform():
        return function.apply(x, *rest)
    engine: Any = super(torch.autograd.Function, function)
    return engine.apply(torch._C._functorch.unwrap_if_dead(x), *rest)


# Tensors and their subclasses

# As a subclass's `__torch_function__`, this makes every operation return a plain tensor, at no
# cost. `nn.Parameter` does the same.
PLAIN_TORCH_FUNCTION: Any = torch._C._disabled_torch_function_impl

# A context in which a subclass's `__torch_function__` can make the call without recursing. The
# public `super().__torch_function__` would give every result the subclass.
subclasses_disabled = torch._C.DisableTorchFunctionSubclass

# What `__torch_function__` is passed when the compiler asks for the tensor behind a view.
GET_VIEW_BASE = vars(torch._C.TensorBase)["_base"].__get__


def count_writes(x: Tensor) -> int:
    """Return autograd's count of writes in place, the only sign of one that needs no device read.

    An inference tensor keeps no count.
    """
    return 0 if x.is_inference() else x._version


def reshape_result(y: Tensor, shape: tuple[int, ...]) -> Tensor:
    """Reshape an operator's contiguous result, without a copy.

    `view` would mark it as a view, which autograd forbids the caller to change in place.
    """
    result: Tensor = torch.ops.aten._unsafe_view(y, shape)
    return result


def matmul_precisions() -> tuple[str, str]:
    """Return `fp32_precision` for CUDA and for oneDNN, from torch 2.9 on.

    The public attributes take microseconds to read.
    """
    read = torch._C._get_fp32_precision_getter
    return read("cuda", "matmul"), read("mkldnn", "matmul")


# The compiler and export


def is_exporting() -> bool:
    """Whether `torch.export` is tracing, on its own or for ONNX.

    Older compilers take `torch.compiler.is_exporting()` to be true under `torch.compile` too.
    """
    return torch.compiler._is_exporting_flag


def constant_when_compiled(function: _Function) -> _Function:
    """Make the compiler call the function while it traces, and keep the result.

    This is `torch.compiler.assume_constant_result`, without the seconds that its import takes.
    """
    function._dynamo_marked_constant = True  # type: ignore[attr-defined]
    return function


def admit_to_compiled_code(subclass: type[Tensor]) -> None:
    """Let a subclass that has no dispatch of its own be an argument of a compiled function.

    On that function's first call, torch 2.13 checks its operators in a mode that refuses any
    subclass which is not on a list.
    """
    wrappers = sys.modules.get("torch._functorch._aot_autograd.runtime_wrappers")
    listed = getattr(wrappers, "HANDLED_TYPES", None)
    if listed is not None and subclass not in listed:
        vars(wrappers)["HANDLED_TYPES"] = (*listed, subclass)


def scan(step: Callable[..., list[Tensor]], state: Tensor, inputs: Tensor, *fixed: Tensor) -> Any:
    """Stack the outputs of `state, output = step(state, input, *fixed)`, in an exported program.

    It takes any number of steps, where a loop would be unrolled. torch has no public scan.
    """
    from torch._higher_order_ops.scan import scan_op

    return scan_op(step, [state], [inputs], fixed)[1]


# Modules

# A list of the public classes would miss other libraries' layers, which extend these directly.
Convolution = nn.modules.conv._ConvNd
BatchOrInstanceNorm = nn.modules.batchnorm._NormBase
AnyDropout = nn.modules.dropout._DropoutNd

# The methods that initialise a module. `nn.MultiheadAttention` has only the second.
INITIALISERS = ("reset_parameters", "_reset_parameters")


def parameter_table(module: nn.Module) -> dict[str, Any]:
    """Return the module's own dict of parameters, to write to.

    `register_parameter` can only append, and runs whatever other libraries have hooked to it.
    """
    return module._parameters


def buffer_table(module: nn.Module) -> dict[str, Any]:
    """Return the module's own dict of buffers.

    Reading a buffer as an attribute is a slow search, and assigning one runs `__setattr__`.
    """
    return module._buffers


def set_unsaved_buffer(module: nn.Module, name: str, buffer: Tensor) -> None:
    """Set a buffer that the state dict leaves out.

    Libraries that build empty models replace `register_buffer`, to move every buffer to "meta".
    """
    module._buffers[name] = buffer
    module._non_persistent_buffers_set.add(name)


def replace_pickled_buffer(state: dict[str, Any], name: str, buffer: Tensor) -> None:
    """Replace a buffer in the result of `__getstate__`, which shares its dicts with the module."""
    state["_buffers"] = state["_buffers"] | {name: buffer}


def detach_pickled_rnn_weights(state: dict[str, Any]) -> None:
    """`nn.RNN` caches the weights that it read, with their graph, which cannot be copied."""
    if "_flat_weights" in state:
        state["_flat_weights"] = [
            weight if weight is None or weight.is_leaf else weight.detach()
            for weight in state["_flat_weights"]
        ]


class HookedModule(nn.Module):
    """A module whose class can act when it is converted, saved or loaded.

    `to`, `double` and `to_empty` have no public hook. Those of the state dict belong to an
    instance, so they would enter its pickle, and be missing from an older one.
    """

    def _convert_tensors(self, convert: Callable[[], object]) -> None:
        """Change the dtype or the device. An override acts before and after it calls this one."""
        convert()

    def _before_loading(self, state: dict[str, Any], prefix: str) -> None:
        """Prepare for the entries of `state` whose names start with `prefix`."""

    def _after_loading(self) -> None:
        """Follow the tensors that a state dict has filled."""

    def _after_saving(self, state: dict[str, Any], prefix: str, keep_vars: bool) -> None:
        """Amend the entries that this module has added to `state`."""

    def _apply(self, fn: Callable[[Tensor], Tensor], recurse: bool = True) -> Self:
        self._convert_tensors(partial(super()._apply, fn, recurse))
        return self

    def _load_from_state_dict(self, state: Any, prefix: str, *rest: Any) -> None:
        self._before_loading(state, prefix)
        super()._load_from_state_dict(state, prefix, *rest)
        self._after_loading()

    def _save_to_state_dict(self, destination: Any, prefix: str, keep_vars: bool) -> None:
        super()._save_to_state_dict(destination, prefix, keep_vars)
        self._after_saving(destination, prefix, keep_vars)


# The compiled module, through which a symbol of the libraries that it links to can be found.
EXTENSION_PATH: str = torch._C.__file__
