from functools import partial

import numpy as np
import pytest
import scipy.sparse
import scipy.stats
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from orthogon import GaussianEnsemble, Givens, Haar, HadamardChain, Kac
from orthogon.directions._tiling import tile_by_powers_of_two, tile_evenly


def unit_rows(ensemble):
    return ensemble.matrix() / ensemble._directions.lengths[:, None]


@pytest.mark.any_isa
@pytest.mark.parametrize("d", [1, 2, 3, 16, 63, 64, 65, 1000])
def test_kernel_estimates_are_unbiased(method, d):
    differences = np.array([np.eye(d)[0], np.eye(d)[-1], np.full(d, d**-0.5)])
    # 40,000 independent directions would give a standard error of 0.0022. The shapes give a
    # block that is cut short, and blocks that tile with some left over.
    for m in (max(d // 5, 50), max(2 * d + 5, 200)):
        total = 40_000 if d < 1000 or method == "iid" else 10_000 if m > d else 20_000
        ensembles = (
            GaussianEnsemble(d, m, method=method, random_state=s) for s in range(total // m)
        )
        estimates = np.mean(
            [np.cos(e.project(differences)).mean(axis=1) for e in ensembles], axis=0
        )
        assert_allclose(estimates, np.exp(-0.5), atol=0.01)


@pytest.mark.any_isa
@pytest.mark.parametrize(("d", "m"), [(1, 1), (1, 5), (3, 2), (3, 11)])
def test_each_direction_is_standard_normal(any_method, d, m):
    draws = np.array(
        [GaussianEnsemble(d, m, method=any_method, random_state=s).matrix() for s in range(300)]
    )
    for row in (0, -1):
        assert scipy.stats.kstest(draws[:, row, -1], "norm").pvalue > 1e-4
        assert (
            scipy.stats.kstest((draws[:, row] ** 2).sum(1), scipy.stats.chi2(d).cdf).pvalue > 1e-4
        )


@pytest.mark.parametrize(("d", "m"), [(1, 3), (5, 70), (50, 200), (100, 30), (300, 700), (1000, 9)])
def test_every_path_projects_as_the_matrix_does(method, d, m):
    ensemble = GaussianEnsemble(d, m, method=method, random_state=0)
    W = ensemble.matrix()
    assert W.shape == (m, d) == (ensemble.n_directions, ensemble.n_features)
    rng = np.random.default_rng(0)
    for rows, density in [(1, 1), (53, 1), (53, 0.01), (3, 0)]:
        X = rng.normal(size=(rows, d)) * (rng.random((rows, d)) < density)
        for dtype, tolerance in [(np.float32, 1e-5), (np.float64, 1e-13)]:
            for form in (
                np.array,
                np.asfortranarray,
                scipy.sparse.csr_array,
                scipy.sparse.csc_matrix,
            ):
                result = ensemble.project(form(X.astype(dtype)))
                assert result.dtype == dtype
                assert_allclose(result, X @ W.T, atol=tolerance * np.sqrt(d))


@pytest.mark.parametrize("method", ["hadamard", "kac", "haar", "multi_rademacher", "butterfly"])
@pytest.mark.parametrize(("d", "m"), [(70, 70), (70, 20), (70, 333), (5, 64)])
def test_blocks_are_orthogonal_and_complete(method, d, m):
    U = unit_rows(GaussianEnsemble(d, m, method=method, random_state=0))
    if m <= d:
        assert_allclose(U @ U.T, np.eye(m), atol=1e-13)
    else:  # each complete block adds the identity
        assert_allclose(U.T @ U, round(np.trace(U.T @ U) / d) * np.eye(d), atol=1e-12)


@pytest.mark.parametrize(("m", "cosine"), [(4, -1 / 9), (10, -1 / 9), (11, -1 / 10)])
def test_simplex_rows_are_equally_far_apart(m, cosine):
    U = unit_rows(GaussianEnsemble(10, m, method="simplex", random_state=0))
    assert_allclose(U @ U.T, cosine + (1 - cosine) * np.eye(m), atol=1e-13)


def test_lengths_fill_every_stratum_and_neighbours_share_a_block():
    W = GaussianEnsemble(8, 80, method="haar", random_state=0).matrix()
    strata = (scipy.stats.chi(8).cdf(np.linalg.norm(W, axis=1)) * 80).astype(int)
    assert sorted(strata) == list(range(80))
    assert_array_equal(np.ptp(strata.reshape(10, 8), axis=1), 7)


@given(
    st.sampled_from([tile_evenly, tile_by_powers_of_two]), st.integers(1, 9999), st.integers(1, 999)
)
def test_no_block_is_cut_short_while_one_could_be_filled(tile, m, narrowest):
    runs = tile(m, narrowest)
    assert sum(run.n_blocks * run.rows for run in runs) == m
    assert all(run.width >= narrowest and run.n_blocks > 0 for run in runs)
    assert m < narrowest or all(run.rows == run.width for run in runs)


@pytest.mark.parametrize(
    ("d", "m", "chosen"),
    [
        (2, 1024, "haar"),
        (32, 1024, "haar"),
        (33, 1024, "hadamard"),
        (50, 50, "haar"),
        (784, 50, "hadamard"),
    ],
)
def test_auto_is_haar_for_few_columns_and_chains_above(d, m, chosen):
    auto = GaussianEnsemble(d, m, random_state=0)
    assert auto.method_ == chosen
    assert_array_equal(
        auto.matrix(), GaussianEnsemble(d, m, method=chosen, random_state=0).matrix()
    )


@pytest.mark.parametrize(("name", "factory"), [("kac", partial(Kac)), ("hadamard", HadamardChain)])
def test_a_class_gives_what_its_name_gives(name, factory):
    by_name, by_class = (GaussianEnsemble(9, 40, method=m, random_state=0) for m in (name, factory))
    assert_array_equal(by_name.matrix(), by_class.matrix())


def test_any_callable_that_returns_a_transform_is_a_method():
    def factory(dim, random_state):
        return Haar(dim, random_state=random_state) @ Kac(dim, n_steps=5, random_state=random_state)

    ensemble = GaussianEnsemble(800, 800, method=factory, random_state=0)
    X = np.random.default_rng(0).normal(size=(60, 800))
    assert_allclose(ensemble.project(X), X @ ensemble.matrix().T, atol=1e-11)


def test_other_shapes_and_dtypes():
    ensemble = GaussianEnsemble(4, 6, random_state=0)
    W, X = ensemble.matrix(), np.arange(400_000).reshape(-1, 2, 4) % 7
    assert_allclose(ensemble.project(X), X @ W.T, atol=1e-13)
    assert_allclose(ensemble.project([1, 2, 3, 4]), W @ [1, 2, 3, 4])
    half = ensemble.project(X.astype(np.float16))
    assert half.dtype == np.float16
    assert_allclose(half, X @ W.T, rtol=1e-3, atol=1e-5)
    assert ensemble.project(np.empty((0, 4))).shape == (0, 6)
    assert np.isnan(ensemble.project([np.nan, 0, 0, 0])).all()


@pytest.mark.parametrize("index_dtype", [np.int32, np.int64])
@pytest.mark.parametrize("m", [8, 4096])
def test_sparse_rows_may_be_unsorted_and_repeat_columns_but_not_stray(index_dtype, m):
    ensemble = GaussianEnsemble(256, m, random_state=0)
    columns = np.array([5, 2, 5] * 30, index_dtype)
    X = scipy.sparse.csr_array((np.ones(90), columns, np.array([0, 90], index_dtype)), (1, 256))
    assert_allclose(ensemble.project(X), X.toarray() @ ensemble.matrix().T, atol=1e-11)
    for stray in (256, -1):
        X.indices[0] = stray
        with pytest.raises(ValueError, match="column index outside"):
            ensemble.project(X)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: GaussianEnsemble(0, 4), ValueError, "n_features must be from 1"),
        (lambda: GaussianEnsemble(4, 2**30), ValueError, "n_directions must be from 1"),
        (lambda: GaussianEnsemble(4, 4, method="sobol"), ValueError, "'iid'.* got 'sobol'"),
        (lambda: GaussianEnsemble(2**20, 2**20, method="iid"), ValueError, 'method="hadamard"'),
        (
            lambda: GaussianEnsemble(4, 4, method=lambda dim, random_state: Givens(2, [], [])),
            ValueError,
            "Transform of the dim that it is given, 64",
        ),
        (
            lambda: GaussianEnsemble(4, 4).project(np.ones((2, 5))),
            ValueError,
            "must have 4 columns",
        ),
        (lambda: GaussianEnsemble(4, 4).project(np.ones(4, complex)), TypeError, "complex128"),
    ],
)
def test_bad_input_is_named(call, error, message):
    with pytest.raises(error, match=message):
        call()
