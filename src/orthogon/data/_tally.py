"""Running counts of what a table's cells hold, from which a survey draws its conclusions."""

import math
from collections import Counter
from typing import Any

import numpy as np
from numpy.typing import NDArray

from orthogon.data._cells import Cells, Typed
from orthogon.data._columns import Kind, Notation
from orthogon.data._dates import possible_orders, read_date
from orthogon.data._numbers import needs_other_decimal, parse_vector
from orthogon.data._text import kind_of
from orthogon.data._zones import ZoneTally

MOST_CATEGORIES = 1000

# After so many different words, a column that is mostly words is not parsed any further.
_ENOUGH_WORDS = 10_000

# NumPy reduces a matrix of shorter rows faster once it is stored by columns.
_SHORT_ROW = 64


class NumberStatistics:
    """The count, range, mean and variance of each column of a matrix, leaving out NaN."""

    def __init__(self, width: int) -> None:
        self.count = np.zeros(width, np.int64)
        self.mean = np.zeros(width)
        self._squares = np.zeros(width)
        self.low = np.full(width, np.nan)
        self.high = np.full(width, np.nan)

    def add(self, matrix: NDArray[Any]) -> None:
        """Batches are merged by the formula of Chan, Golub and LeVeque."""
        if matrix.shape[1] < _SHORT_ROW:
            matrix = np.asfortranarray(matrix)
        self.low = np.fmin(self.low, np.fmin.reduce(matrix))
        self.high = np.fmax(self.high, np.fmax.reduce(matrix))
        count = np.full(matrix.shape[1], len(matrix))
        with np.errstate(all="ignore"):  # what uses an infinite variance refuses it
            if gaps := np.isnan(total := matrix.sum(axis=0, dtype=float)).any():
                missing = np.isnan(matrix)
                count -= missing.sum(axis=0)
                total = np.where(missing, 0, matrix).sum(axis=0, dtype=float)
            mean = total / count.clip(1)
            deviations = matrix - mean
            if gaps:
                deviations[missing] = 0
            share = count / (self.count + count).clip(1)
            step = mean - self.mean
            self._squares += np.einsum("ij,ij->j", deviations, deviations)
            self._squares += step * (self.count * share) * step
            self.mean += share * step
        self.count += count

    @property
    def variance(self) -> NDArray[np.float64]:
        return np.asarray(self._squares / self.count.clip(1))


class CellTally:
    """The cells of one column that are not plain numbers."""

    def __init__(self) -> None:
        self.kinds = Counter[Kind]()  # EMPTY counts the words for a missing value too
        self.n_blank = 0
        self.words = Counter[str]()  # stops growing past MOST_CATEGORIES
        self.lengths: set[int] = set()  # of vectors
        self.other_decimal = ""
        self.n_other_decimal = 0  # numbers that need the other mark
        self.orders: dict[frozenset[bool], str] = {}  # a date for each set of possible orders
        self.zones = ZoneTally()
        self.years = Counter[int]()  # of the dates that have all four digits
        self.short_years: dict[int, str] = {}  # a date for each year of two
        self._n_distinct = 0

    def add(self, cells: Cells, notation: Notation) -> None:
        if isinstance(cells, Typed):
            n_missing = int(cells.missing.sum())
            self.kinds.update({Kind.EMPTY: n_missing, cells.kind: len(cells.missing) - n_missing})
            self.n_blank += n_missing
            self.lengths.update(cells.values.shape[1:])
            if cells.kind is Kind.DATE:
                years = cells.values[~cells.missing].astype("M8[Y]").astype(np.int64) + 1970
                distinct, n_dates = np.unique(years, return_counts=True)
                self.years.update(dict(zip(distinct.tolist(), n_dates.tolist(), strict=True)))
            if cells.zone:
                self.zones.names[cells.zone] += 1
            return
        counts = np.bincount(cells.codes, minlength=len(cells.distinct)).tolist()
        for text, count in zip(cells.distinct, counts, strict=True):
            if not count:
                continue
            settled = self._n_distinct > _ENOUGH_WORDS and text
            kind = Kind.CATEGORY if settled else kind_of(text)
            self.kinds[kind] += count
            self.n_blank += 0 if text else count
            if text and (len(self.words) <= MOST_CATEGORIES or text in self.words):
                self.words[text] += count
            if not settled:
                self._add_details(text, kind, count, notation)

    def _add_details(self, text: str, kind: Kind, count: int, notation: Notation) -> None:
        if kind is Kind.CATEGORY:
            self._n_distinct += 2 * self.kinds[kind] > self.kinds.total()
        elif kind is Kind.VECTOR:
            self.lengths.add(len(parse_vector(text) or ()))
        elif kind is Kind.DATE:
            self._add_date(text, count)
        elif kind is Kind.NUMBER and needs_other_decimal(text, notation.decimal):
            self.other_decimal = self.other_decimal or text
            self.n_other_decimal += count

    def _add_date(self, text: str, count: int) -> None:
        if orders := possible_orders(text):
            self.orders.setdefault(frozenset(orders), text)
        seconds, offset, year = read_date(text, max(orders or [True]))
        if len(year) == 2:
            self.short_years.setdefault(int(year), text)
        else:
            self.years[int(year)] += count
        if not math.isnan(offset):
            self.zones.add_offset(seconds - offset, offset)
