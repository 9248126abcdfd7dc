"""The one file format: an `.npz` of arrays, and a JSON manifest that says what they make.

docs/formats.md describes it.
"""

import io
import json
import math
import os
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from orthogon._utils._files import replacing
from orthogon._utils._npy import read_header
from orthogon.storage._manifest import NewerFormatError, decode, encode
from orthogon.storage._migrations import format_version, migrations_from
from orthogon.storage._storable import Storable

# An empty array takes no bytes, however long its other axes are, yet their lengths may size other
# arrays. This bounds their product. The largest that is written has 32 for each of 1,000 classes.
_MOST_EMPTY_EXTENT = 2**20


def save(obj: object, path: str | os.PathLike[str]) -> None:
    """Write one of orthogon's objects to a file that later releases will open.

    The file is an `.npz` archive that holds no code. A file already at `path` is replaced only
    once the new one is complete.

    Parameters
    ----------
    obj : object
        A transform, an ensemble, a fitted estimator, an index, or anything that `load` returned.
    path : str or path-like
        The file to write. No suffix is added.

    Raises
    ------
    TypeError
        If `obj` is not one of orthogon's objects, or holds a function of yours.

    See Also
    --------
    load : Read the file back.

    Examples
    --------
    >>> import tempfile
    >>> from orthogon import Kac
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     save(Kac(8, random_state=0), f"{folder}/rotation.npz")
    ...     load(f"{folder}/rotation.npz")
    <Kac of dim 8>
    """
    if not isinstance(obj, Storable):
        raise TypeError(
            "save(obj, path) takes a transform, an ensemble or a fitted estimator of orthogon's, "
            f"got {type(obj).__name__}. Use pickle or joblib for anything else."
        )
    obj = obj._to_save()
    with replacing(path) as temporary, temporary.open("wb") as file:
        write_object(obj, file)


def load(path: str | os.PathLike[str]) -> Any:
    """Read an object that `save`, a command or `export_actor` wrote.

    Nothing in the file is executed or unpickled, and its arrays are checked before they are used.

    Parameters
    ----------
    path : str or path-like
        The file to read, from this release or any earlier one.

    Returns
    -------
    object
        The transform, ensemble, estimator, index, table model or actor that the file holds.

    Raises
    ------
    ValueError
        If the file is damaged, or comes from a newer release.

    See Also
    --------
    save : Write such a file.

    Examples
    --------
    >>> import tempfile
    >>> from orthogon import RBFSampler
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     save(RBFSampler(gamma=0.5).fit([[0.0, 1.0]]), f"{folder}/sampler.npz")
    ...     load(f"{folder}/sampler.npz").gamma_
    0.5
    """
    with Path(path).open("rb") as file:
        return _open(file, str(path))


def load_value(path: Path) -> Storable:
    """As `load`, but a fitted value comes with no estimator around it, and so no scikit-learn."""
    with path.open("rb") as file, _explained(str(path)):
        return _read(file)


def to_bytes(obj: Storable) -> bytes:
    file = io.BytesIO()
    write_object(obj._to_save(), file)
    return file.getvalue()


def from_bytes(data: bytes, name: str) -> Storable:
    return _open(io.BytesIO(data), name)


def write_object(obj: Storable, file: IO[bytes]) -> None:
    arrays: dict[str, NDArray[Any]] = {}
    manifest = json.dumps(encode(obj, arrays)).encode()
    members: dict[str, Any] = {"manifest": np.frombuffer(manifest, np.uint8), **arrays}
    np.savez(file, format_version=format_version(), **members)


def _open(file: IO[bytes], name: str) -> Storable:
    with _explained(name):
        return _read(file)._to_use()


@contextmanager
def _explained(name: str) -> Iterator[None]:
    try:
        yield
    except NewerFormatError as error:
        raise ValueError(f"{name} {error}") from None
    except _DAMAGE as error:
        raise ValueError(
            f"{name} is damaged, or was not written by orthogon.save ({error}). "
            "Restore it from a copy, or save the object again."
        ) from error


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
        # The checksum is checked only by reading to the very end.
        extent = math.prod(filter(None, header.shape))
        if header.end != member.file_size or extent > max(member.file_size, _MOST_EMPTY_EXTENT):
            raise ValueError(f"{name} has {member.file_size} bytes for the shape {header.shape}")
        with self._archive.open(member) as file:
            return np.lib.format.read_array(file, allow_pickle=False)


def _read(file: IO[bytes]) -> Storable:
    size = file.seek(0, os.SEEK_END)
    with zipfile.ZipFile(file) as archive:
        members = _Members(archive, size)
        migrations = migrations_from(members.take("format_version").item())
        manifest = json.loads(members.take("manifest").tobytes())
        for migrate in migrations:
            manifest = migrate(manifest)
        obj = decode(manifest, members.take)
    if not isinstance(obj, Storable):
        raise ValueError("it holds no object")
    return obj
