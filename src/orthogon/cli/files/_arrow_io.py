"""The one way in which Arrow is given a file."""

import os
from pathlib import Path
from typing import Any

import pyarrow as pa

from orthogon._utils._runtime import get_num_threads


def open_for_arrow(path: Path, mode: str = "rb") -> Any:
    """Also hold Arrow to our threads. Its own count ignores that limit, and a container's quota.

    Given a path as text, Arrow would expand a leading ~, and refuse a name that is not UTF-8.
    """
    pa.set_cpu_count(get_num_threads())
    return pa.OSFile(os.fsencode(path.absolute()), mode)
