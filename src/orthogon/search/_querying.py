"""A search's settings, and its queries a part at a time."""

from typing import Any, NamedTuple

import numpy as np

from orthogon._utils._checks import check_count, check_matrix_size
from orthogon.search._contents import WORST, Contents, Probes
from orthogon.search._ids import check_ids
from orthogon.search._originals import Originals
from orthogon.search._reranking import rerank
from orthogon.search._store import Keys
from orthogon.search._vectors import Floats, as_floats

MAX_NEIGHBOURS = 2**24

# The values of queries, and their candidates, that are held at a time.
_BATCH_VALUES = 2**21

Hits = tuple[Floats, Keys]


class Plan(NamedTuple):
    k: int
    n_candidates: int  # from the codes
    probes: Probes
    allowed: Keys | None


def default_candidates(k: int) -> int:
    return min(4 * k + 32, MAX_NEIGHBOURS)


def make_plan(
    contents: Contents, k: Any, n_probes: Any, allowed: Any, n_candidates: Any, *, reranks: bool
) -> Plan:
    k = check_count("k", k, MAX_NEIGHBOURS)
    if n_candidates is None:
        n_candidates = default_candidates(k) if reranks else k
    elif reranks:
        n_candidates = check_count("n_candidates", n_candidates, MAX_NEIGHBOURS, least=k)
    else:
        raise ValueError(f"n_candidates={n_candidates} has no use without `rerank`.")
    if n_probes is None:
        probes = Probes(contents.default_probes(k), contents.slack)
    elif not isinstance(n_probes, str):
        probes = Probes(check_count("n_probes", n_probes, 2**63 - 1))
    elif n_probes == "all":
        probes = Probes(0)
    else:
        raise ValueError(f"n_probes must be an integer, 'all' or None, got {n_probes!r}.")
    if allowed is not None:
        allowed = contents.keys_of("allowed", check_ids("allowed", allowed))
    return Plan(k, n_candidates, probes, allowed)


def answer(contents: Contents, Q: Any, plan: Plan, originals: Originals | None) -> Hits:
    """For a 2-D array or CSR matrix of the right width."""
    n_queries, width = Q.shape
    k, n_candidates, probes, allowed = plan
    n_rows = len(contents.store)
    step = 1 + _BATCH_VALUES // max(width, 4 * n_candidates)
    if 0 < n_queries <= step and k <= n_rows and not originals:
        return contents.search(as_floats(Q), k, probes, allowed)
    check_matrix_size(n_queries, k, "Search for fewer queries at a time.")
    worst = WORST if contents.quantizer.metric == "l2" else -WORST
    scores = np.full((n_queries, k), worst, np.float32)
    keys = np.full(scores.shape, -1, np.int64)
    if not contents.quantizer.codec:
        return scores, keys
    n_candidates = max(min(n_candidates, n_rows), 1)
    for start in range(0, n_queries, step):
        part = as_floats(Q[start : start + step])
        hits = contents.search(part, n_candidates, probes, allowed, start)
        if originals:
            hits = rerank(contents, originals, part, *hits, k)
        place = np.s_[start : start + step, : hits[0].shape[1]]
        scores[place], keys[place] = hits
    return scores, keys
