"""From batches to the rows that members learn: encoded, with standardised targets."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from orthogon.boosting._grouping import Grouping
from orthogon.boosting._losses import Loss
from orthogon.boosting._rows import Examples, Float32s
from orthogon.boosting._variables import Variables
from orthogon.data._batch import Batch
from orthogon.data._columns import Column
from orthogon.data._landmarks import bounds, landmarks

# Outside these ratios of standard deviation to mean, float32 could not follow a log link.
_VARIATIONS = (1e-4, 1e4)

# Under a log link, a prediction may lie so many times as far above the mean as any target does.
_CEILING = 1.5


@dataclass(frozen=True)
class Encoder:
    variables: Variables
    shift: float
    scale: float
    unit_weight: float
    class_factors: NDArray[np.float64] | None
    redundancy: float = 1  # the rows for each independent one, whose weight they share
    loss_name: str = "squared"
    ceiling: float = 0.0  # of a standardised prediction, under a log link
    floor: bool = False  # whether the target is a quantity that is never negative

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

    @property
    def loss(self) -> Loss:
        if self.loss_name != "squared":
            return Loss(0, self.loss_name, self.scale / self.shift, self.ceiling)
        return Loss(0 if self.class_factors is None else len(self.class_factors))

    def with_loss(self, name: str, sample: Batch) -> Self:
        """For a quantity. One that hardly varies has nothing to gain from a log link."""
        if name == "squared":
            return self
        unit = sample.target.max() or 1.0
        weights = sample.weight / sample.weight.max()
        mean = np.average(sample.target / unit, weights=weights)
        spread = np.sqrt(np.average((sample.target / unit - mean) ** 2, weights=weights))
        if not _VARIATIONS[0] * mean < spread < _VARIATIONS[1] * mean:
            return self
        ceiling = (bounds(sample.target / unit)[1] - mean) / spread * _CEILING
        return replace(
            self,
            shift=float(unit * mean),
            scale=float(unit * spread),
            loss_name=name,
            ceiling=float(ceiling),
        )

    def relearnt(self, sample: Batch, grouping: Grouping | None, *, ahead: bool = False) -> Self:
        """In the same units, for other rows. A column that only names an entity is not used."""
        if grouping is None:
            return replace(
                self, variables=Variables.learn(self.variables.columns, sample, ahead=ahead)
            )
        blank = np.full(sample.n_rows, "", object)
        texts = [blank if i in grouping.ids else own for i, own in enumerate(sample.texts)]
        unnamed = sample._replace(texts=texts)
        variables = Variables.learn(
            self.variables.columns, unnamed, grouping.redundancy, ahead=ahead
        )
        return replace(self, variables=variables, redundancy=grouping.redundancy)

    def __call__(self, batch: Batch) -> Examples:
        return Examples(self.variables.encode(batch), self.targets(batch), self.weights(batch))

    def targets(self, batch: Batch) -> Float32s:
        targets = batch.target / self.scale - self.shift / self.scale
        return np.asarray(targets.clip(-1e6, 1e6), np.float32)

    def weights(self, batch: Batch) -> Float32s:
        weights = batch.weight / self.unit_weight / self.redundancy
        if self.class_factors is not None:
            weights = weights * self.class_factors[batch.target]
        return np.asarray(weights.clip(1e-9, 1e9), np.float32)


def _near_median(targets: NDArray[np.float64]) -> float:
    """The median itself is some row's target, which the model may not store."""
    if targets.min() == targets.max():
        return float(targets[0])
    marks, counts = landmarks(targets)
    return float(marks[counts.cumsum().searchsorted(counts.sum() / 2)])
