"""What the readers of files with named columns share."""

import re
from collections.abc import Callable, Collection, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any, TypeVar

import pyarrow as pa

from orthogon._utils._runtime import get_num_threads
from orthogon.cli.files._options import check_width
from orthogon.tables._arrow import ArrowBatch
from orthogon.tables._columns import Column
from orthogon.tables._table import Batch, Table

_Item = TypeVar("_Item")

# What pandas and R write for an index that has no name.
_UNNAMED = re.compile(r"|Unnamed: \d+(\.\d+)?|__index_level_\d+__|\.\.\.\d+")


class NamedTable(Table):
    def __init__(
        self, name: str, names: Sequence[str], n_rows: int | None, index: Collection[str] = ()
    ) -> None:
        check_width(name, len(names))
        columns, leading = [], True
        for position, own in enumerate(names):
            leading = leading and _UNNAMED.fullmatch(own) is not None
            aside = "an index" if own in index else "an unnamed index" * leading
            columns.append(Column(position, own.strip() or str(position), aside=aside))
        super().__init__(name, columns, n_rows)

    def locate(self, row: int) -> str:
        return f"row {row + 1}"


def column_batches(
    table: Table,
    read: Callable[[Sequence[int]], Iterator[Sequence[Any]]],
    positions: Sequence[int],
    n_rows: int | None,
) -> Iterator[Batch]:
    """`read` gives, for each batch of rows, an Arrow array for each column that it is asked for."""
    positions = positions or [0]  # so that the rows can be counted
    for arrays in read_ahead(read(positions)):
        if n_rows is not None:
            if n_rows < len(arrays[0]):
                arrays = [array.slice(0, n_rows) for array in arrays]
            n_rows -= len(arrays[0])
        if len(arrays[0]):
            yield ArrowBatch(dict(zip(positions, arrays, strict=True)), len(arrays[0]), table)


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
