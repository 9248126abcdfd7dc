"""Dask rows, joined to their targets, weights or ids before anything is computed.

Two computations of one shuffled frame may give its rows in different orders, and Dask gives each
choice of columns a shuffle of its own. So a row and its values must come out of one task.
Dask is imported only once such an input is seen.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from importlib import import_module
from typing import Any, NamedTuple
from uuid import uuid4

import numpy as np
from numpy.typing import NDArray

from orthogon._utils._locks import cached_property

Values = dict[str, NDArray[Any]]


def is_dask(X: object) -> bool:
    """xarray's arrays have `__dask_graph__` too, whatever they hold, but not Dask's methods."""
    return hasattr(X, "__dask_graph__") and hasattr(X, "to_delayed")


def is_dask_frame(X: object) -> bool:
    """A series counts as one."""
    return is_dask(X) and hasattr(X, "map_partitions")


def with_known_rows(X: Any) -> Any:
    """Counting the rows of an array that came from a frame takes a pass over it."""
    return X.copy().compute_chunk_sizes() if X.ndim and np.isnan(X.shape[0]) else X


class Block(NamedTuple):
    """Some rows, as a pandas frame or an array, and their values by the arguments' names."""

    rows: Any
    values: Values

    def take(self, places: NDArray[Any]) -> "Block":
        values = {name: own[places] for name, own in self.values.items()}
        rows = self.rows.tocsr() if hasattr(type(self.rows), "tocsr") else self.rows
        return Block(getattr(rows, "iloc", rows)[places], values)

    @staticmethod
    def join(blocks: Sequence["Block"]) -> "Block":
        values = joined_values([block.values for block in blocks])
        parts = [block.rows for block in blocks]
        if hasattr(type(parts[0]), "tocsr"):  # older Dask cannot join sparse arrays
            return Block(import_module("scipy.sparse").vstack(parts, format="csr"), values)
        if not hasattr(parts[0], "columns"):
            return Block(
                import_module("dask.array.core").concatenate3([[p] for p in parts]), values
            )
        # Each partition may have its own categories, and pandas then drops the dtype.
        declared = dict.fromkeys(parts[0].select_dtypes("category").columns, "category")
        return Block(import_module("pandas").concat(parts).astype(declared), values)


def joined_values(parts: Sequence[Values]) -> Values:
    """An empty block may have another dtype than the rest, and is passed over."""
    return {
        name: np.concatenate([part[name] for part in parts if len(part[name])] or [first])
        for name, first in parts[0].items()
    }


class DaskRows:
    """The blocks of a Dask frame or array, each with the values that belong to its rows.

    The order within a block may change from one pass to the next, but a row keeps its values.
    """

    def __init__(self, X: Any, **given: Any) -> None:
        """Each of `given` is lazy or in memory, with a value for each row; or is None."""
        if X.ndim != 2:
            raise ValueError(f"X must have rows and columns, got {X.ndim} dimension(s).")
        self._dask = import_module("dask")
        given = {name: values for name, values in given.items() if values is not None}
        derived = {name: values for name, values in given.items() if _from_one_frame(X, values)}
        self._X = X
        self.n_columns: int = X.shape[1]
        self._rows, self._values = _joined(X, derived) if derived else (_blocks_of(X), {})
        for name in given.keys() - derived.keys():
            check_same_order(X, **{name: given[name]})
            self._values[name] = self._by_position(name, given[name])

    @cached_property
    def sizes(self) -> list[int]:
        """Of the blocks. Counting a frame's rows takes a pass over it."""
        return _sizes(self._X, self._rows)

    @property
    def n_rows(self) -> int:
        return sum(self.sizes)

    @cached_property
    def blocks(self) -> list[Any]:
        """Delayed `Block`s."""
        make = self._dask.delayed(Block)
        return [make(rows, self._values_of(index)) for index, rows in enumerate(self._rows)]

    def map(self, label: str, function: Callable[[Block], Any]) -> list[Any]:
        """The delayed result for each block. The function goes to each worker once."""
        shared = self._dask.delayed(function, traverse=False)
        call = self._dask.delayed(_call)
        return [call(shared, own, dask_key_name=f"{label}-{uuid4().hex}") for own in self.blocks]

    def compute_values(self) -> list[Values]:
        """Those of each block, without its rows."""
        return list(self._dask.compute(*map(self._values_of, range(len(self._rows)))))

    def take(self, places: NDArray[Any]) -> Block:
        """The rows at these sorted places, in memory."""
        pairs = zip(self.blocks, split_places(places, self.sizes), strict=True)
        taken = (self._dask.delayed(Block.take)(block, own) for block, own in pairs if len(own))
        return Block.join(self._dask.compute(*taken))

    def _values_of(self, index: int) -> dict[str, Any]:
        return {name: parts[index] for name, parts in self._values.items()}

    def _by_position(self, name: str, values: Any) -> list[Any]:
        """Values from another source than the rows', cut where the blocks end."""
        if is_dask_frame(values):
            values = values.map_partitions(np.asarray, meta=np.asarray(values._meta))
        values = with_known_rows(values) if is_dask(values) else np.asarray(values)
        if values.shape[:1] != (self.n_rows,):
            raise ValueError(
                f"{name} must have a row for each of {self.n_rows}, got shape {values.shape}."
            )
        if is_dask(values):
            return _blocks_of(values.rechunk({0: tuple(self.sizes)}))
        return np.split(values, np.cumsum(self.sizes[:-1]))


