"""The header of an array in NumPy's `.npy` form, checked before anything is allocated for it."""

import math
from io import BytesIO
from tokenize import TokenError
from typing import IO, Any, NamedTuple

import numpy as np

# NumPy refuses a header over 10,000 bytes, but only once it has read it all.
_HEADER_BYTES = 2**14


class Header(NamedTuple):
    shape: tuple[int, ...]
    fortran_order: bool
    dtype: np.dtype[Any]
    start: int  # of the values

    @property
    def end(self) -> int:
        return self.start + math.prod(self.shape) * self.dtype.itemsize


def read_header(file: IO[bytes]) -> Header:
    """From the start of `file`, which is left somewhere past it."""
    head = BytesIO(file.read(_HEADER_BYTES))
    try:
        if np.lib.format.read_magic(head) == (1, 0):
            fields = np.lib.format.read_array_header_1_0(head)
        else:
            fields = np.lib.format.read_array_header_2_0(head)
    except (LookupError, RecursionError, SyntaxError, TokenError, TypeError) as error:
        raise ValueError(f"its header cannot be parsed: {error}") from error
    if min(fields[0], default=0) < 0:
        raise ValueError(f"its header has the shape {fields[0]}")
    return Header(*fields, head.tell())
