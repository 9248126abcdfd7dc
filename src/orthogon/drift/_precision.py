"""Bring two tables' numbers to the coarser one's precision, since storage is not drift."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from orthogon.data._batch import Batch
from orthogon.data._cells import Typed
from orthogon.data._choice import Choice
from orthogon.data._columns import LEVELS, Kind
from orthogon.distances._samples import rounded_to

# Rounding to float32 loses nothing worth a test if it keeps this share of the different values.
_KEPT_SHARE = 0.9

_Pair = tuple[NDArray[Any], NDArray[Any]]


def at_one_precision(a: Choice, b: Choice, first: Batch, second: Batch) -> tuple[Batch, Batch]:
    """`first` and `second` are rows of the paired columns of `a` and of `b`."""
    matrices = first.numbers.copy(order="F"), second.numbers.copy(order="F")
    slots = zip(*(matrix.T for matrix in matrices), strict=True)
    numeric = (column for column in a.columns if column.kind not in LEVELS)
    for column, *sizes in zip(numeric, _stored_sizes(a), _stored_sizes(b), strict=True):
        for _ in range(column.length):
            pair = next(slots)
            if column.kind in (Kind.DATE, Kind.TIME):
                _truncate_times(pair)
            elif min(sizes) < 8:
                _round(pair, np.dtype(f"f{min(sizes)}"))
            elif _may_have_been_float32(pair):
                _round(pair, np.dtype(np.float32))
    return first._replace(numbers=matrices[0]), second._replace(numbers=matrices[1])


def _stored_sizes(choice: Choice) -> Iterator[int]:
    """The bytes of each numeric column's floats, or 8 if it is not stored as floats."""
    positions = [column.position for column in choice.columns if column.kind not in LEVELS]
    (block,) = choice.table.blocks(sorted(positions), 1)
    for cells in map(block.cells, positions):
        if isinstance(cells, Typed) and cells.values.dtype.kind == "f":
            yield cells.values.itemsize
        else:
            yield 8


def _may_have_been_float32(pair: _Pair) -> bool:
    """Text, or a cast back to float64, keeps a float32's rounding and not its type."""
    distinct = [np.unique(values[~np.isnan(values)]) for values in pair]
    if all((values == np.rint(values)).all() for values in distinct):
        return False  # whole numbers are exact in any form
    with np.errstate(over="ignore"):
        pairs = [(values, values.astype(np.float32)) for values in distinct]
    if any(len(values) and (values == rounded).all() for values, rounded in pairs):
        return True
    return all(len(np.unique(rounded)) >= _KEPT_SHARE * len(values) for values, rounded in pairs)


def _round(pair: _Pair, dtype: np.dtype[Any]) -> None:
    """In place."""
    for values in pair:
        values[:] = rounded_to(dtype, values)


def _truncate_times(pair: _Pair) -> None:
    """In place, to the second or the millisecond if one side has no more than that."""
    microseconds = [np.rint(1e6 * values) for values in pair]
    present = [own[~np.isnan(own)] for own in microseconds]
    for unit in (1e6, 1e3):
        if any(len(own) and not (own % unit).any() for own in present):
            for values, own in zip(pair, microseconds, strict=True):
                values[:] = own // unit * unit / 1e6
            return
