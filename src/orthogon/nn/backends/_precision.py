"""Autocast and TF32: keep both out of the products that must be exact, and follow autocast's dtype.

Either would leave a matrix about 1e-3 from orthogonal.
"""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any

import torch
from torch import Tensor

from orthogon._utils._locks import ProcessSetting
from orthogon.nn.backends import _modes
from orthogon.nn.backends._tensors import cast, widened
from orthogon.nn.backends._torch_private import constant_when_compiled, matmul_precisions

# From torch 2.9, each backend has a setting of its own beside `set_float32_matmul_precision`.
_BACKENDS: tuple[Any, ...] = (
    (torch.backends.cuda.matmul, torch.backends.mkldnn.matmul)  # type: ignore[attr-defined]
    if hasattr(torch.backends, "fp32_precision")
    else ()
)


def as_autocast_gives(y: Tensor) -> Tensor:
    """Round a layer's output to the dtype that `nn.Linear` would return under autocast."""
    if y.is_cpu and not torch.is_autocast_enabled("cpu"):  # the usual case, in the fewest calls
        return y
    kind = y.device.type
    if _autocast_is_on(kind) and y.is_floating_point() and y.dtype != torch.float64:
        return cast(y, torch.get_autocast_dtype(kind))
    return y


def full_precision(x: Tensor) -> AbstractContextManager[Any]:
    """Suspend autocast and TF32. Traced code cannot suspend TF32, and needs `widened_for_map`."""
    kind = "cpu" if x.is_cpu else x.device.type
    context = torch.autocast(kind, enabled=False) if _autocast_is_on(kind) else nullcontext()
    if torch.compiler.is_compiling() or not (_SUSPENSION.holders or _products_are_coarse()):
        return context
    return _without_tf32(context)


def is_traced_coarsely() -> bool:
    """Whether the code that is being traced may run with TF32, as any exported program may."""
    return torch.compiler.is_compiling() and (_modes.is_exporting() or _products_are_coarse())


def widened_for_map(x: Tensor) -> Tensor:
    """Convert a parameter to a dtype in which its products are exact, inside `full_precision`."""
    if is_traced_coarsely() and not x.is_mps and not _modes.is_exporting_to_onnx():
        return cast(x, torch.promote_types(x.dtype, torch.float64))
    return widened(x)


def _autocast_is_on(kind: str) -> bool:
    return kind != "meta" and torch.is_autocast_enabled(kind)


@constant_when_compiled  # the compiler traces again if the setting changes
def _products_are_coarse() -> bool:
    if not _BACKENDS:
        return torch.get_float32_matmul_precision() != "highest"
    on_cuda, on_cpu = matmul_precisions()
    return on_cuda == "tf32" or on_cpu in ("tf32", "bf16")


@contextmanager
def _without_tf32(context: AbstractContextManager[Any]) -> Iterator[None]:
    with _SUSPENSION(), context:
        yield


@contextmanager
def _exact_products() -> Iterator[None]:
    settings = [backend.fp32_precision for backend in _BACKENDS]
    for backend in _BACKENDS:  # first, since torch refuses to read settings that disagree
        backend.fp32_precision = "ieee"
    overall = torch.get_float32_matmul_precision()
    torch.set_float32_matmul_precision("highest")
    try:
        yield
    finally:
        torch.set_float32_matmul_precision(overall)
        for backend, setting in zip(_BACKENDS, settings, strict=True):
            backend.fp32_precision = "none"  # a setting that was inherited stays inherited
            if backend.fp32_precision != setting:
                backend.fp32_precision = setting


_SUSPENSION = ProcessSetting(_exact_products)
