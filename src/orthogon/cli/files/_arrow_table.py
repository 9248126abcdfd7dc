"""What the files that are read through Arrow share."""

import re
from abc import abstractmethod
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import pyarrow as pa

from orthogon.cli.files._options import check_width
from orthogon.tables._arrow import ArrowBatch
from orthogon.tables._columns import Column
from orthogon.tables._table import Batch, Table

# What pandas and R write for an index that has no name.
_UNNAMED = re.compile(r"|Unnamed: \d+(\.\d+)?|__index_level_\d+__|\.\.\.\d+")


class ArrowTable(Table):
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

    @abstractmethod
    def _arrays(self, positions: Sequence[int]) -> Iterator[Sequence[Any]]:
        """For each batch of rows, an Arrow array for each of the columns at `positions`."""

    def batches(self, positions: Sequence[int], n_rows: int | None) -> Iterator[Batch]:
        positions = positions or [0]  # so that the rows can be counted
        for arrays in self._arrays(positions):
            if n_rows is not None:
                if n_rows < len(arrays[0]):
                    arrays = [array.slice(0, n_rows) for array in arrays]
                n_rows -= len(arrays[0])
            if len(arrays[0]):
                yield ArrowBatch(dict(zip(positions, arrays, strict=True)), len(arrays[0]))

    def locate(self, row: int) -> str:
        return f"row {row + 1}"


@contextmanager
def explained(name: object, form: str, remedy: str = "Save it again.") -> Iterator[None]:
    """Say which file an error of Arrow's is about."""
    try:
        yield
    except (pa.ArrowException, OSError, UnicodeError) as error:
        cause = str(error).strip().partition("\n")[0].rstrip(".")
        raise ValueError(f"Cannot read {name} as {form} ({cause}). {remedy}") from error
