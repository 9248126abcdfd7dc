"""The modes of torch in which a layer cannot take its usual route."""

import torch
from torch.autograd import forward_ad


def in_forward_mode() -> bool:
    """Whether tensors may carry tangents, as under `jvp`, `jacfwd` and `hessian`."""
    return forward_ad._current_level >= 0


def is_exporting() -> bool:
    """Whether `torch.export` is tracing, on its own or for ONNX."""
    # Older compilers take `torch.compiler.is_exporting()` to be true under `torch.compile` too.
    return torch.compiler._is_exporting_flag


def is_exporting_to_onnx() -> bool:
    return is_exporting() and torch.onnx.is_in_onnx_export()


def needs_plain_torch() -> bool:
    """Whether to avoid this library's operators, which have no tangents and no ONNX form."""
    return in_forward_mode() or is_exporting_to_onnx()
