"""Shapley values: a column's mean effect, as a row's cells take the place of the background's.

A path starts at a row of the background, and changes one column at a time. Its effects add up to
the prediction less that of its start. Each order is also walked backwards from the same start,
which is exact where no three columns interact. The orders sort the coordinates of orthogonal
directions, after Mitchell, Cooper, Frank and Holmes (JMLR, 2022).
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from orthogon._utils._random import Stream, make_stream, orthonormalize
from orthogon.boosting._predictor import Predictor
from orthogon.data._batch import Batch
from orthogon.data._columns import LEVELS

# With few columns, each row of the background starts several pairs of paths, of so many steps in
# all.
_STEPS_FROM_A_ROW = 40
_MOST_PAIRS_FROM_A_ROW = 4

# Cells, or predictions, that are held at a time.
_CELLS = 2**20


def orthogonal_orders(count: int, n_columns: int, stream: Stream) -> NDArray[np.intp]:
    """For each order, the rank of each column."""
    if n_columns < 2:
        return np.zeros((count, n_columns), np.intp)
    size = min(n_columns - 1, count)
    directions = stream.standard_normal((-(-count // size), n_columns, size))
    directions -= directions.mean(axis=1, keepdims=True)  # a constant changes no order
    directions = orthonormalize(directions).swapaxes(1, 2).reshape(-1, n_columns)[:count]
    return np.asarray(directions.argsort(axis=1).argsort(axis=1))


class Explainer:
    """The orders are fixed, so a row's contributions do not depend on the rows beside it."""

    def __init__(self, predictor: Predictor, ranks: NDArray[np.intp] | None = None) -> None:
        """Column `columns[i]` has the rank `ranks[:, i]`, in a few orders for each start."""
        if predictor.background is None:
            raise ValueError(
                "This model was fitted by an earlier version of orthogon, and holds no background "
                "against which to explain a row. Train it again."
            )
        self._predictor = predictor
        self._background = predictor.background.batch
        self._starts = self._predict(self._background)
        self.baseline = self._starts.mean(axis=0)
        self.columns = predictor.read_columns
        count = len(self.columns)
        if ranks is None:
            repeats = np.clip(_STEPS_FROM_A_ROW // max(2 * count, 1), 1, _MOST_PAIRS_FROM_A_ROW)
            ranks = orthogonal_orders(repeats * len(self._starts), count, make_stream(0))
        self.ranks = np.vstack([ranks, count - 1 - ranks])
        self._origins = np.arange(len(self.ranks)) % len(ranks) * len(self._starts) // len(ranks)
        # A column that the model does not read has the row's own cell from the first step on.
        of_all = np.zeros((len(self.ranks), len(predictor.columns)), np.int32)
        of_all[:, self.columns] = self.ranks
        is_text = np.array([column.kind in LEVELS for column in predictor.columns])
        lengths = np.array([column.length for column in predictor.columns])
        self._of_numbers = np.repeat(of_all[:, ~is_text], lengths[~is_text], axis=1)
        self._of_texts = of_all[:, is_text]

    def _predict(self, batch: Batch) -> NDArray[np.float64]:
        return self._predictor.predict(self._predictor.encode(batch))

    def __call__(self, batch: Batch) -> NDArray[np.float64]:
        """For each row and each of `columns`; and for each class, if there are classes."""
        contributions = np.zeros((batch.n_rows, len(self.columns), *self.baseline.shape))
        if self.columns:
            step = max(_CELLS // (self.ranks.size * self.baseline.size), 1)
            for first in range(0, batch.n_rows, step):
                own = slice(first, first + step)
                contributions[own] = self._explain(batch.take(own))
        return contributions

    def _explain(self, batch: Batch) -> NDArray[np.float64]:
        n_paths, count = self.ranks.shape
        values = np.empty((batch.n_rows, n_paths, count + 1, *self.baseline.shape))
        values[:, :, 0] = self._starts[self._origins]
        values[:, :, -1] = self._predict(batch)[:, None]
        shape = batch.n_rows, n_paths, count - 1
        total = int(np.prod(shape))
        step = max(_CELLS // (self._of_numbers.shape[1] + len(batch.texts) + 16), 1)
        for first in range(0, total, step):
            rows, paths, ranks = np.unravel_index(np.arange(first, min(first + step, total)), shape)
            values[rows, paths, ranks + 1] = self._predict(self._mixed(batch, rows, paths, ranks))
        effects = np.diff(values, axis=2)
        return np.asarray(effects[:, np.arange(n_paths)[:, None], self.ranks].mean(axis=1))

    def _mixed(
        self, batch: Batch, rows: NDArray[Any], paths: NDArray[Any], ranks: NDArray[Any]
    ) -> Batch:
        """Each has its row's cells up to that rank of its path, and its start's after it."""
        origins = self._origins[paths]
        is_own = self._of_numbers[paths] <= ranks[:, None]
        numbers = np.where(is_own, batch.numbers[rows], self._background.numbers[origins])
        texts = []
        for place, pair in enumerate(zip(batch.texts, self._background.texts, strict=True)):
            chosen = np.where(self._of_texts[paths, place] <= ranks, rows, batch.n_rows + origins)
            texts.append(np.concatenate(pair).take(chosen))
        return Batch(rows, numbers, texts)
