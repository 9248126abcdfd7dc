"""Users' ids, which are 64-bit integers or strings, and the keys that the store has for them."""

from collections.abc import Iterable, Iterator, Mapping, Set, ValuesView
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import NDArray

from orthogon._utils._runtime import core
from orthogon.search._store import Keys
from orthogon.storage._pieces import Pieces

LARGEST_ID = 2**63 - 1

# Of int64, or of objects that are all strings.
Ids = NDArray[Any]

_NAMES_AT_ONCE = 2**14


def check_ids(name: str, values: Any) -> Ids:
    if isinstance(values, Set | Iterator | Mapping | ValuesView):
        values = list(values)
    if isinstance(values, str):
        values = [values]
    # NumPy would turn a mixed list into text, and large integers into floats.
    listed = isinstance(values, list | tuple)
    ids = np.atleast_1d(np.array(values, object) if listed else np.asarray(values))
    if ids.ndim != 1:
        raise TypeError(f"{name} must be a list of integers or of strings, got shape {ids.shape}.")
    if not ids.size:
        return np.empty(0, np.int64)
    if ids.dtype.kind not in "iu":
        ids = ids.astype(object)
        kinds = set(map(type, ids))
        if all(issubclass(kind, str) for kind in kinds):
            return ids
        if bool in kinds or not all(issubclass(kind, Integral) for kind in kinds):
            raise _mixed_error(name, ids)
    if ids.dtype.kind == "u" or ids.dtype == object:
        past = ids[(ids > LARGEST_ID) | (ids < -(2**63))]
        if past.size:
            raise ValueError(f"{name} must fit in a signed 64-bit integer, got {past[0]}.")
    return np.require(ids, np.int64, ["C", "A"])


def _mixed_error(name: str, ids: Ids) -> TypeError:
    wanted = str if isinstance(ids[0], str) else Integral
    row = [isinstance(one, bool) or not isinstance(one, wanted) for one in ids].index(True)
    advice = "Convert them to one kind, and drop the rows that have none."
    if isinstance(ids[row], bool | np.bool_):
        advice = "For a mask, pass numpy.flatnonzero(mask)."
    return TypeError(
        f"{name} must be all integers or all strings, got {ids[row]!r} in row {row}. {advice}"
    )


def are_strings(ids: Ids) -> bool:
    return bool(ids.dtype == object)


def check_kind(name: str, ids: Ids, *, has_integers: bool, has_strings: bool) -> None:
    """Refuse ids of the other kind than those that an index has."""
    if has_integers if are_strings(ids) else has_strings:
        own = "integers" if are_strings(ids) else "strings"
        raise TypeError(
            f"The index's ids are {own}, so {name} must be too; got {ids[:1].item()!r}."
        )


def check_one_each(ids: Ids | None, n_rows: int | None) -> None:
    if ids is not None and len(ids) != n_rows:
        raise ValueError(f"Got {len(ids):,} ids for {n_rows:,} vectors. Give one each.")


def find_keys(names: core.Names, ids: Ids, *, add: bool = False) -> Keys:
    """A string that has none gives −1, unless it is to be added."""
    keys = np.empty(len(ids), np.int64)
    try:
        names.find(ids.tolist(), add, keys)
    except UnicodeEncodeError as error:
        raise ValueError(
            f"The id {error.object!r} is not Unicode text. Read it with the right encoding."
        ) from None
    return keys


def spell(names: core.Names | None, keys: Keys) -> Ids:
    """The ids that keys stand for. Among strings, −1 gives None."""
    if names is None:
        return keys
    return np.fromiter(names.spell(keys.ravel()), object, keys.size).reshape(keys.shape)


def no_names() -> core.Names:
    return core.Names(np.empty(0, np.int64), np.empty(0, np.int64), np.empty(0, np.uint8))


def name_arrays(names: core.Names, keys: Keys) -> list[Pieces]:
    """What makes the names of these keys, and no others. The keys are sorted in place."""
    keys.sort()
    ends = np.empty(len(keys), np.int64)
    names.measure(keys, ends)
    ends.cumsum(out=ends)

    def texts() -> Iterable[NDArray[np.uint8]]:
        for start in range(0, len(keys), _NAMES_AT_ONCE):
            yield np.frombuffer(names.join(keys[start : start + _NAMES_AT_ONCE]), np.uint8)

    text = Pieces((int(ends[-1:].sum()),), np.dtype(np.uint8), texts)
    return [Pieces.of(keys), Pieces.of(ends), text]
