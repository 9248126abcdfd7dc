"""Time zones. A column of dates has one, or none, and its cells are read on that zone's clock."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from zoneinfo import ZoneInfo, available_timezones

import numpy as np
from numpy.typing import NDArray

from orthogon.data._dates import DAY, WEEK, YEAR

_FIXED = re.compile(r"(?:UTC)?([-+])([01]\d|2[0-3]):?([0-5]\d)")

# A zone changes its offset at most once in a week, and then at a whole minute.
_MINUTE = 60.0

# The instants that Python's dates reach in every zone.
_REACH = -1968 * YEAR, 8029 * YEAR
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


def zone_name(given: str) -> str:
    """Of a zone as a frame or a file spells it. One that has no name here counts as UTC."""
    if fixed := _FIXED.fullmatch(given):
        return "{}{}:{}".format(*fixed.groups())
    name = given.rpartition("zoneinfo/")[2].removeprefix("dateutil/").removesuffix("')")
    return name if re.fullmatch(r"[A-Z][\w+/-]*", name) else "UTC"


def _zone(name: str) -> tzinfo:
    if name == "UTC":
        return UTC
    if fixed := _FIXED.fullmatch(name):
        offset = timedelta(hours=int(fixed[2]), minutes=int(fixed[3]))
        return timezone(offset if fixed[1] == "+" else -offset)
    try:
        return ZoneInfo(name)
    except (KeyError, OSError, ValueError):
        raise ValueError(
            f"The time zone {name!r} is not known here. Run `pip install tzdata`, or convert the "
            "dates to another zone."
        ) from None


def _offset(zone: tzinfo, instant: float) -> float:
    moment = _EPOCH + timedelta(seconds=min(max(instant, _REACH[0]), _REACH[1]))
    return (moment.astimezone(zone).utcoffset() or timedelta()).total_seconds()


def on_clock(instants: NDArray[np.float64], name: str) -> NDArray[np.float64]:
    """From seconds since 1970 in UTC, to those that the zone's clock shows."""
    zone = _zone(name)
    if isinstance(zone, timezone):
        return instants + _offset(zone, 0)

    def offsets(times: NDArray[np.float64]) -> NDArray[np.float64]:
        distinct, places = np.unique(times, return_inverse=True)
        return np.array([_offset(zone, own) for own in distinct.tolist()])[places]

    known = np.nan_to_num(instants).clip(*_REACH)
    weeks = known // WEEK * WEEK
    found = offsets(weeks)
    changing = found != offsets(weeks + WEEK)
    found[changing] = offsets(known[changing] // _MINUTE * _MINUTE)
    return instants + found


class ZoneTally:
    """The zones of a column's stored dates, and the offsets of its written ones."""

    def __init__(self) -> None:
        self.names = Counter[str]()
        self._offsets = Counter[float]()
        self._examples: dict[tuple[float, float], float] = {}  # an instant of each day and offset

    def add_offset(self, instant: float, offset: float) -> None:
        self._offsets[offset] += 1
        if len(self._examples) < 2**14:
            self._examples.setdefault((instant // DAY, offset), instant)

    @property
    def zone(self) -> str | None:
        """A stored name; or a zone whose summer time explains the offsets; or the commonest."""
        if self.names:
            return self.names.most_common(1)[0][0]
        if not self._offsets:
            return None
        examples = [(instant, offset) for (_, offset), instant in self._examples.items()]
        if len(self._offsets) == 2 and (name := _zone_with(examples)):
            return name
        minutes = round(max(sorted(self._offsets), key=self._offsets.__getitem__) / _MINUTE)
        return zone_name(
            f"{'-' if minutes < 0 else '+'}{abs(minutes) // 60:02}:{abs(minutes) % 60:02}"
        )


def _zone_with(examples: Collection[tuple[float, float]]) -> str | None:
    """Of the zones that have these offsets at these instants, one that goes on as most do."""
    last = max(instant for instant, _ in examples)
    by_future = defaultdict(list)
    for name in sorted(name for name in available_timezones() if "/" in name):
        zone = ZoneInfo(name)
        if all(_offset(zone, instant) == offset for instant, offset in examples):
            by_future[tuple(_offset(zone, last + n * YEAR / 4) for n in range(60))].append(name)
    return max(by_future.values(), key=len)[0] if by_future else None
