"""Directions from Kerdock sets (Calderbank, Cameron, Kantor and Seidel, 1997).

In D = 2ⁿ dimensions with n even there are D/2 + 1 mutually unbiased bases. Together they average
every polynomial of degree 4 over the sphere exactly, where one basis reaches only degree 2.
"""

from functools import cache, reduce
from operator import xor

import numpy as np
import scipy.linalg
from numpy.typing import NDArray

from orthogon._utils._checks import check_matrix_size
from orthogon._utils._random import Stream, draw_frames, draw_signs
from orthogon.ensembles._directions import Directions, MatrixDirections
from orthogon.ensembles._radii import Radii

# For each D, an irreducible polynomial that defines the field of D / 2 elements.
_MODULI = {4: 0b11, 16: 0b1011, 64: 0b100101}
WIDEST_KERDOCK = max(_MODULI)


def beats_haar(d: int, m: int) -> bool:
    """Whether Kerdock sets should replace Haar blocks, for m Fourier directions in d dimensions.

    At these sizes they were measured to be no less accurate at any bandwidth, and no slower. At
    others the sets are mostly padding, or too incomplete, or slower than a Hadamard chain.
    """
    return (3 <= d <= 4 and m >= 16) or (7 <= d <= 16 and m >= 144) or (17 <= d <= 32 and m >= 1024)


def draw_kerdock(stream: Stream, d: int, m: int, radii: Radii) -> Directions:
    """Draw m directions from randomly rotated Kerdock sets, of which the last may be partial."""
    if d > WIDEST_KERDOCK:
        raise ValueError(
            f'method="kerdock" takes at most {WIDEST_KERDOCK} columns, got {d}. Use "hadamard".'
        )
    check_matrix_size(m, d, "Ask for fewer directions.")
    width = min(width for width in _MODULI if width >= d)
    vectors = kerdock_set(width)
    rows = (vectors @ draw_frames(stream, -(-m // len(vectors)), width, d)).reshape(-1, d)[:m]
    # Every row has a stratum of its own and an equal weight, so no kernel is biased, however
    # narrow. A set holds neighbouring strata, so its rows are nearly equal in length. A partial set
    # cancels the least error, so it gets the shortest lengths, at which the error is smallest.
    lengths = radii.for_strata(stream, np.arange(m)[::-1], width)
    order = stream.permutation(m)
    return MatrixDirections(rows[order] * draw_signs(stream, m)[:, None], lengths[order])


@cache
def kerdock_set(width: int) -> NDArray[np.float64]:
    """The identity, and H·diag((−1)^Q_u) for each u in the field, stacked as rows.

    For x in the field and a bit e, Q_u(x, e) = e·Tr(ux) + Σ Tr((ux)^(2^j + 1)), j = 1 … n/2 − 1.
    """
    size, modulus = width // 2, _MODULI[width]
    degree = size.bit_length() - 1

    def times(a: int, b: int) -> int:
        product = 0
        for bit in reversed(range(degree)):
            product <<= 1
            product ^= (modulus if product & size else 0) ^ (a if b >> bit & 1 else 0)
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
