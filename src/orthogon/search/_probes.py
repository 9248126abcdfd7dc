"""How many lists a search must probe, measured with an index's own rows as the queries."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from orthogon.search._contents import MEASURED_DEPTHS, Contents, Probes
from orthogon.search._draft import Draft
from orthogon.search._store import locate
from orthogon.search._vectors import squares

_N_QUERIES = 378  # three slices of the scan

# The share of a full scan's results that may lie outside the probed lists, at the upper end of its
# 95% interval; and the share within them that the sieve may lose, with the least of these margins.
_MOST_MISSED = 0.013
_MOST_SIFTED = 0.002
_MARGINS = 2.0, 3.0, 4.5, 8.0, 100.0

# The slack may add this share to the lists that are probed, and reach twice the squared distance.
_SLACK_COST = 0.1
_MOST_SLACK = 1.0

# A new query has no copies in the index, so a row's are passed over: those within this many times a
# code's squared error. If they fill the first results, more are fetched.
_COPY_ERRORS = 2.5
_FETCHED = 128, 1024

# With fewer queries that have other neighbours, nothing is known, and every row is scanned.
_FEWEST_QUERIES = 64


def calibrated(contents: Contents) -> Contents:
    """With the shares of the lists to probe, their slack, and the sieve's margin."""
    queries = []
    errors = []
    for segment, sampled in Draft(contents.store, contents.segments).sample(_N_QUERIES):
        codec = segment.codec
        # Many copies of a row would each be compared with all the others.
        firsts = {own.tobytes(): place for place, own in enumerate(sampled)}
        rows = sampled[list(firsts.values())]
        queries.append(codec.frame.restored(segment.decode(rows)))
        residuals = squares(codec.residuals_in(segment.codes_in(rows))).astype(np.float64)
        errors.append(codec.distortion * residuals * codec.unit * codec.unit)
    Q = np.concatenate([np.empty((0, contents.quantizer.width)), *queries])
    usable = Q.any(axis=1)  # since zero has no cosine
    Q = Q[usable]
    if len(Q) < _FEWEST_QUERIES:
        return replace(contents, shares=(1.0,) * len(MEASURED_DEPTHS))
    for depth in _FETCHED:
        scores, keys, _ = contents.try_search(Q, depth, Probes(0))
        is_other = _are_others(contents.quantizer.metric, scores, np.concatenate(errors)[usable])
        if np.median(is_other.sum(axis=1)) >= MEASURED_DEPTHS[-1]:
            break
    nearness = contents.nearness(Q)
    ranks = _ranks_of_lists(contents, nearness, keys)
    order = is_other.cumsum(axis=1)
    shares = [
        _least_probes(ranks, is_other & (order <= k), contents.n_lists) / contents.n_lists
        for k in MEASURED_DEPTHS
    ]
    contents = replace(contents, shares=tuple(np.maximum.accumulate(shares).tolist()))
    n_probes = contents.default_probes(MEASURED_DEPTHS[0]) or contents.n_lists - 1
    contents = replace(contents, slack=_spare_slack(nearness, n_probes))
    wanted = (ranks <= n_probes) & (order <= MEASURED_DEPTHS[0])
    depth = int(np.median(wanted.shape[1] - wanted[:, ::-1].argmax(axis=1)))
    for margin in _MARGINS:
        contents = replace(contents, margin=margin)
        found = contents.try_search(Q, depth, Probes(n_probes))[1]
        lost = [~np.isin(own, hits) for own, hits in zip(keys[:, :depth], found, strict=True)]
        if (wanted[:, :depth] & lost).sum() <= _MOST_SIFTED * wanted[:, :depth].sum():
            break
    return contents


def _spare_slack(nearness: NDArray[np.float64], n_probes: int) -> float:
    """As much as costs these queries little. It serves others, that no list is much nearer to."""
    nearness.sort()
    best = nearness[:, -1:]
    with np.errstate(all="ignore"):
        gaps = ((best - nearness[:, :-n_probes]) / abs(best)).ravel()
    gaps = gaps[gaps < _MOST_SLACK]
    n_spare = int(_SLACK_COST * n_probes * len(nearness))
    return float(np.partition(gaps, n_spare)[n_spare]) if len(gaps) > n_spare else _MOST_SLACK


def _are_others(
    metric: str, scores: NDArray[np.float32], errors: NDArray[np.float64]
) -> NDArray[np.bool_]:
    if metric == "ip":
        return np.asarray(scores < scores[:, :1])
    distances = scores if metric == "l2" else 2 - 2 * scores
    return np.asarray((distances > distances[:, :1]) & (distances > _COPY_ERRORS * errors[:, None]))


def _ranks_of_lists(
    contents: Contents, nearness: NDArray[np.float64], keys: NDArray[np.int64]
) -> NDArray[np.intp]:
    """For each result, how many lists are probed up to its own. A held row needs none."""
    lists = np.concatenate([segment.lists for segment in contents.segments])
    columns = np.full(int(lists.max()) + 1, -1)
    columns[lists] = np.arange(len(lists))
    owners = columns[locate(contents.store, keys) >> 32]
    ranks = np.empty(keys.shape, np.intp)
    for q, own in enumerate(nearness):
        ranks[q] = len(lists) - np.sort(own).searchsorted(own[owners[q]])
    return np.where(owners < 0, 0, ranks)


def _least_probes(ranks: NDArray[np.intp], counted: NDArray[np.bool_], n_lists: int) -> int:
    usable = counted.any(axis=1)
    if usable.sum() < _FEWEST_QUERIES:
        return n_lists
    ranks = np.where(counted, ranks, 0)[usable]
    counts = counted[usable].sum(axis=1)
    low = 0
    high = n_lists
    while high - low > 1:
        middle = (low + high) // 2
        missed = (ranks > middle).sum(axis=1) / counts
        if missed.mean() + 2 * missed.std() / np.sqrt(len(missed)) <= _MOST_MISSED:
            high = middle
        else:
            low = middle
    return high