def split_places(places: NDArray[Any], sizes: Sequence[int]) -> Iterator[NDArray[Any]]:
    """For each block: those of the sorted places that are in it, counted from its first row."""
    starts = np.cumsum([0, *sizes[:-1]])
    for own, start in zip(np.split(places, places.searchsorted(starts[1:])), starts, strict=True):
        yield own - start


def check_same_order(X: Any, **given: Any) -> None:
    """Refuse to pair rows and values by position, if a shuffle orders only one of them."""
    for name, values in given.items():
        if values is not None and _shuffles(X) != _shuffles(values):
            raise ValueError(
                f"The rows and {name} cannot be paired: they do not come from one Dask frame, and "
                "a shuffle, as in a merge, gives rows in another order each time it is computed. "
                "Pass columns of one frame, as in df[columns] and df.y, or persist() it first."
            )


def _shuffles(collection: Any) -> set[Any]:
    """Only Dask's shuffle through the disk has no fixed order. Each keeps its rows in a zpartd."""
    keys = (collection.__dask_graph__() or ()) if hasattr(collection, "__dask_graph__") else ()
    return {key for key in keys if isinstance(key, tuple) and str(key[0]).startswith("zpartd-")}


def _from_one_frame(X: Any, values: Any) -> bool:
    """Whether both were made from the same partitions. Dask has no public name for this test."""
    if not (is_dask_frame(X) and is_dask_frame(values)):
        return False
    expressions = import_module("dask.dataframe.dask_expr._expr")
    return bool(expressions.are_co_aligned(X.expr, values.expr))


def _joined(X: Any, derived: dict[str, Any]) -> tuple[list[Any], dict[str, list[Any]]]:
    frame = X.map_partitions(
        partial(_as_block, list(derived)),
        *derived.values(),
        meta=(None, object),
        enforce_metadata=False,
        align_dataframes=False,
    )
    blocks = frame.to_delayed()
    values = {name: [block[1][name] for block in blocks] for name in derived}
    return [block[0] for block in blocks], values


def _as_block(names: list[str], rows: Any, *columns: Any) -> Block:
    values = dict(zip(names, map(np.asarray, columns), strict=True))
    for name, own in values.items():
        if len(own) != len(rows):
            raise ValueError(
                f"{name} must have a row for each of X, but one partition has {len(own)} for "
                f"{len(rows)}. Filter the whole frame, and then choose its columns."
            )
    return Block(rows, values)


def _blocks_of(X: Any) -> list[Any]:
    if is_dask_frame(X):
        return list(X.to_delayed())
    whole_rows = X.rechunk({axis: -1 for axis in range(1, X.ndim) if X.numblocks[axis] > 1})
    # Optimised apart, two arrays would each get a copy of the tasks that they share.
    return list(whole_rows.to_delayed(optimize_graph=False).ravel())


def _sizes(X: Any, blocks: list[Any]) -> list[int]:
    if not is_dask_frame(X) and not np.isnan(X.shape[0]):
        return list(X.chunks[0])
    dask = import_module("dask")
    return list(dask.compute(*map(dask.delayed(_count), blocks)))


def _count(rows: Any) -> int:
    """A sparse block has no `len`."""
    return int(rows.shape[0])


def _call(function: Callable[[Block], Any], block: Block) -> Any:
    return function(block)
