"""Tables in memory: any data frame that narwhals knows, a dict of columns, records, or an array."""

from collections.abc import Iterator, Mapping, Sequence
from datetime import date
from os import PathLike
from typing import Any, NamedTuple

import narwhals.stable.v2 as nw
import numpy as np
from narwhals.dependencies import get_pandas, get_pyarrow, is_pandas_dataframe, is_pandas_series
from numpy.typing import NDArray

from orthogon._utils._checks import MAX_DIM, check_count
from orthogon._utils._dask_rows import check_same_order
from orthogon._utils._names import has_names
from orthogon.data._cells import Cells, Texts, Typed, from_array, from_objects
from orthogon.data._columns import Column, Kind
from orthogon.data._options import ReadOptions
from orthogon.data._table import ArrayCells, CellBlock, Table
from orthogon.data._zones import zone_name

_FEW_ROWS = 32

_NO_OPTIONS = ReadOptions()


class _Named(NamedTuple):
    name: str
    values: Any
    is_index: bool = False


class FrameTable(Table):
    """One block. A column is converted when it is read, so unused ones may hold anything."""

    is_file = False

    def __init__(self, data: Any, name: str, options: ReadOptions = _NO_OPTIONS) -> None:
        self._series: list[Any] = []
        named = _named_columns(data)
        self.is_array = named is None
        if named is None:
            array = _as_matrix(data, name)
            if array.dtype.kind in "biuf":
                self._matrix = array
                columns = [Column(position, str(position)) for position in range(array.shape[1])]
                super().__init__(name, columns, len(array), options)
                return
            named = [_Named(str(position), values) for position, values in enumerate(array.T)]
        columns = []
        for position, own in enumerate(named):
            self._series.append(_as_series(own.values, own.name, name))
            kind = _declared_kind(self._series[-1])
            columns.append(
                Column(position, own.name, kind, aside="an index" if own.is_index else "")
            )
        lengths = {len(series) for series in self._series}
        if len(lengths) != 1:
            raise ValueError(f"{name} needs columns of one length, got lengths {sorted(lengths)}.")
        self._matrix = np.empty((lengths.pop(), 0))
        super().__init__(name, columns, len(self._matrix), options)

    def blocks(self, positions: Sequence[int], n_rows: int | None) -> Iterator[CellBlock]:
        matrix = self._matrix[:n_rows]
        if len(matrix):
            series = {position: self._series[position] for position in positions if self._series}
            if len(matrix) < len(self._matrix):
                series = {position: own[:n_rows] for position, own in series.items()}
            yield ArrayCells(matrix, {position: _as_cells(own) for position, own in series.items()})

    def values(self, column: Column) -> NDArray[Any]:
        """A column as NumPy has it, with no regard to its kind."""
        if not self._series:
            return self._matrix[:, column.position]
        series = self._series[column.position]
        return np.asarray(series.to_native() if isinstance(series, nw.Series) else series)


class _PandasFrame(Table):
    """A pandas frame to predict. A series for each column could take longer than its rows do."""

    is_file = False

    def __init__(self, frame: Any, name: str) -> None:
        columns = [Column(place, str(key)) for place, key in enumerate(frame.columns.tolist())]
        super().__init__(name, columns, len(frame), _NO_OPTIONS)
        self._frame = frame

    def blocks(self, positions: Sequence[int], n_rows: int | None) -> Iterator[CellBlock]:
        yield (_ObjectCells if len(self._frame) <= _FEW_ROWS else _PandasCells)(self._frame)


class _PandasCells(CellBlock):
    def __init__(self, frame: Any) -> None:
        self.n_rows = len(frame)
        self._frame = frame

    def cells(self, position: int) -> Cells:
        series = self._frame.iloc[:, position]
        return _factorized(series) or _as_cells(nw.from_native(series, series_only=True))

    def plain(
        self, positions: Sequence[int], decimal: str | None
    ) -> tuple[NDArray[Any], list[int]]:
        dtypes = self._frame.dtypes.tolist()
        if all(isinstance(dtypes[p], np.dtype) and dtypes[p].kind in "iuf" for p in positions):
            is_whole = list(positions) == list(range(len(dtypes)))
            taken = self._frame if is_whole else self._frame.take(positions, axis=1)
            return taken.to_numpy(float, copy=True), []
        others = {position: self.cells(position) for position in positions}
        return ArrayCells(np.empty((self.n_rows, 0)), others).plain(positions, decimal)


class _ObjectCells(_PandasCells):
    """Of a few rows."""

    def __init__(self, frame: Any) -> None:
        super().__init__(frame)
        self._objects = frame.to_numpy(object).T.tolist()

    def cells(self, position: int) -> Cells:
        objects = self._objects[position]
        # Only the series knows a float's precision, and so how it is written.
        if all(one is None or isinstance(one, str | int | date) for one in objects):
            return from_objects(objects)
        return super().cells(position)

    def plain(
        self, positions: Sequence[int], decimal: str | None
    ) -> tuple[NDArray[Any], list[int]]:
        columns = [self._objects[position] for position in positions]
        rest = [place for place, own in enumerate(columns) if not all(map(_is_number, own))]
        for place in rest:
            columns[place] = [0] * self.n_rows
        return np.array(columns, float).reshape(len(columns), self.n_rows).T, rest


