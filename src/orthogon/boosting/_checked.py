"""How a model did on rows that it never saw."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]


class Checked(NamedTuple):
    """Labelled rows, and what a model made of them. A class is its index."""

    targets: NDArray[Any]
    weights: Floats
    predictions: NDArray[Any]
    n_classes: int = 0
    chances: Floats | None = None  # that it gave to the true classes
    ends: Floats | None = None  # of its intervals
    times: Floats | None = None  # of later rows
    constant: "Checked | None" = None  # the best guess that ignores the columns

    @classmethod
    def of(cls, targets: NDArray[Any], weights: Floats, predicted: NDArray[Any]) -> "Checked":
        """From quantities, or from a probability for each row and class."""
        if predicted.ndim == 1:
            return cls(targets, weights, predicted)
        chances = predicted[np.arange(len(targets)), targets]
        return cls(targets, weights, predicted.argmax(axis=1), predicted.shape[1], chances)

    def beside(self, guess: Any) -> "Checked":
        """With a constant guess: a quantity, or a probability for each class."""
        if self.n_classes:
            likeliest = np.full(len(self.targets), np.argmax(guess))
            constant = self._replace(predictions=likeliest, chances=guess[self.targets])
        else:
            constant = self._replace(predictions=np.full(len(self.targets), guess))
        return self._replace(constant=constant)

    def mean(self, values: NDArray[Any]) -> float:
        return float(np.average(values, weights=self.weights / self.weights.max()))

    @property
    def score(self) -> float:
        return self.accuracy if self.n_classes else self.r2

    @property
    def _unit(self) -> float:
        """In which no square overflows."""
        return float(np.abs(self.targets).max() or 1)

    @property
    def mean_target(self) -> float:
        return self._unit * self.mean(self.targets / self._unit)

    @property
    def rmse(self) -> float:
        errors = self.predictions / self._unit - self.targets / self._unit
        return float(self._unit * np.sqrt(self.mean(errors**2)))

    @property
    def r2(self) -> float:
        if np.ptp(self.targets) == 0:
            return float((self.predictions == self.targets).all())
        return 1 - (self.rmse / self._replace(predictions=np.array(self.mean_target)).rmse) ** 2

    @property
    def poisson_deviance(self) -> float:
        """For targets that are never negative, and predictions above zero."""
        ratios = np.where(self.targets > 0, self.targets / self.predictions.clip(1e-300), 1)
        return 2 * self.mean(self.targets * np.log(ratios) - self.targets + self.predictions)

    @property
    def coverage(self) -> float:
        """Each row counts alike, as it does when the intervals are calibrated."""
        assert self.ends is not None
        return float(np.mean((self.ends[:, 0] <= self.targets) & (self.targets <= self.ends[:, 1])))

    @property
    def accuracy(self) -> float:
        return self.mean(self.predictions == self.targets)

    @property
    def log_loss(self) -> float:
        assert self.chances is not None
        return 0.0 - self.mean(np.log(self.chances))

    @property
    def event(self) -> int | None:
        """The rarer of two classes, if both are here and have probabilities."""
        if self.n_classes != 2 or self.chances is None or np.ptp(self.targets) == 0:
            return None
        return int(self.mean(self.targets) <= 0.5)

    def _by_chance(self) -> tuple[Floats, Floats, Floats]:
        """Each probability of the event, falling; the weight of its events, and of its others."""
        assert self.chances is not None
        happened = self.targets == self.event
        # Rounded, since one less a probability would not tie with the other class's.
        chances = np.where(happened, self.chances, 1 - self.chances).round(12)
        distinct, ranks = np.unique(-chances, return_inverse=True)
        weights = self.weights / self.weights.max()
        events = np.bincount(ranks, weights * happened).astype(float)
        return -distinct, events, np.bincount(ranks, weights * ~happened).astype(float)

    @property
    def auc(self) -> float:
        _, events, others = self._by_chance()
        return float(others @ (events.cumsum() - events / 2) / events.sum() / others.sum())

    @property
    def average_precision(self) -> float:
        _, events, others = self._by_chance()
        return float(events @ (events.cumsum() / (events + others).cumsum()) / events.sum())

    def calibration(self, n_bins: int = 10) -> tuple[Floats, Floats]:
        """The event's mean probability and its share, in bins of about as many expected events."""
        chances, events, others = self._by_chance()
        weights = events + others
        # Half by rows, or one bin would hold nearly all of them where events are rare.
        masses = weights / weights.sum() + weights * chances / max(float(weights @ chances), 1e-300)
        bins = np.unique((masses.cumsum() - masses / 2) * n_bins // 2, return_inverse=True)[1]
        totals = np.bincount(bins, weights)
        return np.bincount(bins, weights * chances) / totals, np.bincount(bins, events) / totals
