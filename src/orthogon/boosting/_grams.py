"""Texts as sparse vectors of hashed words and runs of characters, and a table that maps those."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
import scipy
from numpy.typing import NDArray

from orthogon._utils._checks import check_count, check_reals
from orthogon._utils._locks import cached_property
from orthogon._utils._runtime import core
from orthogon.boosting._rows import Float32s
from orthogon.data._keys import codes_of
from orthogon.storage._storable import Storable

# Only so many characters of a cell are read. This belongs to the file format.
_MOST_CHARACTERS = 8192
_TEXTS_AT_A_TIME = 1024

# A column is worded if most of its texts have three letters in a row, or one beyond Latin's.
_WORD = re.compile(r"[^\W\d_]{3}|[^\0-\u036f]")
_TEXTS_EXAMINED = 200

# The native product takes columns in multiples of this.
LANES = 16


class Pattern(NamedTuple):
    """A sparse matrix of ones. Row i has them at `indices[starts[i] : starts[i + 1]]`."""

    starts: NDArray[np.int64]
    indices: NDArray[np.int32]

    def times(self, table: Float32s) -> Float32s:
        sums = np.empty((len(self.starts) - 1, table.shape[1]), np.float32)
        core.sparse_sums(self.starts, self.indices, table, sums)
        return sums

    def transposed(self, n_columns: int) -> "Pattern":
        parts = np.ones(len(self.indices), bool), self.indices, self.starts
        turned = scipy.sparse.csr_array(parts, (len(self.starts) - 1, n_columns)).tocsc()
        return Pattern(turned.indptr.astype(np.int64), turned.indices.astype(np.int32))


def padded(table: NDArray[Any]) -> Float32s:
    """With columns of zeros, as `Pattern.times` needs it."""
    wider = np.zeros((len(table), -(-table.shape[1] // LANES) * LANES), np.float32)
    wider[:, : table.shape[1]] = table
    return wider


def distinct_texts(cells: NDArray[np.object_]) -> tuple[list[str], NDArray[np.intp]]:
    """Each text once, and the place of each cell among them."""
    return list(dict.fromkeys(cells.tolist())), codes_of(cells)


def are_worded(texts: Sequence[str]) -> bool:
    """Codes such as "s1365" have nothing in their spelling to learn from."""
    some = texts[:: len(texts) // _TEXTS_EXAMINED + 1]
    return 2 * sum(_WORD.search(text) is not None for text in some) > len(some)


def hash_grams(texts: Sequence[str]) -> tuple[Pattern, NDArray[np.uint64]]:
    """The buckets of each text's n-grams, and a hash of all its words. Case does not count."""
    starts = np.zeros(len(texts) + 1, np.int64)
    keys = np.empty(len(texts), np.uint64)
    parts = [np.empty(0, np.int32)]
    for first in range(0, len(texts), _TEXTS_AT_A_TIME):
        some = texts[first : first + _TEXTS_AT_A_TIME]
        folded = [
            unicodedata.normalize("NFKC", text[:_MOST_CHARACTERS]).casefold() for text in some
        ]
        characters = np.frombuffer("".join(folded).encode("utf-32-le", "surrogatepass"), "<u4")
        bounds = np.cumsum([0, *map(len, folded)], dtype=np.int64)
        grams = np.empty(core.grams_for_a_character * len(characters), np.int32)
        ends = np.empty_like(bounds)
        core.hash_grams(characters, bounds, grams, ends, keys[first : first + len(some)])
        starts[first : first + len(ends)] = starts[first] + ends
        parts.append(grams[: ends[-1]].copy())
    return Pattern(starts, np.concatenate(parts)), keys


def places_of(grams: NDArray[Any]) -> NDArray[np.int32]:
    """For each bucket: its place among these, from 1; or 0."""
    places = np.zeros(core.gram_buckets, np.int32)
    places[grams] = np.arange(1, len(grams) + 1)
    return places


@dataclass(frozen=True, eq=False)
class Words(Storable):
    """For a batch's text at `place`: a row of the `table` for each of the `grams`.

    A text's rows are summed. The first column is a squared weight, and the root of its sum divides
    the others: `n_axes` coordinates, and then the text's part of the linear term.
    """

    place: int
    grams: NDArray[np.int32]
    table: Float32s
    n_axes: int

    _tag = "TableWords"
    _fields = ("place", "grams", "table", "n_axes")

    @cached_property
    def _lookup(self) -> tuple[NDArray[np.int32], Float32s]:
        return places_of(self.grams), padded(np.pad(self.table, [(1, 0), (0, 0)]))

    def __call__(self, cells: NDArray[np.object_]) -> tuple[Float32s, NDArray[np.uint64]]:
        """Each cell's vector, and its key."""
        texts, codes = distinct_texts(cells)
        pattern, keys = hash_grams(texts)
        places, table = self._lookup
        sums = Pattern(pattern.starts, places.take(pattern.indices)).times(table)
        vectors = sums[:, 1 : self.table.shape[1]] / np.sqrt(sums[:, :1].clip(1e-12))
        return vectors[codes], keys[codes]

    def __getstate__(self) -> dict[str, Any]:
        return self._state()

    @classmethod
    def _restore(cls, state: dict[str, Any]) -> Self:
        table = check_reals("table", state["table"], 2).astype(np.float32)
        grams = check_reals("grams", state["grams"], 1)
        if len(grams) != len(table) or not ((grams >= 0) & (grams < core.gram_buckets)).all():
            raise ValueError("the n-grams do not match their table")
        place = check_count("place", state["place"], 2**26, least=0)
        n_axes = check_count("n_axes", state["n_axes"], table.shape[1] - 1, least=0)
        return cls(place, grams.astype(np.int32), table, n_axes)
