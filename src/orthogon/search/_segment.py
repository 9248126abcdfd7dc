"""The rows of an index that share one fit, and the way between vectors and those rows."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from orthogon._utils._locks import cached_property
from orthogon._utils._runtime import core
from orthogon.search._clustering import Labels, assign
from orthogon.search._codec import Codec, Codes, Origins, Quantised
from orthogon.search._partition import Partition
from orthogon.search._store import Words
from orthogon.search._vectors import Floats, Frame, Vectors, squares

# A fit that an index made takes no row that is farther from its centre than this many units.
RADIUS = 32

# Beside a code's squared error of this size, that of projecting queries in 16 bits is negligible.
_LEAST_NARROW_ERROR = 1e-4


class Errors(NamedTuple):
    """Of codes: the mean squared error in the frame's unit, and its share of the residuals'."""

    absolute: float
    relative: float


class Terms(NamedTuple):
    """The terms on which a fit that an index made takes more rows."""

    errors: Errors  # that its rows are expected to have
    most_rows: int  # of the whole index, past which a better fit is to be had


class Encoded(NamedTuple):
    """The rows that were `taken`, and the vectors of the others."""

    taken: NDArray[np.bool_]
    rows: Words
    labels: Labels  # their lists, if there is a partition
    others: Vectors

    @staticmethod
    def join(parts: list["Encoded"]) -> "Encoded":
        return Encoded(*map(np.concatenate, zip(*parts, strict=True)))


@dataclass(frozen=True, eq=False)
class Segment:
    """Without a partition, its lists are only pages of codes, and a search scans them all."""

    codec: Codec
    terms: Terms | None  # None for the user's fit, which takes every row
    partition: Partition | None
    lists: Labels  # their numbers in the store

    @cached_property
    def layout(self) -> core.Layout:
        if self.partition:
            return self.partition.head.layout
        n_words = self.codec.n_words
        return core.Layout(n_words, list(range(n_words)), core.block_rows)

    @cached_property
    def native(self) -> core.Segment:
        error = self.terms.errors.absolute if self.terms else self.codec.distortion
        fit = self.codec.for_search(narrow=bool(self.partition) and error > _LEAST_NARROW_ERROR)
        return core.Segment(fit, self.partition.native if self.partition else None, self.lists)

    def reaches(self, moved: Floats) -> NDArray[np.bool_]:
        return np.asarray(squares(moved) <= (RADIUS if self.terms else 2.0**16) ** 2)

    def encode(self, X: Vectors, rivals: Sequence[Frame]) -> Encoded:
        """It leaves the rows that are far from its centre, or near that of a rival."""
        moved = self.codec.frame.moved(X)
        taken = self.reaches(moved)
        for rival in rivals:
            taken &= squares(rival.moved(X)) > RADIUS**2
        if not taken.all():
            moved[~taken] = 0
        partition = self.partition
        labels = assign(partition.router, moved) if partition else np.zeros(len(X), np.int32)
        anchors = partition.centres[labels] if partition and partition.residual else 0 * labels
        codes, shared, reached = self.quantise(moved, anchors)
        rows = self.rows_of(codes)
        if partition and partition.residual:
            rows[:, self.codec.n_words] = anchors
            if self.codec.metric == "l2":
                rows[:, -1] = (-self.codec.scales_in(codes) * shared).view(np.uint32)
            self._refer(rows, anchors, shared)
        elif partition:
            self.refer(rows, labels)
        taken &= reached
        return Encoded(taken, rows[taken], labels[taken], X[~taken])

    def quantise(self, moved: Floats, anchors: Labels) -> Quantised:
        """`moved` becomes the residuals."""
        if not self.partition or not self.partition.residual:
            return self.codec.quantise(moved)
        moved -= self.partition.points(anchors)
        duals, own_squares = self.partition.origins
        return self.codec.quantise(moved, Origins(duals[anchors], own_squares[anchors]))

    def rows_of(self, codes: Codes) -> Words:
        """For codes that start from the centre. In a partition they must then `refer` to a list."""
        rows = np.zeros((len(codes), self.layout.words), np.uint32)
        self.codes_in(rows)[:] = codes
        return rows

    def refer(self, rows: Words, labels: Labels) -> None:
        """Make rows ready for these lists, in place. Sieve, in the core's views.h, says how."""
        assert self.partition
        centres = self.partition.centres[labels]
        levels = self.codec.levels_in(self.codes_in(rows))
        self._refer(rows, centres, np.vecdot(levels, self.partition.origins.duals[centres]))

    def _refer(self, rows: Words, centres: Labels, products: Floats) -> None:
        """`products` are those of the centres with the rows' levels."""
        assert self.partition
        estimates = np.empty(len(rows), np.float32)
        self.partition.head.native.products(self.partition.origins.duals, centres, rows, estimates)
        omitted = ((products - estimates).view(np.uint32) + 0x8000) & 0xFFFF0000
        sides = rows[:, self.codec.n_words]
        sides[:] = omitted | (sides & 0xFFFF)

    def codes_in(self, rows: Words) -> Codes:
        return rows.view(np.uint8)[:, : self.codec.n_outputs]

    def anchors_in(self, rows: Words) -> Labels:
        if not self.partition or not self.partition.residual:
            return np.zeros(len(rows), np.int32)
        # A mapped file's rows have not been checked.
        anchors = np.minimum(rows[:, self.codec.n_words] & 0xFFFF, len(self.partition.steps) - 1)
        return np.asarray(anchors, np.int32)

    def decode(self, rows: Words) -> Floats:
        """In the codec's frame."""
        moved = self.codec.residuals_in(self.codes_in(rows))
        if self.partition and self.partition.residual:
            moved += self.partition.points(self.anchors_in(rows))
        return moved

    def errors_on(self, X: Vectors, rivals: Sequence[Frame]) -> Errors | None:
        """Of the codes of those vectors that it takes, unless it leaves most of them."""
        taken, rows, *_ = self.encode(X, rivals)
        if taken.mean() < 0.5:
            return None
        moved = self.codec.frame.moved(X[taken])
        if self.partition:
            moved -= self.partition.points(self.anchors_in(rows))
        error = float(squares(self.codec.residuals_in(self.codes_in(rows)) - moved).mean())
        return Errors(error, error / max(float(squares(moved).mean()), 1e-12))

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), tuple(getattr(self, field.name) for field in fields(self))
