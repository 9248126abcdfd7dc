"""The linear map from a centred vector to coordinates that are Gaussian, and back."""

from itertools import accumulate, pairwise
from typing import Any

import numpy as np

from orthogon._utils._checks import check_reals, frozen
from orthogon._utils._locks import cached_property
from orthogon.directions._directions import MatrixDirections
from orthogon.search._vectors import Floats
from orthogon.storage._storable import Storable
from orthogon.transforms._base import Transform


class Basis(Storable):
    """Project on `axes`, multiply by `gains`, and rotate each group of the coordinates.

    `axes` are orthonormal rows, or a rotation of which the first coordinates are kept.
    """

    _tag = "QuantizerBasis"
    _fields = ("axes", "gains", "rotations")

    def __init__(self, axes: Any, gains: Any, rotations: list[Transform]) -> None:
        gains = check_reals("The gains", gains, ndim=1)
        if not ((gains > 2**-20) & (gains < 2**20)).all():
            raise ValueError("a gain is out of range")
        self.gains = frozen(gains, np.float32)
        if not all(isinstance(rotation, Transform) for rotation in rotations):
            raise ValueError("a rotation is not a transform")
        self.rotations = list(rotations)
        ends = accumulate((rotation.dim for rotation in rotations), initial=0)
        self.groups = [slice(*pair) for pair in pairwise(ends)]
        self.axes: Floats | Transform
        if isinstance(axes, Transform):
            self.axes, self.width, kept = axes, axes.dim, min(len(gains), axes.dim)
        elif np.ndim(axes) == 2 and (abs(axes) <= 1.001).all():
            self.axes = frozen(axes, np.float32)
            kept, self.width = self.axes.shape
        else:
            raise ValueError("the axes are not unit rows")
        if not kept == len(gains) == self.groups[-1].stop:
            raise ValueError("the axes, gains and rotations do not match")

    def project(self, X: Floats) -> Floats:
        """On the axes. The core's product gives a row the same values in any batch."""
        if isinstance(self.axes, Transform):
            return np.ascontiguousarray(self.axes.apply(X)[:, : len(self.gains)])
        return self._directions.project(X).values

    def lift(self, Z: Floats) -> Floats:
        """The inverse of `project`."""
        if isinstance(self.axes, Transform):
            return self.axes.T.apply(np.pad(Z, ((0, 0), (0, self.width - Z.shape[1]))))
        return Z @ self.axes

    def mix(self, Z: Floats, *, dual: bool = False) -> Floats:
        """In place. A query is `dual`, so that its inner products stay as they are."""
        (np.divide if dual else np.multiply)(Z, self.gains, out=Z)
        for rotation, group in zip(self.rotations, self.groups, strict=True):
            rotation.apply(part := Z[:, group], out=part)
        return Z

    def unmix(self, Y: Floats) -> Floats:
        """In place."""
        for rotation, group in zip(self.rotations, self.groups, strict=True):
            rotation.T.apply(part := Y[:, group], out=part)
        Y /= self.gains
        return Y

    def duals(self, X: Floats) -> Floats:
        """What multiplies a row's mixed coordinates, to give its products with these vectors."""
        return self.mix(self.project(X), dual=True)

    def dual_matrix(self) -> Floats:
        """`duals` is the product with this."""
        if isinstance(self.axes, Transform):
            return self.duals(np.eye(self.width, dtype=np.float32))
        return self.mix(self.axes.T.copy(), dual=True)

    @cached_property
    def _directions(self) -> MatrixDirections:
        return MatrixDirections(np.asarray(self.axes), np.ones(len(self.gains)))

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.axes, self.gains, self.rotations)
