"""Finding columns by name, as people type them."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from enum import StrEnum
from typing import Any

import numpy as np


class Naming(StrEnum):
    """What the columns were called when a model was fitted. The values belong to the format."""

    STRINGS = "strings"
    LABELS = "labels"  # of other types, such as 2022
    POSITIONS = "positions"


def naming_of(strings: object, labels: object, names: Sequence[str] | None) -> Naming:
    """From an estimator's two lists of names. Before it had labels, its `names` showed them."""
    if strings is not None:
        return Naming.STRINGS
    return Naming.POSITIONS if labels is None and is_numbering(names or ()) else Naming.LABELS


def match_names(wanted: Sequence[str], names: Sequence[str], owner: str) -> list[int]:
    """Where each wanted name is: exactly, or else but for spaces and letter case."""
    exact = {name: place for place, name in enumerate(names)}
    if len(exact) == len(names) and all(name in exact for name in wanted):
        return [exact[name] for name in wanted]
    places = defaultdict(list)
    for place, name in enumerate(names):
        places[fold_name(name)].append(place)
    if missing := [name for name in wanted if fold_name(name) not in places]:
        raise ValueError(
            f"{owner} has no column {abbreviate(missing)}. It has {abbreviate(names)}."
        )
    found = []
    for name in wanted:
        alike = places[fold_name(name)]
        if len(matches := [place for place in alike if names[place] == name] or alike) > 1:
            raise ValueError(f"{owner} has {len(matches)} columns named {name!r}. Rename them.")
        found += matches
    return found


def abbreviate(names: Sequence[object], most: int = 20) -> str:
    rest = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(map(repr, names[:most])) + rest


def as_utf8(text: str) -> str:
    """An argument or a file's name, with any bytes that the locale could not read as UTF-8."""
    return text.encode(errors="surrogateescape").decode(errors="replace")


def fold_name(name: str) -> str:
    return " ".join(name.casefold().split())


def column_keys(X: Any) -> list[Any] | None:
    """The names of a frame's, a dict's or a structured array's columns, as any objects."""
    if not has_names(X):
        return None
    if isinstance(X, np.ndarray):
        return list(X.dtype.names or ())
    if hasattr(type(X), "collect_schema"):  # a lazy frame warns when its columns are read
        return list(X.collect_schema().names())
    if isinstance(X, Mapping):
        return list(X)
    return list(X.column_names if hasattr(type(X), "column_names") else X.columns)


def has_names(data: Any) -> bool:
    """Whether it is a frame, a dict or a structured array."""
    if isinstance(data, np.ndarray):
        return data.dtype.names is not None
    is_dict = isinstance(data, Mapping) and not hasattr(data, "toarray")  # as one sparse format is
    # Its class is asked, since a lazy frame warns, and xarray makes an attribute of any axis.
    return is_dict or hasattr(type(data), "columns")


def frame_names(X: Any) -> list[str] | None:
    """The names of a frame's columns as text, in which 2022 and "2022" are the same."""
    keys = column_keys(X) if hasattr(type(X), "columns") else None
    return None if keys is None else [str(key) for key in keys]


def select_columns(frame: Any, places: Sequence[int]) -> Any:
    if hasattr(type(frame), "iloc"):  # pandas or Dask
        return frame.iloc[:, list(places)]
    keys = column_keys(frame) or []
    return frame.select([keys[place] for place in places])


def is_numbering(names: Sequence[str]) -> bool:
    """Whether they are 0, 1, 2 and so on, as for an array or a table with no header."""
    return all(name == str(place) for place, name in enumerate(names))


def go_by_name(wanted: Sequence[str], names: Sequence[str]) -> bool:
    """Whether both sides have names. A mere numbering is none, unless it finds every column."""
    return set(wanted) <= set(names) or not (is_numbering(wanted) or is_numbering(names))


def places_by_name(wanted: Sequence[str], names: Sequence[str], owner: str) -> list[int] | None:
    """Where each wanted column is, or None if the columns are to be taken as they stand."""
    if list(wanted) == list(names) or not go_by_name(wanted, names):
        return None
    return match_each(wanted, names, owner)


def match_each(wanted: Sequence[str], names: Sequence[str], owner: str) -> list[int]:
    """As `match_names`, but one column cannot stand for two names, such as both x and X."""
    places = match_names(wanted, names, owner)
    first_names: dict[int, str] = {}
    for name, place in zip(wanted, places, strict=True):
        if (other := first_names.setdefault(place, name)) != name:
            raise ValueError(
                f"{owner} has one column, {names[place]!r}, for both {other!r} and {name!r}. "
                "Give each a column of exactly its name."
            )
    return places


def checked_names(names: Any, n_columns: int) -> list[str]:
    """Those that a file has for so many columns."""
    if len(names) != n_columns or {*map(type, names)} != {str}:
        raise ValueError("the feature names do not match the features")
    return list(names)
