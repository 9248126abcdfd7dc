"""The native core's precisions, threads and instruction set, and the switch for GPU kernels."""

from __future__ import annotations

import os
import platform
from importlib.util import find_spec
from typing import Any

import numpy as np
import threadpoolctl

from orthogon import _orthogon_core
from orthogon._utils._checks import check_count

core = _orthogon_core

MAX_THREADS = 1024

FLOAT32 = np.dtype(np.float32)
FLOAT64 = np.dtype(np.float64)
PRECISIONS: dict[np.dtype[Any], core._Precision] = {FLOAT32: core.single, FLOAT64: core.double}


def real_dtypes(dtype: np.dtype[Any]) -> tuple[np.dtype[Any], np.dtype[Any]]:
    """The dtypes in which real input is computed and returned."""
    if dtype.kind in "biu":
        return FLOAT64, FLOAT64
    if dtype.kind != "f" or dtype.itemsize > 8:
        raise TypeError(
            f"Expected real numbers of at most 64 bits, got dtype {dtype}. "
            "Convert the input to float32 or float64."
        )
    return FLOAT64 if dtype.itemsize == 8 else FLOAT32, dtype.newbyteorder("=")


def get_num_threads() -> int:
    """Return the largest number of threads that one call may use.

    By default it is the number of CPUs that the process may use, as `joblib.cpu_count` finds it
    from their affinity and a container's quota, or `OMP_NUM_THREADS` if that is smaller.

    Returns
    -------
    int
        The current limit, which applies to the whole process.

    See Also
    --------
    set_num_threads : Change the limit.

    Examples
    --------
    >>> import orthogon
    >>> orthogon.get_num_threads() >= 1
    True
    """
    apply_cpu_quota()
    return core.thread_limit()


def set_num_threads(n: int) -> None:
    """Set the largest number of threads that one call may use.

    The limit applies to the whole process, and results do not depend on it. For a temporary limit,
    use `threadpoolctl.threadpool_limits`. The PyTorch layers follow `torch.set_num_threads`.

    Parameters
    ----------
    n : int
        The new limit, from 1 to 1,024.

    See Also
    --------
    get_num_threads : Read the limit.

    Examples
    --------
    >>> import orthogon
    >>> before = orthogon.get_num_threads()
    >>> orthogon.set_num_threads(1)
    >>> orthogon.get_num_threads()
    1
    >>> orthogon.set_num_threads(before)
    """
    global _quota_pending
    count, _quota_pending = check_count("The number of threads", n, MAX_THREADS), False
    core.set_thread_limit(count)


def apply_cpu_quota() -> None:
    """Lower the default limit to a container's quota. Call it before work that can use threads.

    joblib takes half as long to import as this package does, so small transforms go without it.
    """
    global _quota_pending
    if _quota_pending:
        from joblib import cpu_count

        count = min(_default_threads(), cpu_count())
        if _quota_pending:  # unless another thread has set a limit meanwhile
            set_num_threads(count)


def triton_status() -> tuple[bool, str]:
    """Whether CUDA tensors use the Triton kernels, and a description for `show_config`."""
    asked = os.environ.get("ORTHOGON_TRITON") or "0"
    if asked not in ("0", "1"):
        raise ValueError(f"ORTHOGON_TRITON must be 1 or 0, got {asked!r}.")
    if asked == "0":
        return False, "plain torch (ORTHOGON_TRITON=1 turns on the Triton kernels)"
    if find_spec("triton") is None:
        return False, "plain torch (ORTHOGON_TRITON is 1, but Triton is not installed)"
    return True, "Triton kernels"


def show_config() -> None:
    """Print the versions, instruction set, number of threads and GPU path in use.

    Include the output in a bug report or with a timing. The `orthogon info` command also shows it.

    See Also
    --------
    set_num_threads : Change the number of threads.

    Examples
    --------
    >>> import orthogon
    >>> orthogon.show_config()  # doctest: +ELLIPSIS
    orthogon         ...
    instruction set  ...
    numpy            ...
    """
    print(f"orthogon         {_version()}")
    print(f"instruction set  {core.instruction_set}")
    print(f"can run here     {', '.join(core.runnable_instruction_sets)}")
    print(f"threads          {get_num_threads()}")
    print(f"CUDA tensors     {triton_status()[1]}")
    print(f"compiler         {core.compiler}")
    print(f"platform         {platform.system()} {platform.machine()}")
    print(f"python           {platform.python_version()}")
    print(f"numpy            {np.__version__}")


def _version() -> str:
    from importlib.metadata import version  # slow to import, and seldom needed

    return version("orthogon")


def _default_threads() -> int:
    usable = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    # OpenMP takes a list, whose first entry is the outermost level.
    asked = os.environ.get("OMP_NUM_THREADS", "").split(",")[0].strip()
    return min(usable or 1, (asked.isdecimal() and int(asked)) or MAX_THREADS)


class _PoolController(threadpoolctl.LibController):  # type: ignore[misc]
    user_api = internal_api = "orthogon"
    filename_prefixes = ("_orthogon_core",)

    def get_num_threads(self) -> int:
        return get_num_threads()

    def set_num_threads(self, num_threads: int) -> None:
        set_num_threads(min(max(int(num_threads), 1), MAX_THREADS))

    def get_version(self) -> None:
        """Report no version, since threadpoolctl asks on every scan and finding it reads files."""


core.set_thread_limit(_default_threads())
_quota_pending = core.thread_limit() > 1
threadpoolctl.register(_PoolController)
