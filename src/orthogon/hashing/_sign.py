"""Binary codes whose Hamming distance measures an angle."""

from typing import Any

import numpy as np

from orthogon._checks import MAX_DIRECTIONS, check_count
from orthogon._random import Seed, Stream
from orthogon.ensembles._directions import Directions
from orthogon.ensembles._methods import Method, draw_directions, resolve_method
from orthogon.ensembles._radii import FIXED
from orthogon.hashing._hasher import Hasher


class SignHasher(Hasher):
    """The signs of random projections, packed into bytes (Charikar, 2002).

    Two rows at an angle θ differ in each bit with probability θ / π. Bit i is 1 if projection i is
    zero or more. Codes are uint8, low bit first, which is what faiss's binary indexes take.

    Parameters
    ----------
    n_bits : int, default=256
        If it is no multiple of 8, the last byte ends in zeros.
    center : bool, default=False
        Measure angles from the mean of the fitted rows. Sparse input stays sparse.
    method : str or callable, default="auto"
        How the directions are drawn; see `GaussianEnsemble`.
    random_state : None, int, Generator or RandomState, default=None

    Attributes
    ----------
    mean_ : ndarray
        What is subtracted from each row: zeros unless `center` is set.
    method_ : str or callable
        The method in use.

    Examples
    --------
    >>> a, b = SignHasher(n_bits=1024, random_state=0).fit_transform([[1, 0], [0, 1]])
    >>> print(a.shape, round(np.bitwise_count(a ^ b).sum() / 1024, 1))
    (128,) 0.5
    """

    _code = np.uint8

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

    def _count_outputs(self, n_rows: int) -> int:
        self._n_bits = check_count("n_bits", self.n_bits, MAX_DIRECTIONS)
        return -(-self._n_bits // 8)

    def _count_directions(self) -> int:
        return self._n_bits

    def _draw_rows(self, stream: Stream) -> Directions:
        shape = self.n_features_in_, self._n_bits
        self.method_ = resolve_method(self.method, *shape)
        return draw_directions(self.method_, stream, *shape, FIXED)

    def _group(self) -> int:
        return 0

    def _restore_fitted(self, state: dict[str, Any]) -> None:
        self._n_bits = len(state["directions"])
        if state["n_outputs"] != -(-self._n_bits // 8):
            raise ValueError("the directions do not match the bytes")
        super()._restore_fitted(state)
