"""Codes that name the nearest vertex of a randomly rotated cross-polytope."""

import numpy as np

from orthogon._checks import MAX_DIRECTIONS, check_count
from orthogon._random import Seed, Stream
from orthogon.ensembles._directions import Directions
from orthogon.ensembles._methods import Method, draw_unit_directions, resolve_unit_method
from orthogon.hashing._hasher import Hasher


class CrossPolytopeHasher(Hasher):
    """For each of several rotations, the largest coordinate and its sign (Andoni et al., 2015).

    With d columns, a code is an int32 from 0 to 2d − 1: the coordinate, plus d if it is negative.
    The first of equal coordinates wins. Rows at a small angle tend to share a code.

    Parameters
    ----------
    n_hashes : int, default=8
        The number of rotations, and of output columns.
    center : bool, default=False
        Measure angles from the mean of the fitted rows. Sparse input stays sparse.
    method : str or callable, default="auto"
        How the rotations are drawn; see `GaussianEnsemble`. They are never padded, so below 64
        columns "haar" stands in for a transform that does not mix there.
    random_state : None, int, Generator or RandomState, default=None

    Attributes
    ----------
    mean_ : ndarray
        What is subtracted from each row: zeros unless `center` is set.
    method_ : str or callable
        The method in use.

    Examples
    --------
    >>> a, b = CrossPolytopeHasher(n_hashes=4).fit_transform([[1, 2, 3], [-1, -2, -3]])
    >>> abs(a - b)
    array([3, 3, 3, 3], dtype=int32)
    """

    _code = np.int32

    def __init__(
        self,
        *,
        n_hashes: int = 8,
        center: bool = False,
        method: Method = "auto",
        random_state: Seed = None,
    ) -> None:
        self.n_hashes = n_hashes
        self.center = center
        self.method = method
        self.random_state = random_state

    def _count_outputs(self, n_rows: int) -> int:
        n_hashes = check_count("n_hashes", self.n_hashes, MAX_DIRECTIONS)
        check_count("n_hashes times the columns", n_hashes * self.n_features_in_, MAX_DIRECTIONS)
        return n_hashes

    def _count_directions(self) -> int:
        return self._n_features_out * self.n_features_in_

    def _draw_rows(self, stream: Stream) -> Directions:
        d = self.n_features_in_
        self.method_ = resolve_unit_method(self.method, d)
        return draw_unit_directions(self.method_, stream, d, self._count_directions())

    def _group(self) -> int:
        return self.n_features_in_
