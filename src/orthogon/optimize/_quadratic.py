"""A quadratic model of the loss around the best point, and its minimum in a trust region.

The fit is ridge regression in the coordinates in which the search's Gaussian is round. While there
are fewer points than coefficients, the penalties decide: they prefer a bowl of the Gaussian's
shape, then one of its first shape, then a curvature for each parameter, and correlations last.
"""

import math
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.linalg.blas import dsyrk
from scipy.linalg.lapack import dpotrf, dpotrs, dsyevd, dtrtrs

from orthogon.optimize._distribution import Reals

# The best points, this share of all, set the units of loss and of distance.
_NEAR_SHARE = 0.15

# Residuals are divided by (1 + excess loss) to this power, since a quadratic's error grows with
# the cube of the distance and the loss with its square.
_ERROR_POWER = 1.5

# The penalty on each kind of term in `_terms`. Larger ones blur narrow valleys.
_PENALTIES = 1e-7 * np.array([0, 3e-4, 3e-4, 1e-3, 0.03, 1])

# The model is judged by how it ranks so many of the latest points.
_N_JUDGED = 15

# A loss this many times its prediction lies beyond a cliff, such as a penalty or a failure. It has
# almost no weight in the fit, so with several of them the model would keep leading over the edge.
_CLIFF = 100
_CLIFFS_ALLOWED = 1


class Quadratic(NamedTuple):
    """A loss of `offset` + `unit`·(g·z + ½ z·H·z), at z = (x − `centre`) @ `whitening`.

    `agreement` is Kendall's τ between the latest losses and their predictions, each of which comes
    from a fit without that point. It is −1 beside a cliff.
    """

    centre: Reals
    whitening: Reals
    gradient: Reals
    hessian: Reals
    offset: float
    unit: float
    agreement: float

    def __call__(self, rows: Reals) -> Reals:
        z = (rows - self.centre) @ self.whitening
        with np.errstate(over="ignore", invalid="ignore"):
            rise = ((self.gradient + z @ self.hessian / 2) * z).sum(axis=-1)
            return np.asarray(np.fmin(self.offset + self.unit * rise, np.inf))

    def minimum(self, radius: float, start: Reals, free: NDArray[np.bool_]) -> Reals:
        """Move the `free` coordinates of `start` to their best, within about `radius` in z."""
        basis, triangle = np.linalg.qr(self.whitening[free].T)
        point = np.where(free, self.centre, start)
        gradient = self.gradient + (point - self.centre) @ self.whitening @ self.hessian
        step = _trust_region_step(gradient @ basis, basis.T @ self.hessian @ basis, radius)
        point[free] += dtrtrs(triangle, step)[0]
        return point


def n_coefficients(d: int) -> int:
    return (d + 1) * (d + 2) // 2


@np.errstate(all="ignore")  # whatever overflows is left out, or gives no model
def fit(rows: Reals, losses: Reals, whitening: Reals, first_scales: Reals) -> Quadratic | None:
    """None if the finite losses are all equal, or beyond the range of the arithmetic."""
    n, d = rows.shape
    best = losses.argmin()
    near = min(max(int(_NEAR_SHARE * n), 3), n - 1)
    excess = losses - losses[best]
    positive = excess[(excess > 0) & (excess < np.inf)]
    if not len(positive):
        return None
    unit = min(max(np.partition(excess, near)[near], positive.min()), positive.max())
    excess /= unit

    offsets = rows - rows[best]
    z = offsets @ whitening
    squares = (z * z).sum(axis=1)
    radius = np.sqrt(max(np.partition(squares, near)[near], 1e-12 * squares[-1]) / d)
    per_axis = np.linalg.norm(whitening, axis=1)
    first_bowl = (per_axis * first_scales) ** -2
    first_bowl /= first_bowl.max()
    terms = _terms(z / radius, offsets * (per_axis / radius), first_bowl)
    solved = _regress(terms, excess, d)
    if solved is None:
        return None

    coefficients, agreement = solved
    constant, gradient, bowl, first, axes, products = (coefficients[part] for part in _parts(d))
    to_axes = np.linalg.inv(whitening / per_axis[:, None])
    half = (to_axes * (axes + first * first_bowl)) @ to_axes.T
    half[_pairs(d)] += products
    half.flat[:: d + 1] += bowl
    hessian = (half + half.T) / radius**2
    if not np.isfinite(hessian).all():
        return None
    offset = losses[best] + unit * constant[0]
    return Quadratic(rows[best], whitening, gradient / radius, hessian, offset, unit, agreement)