def _is_number(cell: object) -> bool:
    return type(cell) is float or (type(cell) is int and cell.bit_length() <= 64)


def table_to_predict(data: Any, name: str) -> Table:
    """For a model, which knows the kinds of the columns."""
    if is_pandas_dataframe(data) and len(data) and data.index.names == [None]:
        return _PandasFrame(data, name)
    return FrameTable(checked_shape(data), name)


def is_records(data: Any) -> bool:
    """Whether it is a list of dicts, one for each row."""
    is_list = isinstance(data, list | tuple) and len(data) > 0
    return is_list and all(isinstance(record, Mapping) for record in data)


def checked_shape(data: Any) -> Any:
    """An array gets scikit-learn's checks of its shape, whose messages users know."""
    if isinstance(data, str | PathLike):
        raise ValueError(f"X must be a table, got a {type(data).__name__}. Use open_table(path).")
    if has_names(data) or is_records(data) or np.ma.isMaskedArray(data):
        return data
    if type(data) is np.ndarray and data.ndim == 2 and data.size and data.dtype.kind != "c":
        return data
    from sklearn.utils.validation import check_array

    array = np.array(data, object) if isinstance(data, list | tuple) else data
    return check_array(array, dtype=None, ensure_all_finite=False)


def _named_columns(data: Any) -> list[_Named] | None:
    """None for a plain array."""
    if isinstance(data, np.ndarray):
        return [_Named(key, data[key]) for key in data.dtype.names] if data.dtype.names else None
    if is_records(data):
        keys = dict.fromkeys(key for record in data for key in record)
        return [_Named(str(key), [record.get(key) for record in data]) for key in keys]
    is_dict = isinstance(data, Mapping) and has_names(data)
    repeats_names = is_pandas_dataframe(data) and not data.columns.is_unique  # narwhals refuses it
    if is_dict or repeats_names:
        return [_Named(str(key), values) for key, values in data.items()]
    arrow = get_pyarrow()
    if arrow and isinstance(data, arrow.RecordBatch):  # unknown to narwhals
        data = arrow.Table.from_batches([data])
    if hasattr(data, "__dask_graph__"):
        data = data.compute()
    frame = nw.from_native(data, pass_through=True)
    if isinstance(frame, nw.LazyFrame):
        frame = frame.collect()
    if not isinstance(frame, nw.DataFrame):
        return None
    stored = pandas_index(frame.to_native().schema) if frame.implementation.is_pyarrow() else []
    named = [_Named(str(key), frame.get_column(key), key in stored) for key in frame.columns]
    if (index := nw.maybe_get_index(frame)) is not None:
        for level, key in enumerate(index.names):
            if key is not None and key not in frame.columns:
                named.append(_Named(str(key), index.get_level_values(level).to_series(), True))
    return named


def pandas_index(schema: Any) -> list[str]:
    """The fields of an Arrow schema that hold what was the index of a pandas frame."""
    stored = (schema.pandas_metadata or {}).get("index_columns", [])
    return [name for name in stored if isinstance(name, str)]


def _as_matrix(data: Any, name: str) -> NDArray[Any]:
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
    if array.ndim == 1:
        array = array[:, None]
    if array.ndim != 2:
        raise ValueError(
            f"{name} must be a data frame, a dict of columns, or an array with rows and columns; "
            f"got a {type(data).__name__} of shape {array.shape}."
        )
    return np.asarray(array)


def _as_series(values: Any, key: str, name: str) -> Any:
    """A narwhals series, or else a NumPy array."""
    if isinstance(values, nw.Series):
        return values
    series = nw.from_native(values, pass_through=True, allow_series=True)
    if isinstance(series, nw.Series):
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


def _factorized(series: Any) -> Texts | None:
    """A pandas series of strings, which pandas tells apart without making an object of each."""
    pandas = get_pandas()
    if not pandas or not isinstance(
        series.dtype if is_pandas_series(series) else None, pandas.StringDtype
    ):
        return None
    codes, distinct = series.array.factorize()
    texts = [text.strip() for text in distinct.tolist()]
    return Texts(codes % (len(texts) + 1), [*texts, ""])  # a missing cell has −1


def _as_cells(values: Any) -> Cells:
    if isinstance(values, np.ndarray):
        return from_array(values.reshape(len(values), -1) if values.ndim > 2 else values)
    if cells := _factorized(values.to_native()):
        return cells
    dtype = values.dtype
    missing = values.is_null().to_numpy()
    if isinstance(dtype, nw.Datetime):
        zone = dtype.time_zone and zone_name(dtype.time_zone)
        if zone:
            values = values.dt.convert_time_zone("UTC").dt.replace_time_zone(None)
        return Typed(values.to_numpy().astype("M8[us]"), missing, zone)
    if (dtype.is_integer() and dtype not in (nw.Int128, nw.UInt128)) or dtype == nw.Boolean:
        # With a gap in it, the column would come out as floats or objects.
        filled = values.fill_null(False if dtype == nw.Boolean else 0) if missing.any() else values
        return from_array(filled.to_numpy(), missing)
    if dtype.is_float():
        return from_array(values.to_numpy(), missing)
    return from_array(np.fromiter(values.to_list(), object, len(values)), missing)
