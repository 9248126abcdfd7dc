"""A Hadamard transform with fresh signs at every level."""

from collections.abc import Iterator

import numpy as np

from orthogon._utils._random import Seed, Stream, draw_signs
from orthogon.transforms._base import Transform
from orthogon.transforms._rounds import draw_rounds
from orthogon.transforms._stages import Layer, Signs, Stage, strides


class MultiRademacher(Transform):
    """A Hadamard chain with random signs before every level of butterflies.

    `HadamardChain` draws signs only before the first level of each round. A row costs
    O(dim·log dim) in both.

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
    HadamardChain : A faster rotation, with fewer random signs.

    References
    ----------
    .. [1] K. Choromanski, M. Rowland, W. Chen and A. Weller, "Unifying orthogonal Monte Carlo
       methods", 2019.

    Examples
    --------
    >>> from orthogon import MultiRademacher
    >>> abs(MultiRademacher(4, n_rounds=1, random_state=0).apply([2, 0, 0, 0])).round(9)
    array([1., 1., 1., 1.])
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
