"""Optimal transport on a line, which matches equal quantiles."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

# Cumulative weights that should be equal differ by about this much. Transporting that difference
# would pair points that are far apart, and a large p would magnify the error.
_NEGLIGIBLE_MASS = 1e-14


class Plan(NamedTuple):
    """`masses[k]` goes from the point of rank `sources[k]` to the point of rank `targets[k]`."""

    sources: NDArray[np.intp]
    targets: NDArray[np.intp]
    masses: NDArray[np.float64]


def uniform_plan(n: int, m: int) -> Plan:
    """The plan for n and m points of equal weight, computed in integer multiples of 1 / nm."""
    if n == m:
        return Plan(np.arange(n), np.arange(n), np.full(n, 1 / n))
    starts = np.union1d(np.arange(n) * m, np.arange(m) * n)
    return Plan(starts // m, starts // n, np.diff(starts, append=n * m) / (n * m))


def weighted_plans(a: NDArray[np.float64], b: NDArray[np.float64]) -> Plan:
    """A plan for each row of weights, which are in order of rank and sum to 1."""
    (n_plans, n), m = a.shape, b.shape[1]
    ends = np.ones((n_plans, n + m - 1))
    np.cumsum(a[:, :-1], axis=1, out=ends[:, : n - 1])
    np.cumsum(b[:, :-1], axis=1, out=ends[:, n - 1 : -1])
    order = ends.argsort(kind="stable")  # which merges the two sorted runs
    masses = np.diff(take_rowwise(ends, order), prepend=0)
    masses[masses < _NEGLIGIBLE_MASS] = 0
    # Each step moves mass between the first unfinished points of the two sides, and finishes one.
    ends_source = order < n - 1
    sources = ends_source.cumsum(axis=1) - ends_source
    return Plan(sources, np.minimum(np.arange(n + m - 1) - sources, m - 1), masses)


def take_rowwise(values: NDArray[Any], indices: NDArray[np.intp]) -> NDArray[Any]:
    """`np.take_along_axis` along rows, which a flat `take` does several times faster."""
    return values.take(indices + np.arange(0, values.size, values.shape[1])[:, None])


def stable_order(values: NDArray[Any]) -> NDArray[np.intp]:
    """`argsort(kind="stable")` of each row, at the speed of the vectorised sort."""
    order = values.argsort()
    ranked = take_rowwise(values, order)
    if (equal := ranked[:, 1:] == ranked[:, :-1]).any():
        tied = np.nonzero(np.pad(equal, [(0, 0), (0, 1)]) | np.pad(equal, [(0, 0), (1, 0)]))
        order[tied] = order[tied][np.lexsort((order[tied], ranked[tied], tied[0]))]
    return order


def power_mean(values: NDArray[Any], weights: NDArray[Any], p: float) -> NDArray[np.float64]:
    """(Σ weights · |values|ᵖ)^(1/p) of each row, without overflow. Overwrites `values`."""
    np.abs(values, out=values)
    largest = values.max(axis=-1, keepdims=True)
    values /= np.where(largest > 0, largest, 1)
    if p != 1:
        values **= p
    values *= weights
    return np.asarray(largest[..., 0] * values.sum(axis=-1).astype(np.float64) ** (1 / p))
