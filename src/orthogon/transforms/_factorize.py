"""Rewrite a list of stages as signs followed by Givens rotations."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from orthogon._utils._checks import MAX_ROTATIONS
from orthogon.transforms._stages import Signs, Stage


def factorize(
    dim: int, stages: Sequence[Stage]
) -> tuple[NDArray[np.int8], NDArray[np.uint32], NDArray[np.float64]]:
    """The signs, pairs and angles of the same matrix. The signs act first."""
    if (count := sum(stage.most_rotations() for stage in stages)) > MAX_ROTATIONS:
        raise ValueError(
            f"This transform has up to {count:,} rotations, past the limit of {MAX_ROTATIONS:,}. "
            "Use it as it is, through apply."
        )
    # Work back from the last factor, moving signs past rotations: S·G(θ) = G(sᵢsⱼθ)·S.
    signs = np.ones(dim, np.int8)
    pairs, angles = [np.empty((0, 2), np.uint32)], [np.empty(0)]
    for factor in reversed([factor for stage in stages for factor in stage.factors()]):
        if isinstance(factor, Signs):
            signs[factor.offset : factor.offset + len(factor.signs)] *= factor.signs
        else:
            pairs.append(factor.pairs)
            angles.append(factor.angles * signs[factor.pairs].prod(axis=1))
    return signs, np.concatenate(pairs[::-1]), np.concatenate(angles[::-1])
