"""A member's blocks and look-ups, in the forms in which the native core scores them fastest."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from orthogon._utils._runtime import core
from orthogon.boosting._rows import Float32s, aligned


def as_waves(directions: Float32s, coef: Float32s, rank: int) -> Float32s:
    """For one output, a·cos x + b·sin x is one cosine. Points are zero beyond their `rank` axes."""
    cosines, sines = (own.ravel().astype(float) for own in np.split(coef[:, 0], 2, axis=1))
    turns = directions[:, :rank].swapaxes(0, 1).reshape(rank, len(cosines)) / (2 * np.pi)
    waves = np.vstack([turns, np.arctan2(-sines, cosines) / (2 * np.pi), np.hypot(cosines, sines)])
    waves = waves[:, waves[-1] > 0]
    waves = np.pad(waves, [(0, 0), (0, -waves.shape[1] % core.wave_bundle)])
    bundles = waves.reshape(rank + 2, -1, core.wave_bundle).swapaxes(0, 1)
    return aligned(bundles)


class CellIndex(NamedTuple):
    """For each variable of each view, every code's part of the index of a cell."""

    variables: NDArray[np.int64]
    bounds: NDArray[np.int32]  # the first and last place of each in `parts`
    parts: NDArray[np.int32]

    @classmethod
    def of(cls, views: NDArray[np.int32], n_knots: NDArray[np.int64]) -> "CellIndex":
        def bins_of(variable: int, n_bins: int) -> NDArray[Any]:
            codes = np.arange(n_knots[variable] + 1 if n_bins else 1)
            return np.asarray(codes * n_bins // n_knots[variable])

        parts = []
        start = 0
        for first, first_bins, second, second_bins in views.tolist():
            parts.append(start + bins_of(first, first_bins) * (second_bins + 1))
            parts.append(bins_of(second, second_bins))
            start += (first_bins + 1) * (second_bins + 1)
        ends = np.cumsum([0, *map(len, parts)])
        bounds = np.column_stack([ends[:-1], ends[1:] - 1]).astype(np.int32)
        return cls(views[:, ::2].ravel().astype(np.int64), bounds, np.hstack(parts, dtype=np.int32))
