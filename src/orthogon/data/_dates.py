"""Dates and times, written as text. Nothing here reads the machine's time zone or locale."""

import math
import re
from datetime import UTC, datetime
from typing import NamedTuple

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
_ZONE = r"\s?(?P<zone>Z|UTC|GMT|(?P<east>[-+])(?P<hours>\d\d):?(?P<minutes>\d\d)?)"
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

# A month, a quarter or a week, as pandas writes it. It is read as its first day.
_PERIOD = re.compile(
    r"(?P<year>(?:19|20)\d\d)"
    r"(?:-(?P<month>0[1-9]|1[0-2])(?:-(?P<day>\d\d)/\d{4}-\d\d-\d\d)?|Q(?P<quarter>[1-4]))"
)

_ISO_DURATION = re.compile(
    r"(?P<sign>-)?P(?=.)(?:(?P<days>-?\d+)D)?"
    r"(?:T(?=.)(?:(?P<hours>\d+)H)?(?:(?P<minutes>\d+)M)?(?:(?P<seconds>\d+(?:\.\d+)?)S)?)?",
    re.ASCII,
)
_DAYS_AND_CLOCK = re.compile(
    r"(?P<sign>)(?P<days>-?\d+) days?"
    r"(?:,? \+?(?P<hours>\d\d?):(?P<minutes>\d\d):(?P<seconds>\d\d(?:\.\d+)?))?",
    re.ASCII,
)


class Moment(NamedTuple):
    """A date as it is written."""

    seconds: float = math.nan  # since 1970, on its own clock
    offset: float = math.nan  # of that clock from UTC, if it is given
    year: str = ""


def parse_duration(text: str) -> float:
    """Seconds, or NaN. It is written as ISO 8601, pandas or Python does: PT90S, 0 days 00:01:30."""
    if not (match := _ISO_DURATION.fullmatch(text) or _DAYS_AND_CLOCK.fullmatch(text)):
        return math.nan
    units = {"days": DAY, "hours": 3600, "minutes": 60, "seconds": 1}
    seconds = sum(float(match[name] or 0) * unit for name, unit in units.items())
    return -seconds if match["sign"] else seconds


def is_period(text: str) -> bool:
    return _PERIOD.fullmatch(text) is not None


def parse_time(text: str) -> float:
    """Seconds since midnight, or NaN."""
    return _clock(match.groupdict()) if (match := _TIME.fullmatch(text)) else math.nan


def read_date(text: str, day_first: bool, first_year: int | None = 1969) -> Moment:
    """A year of two digits is among the hundred from `first_year`. By default, as POSIX has it."""
    if period := _PERIOD.fullmatch(text):
        month = period["month"] or 3 * int(period["quarter"]) - 2
        text = f"{period['year']}-{month}-{period['day'] or 1}"
    if not (match := next(filter(None, (form.fullmatch(text) for form in _DATES)), None)):
        return Moment()
    parts = match.groupdict()
    if "first" in parts:
        parts["day"], parts["month"] = (parts["first"], parts["then"])[:: 1 if day_first else -1]
    year = int(parts["year"])
    month = parts["month"].lower()
    if len(parts["year"]) == 2:
        if first_year is None:
            return Moment(year=parts["year"])
        year = first_year + (year - first_year) % 100
    try:
        date = datetime(year, int(_MONTH_NUMBERS.get(month, month)), int(parts["day"]), tzinfo=UTC)
    except ValueError:
        return Moment()
    offset = 3600.0 * int(parts["hours"] or 0) + 60 * int(parts["minutes"] or 0)
    offset = (-offset if parts["east"] == "-" else offset) if parts["zone"] else math.nan
    return Moment(date.timestamp() + _clock(parts), offset, parts["year"])


def parse_date(text: str, day_first: bool) -> float:
    """Seconds since 1970, or NaN. A time with no zone is taken as it stands, as if in UTC."""
    seconds, offset, _ = read_date(text, day_first)
    return seconds if math.isnan(offset) else seconds - offset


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
