"""Butterfly networks with random angles."""

from collections.abc import Iterator

import numpy as np

from orthogon._utils._random import Seed, Stream
from orthogon.transforms._base import Transform
from orthogon.transforms._rounds import draw_rounds
from orthogon.transforms._stages import Layer, Stage, strides


class Butterfly(Transform):
    """A random rotation made of butterfly networks with random angles.

    Each round is a butterfly network of dim − 1 angles, and a random permutation separates the
    rounds. If `dim` is not a power of two, a round has two overlapping networks. A row costs
    O(dim·log dim).

    Parameters
    ----------
    dim : int
        The number of rows and of columns. Any positive width is allowed.
    n_rounds : int, default=3
        The number of rounds. Fewer are faster, and mix less well.
    random_state : int, Generator, RandomState or None, default=None
        Seeds the draw. An integer gives the same transform in every release.

    See Also
    --------
    Transform : The methods that all transforms share.
    HadamardChain : A faster rotation, with fixed angles and random signs.

    References
    ----------
    .. [1] M. Munkhoeva, Y. Kapushev, E. Burnaev and I. Oseledets, "Quadrature-based features for
       kernel approximation", NeurIPS, 2018.

    Examples
    --------
    >>> import numpy as np
    >>> from orthogon import Butterfly
    >>> M = Butterfly(6, random_state=0).matrix()
    >>> np.allclose(M @ M.T, np.eye(6))
    True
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
