"""When a run of the covariance strategy has nothing more to gain."""

from enum import Enum

import numpy as np
from numpy.typing import NDArray

from orthogon.optimize._covariance import CovarianceStrategy

_EPSILON = float(np.finfo(float).eps)


class Ending(Enum):
    CONVERGED = "The search converged."
    FLAT = "The loss is flat around the best point."
    STALLED = "The search stalled. If the loss is noisy, that is to be expected."
    DIVERGED = "The search diverged, so the loss may have no minimum. Try giving bounds."

    @property
    def settled(self) -> bool:
        return self in (Ending.CONVERGED, Ending.FLAT)


class Watch:
    """The criteria follow those of Hansen's BIPOP-CMA-ES (2009)."""

    def __init__(self, strategy: CovarianceStrategy, tol: float, target: float | None) -> None:
        self._strategy = strategy
        self._tol = tol
        self._target = target
        self._first_scales = strategy._gaussian.scales
        per_point = len(self._first_scales) / strategy.population_size
        self._window = 10 + int(30 * per_point)
        self._patience = 120 + int(30 * per_point)
        self._lowest: list[float] = []
        self._middle: list[float] = []
        self._n_flat = 0
        self._scaled = False

    def tolerance(self, loss: float) -> float:
        """Losses near this one count as equal if they differ by no more than this."""
        tol = self._tol if self._target is None else min(self._tol, (loss - self._target) / 1000)
        return max(tol, 16 * _EPSILON * abs(loss))

    def ending(self, losses: NDArray[np.float64], last: bool) -> Ending | None:
        """Call this after each `tell`. The `last` generation is judged by its own losses."""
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
        gaussian = self._strategy._gaussian
        self._n_flat = self._n_flat + 1 if lowest == highest else 0
        most_flat = 5 if self._scaled and lowest < np.inf else 30
        if self._n_flat >= most_flat:
            return Ending.FLAT if lowest < np.inf else Ending.STALLED
        tol = self.tolerance(lowest)
        if self._scaled and highest - lowest <= tol:
            recent = self._lowest[-self._window :]
            if last or max(recent) - min(recent) <= tol:
                return Ending.CONVERGED
        if count % 8:
            return None
        if (gaussian.scales > 1e40 * self._first_scales).all():
            return Ending.DIVERGED
        resolution = 4 * np.finfo(self._strategy.best.dtype).eps * abs(gaussian.mean)
        if (gaussian.scales < np.maximum(resolution, 1e-90 * self._first_scales)).all():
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
