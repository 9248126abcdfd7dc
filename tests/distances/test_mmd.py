import tracemalloc
from itertools import combinations

import numpy as np
import pytest
import scipy.stats
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import pdist
from sklearn.metrics.pairwise import rbf_kernel

from orthogon import RBFSampler, mmd, mmd_test
from orthogon.distances import _kernel_sums, _pooled

pytestmark = pytest.mark.any_isa

MODES = pytest.mark.parametrize("n_components", [None, 256])


def clouds(n, m, d, seed=0, shift=0.5):
    rng = np.random.default_rng(seed)
    return rng.standard_normal((n, d)), rng.standard_normal((m, d)) + shift


def from_gram(K, n, unbiased=True):
    def mean(block):
        return block[~np.eye(len(block), dtype=bool)].mean() if unbiased else block.mean()

    return mean(K[:n, :n]) + mean(K[n:, n:]) - 2 * K[:n, n:].mean()


@pytest.fixture
def small_chunks(monkeypatch):
    monkeypatch.setattr(_pooled, "_PERMUTED_ROWS", 3)
    monkeypatch.setattr(_kernel_sums, "_CACHED", 1000)


def test_the_unbiased_value_is_not_clipped():
    assert mmd([0, 1], [0, 1], gamma=1, n_components=None) == pytest.approx(np.exp(-1) - 1)
    assert mmd([0, 1], [0, 1], gamma=1, random_state=0) == pytest.approx(np.exp(-1) - 1, abs=0.01)
    assert mmd([0, 1], [0, 1], gamma=1, unbiased=False) == pytest.approx(0, abs=1e-15)


@given(st.integers(2, 40), st.integers(2, 40), st.integers(1, 4), st.booleans(), st.integers(1, 9))
def test_both_modes_agree_with_their_gram_matrices(n, m, d, unbiased, n_components):
    X, Y = clouds(n, m, d)
    settings = {"gamma": 0.3, "random_state": 1, "n_components": 2 * n_components}
    Z = RBFSampler(**settings).fit_transform(np.r_[X, Y])
    for mode, K in (
        (settings, Z @ Z.T),
        ({"n_components": None}, rbf_kernel(np.r_[X, Y], gamma=0.3)),
    ):
        arguments = settings | mode | {"unbiased": unbiased}
        expected = pytest.approx(from_gram(K, n, unbiased), abs=1e-12)
        assert mmd(X, Y, **arguments) == expected
        assert mmd_test(X, Y, n_permutations=2, **arguments).statistic == expected


@pytest.mark.parametrize("n_components", [None, 1, 33, 64])
def test_chunks_and_threads_change_nothing(n_components, set_threads, request):
    X, Y = clouds(130, 75, 3)
    settings = {"n_components": n_components, "random_state": 0}
    whole = mmd(X, Y, **settings)
    request.getfixturevalue("small_chunks")
    set_threads(1)
    alone = mmd(X, Y, **settings)
    set_threads(3)
    assert mmd(X, Y, **settings) == alone == pytest.approx(whole)
    assert mmd_test(X, Y, n_permutations=3, **settings).statistic == pytest.approx(whole)


def test_every_method_estimates_the_exact_value(any_method):
    X, Y = clouds(80, 60, 6)
    values = [mmd(X, Y, method=any_method, random_state=seed) for seed in range(10)]
    assert np.mean(values) == pytest.approx(mmd(X, Y, n_components=None), rel=0.06)


def test_the_bandwidth_is_from_both_samples():
    X, Y = clouds(30, 20, 3, shift=5)
    pooled = np.r_[X, Y]
    assert mmd_test(X, Y).gamma == pytest.approx(0.5 / np.median(pdist(pooled, "sqeuclidean")))
    assert mmd_test(X, Y, gamma="scale").gamma == pytest.approx(1 / (3 * pooled.var()))


@MODES
def test_mostly_duplicate_rows_get_a_finite_bandwidth(n_components):
    X, Y = np.zeros((100, 2)), np.zeros((100, 2))
    X[:10] = 3, 4
    result = mmd_test(X, Y, n_components=n_components, random_state=0)
    assert result.gamma == pytest.approx(1 / 50)
    assert 0 < result.pvalue < 0.02


@MODES
@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_ties_count_against_a_difference(n_components, dtype):
    constant = np.full((1100, 3), 0.1, dtype)
    assert mmd_test(constant, constant[:37], n_components=n_components).pvalue == 1
    # One odd row is on one side or the other, and either gives the same statistic.
    odd = constant[:50].copy()
    odd[0] = 7
    assert mmd_test(odd, constant[:50], n_components=n_components).pvalue == 1


