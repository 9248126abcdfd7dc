"""Compressed text, which Arrow unpacks as it is read."""

import io
from pathlib import Path
from typing import Any

import pyarrow as pa

from orthogon.data._options import CODECS, check_expansion
from orthogon.data.files._arrow_io import explained, open_for_arrow


class Unpacking(io.RawIOBase):
    """A file's unpacked bytes, up to the limit on their number."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._codec = CODECS[path.suffix.lower()]
        self._packed = path.stat().st_size
        self._unpacked = 0
        with explained(path, self._codec):
            self._stream = pa.CompressedInputStream(open_for_arrow(path), self._codec)

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        with explained(self._path, self._codec, "Copy or compress it again."):
            count: int = self._stream.readinto(buffer)
        self._unpacked += count
        check_expansion(self._path, self._unpacked, self._packed)
        return count

    def close(self) -> None:
        if hasattr(self, "_stream"):
            self._stream.close()
        super().close()
