"""The check that a ridge solve fits in memory, made before any of it is allocated."""

import math
import os
from pathlib import Path

# At its peak a fit holds the sums, and a copy, eigenvectors or workspace three times their size.
_MATRICES = 4


def check_memory(n_components: int, n_targets: int) -> None:
    available = _memory_limit()
    needed = 8 * _MATRICES * n_components * (n_components + n_targets)
    if needed > available:
        fits = (math.sqrt(n_targets**2 + available / (2 * _MATRICES)) - n_targets) / 2
        raise MemoryError(
            f"A solve with n_components={n_components:,} needs about {needed / 2**30:,.1f} GiB, "
            f"and this machine has {available / 2**30:,.1f}. At most n_components={int(fits):,} "
            "would fit."
        )


def _memory_limit() -> float:
    """Physical memory, or a container's share of it."""
    limits = [math.inf]
    if hasattr(os, "sysconf"):
        limits.append(os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES"))
    container = Path("/sys/fs/cgroup/memory.max")
    if container.exists() and (text := container.read_text().strip()).isdecimal():
        limits.append(int(text))
    return min(limits)
