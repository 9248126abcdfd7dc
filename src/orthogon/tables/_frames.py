"""Tables in memory: any data frame that narwhals knows, a dict of columns, or an array."""

from collections.abc import Iterator, Mapping, Sequence
from datetime import date
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from narwhals.dependencies import get_pyarrow, is_pandas_dataframe
from numpy.typing import NDArray

from orthogon._utils._checks import MAX_DIM, check_count
from orthogon._utils._dask_rows import check_same_order
from orthogon._utils._names import abbreviate, has_names
from orthogon.tables._cells import Cells, Typed, from_array, from_objects
from orthogon.tables._columns import Column, Kind
from orthogon.tables._table import ArrayBatch, Batch, Table

_FEW_ROWS = 32


class FrameTable(Table):
    """One batch. A column is converted when it is first read, so unused ones may hold anything."""

    def __init__(self, data: Any, name: str, array_names: Sequence[str] | None = None) -> None:
        """The columns of an array are numbered from 0, unless it must have `array_names`."""
        self._sources: list[Any] = []
        named = _named_columns(data)
        self.named = named is not None
        if named is None:
            array = _as_matrix(data, name, array_names)
            names = array_names or [str(position) for position in range(array.shape[1])]
            if array.dtype.kind in "biuf":
                self._matrix = array
                super().__init__(name, [Column(*pair) for pair in enumerate(names)], len(array))
                return
            named = [(key, values, "") for key, values in zip(names, array.T, strict=True)]
        self._sources = [_as_series(values, key, name) for key, values, _ in named]
        if len(lengths := {len(values) for values in self._sources}) != 1:
            raise ValueError(f"{name} needs columns of one length, got lengths {sorted(lengths)}.")
        columns = [
            Column(position, key, _declared_kind(self._sources[position]), aside=aside)
            for position, (key, _, aside) in enumerate(named)
        ]
        self._matrix = np.empty((lengths.pop(), 0))
        super().__init__(name, columns, len(self._matrix))

    def batches(self, positions: Sequence[int], n_rows: int | None) -> Iterator[Batch]:
        if len(matrix := self._matrix[:n_rows]):
            sources = {p: self._sources[p] for p in positions if self._sources}
            if len(matrix) < len(self._matrix):
                sources = {position: values[:n_rows] for position, values in sources.items()}
            yield ArrayBatch(matrix, {p: _as_cells(values) for p, values in sources.items()})


class _FewRows(Table, Batch):  # type: ignore[misc]
    """A short pandas frame as Python objects. A series for each column would take far longer."""

    named = True

    def __init__(self, frame: Any, name: str) -> None:
        columns = [
            Column(position, str(key)) for position, key in enumerate(frame.columns.tolist())
        ]
        super().__init__(name, columns, len(frame))
        self._frame, self._objects = frame, frame.to_numpy(object).T.tolist()

    def batches(self, positions: Sequence[int], n_rows: int | None) -> Iterator[Batch]:
        yield self

    def cells(self, position: int) -> Cells:
        objects = self._objects[position]
        # Only the series knows a float's precision, and so how it is written.
        if all(one is None or isinstance(one, str | int | date) for one in objects):
            return from_objects(objects)
        return _as_cells(nw.from_native(self._frame.iloc[:, position], series_only=True))

    def plain(
        self, positions: Sequence[int], decimal: str | None
    ) -> tuple[NDArray[Any], list[int]]:
        columns = [self._objects[position] for position in positions]
        rest = [place for place, own in enumerate(columns) if not all(map(_is_number, own))]
        for place in rest:
            columns[place] = [0] * len(columns[place])
        return np.array(columns, float).reshape(len(columns), len(self._frame)).T, rest


def _is_number(cell: object) -> bool:
    return type(cell) is float or (type(cell) is int and cell.bit_length() <= 64)


def table_to_predict(data: Any, name: str) -> "FrameTable | _FewRows":
    """For a model, which knows the kinds of the columns."""
    few = is_pandas_dataframe(data) and 0 < len(data) <= _FEW_ROWS and data.index.names == [None]
    return _FewRows(data, name) if few else FrameTable(data, name)


