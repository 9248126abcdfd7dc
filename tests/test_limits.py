"""A request past a limit in docs/formats.md is refused before memory is taken for it."""

import tracemalloc

import numpy as np
import pytest
import scipy.sparse

import orthogon as o

pytestmark = pytest.mark.any_isa

X = np.random.default_rng(0).normal(size=(30, 4))


def ones(*shape):
    return np.broadcast_to(np.float32(1), shape)


def search(*arguments, **keywords):
    (index := o.VectorIndex()).add(X)
    return index.search(*arguments, **keywords)


REQUESTS = {
    "dim": (lambda: o.HadamardChain(2**26 + 1), 2**26),
    "columns": (lambda: o.RBFSampler().fit(scipy.sparse.csr_array((2, 2**26 + 1))), 2**26),
    "table's columns": (lambda: o.TableRegressor().fit(ones(30, 2**26 + 1), X[:, 0]), 2**26),
    "fwht": (lambda: o.fwht(ones(2**31)), 2**30),
    "rounds": (lambda: o.HadamardChain(8, n_rounds=65), 64),
    "rotations": (lambda: o.Kac(8, n_steps=2**27 + 1), 2**27),
    "components": (lambda: o.RBFSampler(n_components=2**24 + 1).fit(X), 2**24),
    "matrix": (lambda: o.Haar(2**15 + 1), 2**30),
    "kernel": (lambda: o.pointwise_kernel(ones(2**15 + 1, 2)), 2**30),
    "bits": (lambda: o.SignHasher(n_bits=2**24 + 1).fit(X), 2**24),
    "hashes": (lambda: o.CrossPolytopeHasher(n_hashes=2**22 + 1).fit(X), 2**24),
    "population": (lambda: o.EvolutionStrategy(X[0], population_size=2**24 + 2), 2**24),
    "candidates": (lambda: o.CovarianceStrategy(np.zeros(1024), population_size=2**21), 2**30),
    "permutations": (lambda: o.drift_test(X, X, n_permutations=2**20 + 1), 2**20),
    "features": (lambda: o.mmd_test(X, X, n_permutations=2**20, n_components=2048), 2**30),
    "quantiser": (lambda: o.VectorIndex().add(ones(300, 2**20 + 1)), 2**20),
    "k": (lambda: search(X, 2**24 + 1), 2**24),
    "n_candidates": (lambda: search(X, 1, rerank=X, n_candidates=2**24 + 1), 2**24),
    "hits": (lambda: search(ones(2**20, 4), 2048), 2**30),
    "classes": (lambda: o.TableClassifier().fit(ones(3003, 2), np.arange(3003) % 1001), 1000),
}


@pytest.mark.parametrize("name", REQUESTS)
def test_a_request_past_a_limit_is_refused_in_little_memory(name):
    call, limit = REQUESTS[name]
    for public in o.__all__:  # so that no import counts
        getattr(o, public)
    tracemalloc.start()
    try:
        with pytest.raises(ValueError, match=f" {limit:,}\\b"):
            call()
        assert tracemalloc.get_traced_memory()[1] < 2**23
    finally:
        tracemalloc.stop()
