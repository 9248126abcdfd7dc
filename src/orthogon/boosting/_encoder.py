"""From batches to the rows that members learn: encoded, with standardised targets."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from orthogon.boosting._rows import Examples
from orthogon.boosting._variables import Variables
from orthogon.data._batch import Batch
from orthogon.data._columns import Column
from orthogon.data._landmarks import landmarks


@dataclass(frozen=True)
class Encoder:
    variables: Variables
    shift: float
    scale: float
    unit_weight: float
    class_factors: NDArray[np.float64] | None

    @classmethod
    def learn(
        cls, columns: Sequence[Column], sample: Batch, class_factors: NDArray[np.float64] | None
    ) -> Self:
        variables = Variables.learn(columns, sample)
        largest = sample.weight.max()
        weights = sample.weight / largest
        if class_factors is not None:
            mean = np.mean(weights * class_factors[sample.target])
            return cls(variables, 0, 1, largest * (mean or 1), class_factors)
        unit = np.abs(sample.target).max() or 1.0  # so that squares cannot overflow
        scale = unit * (np.std(sample.target / unit) or 1)
        return cls(variables, _near_median(sample.target), scale, largest * weights.mean(), None)

    def __call__(self, batch: Batch) -> Examples:
        weights = batch.weight / self.unit_weight
        if self.class_factors is not None:
            weights = weights * self.class_factors[batch.target]
        targets = batch.target / self.scale - self.shift / self.scale
        return Examples(
            self.variables.encode(batch),
            targets.clip(-1e6, 1e6).astype(np.float32),
            weights.clip(1e-9, 1e9).astype(np.float32),
        )


def _near_median(targets: NDArray[np.float64]) -> float:
    """The median itself is some row's target, which the model may not store."""
    if targets.min() == targets.max():
        return float(targets[0])
    marks, counts = landmarks(targets)
    return float(marks[counts.cumsum().searchsorted(counts.sum() / 2)])
