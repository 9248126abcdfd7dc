"""Writing a file whole or not at all, and temporary folders. A failure names the place."""

import errno
import os
import secrets
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

# The system reports these on a write, and so without the name of a file.
_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)

_OTHER_PLACE = "Choose a folder that can be written and has room."
_OTHER_TMPDIR = "Set TMPDIR to a folder that can be written and has room."


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield an empty temporary file, which takes the place of `path` if the block succeeds."""
    with _beside(path) as (temporary, target):
        yield temporary
        with temporary.open("rb+") as file:
            os.fsync(file.fileno())
        with suppress(FileNotFoundError):
            _copy_permissions(target.stat(), temporary)
        temporary.replace(target)


def check_writable(path: str | os.PathLike[str]) -> None:
    """Raise now what `replacing` would raise after the work. Only a trial write can tell."""
    with _beside(path) as (temporary, _):
        temporary.write_bytes(b"\0")


@contextmanager
def scratch_folder() -> Iterator[Path]:
    """Yield a private folder, which is deleted afterwards."""
    # Left to choose, tempfile falls back on the working folder.
    parent = os.environ.get("TMPDIR") or ("/tmp" if os.name == "posix" else None)
    with _explained(f"a temporary file in {parent or 'the temporary folder'}", _OTHER_TMPDIR):
        folder = TemporaryDirectory(prefix="orthogon-", dir=parent)
    with folder:
        yield Path(folder.name)


@contextmanager
def writing_scratch(path: Path) -> Iterator[None]:
    """Around the writing of a file in a `scratch_folder`."""
    with _explained(f"the temporary file {path}", _OTHER_TMPDIR, only=path):
        yield


@contextmanager
def _beside(path: str | os.PathLike[str]) -> Iterator[tuple[Path, Path]]:
    """Yield a new file, which is deleted afterwards, and the real path that it is beside."""
    target = Path(os.path.realpath(path))
    temporary = target.parent / f".orthogon-{secrets.token_hex(8)}{target.suffix[:16]}"
    with _explained(path, _OTHER_PLACE):
        if not target.parent.is_dir():
            raise FileNotFoundError(
                f"Cannot write {path}: create the folder {target.parent} first."
            )
        if (exists := os.path.lexists(target)) and not target.is_file():
            raise FileExistsError(
                f"Cannot write {path}: it is not a regular file. Give a file name."
            )
        with suppress(FileNotFoundError):
            target.lstat()  # which refuses a name that is too long
    try:
        with _explained(path, _OTHER_PLACE, only=temporary):
            # The old file may be private, and its successor must be so from the start.
            temporary.touch(0o600 if exists else 0o666, exist_ok=False)
            yield temporary, target
    finally:
        with suppress(OSError):
            temporary.unlink()


def _copy_permissions(old: os.stat_result, new: Path) -> None:
    """As far as this user and this file system may. Only root can give a file to another user."""
    for owner in ((-1, old.st_gid), (old.st_uid, -1)) if os.name == "posix" else ():
        with suppress(OSError):
            os.chown(new, *owner)
    with suppress(OSError):
        new.chmod(stat.S_IMODE(old.st_mode))


@contextmanager
def _explained(place: object, remedy: str, only: Path | None = None) -> Iterator[None]:
    """Name the place in the system's errors; with `only`, in those of writing that file."""
    try:
        yield
    except OSError as error:
        elsewhere = only and error.errno not in _NO_ROOM and str(error.filename) != str(only)
        if elsewhere or error.errno is None or error.strerror is None:  # or already in our words
            raise
        named = type(error)(f"Cannot write {place}: {os.strerror(error.errno)}. {remedy}")
        named.errno = error.errno
        raise named from error
