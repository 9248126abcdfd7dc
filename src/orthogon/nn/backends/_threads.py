"""Run the native core on torch's own threads, so that the two do not compete for the cores."""

import ctypes
import sys
from collections.abc import Callable
from typing import Any, TypeVar

import torch

from orthogon._utils._runtime import core
from orthogon.nn.backends._torch_private import EXTENSION_PATH

_Result = TypeVar("_Result")


def _find_team() -> int:
    """The address of GOMP_parallel in the OpenMP runtime that torch links to, or 0."""
    if sys.platform != "linux" or not torch.backends.openmp.is_available():  # type: ignore[no-untyped-call]
        return 0
    start = getattr(ctypes.CDLL(EXTENSION_PATH), "GOMP_parallel", None)
    return 0 if start is None else ctypes.cast(start, ctypes.c_void_p).value or 0


_TEAM = _find_team()


def on_torch_threads(function: Callable[..., _Result], *arguments: Any) -> _Result:
    limit = core.swap_own_limit(torch.get_num_threads())
    team = core.swap_own_team(_TEAM)
    try:
        return function(*arguments)
    finally:
        core.swap_own_team(team)
        core.swap_own_limit(limit)
