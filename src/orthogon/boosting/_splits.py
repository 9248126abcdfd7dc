"""Which rows each member learns, which make its choices, and which calibrate the model."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from orthogon._utils._random import Stream
from orthogon.boosting._losses import Loss
from orthogon.boosting._rows import Examples
from orthogon.data._batch import Batch

FEWEST_ROWS = 3

# The share of the rows that calibrates the model, and the most that do; and the most that a member
# holds out for its choices.
_CALIBRATION = 0.2
_MOST_CALIBRATION = 4000
_MOST_HELD = 8000

# The members for a table of under so many rows. With fewer, each is cheaper and noisier.
_MEMBERS = (60, 2), (2000, 6), (8000, 4), (math.inf, 2)
# A member's size and time grow with the variables, so a wide table has fewer members.
_ALL_VARIABLES = 1200

# Up to so many rows, equal ones are merged, so that no row is held out against its own copy.
_MOST_MERGED = 200


def merge_copies(sample: Batch) -> Batch:
    """Each different row once, with its total weight, in an order that only the cells decide."""
    if sample.n_rows > _MOST_MERGED:
        return sample
    numbers = np.column_stack([sample.numbers, sample.target]).astype(float)
    keys = [repr(row) for row in zip(numbers.tolist(), *sample.texts, strict=True)]
    _, first, groups = np.unique(keys, return_index=True, return_inverse=True)
    if len(first) < max(FEWEST_ROWS, len(keys) / 4):
        return sample  # copies are then the rule, and new rows will be copies too
    return sample.take(first)._replace(weight=np.bincount(groups, sample.weight))


class Split(NamedTuple):
    train: NDArray[np.intp]
    held: NDArray[np.intp]


def split_rows(
    examples: Examples, loss: Loss, stream: Stream, *, shared: bool
) -> tuple[NDArray[np.intp], list[Split]]:
    """The calibration rows, and the rows that each member learns and holds out.

    Only the first member goes without the calibration rows, unless rows are so plentiful that the
    members have one `shared` split.
    """
    n_rows = len(examples.targets)
    order = stream.permutation(n_rows)
    if loss.n_classes:  # each class is spread evenly along the order
        classes = examples.targets[order].astype(int)
        counts = np.bincount(classes)
        ranks = np.empty(n_rows)
        ranks[classes.argsort(kind="stable")] = np.arange(n_rows)
        ranks -= (np.cumsum(counts) - counts)[classes]
        places = (ranks + stream.random_sample(n_rows)) / counts[classes]
        order = order[places.argsort(kind="stable")]
    n_members = next(count for most, count in _MEMBERS if n_rows < most)
    n_members = min(n_members, max(_ALL_VARIABLES // max(examples.encoded.codes.shape[1], 1), 2))
    n_calibration = int(np.clip(_CALIBRATION * n_rows, 1, _MOST_CALIBRATION))
    n_held = int(np.clip((0.15 if n_rows < 2000 else 0.1) * n_rows, 1, _MOST_HELD))
    calibration, others = np.split(order, [n_calibration])
    splits = []
    for member in range(n_members):
        held, train = np.split(np.roll(others, 0 if shared else -member * n_held), [n_held])
        if member > 0 and not shared:
            train = np.hstack([train, calibration])
        splits.append(Split(train, held))
    return calibration, splits
