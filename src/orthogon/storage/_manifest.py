"""From objects to a JSON manifest and its arrays, and back. docs/formats.md describes the nodes."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from orthogon.storage._archive import BULK
from orthogon.storage._pieces import Pieces
from orthogon.storage._storable import Storable, find_class, has_tag


class NewerFormatError(Exception):
    """The file may be sound, but this release cannot read it."""


def encode(value: object, arrays: dict[str, NDArray[Any] | Pieces]) -> Any:
    """The manifest of `value`, whose arrays are added to `arrays`."""
    match value:
        case np.generic():
            return value.item()
        case None | bool() | int() | float() | str():
            return value
        case np.random.Generator() | np.random.RandomState():
            return None  # what it drew is stored; the generator is not
        case list() | tuple() | range():
            return [encode(item, arrays) for item in value]
        case dict():
            return {"dict": {key: encode(item, arrays) for key, item in value.items()}}
        case np.ndarray() if value.dtype.hasobject:  # which NumPy would pickle
            return encode(value.tolist(), arrays)
        case np.ndarray() | Pieces():
            name = f"{BULK if isinstance(value, Pieces) else 'array_'}{len(arrays)}"
            arrays[name] = value
            return {"array": name}
        case Storable() if has_tag(type(value)):
            return {"object": value._tag, "state": encode(value._checked(value._state()), arrays)}
        case type() if issubclass(value, Storable) and has_tag(value):
            return {"class": value._tag}
        case partial() if has_tag(value.func) and not value.args:
            return encode(value.func, arrays) | {"keywords": encode(value.keywords, arrays)}
    raise TypeError(
        f"Cannot save {value!r}: a file holds no code, and names only orthogon's own classes. "
        "Use pickle or joblib instead."
    )


def decode(node: Any, take_array: Callable[[str], NDArray[Any]]) -> Any:
    inner = partial(decode, take_array=take_array)
    match node:
        case list():
            return [inner(item) for item in node]
        case {"dict": items}:
            return {key: inner(item) for key, item in items.items()}
        case {"array": name}:
            return take_array(name)
        case {"object": tag, "state": state}:
            cls = _class_of(tag)
            return cls._restore(cls._checked(inner(state)))
        case {"class": tag, "keywords": keywords}:
            return partial(_class_of(tag), **inner(keywords))
        case {"class": tag}:
            return _class_of(tag)
        case dict():
            raise ValueError(f"its manifest has an unknown entry, {list(node)}")
    return node


def _class_of(tag: str) -> type[Storable]:
    if (cls := find_class(tag)) is None:
        raise NewerFormatError(
            f"holds a {tag!r}, which this orthogon does not have. Try upgrading orthogon."
        )
    return cls
