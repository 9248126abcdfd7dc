"""The scale and the correction at the head of a code, which are floats of a few bits.

native/core/kernels/search/decode.h reads the same forms.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

EXPONENT_BITS = 5
CORRECTION_BITS = {"cosine": 16, "ip": 0, "l2": 16}

_LEAST_ERROR_OCTAVE = -1.5
_ERROR_OCTAVES = 4


class ShortFloat(NamedTuple):
    """A float from 0 up, over 32 octaves. Its least value is subtracted, so that zero is exact."""

    bits: int
    least_exponent: int = -16

    @property
    def largest(self) -> float:
        return float(self.read(np.array([2**self.bits - 1], np.uint32))[0])

    def write(self, values: NDArray[Any]) -> NDArray[np.uint32]:
        """The nearest fields."""
        least, shift = np.float32(2.0**self.least_exponent), 23 + EXPONENT_BITS - self.bits
        raised = (np.minimum(values, self.largest) + least).astype(np.float32).view(np.uint32)
        return np.asarray((raised - least.view(np.uint32) + (1 << shift - 1)) >> shift)

    def read(self, words: NDArray[Any]) -> NDArray[np.float32]:
        """From the low bits."""
        least, shift = np.float32(2.0**self.least_exponent), 23 + EXPONENT_BITS - self.bits
        raised = ((words & 2**self.bits - 1) << shift) + least.view(np.uint32)
        return np.asarray(raised.view(np.float32) - least)


# Under "l2", the correction is the squared length of the reconstruction before it is scaled.
SQUARED_LENGTH = ShortFloat(16)

# Under "cosine", it is 1/length − 1 for the whole reconstruction, with its sign in the lowest bit.
_SIZE = ShortFloat(15, least_exponent=-24)


def write_signed(values: NDArray[Any]) -> NDArray[np.uint32]:
    return np.asarray(_SIZE.write(np.abs(values)) << 1 | (values < 0))


def read_signed(words: NDArray[Any]) -> NDArray[np.float32]:
    sizes = _SIZE.read(words >> 1)
    return np.where(words & 1, -sizes, sizes)


def error_fields(ratios: NDArray[Any], bits: int) -> NDArray[np.uint32]:
    """For squared errors over the expected ones: the least bounds on them, as views.h has those."""
    octaves = np.log2(np.maximum(ratios, 2.0**_LEAST_ERROR_OCTAVE)) - _LEAST_ERROR_OCTAVE
    fields = np.ceil(octaves * (2**bits / _ERROR_OCTAVES)) - 1
    return np.asarray(fields.clip(0, 2**bits - 1), np.uint32)


def ending_in(
    fields: NDArray[np.uint32], ends: NDArray[np.uint32], bits: int, size: int
) -> NDArray[np.uint32]:
    """The nearest fields of `size` bits whose lowest `bits` are these."""
    highs = (fields.astype(np.int64) - ends + (1 << bits >> 1)) >> bits
    return np.asarray(highs.clip(0, 2 ** (size - bits) - 1) << bits | ends, np.uint32)
