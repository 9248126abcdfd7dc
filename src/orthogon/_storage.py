"""The one file format: an `.npz` of arrays, and a JSON manifest that says what they make.

docs/formats.md describes it. Class and field names in a manifest are part of the format.
"""

import io
import json
import math
import os
import sys
import zipfile
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import IO, Any, Self

import numpy as np
from numpy.typing import NDArray

from orthogon._files import replacing
from orthogon._npy import read_header

FORMAT_VERSION = 1

_CLASSES: dict[str, type["Storable"]] = {}


class Storable:
    """An object that `save` can write. `load` builds only subclasses defined in this package."""

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        if cls.__module__.startswith("orthogon."):
            _CLASSES[cls.__name__] = cls

    def _check_worth_saving(self) -> None:
        """Raise if a file of this object alone would surely be a mistake."""

    def _state(self) -> dict[str, Any]:
        """Plain values, lists, dicts, arrays and other storables."""
        raise NotImplementedError

    @classmethod
    def _restore(cls, state: dict[str, Any]) -> Self:
        """Rebuild from `_state`, trusting nothing in it."""
        return cls(**state)


def save(obj: object, path: str | os.PathLike[str]) -> None:
    """Write a transform, an ensemble, a fitted estimator or an actor to exactly `path`, as `.npz`.

    A file already there is replaced only once the new one is complete.
    """
    if not isinstance(obj, Storable):
        raise TypeError(
            "save(obj, path) takes a transform, an ensemble or a fitted estimator of orthogon's, "
            f"got {type(obj).__name__}. Use pickle or joblib for anything else."
        )
    obj._check_worth_saving()
    with replacing(path) as temporary, temporary.open("wb") as file:
        _write(obj, file)


def load(path: str | os.PathLike[str]) -> Any:
    """Read what `save` wrote. Nothing in the file is executed or unpickled."""
    with Path(path).open("rb") as file:
        return _open(file, str(path))


def to_bytes(obj: Storable) -> bytes:
    _write(obj, file := io.BytesIO())
    return file.getvalue()


def from_bytes(data: bytes, name: str) -> Storable:
    return _open(io.BytesIO(data), name)


def _write(obj: Storable, file: IO[bytes]) -> None:
    arrays: dict[str, NDArray[Any]] = {}
    manifest = json.dumps(_encode(obj, arrays)).encode()
    members: dict[str, Any] = {"manifest": np.frombuffer(manifest, np.uint8), **arrays}
    np.savez(file, format_version=FORMAT_VERSION, **members)


def _open(file: IO[bytes], name: str) -> Storable:
    try:
        size = file.seek(0, os.SEEK_END)
        with zipfile.ZipFile(file) as archive:
            return _read(_Members(archive, size))
    except _NewerFormatError as error:
        raise ValueError(f"{name} {error}") from None
    except _DAMAGE as error:
        raise ValueError(
            f"{name} is damaged, or was not written by orthogon.save ({error}). "
            "Restore it from a copy, or save the object again."
        ) from error


class _NewerFormatError(Exception):
    pass


# RuntimeError covers an encrypted archive and a manifest that nests too deeply.
_DAMAGE = (
    zipfile.BadZipFile,
    ArithmeticError,
    AttributeError,
    EOFError,
    LookupError,
    MemoryError,
    OSError,
    RuntimeError,
    TypeError,
    ValueError,
)


class _Members:
    """The arrays of an archive. All that is taken from it cannot outgrow the file."""

    def __init__(self, archive: zipfile.ZipFile, size: int) -> None:
        members = archive.infolist()
        if any(member.compress_type != zipfile.ZIP_STORED for member in members):
            raise ValueError("it is compressed")
        if sum(member.file_size for member in members) > size:
            raise ValueError("its members claim more bytes than it has")
        self._archive, self._unread = archive, {member.filename: member for member in members}

    def take(self, name: str) -> NDArray[Any]:
        if (member := self._unread.pop(f"{name}.npy", None)) is None:
            raise ValueError(f"{name} is missing, or is named twice")
        with self._archive.open(member) as file:
            header = read_header(file)
        # The checksum is checked only by reading to the very end. An empty array takes no bytes,
        # however long its other axes are.
        extent = math.prod(filter(None, header.shape))
        if header.end != member.file_size or extent > member.file_size:
            raise ValueError(f"{name} has {member.file_size} bytes for the shape {header.shape}")
        with self._archive.open(member) as file:
            return np.lib.format.read_array(file, allow_pickle=False)


def _read(members: _Members) -> Storable:
    version = members.take("format_version").item()
    if version > FORMAT_VERSION:
        raise _NewerFormatError(
            f"has format version {version}, and this orthogon reads up to {FORMAT_VERSION}. "
            "Upgrade orthogon."
        )
    if version != FORMAT_VERSION:
        raise ValueError(f"there is no format version {version}")
    obj = _decode(json.loads(members.take("manifest").tobytes()), members)
    if not isinstance(obj, Storable):
        raise ValueError("it holds no object")
    return obj


def _encode(value: object, arrays: dict[str, NDArray[Any]]) -> Any:
    match value:
        case np.generic():
            return value.item()
        case None | bool() | int() | float() | str():
            return value
        case list() | tuple() | range():
            return [_encode(item, arrays) for item in value]
        case dict():
            return {"dict": {key: _encode(item, arrays) for key, item in value.items()}}
        case np.ndarray():
            name = f"array_{len(arrays)}"
            arrays[name] = value
            return {"array": name}
        case Storable() if is_ours(type(value)):
            return {"object": type(value).__name__, "state": _encode(value._state(), arrays)}
        case type() if is_ours(value):
            return {"class": value.__name__}
        case partial() if is_ours(value.func) and not value.args:
            return {"class": value.func.__name__, "keywords": _encode(value.keywords, arrays)}
    raise TypeError(
        f"Cannot save {value!r}: a file holds no code, and names only orthogon's own classes. "
        "Use pickle or joblib instead."
    )


def _decode(node: Any, arrays: _Members) -> Any:
    match node:
        case list():
            return [_decode(item, arrays) for item in node]
        case {"dict": items}:
            return {key: _decode(item, arrays) for key, item in items.items()}
        case {"array": name}:
            return arrays.take(name)
        case {"object": name, "state": state}:
            return _find_class(name)._restore(_decode(state, arrays))
        case {"class": name, "keywords": keywords}:
            return partial(_find_class(name), **_decode(keywords, arrays))
        case {"class": name}:
            return _find_class(name)
        case dict():
            raise ValueError(f"its manifest has an unknown entry, {list(node)}")
    return node


def is_ours(cls: object) -> bool:
    return _CLASSES.get(getattr(cls, "__name__", "")) is cls


def _find_class(name: str) -> type[Storable]:
    # A class that loads lazily is registered by importing its module.
    if module := sys.modules["orthogon"]._LAZY.get(name):
        import_module(module)
    if name not in _CLASSES:
        raise _NewerFormatError(
            f"holds a {name!r}, which this orthogon does not have. Try upgrading orthogon."
        )
    return _CLASSES[name]
