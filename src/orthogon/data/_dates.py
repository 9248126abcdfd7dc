"""Dates and times, written as text. Nothing here reads the machine's time zone or locale."""

import math
import re
from datetime import UTC, datetime

DAY = 86_400.0
WEEK = 7 * DAY
YEAR = 365.2425 * DAY

_MONTHS = "january february march april may june july august september october november december"
_MONTH_NUMBERS = {
    name[:length]: number
    for number, name in enumerate(_MONTHS.split(), 1)
    for length in (3, 4, None)
}

_CLOCK = (
    r"(?P<hour>\d\d?):(?P<minute>[0-5]\d)(?::(?P<second>[0-5]\d(?:[.,]\d+)?))?"
    r"(?:\s?(?P<half>[ap])m)?"
)
_ZONE = r"\s?(?:Z|UTC|GMT|(?P<east>[-+])(?P<hours>\d\d):?(?P<minutes>\d\d)?)"
_CALENDARS = (
    r"(?P<year>\d{4})(?P<mark>[-/.])(?P<month>\d\d?)(?P=mark)(?P<day>\d\d?)",
    r"(?P<first>\d\d?)(?P<mark>[-/])(?P<then>\d\d?)(?P=mark)(?P<year>\d{4}|\d\d)",
    # With points the day comes first. Two digits in each part keep 1.2.10 a version number.
    r"(?=\d\d\.\d\d\.|.*\.\d{4})(?P<day>\d\d?)\.(?P<month>\d\d?)\.(?P<year>\d{4}|\d\d)",
    r"(?P<day>\d\d?)\.?[- ](?P<month>[a-z]{3,9})\.?,?[- ](?P<year>\d{4}|\d\d)",
    r"(?P<month>[a-z]{3,9})\.? (?P<day>\d\d?),? (?P<year>\d{4})",
)
_DATES = [re.compile(rf"{form}(?:(?:T|,? ){_CLOCK}(?:{_ZONE})?)?", re.I) for form in _CALENDARS]
_TIME = re.compile(_CLOCK, re.I)


def parse_time(text: str) -> float:
    """Seconds since midnight, or NaN."""
    return _clock(match.groupdict()) if (match := _TIME.fullmatch(text)) else math.nan


def parse_date(text: str, day_first: bool) -> float:
    """Seconds since 1970, or NaN. A time with no zone is taken as it stands, as if in UTC."""
    if not (match := next(filter(None, (form.fullmatch(text) for form in _DATES)), None)):
        return math.nan
    parts = match.groupdict()
    if "first" in parts:
        parts["day"], parts["month"] = (parts["first"], parts["then"])[:: 1 if day_first else -1]
    year = int(parts["year"])
    month = parts["month"].lower()
    if len(parts["year"]) == 2:
        year += 2000 if year < 69 else 1900  # as POSIX has it
    try:
        date = datetime(year, int(_MONTH_NUMBERS.get(month, month)), int(parts["day"]), tzinfo=UTC)
    except ValueError:
        return math.nan
    offset = 3600 * int(parts["hours"] or 0) + 60 * int(parts["minutes"] or 0)
    return date.timestamp() + _clock(parts) + (-offset if parts["east"] == "+" else offset)


def is_date(text: str) -> bool:
    return not (math.isnan(parse_date(text, True)) and math.isnan(parse_date(text, False)))


def possible_orders(text: str) -> set[bool] | None:
    """The values of `day_first` under which this is a date, or None if both mean the same."""
    if not (match := _DATES[1].fullmatch(text)) or int(match["first"]) == int(match["then"]):
        return None
    return {order for order in (True, False) if not math.isnan(parse_date(text, order))} or None


def _clock(parts: dict[str, str]) -> float:
    if parts["hour"] is None:
        return 0.0
    hour = int(parts["hour"])
    if hour > (12 if parts["half"] else 23):
        return math.nan
    if parts["half"]:
        hour = hour % 12 + 12 * (parts["half"].lower() == "p")
    second = float((parts["second"] or "0").replace(",", "."))
    return 3600 * hour + 60 * int(parts["minute"]) + second
