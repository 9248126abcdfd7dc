"""A fitted table model. It never changes, so threads and Dask workers can share it."""

import math
from collections.abc import Callable, Sequence
from typing import Any, Protocol, Self, TypeVar

import numpy as np
from numpy.typing import NDArray

from orthogon._utils._checks import check_count, check_number, check_reals
from orthogon._utils._runtime import core
from orthogon.boosting._losses import QUANTITY_LOSSES, Loss
from orthogon.boosting._member import Member
from orthogon.boosting._rows import Encoded, Float32s
from orthogon.boosting._spread import spread_at
from orthogon.boosting._summaries import Summaries
from orthogon.boosting._variables import Variables
from orthogon.boosting._widening import COVERAGES, at_coverage
from orthogon.data._batch import Batch
from orthogon.data._tally import MOST_CATEGORIES
from orthogon.storage._storable import Storable

# Scores that are computed at a time, which bounds the temporaries of the look-ups.
_SCORES_AT_A_TIME = 2**14


_Rows = TypeVar("_Rows", bound="_Taken")


class _Taken(Protocol):
    def take(self, which: slice) -> Self: ...


def by_pieces(
    function: Callable[[_Rows], NDArray[Any]], rows: _Rows, n_rows: int, n_outputs: int
) -> NDArray[Any]:
    """`function` of a few rows at a time, in an array that is allocated once."""
    step = max(_SCORES_AT_A_TIME // n_outputs, 512)
    if n_rows <= step:
        return function(rows)
    first = function(rows.take(slice(step)))
    results = np.empty((n_rows, *first.shape[1:]), first.dtype)
    results[:step] = first
    for start in range(step, n_rows, step):
        results[start : start + step] = function(rows.take(slice(start, start + step)))
    return results


def mean_scores(variables: Variables, members: Sequence[Member], encoded: Encoded) -> Float32s:
    def of_piece(piece: Encoded) -> Float32s:
        own = (m.scores(variables, m.points(variables, piece), piece.codes) for m in members)
        return np.asarray(sum(own, np.float32(0)) / len(members))

    return by_pieces(of_piece, encoded, len(encoded.codes), len(members[0].constant))


class Ensemble(Storable):
    """The mean of its members' scores. A regressor predicts `shift` + `scale` times that.

    Under a log link the mean is first unlinked, up to the `ceiling`, and `shift` is the mean
    target. With a `floor`, no prediction is negative.

    The first `n_checked` members never saw the calibration rows. A regressor's `errors` are theirs
    on those rows, sorted, each over the spread that the two `spread` arrays give for its row. Its
    `widening` has the extra half-widths for a row that lacks each variable, and then all of them.
    Those rows were encoded by the `checked_summaries`, so an interval's row must be too.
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
        "widening",
        "loss_name",
        "floor",
        "ceiling",
        "checked_summaries",
    )
    widening = np.empty((0, len(COVERAGES)))  # as in a model of format 1 or 2
    loss_name = "squared"  # as in one of format 1 to 4
    floor = False
    ceiling = 0.0
    checked_summaries: Summaries | None = None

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
        widening: Any = (),
        loss_name: str = "squared",
        floor: bool = False,
        ceiling: float = 0.0,
        checked_summaries: Summaries | None = None,
    ) -> None:
        self.variables = variables
        self.members = list(members)
        if not isinstance(variables, Variables) or {type(member) for member in members} != {Member}:
            raise ValueError("it lacks its variables or its members")
        self.n_classes = check_count("n_classes", n_classes, MOST_CATEGORIES, least=0)
        self.shift = float(shift)
        self.scale = check_number("scale", scale)
        self.loss_name = loss_name
        self.floor = bool(floor)
        self.ceiling = check_number("ceiling", ceiling)
        can_link = not n_classes and self.shift > 0 and self.scale > 0
        if loss_name not in (QUANTITY_LOSSES if can_link else QUANTITY_LOSSES[:1]):
            raise ValueError("the loss does not match the target")
        self.n_checked = check_count("n_checked", n_checked, len(members))
        self.spread = [np.array(check_reals("spread", a, 3), np.float32) for a in spread]
        self.errors = check_reals("errors", errors, 1)
        self.widening = check_reals("widening", np.reshape(widening, (-1, len(COVERAGES))), 2)
        if len(self.widening) not in (0, variables.width + 1) or (self.widening < 0).any():
            raise ValueError("the widening does not match the variables")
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
        self.checked_summaries = checked_summaries
        if checked_summaries is not None:
            own = self.variables.summaries
            is_alike = isinstance(checked_summaries, Summaries)
            if not (own and is_alike and checked_summaries.sources == own.sources):
                raise ValueError("the summaries of its intervals do not match its own")
            checked_summaries.check([len(texts) for texts in variables.categories.values()])
        if (np.diff(self.errors, prepend=0) < 0).any() or not (n_classes or len(self.errors)):
            raise ValueError("the errors are not sizes in order")

    @property
    def loss(self) -> Loss:
        if self.loss_name != "squared":
            return Loss(0, self.loss_name, self.scale / self.shift, self.ceiling)
        return Loss(self.n_classes)

    def scores(self, encoded: Encoded, n_members: int | None = None) -> Float32s:
        """Unlinked, of the first members or of all."""
        return self.loss.unlinked(mean_scores(self.variables, self.members[:n_members], encoded))

    @property
    def least(self) -> float:
        """Of a predicted quantity. Under a log link, rounding must not take one to zero."""
        if self.loss.has_log_link:
            return self.shift * math.exp(-core.largest_log)
        return 0.0 if self.floor else -math.inf

    def finish(self, scores: Float32s) -> NDArray[np.float64]:
        doubles = scores.astype(float)
        if not self.n_classes:
            return np.asarray((self.shift + self.scale * doubles[:, 0]).clip(self.least))
        # One less a probability near 1 would round to zero.
        return self.loss.means(np.hstack([-doubles, doubles]) if self.n_classes == 2 else doubles)

    def supports(self, coverage: float) -> bool:
        return self._rank(coverage) <= len(self.errors)

    def check_coverage(self, coverage: float) -> None:
        if not self.supports(coverage):
            raise ValueError(
                f"A coverage of {coverage} needs more than the {len(self.errors):,} rows that this "
                f"model held out, which support {1 - 1 / (len(self.errors) + 1):.4g} at most. "
                "Lower it, or fit on more rows."
            )

    def _rank(self, coverage: float) -> int:
        """Of the error that split conformal prediction allows, from 1."""
        return max(math.ceil((len(self.errors) + 1) * coverage - 1e-9), 1)

    def as_checked(self, batch: Batch) -> Encoded:
        """As the calibration rows were encoded."""
        return self.variables.encode(batch, summaries=self.checked_summaries)

    def spreads(self, encoded: Encoded, scores: Float32s) -> NDArray[np.float64]:
        points = self.members[0].points(self.variables, encoded)
        return spread_at(self.spread[0], self.spread[1], points, scores)

    def interval(
        self, batch: Batch, encoded: Encoded, strange: NDArray[np.bool_], coverage: float
    ) -> tuple[Float32s, Float32s, NDArray[np.float64]]:
        """The scores; those of the checked members; and the half-widths around those, as scores.

        `strange` marks each row's variables that are absent, or far from all that were seen.
        """
        checked = self.as_checked(batch) if self.checked_summaries else encoded
        centres = self.scores(checked, self.n_checked)
        margin = self.errors[min(self._rank(coverage), len(self.errors)) - 1]
        widths = margin * self.spreads(checked, centres)
        if len(self.widening) and strange.any():
            extras = at_coverage(self.widening, coverage)
            # Columns may go together, so their extras add in full.
            widths = np.hypot(widths, np.minimum(strange @ extras[:-1], extras[-1]))
        all_checked = self.n_checked == len(self.members) and checked is encoded
        return centres if all_checked else self.scores(encoded), centres, widths
