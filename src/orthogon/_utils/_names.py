"""Finding columns by name, as people type them."""

from collections import defaultdict
from collections.abc import Sequence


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


def abbreviate(names: Sequence[str], most: int = 20) -> str:
    rest = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(map(repr, names[:most])) + rest


def as_utf8(text: str) -> str:
    """An argument or a file's name, with any bytes that the locale could not read as UTF-8."""
    return text.encode(errors="surrogateescape").decode(errors="replace")


def fold_name(name: str) -> str:
    return " ".join(name.casefold().split())
