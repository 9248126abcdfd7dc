"""Rounds of random signs and a Hadamard transform."""

from collections.abc import Iterator

from orthogon._utils._random import Seed, Stream, draw_signs
from orthogon.transforms._base import Transform
from orthogon.transforms._rounds import draw_rounds
from orthogon.transforms._stages import Hadamard, Signs, Stage


class HadamardChain(Transform):
    """The fastest random rotation: rounds of random signs and a Hadamard transform.

    Three rounds give H·D₃·H·D₂·H·D₁, where H is the normalised Hadamard matrix and each D is a
    diagonal of random signs. A row costs O(dim·log dim). The matrix is exactly dim × dim and
    orthogonal for every `dim`, with no padding or cropping. On a few coordinates it takes only a
    few distinct values; use `Haar` there for a uniform draw.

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
    Haar : An exactly uniform matrix, at a quadratic cost.
    fwht : The Hadamard transform alone.

    References
    ----------
    .. [1] F. X. Yu et al., "Orthogonal random features", NIPS, 2016.
    .. [2] K. Choromanski, M. Rowland, W. Chen and A. Weller, "Unifying orthogonal Monte Carlo
       methods", 2019.

    Examples
    --------
    >>> import numpy as np
    >>> from orthogon import HadamardChain
    >>> y = HadamardChain(100, random_state=0).apply(np.ones(100))
    >>> print(y.shape, np.linalg.norm(y).round(9))
    (100,) 10.0
    """

    _tag = "HadamardChain"

    def __init__(self, dim: int, *, n_rounds: int = 3, random_state: Seed = None) -> None:
        super().__init__(dim, draw_rounds(_network, dim, n_rounds, random_state))


def _network(stream: Stream, size: int, offset: int) -> Iterator[Stage]:
    yield Signs(draw_signs(stream, size), offset)
    yield Hadamard(size, offset)
