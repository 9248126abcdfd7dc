"""The words of a code that the first pass over a list reads, and what it makes of their bits.

A level's index has two bits from the trellis, and above them bits that are stored as they are. So
the top bit is the level's sign, and a weighted sum of the top few is a coarse copy of the level.
"""

from collections.abc import Iterator, Sequence
from functools import cache
from statistics import NormalDist
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from orthogon._utils._runtime import core
from orthogon.search._codec import Codec
from orthogon.search._levels import levels_of
from orthogon.search._scalars import CORRECTION_BITS

# A head has this many bits for each coordinate of the code. With fewer, more rows need their tails.
_BITS_A_COORDINATE = 1

# If a head would hold less of the vectors' variance than this, it would hide their neighbours.
_LEAST_SIGNAL = 0.5


class _Group(NamedTuple):
    coordinates: slice
    bits: int
    places: NDArray[np.intp]  # in the code, of its planes × coordinates, from the lowest plane


class Head:
    """By default it has the words that lower the error of a score the most."""

    def __init__(self, codec: Codec, words: Sequence[int] | None = None) -> None:
        self._codec = codec
        # The variance along an axis is about 1 / gain², and a query's dual is divided by the gain.
        signals = codec.basis.gains.astype(np.float64) ** -2
        stakes = np.concatenate(
            [np.full(len(signals[own]), (signals[own] ** 2).mean()) for own in codec.basis.groups]
        )
        self.words = _choose_words(codec, signals, stakes) if words is None else list(words)
        self.layout = _layout(codec, self.words)
        slots = np.full(codec.n_words, -1)
        slots[self.words] = np.arange(len(self.words))
        coordinates = np.zeros(32 * len(self.words), int)
        weights = np.zeros(len(coordinates))
        errors = np.ones(len(signals))
        is_read = np.zeros(len(signals), bool)
        for group in _groups(codec):
            slot = slots[group.places // 32]
            planes = (1 << np.arange(group.bits - 1)) @ (slot >= 0)
            for chosen in np.unique(planes[planes > 0]).tolist():
                own, error = _estimate(group.bits, chosen)
                if error >= 1:  # low planes alone say nothing
                    continue
                which = np.flatnonzero(planes == chosen)
                numbers = group.coordinates.start + which
                errors[numbers] = error
                is_read[numbers] = True
                for plane in np.flatnonzero(own):
                    bits = 32 * slot[plane, which] + group.places[plane, which] % 32
                    coordinates[bits] = numbers
                    weights[bits] = own[plane]
        # A near row agrees with the query in what is not read, too.
        boost = signals.sum() / (signals[is_read].sum() or 1)
        errors[is_read] = boost**2 * errors[is_read] + (boost - 1) ** 2
        noise = float(np.sqrt(stakes @ errors))
        arrays = coordinates, boost * weights, errors
        self.native = core.Head(codec.native, self.words, *(a.tolist() for a in arrays), noise)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self._codec, self.words)


def _layout(codec: Codec, words: list[int]) -> core.Layout:
    """native/core/search/views.h describes the words that follow a code."""
    n_words = codec.n_words + (2 if codec.metric == "l2" else 1)
    return core.Layout(n_words, [0, *range(codec.n_words, n_words), *words], core.sieve_rows)


def _groups(codec: Codec) -> Iterator[_Group]:
    first = codec.scale_bits + CORRECTION_BITS[codec.metric] + len(codec.basis.gains)
    for own, levels in zip(codec.basis.groups, codec.levels, strict=True):
        bits = len(levels).bit_length() - 2
        count = own.stop - own.start
        places = first + np.arange((bits - 1) * count).reshape(bits - 1, count)
        first += places.size
        yield _Group(own, bits, places)


def _choose_words(
    codec: Codec, signals: NDArray[np.float64], stakes: NDArray[np.float64]
) -> list[int]:
    gains = np.zeros(codec.n_words)
    readable = 0.0
    for group in _groups(codec):
        error = 1.5  # above that of the level itself, since leaving it out also biases a score
        for plane in reversed(range(group.bits - 1)):
            lower = _estimate(group.bits, 2 ** (group.bits - 1) - 2**plane)[1]
            np.add.at(gains, group.places[plane] // 32, stakes[group.coordinates] * (error - lower))
            error = lower
        if group.bits > 1:
            readable += signals[group.coordinates].sum()
    if readable < _LEAST_SIGNAL * signals.sum():
        return []
    gains[0] = 0  # which is read for its scalars
    count = max(round(_BITS_A_COORDINATE * len(signals) / 32), 2)
    best = np.argsort(-gains, kind="stable")[:count]
    return sorted(best[gains[best] > 0].tolist())


@cache
def _estimate(bits: int, planes: int) -> tuple[NDArray[np.float64], float]:
    """A weight for each plane, zero outside the mask, and the mean squared error of their sum.

    As in RaBitQ, they are scaled so that the error has no part along the level.
    """
    levels = levels_of(bits).astype(np.float64)
    edges = [NormalDist().cdf(edge) for edge in (levels[1:] + levels[:-1]) / 2]
    roots = np.sqrt(np.diff([0, *edges, 1]))
    places = np.arange(bits - 1)
    signs = 2 * (np.arange(len(levels))[:, None] >> places + 2 & 1) - 1
    chosen = np.flatnonzero(planes >> places & 1)
    design = roots[:, None] * signs[:, chosen]
    target = roots * levels
    fitted = np.linalg.lstsq(design, target)[0]
    explained = max(float(design @ fitted @ target / (target @ target)), 1e-6)
    weights = np.zeros(bits - 1)
    weights[chosen] = fitted / explained
    return weights, float(target @ target) * (1 / explained - 1)
