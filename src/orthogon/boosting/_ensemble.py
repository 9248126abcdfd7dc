"""A fitted table model. It never changes, so threads and Dask workers can share it."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from orthogon._utils._checks import check_count, check_number, check_reals
from orthogon.boosting._losses import Loss
from orthogon.boosting._member import Member
from orthogon.boosting._rows import Encoded, Float32s
from orthogon.boosting._spread import spread_at
from orthogon.boosting._variables import Variables
from orthogon.data._tally import MOST_CATEGORIES
from orthogon.storage._storable import Storable

# Scores that are computed at a time, which bounds the temporaries of the look-ups.
_SCORES_AT_A_TIME = 2**14


def _by_pieces(
    function: Callable[[Encoded], NDArray[Any]], encoded: Encoded, n_outputs: int
) -> NDArray[Any]:
    """`function` of a few rows at a time, in an array that is allocated once."""
    step = max(_SCORES_AT_A_TIME // n_outputs, 512)
    first = function(encoded.take(slice(step)))
    if len(encoded.codes) <= step:
        return first
    results = np.empty((len(encoded.codes), *first.shape[1:]), first.dtype)
    results[:step] = first
    for start in range(step, len(results), step):
        results[start : start + step] = function(encoded.take(slice(start, start + step)))
    return results


def mean_scores(variables: Variables, members: Sequence[Member], encoded: Encoded) -> Float32s:
    def of_piece(piece: Encoded) -> Float32s:
        own = (m.scores(variables, m.points(variables, piece), piece.codes) for m in members)
        return np.asarray(sum(own, np.float32(0)) / len(members))

    return _by_pieces(of_piece, encoded, len(members[0].constant))


class Ensemble(Storable):
    """The mean of its members' scores. A regressor predicts `shift` + `scale` times that.

    The first `n_checked` members never saw the calibration rows. A regressor's `errors` are theirs
    on those rows, sorted, each over the spread that the two `spread` arrays give for its row.
    """

    _tag = "TableEnsemble"
    _fields = (
        "variables",
        "members",
        "n_classes",
        "shift",
        "scale",
        "n_checked",
        "spread",
        "errors",
    )

    def __init__(
        self,
        variables: Variables,
        members: Sequence[Member],
        n_classes: int,
        shift: float,
        scale: float,
        n_checked: int,
        spread: Sequence[Any] = (),
        errors: Any = (),
    ) -> None:
        self.variables = variables
        self.members = list(members)
        if not isinstance(variables, Variables) or {type(member) for member in members} != {Member}:
            raise ValueError("it lacks its variables or its members")
        self.n_classes = check_count("n_classes", n_classes, MOST_CATEGORIES, least=0)
        self.shift = float(shift)
        self.scale = check_number("scale", scale)
        self.n_checked = check_count("n_checked", n_checked, len(members))
        self.spread = [np.array(check_reals("spread", a, 3), np.float32) for a in spread]
        self.errors = check_reals("errors", errors, 1)
        for member in members:
            member.check(variables, self.loss.n_outputs)
        if not math.isfinite(self.shift) or len(self.spread) != (0 if n_classes else 2):
            raise ValueError("the intervals do not match the model")
        if self.spread:
            n_blocks, dim, count = self.spread[0].shape
            points = self.members[0].table
            shapes = (dim, count % 16, self.spread[1].shape)
            if shapes != (points.shape[1] + 16, 0, (n_blocks, 1, 2 * count)):
                raise ValueError("the spread does not match the members")
        if (np.diff(self.errors, prepend=0) < 0).any():
            raise ValueError("the errors are not sizes in order")

    @property
    def loss(self) -> Loss:
        return Loss(self.n_classes)

    def predict(self, encoded: Encoded) -> NDArray[np.float64]:
        """A quantity for each row, or a probability for each row and class."""
        return _by_pieces(self._predict_piece, encoded, self.loss.n_outputs)

    def likeliest(self, encoded: Encoded) -> NDArray[np.intp]:
        """The index of each row's most probable class."""

        def of_piece(piece: Encoded) -> NDArray[np.intp]:
            return np.asarray(self._predict_piece(piece).argmax(axis=1))

        return _by_pieces(of_piece, encoded, self.loss.n_outputs)

    def _predict_piece(self, encoded: Encoded) -> NDArray[np.float64]:
        return self.finish(mean_scores(self.variables, self.members, encoded))

    def finish(self, scores: Float32s) -> NDArray[np.float64]:
        means = self.loss.means(scores.astype(float))
        if not self.n_classes:
            return np.asarray(self.shift + self.scale * means[:, 0])
        return np.hstack([1 - means, means]) if self.n_classes == 2 else means

    def margin(self, coverage: float) -> float:
        """The error, in units of the spread, that split conformal prediction allows."""
        rank = math.ceil((len(self.errors) + 1) * coverage - 1e-9)
        if rank > len(self.errors):
            raise ValueError(
                f"A coverage of {coverage} needs more than the {len(self.errors):,} rows that this "
                f"model held out, which support {1 - 1 / (len(self.errors) + 1):.4g} at most. "
                "Lower it, or fit on more rows."
            )
        return float(self.errors[max(rank, 1) - 1])

    def interval(self, encoded: Encoded, coverage: float) -> NDArray[np.float64]:
        """The prediction, and the lower and upper ends of an interval that holds it."""
        margin = self.margin(coverage)
        n_others = len(self.members) - self.n_checked
        scores = mean_scores(self.variables, self.members[: self.n_checked], encoded)
        points = self.members[0].points(self.variables, encoded)
        widths = self.scale * margin * spread_at(self.spread[0], self.spread[1], points, scores)
        centres = self.finish(scores)
        predictions = self.predict(encoded) if n_others else centres
        ends = np.minimum(centres - widths, predictions), np.maximum(centres + widths, predictions)
        return np.column_stack([predictions, *ends])
