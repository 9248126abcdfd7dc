"""Numbers, booleans and vectors, written as text."""

import math
import re

from orthogon.data._dates import parse_duration

_EXPONENT = r"(?:[eE][-+]?\d+)?"
_SPACES = " \N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}\N{THIN SPACE}'’"
_OTHER_MARK = {".": ",", ",": "."}

# Python's float() also takes 1_12 and the digits of other scripts, so a pattern decides first.
_PLAIN = {
    mark: re.compile(rf"[-+−]?(?:\d+[{mark}]?\d*|[{mark}]\d+){_EXPONENT}", re.ASCII)
    for mark in ".,"
}
_GROUPED = {
    mark: re.compile(
        rf"[-+−]?[1-9]\d{{0,2}}([{other}{_SPACES}])\d{{3}}(?:\1\d{{3}})*(?:[{mark}]\d+)?", re.ASCII
    )
    for mark, other in _OTHER_MARK.items()
}

# Numbers as people decorate them: grouped digits, a currency, a percentage, a bracketed loss.
# Such a column holds numbers that need attention, and must not pass for categories.
_DECORATED = re.compile(
    rf"[-+−(]?[$€£¥]? ?[-−]?\d[\d.,{_SPACES}]*{_EXPONENT}[{_SPACES}]?[%$€£¥]?[-)]?"
    r"|[-+]?inf(inity)?",
    re.ASCII | re.IGNORECASE,
)
_QUANTITY = re.compile(
    r"([A-Z]{3}\s|[A-Z]{1,2}\$\s?)?[-+−]?\d[\d.,]*\s?((?:[^\W\d_]|°)[^\s\d]{0,11}[23]?)?"
)
_WHOLE_WITH_POINT = re.compile(r"(-?(?:0|[1-9]\d*))\.0+", re.ASCII)

BOOLEANS = {"false": 0.0, "true": 1.0}
# The words that programs write for a missing value, and read as one; then those of people.
NULL_WORDS = frozenset(["", "na", "n/a", "#n/a", "<na>", "nan", "-nan", "nat", "null", "none"])
MISSING_WORDS = NULL_WORDS | {"?", "-", "."}


def plain_number(text: str, decimal: str | None) -> str | None:
    """The number in Python's notation. Digits may be grouped only if the mark is named."""
    mark = decimal or "."
    if not _PLAIN[mark].fullmatch(text):
        if not (grouped := decimal and _GROUPED[mark].fullmatch(text)):
            return None
        text = text.replace(grouped[1], "")
    return text.replace(",", ".").replace("−", "-")


def parse_number(text: str, decimal: str | None) -> float:
    """NaN if the text is no number. A boolean is 0 or 1, and a duration is its seconds."""
    plain = plain_number(text, decimal)
    return BOOLEANS.get(text.lower(), parse_duration(text)) if plain is None else float(plain)


def needs_other_decimal(text: str, decimal: str | None) -> bool:
    """Whether the text is a number only once another decimal mark is named."""
    return not plain_number(text, decimal) and any(plain_number(text, mark) for mark in ".,")


def is_decorated_number(text: str) -> bool:
    return _DECORATED.fullmatch(text) is not None


def may_group_thousands(text: str) -> bool:
    """Whether the point in a number such as 1.756 could separate thousands."""
    return "." in text and _GROUPED[","].fullmatch(text) is not None


def unit_of(text: str) -> str | None:
    """The "kg" of "1050 kg", or the "USD" of "USD 12"."""
    match = _QUANTITY.fullmatch(text)
    return (match[1] or match[2] or "").strip() or None if match else None


def without_zero_fraction(text: str) -> str:
    """Turn 1.0 into 1: pandas writes whole numbers that way once their column has a gap."""
    match = _WHOLE_WITH_POINT.fullmatch(text)
    return match[1] if match else text


def parse_vector(text: str) -> list[float] | None:
    """A list as Python, JSON or NumPy prints it. A missing element is NaN."""
    if not (text.startswith("[") and text.endswith("]")):
        return None
    vector = []
    for item in text[1:-1].replace(",", " ").split():
        if (plain := plain_number(item, None)) is None and item.lower() not in NULL_WORDS:
            return None
        vector.append(math.nan if plain is None else float(plain))
    return vector
