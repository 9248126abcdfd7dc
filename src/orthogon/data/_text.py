"""The kind and the value of one cell of text, and the text of one Python object."""

import datetime
import math
import unicodedata
from collections.abc import Hashable
from decimal import Decimal

import numpy as np

from orthogon.data._columns import Kind
from orthogon.data._dates import (
    is_date,
    is_period,
    parse_date,
    parse_duration,
    parse_time,
    possible_orders,
)
from orthogon.data._numbers import (
    BOOLEANS,
    MISSING_WORDS,
    NULL_WORDS,
    is_decorated_number,
    parse_vector,
    plain_number,
    without_zero_fraction,
)


def kind_of(text: str) -> Kind:
    """What a stripped cell is meant to be. A number may yet be in a form that is refused."""
    if (lower := text.lower()) in MISSING_WORDS:
        return Kind.EMPTY
    if lower in BOOLEANS:
        return Kind.BOOLEAN
    if plain_number(text, ".") or plain_number(text, ","):
        return Kind.NUMBER
    if (text[0] in "P-" or " day" in text) and not math.isnan(parse_duration(text)):
        return Kind.NUMBER
    if text[-1].isdigit() or ":" in text:
        if is_date(text):
            return Kind.DATE
        if not math.isnan(parse_time(text)):
            return Kind.TIME
    if is_decorated_number(text):
        return Kind.NUMBER
    return Kind.VECTOR if parse_vector(text) else Kind.CATEGORY


def as_category(text: str) -> str:
    """Remove what only storage changes: a zero fraction, and how accents and spaces are coded."""
    spaced = text.replace("\N{NO-BREAK SPACE}", " ")
    return unicodedata.normalize("NFC", without_zero_fraction(spaced))


def value_of(text: str) -> Hashable:
    """Equal for two ways to store one value: "true" and "True", "007" and "7.0", "NA" and "".

    A model stores the hash of a rare category's value, so a change here needs a migration.
    """
    if (lower := text.lower()) in NULL_WORDS:
        return None
    if lower in BOOLEANS:
        return BOOLEANS[lower]
    if plain := plain_number(text, None) or plain_number(text, ","):
        # A float would make neighbouring 19-digit codes equal.
        return float(plain) if "e" in lower and len(plain) > 24 else Decimal(plain)
    match kind_of(text):
        case Kind.DATE if possible_orders(text) is None and not is_period(text):
            return Kind.DATE, parse_date(text, True)
        case Kind.TIME:
            return Kind.TIME, parse_time(text)
        case Kind.VECTOR:
            return Kind.VECTOR, str(parse_vector(text))
    return unicodedata.normalize("NFC", text)


def spell(value: object) -> str:
    """Text that reads back as the same value, and "" for a missing one."""
    match value:
        case str():
            return value.strip()
        case bytes():
            return value.decode(errors="backslashreplace").strip()
        case np.datetime64() | np.timedelta64():
            return spell(value.astype(f"{value.dtype.char}8[us]").item())
        case datetime.timedelta():
            return str(value.total_seconds())
        case np.ndarray() if value.ndim == 0:
            return spell(value[()])
        case list() | tuple() | np.ndarray():
            return f"[{', '.join(spell(item) or 'nan' for item in value)}]"
    text = str(value)
    return "" if text in ("None", "nan", "NaN", "NaT", "<NA>") else text
