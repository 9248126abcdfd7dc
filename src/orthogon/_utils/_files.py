"""Writing a file whole or not at all, and temporary folders. A failure names the place."""

import errno
import os
import re
import shutil
import stat
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from tempfile import gettempdir

from orthogon._utils._leftovers import temporary_file, temporary_folder

# The system reports these on a write, and so without the name of a file.
_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)

_OTHER_PLACE = "Choose a folder that can be written and has room."
_OTHER_TMPDIR = "Set TMPDIR to a folder that can be written and has room."


@contextmanager
def replacing(
    path: str | os.PathLike[str], on_backup: Callable[[Path], object] | None = None
) -> Iterator[Path]:
    """Yield an empty temporary file, which takes the place of `path` if the block succeeds.

    With `on_backup`, a file that is in the way is kept, and that is called with its new path.
    """
    with _beside(path) as (temporary, target):
        yield temporary
        with _explained(path, _OTHER_PLACE):
            with temporary.open("rb+") as file:
                os.fsync(file.fileno())
            with suppress(FileNotFoundError):
                _copy_permissions(target.stat(), temporary)
            if on_backup and target.exists():
                on_backup(_back_up(target))
            try:
                temporary.replace(target)
            except OSError as error:
                if error.errno != errno.EBUSY:
                    raise
                _overwrite_mounted(target, temporary)


def check_writable(path: str | os.PathLike[str]) -> None:
    """Raise now what `replacing` would raise after the work. Only a trial write can tell."""
    with _beside(path) as (temporary, _):
        temporary.write_bytes(b"\0")


@contextmanager
def scratch_folder() -> Iterator[Path]:
    """Yield a private folder, which is deleted afterwards."""
    # Left to choose, tempfile falls back on the working folder.
    parent = os.environ.get("TMPDIR") or ("/tmp" if os.name == "posix" else gettempdir())
    with ExitStack() as stack:
        with _explained(f"a temporary file in {parent}", _OTHER_TMPDIR):
            folder = stack.enter_context(temporary_folder(Path(parent).absolute()))
        yield folder


@contextmanager
def writing_scratch(path: Path) -> Iterator[None]:
    """Around the writing of a file in a `scratch_folder`."""
    with _explained(f"the temporary file {path}", _OTHER_TMPDIR, only=path):
        yield


@contextmanager
def _beside(path: str | os.PathLike[str]) -> Iterator[tuple[Path, Path]]:
    """Yield a new file, which is deleted afterwards, and the real path that it is beside."""
    target = Path(os.path.realpath(path))
    suffix = Path(path).suffix[:16]  # by which a writer chooses the format
    with ExitStack() as stack:
        with _explained(path, _OTHER_PLACE):
            _check_target(path, target)
            # The old file may be private, and its successor must be so from the start.
            mode = 0o600 if target.exists() else 0o666
            temporary = stack.enter_context(temporary_file(target.parent, suffix, mode))
        with _explained(path, _OTHER_PLACE, only=temporary):
            yield temporary, target


def _check_target(path: str | os.PathLike[str], target: Path) -> None:
    if not target.parent.is_dir():
        raise FileNotFoundError(f"Cannot write {path}: create the folder {target.parent} first.")
    if os.path.lexists(target) and not target.is_file():
        raise FileExistsError(f"Cannot write {path}: it is not a regular file. Give a file name.")
    with suppress(FileNotFoundError):
        target.lstat()  # which refuses a name that is too long
        _check_replaceable(target)


def _check_replaceable(target: Path) -> None:
    """That a file can be made beside the target does not show that it can take its place."""
    folder = target.parent.stat()
    owners = 0, folder.st_uid, target.stat().st_uid
    # In a folder such as /tmp, a file is only its owner's to replace.
    if folder.st_mode & stat.S_ISVTX and os.geteuid() not in owners:
        raise PermissionError(errno.EPERM, os.strerror(errno.EPERM))
    if not os.access(target, os.W_OK) and _is_mounted(target):
        target.open("rb+").close()  # which says why not


def _is_mounted(file: Path) -> bool:
    """`os.path.ismount` misses a bind mount from the same disk. Linux tells each file's mount."""

    def mount_of(path: Path) -> list[bytes]:
        descriptor = os.open(path, os.O_PATH)
        try:
            about = Path(f"/proc/self/fdinfo/{descriptor}").read_bytes()
        finally:
            os.close(descriptor)
        return re.findall(rb"mnt_id:\s*(\d+)", about)

    return Path("/proc/self/fdinfo").is_dir() and mount_of(file) != mount_of(file.parent)


def _back_up(target: Path) -> Path:
    """Keep the file under the next free name of the form `name.~1~`, as GNU's tools do."""
    pattern = re.compile(rf"{re.escape(target.name)}\.~([0-9]+)~")
    taken = filter(None, (pattern.fullmatch(other.name) for other in target.parent.iterdir()))
    number = 1 + max((int(match[1]) for match in taken), default=0)
    backup = target.with_name(f"{target.name}.~{number}~")
    backup.touch(0o600, exist_ok=False)
    try:
        _copy_contents(target, backup)
    except BaseException:
        backup.unlink()
        raise
    old = target.stat()
    _copy_permissions(old, backup)
    with suppress(OSError):
        os.utime(backup, ns=(old.st_atime_ns, old.st_mtime_ns))
    return backup


def _overwrite_mounted(target: Path, new: Path) -> None:
    """A bind-mounted file cannot be renamed over. A backup stands by while it is written to."""
    backup = _back_up(target)
    try:
        _copy_contents(new, target)
    except BaseException:
        _copy_contents(backup, target)
        backup.unlink()
        raise
    backup.unlink()


def _copy_contents(source: Path, target: Path) -> None:
    with source.open("rb") as old, target.open("rb+") as new:
        shutil.copyfileobj(old, new)
        new.truncate()
        os.fsync(new.fileno())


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
