"""The search's Gaussian as the user's points see it: folded into the bounds, and rounded."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri

from orthogon.optimize._distribution import TUNING, Distribution, Reals
from orthogon.optimize._folding import Folding
from orthogon.optimize._space import Space

# A standard deviation stays within these factors of its first, however long the search goes on.
_NARROWEST = 1e-100
_WIDEST = 1e100

# An integer reaches each neighbour with this chance or more. With many integers it is less, so
# that most points keep them all.
_MARGIN = 0.05
_MARGIN_IN_ALL = 0.125


@dataclass
class Population:
    space: Space
    gaussian: Distribution
    folding: Folding | None
    narrowest: Reals
    widest: Reals

    @classmethod
    def around_start(cls, space: Space, scales: Reals, n_pairs: int, diagonal: bool) -> Self:
        start = space.coordinates(space.x0)
        folding = None
        widest = _WIDEST * scales
        if space.bounded:
            folding = Folding(space.low, space.high, scales)
            widest = np.minimum(widest, folding.widest)
            start = folding.start(start)
            scales = np.minimum(scales, widest)
        gaussian = Distribution(start, scales, n_pairs, diagonal, TUNING)
        population = cls(space, gaussian, folding, _NARROWEST * scales, widest)
        population.rescale(1)
        return population

    @property
    def mean(self) -> NDArray[Any]:
        return np.asarray(self.space.points(self._folded(self.gaussian.mean[None]))[0])

    def points(self, normals: Reals) -> NDArray[Any]:
        """A point for each row, and then their mirror images."""
        mean = self.gaussian.mean
        steps = self.gaussian.steps(normals)
        return self.space.points(self._folded(np.concatenate([mean + steps, mean - steps])))

    def whitening(self) -> Reals:
        """The matrix that takes a difference of points' coordinates to its normal, roughly."""
        scales = self.gaussian.scales
        if self.folding:
            reach = self.folding.reach(self.gaussian.mean, scales)
            scales = np.where(abs(reach) > 1e-20 * scales, reach, scales)
        return self.gaussian.whitening(scales)

    def update(self, normals: Reals, losses: Reals) -> None:
        order = losses.argsort()
        ranked = losses[order]
        if ranked[0] == ranked[-1]:  # look further, for the edge of the plateau
            self.rescale(1.5)
            return
        weights = self.gaussian.weights
        tied = ranked[1:] == ranked[:-1]
        if tied.any():
            starts = np.flatnonzero(np.r_[True, ~tied])
            counts = np.diff(starts, append=len(ranked))
            weights = (np.add.reduceat(weights, starts, axis=1) / counts).repeat(counts, axis=1)
        self.gaussian.update(normals, weights[:, order.argsort()])
        self._limit_scales()

    def retreat_to(self, point: NDArray[Any]) -> None:
        row = self.space.coordinates(point)
        self.gaussian.mean = self.folding.start(row) if self.folding else row
        self.rescale(0.5)

    def move_to(self, row: Reals) -> None:
        """Stay in the same mirror image of the box, in which the correlations were learnt."""
        gaussian = self.gaussian
        if self.folding:
            step = self.folding.unfolded(row) - self.folding.reflected(gaussian.mean)
            row = gaussian.mean + self.folding.orientation(gaussian.mean, gaussian.scales) * step
        gaussian.mean = row.copy()

    def rescale(self, factor: float) -> None:
        self.gaussian.rescale(factor)
        self._limit_scales()

    def _folded(self, rows: Reals) -> Reals:
        return self.folding(rows) if self.folding else rows

    def _limit_scales(self) -> None:
        scales = self.gaussian.scales
        least = self.narrowest
        if self.space.whole.any():
            self._leave_walls()
            least = np.maximum(least, self._margins())
        if ((scales > self.widest) | (scales < least)).any():
            self.gaussian.rescale(np.maximum(np.minimum(scales, self.widest), least) / scales)

    def _leave_walls(self) -> None:
        """At a wall, mirrored points round to the same integer, and could not move the mean."""
        if self.folding:
            gaussian = self.gaussian
            centre = self.folding.reflected(gaussian.mean)
            low, high = self.folding.unfolded(self.space.coordinates(self.space.box))
            step = np.where(self.space.whole, centre.clip(low, high) - centre, 0)
            if step.any():
                step *= self.folding.orientation(gaussian.mean, gaussian.scales)
                gaussian.mean = gaussian.mean + step

    def _margins(self) -> Reals:
        """The scale at which each integer still reaches its neighbours, and 0 for the others."""
        space = self.space
        centre = self.gaussian.mean
        ends = space.cell(self._folded(centre))
        has_neighbour = space.whole & (ends > space.low) & (ends < space.high)
        if self.folding:
            centre = self.folding.reflected(centre)
            ends = self.folding.unfolded(ends)
        distances = np.where(has_neighbour, abs(ends - centre), 0).max(axis=0)
        chance = min(_MARGIN, _MARGIN_IN_ALL / space.whole.sum())
        return np.asarray(distances / -ndtri(chance))
