"""Ridge regression on n-grams and categories, for many targets and sets of rows at once.

It is solved for a weight on each row, by conjugate gradients. Each problem is one lane of a matrix,
so a pass over the sparse features serves sixteen of them.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from orthogon._utils._random import Stream, draw_frames
from orthogon._utils._runtime import core
from orthogon.boosting._budget import Budget
from orthogon.boosting._grams import LANES, Pattern, padded, places_of
from orthogon.boosting._rows import Float32s
from orthogon.data._landmarks import COMMON_ROWS

_MOST_GRAMS = 2**16
# A word has about three runs for each letter, so it weighs more than one of them.
_WORD_WEIGHT = 1.5

# The prior variance of a category's effect, beside a text's of 1. A common category's is cut, as if
# it had no more than so many rows, which hardly shrinks it and keeps the system well conditioned.
_CATEGORY_VARIANCE = 0.25
_MOST_ROWS = 400

_MOST_STEPS = 30
_TOLERANCE = 0.02
_LANES_AT_ONCE = 4 * LANES


class Levels:
    """Indicators of a code for each row, which runs from 0."""

    def __init__(self, codes: NDArray[Any], n_codes: int) -> None:
        self._codes = codes
        self._rows = Pattern(np.arange(len(codes) + 1), codes.astype(np.int32)).transposed(n_codes)
        self.counts = np.diff(self._rows.starts)
        variances = _CATEGORY_VARIANCE * _MOST_ROWS / self.counts.clip(_MOST_ROWS)
        self._variances = variances.astype(np.float32)[:, None]

    def totals(self, values: Float32s) -> Float32s:
        return self._rows.times(values)

    def coef(self, duals: Float32s) -> Float32s:
        return np.asarray(self._variances * self.totals(duals))

    def apply(self, coef: Float32s) -> Float32s:
        return coef.take(self._codes, axis=0)


class Grams:
    """Each row's n-grams, weighted by their rarity and scaled to a length of 1.

    An n-gram of fewer than five rows is left out, so that a model holds nothing of a rare text.
    """

    def __init__(self, hashed: Pattern, codes: NDArray[np.intp]) -> None:
        """`hashed` has a row for each distinct text, and `codes` give each row's."""
        self._texts = Levels(codes, len(hashed.starts) - 1)
        repeats = np.repeat(self._texts.counts.astype(np.float32), np.diff(hashed.starts))
        counts = np.bincount(hashed.indices, repeats, core.gram_buckets)
        common = np.flatnonzero((counts >= COMMON_ROWS) & (counts < len(codes)))
        commonest = np.argsort(-counts[common], kind="stable")[:_MOST_GRAMS]
        self.grams = np.sort(common[commonest]).astype(np.int32)
        rarities = 1 + np.log(len(codes) / counts[self.grams])
        weights = rarities * np.where(self.grams % 2, _WORD_WEIGHT, 1)
        self.squares = (weights**2).astype(np.float32)[:, None]
        places = places_of(self.grams).take(hashed.indices)
        kept = np.flatnonzero(places)
        self._pattern = Pattern(kept.searchsorted(hashed.starts), places[kept] - 1)
        if len(self.grams):
            self._turned = self._pattern.transposed(len(self.grams))
            self._scales = self._pattern.times(padded(self.squares))[:, :1].clip(1e-12) ** -0.5

    def coef(self, duals: Float32s) -> Float32s:
        """With the n-grams' weights folded in."""
        totals = self._turned.times(self._scales * self._texts.totals(duals))
        return np.asarray(self.squares * totals)

    def apply(self, coef: Float32s) -> Float32s:
        return self._texts.apply(self._scales * self._pattern.times(coef))

    def principal_axes(self, count: int, stream: Stream) -> Float32s:
        """Coefficients, by subspace iteration from an orthogonal projection."""
        roots = np.sqrt(self.squares)
        axes = padded(draw_frames(stream, 1, len(roots), min(LANES, len(roots)))[0])
        for _ in range(3):
            images = self.coef(self.apply(roots * axes)) / roots
            squares, turn = np.linalg.eigh(images.T.astype(float) @ images)
            sizes = np.sqrt(squares.clip(0))[::-1]
            scales = np.divide(1, sizes, np.zeros(LANES), where=sizes > 1e-3 * sizes[0])
            axes = (images @ (turn[:, ::-1] * scales)).astype(np.float32)
        return np.asarray((roots * axes)[:, : min(count, np.count_nonzero(scales))])


Block = Levels | Grams


def solve(
    blocks: Sequence[Block], targets: Float32s, weights: Float32s, alphas: Any, budget: Budget
) -> Float32s:
    """The duals of each lane, which has its own targets, weights and α. There are 16k lanes."""
    duals = np.empty_like(targets)
    alphas = np.broadcast_to(np.asarray(alphas, np.float32), targets.shape[1])
    starts = range(0, targets.shape[1], _LANES_AT_ONCE)
    for index, first in enumerate(starts):
        own = slice(first, first + _LANES_AT_ONCE)
        part = budget.part(1 / (len(starts) - index), 0, 0)
        duals[:, own] = _solve(blocks, targets[:, own], weights[:, own], alphas[own], part)
    return duals


def _solve(
    blocks: Sequence[Block], targets: Float32s, weights: Float32s, alphas: Float32s, budget: Budget
) -> Float32s:
    def dots(a: Float32s, b: Float32s) -> Float32s:
        return np.asarray(np.einsum("ij,ij->j", a, b) + np.float32(1e-30))

    roots = np.sqrt(weights)
    residuals = roots * (targets - dots(weights, targets) / dots(roots, roots))
    solution = np.zeros_like(residuals)
    direction = residuals.copy()
    size = first_size = dots(residuals, residuals)
    for _ in range(_MOST_STEPS):
        duals = roots * direction
        image = np.zeros_like(duals)
        for block in blocks:
            image += block.apply(block.coef(duals))
        image *= roots
        image += alphas * direction
        length = size / dots(direction, image)
        solution += length * direction
        residuals -= length * image
        size, before = dots(residuals, residuals), size
        if (size <= _TOLERANCE**2 * first_size + 1e-20).all() or budget.advance(0) == 1:
            break
        direction *= size / before
        direction += residuals
    return np.asarray(roots * solution)