@MODES
def test_a_pvalue_is_never_zero(n_components):
    result = mmd_test(*clouds(30, 30, 2, shift=9), n_permutations=99, n_components=n_components)
    assert result.pvalue == 0.01
    assert result.null_distribution.shape == (99,)


@MODES
def test_the_null_is_uniform_over_all_splits(n_components, small_chunks):
    X, Y = clouds(4, 3, 2)
    settings = {"gamma": 1, "n_components": n_components, "random_state": 0}
    pooled = np.r_[X, Y]
    splits = [np.isin(range(7), chosen) for chosen in combinations(range(7), 4)]
    values = np.array([mmd(pooled[split], pooled[~split], **settings) for split in splits])
    result = mmd_test(X, Y, n_permutations=7000, **settings)
    nearest = abs(result.null_distribution[:, None] - values).argmin(axis=1)
    assert_allclose(result.null_distribution, values[nearest], atol=1e-12)
    assert scipy.stats.chisquare(np.bincount(nearest, minlength=35)).pvalue > 0.001
    assert result.pvalue == pytest.approx(np.mean(values >= values[0]), abs=0.02)


def test_equal_random_keys_still_give_the_right_counts():
    class Coarse(np.random.RandomState):
        def randint(self, low, high, **keywords):
            return super().randint(low, 12, **keywords)

    counts = np.arange(600) % 6
    marked = _pooled._subsets(counts, 5, Coarse(0))
    assert_array_equal(marked.sum(axis=1), counts)
    assert_allclose(marked.mean(axis=0), 0.5, atol=0.06)


def test_the_rejection_rate_under_the_null_is_the_level():
    trials = [clouds(25, 15, 3, seed, shift=0) for seed in range(500)]
    settings = {"n_permutations": 99, "n_components": 32}
    p = np.array([mmd_test(*xy, **settings, random_state=i).pvalue for i, xy in enumerate(trials)])
    assert scipy.stats.binomtest((p <= 0.05).sum(), len(p), 0.05).pvalue > 0.01


@MODES
def test_rows_far_from_zero_keep_their_differences(n_components):
    X, Y = (np.round(Z * 4).astype("f4") for Z in clouds(50, 50, 3))
    settings = {"n_components": n_components, "random_state": 0}
    assert mmd(X + 1e7, Y + 1e7, **settings) == pytest.approx(mmd(X, Y, **settings), rel=1e-5)
    assert mmd((X + 99).astype("u1"), Y + 99, **settings) == pytest.approx(
        mmd(X, Y, **settings), rel=1e-5
    )


@pytest.mark.parametrize("call", [mmd, lambda *a, **k: mmd_test(*a, **k, n_permutations=99)])
def test_memory_does_not_grow_with_the_rows(call):
    def peak(n):
        X, Y = clouds(n, n, 8)
        tracemalloc.start()
        call(X, Y, gamma=1, n_components=64)
        size = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return size

    assert peak(100_000) < peak(20_000) + 4e6  # the features alone would take 100 MB


@pytest.mark.parametrize("call", [mmd, mmd_test])
@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"X": [[1, 2]]}, "at least 2 row"),
        ({"Y": [[0, 1], [np.nan, 1]]}, r"Y\[1, 0\] is nan"),
        ({"gamma": -1}, "gamma must be"),
        ({"n_components": 0}, "n_components must be from 1"),
        ({"n_components": None, "method": "exact"}, "method must be one of"),
        ({"unbiased": "no"}, "unbiased must be True or False"),
        ({"X": np.eye(2) * 1e200, "gamma": 1, "n_components": None}, "overflow float64"),
        ({"X": np.eye(2) * 1e308, "gamma": 1e9}, "overflow float64"),
    ],
)
def test_bad_input_is_refused(call, change, message):
    with pytest.raises((ValueError, TypeError), match=message):
        call(**{"X": np.eye(2), "Y": np.eye(2)} | change)


def test_too_many_permutations_are_refused():
    with pytest.raises(ValueError, match="n_permutations must be from 1"):
        mmd_test([0, 1], [0, 1], n_permutations=0)
    with pytest.raises(ValueError, match="Use fewer permutations"):
        mmd_test([0, 1], [0, 1], n_permutations=10**6, n_components=2048)


@pytest.mark.parametrize("dtype", [np.float32, np.float16])
def test_a_sample_is_not_told_from_its_copy_in_fewer_bits(dtype):
    prices = np.random.default_rng(0).choice([0.99] * 9 + [2.49], 300)
    assert mmd_test(prices, prices.astype(dtype), random_state=0).pvalue > 0.5
