"""Optimal transport on a line, which matches equal quantiles."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray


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


def _take_rowwise(values: NDArray[Any], indices: NDArray[np.intp]) -> NDArray[Any]:
    """`np.take_along_axis` along rows, which a flat `take` does several times faster."""
    return values.take(indices + np.arange(0, values.size, values.shape[1])[:, None])


def stable_order(values: NDArray[Any]) -> NDArray[np.intp]:
    """`argsort(kind="stable")` of each row, at the speed of the vectorised sort."""
    order = values.argsort()
    ranked = _take_rowwise(values, order)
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
