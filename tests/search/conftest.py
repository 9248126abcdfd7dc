import numpy as np
import pytest
from scipy.spatial.distance import cdist

from orthogon import Haar, VectorIndex, VectorQuantizer


@pytest.fixture(scope="session")
def cloud():
    """Draws rows whose variances fall as a power of their rank, along fixed oblique axes."""

    def draw(n, d, decay=1.0, seed=0):
        rows = np.random.default_rng(seed).standard_normal((n, d))
        spread = np.arange(1, d + 1) ** (-decay / 2)
        return Haar(d, random_state=0).apply(rows * spread).astype(np.float32)

    return draw


@pytest.fixture(scope="session")
def exact():
    """Gives the scores of all pairs in float64, with distances negated so that more is better."""

    def scores(metric, Q, X):
        Q, X = np.asarray(Q, np.float64), np.asarray(X, np.float64)
        if metric == "cosine":
            Q, X = (A / np.linalg.norm(A, axis=1, keepdims=True) for A in (Q, X))
        if metric != "l2":
            return Q @ X.T
        return -cdist(Q, X, "sqeuclidean")  # from differences, so equal rows give exactly zero

    return scores


@pytest.fixture(scope="session")
def recall(exact):
    def share(metric, Q, X, found):
        truth = np.argpartition(-exact(metric, Q, X), 10, axis=1)[:, :10]
        return (truth[:, :, None] == found[:, None]).any(axis=2).mean()

    return share


@pytest.fixture(scope="session")
def topics():
    """Draws rows around 200 points, whose directions of spread belong to one of eight topics."""

    def draw(n, d=48, seed=0):
        fixed = np.random.default_rng(99)
        points = 0.15 * fixed.standard_normal((200, d))
        points += 0.15 * fixed.standard_normal((8, d))[np.arange(200) % 8]
        spreads = fixed.permuted(np.tile(np.arange(2.0, d + 2) ** -0.7, (8, 1)), axis=1)
        rng = np.random.default_rng(seed)
        chosen = rng.integers(200, size=n)
        rows = points[chosen] + spreads[chosen % 8] * rng.standard_normal((n, d))
        return rows.astype(np.float32), chosen % 8

    return draw


@pytest.fixture(scope="session")
def new_index():
    def make(metric="cosine", bits=2):
        return VectorIndex(VectorQuantizer(bits=bits, metric=metric, random_state=0))

    return make
