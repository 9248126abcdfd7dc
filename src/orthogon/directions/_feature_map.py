"""The random feature map, which samplers draw and ridge, distances and layers use."""

import math
from dataclasses import dataclass
from typing import Any, NoReturn

import numpy as np
from numpy.typing import NDArray

from orthogon._utils._checks import MAX_DIRECTIONS, check_count, check_finite_rows, check_number
from orthogon._utils._runtime import core, real_dtypes
from orthogon._utils._warnings import warn_caller
from orthogon.directions._activations import Activation, activate
from orthogon.directions._directions import Directions

# Entries handed to a callable at a time, so that its temporaries stay in the cache.
_CHUNK = 2**16


@dataclass(frozen=True, eq=False)
class FeatureMap:
    """The features `amplitude · f(scale · w·x)` of a row x, over the directions w.

    It is immutable, so it can be shared among threads, layers and lazy Dask results.

    `nonlinearity` gives f. It is an activation's name, a function of an array, or one of:

    - "fourier": the cosines and then the sines, two outputs for each direction. If `n_outputs` is
      odd, the last direction gives only cos(a + `phase`).
    - "softmax": exp(a + `phase` − ‖x‖² / 2), with no amplitude.
    """

    directions: Directions
    nonlinearity: Activation
    n_outputs: int
    scale: float = 1.0
    amplitude: float = 1.0
    phase: float = 0.0

    def __post_init__(self) -> None:
        check_count("n_outputs", self.n_outputs, MAX_DIRECTIONS)
        for name in ("scale", "amplitude", "phase"):
            check_number(f"The size of the features' {name}", abs(getattr(self, name)))
        per_direction = 2 if self.native().kind is core.FeatureKind.fourier else 1
        if len(self.directions) != -(-self.n_outputs // per_direction):
            raise ValueError("the directions do not match the features")

    @property
    def n_inputs(self) -> int:
        return self.directions.n_features

    def output_dtype(self, dtype: np.dtype[Any]) -> np.dtype[Any]:
        """The input's floating dtype, or else float64."""
        return real_dtypes(dtype)[1]

    def native(self) -> core.Feature:
        """What the core computes: the features, or for a callable f only its arguments."""
        if callable(self.nonlinearity):
            return core.Feature(core.FeatureKind.linear, self.n_outputs, self.scale)
        kind = core.FeatureKind[self.nonlinearity]
        return core.Feature(kind, self.n_outputs, self.scale, self.amplitude, self.phase)

    def __call__(self, X: Any) -> NDArray[Any]:
        """The features of a 2-D array or CSR matrix of the right width, which must be finite."""
        values, finite, largest_square = self.directions.features(X, self.native())
        if not finite:
            refuse_projections(X, values.dtype, self.scale)
        if callable(self.nonlinearity):
            for rows in np.array_split(values, 1 + values.size // _CHUNK):
                np.multiply(activate(self.nonlinearity, rows), self.amplitude, out=rows)
        elif self.nonlinearity == "softmax":
            _warn_of_long_rows(math.sqrt(largest_square), self.n_outputs)
        return values


def refuse_projections(X: Any, dtype: np.dtype[Any], scale: float = 1.0) -> NoReturn:
    """Raise for a non-finite projection, saying whether X was at fault or it overflowed."""
    check_finite_rows(X)
    raise ValueError(
        f"The projections of X, which has values from {X.min()} to {X.max()}, overflow {dtype} "
        f"at a scale of {scale:.3g}. Rescale X."
    )


def _warn_of_long_rows(norm: float, n_outputs: int) -> None:
    # Two orthogonal rows of this norm have a standard error as large as their kernel.
    if norm > (longest := math.sqrt(math.log1p(n_outputs) / 2)):
        warn_caller(
            f"X has a row of norm {norm:.3g}. Past {longest:.3g}, the variance of {n_outputs} "
            "softmax features makes their estimate useless. Scale X down, or use RBFSampler."
        )
