"""Buffers of integers that describe a layer, and so must never be averaged."""

from typing import Any

import torch
from numpy.typing import NDArray
from torch import Tensor

from orthogon.nn.backends._torch_private import PLAIN_TORCH_FUNCTION, has_storage, outside_tracing


class _Detached(Tensor):
    """What `detach` gives for an exact buffer. Other operations give plain tensors."""

    __torch_function__ = PLAIN_TORCH_FUNCTION

    def detach(self) -> Tensor:
        return super().detach().as_subclass(_Detached)

    def copy_(self, other: Tensor, non_blocking: bool = False) -> Tensor:
        if isinstance(other, Tensor) and other.is_floating_point() and not self.is_meta:
            if torch.allclose(other, self.to(other), rtol=1e-6, atol=0):
                return self
            if not torch.equal(other, other.round()):
                raise ValueError(
                    "A layer's pairs or its drawn map cannot take fractions, such as "
                    f"{other[other != other.round()][0]:g}. Average only copies of one model."
                )
        return super().copy_(other, non_blocking)

    def __deepcopy__(self, memo: dict[int, Any]) -> Tensor:
        return self.clone()

    def __reduce_ex__(self, protocol: Any) -> Any:
        return self.as_subclass(Tensor).__reduce_ex__(protocol)

    def __repr__(self) -> str:  # type: ignore[override]
        return repr(self.as_subclass(Tensor))


def exact(values: Tensor) -> Tensor:
    """Return the values as a buffer that an average with an equal buffer leaves as it is.

    `AveragedModel` averages in float32 and calls `buffer.detach().copy_`, which would truncate
    4.9999995 to 4. Only this one tensor's `detach` is replaced, since torch's compiler cannot run
    on a subclass. The replacement is left out of pickles and copies.
    """
    with torch.inference_mode(False):  # an inference tensor counts no versions
        buffer = values.clone() if values.is_inference() else values.as_subclass(Tensor).detach()
    vars(buffer).update(
        detach=lambda: Tensor.detach(buffer).as_subclass(_Detached),
        __getstate__=dict,
        __deepcopy__=lambda memo: buffer.clone(),
    )
    return buffer


def is_readable(buffer: Tensor) -> bool:
    """Whether a buffer has values, which it lacks while it is traced, batched or on "meta"."""
    return (
        not torch.compiler.is_compiling()
        and type(buffer) in (Tensor, _Detached)
        and has_storage(buffer)
        and not buffer.is_meta
    )


def read(buffer: Tensor) -> NDArray[Any]:
    """Return a readable buffer's values, even inside `torch.func`. On the CPU they are a view."""
    with outside_tracing():
        return buffer.cpu().numpy()
