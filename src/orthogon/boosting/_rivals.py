"""Fit smooth features and trees to the same rows, and blend them as held-out rows suggest."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from orthogon._utils._random import Stream
from orthogon.boosting._basis import BasisFunctions
from orthogon.boosting._budget import Budget
from orthogon.boosting._losses import Loss
from orthogon.boosting._member import Member, fit_member
from orthogon.boosting._rows import Examples
from orthogon.boosting._trees import MOST_OUTPUTS, Trees, fit_trees
from orthogon.boosting._variables import Variables
from orthogon.directions._methods import Method

# The shares of the trees that are weighed, and the least that is worth their time.
_SHARES = np.linspace(0, 1, 21)
_LEAST_SHARE = 0.08

# Both made their choices on the held-out rows, so that evidence is discounted.
_TEMPER = 0.5


class Rivals(NamedTuple):
    member: Member
    trees: Trees
    totals: NDArray[np.float64]  # of the held-out loss, for each of the shares
    weight: float  # of the held-out rows


def fit_rivals(
    variables: Variables,
    basis: BasisFunctions,
    loss: Loss,
    examples: tuple[Examples, Examples],
    method: Method,
    stream: Stream,
    budget: Budget,
) -> Rivals:
    held = examples[1]
    wants_trees = loss.n_outputs <= MOST_OUTPUTS
    own = budget.part(0.85, 0, 0.8) if wants_trees else budget
    member = fit_member(variables, basis, loss, examples, method, stream, own)
    weight = float(held.weights.sum(dtype=float))
    if not wants_trees:
        return Rivals(member, Trees.blank(0, loss.n_outputs), np.zeros(len(_SHARES)), weight)
    smooth = member.scores(variables, member.points(variables, held.encoded), held.encoded.codes)
    value = loss.value(smooth, held.targets, held.weights)
    trees = fit_trees(variables, loss, examples, value, stream, budget.part(1, 0.8, 1))
    stepped = np.tile(member.constant, (len(smooth), 1))
    trees.add_to(held.encoded.codes, stepped)
    blends = (smooth + share * (stepped - smooth) for share in _SHARES.tolist())
    values = [loss.value(scores, held.targets, held.weights) for scores in blends]
    return Rivals(member, trees, weight * np.array(values), weight)


def blend_rivals(loss: Loss, rivals: Sequence[Rivals]) -> list[Member]:
    """The share is the mean of all, by their likelihood. Few rows keep it near a half."""
    grown = [own for own in rivals if len(own.trees.splits)]
    if not grown:
        return [own.member for own in rivals]
    totals = np.sum([own.totals for own in grown], axis=0)
    if not loss.n_classes:  # the variance of a quantity is found from its errors
        totals = totals / max(2 * totals.min() / sum(own.weight for own in grown), 1e-12)
    likelihoods = np.exp(_TEMPER * (totals.min() - totals))
    share = float(likelihoods @ _SHARES / likelihoods.sum())
    return [
        member.blended(trees, share) if len(trees.splits) and share >= _LEAST_SHARE else member
        for member, trees, *_ in rivals
    ]
