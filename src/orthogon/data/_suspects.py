"""Signs that part of a table is not data, or is not what it seems to be."""

import re
import zlib
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from orthogon._utils._hashing import hash_rows
from orthogon._utils._names import abbreviate, fold_name
from orthogon.data._cells import Texts, as_texts
from orthogon.data._columns import Column
from orthogon.data._numbers import MISSING_WORDS, may_group_thousands, unit_of
from orthogon.data._table import CellBlock
from orthogon.data._tally import NumberStatistics

# With no more rows than this, values may all differ or count upwards by chance.
FEW_ROWS = 20

_IDENTIFIER_NAME = re.compile(
    r"(?i:(.*[\W_])?(id|uid|key|row.?(number|num)|nr|no\.?)|idx|index|row|rownames|#|level_\d)"
    r"|.*[a-z]I[dD]"
)
_TIME_WORDS = frozenset(
    [
        "t",
        "ts",
        "time",
        "timestamp",
        "timestep",
        "epoch",
        "date",
        "day",
        "week",
        "month",
        "quarter",
        "year",
        "yr",
        "season",
        "period",
        "hour",
        "minute",
        "second",
        "trend",
        "step",
        "tick",
        "cycle",
    ]
)
_SUMMARY_WORD = re.compile(r"((grand |sub.?)?totals?|sum|mean|average)\s?:?", re.I)
_MOST_UNITS = 3
_SEASON = re.compile(r"(\d{4})-(\d\d)")
_DISPLAYED_VECTOR = re.compile(
    r"\[+[-+\d.e,\s]{6,2000}?(\.\.\.|…)|(tensor|array)\(\[+\s*[-\d]|\[np\.(float|int)"
)

# Two words that stand apart; or a name, with no digit; or four characters beyond Latin's in a row.
_WORD = re.compile(r"(?<!\S)[(\"']?[^\W\d_]{2,}[.,;:!?)\"']*(?!\S)")
_NAME_OR_SCRIPT = re.compile(r"^(?=.*[a-z])[^\d@_/]+$|[^\0-\u036f]{4}|^[^\0-\u036f]+$")

# Repeats are counted among so many different values of a column.
_VALUES_COUNTED = 4096


def is_identifier_name(name: str) -> bool:
    return _IDENTIFIER_NAME.fullmatch(name) is not None


