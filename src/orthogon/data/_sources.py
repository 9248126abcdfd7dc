"""From whatever a caller gives as X to a table, and from a column's name to its values."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from numpy.typing import NDArray

from orthogon._utils._dask_rows import is_dask
from orthogon._utils._names import abbreviate, column_keys, frame_names, match_names, select_columns
from orthogon.data._batch import Batch, Schema
from orthogon.data._columns import Kind
from orthogon.data._frames import FrameTable
from orthogon.data._levels import Levels
from orthogon.data._loader import Flaw, Loader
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
    if not isinstance(X, TableFile):
        frame = FrameTable(X, "X")
        return frame.values(frame.find(given))
    with X.open_strictly() as table:
        column = table.find(given)._replace(kind=Kind.NUMBER if labels is None else Kind.CATEGORY)
        n_rows = survey(table, [column], table.remedies).n_rows
        gap = Flaw(_are_missing, f"has nothing in {column.name!r}")
        loader = Loader(table, Schema((column,)), n_rows, table.remedies, flaws=[gap])
        whole = Batch.join(loader.batches())
    if labels is None:
        return whole.numbers[:, 0]
    places = Levels(labels.astype(str).tolist()).find(whole.texts[0])
    if (places < 0).any():
        raise ValueError(
            f"{table.name}, column {column.name!r} holds {whole.texts[0][places.argmin()]!r}, "
            f"which is not among the classes {abbreviate(labels.tolist())}. Drop such rows."
        )
    return labels[places]


def _are_missing(batch: Batch) -> Any:
    return batch.texts[0] == "" if batch.texts else np.isnan(batch.numbers[:, 0])


def without_column(X: Any, name: str) -> Any:
    """A frame less a column, which may be in its index instead."""
    names = frame_names(X)
    if names is None:
        raise TypeError(f"Only a frame or a file has a column {name!r}; got a {type(X).__name__}.")
    if name in getattr(getattr(X, "index", None), "names", ()):
        return X
    named = _place_of(X, name)
    return select_columns(X, [place for place in range(len(names)) if place != named])


def _keys(X: Any) -> list[Any]:
    return column_keys(X) or []


def _place_of(X: Any, name: str) -> int:
    return match_names([name], [str(key) for key in _keys(X)], "X")[0]
