"""A smooth map from all of space onto a box, so that a search need not know of its bounds."""

import numpy as np

from orthogon.optimize._distribution import Reals


class Folding:
    """Space is reflected in walls a margin outside the box, and bent by parabolas near them.

    Clipping would make the loss flat beyond a face, and the search would stall there. Folded, a
    minimum on a face is an ordinary smooth one. The idea is that of the `cma` package.
    """

    def __init__(self, low: Reals, high: Reals, sigma: Reals) -> None:
        self._low = low
        self._high = high
        self._margin = np.minimum(high / 8 - low / 8, sigma)
        self._floor = low - self._margin
        self._ceiling = high + self._margin
        # Wider steps than this would land anywhere in the box.
        self.widest = high / 3 - low / 3

    def __call__(self, points: Reals) -> Reals:
        margin = self._margin
        points = self.reflected(points)
        with np.errstate(invalid="ignore", over="ignore"):  # where a side has no limit
            below = (points - self._floor) / 2
            above = (self._ceiling - points) / 2
            bent = np.where(below < margin, self._low + below * (below / margin), points)
            return np.where(above < margin, self._high - above * (above / margin), bent)

    @np.errstate(invalid="ignore", over="ignore")
    def reflected(self, points: Reals) -> Reals:
        floor = self._floor
        ceiling = self._ceiling
        for _ in range(4):
            if ((points >= floor) & (points <= ceiling)).all():
                break
            points = np.where(points < floor, floor + (floor - points), points)
            points = np.where(points > ceiling, ceiling - (points - ceiling), points)
        return points.clip(floor, ceiling)

    @np.errstate(invalid="ignore", over="ignore")
    def unfolded(self, point: Reals) -> Reals:
        """What maps to `point`, between the walls."""
        margin = self._margin
        below = np.fmin(point - self._low, margin).clip(min=0)
        above = np.fmin(self._high - point, margin).clip(min=0)
        near_floor = self._floor + 2 * margin * np.sqrt(below / margin)
        near_ceiling = self._ceiling - 2 * margin * np.sqrt(above / margin)
        unfolded = np.where(below < margin, near_floor, point)
        return np.where(above < margin, near_ceiling, unfolded)

    def start(self, point: Reals) -> Reals:
        """What maps to `point`, but clear of the walls, about which mirrored samples would tie."""
        return self.unfolded(point).clip(self._low, self._high)

    def orientation(self, centre: Reals, steps: Reals) -> Reals:
        """−1 for each coordinate in which the box is seen in a mirror from here, and else 1."""
        ahead, behind = self.reflected(np.array([centre + steps, centre - steps]))
        return np.where(ahead < behind, -1.0, 1.0)

    def reach(self, centre: Reals, steps: Reals) -> Reals:
        """How far in the box a step from `centre` leads, with the sign of `orientation`."""
        here, *ends = self(np.array([centre, centre + steps, centre - steps]))
        return np.asarray(self.orientation(centre, steps) * abs(ends - here).max(axis=0))
