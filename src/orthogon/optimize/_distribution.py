"""The Gaussian of CMA-ES, and its update from the ranks of mirrored samples.

This is the active update with diagonal decoding of Akimoto and Hansen (2020). The covariance is
diag(scales)·R²·diag(scales), where R is the symmetric root of a correlation matrix. The scales
learn faster than R does, and without R they are the diagonal form.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.linalg.lapack import dsyevd

Reals = NDArray[np.float64]

# An eigenvalue below this share of the largest is rounding error.
_LEAST_EIGENVALUE = 4e-16

# The share of the correlations that may be learnt before they are put to use.
_MOST_PENDING = 0.02


class Tuning(NamedTuple):
    """Factors on the published rates, for mirrored orthogonal samples.

    They follow the search in benchmarks/tuning.py about halfway. Going further gained nothing on
    fresh seeds, and lost much on noisy losses and on parameters that are not correlated.
    """

    repulsion: float = 0.65  # how far the worse half pushes the mean; the published rule has 0
    memory: float = 1.2  # of the step size's path
    damping: float = 0.7
    rank_one: float = 0.85
    rank_many: float = 1.6
    negative: float = 0.8
    path: float = 1.3


TUNING = Tuning()


class _Learner:
    """The weights, rates and path that adapt so many free entries of a covariance."""

    def __init__(self, d: int, entries: float, weights: Reals, tuning: Tuning) -> None:
        size = len(weights)
        better = weights.clip(min=0)
        worse = weights.clip(max=0)
        mass = 1 / (better @ better)
        worse_mass = 1 / (worse @ worse)
        one = 1 / (2 * (entries / d + 1) * (d + 1) ** 0.75 + mass / 2)
        many = one * (mass + 1 / mass - 2 + size / (2 * size + 10))
        self.rate = min(tuning.path * math.sqrt(mass * one) / 2, 1)
        self.one = min(tuning.rank_one * one, 0.5)
        self.many = min(tuning.rank_many * many, 1 - self.one)
        push = tuning.negative * min(1 + one / many, 1 + 2 * worse_mass / (mass + 2))
        self.better = self.many * better
        self.worse = self.many * push * worse
        self.path = np.zeros(d)
        self._filled = 0.0
        self._total = float(self.better.sum() + self.worse.sum())

    def follow(self, step: Reals | None) -> float:
        """Extend the path, and return the expected value of an update's diagonal by chance."""
        self.path *= 1 - self.rate
        self._filled *= (1 - self.rate) ** 2
        if step is not None:
            share = self.rate * (2 - self.rate)
            self.path += math.sqrt(share) * step
            self._filled += share
        return self._total + self.one * self._filled


