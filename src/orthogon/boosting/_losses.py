"""Squared, Poisson, Tweedie, logistic and softmax loss, on scores of shape (rows, outputs)."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from orthogon._utils._runtime import core
from orthogon.boosting._rows import Float32s, ScoredRows, row_pieces

_LONGEST_STEP = 8.0


# The losses of a quantity. Tweedie's power is 3/2.
QUANTITY_LOSSES = ("squared", "poisson", "tweedie")


class Loss(NamedTuple):
    """A quantity's targets are standardised under every loss.

    Under a log link, the quantity over its mean is 1 + `variation` × target, and is predicted as
    exp(`slope` × score). The deviance is scaled to match half the squared error near the mean.
    """

    n_classes: int  # 0 for regression
    name: str = "squared"  # of a quantity's loss
    variation: float = 1.0  # its standard deviation over its mean
    ceiling: float = math.inf  # of a predicted target, under a log link

    @property
    def has_log_link(self) -> bool:
        return self.name != "squared"

    @property
    def is_quadratic(self) -> bool:
        return not self.n_classes and not self.has_log_link

    @property
    def slope(self) -> float:
        return min(self.variation, 1.0)

    @property
    def n_outputs(self) -> int:
        return self.n_classes if self.n_classes > 2 else 1

    @property
    def native(self) -> core.Loss:
        name = {0: self.name, 2: "logistic"}.get(self.n_classes, "softmax")
        return core.Loss(core.Family[name], self.variation, self.slope)

    def best_constant(self, targets: Float32s, weights: Float32s) -> Float32s:
        if not self.n_classes:
            mean = np.average(targets, weights=weights)
            if self.has_log_link:
                mean = np.log(max(1 + self.variation * float(mean), 1e-3)) / self.slope
            return np.array([mean], np.float32)
        counts = np.bincount(targets.astype(int), weights, self.n_classes) + 0.5 * weights.min()
        logs = np.log(counts).astype(np.float32)
        return np.asarray(logs - logs.mean() if self.n_classes > 2 else logs[1:] - logs[0])

    def _logs(self, scores: NDArray[Any]) -> NDArray[Any]:
        return np.asarray((self.slope * scores).clip(-core.largest_log, core.largest_log))

    def unlinked(self, scores: NDArray[Any]) -> NDArray[Any]:
        """A quantity's scores in the unit of its targets. Those of classes stay as they are."""
        if not self.has_log_link:
            return scores
        return np.asarray((np.expm1(self._logs(scores)) / self.variation).clip(max=self.ceiling))

    def means(self, scores: NDArray[Any]) -> NDArray[Any]:
        """The prediction of each output: the target, or the probability of a class."""
        if not self.n_classes:
            return self.unlinked(scores)
        if self.n_classes == 2:
            return np.asarray(1 / (1 + np.exp(-scores.clip(-40, 40))))
        powers = np.exp((scores - scores.max(axis=1, keepdims=True)).clip(-40))
        return np.asarray(powers / powers.sum(axis=1, keepdims=True))

    def value(self, scores: Float32s, targets: Float32s, weights: Float32s) -> float:
        """The weighted mean of half the squared error or deviance, or of the log loss."""
        pieces = row_pieces(*scores.shape)
        total = sum(self._total(scores[own], targets[own], weights[own]) for own in pieces)
        return total / float(weights.sum(dtype=float))

    def _total(self, scores: Float32s, targets: Float32s, weights: Float32s) -> float:
        if self.has_log_link:
            losses = self._deviances(scores[:, 0].astype(float), targets.astype(float))
        elif not self.n_classes:
            losses = (scores[:, 0] - targets) ** 2 / 2
        elif self.n_classes == 2:
            losses = np.logaddexp(0, scores[:, 0] * (1 - 2 * targets))
        else:
            losses = -np.log(self.means(scores)[np.arange(len(scores)), targets.astype(int)])
        return float((losses * weights).sum(dtype=float))

    def _deviances(self, scores: NDArray[Any], targets: NDArray[Any]) -> NDArray[Any]:
        ratios = (1 + self.variation * targets).clip(1e-30)
        logs = self._logs(scores)
        if self.name == "poisson":
            halves = ratios * (np.log(ratios) - logs - 1) + np.exp(logs)
        else:
            roots = np.exp(logs / 2)
            halves = 2 * (np.sqrt(ratios) - roots) ** 2 / roots
        return np.asarray(halves / self.variation**2)

    def derivatives(self, rows: ScoredRows) -> tuple[Float32s, Float32s]:
        """Each score's negative gradient and its expected curvature, both weighted."""
        if self.has_log_link:
            means = np.exp(self._logs(rows.scores))
            factors = rows.weights[:, None] * (self.slope / self.variation**2)
            if self.name == "tweedie":
                factors = factors / np.sqrt(means)
            ratios = (1 + self.variation * rows.targets[:, None]).clip(0)
            return factors * (ratios - means), factors * self.slope * means
        means = self.means(rows.scores)
        weights = rows.weights[:, None]
        curvature = weights * means * (1 - means) if self.n_classes else weights
        return weights * self._errors(means, rows.targets), curvature

    def _errors(self, means: Float32s, targets: Float32s) -> Float32s:
        if self.n_classes <= 2:
            return targets[:, None] - means
        errors = -means
        errors[np.arange(len(means)), targets.astype(int)] += 1
        return errors

    def line_search(self, rows: ScoredRows, change: Float32s) -> tuple[float, float]:
        """The multiple of `change` that lowers the loss of these rows most, and the loss then."""
        pieces = [(rows.take(own), change[own]) for own in row_pieces(*change.shape)]
        step = 0.0
        for _ in range(1 if self.is_quadratic else 3):  # Newton's method
            slope, bend = np.sum([self._along(*piece, step) for piece in pieces], axis=0)
            if not bend > 0:
                break
            step = float(np.clip(step + slope / bend, step / 4, min(2 * step + 2, _LONGEST_STEP)))
            if step == 0:
                break
        total = sum(self._total(p.scores + step * own, p.targets, p.weights) for p, own in pieces)
        return step, total / float(rows.weights.sum(dtype=float))

    def _along(self, rows: ScoredRows, change: Float32s, step: float) -> tuple[float, float]:
        """The loss's downward slope and its curvature, so far along `change`."""
        if self.has_log_link:
            errors, bends = self.derivatives(rows._replace(scores=rows.scores + step * change))
            return (errors * change).sum(dtype=float), (bends * change**2).sum(dtype=float)
        weights = rows.weights[:, None]
        means = self.means(rows.scores + step * change)
        slope = (weights * self._errors(means, rows.targets) * change).sum(dtype=float)
        if self.n_classes > 2:
            centred = change - (means * change).sum(axis=1, keepdims=True)
            return slope, (weights * means * centred**2).sum(dtype=float)
        spread = means * (1 - means) if self.n_classes else 1
        return slope, (weights * spread * change**2).sum(dtype=float)
