"""The vectors that were added to an index, from wherever the caller keeps them."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from orthogon._utils._dask_rows import check_same_order
from orthogon._utils._names import frame_names
from orthogon.data._sources import values_of, without_column
from orthogon.search._contents import Contents
from orthogon.search._ids import check_ids, spell
from orthogon.search._sources import as_batch
from orthogon.search._store import Keys
from orthogon.search._vectors import Vectors, as_floats

# The values that are read from an array at a time, and that a function is asked for.
_READ_VALUES = 2**15
_FETCHED_VALUES = 2**21

_IN_ROWS = "Pass the vectors that were added, each in the row that its id names."


class Originals(NamedTuple):
    fetch: Callable[[Keys], Vectors]  # of sorted keys
    most_keys: int  # to fetch at a time
    remedy: str = "Pass the vectors that were added, each with its own id."


def from_memory(originals: Any, contents: Contents) -> Originals:
    """An array with a shape is only indexed, and not read."""
    quantizer = contents.quantizer
    if isinstance(originals, Mapping):
        originals = partial(_look_up, originals)
    if callable(originals) and not hasattr(originals, "shape"):
        return Originals(
            partial(_call, originals, contents), 64 + _FETCHED_VALUES // quantizer.width
        )
    check_same_order(None, rerank=originals)
    id_name = contents.reading.id_name
    keys = None
    if id_name and id_name in (frame_names(originals) or ()):
        keys = contents.keys_of(id_name, check_ids(id_name, values_of(originals, id_name)))
        originals = as_batch(without_column(originals, id_name))
    if quantizer.names:
        originals = quantizer._to_use()._in_fitted_order(originals, "rerank")
    return from_array(originals, contents, keys)


def from_array(originals: Any, contents: Contents, keys: Keys | None = None) -> Originals:
    """Its rows have these keys, or else their places as ids."""
    width = contents.quantizer.width
    if keys is None and contents.names is not None:
        raise TypeError(
            "The index's ids are strings, so they name no rows of rerank. Pass a mapping from id "
            "to vector, a function from ids to vectors, or the table that had the ids."
        )
    if not hasattr(originals, "shape") or hasattr(originals, "columns"):
        originals = np.asarray(originals)
    elif hasattr(originals, "tocsr"):  # some sparse formats cannot be indexed
        originals = originals.tocsr()
    if tuple(originals.shape[1:]) != (width,):
        raise ValueError(
            f"rerank must have rows of {width} columns, got shape {originals.shape}. {_IN_ROWS}"
        )
    most_keys = 64 + _READ_VALUES // width
    if keys is None:
        return Originals(partial(_rows_at, originals), most_keys, _IN_ROWS)
    order = keys.argsort(kind="stable")
    return Originals(partial(_rows_with, originals, contents, keys[order], order), most_keys)


def lacking_error(owner: str, contents: Contents, keys: Keys) -> ValueError:
    own = spell(contents.names, keys[:1]).item()
    return ValueError(f"{owner} has no vector for the id {own!r}. Pass all that were added.")


def _look_up(mapping: Mapping[Any, Any], ids: NDArray[Any]) -> list[Any]:
    try:
        return [mapping[own] for own in ids.tolist()]
    except KeyError as error:
        raise ValueError(
            f"rerank has no vector for the id {error}. Pass all that were added."
        ) from None


def _call(function: Callable[[Any], Any], contents: Contents, keys: Keys) -> Vectors:
    rows = _real(function(spell(contents.names, keys.copy())))
    wanted = len(keys), contents.quantizer.width
    if rows.shape != wanted:
        raise ValueError(
            f"rerank gave the shape {rows.shape} for {len(keys):,} ids. Give a vector of "
            f"{wanted[1]:,} numbers for each, in the order of the ids."
        )
    return rows


def _real(rows: Any) -> Vectors:
    rows = rows if hasattr(rows, "toarray") else np.asarray(rows)
    if rows.dtype.kind not in "biuf":
        raise TypeError(f"rerank must hold real numbers, got dtype {rows.dtype}.")
    return as_floats(rows)


def _rows_at(originals: Any, places: Keys) -> Vectors:
    outside = places[(places < 0) | (places >= originals.shape[0])]
    if outside.size:
        raise ValueError(
            f"rerank has {originals.shape[0]:,} rows, and so none for the id {outside[0]}. "
            + _IN_ROWS
        )
    return _real(originals[places])


def _rows_with(
    originals: Any, contents: Contents, keys: Keys, order: NDArray[np.intp], wanted: Keys
) -> Vectors:
    """`keys` are sorted, and are those of the rows in that `order`."""
    places = keys.searchsorted(wanted)
    lacking = wanted[keys.take(places, mode="clip") != wanted] if len(keys) else wanted
    if lacking.size:
        raise lacking_error("rerank", contents, lacking)
    return _rows_at(originals, order[places])