def _named_columns(data: Any) -> list[tuple[str, Any, str]] | None:
    """Each column's name, its values, and why it is set aside; or None for a plain array."""
    if isinstance(data, np.ndarray):
        return [(key, data[key], "") for key in data.dtype.names] if data.dtype.names else None
    if isinstance(data, Mapping) and has_names(data):
        return [(str(key), values, "") for key, values in data.items()]
    if is_pandas_dataframe(data) and not data.columns.is_unique:  # which narwhals refuses
        return [(str(key), values, "") for key, values in data.items()]
    if (arrow := get_pyarrow()) and isinstance(data, arrow.RecordBatch):  # unknown to narwhals
        data = arrow.Table.from_batches([data])
    frame = nw.from_native(
        data.compute() if hasattr(data, "__dask_graph__") else data, pass_through=True
    )
    if isinstance(frame, nw.LazyFrame):
        frame = frame.collect()
    if not isinstance(frame, nw.DataFrame):
        return None
    named = [(str(key), frame.get_column(key), "") for key in frame.columns]
    if (index := nw.maybe_get_index(frame)) is not None:
        for level, key in enumerate(index.names):
            if key is not None and key not in frame.columns:
                named.append((str(key), index.get_level_values(level).to_series(), "an index"))
    if frame.implementation.is_pyarrow():
        stored = pandas_index(frame.to_native().schema)
        named = [(key, values, "an index" * (key in stored)) for key, values, _ in named]
    return named


def pandas_index(schema: Any) -> list[str]:
    """The fields of an Arrow schema that hold what was the index of a pandas frame."""
    stored = (schema.pandas_metadata or {}).get("index_columns", [])
    return [name for name in stored if isinstance(name, str)]


def _as_matrix(data: Any, name: str, names: Sequence[str] | None) -> NDArray[Any]:
    if hasattr(data, "toarray"):
        raise TypeError(f"{name} is sparse, and a table is dense. Pass its toarray().")
    # Left to NumPy, a list of mixed rows would become text, with "nan" for a missing cell.
    array = np.array(data, object) if isinstance(data, list | tuple) else np.asanyarray(data)
    if array.dtype.kind == "c":
        raise TypeError(f"{name} is complex. Give its real and imaginary parts their own columns.")
    if array.ndim == 2:
        check_count(f"The number of columns in {name}", array.shape[1], MAX_DIM, least=0)
    if isinstance(array, np.ma.MaskedArray):
        array = np.array(array.tolist(), object)
    if names is None and array.ndim == 1:
        array = array[:, None]
    if array.ndim != 2 or (names is not None and array.shape[1] != len(names)):
        wanted = f"the columns {abbreviate(names)}" if names else "rows and columns"
        raise ValueError(
            f"{name} must be a data frame, a dict of columns, or an array with {wanted}; "
            f"got a {type(data).__name__} of shape {array.shape}."
        )
    return np.asarray(array)


def _as_series(values: Any, key: str, name: str) -> Any:
    """A narwhals series, or else a NumPy array."""
    if isinstance(values, nw.Series):
        return values
    if isinstance(
        series := nw.from_native(values, pass_through=True, allow_series=True), nw.Series
    ):
        return series
    if isinstance(values, str) or not hasattr(values, "__len__"):
        raise TypeError(f"{name} has {values!r} for column {key!r}. Give a list of cells.")
    if hasattr(values, "__dask_graph__"):  # as xarray's have too. A cell of either is an array.
        check_same_order(None, **{f"column {key!r}": values})
        values = np.asarray(values)
    if isinstance(values, np.ndarray) and not isinstance(values, np.ma.MaskedArray):
        return values
    listed = values.tolist() if isinstance(values, np.ma.MaskedArray) else values
    return np.fromiter(listed, object, len(values))


def _declared_kind(values: Any) -> Kind | None:
    declared = isinstance(values, nw.Series) and values.dtype in (nw.Categorical, nw.Enum)
    return Kind.CATEGORY if declared else None


def _as_cells(values: Any) -> Cells:
    if isinstance(values, np.ndarray):
        return from_array(values.reshape(len(values), -1) if values.ndim > 2 else values)
    dtype, missing = values.dtype, values.is_null().to_numpy()
    if isinstance(dtype, nw.Datetime):
        if zoned := dtype.time_zone is not None:
            values = values.dt.convert_time_zone("UTC").dt.replace_time_zone(None)
        return Typed(values.to_numpy().astype("M8[us]"), missing, zoned)
    if (dtype.is_integer() and dtype not in (nw.Int128, nw.UInt128)) or dtype == nw.Boolean:
        # With a gap in it, the column would come out as floats or objects.
        filled = values.fill_null(False if dtype == nw.Boolean else 0) if missing.any() else values
        return from_array(filled.to_numpy(), missing)
    if dtype.is_float():
        return from_array(values.to_numpy(), missing)
    return from_array(np.fromiter(values.to_list(), object, len(values)), missing)
