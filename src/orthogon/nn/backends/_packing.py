"""A transform or a sampler as a tensor of bytes, for DDP to broadcast and a program to hold.

The tensor is a digest, a length, the bytes of the file format, and padding. The digest identifies
the contents, so a call reads only those first bytes.
"""

import ctypes
import hashlib
import io
import re

import numpy as np
import torch
from torch import Tensor

from orthogon.nn.backends._buffers import exact, read
from orthogon.nn.backends._torch_private import count_writes, outside_func_transforms
from orthogon.storage._file import from_bytes, to_bytes
from orthogon.storage._storable import Storable

_DIGEST_BYTES = 16
_LENGTH_BYTES = 8

# Processes must broadcast tensors of one size, but a seed or a γ is written with more digits in one
# than in another. So each number of the manifest is given the room of the longest.
_NUMBER = re.compile(rb"null|-?\d[\d.e+-]*")
_ROOM = 40


def pack(source: Storable, device: torch.device) -> tuple[Tensor, bytes]:
    """Return the source as a buffer, and its digest."""
    data = to_bytes(source)
    with np.load(io.BytesIO(data)) as archive:
        numbers = _NUMBER.findall(archive["manifest"].tobytes())
    padding = bytes(sum(max(_ROOM - len(number), 0) for number in numbers))
    digest = _digest(data)
    length = len(data).to_bytes(_LENGTH_BYTES, "little")
    whole = bytearray().join([digest, length, data, padding])
    return exact(torch.frombuffer(whole, dtype=torch.uint8).to(device, copy=True)), digest


def digest_of(packed: Tensor) -> bytes:
    if packed.is_cpu and packed.is_contiguous() and packed.numel() >= _DIGEST_BYTES:
        return ctypes.string_at(packed.data_ptr(), _DIGEST_BYTES)
    # Reading from another device waits for it, so read again only after a write.
    writes = count_writes(packed)
    writes_seen, digest = getattr(packed, "_seen", (-1, b""))
    if writes_seen != writes:
        with outside_func_transforms():
            digest = read(packed[:_DIGEST_BYTES]).tobytes()
        packed._seen = writes, digest  # type: ignore[attr-defined]
    return digest


def unpack(packed: Tensor) -> Storable:
    whole = read(packed).tobytes()
    start = _DIGEST_BYTES + _LENGTH_BYTES
    length = int.from_bytes(whole[_DIGEST_BYTES:start], "little")
    data = whole[start : start + length]
    if _digest(data) != whole[:_DIGEST_BYTES]:
        raise ValueError(
            "The buffer that holds a layer's transform or sampler was overwritten. "
            "Call the layer's reset_parameters to restore it."
        )
    return from_bytes(data, "The layer's buffer")


def _digest(data: bytes) -> bytes:
    return hashlib.sha256(data).digest()[:_DIGEST_BYTES]
