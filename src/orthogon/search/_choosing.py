"""The fit that new rows are encoded with: one that the index has, or a new one.

Rows are like a fit if their codes' errors are about those that its earlier rows had. A code is
never made from another code, since the two errors would add. So unlike rows get their own segment.
"""

from dataclasses import replace

import numpy as np

from orthogon.search._draft import Draft
from orthogon.search._fitting import sample_size
from orthogon.search._founding import fit_segment
from orthogon.search._quantization import Quantization
from orthogon.search._segment import Errors, Segment
from orthogon.search._sources import Picked, Sample
from orthogon.search._splitting import (
    FEWEST_PARTITIONED,
    clustered_size,
    make_room,
)
from orthogon.search._vectors import Vectors, spread_over

# The rows on which a fit is judged. Their mean error is known to about a twentieth.
TRIAL_ROWS = 128

# Rows are like a fit up to so many times its errors.
_TOLERANCES = Errors(absolute=1.2, relative=1.25)

# Rows that lie close together are unlike it too, if their squared distance from the points that
# their codes start from is this many times that from their own mean.
_MOST_OFFSET = 1.5

# A new fit takes memory and a query's time, so it must divide the squared error by the first of
# these, plus the second for each fit that there is.
_LEAST_GAIN = 1.03
_GAIN_A_FIT = 0.02


def rows_for_a_fit(width: int, n_encoded: int) -> int:
    """A fit to the fewest of these finds about 0.01 fewer neighbours than a fit to any number."""
    wanted = max(1024, 3 * width, min(n_encoded // 2, 4096))
    return max(min(wanted, 2**23 // width), 32)


def sample_for(n_coming: int, n_stored: int, settings: Quantization) -> int:
    """The size of the sample that so many rows need, for their fit and for their lists."""
    size = sample_size(settings.width)
    if n_stored + n_coming < FEWEST_PARTITIONED:
        return size
    code_size = settings.codec.n_outputs
    return max(size, clustered_size(n_coming, n_stored + n_coming, settings.width, code_size))


def find_like(draft: Draft, X: Vectors, n_total: int) -> int | None:
    """The place of the newest segment that the rows are like."""
    trial = _spaced(X, 2 * TRIAL_ROWS)
    for place in _open_places(draft, n_total):
        segment = draft.segments[place]
        errors = draft.errors_on(segment, trial)
        if errors and _is_like(segment, trial, errors):
            return place
    return None


def _is_like(segment: Segment, X: Vectors, errors: Errors) -> bool:
    assert segment.terms
    if not np.less_equal(errors, np.multiply(_TOLERANCES, segment.terms.errors)).all():
        return False
    moved = segment.codec.frame.moved(X)
    variance = moved[segment.reaches(moved)].var(axis=0).sum()
    return bool(errors.absolute <= _MOST_OFFSET * variance * errors.relative)


def choose_segment(
    draft: Draft, settings: Quantization, sample: Sample, n_coming: int, n_total: int
) -> tuple[Draft, int]:
    """A draft that is ready for so many rows like the sample, and the place of their segment."""
    trial = _spaced(sample, 2 * TRIAL_ROWS)
    like = find_like(draft, trial, n_total)
    if like is not None:
        prepare(draft, like, sample, n_coming, n_total)
        return draft, like
    places = _open_places(draft, n_total)
    errors = [_true_error(draft, draft.segments[place], trial) for place in places]
    if min(errors, default=np.inf) < np.inf:
        # Both fits are judged on rows that neither saw.
        apart = np.zeros(len(sample), bool)
        apart[spread_over(len(sample), min(TRIAL_ROWS, len(sample) // 8))] = True
        trial = sample[apart]
        sample = Picked(sample, np.flatnonzero(~apart))
        best = places[int(np.argmin(errors))]
        kept = draft.copy()
        prepare(kept, best, sample, n_coming, n_total)
        old = kept.segments[best]
        new = fit_segment(draft, settings, sample, n_coming, n_total)
        gain = (_LEAST_GAIN + _GAIN_A_FIT * len(places)) ** 0.5
        own = draft.errors_on(old, trial)
        if own and _true_error(draft, old, trial) <= gain * _true_error(draft, new, trial):
            assert old.terms
            kept.segments[best] = replace(old, terms=old.terms._replace(errors=own))
            return kept, best
    else:
        new = fit_segment(draft, settings, sample, n_coming, n_total)
    draft.segments.append(new)
    return draft, len(draft.segments) - 1


def prepare(draft: Draft, place: int, sample: Sample, n_coming: int, n_total: int) -> None:
    """Make room in a segment's lists, if it has any or the index is to be large enough for them."""
    if draft.segments[place].partition or n_total >= FEWEST_PARTITIONED:
        make_room(draft, place, sample, n_coming, n_total)


def _spaced(sample: Sample, size: int) -> Vectors:
    return sample[spread_over(len(sample), size)]


def _open_places(draft: Draft, n_total: int) -> list[int]:
    """Of the segments that still take rows, the newest first."""
    terms = reversed(list(enumerate(segment.terms for segment in draft.segments)))
    return [place for place, own in terms if own and n_total < own.most_rows]


def _true_error(draft: Draft, segment: Segment, X: Vectors) -> float:
    """The root mean squared error, in the vectors' own unit."""
    errors = draft.errors_on(segment, X)
    return errors.absolute**0.5 * segment.codec.unit if errors else np.inf
