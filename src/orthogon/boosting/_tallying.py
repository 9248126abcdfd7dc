"""Count the rows of categories and of their combinations, and choose those that tell something."""

from collections.abc import Sequence
from itertools import combinations
from typing import Any

import numpy as np
from numpy.typing import NDArray

from orthogon.boosting._budget import Budget
from orthogon.boosting._rows import Float32s
from orthogon.boosting._summaries import Codes, Tally, joint_keys
from orthogon.data._landmarks import COMMON_ROWS

N_FOLDS = 5

# A mean is shrunk as if by so many rows of the average target.
_PRIOR_ROWS = 2.0

# The tally of a few rows is rounded to this, or a model would list their targets and weights.
_GRID = 1 / 32

# A tally must explain something by so many standard errors. Combinations are many, and need more.
_LEAST_EVIDENCE = 3.0
_LEAST_JOINT_EVIDENCE = 4.0
_MOST_SINGLES = 8
_MOST_COMBINED = 7
_MOST_JOINT = 6


class Counter:
    """The rows of a sample, by their combination of some texts."""

    def __init__(
        self, codes: Codes, places: Sequence[int], targets: Float32s, weights: Float32s
    ) -> None:
        self.places = list(places)
        self._keys, self._cells = np.unique(joint_keys(codes, places), return_inverse=True)
        self._targets = targets
        self._weights = weights

    def _sums(self, rows: NDArray[np.intp], bins: NDArray[Any], n_bins: int) -> NDArray[Any]:
        """For each bin: its weight, and its weighted targets less their mean over all the rows."""
        weights = self._weights[rows]
        targets = self._targets[rows]
        centred = weights * (targets - np.average(targets, axis=0, weights=weights)).T
        return np.column_stack([np.bincount(bins, own, n_bins) for own in (weights, *centred)])

    def tally(self, rows: NDArray[np.intp]) -> Tally:
        sums = self._sums(rows, self._cells[rows], len(self._keys))
        seen = sums[:, 0] > 0
        table = _described(sums[seen])
        rare = np.bincount(self._cells[rows], minlength=len(seen))[seen] < COMMON_ROWS
        table[rare] = np.rint(table[rare] / _GRID) * _GRID
        return Tally(self.places, self._keys[seen], table)

    def seen_from(self, rows: NDArray[np.intp], folds: NDArray[np.intp]) -> Float32s:
        """For every row, the tally of these `rows`; for one of those, without its own fold."""
        bins = self._cells[rows] * N_FOLDS + folds[rows]
        by_fold = self._sums(rows, bins, N_FOLDS * len(self._keys))
        sums = by_fold.reshape(len(self._keys), N_FOLDS, -1).sum(axis=1)[self._cells]
        sums[rows] -= by_fold[bins]
        return _described(sums)


def _described(sums: NDArray[Any]) -> Float32s:
    counts = sums[:, :1].clip(0)
    return np.hstack([np.log1p(counts), sums[:, 1:] / (counts + _PRIOR_ROWS)], dtype=np.float32)


def choose_counters(
    codes: Codes,
    many_valued: Sequence[int],
    targets: Float32s,
    weights: Float32s,
    rows: NDArray[np.intp],
    folds: NDArray[np.intp],
    linear: Float32s,
    budget: Budget,
) -> list[Counter]:
    """By forward selection on these `rows`, given the `linear` term that they have out of fold."""
    roots = np.sqrt(weights[rows, None], dtype=float)
    counters: dict[tuple[int, ...], Counter] = {}
    values: dict[tuple[int, ...], NDArray[Any]] = {}

    def offer(places: Sequence[int]) -> None:
        key = tuple(sorted(places))
        if key not in counters and budget.advance(0) < 1:
            counters[key] = Counter(codes, key, targets, weights)
            values[key] = roots * counters[key].seen_from(rows, folds)[rows]

    def best_first(known: Sequence[NDArray[Any]]) -> list[tuple[float, tuple[int, ...]]]:
        basis = np.linalg.qr(np.hstack(known))[0]
        errors = _less(roots * targets[rows], basis)
        found = [(_evidence(_less(own[:, 1:], basis), errors), key) for key, own in values.items()]
        return sorted(found, reverse=True)

    for place in codes:
        offer([place])
    ranked = [(key[0], evidence) for evidence, key in best_first([roots])]
    telling = [place for place, evidence in ranked if evidence > _LEAST_EVIDENCE]
    singles = [place for place in telling if place in many_valued][:_MOST_SINGLES]
    chosen: list[tuple[int, ...]] = [(place,) for place in singles]
    known = [roots, roots * linear[rows], *(values[key] for key in chosen)]
    values.clear()
    combined = [place for place, _ in ranked[:_MOST_COMBINED]]
    for places in (*combinations(combined, 2), combined):
        if len(places) > 1 and not set(places).isdisjoint(many_valued):
            offer(places)
    for _ in range(_MOST_JOINT):
        evidence, key = next(iter(best_first(known)), (0, ()))
        if evidence < _LEAST_JOINT_EVIDENCE:
            break
        chosen.append(key)
        known.append(values.pop(key))
        for place in combined:
            offer(list({*key, place}))
    return [counters[key] for key in chosen]


def _less(values: NDArray[Any], basis: NDArray[Any]) -> NDArray[Any]:
    return np.asarray(values - basis @ (basis.T @ values))


def _evidence(values: NDArray[Any], errors: NDArray[Any]) -> float:
    """Of either sign: where no row is listed twice, a match may speak for the other class."""
    return abs(standard_errors((values * errors).sum(axis=1)))


def standard_errors(terms: NDArray[Any]) -> float:
    """How far a sum of independent terms lies above zero."""
    return float(terms.sum(dtype=float) / np.sqrt(np.sum(terms**2, dtype=float) + 1e-20))
