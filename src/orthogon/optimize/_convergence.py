"""When a run of the covariance strategy has nothing more to gain."""

from enum import Enum

import numpy as np
from numpy.typing import NDArray

from orthogon.optimize._covariance import CovarianceStrategy
from orthogon.optimize._steps import rounding_steps

_EPSILON = float(np.finfo(float).eps)


class Ending(Enum):
    CONVERGED = "The search converged."
    FLAT = "The loss is flat around the best point."
    CONSTANT = "The loss was the same at every point. Try a larger sigma, or another x0."
    STALLED = "The search stalled. If the loss is noisy, that is to be expected."
    DIVERGED = "The search diverged, so the loss may have no minimum. Try giving bounds."

    @property
    def settled(self) -> bool:
        return self in (Ending.CONVERGED, Ending.FLAT)


class Watch:
    """The criteria follow those of Hansen's BIPOP-CMA-ES (2009)."""

    def __init__(self, strategy: CovarianceStrategy, tol: float, target: float | None) -> None:
        self._population = strategy._population
        self._space = strategy._population.space
        self._gaussian = strategy._population.gaussian
        self._open = np.isinf(self._space.low) | np.isinf(self._space.high)
        self._tol = tol
        self._target = target
        self._first_scales = self._gaussian.scales
        per_point = len(self._first_scales) / strategy.population_size
        self._window = 10 + int(30 * per_point)
        self._patience = 120 + int(30 * per_point)
        self._lowest: list[float] = []
        self._middle: list[float] = []
        self._n_flat = 0
        self._scaled = False
        self._varied = False

    def tolerance(self, loss: float) -> float:
        """Losses near this one count as equal if they differ by no more than this."""
        tol = self._tol if self._target is None else min(self._tol, (loss - self._target) / 1000)
        return max(tol, 16 * _EPSILON * abs(loss))

    def ending(self, losses: NDArray[np.float64], last: bool) -> Ending | None:
        """Call this with the losses of each generation. The `last` is judged by its own."""
        ending = self._ending(losses, last)
        if ending:
            mean = self._population.mean
            if abs(mean).max() > np.finfo(mean.dtype).max / 4:  # flat only since numbers end there
                return Ending.DIVERGED
        return ending

    def _ending(self, losses: NDArray[np.float64], last: bool) -> Ending | None:
        ranked = np.sort(losses).tolist()
        lowest = ranked[0]
        middle = ranked[len(ranked) // 2]
        highest = ranked[-1]
        if not self._scaled and lowest < middle < np.inf:
            # A loss in tiny units would otherwise seem to have converged at once.
            self._tol = self._tol * min(middle - lowest, 1)
            self._scaled = True
        self._lowest.append(lowest)
        self._middle.append(middle)
        count = len(self._lowest)
        gaussian = self._gaussian
        self._varied = self._varied or highest != self._lowest[0]
        self._n_flat = self._n_flat + 1 if lowest == highest else 0
        most_flat = 5 if self._scaled and lowest < np.inf else 30
        if self._n_flat >= most_flat:
            if lowest == np.inf:
                return Ending.STALLED
            return Ending.FLAT if self._varied else Ending.CONSTANT
        tol = self.tolerance(lowest)
        # Some points always try other integers, so with those only the better half must agree.
        spread = (middle if self._space.whole.any() else highest) - lowest
        if self._scaled and spread <= tol:
            recent = self._lowest[-self._window :]
            narrow = (gaussian.scales < 1e-3 * self._first_scales) | self._space.whole
            if (last and narrow.all()) or max(recent) - min(recent) <= tol:
                return Ending.CONVERGED
        if count % 8:
            return None
        growing = (gaussian.scales > 1e40 * self._first_scales)[self._open]
        if len(growing) and growing.all():
            return Ending.DIVERGED
        resolution = np.maximum(
            rounding_steps(self._space, gaussian.mean), 1e-90 * self._first_scales
        )
        exhausted = (gaussian.scales < resolution)[~self._space.whole]
        if self._varied and len(exhausted) and exhausted.all():
            return Ending.CONVERGED
        if count >= self._patience and count % 16 == 0:
            span = max(self._patience, count // 5)
            part = 3 * span // 10
            for history in self._lowest, self._middle:
                early = sorted(history[-span:][:part])
                late = sorted(history[-part:])
                if late[part // 2] < early[part // 2]:
                    return None
            return Ending.STALLED
        return None
