"""Shape checks and dtype rules for input tensors."""

import torch
from torch import Tensor


def check_tensor(name: str, x: object, width: int | None = None) -> None:
    if isinstance(x, torch.fx.Proxy):  # as when `zas_` traces a model
        return
    if not isinstance(x, Tensor):
        raise TypeError(f"{name} must be a tensor, got a {type(x).__name__}. Use torch.as_tensor.")
    if x.ndim == 0 or (width is not None and x.shape[-1] != width):
        wanted = "at least one axis" if width is None else f"a last axis of length {width}"
        raise ValueError(f"{name} must have {wanted}, got shape {tuple(x.shape)}.")


def real_dtypes(*tensors: Tensor) -> tuple[torch.dtype, torch.dtype]:
    """Return the dtype to compute in, set by all tensors, and the result's, set by the first."""
    working = torch.float32
    for x in tensors:
        if x.is_complex():
            raise TypeError(f"Expected real numbers, got dtype {x.dtype}. Use torch.view_as_real.")
        if x.dtype == torch.float64 or not x.is_floating_point():
            working = torch.float64
    return working, tensors[0].dtype if tensors[0].is_floating_point() else torch.float64


def cast(x: Tensor, dtype: torch.dtype) -> Tensor:
    """Return `x.to(dtype)`, skipping the call and its microseconds if the dtype already matches."""
    return x if x.dtype == dtype else x.to(dtype)


def widened(x: Tensor) -> Tensor:
    """Convert half precision to float32, and leave other floating dtypes as they are."""
    return cast(x, torch.promote_types(x.dtype, torch.float32))


def plus(x: Tensor, bias: Tensor | None) -> Tensor:
    return x if bias is None else x + bias
