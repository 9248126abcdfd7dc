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
from orthogon.data.files._stored_types import categorical_names, converters
from orthogon.data.files._unpacked import batch_size, declared_size, text_sizes


class _TypedTable(Table):
    def __init__(
        self, path: Path, schema: Any, n_rows: int, options: ReadOptions, parquet: Any = None
    ) -> None:
        try:
            index = pandas_index(schema)
            categorical = categorical_names(schema, parquet and parquet.metadata.metadata)
            self._converters = converters(schema, parquet.schema if parquet else ())
        except (AttributeError, RecursionError, TypeError, ValueError) as error:
            raise ValueError(f"{path} has damaged metadata ({error}). Save it again.") from error
        if not schema.names:
            raise ValueError(f"{path} has no rows of data.")
        coded = [place for place, name in enumerate(schema.names) if name in categorical]
        columns = as_categories(named_columns(str(path), schema.names, index), coded, str(path))
        super().__init__(str(path), columns, n_rows, options)

    def locate(self, row: int) -> str:
        return f"row {row + 1}"

    @abstractmethod
    def _arrays(self, positions: Sequence[int]) -> Iterator[Sequence[Any]]: ...

    def blocks(self, positions: Sequence[int], n_rows: int | None) -> Iterator[CellBlock]:
        return column_blocks(self, self._converted, positions, n_rows)

    def _converted(self, positions: Sequence[int]) -> Iterator[Sequence[Any]]:
        for arrays in self._arrays(positions):
            pairs = zip(positions, arrays, strict=True)
            yield [self._converters[p](own) if p in self._converters else own for p, own in pairs]


class ParquetTable(_TypedTable):
    def __init__(self, path: Path, source: Any, options: ReadOptions) -> None:
        file = pyarrow.parquet.ParquetFile(
            source,
            buffer_size=2**16,  # or each column of a row group would be read whole
            pre_buffer=False,
            coerce_int96_timestamp_unit="us",  # since nanoseconds end in the year 2262
            page_checksum_verification=True,
        )
        self.source = source
        super().__init__(path, file.schema_arrow, file.metadata.num_rows, options, file)
        self.file = file
        self._names = file.schema_arrow.names
        groups = map(file.metadata.row_group, range(file.metadata.num_row_groups))
        parts = [group.column(i) for group in groups for i in range(group.num_columns)]
        self.unpacked_size = declared_size(file)
        check_expansion(path, self.unpacked_size)
        self._step = batch_rows(sum(p.num_values for p in parts) // max(file.metadata.num_rows, 1))

    def _arrays(self, positions: Sequence[int]) -> Iterator[Sequence[Any]]:
        names = [self._names[position] for position in positions]
        by_name = len(set(self._names)) == len(self._names)
        with explained(self.name, "Parquet"):
            for batch in self.file.iter_batches(self._step, columns=names if by_name else None):
                batch.validate(full=True)
                yield batch.select(names if by_name else positions).columns


@contextmanager
def parquet_table(path: Path, options: ReadOptions) -> Iterator[ParquetTable]:
    """Of a file whose texts are known to be within the limit."""
    with explained(path, "Parquet"):
        source = open_for_arrow(path)
    with source:
        with explained(path, "Parquet"):
            table = ParquetTable(path, source, options)
        yield table


@contextmanager
def open_parquet(path: Path, options: ReadOptions) -> Iterator[ParquetTable]:
    with parquet_table(path, options) as table:
        with explained(path, "Parquet"):
            for size in accumulate(text_sizes(table.source, table.file)):
                check_expansion(path, size)
                table.unpacked_size = max(table.unpacked_size, size)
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
        is_stream = source.read(4) == b"\xff\xff\xff\xff"
        source.seek(0)
        file = pa.ipc.open_stream(source) if is_stream else pa.ipc.open_file(source)
        batches = []
        size = 0
        for batch in file if is_stream else map(file.get_batch, range(file.num_record_batches)):
            batch.validate(full=True)
            batches.append(batch)
            size += batch_size(batch)
            check_expansion(path, size)
        table = _FeatherTable(path, pa.Table.from_batches(batches, file.schema), options)
    yield table
