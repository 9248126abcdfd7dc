"""Numbers that are unlike those of training, as after a change of their unit."""

from collections.abc import Collection
from typing import Any

import numpy as np
from numpy.typing import NDArray

from orthogon.boosting._variables import Variables
from orthogon.data._batch import Batch
from orthogon.data._columns import LEVELS, Kind
from orthogon.data._unseen import ENOUGH_ROWS, Outliers, Unseen

# A number is far if it is beyond the knots by so many times their span, and wild by that many.
_FAR = 1.0
_WILD = 20.0

# Of a column with at least so many knots, the lowest twentieth is unusual too.
_MANY_KNOTS = 100


class Ranges:
    """For each of a batch's numbers, half its first and last knots, which no difference overflows.

    Dates and the time have none, since later ones are expected.
    """

    def __init__(self, variables: Variables, time: int | None, complete: Collection[str]) -> None:
        numeric = [column for column in variables.columns if column.kind not in LEVELS]
        self._columns = [column for column in numeric for _ in range(column.length)]
        self._complete = np.array([column.name in complete for column in self._columns], bool)
        self._low, self._small, self._high = np.full((3, len(self._columns)), np.nan)
        for variable, place in enumerate(variables.kept.tolist()):
            if place >= len(self._columns) or place == time:
                continue
            halves = variables.knots[slice(*variables.starts[variable : variable + 2])] / 2
            if self._columns[place].kind is not Kind.DATE and len(halves) > 1:
                self._low[place] = halves[0]
                self._small[place] = halves[len(halves) // 20 if len(halves) >= _MANY_KNOTS else 0]
                self._high[place] = halves[-1]

    def _excess(self, numbers: NDArray[Any], places: Any) -> NDArray[Any]:
        """How far the numbers at these places are beyond the knots, in units of their span."""
        low = self._low[places]
        high = self._high[places]
        with np.errstate(all="ignore"):
            return np.asarray(np.maximum(low - numbers / 2, numbers / 2 - high) / (high - low))

    def are_far(self, batch: Batch, variables: Variables) -> NDArray[np.bool_]:
        """For each row and variable."""
        places = variables.kept[variables.kept < len(self._columns)]
        far = np.zeros((batch.n_rows, variables.width), bool)
        far[:, : len(places)] = self._excess(batch.numbers[:, places], places) > _FAR
        return far

    def count(self, batch: Batch, unseen: Unseen) -> None:
        missing = np.isnan(batch.numbers) & self._complete
        if missing.any():
            counts = missing.sum(axis=0)  # the elements of a vector share a name, and count once
            unseen.missing.update(
                {self._columns[p].name: counts[p] for p in np.flatnonzero(counts)}
            )
        numbers = batch.numbers
        with np.errstate(over="ignore"):
            low, small, high = 2 * self._low, 2 * self._small, 2 * self._high
        unusual = (numbers < low) | (numbers > high)
        if batch.n_rows >= ENOUGH_ROWS:
            unusual |= (numbers < small) & (numbers > low) & (numbers != 0)
        if not unusual.any():
            return
        counts = np.count_nonzero(unusual, axis=0)
        ends = np.stack([np.fmin.reduce(numbers), np.fmax.reduce(numbers)])
        excess = self._excess(ends, slice(None))
        examples = np.where(excess[1] > excess[0].clip(0), ends[1], ends[0]).tolist()
        has_far = (np.fmax(*excess) > _FAR).tolist()
        worst = {}
        for place in np.flatnonzero(counts)[counts[counts > 0].argsort()].tolist():
            worst[self._columns[place].name] = place
        for name, place in worst.items():
            n_far = n_wild = 0
            if has_far[place]:
                own = self._excess(numbers[:, place], place)
                n_far = int((own > _FAR).sum())
                n_wild = int((own > _WILD).sum())
            span = low[place], high[place]
            found = Outliers(int(counts[place]), n_far, n_wild, examples[place], span)
            unseen.outliers[name] = found.plus(unseen.outliers.get(name))