class Distribution:
    """A point is mean ± scales · (z @ R), for a standard normal z."""

    def __init__(
        self, mean: Reals, scales: Reals, n_pairs: int, diagonal: bool, tuning: Tuning
    ) -> None:
        d = len(mean)
        size = 2 * n_pairs
        self.mean = mean
        self.scales = scales
        self.condition = 1.0
        weights = math.log((size + 1) / 2) - np.log(np.arange(1, size + 1))
        weights /= np.where(weights > 0, weights[:n_pairs].sum(), -weights[n_pairs:].sum())
        better = weights.clip(min=0)
        moving = (better + tuning.repulsion * weights.clip(max=0)) / (1 + tuning.repulsion)
        # A point and its mirror partly cancel, so steps are normalised by their size by chance.
        chance = (size * (moving @ moving) - moving.sum() ** 2) / (size - 1)
        self._to_normal = 1 / math.sqrt(chance)
        mass = 1 / (better @ better)
        self._rate = min(tuning.memory * (mass + 2) / (d + mass + 5), 1)
        excess = max(0, math.sqrt((mass - 1) / (d + 1)) - 1)
        self._speed = self._rate / (tuning.damping * (1 + self._rate + 2 * excess))
        self._neutral = math.sqrt(d) * (1 - 1 / (4 * d) + 1 / (21 * d * d))
        self._path = np.zeros(d)
        self._filled = 0.0
        self._diagonal = _Learner(d, d, weights, tuning)
        self._full = _Learner(d, d * (d + 1) / 2, weights, tuning)
        for_diagonal = self._diagonal.better, self._diagonal.worse
        for_full = self._full.better, self._full.worse
        self.weights = np.array([moving, *for_diagonal, *for_full])
        self._root = self._inverse = None if diagonal or d == 1 else np.eye(d)
        self._pending = np.zeros((0, 0) if self._root is None else (d, d))
        # Generations between decompositions, which cost d³ and leave the shape that far behind.
        self._period = max(1, int(_MOST_PENDING / (self._full.one + self._full.many)))
        self._n_updates = 0

    def steps(self, normals: Reals) -> Reals:
        return (normals if self._root is None else normals @ self._root) * self.scales

    def update(self, normals: Reals, weights: Reals) -> None:
        """`weights` has `self.weights`' column for each point: first all the +, then all the −."""
        n_pairs, d = normals.shape
        plus, minus = weights[:, :n_pairs], weights[:, n_pairs:]
        shift = (plus[0] - minus[0]) @ normals
        both = plus[1:] + minus[1:]
        step = self.steps(shift)
        self.mean = self.mean + step

        share = self._rate * (2 - self._rate)
        self._path = (1 - self._rate) * self._path + (math.sqrt(share) * self._to_normal) * shift
        self._filled = (1 - self._rate) ** 2 * self._filled + share
        square = float(self._path @ self._path)
        growth = self._speed * (math.sqrt(square) / self._neutral - math.sqrt(self._filled))
        # While the step size is far too small, the paths would stretch the shape instead.
        steady = square / (self._filled * d) < 2 + 4 / (d + 1)
        trail = step * self._to_normal if steady else None

        squares = normals * normals
        # A bad point's length is set to √d, so that no variance can be pushed far below zero.
        lengths = np.maximum(squares.sum(axis=1), 1e-100)  # a cropped Hadamard row can be zero
        for_diagonal, for_full = both[::2] + both[1::2] * (d / lengths)
        chance = self._diagonal.follow(trail)
        path = self._whiten(self._diagonal.path)
        change = for_diagonal @ squares + self._diagonal.one * path**2
        # Among strong correlations, a change of one scale would spoil the whole shape.
        change = (change - chance) * (0.5 / max(1, math.sqrt(self.condition) - 1))
        if self._root is not None:
            chance = self._full.follow(trail)
            path = self._whiten(self._full.path)
            rank_one = (self._full.one * path)[:, None] * path
            self._pending += (normals.T * for_full) @ normals + rank_one
            self._pending.flat[:: d + 1] -= chance
        self.scales = self.scales * np.exp(np.minimum(change, 1))
        self.rescale(math.exp(min(growth, 1)))
        self._n_updates += 1
        if self._root is not None and self._n_updates % self._period == 0:
            self._decompose(self._root)

    def rescale(self, factor: float | Reals) -> None:
        self.scales = self.scales * factor
        self._diagonal.path *= factor
        self._full.path *= factor

    def whitening(self, scales: Reals) -> Reals:
        """The matrix that takes a step to its normal, were the scales these."""
        inverse = np.eye(len(scales)) if self._inverse is None else self._inverse
        return inverse / scales[:, None]

    def reshape(self, change: Reals) -> None:
        """Add this to the normals' covariance at the next update."""
        if self._root is not None:
            self._pending += change

    def _whiten(self, step: Reals) -> Reals:
        return step / self.scales if self._inverse is None else (step / self.scales) @ self._inverse

    def _decompose(self, root: Reals) -> None:
        change = self._pending
        # No variance falls below a quarter at once. The norm bounds the eigenvalues cheaply.
        if np.vdot(change, change) > 0.75**2:
            change *= 0.75 / max(-dsyevd(change, compute_v=False)[0][0], 0.75)
        change.flat[:: len(root) + 1] += 1
        covariance = root @ change @ root
        change[:] = 0
        spreads = np.sqrt(covariance.diagonal())
        self.scales = self.scales * spreads
        values, vectors, _ = dsyevd(covariance / spreads / spreads[:, None])
        roots = np.sqrt(np.maximum(values, _LEAST_EIGENVALUE * values[-1]))
        self._root = (vectors * roots) @ vectors.T
        self._inverse = (vectors / roots) @ vectors.T
        self.condition = float(roots[-1] / roots[0]) ** 2
