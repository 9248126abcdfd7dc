"""The lists of a segment, and the anchors that its codes start from."""

from dataclasses import dataclass, fields
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from orthogon._utils._locks import cached_property
from orthogon._utils._runtime import core
from orthogon.search._clustering import Labels, router_for
from orthogon.search._codec import Codec, Origins
from orthogon.search._head import Head
from orthogon.search._vectors import Floats, chunks, squares

# A row names its anchor in 16 bits.
MOST_ANCHORS = 2**16

_LARGEST_VALUE = np.iinfo(np.int16).max


@dataclass(frozen=True, eq=False)
class Partition:
    """Anchor a is `steps`[a] times its row of `values`, in the codec's frame. The first is zero.

    Each list has an anchor as its centre. If the partition is `residual`, a new row is encoded from
    that of its list, and otherwise from the first. It keeps that anchor when it moves to another
    list, so no row is ever encoded twice. An anchor whose step is zero is free to be used again.
    """

    codec: Codec
    head: Head
    residual: bool
    values: NDArray[np.int16]
    steps: Floats
    centres: Labels
    first_sizes: NDArray[np.int64]  # that the lists were expected to have when they were made

    @classmethod
    def empty(cls, codec: Codec, *, residual: bool) -> Self:
        values = np.zeros((1, len(codec.centre)), np.int16)
        steps = np.ones(1, np.float32)
        return cls(
            codec,
            Head(codec),
            residual,
            values,
            steps,
            np.empty(0, np.int32),
            np.empty(0, np.int64),
        )

    def regrouped(self, kept: NDArray[np.bool_], centres: Floats, sizes: NDArray[Any]) -> Self:
        """The lists that are `kept`, and then new ones."""
        n_more = max(len(centres) - int(np.count_nonzero(self.steps == 0)), 0)
        values = np.pad(self.values, ((0, n_more), (0, 0)))
        steps = np.pad(self.steps, (0, n_more))
        slots = np.flatnonzero(steps == 0)[: len(centres)]
        steps[slots] = abs(centres).max(axis=1, initial=1e-20) / _LARGEST_VALUE
        values[slots] = np.rint(centres / steps[slots, None])
        numbers = np.append(self.centres[kept], slots).astype(np.int32)
        sizes = np.append(self.first_sizes[kept], sizes).astype(np.int64)
        return type(self)(self.codec, self.head, self.residual, values, steps, numbers, sizes)

    @property
    def room(self) -> int:
        """For more anchors."""
        return MOST_ANCHORS - int(np.count_nonzero(self.steps))

    def points(self, anchors: Labels | slice) -> Floats:
        return self.values[anchors] * self.steps[anchors, None]

    @cached_property
    def router(self) -> core.Router:
        return router_for(self.codec.frame, self.points(self.centres))

    @cached_property
    def origins(self) -> Origins:
        """Of every anchor."""
        parts = chunks(*self.values.shape)
        origins = [self.codec.origins(self.points(part)) for part in parts]
        return Origins(*map(np.concatenate, zip(*origins, strict=True)))

    @cached_property
    def native(self) -> core.Partition:
        own = np.empty(len(self.steps))
        shared = np.zeros(len(self.steps))
        for part in chunks(*self.values.shape):
            points = self.points(part).astype(np.float64)
            own[part] = squares(points)
            if self.codec.metric == "cosine":
                shared[part] = np.vecdot(points, self.codec.centre)
        arrays = self.values, self.steps, own, shared, self.centres
        return core.Partition(self.head.native, self.router, *arrays, self.residual)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), tuple(getattr(self, field.name) for field in fields(self))
