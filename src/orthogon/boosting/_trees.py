"""Boosted oblivious trees, for thresholds and sharp interactions that smooth features round off."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from orthogon._utils._random import Stream
from orthogon._utils._runtime import core
from orthogon.boosting._budget import Budget
from orthogon.boosting._losses import Loss
from orthogon.boosting._rows import Examples, Float32s
from orthogon.boosting._variables import Variables

# A tree costs more with each class, and tells less of each.
MOST_OUTPUTS = 8

_RATE = 0.1
_PENALTY = 1.0

# The held-out loss is found after each round. Boosting ends after a few that do not lower it.
_TREES_IN_A_ROUND = 20
_MOST_ROUNDS = 25
_PATIENCE = 3

# From this round on, trees are given up if their held-out loss is so many times their rival's.
_FIRST_VERDICT = 5
_HOPELESS = 1.7

# The most rows that a tree learns, and variables that each of its levels tries.
_MOST_WINDOW = 16_000
_MOST_TRIED = 16


class Trees(NamedTuple):
    """Bit d of a row's leaf is whether its code lies in the range of split d."""

    splits: NDArray[np.int32]  # trees × depth × (variable, low, high)
    leaves: Float32s  # trees × outputs × 2^depth

    @classmethod
    def blank(cls, count: int, n_outputs: int) -> "Trees":
        splits = np.zeros((count, core.tree_depth, 3), np.int32)
        return cls(splits, np.zeros((count, n_outputs, 2**core.tree_depth), np.float32))

    def add_to(self, codes: NDArray[np.int32], scores: Float32s) -> None:
        if len(self.splits):
            core.add_leaves(codes, self.splits, self.leaves, scores)


def _edges(variables: Variables, variable: int, codes: NDArray[Any]) -> NDArray[Any]:
    """The first code of each bin, and the one after the last. The last bin is for missing."""
    n_knots = int(variables.n_knots[variable])
    most = core.tree_bins - 1
    firsts = np.arange(min(n_knots, most))  # of a category, the rarest share a bin
    if n_knots > most and not variables.is_category[variable]:
        # The root gives a common value no more than a few bins.
        masses = np.sqrt(np.bincount(codes, minlength=n_knots + 1)[:-1] + 0.1).cumsum()
        firsts = np.unique(masses.searchsorted(masses[-1] * np.arange(most) / most))
    return np.append(firsts, [n_knots, n_knots + 1])


def fit_trees(
    variables: Variables,
    loss: Loss,
    examples: tuple[Examples, Examples],
    rival: float,
    stream: Stream,
    budget: Budget,
) -> Trees:
    """From the best constant. They are given up if far above the `rival` held-out loss."""
    train, held = examples
    n_rows = len(train.targets)
    edges = np.zeros((variables.width, core.tree_bins + 1), np.int32)
    n_bins = np.empty(variables.width, np.int32)
    bins = np.empty((variables.width, n_rows + len(held.targets)), np.uint8)
    for variable in range(variables.width):
        codes = np.hstack([rows.encoded.codes[:, variable] for rows in examples])
        own = _edges(variables, variable, codes[:n_rows])
        edges[variable, : len(own)] = own
        n_bins[variable] = len(own) - 1
        bins[variable] = np.repeat(np.arange(len(own) - 1), np.diff(own))[codes]
    scores = np.tile(loss.best_constant(train.targets, train.weights), (bins.shape[1], 1))
    rows = bins, n_bins, variables.is_category, loss.native, train.targets, train.weights, scores
    settings = {
        "window": min(n_rows, _MOST_WINDOW),
        "tried": min(variables.width // 3 + 2, variables.width, _MOST_TRIED),
        "rate": _RATE,
        "penalty": _PENALTY,
    }
    rounds: list[tuple[NDArray[Any], NDArray[Any]]] = []
    values = [loss.value(scores[n_rows:], held.targets, held.weights)]
    while budget.advance(len(rounds) / _MOST_ROUNDS) < 1:
        splits, leaves = Trees.blank(_TREES_IN_A_ROUND, loss.n_outputs)
        core.grow_trees(*rows, splits, leaves, **settings, seed=int(stream.randint(2**31 - 1)))
        splits[..., 1:] = edges[splits[..., :1], splits[..., 1:]]
        rounds.append((splits, leaves))
        values.append(loss.value(scores[n_rows:], held.targets, held.weights))
        if len(rounds) - np.argmin(values) >= _PATIENCE:
            break
        if len(rounds) >= _FIRST_VERDICT and min(values) > _HOPELESS * rival:
            return Trees.blank(0, loss.n_outputs)
    kept = rounds[: int(np.argmin(values))]
    if not kept:
        return Trees.blank(0, loss.n_outputs)
    return Trees(*(np.concatenate(parts) for parts in zip(*kept, strict=True)))
