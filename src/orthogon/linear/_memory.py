"""The check that a ridge solve fits in memory, made before any of it is allocated."""

import math
import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

# At its peak a fit holds the sums, and a copy, eigenvectors or workspace three times their size.
_MATRICES = 4

_MEMBERSHIP, _CGROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")


def check_memory(n_components: int, n_targets: int) -> None:
    available = _memory_limit()
    needed = 8 * _MATRICES * n_components * (n_components + n_targets)
    if needed > available:
        fits = (math.sqrt(n_targets**2 + available / (2 * _MATRICES)) - n_targets) / 2
        raise MemoryError(
            f"A solve with n_components={n_components:,} needs about {needed / 2**30:,.1f} GiB, "
            f"and this process may use {available / 2**30:,.1f}. At most "
            f"n_components={int(fits):,} would fit."
        )


def _memory_limit() -> float:
    """Physical memory, or a container's share of it, which neither psutil nor joblib reads."""
    limits = [math.inf]
    if hasattr(os, "sysconf"):
        limits.append(os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES"))
    for file in _limit_files():
        with suppress(OSError, ValueError):  # there is no such group, or its limit is "max"
            limits.append(int(file.read_bytes()))
    return min(limits)


def _limit_files() -> Iterator[Path]:
    """Of this process's cgroup and all above it. A container may see its own as the root."""
    with suppress(OSError):
        for line in os.fsdecode(_MEMBERSHIP.read_bytes()).splitlines():
            _, controllers, name = line.split(":", 2)
            for group in (own := Path(name.lstrip("/")), *own.parents):
                if not controllers:  # version 2
                    yield _CGROUPS / group / "memory.max"
                elif "memory" in controllers.split(","):
                    yield _CGROUPS / "memory" / group / "memory.limit_in_bytes"
