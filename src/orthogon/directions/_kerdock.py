"""Directions from Kerdock sets (Calderbank, Cameron, Kantor and Seidel, 1997).

In D = 2ⁿ dimensions with n even there are D/2 + 1 mutually unbiased bases. Together they average
every polynomial of degree 4 over the sphere exactly, where one basis reaches only degree 2.
"""

from __future__ import annotations

from functools import cache, reduce
from operator import xor
from typing import Any

import numpy as np
import scipy
from numpy.typing import ArrayLike, NDArray

from orthogon._utils._checks import check_matrix_size, check_reals
from orthogon._utils._random import Stream, draw_frames, draw_signs
from orthogon._utils._runtime import PRECISIONS, core
from orthogon.directions._directions import Directions, MatrixDirections
from orthogon.directions._radii import Radii
from orthogon.transforms._stages import Permutation, Signs

# For each D, an irreducible polynomial that defines the field of D / 2 elements.
_MODULI = {4: 0b11, 16: 0b1011, 64: 0b100101}
WIDEST_KERDOCK = max(_MODULI)

# Up to this many columns, a product with the directions is faster than their structure.
_WIDEST_PRODUCT = 32


def is_best(d: int, m: int) -> bool:
    """Whether Kerdock sets should serve for m Fourier directions in d dimensions.

    At these sizes they were measured to be no less accurate at any bandwidth, and about as fast. At
    others the sets are mostly padding, or too incomplete, or too many for the cache.
    """
    if d > _WIDEST_PRODUCT:
        return d <= WIDEST_KERDOCK and 512 <= m <= 2**16
    return (3 <= d <= 4 and m >= 16) or (7 <= d <= 16 and m >= 144) or (d >= 17 and m >= 1024)


class KerdockDirections(MatrixDirections):
    """Kerdock sets in 64 dimensions, which the core applies as signs and Hadamard transforms.

    Each set turns the data by its 64 × d frame. Direction i is row `order[i]` times `signs[i]`.
    """

    _tag = "KerdockDirections"
    _fields = ("frames", "order", "signs", "lengths")

    def __init__(
        self, frames: ArrayLike, order: ArrayLike, signs: ArrayLike, lengths: ArrayLike
    ) -> None:
        self.frames = check_reals("frames", frames, ndim=3)
        self.order = Permutation(order).sources
        self.signs = Signs(signs).signs
        m = len(self.order)
        n_sets, width, d = self.frames.shape
        n_rows = width * (width // 2 + 1)
        fits = d <= width == WIDEST_KERDOCK and n_sets == -(-m // n_rows)
        if not fits or len(self.signs) != m:
            raise ValueError("the frames do not match the directions")
        super().__init__(_rows(self.frames, self.order, self.signs), lengths)

    def _path(self, dtype: np.dtype[Any], X: Any, sparse: bool) -> core._Directions:
        if sparse:
            return super()._path(dtype, X, sparse)
        if (bases := self._native.get(("bases", dtype))) is None:
            # The first row of a Hadamard matrix is positive, so it shows each basis's signs.
            forms = np.sign(kerdock_set(WIDEST_KERDOCK)[WIDEST_KERDOCK::WIDEST_KERDOCK])
            frames = self.frames.reshape(-1, self.n_features)
            bases = PRECISIONS[dtype].Bases(
                frames, forms.astype(np.int8).ravel(), self.order, self.signs
            )
            self._native["bases", dtype] = bases
        return bases


def _rows(frames: NDArray[np.float64], order: NDArray[Any], signs: NDArray[Any]) -> NDArray[Any]:
    rows = (kerdock_set(frames.shape[1]) @ frames).reshape(-1, frames.shape[2])
    return np.asarray(rows[order] * signs[:, None])


def draw_kerdock(stream: Stream, d: int, m: int, radii: Radii) -> Directions:
    """Draw m directions from randomly rotated Kerdock sets, of which the last may be partial."""
    if d > WIDEST_KERDOCK:
        raise ValueError(
            f'method="kerdock" takes at most {WIDEST_KERDOCK} columns, got {d}. Use "hadamard".'
        )
    check_matrix_size(m, d, "Ask for fewer directions.")
    width = min(width for width in _MODULI if width >= d)
    frames = draw_frames(stream, -(-m // len(kerdock_set(width))), width, d)
    # Every row has a stratum of its own and an equal weight, so no kernel is biased, however
    # narrow. A set holds neighbouring strata, so its rows are nearly equal in length. A partial set
    # cancels the least error, so it gets the shortest lengths, at which the error is smallest.
    lengths = radii.for_strata(stream, np.arange(m)[::-1], width)
    order = stream.permutation(m)
    signs = draw_signs(stream, m)
    if d > _WIDEST_PRODUCT:
        return KerdockDirections(frames, order, signs, lengths[order])
    return MatrixDirections(_rows(frames, order, signs), lengths[order])


@cache
def kerdock_set(width: int) -> NDArray[np.float64]:
    """The identity, and H·diag((−1)^Q_u) for each u in the field, stacked as rows.

    For x in the field and a bit e, Q_u(x, e) = e·Tr(ux) + Σ Tr((ux)^(2^j + 1)), j = 1 … n/2 − 1.
    """
    size = width // 2
    modulus = _MODULI[width]
    degree = size.bit_length() - 1

    def times(a: int, b: int) -> int:
        product = 0
        for bit in reversed(range(degree)):
            product <<= 1
            if product & size:
                product ^= modulus
            if b >> bit & 1:
                product ^= a
        return product

    def conjugates(a: int) -> list[int]:
        """a, a², a⁴, …"""
        powers = [a]
        while len(powers) < degree:
            powers.append(times(powers[-1], powers[-1]))
        return powers

    def form(y: int, e: int) -> int:
        terms = [y * e, *(times(power, y) for power in conjugates(y)[1 : (degree + 1) // 2])]
        return reduce(xor, conjugates(reduce(xor, terms)))  # the trace, which is linear

    hadamard = scipy.linalg.hadamard(width) / np.sqrt(width)
    forms = [[form(times(u, x), e) for e in (0, 1) for x in range(size)] for u in range(size)]
    return np.concatenate([np.eye(width), *(hadamard * (-1.0) ** np.array(q) for q in forms)])
