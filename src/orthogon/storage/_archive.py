"""Arrays into and out of an uncompressed `.npz` archive."""

import math
import mmap
import os
import struct
import zipfile
from collections.abc import Mapping
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from orthogon._utils._npy import Header, read_header
from orthogon.storage._pieces import ALIGNMENT, Pieces, empty_aligned

# The names of the members that were written in pieces start with this.
BULK = "bulk_"

# An empty array takes no bytes, however long its other axes are, yet their lengths may size other
# arrays. This bounds their product. The largest that is written has 32 for each of 1,000 classes.
_MOST_EMPTY_EXTENT = 2**20

# A member's local header ends with the lengths of its name and its extra fields. One field has its
# 64-bit sizes. Another pads it: that has a tag, its length, the alignment and zeros.
_LOCAL_HEADER = struct.Struct("<26xHH")
_ZIP64_BYTES = 20
_PADDING = struct.Struct("<HHH")
_PADDING_TAG = 0xD935

_READ_BYTES = 2**20


def write_archive(file: IO[bytes], members: Mapping[str, NDArray[Any] | Pieces]) -> None:
    with zipfile.ZipFile(file, "w") as archive:
        for name, values in members.items():
            member = zipfile.ZipInfo(f"{name}.npy")
            if isinstance(values, Pieces):
                member.extra = _padding(file.tell(), member.filename)
            with archive.open(member, "w", force_zip64=True) as own:
                if isinstance(values, Pieces):
                    _write_pieces(own, values)
                else:
                    np.lib.format.write_array(own, values, allow_pickle=False)


def _padding(start: int, name: str) -> bytes:
    """NumPy pads an array's own header to the same alignment."""
    size = -(start + _LOCAL_HEADER.size + len(name) + _PADDING.size + _ZIP64_BYTES) % ALIGNMENT
    return _PADDING.pack(_PADDING_TAG, 2 + size, ALIGNMENT) + bytes(size)


def _write_pieces(file: IO[bytes], values: Pieces) -> None:
    header = {"descr": values.dtype.str, "fortran_order": False, "shape": values.shape}
    np.lib.format.write_array_header_1_0(file, header)
    for part in values.parts():
        file.write(np.ascontiguousarray(part).reshape(-1).view(np.uint8).data)


class Members:
    """The arrays of an archive. All that is taken from it cannot outgrow the file."""

    def __init__(self, archive: zipfile.ZipFile, file: IO[bytes], *, mapped: bool) -> None:
        members = archive.infolist()
        if any(member.compress_type != zipfile.ZIP_STORED for member in members):
            raise ValueError("it is compressed")
        if sum(member.file_size for member in members) > file.seek(0, os.SEEK_END):
            raise ValueError("its members claim more bytes than it has")
        self._archive = archive
        self._unread = {member.filename: member for member in members}
        self._map = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) if mapped else None

    def take(self, name: str) -> NDArray[Any]:
        member = self._unread.pop(f"{name}.npy", None)
        if member is None:
            raise ValueError(f"{name} is missing, or is named twice")
        with self._archive.open(member) as file:
            header = read_header(file)
        # The checksum is checked only by reading to the very end.
        extent = math.prod(filter(None, header.shape))
        if header.end != member.file_size or extent > max(member.file_size, _MOST_EMPTY_EXTENT):
            raise ValueError(f"{name} has {member.file_size} bytes for the shape {header.shape}")
        if name.startswith(BULK) and not header.fortran_order and header.dtype.kind in "iuf":
            return self._take_bulk(member, header)
        with self._archive.open(member) as file:
            return np.lib.format.read_array(file, allow_pickle=False)

    def _take_bulk(self, member: zipfile.ZipInfo, header: Header) -> NDArray[Any]:
        if self._map:
            lengths = _LOCAL_HEADER.unpack_from(self._map, member.header_offset)
            start = member.header_offset + _LOCAL_HEADER.size + sum(lengths) + header.start
            if start % ALIGNMENT == 0:  # unless another program has packed it again
                values = np.frombuffer(self._map, header.dtype, math.prod(header.shape), start)
                return values.reshape(header.shape)
        values = empty_aligned(header.shape, header.dtype)
        memory = values.reshape(-1).view(np.uint8)
        with self._archive.open(member) as file:
            file.read(header.start)
            for start in range(0, len(memory), _READ_BYTES):
                memory[start : start + _READ_BYTES] = np.frombuffer(
                    file.read(_READ_BYTES), np.uint8
                )
        return values
