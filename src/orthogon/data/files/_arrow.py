"""Arrow's arrays as blocks of cells.

`pyarrow.array`, `pyarrow.scalar` and `to_numpy` import pandas wherever it is installed, which takes
longer than a short command does. So values go to and from Arrow as buffers.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from orthogon.data._cells import Cells, Texts, Typed, from_array, from_objects
from orthogon.data._listener import either
from orthogon.data._numbers import MISSING_WORDS
from orthogon.data._table import CellBlock, Table
from orthogon.data._zones import zone_name

# Arrow takes long to fail on every cell of a column, so so many cells are tried first.
_PROBE = 16

# A call costs as much as casting hundreds of cells, so shorter columns are cast in groups.
_SHORT = 4096
_GROUP_CELLS = 2**15


class ArrowCells(CellBlock):
    def __init__(self, arrays: Mapping[int, Any], n_rows: int, table: Table) -> None:
        self._arrays = arrays
        self.n_rows = n_rows
        self._table = table

    def cells(self, position: int) -> Cells:
        array = self._arrays[position]
        table = self._table
        try:
            return _as_texts(array) if is_coded_text(array.type) else _as_cells(_decoded(array))
        except (ValueError, OverflowError, NotImplementedError) as error:  # as for the year 10000
            raise ValueError(
                f"{table.name}, column {table.columns[position].name!r} of type {array.type} "
                f"cannot be read ({error}). " + either("correct it", table.remedies.leave_out)
            ) from error

    def plain(
        self, positions: Sequence[int], decimal: str | None
    ) -> tuple[NDArray[Any], list[int]]:
        arrays = [self._arrays[position] for position in positions]
        if self.n_rows < _SHORT and all(array.type == pa.string() for array in arrays):
            return _cast_together(
                lambda group: pa.concat_arrays(arrays[group]), self.n_rows, len(arrays), decimal
            )
        matrix = np.empty((self.n_rows, len(positions)), order="F")
        rest = []
        for place, stored in enumerate(arrays):
            array = stored if is_coded_text(stored.type) else _decoded(stored)
            if _is_text(array.type):
                array = _cast_text(array, decimal)
            elif not (pa.types.is_floating(array.type) or pa.types.is_integer(array.type)):
                array = None
            if array is None:
                rest.append(place)
            else:
                matrix[:, place] = _to_numpy(array, np.nan)
        return matrix, rest


class GridCells(CellBlock):
    """Text, row after row in one array, which spares a wide table an array for each column."""

    def __init__(self, cells: Any, width: int) -> None:
        self._cells = _with_nulls(cells, pc.invert(pc.binary_length(cells).cast(pa.bool_())))
        self.n_rows = len(cells) // width
        self._starts = width * np.arange(self.n_rows)

    def cells(self, position: int) -> Cells:
        return _as_cells(self._cells.take(to_arrow(self._starts + position)))

    def plain(
        self, positions: Sequence[int], decimal: str | None
    ) -> tuple[NDArray[Any], list[int]]:
        def stacked(group: slice) -> Any:
            return self._cells.take(to_arrow(np.add.outer(positions[group], self._starts).ravel()))

        return _cast_together(stacked, self.n_rows, len(positions), decimal)


def _cast_together(
    stacked: Callable[[slice], Any], n_rows: int, width: int, decimal: str | None
) -> tuple[NDArray[Any], list[int]]:
    """`CellBlock.plain`, on groups of columns end to end. A group with other text is split."""
    matrix = np.empty((n_rows, width), order="F")
    rest = []
    step = 1 + _GROUP_CELLS // n_rows
    groups = [range(width)[start : start + step] for start in range(0, width, step)]
    while groups:
        group = groups.pop()
        columns = slice(group.start, group.stop)
        numbers = _cast_text(stacked(columns), decimal)
        if numbers is not None:
            matrix[:, columns] = _to_numpy(numbers, np.nan).reshape(-1, n_rows).T
        elif len(group) == 1:
            rest.append(group.start)
        else:
            step = 1 + len(group) // 16
            groups += [group[start : start + step] for start in range(0, len(group), step)]
    return matrix, sorted(rest)


def _decoded(array: Any) -> Any:
    """Without dictionaries and views, for which Arrow lacks some functions."""
    if isinstance(array, pa.DictionaryArray):
        return _decoded(array.dictionary).take(array.indices)
    return array.cast(pa.large_string()) if isinstance(array, pa.StringViewArray) else array


def _is_text(kind: Any) -> bool:
    return bool(pa.types.is_string(kind) or pa.types.is_large_string(kind))


def is_coded_text(kind: Any) -> bool:
    """Such a column is never decoded, which would copy a text for each row that has it."""
    return pa.types.is_dictionary(kind) and (
        _is_text(kind.value_type) or kind.value_type == pa.string_view()
    )


def _as_texts(coded: Any) -> Texts:
    """Only those in use, since a batch has the dictionary of the whole column."""
    used = coded.indices.dictionary_encode()
    texts = _as_cells(_decoded(coded.dictionary).take(used.dictionary))
    assert isinstance(texts, Texts)
    codes = np.append(texts.codes, len(texts.distinct) - 1)
    return Texts(codes[_to_numpy(used.indices, len(used.dictionary))], texts.distinct)


def _cast_text(array: Any, decimal: str | None) -> Any:
    """Arrow's reading of the numbers, where it must equal that of `parse_number`; or else None."""
    if decimal == ",":
        # Swapping the marks makes a cell with a point fail here.
        array = pc.replace_substring(pc.replace_substring(array, ".", "!"), ",", ".")
    for tidy in (False, True):
        try:
            if len(array) > 8 * _PROBE:
                _cast(array.slice(0, _PROBE), tidy)
            return _cast(array, tidy)
        except pa.ArrowInvalid:
            continue
    return None


