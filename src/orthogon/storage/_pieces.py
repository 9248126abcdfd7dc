"""An array that is written a piece at a time, and that `load` can map into memory."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import DTypeLike, NDArray

# Such an array starts on a cache line, in a file and in memory.
ALIGNMENT = 64


@dataclass(frozen=True)
class Pieces:
    """`parts` gives its values in C order. It comes back from a file or a pickle as an array."""

    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    parts: Callable[[], Iterable[NDArray[Any]]]

    @classmethod
    def of(cls, array: NDArray[Any]) -> Self:
        return cls(array.shape, array.dtype, lambda: [array])

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        whole = empty_aligned(self.shape, self.dtype)
        start = 0
        for part in self.parts():
            whole.reshape(-1)[start : start + part.size] = part.reshape(-1)
            start += part.size
        return whole

    def __reduce__(self) -> tuple[Any, ...]:
        return np.asarray, (np.asarray(self),)


def empty_aligned(shape: tuple[int, ...], dtype: np.dtype[Any]) -> NDArray[Any]:
    n_bytes = math.prod(shape) * dtype.itemsize
    memory = np.empty(n_bytes + ALIGNMENT, np.uint8)
    start = -memory.ctypes.data % ALIGNMENT
    return memory[start : start + n_bytes].view(dtype).reshape(shape)
