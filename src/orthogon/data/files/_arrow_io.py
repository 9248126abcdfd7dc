"""Giving Arrow a file, and taking its batches."""

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

import pyarrow as pa

from orthogon._utils._runtime import get_num_threads
from orthogon.data._table import CellBlock, Table
from orthogon.data.files._arrow import ArrowCells

_Item = TypeVar("_Item")


def open_for_arrow(path: Path, mode: str = "rb") -> Any:
    """Also hold Arrow to our threads. Its own count ignores that limit, and a container's quota.

    Given a path as text, Arrow would expand a leading ~, and refuse a name that is not UTF-8.
    """
    pa.set_cpu_count(get_num_threads())
    return pa.OSFile(os.fsencode(path.absolute()), mode)


def column_blocks(
    table: Table,
    read: Callable[[Sequence[int]], Iterator[Sequence[Any]]],
    positions: Sequence[int],
    n_rows: int | None,
) -> Iterator[CellBlock]:
    """`read` gives, for each batch of rows, an Arrow array for each column that it is asked for."""
    positions = positions or [0]  # so that the rows can be counted
    for arrays in read_ahead(read(positions)):
        if n_rows is not None:
            if n_rows < len(arrays[0]):
                arrays = [array.slice(0, n_rows) for array in arrays]
            n_rows -= len(arrays[0])
        if len(arrays[0]):
            yield ArrowCells(dict(zip(positions, arrays, strict=True)), len(arrays[0]), table)


def read_ahead(batches: Iterator[_Item]) -> Iterator[_Item]:
    """Arrow releases the GIL, so a second thread can parse a batch while the last one is used."""
    if get_num_threads() == 1:
        yield from batches
        return
    with ThreadPoolExecutor(1) as pool:
        ahead = pool.submit(next, batches, None)
        while (batch := ahead.result()) is not None:
            ahead = pool.submit(next, batches, None)
            yield batch


@contextmanager
def explained(name: object, form: str, remedy: str = "Save it again.") -> Iterator[None]:
    """Say which file an error of Arrow's is about."""
    try:
        yield
    except (pa.ArrowException, OSError, UnicodeError) as error:
        cause = str(error).strip().partition("\n")[0].rstrip(".")
        raise ValueError(f"Cannot read {name} as {form} ({cause}). {remedy}") from error
