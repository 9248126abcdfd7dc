"""The modes of torch in which a layer cannot take its usual route."""

import torch
from torch import Tensor

from orthogon.nn.backends._torch_private import has_storage
from orthogon.nn.backends._torch_private import in_forward_mode as in_forward_mode
from orthogon.nn.backends._torch_private import is_exporting as is_exporting


def is_exporting_to_onnx() -> bool:
    return is_exporting() and torch.onnx.is_in_onnx_export()


def needs_plain_torch() -> bool:
    """Whether to avoid this library's operators, which have no tangents and no ONNX form."""
    return in_forward_mode() or is_exporting_to_onnx()


def needs_autograd(gradient: Tensor) -> bool:
    """Whether a backward pass is differentiated or batched, and so may not write in place."""
    return torch.is_grad_enabled() or in_forward_mode() or not has_storage(gradient)
