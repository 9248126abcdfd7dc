"""Rows past the last time of training: the trend that they get, and how wrong it may be."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from orthogon._utils._checks import check_count, check_number, check_reals
from orthogon.boosting._ensemble import Ensemble
from orthogon.boosting._rows import Float32s
from orthogon.boosting._widening import COVERAGES, at_coverage
from orthogon.data._batch import Batch
from orthogon.storage._storable import Storable

# The variance of the drift just past the last time, beside what it gains in one horizon.
_FIRST_DRIFT = 0.5

# A prediction of zero drifts as if it were so many standard deviations of the target above that.
_LEAST_SIZE = 1.5

# A trend is carried for at most so many horizons, which is about as long as the training rows span.
_LONGEST_TREND = 4.0


@dataclass(frozen=True, eq=False)
class Forecast(Storable):
    """Time is a batch's number at `place`. It is counted from `last`, in units of the `horizon`.

    In each unit, a score gains its `slope`, and `rate` times itself.
    """

    place: int
    last: float
    horizon: float
    slopes: NDArray[np.float64]
    rate: float
    extras: NDArray[np.float64]  # of a regressor's half-width, for each of COVERAGES
    zero: float | None = None  # the score of a target of zero, if no target was below it
    ensemble: Ensemble | None = None  # for later rows, if they have one of their own

    _tag = "TableForecast"
    _fields = ("place", "last", "horizon", "slopes", "rate", "extras", "zero", "ensemble")

    def elapsed(self, batch: Batch) -> NDArray[np.float64]:
        """Zero for a row that is not past the last time, or has none."""
        with np.errstate(over="ignore"):
            elapsed = (batch.numbers[:, self.place].astype(float) - self.last) / self.horizon
        return np.asarray(np.fmax(elapsed, 0).clip(max=1e6))

    def change(self, scores: Float32s, elapsed: NDArray[np.float64]) -> Float32s:
        trend = elapsed.clip(max=_LONGEST_TREND)[:, None] * (self.slopes + self.rate * scores)
        if self.zero is not None:  # a fall ends there
            trend = np.maximum(trend, np.minimum(self.zero - scores, 0))
        return np.asarray(trend, np.float32)

    def growth(self, scores: Float32s, elapsed: NDArray[np.float64]) -> NDArray[np.float64]:
        """Of the extra width: as a random walk's for one horizon, and then as a wrong trend's.

        A quantity that is never negative drifts the more, the larger it is.
        """
        growth = np.sqrt(_FIRST_DRIFT + np.maximum(elapsed, elapsed**2))
        if self.zero is not None:
            growth *= _LEAST_SIZE + (scores[:, 0] - self.zero).clip(0)
        return np.asarray(growth)

    def extra_widths(
        self, scores: Float32s, elapsed: NDArray[np.float64], coverage: float
    ) -> NDArray[np.float64]:
        extra = at_coverage(self.extras, coverage)
        return np.where(elapsed > 0, extra * self.growth(scores, elapsed), 0)

    @classmethod
    def _restore(cls, state: dict[str, Any]) -> Self:
        last, rate = check_reals("The trend", [state["last"], state["rate"]], 1).tolist()
        extras = check_reals("extras", state["extras"], 1)
        if extras.shape != COVERAGES.shape or (extras < 0).any():
            raise ValueError("the forecast has no width for each coverage")
        place = check_count("place", state["place"], 2**26, least=0)
        horizon = check_number("horizon", state["horizon"], positive=True)
        zero = state["zero"] and float(check_reals("zero", [state["zero"]], 1)[0])
        slopes = check_reals("slopes", state["slopes"], 1)
        return cls(place, last, horizon, slopes, rate, extras, zero, state["ensemble"])