def words_of(name: str) -> set[str]:
    """In lower case and singular, of a name such as "fiscal_years" or "orderDate"."""
    return {word.lower().removesuffix("s") for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+", name)}


def is_time_name(name: str) -> bool:
    return name.lower() in _TIME_WORDS or not _TIME_WORDS.isdisjoint(words_of(name))


def may_be_serial_dates(name: str, low: float, high: float) -> bool:
    """From 1954 to 2064."""
    return bool(low > 20_000 and high < 60_000) and is_time_name(name)


def is_prose(texts: Collection[str]) -> bool:
    """Whether texts that all differ are sentences, titles or names, and not codes."""

    def has_words(text: str) -> bool:
        return len(_WORD.findall(text)) > 1 or _NAME_OR_SCRIPT.search(text) is not None

    words_vary = len({re.sub(r"\d+", "", text) for text in texts}) > 1
    return words_vary and 2 * sum(has_words(text[:200]) for text in texts) > len(texts)


def is_summary_word(text: str) -> bool:
    return _SUMMARY_WORD.fullmatch(text) is not None


class RepeatCheck:
    """Counts the rows of the values with the least hashes, which are a sample of all the values."""

    def __init__(self) -> None:
        self._hashes = np.empty(0, np.uint64)
        self._counts: NDArray[Any] = np.empty(0)

    def add_numbers(self, values: NDArray[Any]) -> None:
        present = values[~np.isnan(values)]
        self._add(hash_rows(present[:, None]), np.ones(len(present)))

    def add_texts(self, cells: Texts) -> None:
        counts = np.bincount(cells.codes, minlength=len(cells.distinct))
        present = [place for place, text in enumerate(cells.distinct) if text and counts[place]]
        sums = [zlib.crc32(cells.distinct[place].encode(errors="replace")) for place in present]
        self._add(hash_rows(np.array(sums, float)[:, None]), counts[present])

    def _add(self, hashes: NDArray[np.uint64], counts: NDArray[Any]) -> None:
        distinct, places = np.unique(np.hstack([self._hashes, hashes]), return_inverse=True)
        self._counts = np.bincount(places, np.hstack([self._counts, counts]))[:_VALUES_COUNTED]
        self._hashes = distinct[:_VALUES_COUNTED]

    @property
    def all_differ(self) -> bool:
        """Among over a thousand values, one row in a hundred may repeat another."""
        n_values = len(self._hashes)
        allowed = n_values // 100 if n_values > 1000 else 0
        return n_values > FEW_ROWS and bool(self._counts.sum() - n_values <= allowed)


class RowNumberCheck:
    """Finds columns of whole numbers that rise with each row, or are consecutive in any order."""

    def __init__(self, width: int) -> None:
        self.whole = np.ones(width, bool)
        self._rising = np.ones(width, bool)
        self._last = np.full(width, -np.inf)

    def add(self, matrix: NDArray[Any]) -> None:
        for rows in (matrix[:16], matrix):  # the first rows rule out most columns at once
            among = np.flatnonzero(self.whole)
            part = rows[:, among]
            self.whole[among] = (part == np.rint(part)).all(axis=0)
        among = np.flatnonzero(self.whole & self._rising)
        part = matrix[:, among]
        self._rising[among] = (part[0] > self._last[among]) & (part[1:] > part[:-1]).all(axis=0)
        self._last = matrix[-1].copy()

    def found(self, statistics: NumberStatistics) -> NDArray[np.bool_]:
        n = statistics.count.astype(float)
        with np.errstate(all="ignore"):
            even = np.isclose(statistics.variance, (n**2 - 1) / 12, rtol=1e-9, atol=0)
            consecutive = even & (statistics.high - statistics.low == n - 1)
        return np.asarray(self.whole & (n > FEW_ROWS) & (self._rising | consecutive))


def sums_the_rest(statistics: NumberStatistics, last: NDArray[Any]) -> bool:
    """Whether the last row holds the sums of those above, in most columns where it has one."""
    with np.errstate(all="ignore"):
        n = statistics.count
        present = np.isfinite(last) & (last != 0)
        sums = np.isclose(statistics.mean * n, 2 * last, rtol=1e-6, atol=0)
        # In a sparse column of counts, a row can equal the sum of a few others by chance. That
        # is not so of the sum of many, nor of a number with many decimals.
        rest = (statistics.variance + statistics.mean**2) * n - last**2
        no_chance = (last**2 > 4 * rest) | (np.round(last, 2) != last)
    return bool((sums & no_chance & present).any() and 2 * (sums & present).sum() > present.sum())


def quantity_among(words: Counter[str]) -> str | None:
    """An example, if most cells are numbers with a unit, and the units are few."""
    units = {word: unit for word in words if (unit := unit_of(word))}
    mostly = 2 * sum(words[word] for word in units) > words.total()
    return next(iter(units)) if mostly and len(set(units.values())) <= _MOST_UNITS else None


def unreadable_vector_among(words: Counter[str]) -> str | None:
    """An example, if most cells are vectors as NumPy, torch or pandas display them."""
    found = [word for word in words if _DISPLAYED_VECTOR.match(word)]
    if 2 * sum(words[word] for word in found) <= words.total():
        return None
    return found[0] if len(found[0]) <= 90 else f"{found[0][:40]} … {found[0][-20:]}"


def are_seasons(words: Collection[str]) -> bool:
    """Whether they are such as 2011-12 and 2012-13, of which the first could be a month."""
    matches = [_SEASON.fullmatch(word) for word in words if word.lower() not in MISSING_WORDS]
    return bool(matches) and all(m and (int(m[1]) + 1) % 100 == int(m[2]) for m in matches)


def remarks_on_categories(name: str, words: Iterable[str]) -> list[str]:
    spellings = defaultdict(list)
    for word in sorted(words):
        spellings[fold_name(word)].append(word)
    remarks = []
    if alike := [word for group in spellings.values() if len(group) > 1 for word in group]:
        remarks.append(
            f"In {name!r}, values that differ only in case or spacing are kept apart: "
            f"{abbreviate(alike, 6)}."
        )
    if absent := [
        word for key, group in spellings.items() if key in MISSING_WORDS for word in group
    ]:
        remarks.append(f"In {name!r}, {abbreviate(absent)} counts as a category, not as missing.")
    if totals := [word for word in words if "total" in word.lower() and is_summary_word(word)]:
        remarks.append(f"{name!r} holds {totals[0]!r}. If such rows sum others, remove them.")
    return remarks


class ThousandsCheck:
    """Finds the columns in which every point could group thousands, as in 1.756 beside 950."""

    def __init__(self, columns: Sequence[Column]) -> None:
        self._columns = columns
        self._decimal = np.zeros(len(columns), bool)  # a point there is surely a decimal mark
        self.examples: dict[int, str] = {}  # by place in `columns`

    def add(self, block: CellBlock, matrix: NDArray[Any], rest: Sequence[int]) -> None:
        undecided = np.flatnonzero(~self._decimal)
        values = np.abs(matrix[:, undecided])
        with np.errstate(all="ignore"):
            finer = np.abs(1000 * values - np.rint(1000 * values)) > 1e-6
            fraction = values != np.floor(values)
        self._decimal[undecided] = (fraction & (finer | (values < 1) | (values > 1000))).any(axis=0)
        # Whole numbers of five digits would have been grouped, and are many to look through.
        candidates = undecided[~self._decimal[undecided] & ~(values >= 10_000).any(axis=0)]
        for place in {*candidates.tolist(), *rest}:
            for text in as_texts(block.cells(self._columns[place].position)).distinct:
                if may_group_thousands(text):
                    self.examples.setdefault(place, text)
                elif "." in text and text.replace(".", "", 1).lstrip("-+").isdigit():
                    self._decimal[place] = True
        self.examples = {p: text for p, text in self.examples.items() if not self._decimal[p]}

    @property
    def points_are_decimal_elsewhere(self) -> bool:
        return bool(self._decimal.any())
