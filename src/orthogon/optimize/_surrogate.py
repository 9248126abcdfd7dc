"""The calls that a search remembers, and how far it trusts their quadratic model.

Ranking a generation by a model once its ranks agree with the true ones is from lq-CMA-ES (Hansen,
2019). The model's minimum is tried in a trust region, apart from the generation.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.linalg.lapack import dsyevd

from orthogon._utils._threads import one_blas_thread
from orthogon.optimize._distribution import Reals
from orthogon.optimize._quadratic import Quadratic, fit, n_coefficients
from orthogon.optimize._space import Space

# The points remembered for each coefficient. More would reach beyond where a quadratic fits.
_POINTS_PER_COEFFICIENT = 2

# The agreement at which the model ranks a generation: when it has seen none of it, and all of it.
_AGREEMENT_UNSEEN = 0.3
_AGREEMENT_SEEN = 0.1

# A large population is meant to see past local minima, which the model would follow. So both rise
# by this for each doubling of the default population, up to the limit.
_CAUTION = 0.3
_MOST_CAUTION = 0.6

# After so many generations that the model could not rank, it rests for 1, 2, 4, … of them.
_DOUBTS_ALLOWED = 2
_MOST_DOUBLINGS = 4

# The trust region's radius, in typical steps of the Gaussian.
_FIRST_RADIUS = 2
_LEAST_RADIUS = 1
_MOST_RADIUS = 100

# The minima tried in a row while they gain. Samples are needed too, to keep the slopes right.
_MOST_IN_A_ROW = 4

# After a minimum that gains nothing, the generations to wait grow at this rate, up to the limit.
_WAIT_PER_MISS = 0.3
_LONGEST_WAIT = 4

# The share of the way to the inverse Hessian that the covariance goes in d generations.
_SHAPE_RATE = 0.5


class Surrogate:
    """`model` is None until there are points enough, and while the surrogate rests.

    `growth` is the population's size over the default one.
    """

    def __init__(self, first_scales: Reals, population_size: int, growth: float) -> None:
        d = len(first_scales)
        self.model: Quadratic | None = None
        self._first_scales = first_scales
        self._caution = min(_CAUTION * math.log2(max(growth, 1)), _MOST_CAUTION)
        self._capacity = max(
            _POINTS_PER_COEFFICIENT * n_coefficients(d), min(2 * population_size, 1024), 20
        )
        self._rows = np.zeros((0, d))
        self._losses = np.zeros(0)
        self._radius: float = _FIRST_RADIUS
        self._n_hits = 0
        self._n_misses = 0
        self._n_doubts = 0
        self._generations_to_wait = 0
        self._generations_to_rest = 0

    @property
    def resting(self) -> bool:
        return self._generations_to_rest > 0

    @property
    def on_plateau(self) -> bool:
        """Whether another point has exactly the latest loss. Only true ties widen the search."""
        tied = self._rows[self._losses == self._losses[-1]]
        return bool((tied != tied[-1]).any())

    def trusted(self, share_seen: float) -> bool:
        """Whether the model may rank the rest of a generation."""
        needed = _AGREEMENT_UNSEEN + share_seen * (_AGREEMENT_SEEN - _AGREEMENT_UNSEEN)
        return self.model is not None and self.model.agreement >= needed + self._caution

    def remember(self, rows: Reals, losses: Reals) -> None:
        """Forget the worst of the older half; or at rest, when the best may be luck, the oldest."""
        self._rows = np.concatenate([self._rows, rows])
        self._losses = np.concatenate([self._losses, losses])
        surplus = len(self._losses) - self._capacity
        if surplus > 0:
            older = self._losses[: self._capacity // 2 + surplus]
            kept = np.ones(len(self._losses), bool)
            kept[np.arange(surplus) if self.resting else older.argsort()[-surplus:]] = False
            self._rows = self._rows[kept]
            self._losses = self._losses[kept]

    def remembers(self, row: Reals) -> bool:
        return bool((self._rows == row).all(axis=1).any())

    def refit(self, whitening: Reals) -> None:
        n, d = self._rows.shape
        if n > d + 1:
            with one_blas_thread():
                self.model = fit(self._rows, self._losses, whitening, self._first_scales)

    def end_generation(self, trusted: bool) -> None:
        self._generations_to_wait = max(0, self._generations_to_wait - 1)
        self._n_hits = 0
        if self.resting:
            self._generations_to_rest -= 1
        elif trusted:
            self._n_doubts = max(0, self._n_doubts - 1)
        elif len(self._losses) > len(self._first_scales) + 1:
            self._n_doubts += 1
            if self._n_doubts > _DOUBTS_ALLOWED:
                doublings = min(self._n_doubts - _DOUBTS_ALLOWED - 1, _MOST_DOUBLINGS)
                self._generations_to_rest = 2**doublings
                self.model = None

    def propose(self, space: Space) -> NDArray[Any] | None:
        """The model's minimum, if it is time to try it and it is a new point."""
        if self.model is None or self._generations_to_wait or self._n_hits >= _MOST_IN_A_ROW:
            return None
        if self._caution and not self.trusted(share_seen=0):
            return None
        point = _minimum_in(space, self.model, self._radius * math.sqrt(len(space.free)))
        if not np.isfinite(point).all() or self.remembers(space.coordinates(point)):
            return None
        return point

    def judge(self, row: Reals, loss: float) -> float | None:
        """Adapt the trust region to a proposal's loss, before it is remembered.

        Returns the length of its step, in typical steps, or None if it gained nothing.
        """
        model = self.model
        assert model is not None
        length = float(np.linalg.norm((row - model.centre) @ model.whitening)) / math.sqrt(len(row))
        gain = float(self._losses.min()) - loss
        if not gain > 0:
            self._radius = max(min(self._radius, length) / 2, _LEAST_RADIUS)
            self._generations_to_wait = min(1 + int(_WAIT_PER_MISS * self._n_misses), _LONGEST_WAIT)
            self._n_misses += 1
            return None
        foreseen = float(model.offset) - float(model(row))
        if gain > foreseen / 2:
            growth = 4 if abs(gain - foreseen) < foreseen / 20 else 2
            self._radius = min(max(self._radius, growth * length), _MOST_RADIUS)
        self._n_misses = 0
        self._n_hits += 1
        return length


def change_of_shape(model: Quadratic) -> Reals:
    """What to add to the normals' covariance, to widen it where the model is flat."""
    curvatures, axes, _ = dsyevd(model.hessian)
    sizes = abs(curvatures)
    logs = np.log(np.maximum(sizes, 1e-8 * sizes.max() + 1e-300))
    logs = (logs - logs.mean()).clip(-2, 2)
    changes = np.expm1(_SHAPE_RATE / len(logs) * (logs.mean() - logs))
    return np.asarray((axes * changes) @ axes.T)


def _minimum_in(space: Space, model: Quadratic, radius: float) -> NDArray[Any]:
    """Hold what crosses a bound, then what must be rounded, and solve again for the rest."""
    low, high = space.coordinates(space.box)
    row = model.centre
    free = np.ones(len(row), bool)
    while free.any():
        row = model.minimum(radius, row, free)
        held = free & ((row < low) | (row > high))
        if held.any():
            row = row.clip(low, high)
        else:
            held = free & space.whole
            row = space.coordinates(space.points(row[None])[0])
        if not held.any():
            break
        free = free & ~held
    return np.asarray(space.points(row[None])[0])
