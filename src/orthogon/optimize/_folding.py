"""A smooth map from all of space onto a box, so that a search need not know of its bounds."""

import numpy as np
from numpy.typing import NDArray

Reals = NDArray[np.float64]


class Folding:
    """Space is reflected in walls a margin outside the box, and bent by parabolas near them.

    Clipping would make the loss flat beyond a face, and the search would stall there. Folded, a
    minimum on a face is an ordinary smooth one. The idea is that of the `cma` package.
    """

    def __init__(self, low: Reals, high: Reals, sigma: Reals) -> None:
        self._low, self._high = low, high
        self._margin = np.minimum(high / 8 - low / 8, sigma)
        self._floor, self._ceiling = low - self._margin, high + self._margin
        # Wider steps than this would land anywhere in the box.
        self.widest = high / 3 - low / 3

    def __call__(self, points: Reals) -> Reals:
        margin = self._margin
        with np.errstate(invalid="ignore", over="ignore"):  # where a side has no limit
            points = self.reflected(points)
            below, above = (points - self._floor) / 2, (self._ceiling - points) / 2
            bent = np.where(below < margin, self._low + below * (below / margin), points)
            return np.where(above < margin, self._high - above * (above / margin), bent)

    def reflected(self, points: Reals) -> Reals:
        floor, ceiling = self._floor, self._ceiling
        for _ in range(4):
            if ((points >= floor) & (points <= ceiling)).all():
                break
            points = np.where(points < floor, floor + (floor - points), points)
            points = np.where(points > ceiling, ceiling - (points - ceiling), points)
        return points.clip(floor, ceiling)

    def start(self, point: Reals) -> Reals:
        """What maps to `point`, but clear of the walls, about which mirrored samples would tie."""
        margin = self._margin
        below, above = (np.minimum(gap, margin) for gap in (point - self._low, self._high - point))
        start = np.where(below < margin, self._floor + 2 * margin * np.sqrt(below / margin), point)
        start = np.where(
            above < margin, self._ceiling - 2 * margin * np.sqrt(above / margin), start
        )
        return start.clip(self._low, self._high)
