"""How large a Parquet or Feather table is once it is unpacked, found without unpacking it.

A text that repeats is stored once, and a run of equal values takes no room, until they are read.
"""

from collections.abc import Iterator
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet

from orthogon.data._table import batch_rows
from orthogon.data.files._arrow import is_coded_text

# Arrow cannot read these encodings as a dictionary, so they are unpacked, a few rows at a time.
_DELTAS = {"DELTA_BYTE_ARRAY", "DELTA_LENGTH_BYTE_ARRAY"}
_DELTA_ROWS = 1024


def declared_size(file: Any) -> int:
    """Of a Parquet file, as far as its metadata show. A run counts 1 for each value of 8 bytes."""
    widths = [max(file.schema.column(i).length // 8, 1) for i in range(file.metadata.num_columns)]
    return sum(
        max(group.column(i).total_uncompressed_size, group.column(i).num_values * width)
        for group in map(file.metadata.row_group, range(file.metadata.num_row_groups))
        for i, width in enumerate(widths)
    )


def text_sizes(source: Any, file: Any) -> Iterator[int]:
    """Of the texts and bytes in a Parquet file, those in lists and records too, part by part."""
    stay_coded = {field.name for field in file.schema_arrow if is_coded_text(field.type)}
    leaves = enumerate(map(file.schema.column, range(file.metadata.num_columns)))
    paths = {
        place: leaf.path
        for place, leaf in leaves
        if leaf.physical_type == "BYTE_ARRAY" and leaf.path not in stay_coded
    }
    if not paths:
        return
    wanted = list(paths.values())
    coded = pyarrow.parquet.ParquetFile(source, metadata=file.metadata, read_dictionary=wanted)
    # Arrow cannot join the dictionaries of two row groups inside a list.
    for index in range(file.metadata.num_row_groups):
        group = file.metadata.row_group(index)
        deltas = [p for i, p in paths.items() if _DELTAS.intersection(group.column(i).encodings)]
        others = sorted(set(wanted) - set(deltas))
        for reader, step, columns in (
            (coded, batch_rows(len(others) // 8), others),
            (file, _DELTA_ROWS, deltas),
        ):
            for batch in reader.iter_batches(step, [index], columns) if columns else ():
                yield sum(map(_decoded_size, batch.columns))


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
