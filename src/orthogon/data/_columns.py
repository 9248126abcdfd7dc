"""A column, the kinds of value that it can hold, and the ways that text can write them."""

from enum import Enum
from typing import Any, NamedTuple

from orthogon._utils._checks import MAX_DIM, check_count


class Kind(Enum):
    """The values belong to the file format, and are shown to users."""

    NUMBER = "number"
    CATEGORY = "category"
    BOOLEAN = "boolean"
    DATE = "date"  # with or without a time of day; read as seconds since 1970, on its zone's clock
    TIME = "time"  # read as seconds since midnight
    VECTOR = "vector"
    EMPTY = "empty"


# These kinds are read as text, and all others as numbers.
LEVELS = (Kind.CATEGORY, Kind.BOOLEAN)


class Column(NamedTuple):
    position: int
    name: str
    kind: Kind | None = None  # None until it is declared, or found from the cells
    length: int = 1  # of a vector
    day_first: bool | None = None  # how dates such as 01/02/2024 were found to be written
    aside: str = ""  # why it is used only when it is named, such as "an index"
    # Of dates. The defaults are how a model of format 1 to 4 reads them.
    zone: str | None = "UTC"  # with None, each is read on its own clock
    first_year: int | None = 1969  # of the hundred that two digits mean, if that is known


def to_stored(column: Column) -> list[Any]:
    """What a model keeps of a column."""
    kind = column.kind and column.kind.value
    return [column.name, kind, column.length, column.day_first, column.zone, column.first_year]


def from_stored(stored: list[Any]) -> Column:
    name, kind, length, day_first, *of_dates = stored
    length = check_count("A vector's length", length, MAX_DIM if kind == "vector" else 1)
    column = Column(
        0, str(name), Kind(kind), length, None if day_first is None else bool(day_first)
    )
    if not of_dates:  # as before format 5, in a file or a pickle
        return column
    zone, first_year = of_dates
    if first_year is not None:
        check_count("A century's first year", first_year, 9999, least=-99)
    return column._replace(zone=None if zone is None else str(zone), first_year=first_year)


class Notation(NamedTuple):
    """What the user has said about numbers and dates that are written as text."""

    decimal: str | None = None  # None reads a point, and no grouping of digits
    day_first: bool | None = None
