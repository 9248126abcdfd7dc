"""Parquet and Feather, whose cells come with types."""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import accumulate
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet

from orthogon.data._frames import pandas_index
from orthogon.data._options import ReadOptions, check_expansion
from orthogon.data._table import CellBlock, Table, as_categories, batch_rows
from orthogon.data.files._arrow_io import column_blocks, explained, open_for_arrow
from orthogon.data.files._layout import named_columns
from orthogon.data.files._unpacked import batch_size, declared_size, text_sizes


class _TypedTable(Table):
    def __init__(self, path: Path, schema: Any, n_rows: int, options: ReadOptions) -> None:
        try:
            index = pandas_index(schema)
        except (AttributeError, RecursionError, TypeError, ValueError) as error:
            raise ValueError(f"{path} has damaged metadata ({error}). Save it again.") from error
        if not schema.names:
            raise ValueError(f"{path} has no rows of data.")
        coded = [place for place, kind in enumerate(schema.types) if pa.types.is_dictionary(kind)]
        columns = as_categories(named_columns(str(path), schema.names, index), coded, str(path))
        super().__init__(str(path), columns, n_rows, options)

    def locate(self, row: int) -> str:
        return f"row {row + 1}"

    @abstractmethod
    def _arrays(self, positions: Sequence[int]) -> Iterator[Sequence[Any]]: ...

    def blocks(self, positions: Sequence[int], n_rows: int | None) -> Iterator[CellBlock]:
        return column_blocks(self, self._arrays, positions, n_rows)


class _ParquetTable(_TypedTable):
    def __init__(self, path: Path, file: Any, options: ReadOptions) -> None:
        super().__init__(path, file.schema_arrow, file.metadata.num_rows, options)
        self._file = file
        self._names = file.schema_arrow.names
        groups = map(file.metadata.row_group, range(file.metadata.num_row_groups))
        parts = [group.column(i) for group in groups for i in range(group.num_columns)]
        check_expansion(path, declared_size(file))
        self._step = batch_rows(sum(p.num_values for p in parts) // max(file.metadata.num_rows, 1))

    def _arrays(self, positions: Sequence[int]) -> Iterator[Sequence[Any]]:
        names = [self._names[position] for position in positions]
        by_name = len(set(self._names)) == len(self._names)
        with explained(self.name, "Parquet"):
            for batch in self._file.iter_batches(self._step, columns=names if by_name else None):
                batch.validate(full=True)
                yield batch.select(names if by_name else positions).columns


@contextmanager
def open_parquet(path: Path, options: ReadOptions) -> Iterator[Table]:
    with explained(path, "Parquet"):
        source = open_for_arrow(path)
    with source:
        with explained(path, "Parquet"):
            # Without a buffer, each column of a row group would be read whole.
            file = pyarrow.parquet.ParquetFile(source, buffer_size=2**16, pre_buffer=False)
            table = _ParquetTable(path, file, options)
            for size in accumulate(text_sizes(source, file)):
                check_expansion(path, size)
        yield table


class _FeatherTable(_TypedTable):
    def __init__(self, path: Path, table: Any, options: ReadOptions) -> None:
        super().__init__(path, table.schema, table.num_rows, options)
        self._table = table
        size = table.get_total_buffer_size()  # before pyarrow 24, `nbytes` fails on string views
        self._step = batch_rows(max(table.num_columns, size // 8 // max(table.num_rows, 1)))

    def _arrays(self, positions: Sequence[int]) -> Iterator[Sequence[Any]]:
        table = self._table.select(positions)
        for start in range(0, table.num_rows, self._step):
            yield [column.combine_chunks() for column in table.slice(start, self._step).columns]


@contextmanager
def open_feather(path: Path, options: ReadOptions) -> Iterator[Table]:
    with explained(path, "Feather"), open_for_arrow(path) as source:
        file = pa.ipc.open_file(source)
        batches = []
        size = 0
        for index in range(file.num_record_batches):
            batches.append(file.get_batch(index))
            batches[-1].validate(full=True)
            size += batch_size(batches[-1])
            check_expansion(path, size)
        table = _FeatherTable(path, pa.Table.from_batches(batches, file.schema), options)
    yield table
