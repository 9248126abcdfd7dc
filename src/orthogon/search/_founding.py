"""A new segment: its frame, its first anchors and its codec, from a sample of its first rows."""

from typing import TypeVar

import numpy as np

from orthogon._utils._random import make_stream
from orthogon.search._clustering import ROWS_A_CENTRE, cluster
from orthogon.search._draft import Draft
from orthogon.search._fitting import find_typical, fit_residuals, locate, sample_size
from orthogon.search._partition import Partition
from orthogon.search._quantization import Quantization
from orthogon.search._segment import RADIUS, Errors, Segment, Terms
from orthogon.search._sources import Sample
from orthogon.search._splitting import FEWEST_PARTITIONED, list_rows, move_sample
from orthogon.search._vectors import (
    Floats,
    Frame,
    Vectors,
    centred,
    chunks,
    on_sphere,
    spread_over,
    squares,
)

_Rows = TypeVar("_Rows", Floats, Vectors)

# An index that grows takes anchors from this many rows on. One that is built at once waits for
# FEWEST_PARTITIONED, since below that their bytes buy about as much recall in the codes.
_FEWEST_ANCHORED = 2**13

# A fit is replaced for new rows once the index has grown by these factors.
_PLAIN_GROWTH = 1.5
_ANCHORED_GROWTH = 64

# Earlier rows are up to this share of a codec's sample, so that it suits later topics too.
_EARLIER_SHARE = 0.25

# For each first row of a growing segment, so many earlier ones help to place its anchors. It then
# starts with those that it would need later, and its codec is fitted to what they leave.
_EARLIER_CLUSTERED = 5
_MOST_EARLIER_VALUES = 2**24

# Such an anchor is dropped if it would have under this share of a typical one's rows.
_STRAY_SHARE = 0.2


def fit_segment(
    draft: Draft, settings: Quantization, sample: Sample, n_coming: int, n_total: int
) -> Segment:
    """For so many rows like the sample, which will bring the index to a total."""
    size = sample_size(settings.width)
    X = on_sphere(sample[spread_over(len(sample), size)], settings.metric)
    X = _typical(X)
    frame = locate(X, settings.metric)
    is_growing = 2 * n_coming <= n_total
    anchored = n_total >= (_FEWEST_ANCHORED if is_growing else FEWEST_PARTITIONED)
    moved = move_sample(frame, sample) if anchored else frame.moved(X)
    del X
    n_own = len(moved)
    n_earlier = round(min(n_own, size) * _EARLIER_SHARE / (1 - _EARLIER_SHARE))
    n_earlier = n_earlier * min(n_total - n_coming, n_coming) // n_coming
    n_decoded = n_earlier
    if anchored and is_growing:
        n_decoded = max(
            min(_EARLIER_CLUSTERED * n_own, _MOST_EARLIER_VALUES // settings.width), n_earlier
        )
    earlier = _earlier_rows(draft, frame, n_decoded)
    if earlier:
        moved = np.concatenate([moved, *earlier])
    own = spread_over(n_own, size)
    chosen = np.append(own, n_own + spread_over(len(moved) - n_own, n_earlier))
    residuals = moved[chosen]
    if anchored:
        weight = n_coming / len(sample)
        count = max(round(weight * n_own / list_rows(n_total)), 1)
        if is_growing:
            count = max(count, len(moved) // ROWS_A_CENTRE)
        centres, labels = cluster(frame, moved, count)
        residuals -= centres[labels[chosen]]
        sizes = weight * np.bincount(labels[:n_own], minlength=len(centres))
    del moved
    square = float(squares(_typical(residuals[: len(own)])).mean())
    stream = make_stream(settings.parameters["random_state"])
    codec = fit_residuals(frame, _typical(residuals), float(settings.parameters["bits"]), stream)
    errors = Errors(codec.distortion * square, codec.distortion)
    if not anchored:
        most_rows = min(max(round(_PLAIN_GROWTH * n_total), _FEWEST_ANCHORED), FEWEST_PARTITIONED)
        return Segment(codec, Terms(errors, most_rows), None, draft.unused_lists(0))
    # Most centres among earlier topics would serve only a stray row or two.
    used = sizes > (_STRAY_SHARE * np.average(sizes, weights=sizes) if is_growing else 0)
    partition = Partition.empty(codec, residual=True)
    partition = partition.regrouped(used[:0], centres[used], sizes[used])
    terms = Terms(errors, _ANCHORED_GROWTH * n_total)
    return Segment(codec, terms, partition, draft.unused_lists(len(partition.centres)))


def _typical(X: _Rows) -> _Rows:
    typical = find_typical(X)
    return X if typical.all() else X[typical]


def _earlier_rows(draft: Draft, frame: Frame, size: int) -> list[Floats]:
    """Of about so many decoded rows, those that are near enough, in the frame."""
    parts = []
    for segment, rows in draft.sample(size):
        for part in chunks(len(rows), len(frame.centre)):
            vectors = segment.codec.frame.restored(segment.decode(rows[part]))
            moved = centred(vectors, frame.centre, frame.unit)
            parts.append(moved[squares(moved) <= RADIUS**2])
    return parts
