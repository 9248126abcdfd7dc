"""Under a log link, move the members' constants until the mean prediction is the mean target.

A mean of logarithms runs low. So does a member that has raised the few large targets which it
learnt, and has lowered all the others.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from orthogon.boosting._ensemble import mean_scores
from orthogon.boosting._losses import Loss
from orthogon.boosting._member import Member
from orthogon.boosting._rows import Examples
from orthogon.boosting._splits import Split
from orthogon.boosting._variables import Variables

# The gap between learnt and held-out rows counts by as much as it passes so many standard errors.
_CHANCE = 2.0

# With fewer events among zeros, the held-out rows have too few to stop a member, so it is damped.
_FEW_EVENTS = 30


def balanced(
    variables: Variables,
    loss: Loss,
    members: Sequence[Member],
    views: Sequence[Examples],
    splits: Sequence[Split],
) -> list[Member]:
    """Each member has its own view of the rows, and its own split."""
    weights = views[0].weights.astype(float)
    sizes = 1 + loss.variation * views[0].targets.astype(float)
    n_events = np.count_nonzero(sizes > 1e-5)
    if 2 * n_events < len(sizes):
        # Events of very unequal sizes count for fewer.
        evidence = n_events * sizes.sum() ** 2 / np.sum(sizes**2)
        members = [member.scaled(min(evidence / _FEW_EVENTS**2, 1)) for member in members]

    def ratios(scores: NDArray[Any]) -> NDArray[Any]:
        """Of the predictions to the mean target."""
        return np.asarray((1 + loss.variation * loss.unlinked(scores.astype(float))).clip(1e-12))

    scores = [
        mean_scores(variables, [member], view.encoded)[:, 0]
        for member, view in zip(members, views, strict=False)
    ]
    wanted = np.average(sizes, weights=weights)
    found = np.average(ratios(np.mean(scores, axis=0)), weights=weights)
    gaps = []
    variances = []
    for own, (train, held, _) in zip(map(ratios, scores), splits, strict=False):
        learnt, new = (np.average(own[rows], weights=weights[rows]) for rows in (train, held))
        gaps.append(np.log(learnt / new))
        variances.append(np.sum((weights[held] / weights[held].sum() * (own[held] / new - 1)) ** 2))
    gap = max(np.mean(gaps) - _CHANCE * np.sqrt(np.sum(variances)) / len(gaps), 0)
    shift = (np.log(max(wanted, 1e-3) / found) + gap) / loss.slope
    return [member.changed(constant=member.constant + shift) for member in members]
