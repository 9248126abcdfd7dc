"""Binary codes whose Hamming distance measures an angle."""

from orthogon._utils._checks import MAX_DIRECTIONS, check_count
from orthogon._utils._random import Seed, Stream
from orthogon.directions._directions import Directions
from orthogon.directions._methods import Method, draw_directions, resolve_method
from orthogon.directions._radii import FIXED
from orthogon.hashing._hasher import Hasher


class SignHasher(Hasher):
    """The signs of random projections, packed into bytes.

    Two rows at an angle θ differ in each bit with probability θ / π. Bit i is 1 if projection i is
    zero or more. Codes are uint8, low bit first, which is what faiss's binary indexes take.

    Parameters
    ----------
    n_bits : int, default=256
        The number of projections. If it is not a multiple of 8, the last byte ends in zeros.
    center : bool, default=False
        Measure angles from the mean of the fitted rows. Sparse input stays sparse.
    method : str or callable, default="auto"
        How the directions are drawn. `GaussianEnsemble` lists the choices.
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
    CrossPolytopeHasher : Codes for hash tables, which name the largest projection.

    References
    ----------
    .. [1] M. Charikar, "Similarity estimation techniques from rounding algorithms", STOC, 2002.

    Examples
    --------
    >>> import numpy as np
    >>> from orthogon import SignHasher
    >>> a, b = SignHasher(n_bits=1024, random_state=0).fit_transform([[1, 0], [0, 1]])
    >>> print(a.shape, round(np.bitwise_count(a ^ b).sum() / 1024, 1))
    (128,) 0.5
    """

    _tag = "SignHasher"

    def __init__(
        self,
        *,
        n_bits: int = 256,
        center: bool = False,
        method: Method = "auto",
        random_state: Seed = None,
    ) -> None:
        self.n_bits = n_bits
        self.center = center
        self.method = method
        self.random_state = random_state

    def _draw(self, d: int, stream: Stream) -> Directions:
        n_bits = check_count("n_bits", self.n_bits, MAX_DIRECTIONS)
        self.method_ = resolve_method(self.method, d, n_bits)
        return draw_directions(self.method_, stream, d, n_bits, FIXED)

    def _group(self) -> int:
        return 0
