"""Products of Givens rotations, which every orthogonal matrix is, up to signs."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Self, cast

import numpy as np
from numpy.typing import ArrayLike, NDArray

from orthogon._utils._checks import MAX_DIM, MAX_ROTATIONS, check_count
from orthogon.transforms._base import Transform
from orthogon.transforms._stages import Rotations, Signs, Stage


class Givens(Transform):
    """Signs, if any, and then a rotation of `pairs[k]` by `angles[k]` for k = 0, 1, ….

    The rotation of (i, j) by θ has cos θ at (i, i) and (j, j), −sin θ at (i, j), and sin θ at
    (j, i). `signs` holds 1 or -1 for each coordinate.

    Examples
    --------
    >>> Givens(2, [(0, 1)], [np.pi / 2]).apply([1, 0]).round(9)
    array([0., 1.])
    """

    _tag = "Givens"

    def __init__(
        self, dim: int, pairs: ArrayLike, angles: ArrayLike, *, signs: ArrayLike | None = None
    ) -> None:
        dim = check_count("dim", dim, MAX_DIM)
        first = Signs(np.ones(dim, np.int8) if signs is None else signs)
        rotations = Rotations(pairs, angles)
        if len(first.signs) != dim:
            raise ValueError(
                f"signs needs one entry per coordinate, {dim}, got {len(first.signs)}."
            )
        if not rotations.fits(dim):
            raise ValueError(
                f"pairs must hold coordinates from 0 to {dim - 1}, got {rotations.pairs.max()}."
            )
        super().__init__(dim, [first, rotations])

    @property
    def signs(self) -> NDArray[np.int8]:
        """1 or -1 for each coordinate; read-only."""
        return cast(Signs, self._stages[0]).signs

    @property
    def pairs(self) -> NDArray[np.int64]:
        """The rotated coordinates, of shape (n, 2); a copy."""
        return cast(Rotations, self._stages[1]).pairs.astype(np.int64)

    @property
    def angles(self) -> NDArray[np.float64]:
        """The n angles in radians; read-only."""
        return cast(Rotations, self._stages[1]).angles

    @classmethod
    def _restore(cls, state: dict[str, Any]) -> Self:
        first, rotations = state["stages"]
        transform = cls.__new__(cls)
        Givens.__init__(
            transform, state["dim"], rotations.pairs, rotations.angles, signs=first.signs
        )
        return transform


def factorize(dim: int, stages: Sequence[Stage]) -> Givens:
    if (count := sum(stage.most_rotations() for stage in stages)) > MAX_ROTATIONS:
        raise ValueError(
            f"This transform has up to {count:,} rotations, past the limit of {MAX_ROTATIONS:,}. "
            "Use it as it is, through apply."
        )
    # From the last factor back, carry the signs to the front: S·G(θ) = G(sᵢsⱼθ)·S.
    signs = np.ones(dim, np.int8)
    pairs, angles = [np.empty((0, 2), np.uint32)], [np.empty(0)]
    for factor in reversed([factor for stage in stages for factor in stage.factors()]):
        if isinstance(factor, Signs):
            signs[factor.offset : factor.offset + len(factor.signs)] *= factor.signs
        else:
            pairs.append(factor.pairs)
            angles.append(factor.angles * signs[factor.pairs].prod(axis=1))
    return Givens(dim, np.concatenate(pairs[::-1]), np.concatenate(angles[::-1]), signs=signs)
