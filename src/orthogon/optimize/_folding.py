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
        with np.errstate(invalid="ignore", over="ignore"):  # where a side has no limit
            points = self.reflected(points)
            below = (points - self._floor) / 2
            above = (self._ceiling - points) / 2
            bent = np.where(below < margin, self._low + below * (below / margin), points)
            return np.where(above < margin, self._high - above * (above / margin), bent)

    def reflected(self, points: Reals) -> Reals:
        floor = self._floor
        ceiling = self._ceiling
        for _ in range(4):
            if ((points >= floor) & (points <= ceiling)).all():
                break
            points = np.where(points < floor, floor + (floor - points), points)
            points = np.where(points > ceiling, ceiling - (points - ceiling), points)
        return points.clip(floor, ceiling)

    def start(self, point: Reals) -> Reals:
        """What maps to `point`, but clear of the walls, about which mirrored samples would tie."""
        margin = self._margin
        below = np.minimum(point - self._low, margin)
        above = np.minimum(self._high - point, margin)
        near_floor = self._floor + 2 * margin * np.sqrt(below / margin)
        near_ceiling = self._ceiling - 2 * margin * np.sqrt(above / margin)
        start = np.where(below < margin, near_floor, point)
        start = np.where(above < margin, near_ceiling, start)
        return start.clip(self._low, self._high)
