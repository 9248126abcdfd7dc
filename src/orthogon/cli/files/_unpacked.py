"""How large a Parquet or Feather table is once it is unpacked, found without unpacking it.

A text that repeats is stored once, and a run of equal values takes no room, until they are read.
"""

from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet

from orthogon.tables._arrow import is_coded_text
from orthogon.tables._table import batch_rows


def declared_size(file: Any) -> int:
    """Of a Parquet file, as far as its metadata show."""
    widths = [max(file.schema.column(i).length, 1) for i in range(file.metadata.num_columns)]
    return sum(
        max(group.column(i).total_uncompressed_size, group.column(i).num_values * width)
        for group in map(file.metadata.row_group, range(file.metadata.num_row_groups))
        for i, width in enumerate(widths)
    )


def text_size(source: Any, file: Any) -> int:
    """Of the texts and bytes in a Parquet file, those inside lists and records included."""
    leaves = map(file.schema.column, range(file.metadata.num_columns))
    paths = [leaf.path for leaf in leaves if leaf.physical_type == "BYTE_ARRAY"]
    stay_coded = {field.name for field in file.schema_arrow if is_coded_text(field.type)}
    if not (paths := [path for path in paths if path not in stay_coded]):
        return 0
    coded = pyarrow.parquet.ParquetFile(source, metadata=file.metadata, read_dictionary=paths)
    # Arrow cannot join the dictionaries of two row groups inside a list.
    return sum(
        _decoded_size(array)
        for group in range(file.metadata.num_row_groups)
        for batch in coded.iter_batches(batch_rows(len(paths) // 8), [group], paths)
        for array in batch.columns
    )


def batch_size(batch: Any) -> int:
    """Of a batch from a Feather file."""
    decoded = (_decoded_size(array) for array in batch.columns if not is_coded_text(array.type))
    return int(max(batch.get_total_buffer_size(), sum(decoded)))


def _decoded_size(array: Any) -> int:
    if isinstance(array, pa.ExtensionArray):
        return _decoded_size(array.storage)
    if isinstance(array, pa.StructArray):
        return len(array) + sum(map(_decoded_size, array.flatten()))
    if isinstance(array, pa.ListArray | pa.LargeListArray | pa.FixedSizeListArray):
        return len(array) + _decoded_size(array.values)
    if isinstance(array, pa.DictionaryArray):
        values = array.dictionary
        if isinstance(values, pa.StringViewArray):
            values = values.cast(pa.large_string())
        if values.type in (pa.string(), pa.large_string(), pa.binary(), pa.large_binary()):
            return int(pc.sum(pc.binary_length(values).take(array.indices)).as_py() or 0)
        return len(array) * (_decoded_size(values) // max(len(values), 1))
    return int(max(len(array), array.get_total_buffer_size()))
