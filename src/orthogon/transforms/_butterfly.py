"""Butterfly networks with random angles."""

from collections.abc import Iterator

import numpy as np

from orthogon._utils._random import Seed, Stream
from orthogon.transforms._base import Transform
from orthogon.transforms._rounds import draw_rounds
from orthogon.transforms._stages import Layer, Stage, strides


class Butterfly(Transform):
    """Rounds of a butterfly network of dim − 1 angles, with a random permutation between them.

    After Munkhoeva, Kapushev, Burnaev and Oseledets (2018). It takes any `dim`.
    """

    _tag = "Butterfly"

    def __init__(self, dim: int, *, n_rounds: int = 3, random_state: Seed = None) -> None:
        super().__init__(dim, draw_rounds(_network, dim, n_rounds, random_state, permute=True))


def _network(stream: Stream, size: int, offset: int) -> Iterator[Stage]:
    # Each angle splits a block's mass between its halves as a Gaussian vector does, so the first
    # column is a uniform unit vector. Uniform angles would leave most of the mass in a few entries.
    norms = stream.standard_normal(size)
    layers = []
    for stride in reversed(strides(size)):
        layers.append(Layer(stride, np.arctan2(norms[1::2], norms[::2]), offset))
        norms = np.hypot(norms[1::2], norms[::2])
    return reversed(layers)
