"""Which rows each member learns, which make its choices, and which check it."""

import math
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from orthogon._utils._random import Stream
from orthogon.boosting._losses import Loss
from orthogon.boosting._rows import Examples

# The share of the rows that calibrates the model, and the most that do; and the most that a member
# holds out for its choices.
_CALIBRATION = 0.2
_MOST_CALIBRATION = 4000
_MOST_HELD = 8000

# The members for a table of under so many rows. With fewer, each is cheaper and noisier.
_MEMBERS = (60, 2), (2000, 6), (8000, 4), (math.inf, 2)
# A member's size and time grow with the variables, so a wide table has fewer members.
_ALL_VARIABLES = 1200


class Split(NamedTuple):
    train: NDArray[np.intp]
    held: NDArray[np.intp]
    checked: NDArray[np.intp]  # which may be none


def split_rows(
    examples: Examples,
    loss: Loss,
    labels: NDArray[np.intp] | None,
    stream: Stream,
    *,
    redundancy: float = 1,
    checks: Literal["first", "shared", "each"] = "first",
) -> list[Split]:
    """One for each member. Rows with one label stay together, and those with −1 are always learnt.

    Only the first member is checked; or all have one split; or each has a fifth of its own.
    """
    n_rows = len(examples.targets)
    firsts = np.arange(n_rows)
    if labels is not None:
        distinct, firsts = np.unique(labels, return_index=True)
        firsts = firsts[distinct >= 0]
    order = stream.permutation(len(firsts))
    if loss.n_classes:
        order = _stratified(order, examples.targets[firsts].astype(int), stream)
    elif loss.has_log_link:  # so that each part has its share of the few large targets
        ranks = np.sort(examples.targets[firsts]).searchsorted(examples.targets[firsts])
        order = _stratified(order, np.log2(len(ranks) - ranks).astype(int), stream)
    n_members = next(count for most, count in _MEMBERS if n_rows / redundancy < most)
    n_members = min(n_members, max(_ALL_VARIABLES // max(examples.encoded.codes.shape[1], 1), 2))
    n_held = int(np.clip((0.15 if n_rows / redundancy < 2000 else 0.1) * len(order), 1, _MOST_HELD))
    if checks == "each":
        splits = _folds(order, n_held)
    else:
        splits = _rotated(order, n_held, n_members, shared=checks == "shared")
    if labels is None:
        return splits
    rows = stream.permutation(n_rows)
    splits = [split._replace(train=np.append(split.train, -1)) for split in splits]
    return [Split(*(rows[np.isin(labels[rows], own)] for own in split)) for split in splits]


def _folds(order: NDArray[np.intp], n_held: int) -> list[Split]:
    splits = []
    for fold in np.array_split(np.arange(len(order)), min(5, len(order))):
        checked, held, train = np.split(np.roll(order, -fold[0]), [len(fold), len(fold) + n_held])
        splits.append(Split(train, held, checked))
    return splits


def _rotated(order: NDArray[np.intp], n_held: int, n_members: int, shared: bool) -> list[Split]:
    n_checked = int(np.clip(_CALIBRATION * len(order), 1, _MOST_CALIBRATION))
    checked, others = np.split(order, [n_checked])
    splits = []
    for member in range(n_members):
        held, train = np.split(np.roll(others, 0 if shared else -member * n_held), [n_held])
        if member == 0 or shared:
            splits.append(Split(train, held, checked))
        else:
            splits.append(Split(np.hstack([train, checked]), held, checked[:0]))
    return splits


def _stratified(order: NDArray[Any], classes: NDArray[Any], stream: Stream) -> NDArray[Any]:
    """The order, with each class spread evenly along it."""
    classes = classes[order]
    counts = np.bincount(classes)
    ranks = np.empty(len(order))
    ranks[classes.argsort(kind="stable")] = np.arange(len(order))
    ranks -= (np.cumsum(counts) - counts)[classes]
    places = (ranks + stream.random_sample(len(order))) / counts[classes]
    return np.asarray(order[places.argsort(kind="stable")])
