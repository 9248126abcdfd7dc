import tracemalloc

import numpy as np
import pytest
import scipy.sparse
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import pdist
from sklearn.random_projection import SparseRandomProjection

from orthogon import OrthogonalRandomProjection


def words(n, d, per_row=20):
    rng = np.random.default_rng(0)
    entries = (
        rng.exponential(size=n * per_row),
        rng.integers(d, size=n * per_row),
        per_row * np.arange(n + 1),
    )
    return scipy.sparse.csr_array(entries, shape=(n, d))


def fit(X, m, seed=0, **settings):
    return OrthogonalRandomProjection(m, method="sparse", random_state=seed, **settings).fit(X)


@given(st.integers(8, 70), st.integers(0, 100), st.sampled_from(["f4", "f8"]))
def test_every_path_applies_one_matrix_of_orthogonal_rows_and_unit_columns(m, more, dtype):
    X = words(30, 2 * m + more).astype(dtype)
    projection = fit(X, m, compute_inverse_components=True)
    P = projection.components_.astype(float)
    assert_allclose(gram := P @ P.T, np.diag(gram.diagonal()), atol=1e-6)
    assert_allclose((P**2).sum(axis=0), 1, rtol=1e-6)
    for form in X, X.toarray(), X.toarray(order="F"):
        assert_allclose(Y := projection.transform(form), X @ P.T, atol=1e-5)
    assert_allclose(projection.inverse_components_, np.linalg.pinv(P), atol=1e-6)
    assert_allclose(projection.inverse_transform(Y), Y @ np.linalg.pinv(P).T, atol=1e-5)


def test_a_seed_keeps_its_matrix():
    expected = [
        [-1, 0, -1, 0, -1, 0, 1, 0, -1, 1, 0, 0, 0, 0, 1, 0, 0, 1, 0],
        [0, -1, 0, -1, 0, 1, 0, 0, 0, 0, 0, 0, -1, -1, 0, -1, 1, 0, -1],
    ]
    assert_array_equal(np.sign(fit(np.ones((1, 19)), 9).components_[:2]), expected)


@pytest.mark.parametrize(
    ("X", "m", "chosen"),
    [
        (words(5, 4096), 64, "sparse"),
        (words(5, 4096).toarray(), 64, "hadamard"),
        (words(5, 4096, 1000), 64, "hadamard"),
        (words(5, 1000), 64, "hadamard"),
        (words(5, 4096), 7, "hadamard"),
    ],
)
def test_where_auto_takes_it(X, m, chosen):
    assert OrthogonalRandomProjection(m).fit(X).method_ == chosen


@pytest.mark.any_isa
def test_distances_are_unbiased_and_no_worse_than_a_gaussian_or_sparse_matrix():
    X, m = words(40, 5000), 128
    exact = pdist(X.toarray(), "sqeuclidean")

    def errors(make):
        return np.array(
            [pdist(make(seed).transform(X), "sqeuclidean") / exact - 1 for seed in range(40)]
        )

    ours = errors(lambda seed: fit(X, m, seed))
    peer = errors(
        lambda seed: SparseRandomProjection(m, dense_output=True, random_state=seed).fit(X)
    )
    assert abs(ours.mean()) < 0.01
    assert np.mean(ours**2) < min(2 / m, np.mean(peer**2))


@pytest.mark.any_isa
def test_memory_does_not_grow_as_columns_times_outputs():
    X = words(100, 2**20)
    tracemalloc.start()
    OrthogonalRandomProjection(2048).fit_transform(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 100 * 2**20


def test_nan_and_sizes_that_do_not_fit_are_refused():
    projection = fit(X := words(5, 100), 16)
    X.data[7] = np.nan
    for form in X, X.toarray():
        with pytest.raises(ValueError, match="NaN"):
            projection.transform(form)
    with pytest.raises(ValueError, match="from 8 to half of the 100 columns, got 51"):
        fit(words(5, 100), 51)
