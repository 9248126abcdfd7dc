"""Launch a kernel, and size its scratch memory."""

from typing import Any

import torch
from torch import Tensor

# A kernel that needs scratch memory has a fixed number of programs, which share out the rows. There
# are enough to fill a large GPU, unless their float32 scratch would pass this many entries.
_MAX_PROGRAMS, _MAX_SCRATCH = 1024, 2**25


def launch(kernel: Any, like: Tensor, programs: int, *arguments: Any, warps: int) -> None:
    """Run the kernel on the device of `like`, in that device's current stream."""
    if programs:
        with torch.cuda.device_of(like):  # type: ignore[no-untyped-call]
            # One stage, so that no load is moved ahead of the barrier before it.
            kernel[(programs,)](*arguments, num_warps=warps, num_stages=1)


def count_programs(n_tasks: int, scratch_of_each: int) -> int:
    return min(n_tasks, _MAX_PROGRAMS, max(1, _MAX_SCRATCH // scratch_of_each))


def new_scratch(like: Tensor, *shape: int) -> Tensor:
    return like.new_empty(shape, dtype=torch.float32)
