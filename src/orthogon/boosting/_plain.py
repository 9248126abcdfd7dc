"""A classifier's plain members, which learn no metric: kernel ridge, and a linear discriminant.

Where rows are few for the columns, as with pixels, a metric overfits and these do better. Each
boosted member has one of each on its own split, and the held-out rows of all decide the blend.
"""

import math
from collections.abc import Sequence
from itertools import product

import numpy as np

from orthogon._utils._random import Stream
from orthogon._utils._runtime import core
from orthogon.boosting._basis import BasisFunctions, embed
from orthogon.boosting._blocks import block_scores, factorize, gradient_sums
from orthogon.boosting._budget import Budget
from orthogon.boosting._directions import draw
from orthogon.boosting._losses import Loss
from orthogon.boosting._member import Member
from orthogon.boosting._rows import Examples, Float32s, ScoredRows
from orthogon.directions._methods import Method
from orthogon.directions._radii import GAUSSIAN

# With more rows than this for each variable, or in all, the boosted members need no help.
ROWS_FOR_A_VARIABLE = 100
MOST_ROWS = 20_000

# The points' total variance, which sets the kernel's width, and the penalty. Each pair is tried.
_VARIANCES = (0.3, 1.5)
_ALPHAS = (0.02, 0.3)
_MOST_DIRECTIONS = 1280
_MOST_DIM = 160
_LINEAR = 0.01

# The boosted members made their choices on the held-out rows, so that evidence is discounted.
_TEMPER = 0.1


def _projected(
    basis: BasisFunctions, loss: Loss, examples: tuple[Examples, Examples], stream: Stream
) -> tuple[Float32s, ScoredRows, ScoredRows]:
    """The table for the leading principal axes, and both sets of rows on them."""
    dim = min(16 * math.ceil(1.5 * len(basis.offsets) / 16), _MOST_DIM)
    start = stream.standard_normal((basis.n_functions, dim)).astype(np.float32)
    table = basis.table(basis.principal_axes(start, examples[0].encoded.positions, 1))
    train, held = (
        ScoredRows(
            embed(rows.encoded.positions, basis.offsets, table),
            rows.encoded.codes,
            rows.targets,
            rows.weights,
            np.zeros((len(rows.targets), loss.n_outputs), np.float32),
        )
        for rows in examples
    )
    return table, train, held


def fit_kernel_ridge(
    basis: BasisFunctions,
    loss: Loss,
    examples: tuple[Examples, Examples],
    method: Method,
    stream: Stream,
    budget: Budget,
) -> Member:
    """Least squares on indicators of the classes. `blend` turns its scores into log odds."""
    table, train, held = _projected(basis, loss, examples, stream)
    dim = table.shape[1]
    k = loss.n_outputs
    count = min(
        16 * math.ceil((64 + len(train.targets) / basis.redundancy / 2) / 16), _MOST_DIRECTIONS
    )
    wanted = loss.derivatives(held)[0] / held.weights[:, None]  # the centred indicators
    unit = draw(method, stream, dim, count, GAUSSIAN)
    trials: list[tuple[float, Float32s, Float32s]] = []
    for variance in _VARIANCES:
        directions = math.sqrt(variance) * unit
        gram = np.empty((2 * count, 2 * count))
        core.fourier_gram(train.points, directions, np.sqrt(train.weights), gram)
        gradient = gradient_sums(loss, train, directions, None)
        for alpha in _ALPHAS:
            budget.advance(len(trials) / len(_VARIANCES) / len(_ALPHAS))
            coef = factorize(gram, count * alpha).solve(gradient)
            errors = (block_scores(held.points, directions, coef) - wanted) ** 2
            trials.append((float(held.weights @ errors.sum(axis=1)), directions, coef))
    _, directions, coef = min(trials, key=lambda trial: trial[0])
    return Member(table, np.zeros(k), directions[None], coef[None], [], np.empty((0, k)))


def fit_discriminant(
    basis: BasisFunctions,
    loss: Loss,
    examples: tuple[Examples, Examples],
    method: Method,
    stream: Stream,
    budget: Budget,
) -> Member:
    """Fisher's linear discriminant, with the covariance shrunk by the ratio of axes to rows."""
    budget.advance(0)
    table, train, _ = _projected(basis, loss, examples, stream)
    points = train.points.astype(float)
    weights = train.weights
    classes = train.targets.astype(int)
    members = (classes == np.arange(loss.n_classes)[:, None]) * weights
    means = members @ points / members.sum(axis=1, keepdims=True).clip(1e-12)
    within = np.cov((points - means[classes]).T, aweights=weights, ddof=0)
    within[np.diag_indices_from(within)] += (
        np.trace(within) * basis.redundancy / len(points) / 2 + 1e-4
    )
    slopes = np.linalg.solve(within, means.T).T
    offsets = -(slopes * means).sum(axis=1) / 2
    if loss.n_classes == 2:
        slopes = slopes[1:] - slopes[0]
        offsets = offsets[1:] - offsets[0]
    # The sine of a very low frequency is linear, so this too is a block of features.
    directions = _LINEAR * np.eye(table.shape[1])
    coef = np.hstack([np.zeros_like(slopes), slopes / _LINEAR])
    constant = offsets + loss.best_constant(train.targets, weights)
    return Member(table, constant, directions[None], coef[None], [], np.empty((0, len(coef))))


def blend(
    loss: Loss, kinds: Sequence[Float32s], held: Sequence[Examples], redundancy: float
) -> list[float]:
    """A factor for each kind of member, from its scores on the held-out rows. The first is boosted.

    Each plain kind is scaled to its best. The shares are then the mean of all mixtures on a grid,
    weighted by their likelihood, so that few rows keep them even and many make them sharp.
    """
    targets = np.hstack([rows.targets for rows in held])
    weights = np.hstack([rows.weights for rows in held])

    def value(scores: Float32s) -> float:
        return loss.value(scores, targets, weights)

    scales = [1.0]
    for scores in kinds[1:]:
        lead = scores.max(axis=1) - scores.mean(axis=1) if loss.n_classes > 2 else np.abs(scores)
        tried = np.geomspace(0.3, 20, 16) / max(float(lead.mean()), 1e-6)
        scales.append(
            float(tried[np.argmin([value(np.float32(scale) * scores) for scale in tried])])
        )
    mixtures = (
        np.array([m for m in product(range(7), repeat=len(kinds)) if sum(m) == 6]) / 6 * scales
    )
    stacked = np.stack(kinds, axis=-1)
    values = np.array([value(stacked @ mixture.astype(np.float32)) for mixture in mixtures])
    likelihoods = np.exp(_TEMPER * len(targets) / redundancy * (values.min() - values))
    return list((likelihoods @ mixtures / likelihoods.sum()).tolist())
