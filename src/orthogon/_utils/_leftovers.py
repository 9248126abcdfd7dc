"""Names and locks for temporary files and folders, so that a killed process leaves none for good.

The process that makes one holds a lock on it, which the system releases however the process ends.
The next writer in that place deletes those that nobody holds.
"""

import os
import platform
import re
import secrets
import shutil
import sys
import time
import zlib
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from pathlib import Path

if sys.platform != "win32":
    import fcntl

_NAME = re.compile(r"\.?orthogon-(?P<host>[0-9a-f]{6})[0-9a-f]{10}(\.[^.]*)?")

# On a shared disk, another machine's lock may not be seen from this one. Its files get this long.
_FOREIGN_SECONDS = 86_400


def temporary_file(folder: Path, suffix: str, mode: int) -> AbstractContextManager[Path]:
    """A new hidden file, which is deleted afterwards."""
    return _temporary(folder, ".orthogon-", suffix, lambda path: path.touch(mode, exist_ok=False))


def temporary_folder(parent: Path) -> AbstractContextManager[Path]:
    """A new private folder, which is deleted afterwards."""
    return _temporary(parent, "orthogon-", "", lambda path: path.mkdir(0o700))


@contextmanager
def _temporary(
    folder: Path, prefix: str, suffix: str, create: Callable[[Path], object]
) -> Iterator[Path]:
    _delete_abandoned(folder)
    while True:
        path = folder / f"{prefix}{_host()}{secrets.token_hex(5)}{suffix}"
        with ExitStack() as stack:
            stack.callback(_delete, path)
            create(path)
            with suppress(OSError):  # a file system without locks, where nobody else gets one
                stack.enter_context(_locked(path, wait=True))
            if path.exists():  # or another writer took it for abandoned before it was locked
                yield path
                return


def _delete_abandoned(folder: Path) -> None:
    names: list[str] = []
    with suppress(OSError):  # a folder may be written, and yet not be listed
        names = os.listdir(folder)  # noqa: PTH208  (a path for each name would take far longer)
    for match in filter(None, map(_NAME.fullmatch, names)):
        path = folder / match[0]
        with suppress(OSError), _locked(path, wait=False):
            if match["host"] == _host() or time.time() - path.stat().st_mtime > _FOREIGN_SECONDS:
                _delete(path)


@contextmanager
def _locked(path: Path, *, wait: bool) -> Iterator[None]:
    if sys.platform == "win32":
        # There is no such lock, so only age shows that an entry was abandoned.
        if time.time() - path.stat().st_mtime <= _FOREIGN_SECONDS:
            raise BlockingIOError
        yield
    else:
        # NFS locks a file only if it is open for writing.
        access = os.O_RDONLY if path.is_dir() else os.O_RDWR
        descriptor = os.open(path, access | os.O_NOFOLLOW | os.O_NONBLOCK)
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX if wait else fcntl.LOCK_EX | fcntl.LOCK_NB)
            yield
        finally:
            os.close(descriptor)


def _delete(path: Path) -> None:
    with suppress(OSError):
        if path.is_dir():
            shutil.rmtree(path)
        else:
            path.unlink()


def _host() -> str:
    return f"{zlib.crc32(os.fsencode(platform.node())):08x}"[:6]
