"""How a model did on rows that it never saw."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray


class Checked(NamedTuple):
    """Rows that chose nothing, and the predictions of members that never saw them."""

    targets: NDArray[Any]
    weights: NDArray[np.float64]  # of which the largest is 1
    predictions: NDArray[np.float64]  # quantities, or a probability for each class
    constant: NDArray[np.float64]  # the best prediction that ignores the columns
    times: NDArray[np.float64] | None = None  # of later rows

    @property
    def score(self) -> float:
        """Accuracy, or R²."""
        return (self.accuracy if self.predictions.ndim == 2 else self.r2)(self.predictions)

    def r2(self, predictions: NDArray[Any]) -> float:
        if np.ptp(self.targets) == 0:
            return float((predictions == self.targets).all())
        unit = np.abs(self.targets).max()
        mean = unit * np.average(self.targets / unit, weights=self.weights)
        return 1 - (self.rmse(predictions) / self.rmse(mean)) ** 2

    def accuracy(self, probabilities: NDArray[Any]) -> float:
        return float(np.average(probabilities.argmax(axis=1) == self.targets, weights=self.weights))

    def log_loss(self, probabilities: NDArray[Any]) -> float:
        of_truth = np.take_along_axis(probabilities, self.targets[:, None], axis=1)[:, 0]
        return float(-np.average(np.log(of_truth), weights=self.weights))

    def rmse(self, predictions: Any) -> float:
        unit = np.abs(self.targets).max() or 1  # so that squares cannot overflow
        errors = predictions / unit - self.targets / unit
        return float(unit * np.sqrt(np.average(errors**2, weights=self.weights)))
