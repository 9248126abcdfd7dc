"""Codes that name the nearest vertex of a randomly rotated cross-polytope."""

from orthogon._utils._checks import MAX_DIRECTIONS, check_count
from orthogon._utils._random import Seed, Stream
from orthogon.directions._directions import Directions
from orthogon.directions._methods import Method, draw_unit_directions, resolve_unit_method
from orthogon.hashing._hasher import Hasher


class CrossPolytopeHasher(Hasher):
    """Codes that name the largest coordinate and its sign, under each of several rotations.

    With d columns, a code is an int32 from 0 to 2d − 1: the coordinate, plus d if it is negative.
    A tie goes to the first coordinate. Rows at a small angle tend to share a code.

    Parameters
    ----------
    n_hashes : int, default=8
        The number of rotations, and of output columns.
    center : bool, default=False
        Measure angles from the mean of the fitted rows. Sparse input stays sparse.
    method : str or callable, default="auto"
        How the rotations are drawn; see `GaussianEnsemble`. They are never padded, so below 64
        columns "haar" replaces any transform that mixes poorly at that width.
    random_state : int, Generator, RandomState or None, default=None
        Seeds the directions. An integer gives the same ones in every release, for a named method.

    Attributes
    ----------
    mean_ : ndarray of shape (n_features,)
        What is subtracted from each row: zeros unless `center` is set.
    method_ : str or callable
        The method in use, with "auto" replaced by its choice.
    n_features_in_ : int
        The number of columns that `fit` saw.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        The names of those columns, if they were all strings.

    See Also
    --------
    SignHasher : Binary codes, for search by Hamming distance.

    References
    ----------
    .. [1] A. Andoni et al., "Practical and optimal LSH for angular distance", NIPS, 2015.

    Examples
    --------
    >>> from orthogon import CrossPolytopeHasher
    >>> a, b = CrossPolytopeHasher(n_hashes=4).fit_transform([[1, 2, 3], [-1, -2, -3]])
    >>> abs(a - b)
    array([3, 3, 3, 3], dtype=int32)
    """

    _tag = "CrossPolytopeHasher"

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

    def _draw(self, d: int, stream: Stream) -> Directions:
        n_hashes = check_count("n_hashes", self.n_hashes, MAX_DIRECTIONS)
        count = check_count("n_hashes times the columns", n_hashes * d, MAX_DIRECTIONS)
        self.method_ = resolve_unit_method(self.method, d)
        return draw_unit_directions(self.method_, stream, d, count)

    def _group(self) -> int:
        return self.n_features_in_
