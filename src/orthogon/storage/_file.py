"""The one file format: an `.npz` of arrays, and a JSON manifest that says what they make.

docs/formats.md describes it.
"""

import io
import json
import os
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import numpy as np

from orthogon._utils._checks import check_flag
from orthogon._utils._files import replacing
from orthogon.storage._archive import Members, write_archive
from orthogon.storage._manifest import NewerFormatError, decode, encode
from orthogon.storage._migrations import format_version, migrations_from
from orthogon.storage._storable import Storable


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


def load(path: str | os.PathLike[str], mmap: bool = False) -> Any:
    """Read an object that `save`, a command or `export_actor` wrote.

    Nothing in the file is executed or unpickled, and its arrays are checked before they are used.

    Parameters
    ----------
    path : str or path-like
        The file to read, from this release or any earlier one.
    mmap : bool, default=False
        Whether to map an index's lists and string ids into memory, so that it opens at once and
        reads only what its queries touch. Their checksums are then not verified. The index can
        still be changed, and the file is never written to. Replace it only as `save` does.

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
        return _open(file, str(path), mapped=check_flag("mmap", mmap))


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
    arrays: dict[str, Any] = {}
    manifest = np.frombuffer(json.dumps(encode(obj, arrays)).encode(), np.uint8)
    version = np.array(format_version())
    write_archive(file, {"format_version": version, "manifest": manifest, **arrays})


def _open(file: IO[bytes], name: str, *, mapped: bool = False) -> Storable:
    with _explained(name):
        return _read(file, mapped=mapped)._to_use()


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


def _read(file: IO[bytes], *, mapped: bool = False) -> Storable:
    with zipfile.ZipFile(file) as archive:
        members = Members(archive, file, mapped=mapped)
        migrations = migrations_from(members.take("format_version").item())
        manifest = json.loads(members.take("manifest").tobytes())
        for migrate in migrations:
            manifest = migrate(manifest)
        obj = decode(manifest, members.take)
    if not isinstance(obj, Storable):
        raise ValueError("it holds no object")
    return obj
