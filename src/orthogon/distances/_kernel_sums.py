"""Sums of the Gaussian kernel within and between two groups: exactly, or from features."""

from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from orthogon._utils._checks import check_matrix_size
from orthogon._utils._threads import thread_map
from orthogon.directions._feature_map import FeatureMap
from orthogon.distances._pooled import PERMUTED_ELEMENTS, Permutations, Pooled

Array: TypeAlias = NDArray[Any]

# Features in a chunk that is summed while in the cache, and the tasks that share the chunks.
_CACHED = 2**18
_MOST_TASKS = 64


class Sums(NamedTuple):
    """Over ordered pairs, for each way of grouping the rows.

    The kernel may be shifted by f(x) + f(y), which changes no discrepancy.
    """

    first: Array
    between: Array
    second: Array
    first_diagonal: Array
    second_diagonal: Array

    def discrepancy(self, n: int, m: int, unbiased: bool) -> Array:
        """MMD² (Gretton et al., 2012), for groups of n and m rows."""
        within = self.first / n**2 + self.second / m**2
        if unbiased:
            within = (self.first - self.first_diagonal) / (n * (n - 1))
            within += (self.second - self.second_diagonal) / (m * (m - 1))
        return np.asarray(within - 2 * self.between / (n * m))

    @classmethod
    def of_features(cls, first: Array, second: Array, *squares: Array) -> "Sums":
        """From each group's sum of features, and of their squared norms."""
        products = (np.vecdot(a, b) for a, b in [(first, first), (first, second), (second, second)])
        return cls(*products, *squares)


def feature_sums(pooled: Pooled, features: FeatureMap) -> Sums:
    """For the groups as given."""
    n_features = features.n_outputs
    chunks = pooled.chunks(1 + _CACHED // max(n_features, pooled.width))

    def task(some: list[slice]) -> Array:
        totals = np.zeros((2, n_features + 1))
        for chunk in some:
            Z = features(pooled.rows(chunk))
            total = totals[0 if pooled.is_first(chunk) else 1]
            # Short sums in the features' dtype are fast, and accurate enough to add in float64.
            short = len(Z) - len(Z) % 16
            total[:-1] += Z[:short].reshape(16, -1, n_features).sum(axis=0).sum(axis=0, dtype=float)
            total[:-1] += Z[short:].sum(axis=0, dtype=float)
            # A cosine and its sine always make up the same length; an odd last column has no sine.
            total[-1] += len(Z) * (n_features // 2) * 2 / n_features
            total[-1] += n_features % 2 * np.square(Z[:, -1], dtype=float).sum()
        return totals

    step = 1 + len(chunks) // min(_MOST_TASKS, 1 + PERMUTED_ELEMENTS // n_features)
    shares = [chunks[i : i + step] for i in range(0, len(chunks), step)]
    first, second = sum(thread_map(task, shares), np.zeros((2, 1)))
    return Sums.of_features(first[None, :-1], second[None, :-1], first[-1:], second[-1:])


def permuted_feature_sums(permutations: Permutations, features: FeatureMap) -> Sums:
    """For the groups as given and then for each permutation, computing each row's features once."""
    pooled = permutations.pooled
    n_permutations = permutations.count
    n_features = features.n_outputs
    check_matrix_size(1 + n_permutations, n_features, "Use fewer permutations or components.")
    # Small terms are summed more accurately, so the features are centred too.
    centre = features(pooled.centred(pooled.sample[:: 1 + len(pooled.sample) // permutations.step]))
    centre = centre.mean(axis=0, dtype=float).astype(pooled.dtype)
    first = np.zeros((1 + n_permutations, n_features + 1))
    total = np.zeros(n_features + 1)
    for chunk, members in permutations:
        terms = np.empty((members.shape[1], n_features + 1), pooled.dtype)
        Z = np.subtract(features(pooled.rows(chunk)), centre, out=terms[:, :-1])
        np.einsum("ij,ij->i", Z, Z, out=terms[:, -1])
        first += members.astype(pooled.dtype) @ terms
        total += terms.sum(axis=0, dtype=float)
    second = total - first
    return Sums.of_features(first[:, :-1], second[:, :-1], first[:, -1], second[:, -1])


def exact_sums(permutations: Permutations, gamma: float) -> Sums:
    """For the groups as given and then for each permutation, one tile of the kernel at a time."""
    pooled = permutations.pooled
    n_permutations = permutations.count
    check_matrix_size(
        1 + n_permutations, len(pooled), "Use fewer permutations, or set n_components."
    )
    splits = list(permutations)
    first = np.zeros(1 + n_permutations)
    touching = np.zeros(1 + n_permutations)
    total = 0.0
    for index, (chunk, members) in enumerate(splits):
        x = pooled.rows(chunk, np.dtype(float))
        a = members.astype(float)
        for other, other_members in splits[: index + 1]:
            K = _kernel_less_one(x, pooled.rows(other, x.dtype), gamma)
            if other is chunk:
                np.fill_diagonal(K, 0)
                K /= 2  # every tile also stands for its mirror image
            b = other_members.astype(float)
            first += 2 * np.vecdot(a @ K, b)
            touching += a @ K.sum(axis=1) + b @ K.sum(axis=0)
            total += 2 * K.sum()
    zeros = np.zeros_like(first)
    return Sums(first, touching - first, total - 2 * touching + first, zeros, zeros)


def _kernel_less_one(x: Array, y: Array, gamma: float) -> Array:
    """exp(−γ‖x − y‖²) − 1, which keeps its digits when the kernel is wide."""
    with np.errstate(all="ignore"):
        norms = np.vecdot(x, x)[:, None] + np.vecdot(y, y)
        if not np.isfinite(norms).all():
            raise ValueError("The squared distances of X and Y overflow float64. Rescale them.")
        squares = x @ y.T
        squares *= -2
        squares += norms
        # What is left of equal rows is rounding error, which a narrow kernel would magnify.
        norms *= 1e-14
        squares *= squares > norms
        squares *= -gamma
        return np.asarray(np.expm1(squares, out=squares))