@cache
def _pairs(d: int) -> Any:
    return np.triu_indices(d)


def _counts(d: int) -> list[int]:
    return [1, d, 1, 1, d, d * (d + 1) // 2]


@cache
def _parts(d: int) -> list[slice]:
    ends = np.cumsum(_counts(d)).tolist()
    return [slice(end - count, end) for end, count in zip(ends, _counts(d), strict=True)]


def _terms(z: Reals, along_axes: Reals, first_bowl: Reals) -> Reals:
    """A row for each term, and a column for each point."""
    n, d = z.shape
    terms = np.empty((sum(_counts(d)), n))
    constant, linear, bowl, first, axes, products = (terms[part] for part in _parts(d))
    constant[:] = 1
    linear[:] = z.T
    bowl[:] = (linear * linear).sum(axis=0)
    np.square(along_axes.T, out=axes)
    first[:] = first_bowl @ axes
    start = 0
    for i in range(d):
        np.multiply(linear[i], linear[i:], out=products[start : start + d - i])
        start += d - i
    return terms


def _regress(terms: Reals, excess: Reals, d: int) -> tuple[Reals, float] | None:
    """Return the coefficients and the agreement. `terms` is overwritten."""
    _, _, bowl, *_ = _parts(d)
    usable = np.isfinite(excess) & np.isfinite(terms[bowl.start])
    weights = np.where(usable, (1 + excess) ** -_ERROR_POWER, 0)
    targets = np.where(usable, excess, 0)
    latest = slice(-_N_JUDGED, None)
    judged = terms[:, latest].copy()
    terms[:, ~usable] = 0
    terms *= weights
    gram = dsyrk(1.0, terms.T, trans=True)
    # The second part keeps the matrix positive in spite of rounding.
    gram.flat[:: len(gram) + 1] += _PENALTIES.repeat(_counts(d)) + 1e-13 * gram.diagonal()
    factor, failed = dpotrf(gram, overwrite_a=True, clean=False)
    coefficients = dpotrs(factor, terms @ (targets * weights))[0]
    if failed or not np.isfinite(coefficients).all():
        return None
    # Leaving a point out divides its residual by 1 − leverage.
    leverage = (dtrtrs(factor, terms[:, latest], trans=True)[0] ** 2).sum(axis=0)
    residuals = (targets[latest] - coefficients @ judged) / np.maximum(1 - leverage, 1e-12)
    foreseen = targets[latest] - residuals
    cliffs = excess[latest] > _CLIFF * np.maximum(foreseen, 1)
    if cliffs.sum() > _CLIFFS_ALLOWED:
        return coefficients, -1
    return coefficients, _kendall(excess[latest], foreseen)


def _kendall(truth: Reals, guess: Reals) -> float:
    """Kendall's τ, over the pairs that `truth` does not tie."""
    above = truth[:, None] > truth
    agreed = above & (guess[:, None] > guess)
    return float(2 * agreed.sum() / max(above.sum(), 1) - 1)


def _trust_region_step(gradient: Reals, hessian: Reals, radius: float) -> Reals:
    """Newton's method on the damping that gives a step this long (Moré and Sorensen, 1983)."""
    size = max(abs(hessian).max(), abs(gradient).max() / radius, 1e-300)
    curvatures, axes, _ = dsyevd(hessian / size)
    slopes = gradient @ axes / size
    damping = max(0, -1.001 * curvatures[0]) + 1e-14
    for _ in range(20):
        step = slopes / (curvatures + damping)
        length = math.sqrt(step @ step)
        if length <= 1.05 * radius:
            break
        damping += (length / radius - 1) * length**2 / (step @ (step / (curvatures + damping)))
    return np.asarray(-axes @ step)
