"""From whatever a caller gives as X to a table, and from a column's name to its values."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from numpy.typing import NDArray

from orthogon._utils._dask_rows import is_dask
from orthogon._utils._names import abbreviate, column_keys, match_names, select_columns
from orthogon.data._batch import Batch, Schema
from orthogon.data._columns import Kind
from orthogon.data._frames import FrameTable
from orthogon.data._levels import Levels
from orthogon.data._loader import Loader
from orthogon.data._survey import survey
from orthogon.data._table import Table
from orthogon.data.files._opening import TableFile


@contextmanager
def as_table(X: Any, name: str) -> Iterator[Table]:
    """A file keeps its own name. Dask's rows are brought into memory."""
    if isinstance(X, TableFile):
        with X.open() as table:
            yield table
    else:
        yield FrameTable(X, name)


def values_of(X: Any, given: Any, labels: NDArray[Any] | None = None) -> Any:
    """The column that `given` names, lazily for Dask; or else `given` itself.

    A file's cells are read as numbers, or else as the `labels` that they spell.
    """
    if not isinstance(given, str):
        return given
    if is_dask(X):
        return X[_keys(X)[_place_of(X, given)]]
    with as_table(X, "X") as table:
        column = table.find(given)
        if isinstance(table, FrameTable):
            return table.values(column)
        column = column._replace(kind=Kind.NUMBER if labels is None else Kind.CATEGORY)
        n_rows = survey(table, [column], table.remedies).n_rows
        whole = Batch.join(Loader(table, Schema((column,)), n_rows, table.remedies).batches())
    if labels is None:
        return whole.numbers[:, 0]
    places = Levels(labels.astype(str).tolist()).find(whole.texts[0])
    if (places < 0).any():
        raise ValueError(
            f"{table.name}, column {column.name!r} holds {whole.texts[0][places.argmin()]!r}, "
            f"which is not among the classes {abbreviate(labels.tolist())}. Drop such rows."
        )
    return labels[places]


def without_column(X: Any, given: Any) -> Any:
    """A frame less the column that `given` names, if it is a name."""
    if not isinstance(given, str):
        return X
    named = _place_of(X, given)
    return select_columns(X, [place for place in range(len(_keys(X))) if place != named])


def _keys(X: Any) -> list[Any]:
    return column_keys(X) or []


def _place_of(X: Any, name: str) -> int:
    return match_names([name], [str(key) for key in _keys(X)], "X")[0]
