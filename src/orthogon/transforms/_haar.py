"""The uniform distribution on orthogonal matrices."""

from orthogon._utils._checks import MAX_DIM, check_count, check_matrix_size
from orthogon._utils._random import Seed, draw_frames, make_stream
from orthogon.transforms._base import Transform
from orthogon.transforms._stages import Dense


class Haar(Transform):
    """An exactly uniform orthogonal matrix, of either determinant.

    It is dense: dim³ steps to draw, and dim² to store or to apply to a row.
    """

    _tag = "Haar"

    _mixes_when_narrow = True

    def __init__(self, dim: int, *, random_state: Seed = None) -> None:
        dim = check_count("dim", dim, MAX_DIM)
        check_matrix_size(dim, dim, "Use HadamardChain, which needs no matrix.")
        super().__init__(dim, [Dense(draw_frames(make_stream(random_state), 1, dim, dim)[0])])
