"""One member of the ensemble: a metric, boosted blocks of features, look-up tables and trees."""

import math
import time
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from orthogon._utils._locks import cached_property
from orthogon._utils._random import Stream
from orthogon._utils._runtime import core
from orthogon.boosting._basis import BasisFunctions, embed
from orthogon.boosting._blocks import block_scores
from orthogon.boosting._budget import Budget
from orthogon.boosting._lookups import Lookups
from orthogon.boosting._losses import Loss
from orthogon.boosting._metric import learn_metric
from orthogon.boosting._rounds import boost
from orthogon.boosting._rows import Encoded, Examples, Float32s, ScoredRows, aligned
from orthogon.boosting._trees import Trees
from orthogon.boosting._variables import Variables
from orthogon.boosting._waves import CellIndex, as_waves
from orthogon.directions._methods import Method
from orthogon.storage._storable import Storable

# The fewest and most directions in a block. Its Gram sums cost the square of their number.
_DIRECTIONS = (64, 256)
_ROWS_FOR_A_DIRECTION = 8

# The shortest block takes about so many times as long as it does to score the rows once.
_SCORINGS_IN_A_BLOCK = 4


class Member(Storable):
    """Its scores are `constant`, plus each block's `coef` times its features, plus the look-ups.

    `cells` has the tables of all the `views`, one after another. `splits` and `leaves` are those of
    its `Trees`, whose scores add to the rest.
    """

    _tag = "TableMember"
    _fields = ("table", "constant", "directions", "coef", "views", "cells", "splits", "leaves")

    def __init__(
        self,
        table: Any,
        constant: Any,
        directions: Any,
        coef: Any,
        views: Any,
        cells: Any,
        splits: Any = None,
        leaves: Any = None,
    ) -> None:
        if splits is None:
            splits, leaves = Trees.blank(0, len(constant))
        self.table, self.constant, self.directions, self.coef, self.cells, self.leaves = (
            aligned(array) for array in (table, constant, directions, coef, cells, leaves)
        )
        self.views = np.array(views, np.int32).reshape(-1, 4)
        self.splits = np.array(splits, np.int32, order="C")
        self._index: CellIndex | None = None

    def __getstate__(self) -> dict[str, Any]:
        return self._state()

    def __setstate__(self, state: dict[str, Any]) -> None:
        Member.__init__(self, *map(state.get, self._fields))  # before format 5, it had no trees

    def check(self, variables: Variables, n_outputs: int) -> None:
        """Refuse stored parts that do not fit together."""
        n_blocks, dim, count = self.directions.shape
        shapes = [(variables.n_rows.sum() + 2, dim), (n_outputs,), (n_blocks, n_outputs, 2 * count)]
        n_cells = ((self.views[:, 1].astype(int) + 1) * (self.views[:, 3] + 1)).sum()
        blank = Trees.blank(len(self.splits), n_outputs)
        shapes += [(n_cells, n_outputs), blank.leaves.shape]
        arrays = self.table, self.constant, self.coef, self.cells, self.leaves
        if (
            [array.shape for array in arrays] != shapes
            or dim % 16
            or count % 16
            or not all(np.isfinite(array).all() for array in (*arrays, self.directions))
            or not np.isin(self.views[:, ::2], np.arange(len(variables.kept))).all()
            or self.splits.shape != blank.splits.shape
            or not np.isin(self.splits[..., 0], np.arange(len(variables.kept))).all()
            or not (self.views[:, 1::2] >= 0).all()
            or not (self.views[:, 1::2] <= variables.n_knots[self.views[:, ::2]]).all()
        ):
            raise ValueError("the parts of a member do not match")

    @property
    def looked_up(self) -> list[int]:
        """The variables that its look-ups and trees read."""
        variables = self.views[:, ::2]
        bins = self.views[:, 1::2]
        return [*variables[bins > 0].tolist(), *np.unique(self.splits[..., 0]).tolist()]

    def changed(self, **fields: Any) -> "Member":
        return Member(**self._state() | fields)

    def scaled(self, factor: float) -> "Member":
        names = "constant", "coef", "cells", "leaves"
        return self.changed(**{name: factor * getattr(self, name) for name in names})

    def blended(self, trees: Trees, share: float) -> "Member":
        """With this share of trees that start from its constant."""
        rest = {"coef": (1 - share) * self.coef, "cells": (1 - share) * self.cells}
        return self.changed(**rest, splits=trees.splits, leaves=share * trees.leaves)

    @cached_property
    def _waves(self) -> Float32s:
        rank = np.flatnonzero(self.table.any(axis=0)).max(initial=0) + 1
        return as_waves(self.directions, self.coef, int(rank))

    def points(self, variables: Variables, encoded: Encoded) -> Float32s:
        return embed(encoded.positions, variables.offsets, self.table)

    def scores(self, variables: Variables, points: Float32s, codes: NDArray[np.int32]) -> Float32s:
        scores = np.empty((len(points), len(self.constant)), np.float32)
        scores[:] = self.constant
        if len(self.constant) == 1:
            core.add_waves(points, self._waves, scores)
        else:
            core.fourier_apply(points, self.directions, self.coef, scores)
        codes = np.ascontiguousarray(codes)
        if len(self.views):
            self._index = self._index or CellIndex.of(self.views, variables.n_knots)
            core.add_cells(codes, *self._index, self.cells, scores)
        Trees(self.splits, self.leaves).add_to(codes, scores)
        return scores


def fit_member(
    variables: Variables,
    basis: BasisFunctions,
    loss: Loss,
    examples: tuple[Examples, Examples],
    method: Method,
    stream: Stream,
    budget: Budget,
) -> Member:
    """Learn from the first `examples`, and make every choice on the second."""
    n_rows = len(examples[0].targets)
    k = loss.n_outputs
    count = int(
        np.clip(
            16 * math.ceil(n_rows / basis.redundancy / _ROWS_FOR_A_DIRECTION / 16), *_DIRECTIONS
        )
    )
    metric = learn_metric(basis, loss, *examples, count, method, stream, budget.part(0.55, 0, 0.5))
    constant = loss.best_constant(examples[0].targets, examples[0].weights)

    def started(rows: Examples) -> ScoredRows:
        points = embed(rows.encoded.positions, variables.offsets, metric.table)
        scores = block_scores(points, metric.directions, metric.coef)
        scores += constant
        return ScoredRows(points, rows.encoded.codes, rows.targets, rows.weights, scores)

    start = time.monotonic()
    train, held = map(started, examples)
    block_seconds = _SCORINGS_IN_A_BLOCK * (time.monotonic() - start)
    spreads = np.add.reduceat(basis.masses * (metric.table**2).sum(axis=1), variables.offsets)
    lookups = Lookups(variables, np.argsort(-spreads, kind="stable"), loss, n_rows)
    improve = partial(lookups.improve, train, held)
    boosting = budget.part(0.75, 0.5, 0.95)
    directions, coef = boost(
        loss, train, held, count, method, stream, boosting, between=improve, seconds=block_seconds
    )
    improve(budget.part(1, 0.95, 1))
    # The metric's own block comes first, padded to the size of the others.
    padding = [(0, 0), (0, count - metric.directions.shape[1])]
    first = np.pad(metric.coef.reshape(2 * k, -1), padding).reshape(1, k, -1)
    return Member(
        metric.table,
        constant,
        np.concatenate([np.pad(metric.directions, padding)[None], directions]),
        np.concatenate([first, coef]),
        list(lookups.tables),
        np.concatenate([np.empty((0, k)), *lookups.tables.values()]),
    )
