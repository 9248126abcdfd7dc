"""Differentiable sorting along the last axis."""

import numpy as np
import torch
from torch import Tensor

from orthogon._utils._threads import thread_map
from orthogon.nn.backends import _operators

# About this many values make one task for a thread.
_VALUES_PER_TASK = 2**16


@_operators.operator(
    "argsort(Tensor x) -> Tensor",
    lambda x: x.new_empty(x.shape, dtype=torch.int64),
    lambda info, axes, x: (torch.ops.orthogon.argsort(x.movedim(axes[0], 0)), 0),
)
def _argsort(x: Tensor) -> Tensor:
    """Argsort the last axis. The CPU uses NumPy, whose sort is vectorised where torch's is not."""
    if not _operators.is_native(x):
        return x.argsort(-1).contiguous()
    rows = x.contiguous().numpy().reshape(-1, x.shape[-1])
    parts = np.array_split(rows, min(len(rows), 1 + rows.size // _VALUES_PER_TASK))
    return torch.from_numpy(np.concatenate(thread_map(np.argsort, parts)).reshape(x.shape))


def sorted_values(x: Tensor) -> Tensor:
    return x.gather(-1, _argsort(x.detach()))
