"""Some cells of one column, in the two forms that every source is brought to."""

import math
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from orthogon.data._columns import Column, Kind, Notation
from orthogon.data._dates import Moment, parse_time, possible_orders, read_date
from orthogon.data._numbers import MISSING_WORDS, parse_number, parse_vector
from orthogon.data._text import spell
from orthogon.data._zones import on_clock

# The days from 1970 that 64 bits of microseconds reach.
_MOST_DAYS = 10**8


class Texts(NamedTuple):
    """Each distinct cell once, stripped, so that it is parsed once. A missing cell is ""."""

    codes: NDArray[np.integer]
    distinct: list[str]

    def spelled(self) -> NDArray[np.object_]:
        return np.array(self.distinct, object).take(self.codes)


class Typed(NamedTuple):
    """Numbers, booleans, dates or vectors that were stored as such."""

    values: NDArray[Any]  # a matrix for vectors
    missing: NDArray[np.bool_]
    zone: str | None = None  # from which dates were converted to UTC

    @property
    def kind(self) -> Kind:
        if self.values.ndim == 2:
            return Kind.VECTOR
        return {"b": Kind.BOOLEAN, "M": Kind.DATE}.get(self.values.dtype.kind, Kind.NUMBER)

    def numbers(self) -> NDArray[np.float64]:
        if self.kind is Kind.DATE:
            microseconds = self.values.astype("M8[us]") - np.datetime64(0, "us")
            numbers = microseconds / np.timedelta64(1, "s")
            if np.can_cast(self.values.dtype, "M8[ms]"):  # a coarse unit, whose cast can wrap round
                numbers[abs(self.values.astype("M8[D]").view(np.int64)) > _MOST_DAYS] = np.inf
        else:
            numbers = self.values.astype(np.float64)
        numbers[self.missing] = np.nan
        return np.asarray(numbers)


Cells: TypeAlias = Texts | Typed


def from_objects(objects: Iterable[object]) -> Texts:
    places: dict[str, int] = {}
    texts = (one if type(one) is str else spell(one) for one in objects)
    codes = np.fromiter((places.setdefault(text, len(places)) for text in texts), np.intp)
    return Texts(codes, [text.strip() for text in places])


def from_array(array: NDArray[Any], missing: NDArray[np.bool_] | None = None) -> Cells:
    """A vector of cells, or a matrix whose rows are vectors."""
    if missing is None:
        missing = np.zeros(len(array), bool)
    if array.dtype.kind == "m":
        array = array / np.timedelta64(1, "s")
    if array.dtype.kind in "fM":
        missing = missing | np.isnan(array).reshape(len(array), -1).all(axis=1)
    if array.dtype.kind in "biuf" or (array.dtype.kind == "M" and array.ndim == 1):
        return Typed(array, missing)
    if array.dtype.kind == "O" and array.ndim == 1 and (cells := _as_numbers(array, missing)):
        return cells
    objects = array.tolist()
    for row in np.flatnonzero(missing):
        objects[row] = ""
    return from_objects(objects)


def _as_numbers(objects: NDArray[Any], missing: NDArray[np.bool_]) -> Cells | None:
    """Python numbers, or lists of one length of them, which would take far longer through text."""
    missing = missing | np.fromiter((one is None for one in objects), bool, len(objects))
    present = objects[~missing].tolist()
    types = set(map(type, present))
    if not types or not (types <= {int, float} or types <= {list, np.ndarray}):
        return None
    try:
        values = np.array(present)
    except ValueError:  # their lengths differ
        return None
    if values.ndim > 2 or values.dtype.kind not in "iuf" or values.size == 0:
        return None
    if int in types and values.dtype.kind == "f" and (np.abs(values) >= 2**53).any():
        return None  # a long code, which a float would round
    filled = np.zeros((len(objects), *values.shape[1:]), values.dtype)
    filled[~missing] = values
    return from_array(filled, missing)


def as_texts(cells: Cells) -> Texts:
    if isinstance(cells, Texts):
        return cells
    if cells.kind is Kind.VECTOR:
        codes, distinct = from_objects(cells.values)
    else:
        values, codes = np.unique(cells.values, return_inverse=True)
        if cells.kind is Kind.DATE and values.dtype != "M8[D]":
            distinct = [spell(value) + "+00:00" * bool(cells.zone) for value in values]
        else:
            distinct = values.astype(str).tolist()
    return Texts(np.where(cells.missing, len(distinct), codes), [*distinct, ""])


def read_numbers(
    cells: Cells, column: Column, notation: Notation
) -> tuple[NDArray[np.float64], NDArray[np.bool_]]:
    """Rows of `column.length` numbers, NaN where there is none; and the unreadable rows."""
    if isinstance(cells, Typed):
        stored = Kind.NUMBER if cells.kind is Kind.BOOLEAN else cells.kind
        wanted = Kind.NUMBER if column.kind is Kind.BOOLEAN else column.kind
        values = cells.numbers().reshape(len(cells.missing), -1)
        if stored is not wanted or values.shape[1] != column.length:
            return np.full((len(values), column.length), np.nan), ~cells.missing
        if cells.zone:
            values = on_clock(values[:, 0], column.zone or cells.zone)[:, None]
        return values, np.asarray(np.isinf(values).any(axis=1))
    absent = np.array([text.lower() in MISSING_WORDS for text in cells.distinct], bool)
    if column.kind is Kind.DATE:
        values = _read_dates(cells, column, notation)[:, None]
    else:
        values = np.array(list(map(_parser(column, notation), cells.distinct)))
        values = values.reshape(-1, column.length)
    unreadable = np.isinf(values).any(axis=1) | (np.isnan(values).all(axis=1) & ~absent)
    if column.kind is Kind.VECTOR:  # one of the right length may have no element that is known
        for place in np.flatnonzero(unreadable & ~np.isinf(values).any(axis=1)):
            unreadable[place] = len(parse_vector(cells.distinct[place]) or ()) != column.length
    return values[cells.codes], unreadable[cells.codes]


def _read_dates(cells: Texts, column: Column, notation: Notation) -> NDArray[np.float64]:
    """Each distinct text, on the clock of the column's zone. One with no offset stands."""
    order = _date_order(cells, column, notation)
    moments = (
        Moment()
        if order is None and possible_orders(text)
        else read_date(text, bool(order), column.first_year)
        for text in cells.distinct
    )
    seconds, offsets = np.array([moment[:2] for moment in moments]).reshape(-1, 2).T
    zoned = ~np.isnan(offsets)
    if column.zone and zoned.any():
        seconds[zoned] = on_clock(seconds[zoned] - offsets[zoned], column.zone)
    return np.asarray(seconds)


def _parser(column: Column, notation: Notation) -> Callable[[str], Any]:
    if column.kind is Kind.TIME:
        return parse_time
    if column.kind is Kind.VECTOR:
        blank = [math.nan] * column.length
        return lambda text: v if len(v := parse_vector(text) or []) == column.length else blank
    return lambda text: parse_number(text, notation.decimal)


def _date_order(cells: Texts, column: Column, notation: Notation) -> bool | None:
    """What the user said, or else what these cells prove, or else what the column had before."""
    if notation.day_first is not None:
        return notation.day_first
    possible = {True, False}.intersection(*filter(None, map(possible_orders, cells.distinct)))
    return possible.pop() if len(possible) == 1 else column.day_first
