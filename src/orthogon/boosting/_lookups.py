"""Look-up tables over one or two variables, for spikes and fine detail that features miss.

A table is a smoothed Newton step for each bin. Candidates are ranked by what they would gain on
each training row with that row left out, which needs only sums over the bins.
"""

import math
from collections.abc import Iterator, Sequence
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
import scipy
from numpy.typing import NDArray

from orthogon.boosting._budget import Budget
from orthogon.boosting._losses import Loss
from orthogon.boosting._rows import Float32s, ScoredRows
from orthogon.boosting._variables import Variables

_BINS_OF_ONE = (24, 96, 384, 1536, 8192)
_BINS_OF_TWO = (10, 32, 100)
_MOST_SINGLES = 24
_MOST_PAIRED = 6
_MOST_CELLS = 2**16

# A bin's step is shrunk as if by so many rows with no error. Both are tried.
_PRIOR_ROWS = 1.5, 12.0

# A table must promise this share of the training loss, and gain that share of the held-out loss.
_LEAST_PROMISE = 3e-4
_LEAST_GAIN = 2e-4
_MOST_CANDIDATES = 12
_MOST_TRIALS = 16

# A table is added by a little less than suits the held-out rows, and at most so many times.
_SHRINKAGE = 0.8
_LONGEST_STEP = 3.0

# Past so many scores, the rows' terms are computed a piece at a time, and again for each trial.
_MOST_HELD_TERMS = 2**22


class View(NamedTuple):
    """One or two variables, and the bins of each, which has one more for missing."""

    first: int
    first_bins: int
    second: int = 0
    second_bins: int = 0

    @property
    def shape(self) -> tuple[int, int]:
        return self.first_bins + 1, self.second_bins + 1


def cells_of(view: Any, codes: NDArray[np.int32], n_knots: NDArray[np.int64]) -> NDArray[Any]:
    """Each row's cell. The parts of `view` may be arrays, for many views at once."""
    first, first_bins, second, second_bins = view
    rows = codes[:, first] * first_bins // n_knots[first].astype(np.int32)
    columns = codes[:, second] * second_bins // n_knots[second].astype(np.int32)
    return np.asarray(rows * (second_bins + 1) + columns)


class _BinSums:
    """For each cell of a view: the gradients, curvatures, squared gradients and number of its rows.

    They are those of the scores as they stand. If the time runs out, the later views are left out.
    """

    def __init__(
        self, loss: Loss, rows: ScoredRows, n_knots: NDArray[np.int64], budget: Budget
    ) -> None:
        self._loss = loss
        self._rows = rows
        self._n_knots = n_knots
        self._budget = budget
        self._terms = self._terms_of(rows) if rows.scores.size <= _MOST_HELD_TERMS else None

    def of(self, views: Sequence[View]) -> Iterator[tuple[View, Float32s]]:
        if self._terms is None:
            yield from self._by_pieces(views)
            return
        for view in views:
            if self._budget.advance(0) == 1:
                return
            yield view, self._sum(view, self._rows, self._terms)

    def _by_pieces(self, views: Sequence[View]) -> Iterator[tuple[View, Float32s]]:
        width = 3 * self._loss.n_outputs + 1
        totals = {view: np.zeros((math.prod(view.shape), width), np.float32) for view in views}
        for piece in self._rows.pieces():
            if self._budget.advance(0) == 1:
                return
            terms = self._terms_of(piece)
            for view, total in totals.items():
                total += self._sum(view, piece, terms)
        yield from totals.items()

    def _terms_of(self, rows: ScoredRows) -> Float32s:
        gradient, curvature = self._loss.derivatives(rows)
        return np.hstack([gradient, curvature, gradient**2, np.ones_like(gradient[:, :1])])

    def _sum(self, view: View, rows: ScoredRows, terms: Float32s) -> Float32s:
        cells = cells_of(view, rows.codes, self._n_knots)
        members = terms[:, -1], cells, np.arange(len(cells) + 1, dtype=cells.dtype)
        sums: Float32s = (
            scipy.sparse.csc_array(members, (math.prod(view.shape), len(cells))) @ terms
        )
        return sums