def _cast(array: Any, tidy: bool) -> Any:
    if tidy:
        array = pc.utf8_trim_whitespace(array)
        words = to_arrow(list(MISSING_WORDS)).cast(array.type)
        array = _with_nulls(array, pc.is_in(pc.ascii_lower(array), words))
    numbers = array.cast(pa.float64())
    if np.isnan(_to_numpy(numbers, 0)).any():
        raise pa.ArrowInvalid("Arrow has more spellings of NaN than there are of a missing cell.")
    return numbers


def _with_nulls(array: Any, where: Any) -> Any:
    return pc.if_else(where, pa.nulls(len(array), array.type), array)


def to_arrow(values: NDArray[Any] | list[str]) -> Any:
    """Of numbers or texts."""
    if isinstance(values, list):
        encoded = [text.encode() for text in values]
        offsets = np.cumsum([0, *map(len, encoded)], dtype=np.int64)
        buffers = [None, pa.py_buffer(offsets), pa.py_buffer(b"".join(encoded))]
        return pa.Array.from_buffers(pa.large_string(), len(values), buffers)
    if values.dtype == bool:
        return to_arrow(values.view(np.uint8)).cast(pa.bool_())
    if values.dtype.kind not in "iuf":
        return pa.array(values)
    data = pa.py_buffer(np.ascontiguousarray(values, values.dtype.newbyteorder("=")))
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(values), [None, data])


def _to_numpy(array: Any, fill: Any) -> NDArray[Any]:
    if pa.types.is_boolean(array.type):
        return _to_numpy(array.cast(pa.uint8()), fill).astype(bool)
    letter = "u" if pa.types.is_unsigned_integer(array.type) else "i"
    if pa.types.is_floating(array.type):
        letter = "f"
    dtype = np.dtype(f"{letter}{array.type.byte_width}")
    data = array.buffers()[1] or b""
    values = np.frombuffer(data, dtype, len(array), array.offset * dtype.itemsize)
    return np.where(_is_null(array), fill, values) if array.null_count else values


def _is_null(array: Any) -> NDArray[np.bool_]:
    return _to_numpy(array.is_null(), 0) if array.null_count else np.zeros(len(array), bool)


def _as_cells(array: Any) -> Cells:
    kind = array.type
    if _is_text(kind):
        encoded = array.dictionary_encode()
        distinct = [text.strip() for text in encoded.dictionary.to_pylist()]
        return Texts(_to_numpy(encoded.indices, len(distinct)), [*distinct, ""])
    missing = _is_null(array)
    if pa.types.is_floating(kind) or pa.types.is_integer(kind) or pa.types.is_boolean(kind):
        return from_array(_to_numpy(array, 0), missing)
    if pa.types.is_timestamp(kind):  # which is stored in UTC
        return Typed(
            _to_numpy(array, 0).view(f"M8[{kind.unit}]"), missing, kind.tz and zone_name(kind.tz)
        )
    if pa.types.is_date32(kind):
        return Typed(_to_numpy(array, 0).astype("M8[D]"), missing)
    if pa.types.is_date64(kind):
        return Typed(_to_numpy(array, 0).view("M8[ms]").astype("M8[D]"), missing)
    if pa.types.is_duration(kind):
        return from_array(_to_numpy(array, 0).view(f"m8[{kind.unit}]"), missing)
    if (vectors := _as_vectors(array, missing)) is not None:
        return vectors
    if pa.types.is_time64(kind):
        array = array.cast(pa.time64("us"), safe=False)  # all that Python's times hold
    return from_objects(array.to_pylist())


def _as_vectors(array: Any, missing: NDArray[np.bool_]) -> Cells | None:
    if isinstance(array, pa.ExtensionArray):  # such as a tensor
        array = array.storage
    lists = pa.ListArray | pa.LargeListArray | pa.FixedSizeListArray
    if not isinstance(array, lists) or isinstance(array, pa.MapArray):
        return None
    elements = array.flatten()
    lengths = np.unique(_to_numpy(array.value_lengths(), 0)[~missing])
    numeric = pa.types.is_floating(elements.type) or pa.types.is_integer(elements.type)
    if not numeric or len(lengths) != 1 or lengths[0] == 0:
        return None
    rows = _to_numpy(elements, np.nan).reshape(-1, lengths[0])
    matrix = np.zeros((len(array), lengths[0]), rows.dtype)
    matrix[~missing] = rows
    return from_array(matrix, missing)
