"""The user's parameters, and the coordinates in which they are searched."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from orthogon.optimize._bounds import check_bounds
from orthogon.optimize._distribution import Reals
from orthogon.optimize._generation import check_start


class Space:
    """A point has every parameter, in the user's units and dtype.

    Its coordinates leave out the fixed parameters, and are logarithms where `log` asks. An integer
    owns the numbers that round to it, so `low` and `high` lie half a unit outside its bounds.
    """

    def __init__(
        self,
        x0: ArrayLike,
        bounds: Any,
        integrality: ArrayLike | None = None,
        log: ArrayLike | None = None,
    ) -> None:
        self.x0 = check_start(x0)
        self.box = check_bounds(bounds, self.x0)
        self.x0 = self.x0.clip(*self.box)
        whole = _check_marks("integrality", integrality, len(self.x0))
        logged = _check_marks("log", log, len(self.x0))
        self._keep_positive(logged, whole)
        self._keep_whole(whole)
        self.fixed = self.box[0] == self.box[1]
        # With every parameter fixed, the first is searched, and then put back.
        self.free = np.array([0]) if self.fixed.all() else np.flatnonzero(~self.fixed)
        self.whole = (whole & ~self.fixed)[self.free]
        self.logged = (logged & ~self.fixed)[self.free]
        self._mapped = bool(self.whole.any() or self.logged.any())
        self.low, self.high = self._scaled(self.box[:, self.free] + self._half_cells())
        self.bounded = bool(np.isfinite([self.low, self.high]).any() and not self.fixed.all())
        self._plain = self.x0.dtype == np.float64 and not (
            self.bounded or self._mapped or self.fixed.any()
        )

    def coordinates(self, points: NDArray[Any]) -> Reals:
        return self._scaled(points[..., self.free])

    def points(self, coordinates: Reals) -> NDArray[Any]:
        """The nearest point that the bounds and the integers allow, for each row."""
        if self._plain:
            return coordinates.copy()
        points = np.tile(self.x0, (len(coordinates), 1))
        largest = np.finfo(points.dtype).max
        points[:, self.free] = self._values(coordinates).clip(-largest, largest)
        return points.clip(*self.box, out=points)

    def cell(self, coordinates: Reals) -> Reals:
        """The two ends of the coordinates that give the same integers."""
        values = self._values(coordinates).clip(*self.box[:, self.free])
        return self._scaled(values + self._half_cells())

    def _half_cells(self) -> Reals:
        return np.outer([-0.5, 0.5], self.whole)

    def _scaled(self, values: NDArray[Any]) -> Reals:
        scaled = values.astype(np.float64)
        if self._mapped:
            with np.errstate(divide="ignore"):
                np.log(scaled, out=scaled, where=self.logged)
        return scaled

    def _values(self, coordinates: Reals) -> Reals:
        if not self._mapped:
            return coordinates
        limits = np.finfo(self.x0.dtype)
        exponents = coordinates.clip(np.log(limits.tiny), np.log(limits.max / 2))
        values = np.where(self.logged, np.exp(exponents), coordinates)
        return np.where(self.whole, values.round() + 0.0, values)  # the sum makes −0 into 0

    def _keep_positive(self, logged: NDArray[np.bool_], whole: NDArray[np.bool_]) -> None:
        low = self.box[0]
        unfit = logged & ((self.x0 <= 0) | (np.isfinite(low) & (low < 0)))
        if unfit.any():
            i = unfit.argmax()
            raise ValueError(
                f"Parameter {i} is on a log scale, so it must be positive; but x0[{i}] is "
                f"{self.x0[i]} and its lower bound is {low[i]}. Raise them, or set log[{i}] False."
            )
        low[logged] = np.maximum(low, whole)[logged]

    def _keep_whole(self, whole: NDArray[np.bool_]) -> None:
        low = np.ceil(self.box[0])
        high = np.floor(self.box[1])
        empty = whole & (low > high)
        if empty.any():
            i = empty.argmax()
            raise ValueError(
                f"Parameter {i} is an integer, but its bounds ({self.box[0, i]}, "
                f"{self.box[1, i]}) hold none. Widen them, or set integrality[{i}] False."
            )
        self.box[:, whole] = low[whole], high[whole]
        self.x0[whole] = self.x0.round().clip(low, high)[whole]


def _check_marks(name: str, marks: ArrayLike | None, d: int) -> NDArray[np.bool_]:
    given = np.asarray(False if marks is None else marks)
    # A short list of integers is more likely to hold positions than one mark for all.
    shapes = [(), (d,), (1,)] if given.dtype == bool else [(), (d,)]
    if given.shape not in shapes or given.dtype.kind not in "biuf" or (given != (given > 0)).any():
        raise ValueError(
            f"{name} must be True or False for each of {d} parameters, or one of them for all; "
            f"got {marks!r}."
        )
    return np.broadcast_to(given > 0, d)
