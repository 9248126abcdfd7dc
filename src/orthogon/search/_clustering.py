"""Lloyd's k-means on moved rows, with the comparisons in bytes."""

from typing import NamedTuple

import numpy as np
import scipy
from numpy.typing import NDArray

from orthogon._utils._runtime import core
from orthogon.search._vectors import Floats, Frame, lengths, spread_over

# More rows for each centre, or more rounds, would save a query under a tenth of its rows.
ROWS_A_CENTRE = 48
_ROUNDS = 4

Labels = NDArray[np.int32]


class Clusters(NamedTuple):
    centres: Floats
    labels: Labels


def router_for(frame: Frame, centres: Floats) -> core.Router:
    """Under cosine it compares directions. Short means would draw every row that is unlike all."""
    if frame.metric != "cosine":
        return core.Router(centres)
    sizes = lengths(frame.restored(centres))
    stretches = 1 / np.maximum(sizes, 1e-6) - 1
    shifted = centres + (frame.centre / frame.unit).astype(np.float32)
    return core.Router(centres + stretches.astype(np.float32)[:, None] * shifted)


def assign(router: core.Router, moved: Floats) -> Labels:
    labels = np.empty(len(moved), np.int32)
    router.assign(moved, labels)
    return labels


def cluster(frame: Frame, moved: Floats, count: int) -> Clusters:
    """Up to `count` clusters, none empty. The first centres are spread over the rows."""
    centres = moved[spread_over(len(moved), count)]
    for _ in range(_ROUNDS):
        centres, labels = _means(moved, assign(router_for(frame, centres), moved))
    return Clusters(centres, labels)


def _means(moved: Floats, labels: Labels) -> Clusters:
    _, places, sizes = np.unique(labels, return_inverse=True, return_counts=True)
    shares = (1 / sizes[places]).astype(np.float32)
    members = scipy.sparse.csc_array((shares, places, np.arange(len(moved) + 1)))
    return Clusters(members @ moved, places.astype(np.int32))
