"""The uniform distribution on orthogonal matrices."""

from orthogon._utils._checks import MAX_DIM, check_count, check_matrix_size
from orthogon._utils._random import Seed, draw_frames, make_stream
from orthogon.transforms._base import Transform
from orthogon.transforms._stages import Dense


class Haar(Transform):
    """An exactly uniform random orthogonal matrix, of either determinant.

    The matrix is dense. It costs O(dim³) to draw, and O(dim²) to store or to apply to a row.

    Parameters
    ----------
    dim : int
        The number of rows and of columns.
    random_state : int, Generator, RandomState or None, default=None
        Seeds the draw. An integer gives the same transform in every release.

    See Also
    --------
    Transform : The methods that all transforms share.
    HadamardChain : A nearly uniform rotation that needs no matrix.

    Examples
    --------
    >>> import numpy as np
    >>> from orthogon import Haar
    >>> M = Haar(3, random_state=0).matrix()
    >>> np.allclose(M @ M.T, np.eye(3))
    True
    """

    _tag = "Haar"

    _mixes_when_narrow = True

    def __init__(self, dim: int, *, random_state: Seed = None) -> None:
        dim = check_count("dim", dim, MAX_DIM)
        check_matrix_size(dim, dim, "Use HadamardChain, which needs no matrix.")
        super().__init__(dim, [Dense(draw_frames(make_stream(random_state), 1, dim, dim)[0])])