class Lookups:
    def __init__(
        self, variables: Variables, ranked: NDArray[np.intp], loss: Loss, n_rows: int
    ) -> None:
        """`ranked` has the variables, from the one on which the metric depends most."""
        self._variables = variables
        self._loss = loss
        self.tables: dict[View, Float32s] = {}
        n_knots = variables.n_knots.tolist()
        exact = variables.is_category

        def bins(variable: int, wanted: int) -> int:
            return int(n_knots[variable] if exact[variable] else min(wanted, n_knots[variable]))

        # The metric has no row of its own for a rare category.
        singles = {
            *ranked[:_MOST_SINGLES].tolist(),
            *np.flatnonzero(exact & (variables.n_knots > 32)).tolist(),
        }
        views = {View(v, bins(v, n)) for v in singles for n in _BINS_OF_ONE if n_knots[v] > 2}
        for a, b in combinations(ranked[: _MOST_PAIRED if loss.n_outputs <= 8 else 0].tolist(), 2):
            views |= {View(a, bins(a, n), b, bins(b, n)) for n in _BINS_OF_TWO}
        most = min(_MOST_CELLS // loss.n_outputs, n_rows)
        self._views = sorted(view for view in views if math.prod(view.shape) <= most)

    def improve(self, train: ScoredRows, held: ScoredRows, budget: Budget) -> None:
        """Add the best tables to the scores, each by as much as suits the `held` rows."""
        if not self._views or budget.advance(0) == 1:
            return
        sums = _BinSums(self._loss, train, self._variables.n_knots, budget)
        value = self._loss.value(held.scores, held.targets, held.weights)
        least = _LEAST_PROMISE * self._loss.value(train.scores, train.targets, train.weights)
        least *= float(train.weights.sum())
        candidates = [(self._best_table(view, own)[0], view) for view, own in sums.of(self._views)]
        promising = (candidate for candidate in candidates if candidate[0] > least)
        candidates = sorted(promising, reverse=True)[:_MOST_CANDIDATES]
        for _ in range(_MOST_TRIALS):
            if not candidates:
                break
            view = candidates.pop(0)[1]
            if (found := next(sums.of([view]), None)) is None:
                break  # the time is up
            gain, table = self._best_table(*found)
            if candidates and gain < candidates[0][0] / 2:  # another has explained the same
                if gain > least:
                    candidates = sorted([*candidates, (gain, view)], reverse=True)
                continue
            change = table[cells_of(view, held.codes, self._variables.n_knots)]
            length, after = self._loss.line_search(held, change)
            if gain > least and after < value * (1 - _LEAST_GAIN):
                length = min(length, _LONGEST_STEP) * _SHRINKAGE
                table = length * table
                held.scores[...] += length * change
                value = self._loss.value(held.scores, held.targets, held.weights)
                for piece in train.pieces():
                    piece.scores[...] += table[cells_of(view, piece.codes, self._variables.n_knots)]
                self.tables[view] = self.tables.get(view, 0) + table
                sums = _BinSums(self._loss, train, self._variables.n_knots, budget)
                # A further step on the same bins may gain a part as much.
                candidates = sorted([*candidates, (gain / 3, view)], reverse=True)

    def _best_table(self, view: View, sums: Float32s) -> tuple[float, Float32s]:
        """The most that a table gains with each row left out, over its smoothings and penalties."""
        k = self._loss.n_outputs
        filled = np.flatnonzero(sums[:, -1])
        gradient, curvature, squares, counts = np.split(sums[filled], [k, 2 * k, 3 * k], axis=1)
        smoothings = [sums[:, : 2 * k]]
        if (smoothed := self._smoothed(view, smoothings[0])) is not None:
            exact = view.first_bins == self._variables.n_knots[view.first] and not view.second_bins
            smoothings = [smoothed, *smoothings] if exact else [smoothed]
        typical = curvature.sum(axis=0) / int(counts.sum()) + 1e-12
        best = (0.0, sums[:, :k] * 0)
        for near in smoothings:
            near_gradient, near_curvature = np.split(near[filled], 2, axis=1)
            for rows_of_prior in _PRIOR_ROWS:
                prior = np.float32(rows_of_prior) * typical
                divisor = (near_curvature - curvature / counts).clip(0) + prior
                slope = ((gradient * near_gradient - squares) / divisor).sum(dtype=float)
                others = near_gradient**2 + (squares - 2 * near_gradient * gradient) / counts
                bend = (curvature * others / divisor**2).sum(dtype=float)
                gain = slope**2 / bend / 2 if slope > 0 and bend > 0 else 0.0
                if gain > best[0]:
                    best = gain, near[:, :k] / (near[:, k:] + prior)
        if self._loss.has_log_link:  # where Newton's step to a large target overshoots it by far
            steps = self._loss.slope * best[1]
            steps[steps > 0] = np.log1p(steps[steps > 0])
            return best[0], steps / self._loss.slope
        return best

    def _smoothed(self, view: View, sums: Float32s) -> Float32s | None:
        """Sums that take in the neighbouring bins of a number, but not the bin for missing."""
        grid = sums.reshape(*view.shape, -1).copy()
        axes = 0
        for axis, (variable, bins) in enumerate([view[:2], view[2:]]):
            if bins > 4 and not self._variables.is_category[variable]:
                part = grid.swapaxes(0, axis)[:-1]
                axes = axes + 1
                own = 0.5 * part
                part[1:] += own[:-1]
                part[:-1] += own[1:]
        return grid.reshape(sums.shape) if axes else None
