"""A column's categories as a model stores them, and the search for a cell among them."""

import hashlib
from collections.abc import Mapping, Sequence
from decimal import MAX_EMAX, MAX_PREC, MIN_EMIN, Context, Decimal
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from orthogon.data._columns import Kind
from orthogon.data._landmarks import COMMON_ROWS
from orthogon.data._text import as_category, value_of

# A common category is its text. A rare one is the hashes of its text and of its value.
Category: TypeAlias = str | tuple[int, int]

_EXACT = Context(prec=MAX_PREC, Emin=MIN_EMIN, Emax=MAX_EMAX)


def concealed(text: str, count: int) -> Category:
    """How a category of so many rows is stored. A missing cell has no text to hide."""
    return text if count >= COMMON_ROWS or not text else (_hash(text), hash_of_value(text))


def checked_categories(stored: Mapping[str, Sequence[Any]]) -> dict[str, list[Category]]:
    """Each column's, from the lists that a file has."""
    categories = {name: [_checked(one) for one in own] for name, own in stored.items()}
    for name, own in categories.items():
        if len(set(own)) < len(own):
            raise ValueError(f"Column {name!r} lists a category twice.")
    return categories


def _checked(stored: Any) -> Category:
    if not isinstance(stored, list | tuple):
        return str(stored)
    of_text, of_value = stored
    return int(of_text), int(of_value)


class Levels:
    """Finds a cell among a column's categories: as it is written, or else by its value."""

    def __init__(self, categories: Sequence[Category]) -> None:
        self._by_text: dict[str | int, int] = {}
        self._by_value: dict[int, int] = {}
        for place, category in enumerate(categories):
            if isinstance(category, str):
                self._by_text[category] = place
                value = hash_of_value(category)
            else:
                self._by_text[category[0]] = place
                value = category[1]
            # Two categories of one value, such as 1.1 and 1.10, can be found only as written.
            self._by_value[value] = -1 if value in self._by_value else place

    def __contains__(self, text: object) -> bool:
        return isinstance(text, str) and self.place_of(text) >= 0

    def find(self, cells: NDArray[np.object_]) -> NDArray[np.intp]:
        """The place of each cell, or −1."""
        if not self._by_text:
            return np.full(len(cells), -1)
        texts = cells.tolist()
        places = {text: self.place_of(text) for text in set(texts)}
        return np.fromiter(map(places.__getitem__, texts), np.intp, len(texts))

    def place_of(self, text: str) -> int:
        if (place := self._by_text.get(text)) is not None:
            return place
        written = as_category(text)
        place = self._by_text.get(written, self._by_text.get(_hash(written)))
        return self._by_value.get(hash_of_value(text), -1) if place is None else place


def _hash(text: str) -> int:
    """Part of the file format, as are the spellings that `hash_of_value` gives it."""
    data = text.encode(errors="surrogatepass")
    return int.from_bytes(hashlib.blake2b(data, digest_size=8, person=b"orthogon").digest())


def hash_of_value(text: str) -> int:
    match value_of(text):
        case float() | Decimal() as number:
            return _hash(f"number {Decimal(number or 0).normalize(_EXACT)}")
        case (Kind() as kind, content):
            return _hash(f"{kind.value} {content}")
        case None:
            return _hash("missing")
        case other:
            return _hash(f"text {other}")
