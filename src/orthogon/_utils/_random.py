"""Random streams that give the same numbers in every release.

NumPy promises stable output only from its bit generators and the methods of `RandomState`, so
every draw goes through a `RandomState` on PCG64. Reordering draws changes what a seed gives.
"""

from numbers import Integral
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

Seed: TypeAlias = "int | np.integer | np.random.Generator | np.random.RandomState | None"
Stream: TypeAlias = "np.random.RandomState"


def make_stream(random_state: Seed) -> Stream:
    """A new stream. A generator, or NumPy's global one for None, supplies only its seed."""
    if random_state is None:
        seed = int.from_bytes(np.random.bytes(16), "little")
    elif isinstance(random_state, np.random.Generator | np.random.RandomState):
        seed = int.from_bytes(random_state.bytes(16), "little")
    elif not isinstance(random_state, Integral):
        raise TypeError(
            "random_state must be None, an integer, a Generator or a RandomState, "
            f"got {random_state!r}."
        )
    elif (seed := int(random_state)) < 0:
        raise ValueError(f"random_state must be 0 or more, got {seed}.")
    return np.random.RandomState(np.random.PCG64(seed))


def draw_signs(stream: Stream, count: int) -> NDArray[np.int8]:
    return (2 * stream.randint(2, size=count, dtype=np.int8) - 1).astype(np.int8)


def draw_frames(stream: Stream, count: int, rows: int, columns: int) -> NDArray[np.float64]:
    """`count` uniform rows × columns matrices, orthonormal along their shorter side."""
    frames = orthonormalize(stream.standard_normal((count, max(rows, columns), min(rows, columns))))
    return frames if rows >= columns else frames.swapaxes(1, 2)


def orthonormalize(matrices: NDArray[np.float64]) -> NDArray[np.float64]:
    """The Q factor of each matrix. R's diagonal is made positive, or Q would not be uniform."""
    q, r = np.linalg.qr(matrices)
    q *= np.where(np.diagonal(r, axis1=1, axis2=2) < 0, -1.0, 1.0)[:, None, :]
    return q
