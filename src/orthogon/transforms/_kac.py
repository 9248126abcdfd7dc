"""Kac's random walk on the rotation group."""

import math

import numpy as np

from orthogon._utils._checks import MAX_DIM, MAX_ROTATIONS, check_count
from orthogon._utils._random import Seed, make_stream
from orthogon.transforms._base import Givens


class Kac(Givens):
    """Kac's random walk: Givens rotations of uniform pairs by uniform angles.

    Parameters
    ----------
    dim : int
        The number of rows and of columns. Any positive width is allowed.
    n_steps : int or None, default=None
        The number of rotations. None is ⌈4·dim·ln dim⌉, which estimates kernels as well as a
        uniform rotation does. A quarter of that is worse than independent sampling, for rows that
        differ in few coordinates.
    random_state : int, Generator, RandomState or None, default=None
        Seeds the draw. An integer gives the same transform in every release.

    See Also
    --------
    Givens : The base class, which exposes the pairs and angles.
    HadamardChain : A faster random rotation.

    References
    ----------
    .. [1] K. Choromanski, M. Rowland, W. Chen and A. Weller, "Unifying orthogonal Monte Carlo
       methods", 2019.

    Examples
    --------
    >>> from orthogon import Kac
    >>> Kac(10, random_state=0).pairs.shape
    (93, 2)
    """

    _tag = "Kac"

    _mixes_when_narrow = True

    def __init__(self, dim: int, *, n_steps: int | None = None, random_state: Seed = None) -> None:
        dim = check_count("dim", dim, MAX_DIM)
        if n_steps is None:
            n_steps = math.ceil(4 * dim * math.log(dim))
        if (n_steps := check_count("n_steps", n_steps, 2**63, least=0)) > MAX_ROTATIONS:
            raise ValueError(
                f"Kac({dim}) with {n_steps:,} steps is past the limit of {MAX_ROTATIONS:,}. "
                "Lower n_steps, or use HadamardChain."
            )
        if dim == 1 and n_steps:
            raise ValueError(f"dim=1 has no pair to rotate, so n_steps must be 0, got {n_steps}.")
        stream = make_stream(random_state)
        first = stream.randint(dim, size=n_steps, dtype=np.int32)
        second = stream.randint(max(dim - 1, 1), size=n_steps, dtype=np.int32)
        second += second >= first
        angles = stream.uniform(0, 2 * np.pi, n_steps)
        super().__init__(dim, np.column_stack([first, second]), angles)
