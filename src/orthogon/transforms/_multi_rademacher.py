"""A Hadamard transform with fresh signs at every level."""

from collections.abc import Iterator

import numpy as np

from orthogon._utils._random import Seed, Stream, draw_signs
from orthogon.transforms._base import Transform
from orthogon.transforms._rounds import draw_rounds
from orthogon.transforms._stages import Layer, Signs, Stage, strides


class MultiRademacher(Transform):
    """`HadamardChain` with random signs before each level of butterflies, not only the first.

    After Choromanski, Rowland, Chen and Weller (2019). It takes any `dim`.
    """

    _tag = "MultiRademacher"

    def __init__(self, dim: int, *, n_rounds: int = 3, random_state: Seed = None) -> None:
        super().__init__(dim, draw_rounds(_network, dim, n_rounds, random_state))


def _network(stream: Stream, size: int, offset: int) -> Iterator[Stage]:
    if size == 1:
        yield Signs(draw_signs(stream, size), offset)
    # A butterfly is a rotation by π/4 after one sign change, which the random signs absorb.
    for stride in strides(size):
        yield Signs(draw_signs(stream, size), offset)
        yield Layer(stride, np.full(size // (2 * stride), np.pi / 4), offset)
