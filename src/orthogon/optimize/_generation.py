"""A generation of points, and what the strategies that work by `ask` and `tell` check alike."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from orthogon._utils._checks import (
    MAX_DIM,
    MAX_DIRECTIONS,
    check_count,
    check_matrix_size,
    check_reals,
)

NOT_ASKED = "No points are waiting for their losses. Call ask before tell."


class Generation:
    """Mirrored points with their directions. A loss is NaN until it is known."""

    def __init__(self, normals: NDArray[np.float64], points: NDArray[Any]) -> None:
        self.normals = normals
        self.points = points
        self.losses = np.full(len(points), np.nan)
        self.next_fit = 0  # the number of known losses at which to fit the model again

    def waiting(self) -> NDArray[np.intp]:
        return np.flatnonzero(np.isnan(self.losses))

    def fill_in(self, predictions: NDArray[np.float64]) -> None:
        """Shift them to the known losses first, or a model's bias would decide the ranks."""
        with np.errstate(invalid="ignore", over="ignore"):
            errors = self.losses - predictions
            errors = np.sort(errors[np.isfinite(errors)])
            bias = errors[(len(errors) - 1) // 2] if len(errors) else 0
            waiting = self.waiting()
            self.losses[waiting] = predictions[waiting] + bias


def check_start(x0: ArrayLike) -> NDArray[Any]:
    """A copy, which is float32 if `x0` is, and otherwise float64."""
    dtype = np.float32 if np.asarray(x0).dtype == np.float32 else np.float64
    start = check_reals("x0", x0, ndim=1).astype(dtype)
    check_count("The length of x0", len(start), MAX_DIM)
    return start


def count_pairs(population_size: int, d: int, fewest: int = 1) -> int:
    n_pairs, odd = divmod(
        check_count("population_size", population_size, MAX_DIRECTIONS, fewest), 2
    )
    if odd:
        raise ValueError(
            f"population_size must be even, since points come in mirrored pairs; got "
            f"{population_size}. Use {population_size + 1}."
        )
    check_matrix_size(population_size, d, "Use a smaller population_size.")
    return n_pairs


def check_losses(losses: ArrayLike, count: int) -> NDArray[np.float64]:
    """NaN becomes infinity."""
    values = np.asarray(losses)
    if values.shape != (count,) or values.dtype.kind not in "biuf":
        raise ValueError(
            f"losses must be {count} real numbers, one for each point; got shape "
            f"{values.shape} and dtype {values.dtype}. Pass NaN for a point that failed."
        )
    return np.asarray(np.fmin(values, np.inf, dtype=np.float64))
