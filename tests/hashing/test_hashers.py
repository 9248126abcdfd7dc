import dask.array
import faiss
import numpy as np
import pytest
import scipy.sparse
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import orthogon
from orthogon import CrossPolytopeHasher, RandomFeatureRidge, SignHasher

BOTH = pytest.mark.parametrize("kind", [SignHasher, CrossPolytopeHasher])


def rows(n, d, dtype="f8"):
    return (np.random.default_rng(d).standard_normal((n, d)) + 0.5).astype(dtype)


def projections(hasher, X):
    return (X - hasher.mean_) @ hasher._map.directions.matrix().T


def check_signs(hasher, X, given=None):
    exact, codes = projections(hasher, X), hasher.transform(X if given is None else given)
    bits = np.unpackbits(codes, axis=1, bitorder="little")
    clear = abs(exact) > 1e-3
    assert codes.shape == (len(X), -(-hasher.n_bits // 8))
    assert_array_equal(bits[:, : hasher.n_bits][clear], (exact >= 0)[clear])
    assert not bits[:, hasher.n_bits :].any()


def check_vertices(hasher, X, given=None):
    exact = projections(hasher, X).reshape(len(X), hasher.n_hashes, -1)
    signed = np.concatenate([exact, -exact], axis=2)
    codes = hasher.transform(X if given is None else given)
    chosen = np.take_along_axis(signed, codes[..., None], axis=2)[..., 0]
    assert codes.dtype == np.int32
    assert_allclose(chosen, signed.max(axis=2), atol=1e-4)


@given(
    n=st.integers(1, 40),
    d=st.sampled_from([1, 2, 3, 7, 8, 9, 17, 50, 64, 65, 100, 400]),
    n_bits=st.integers(1, 900),
    dtype=st.sampled_from(["f2", "f4", "f8", "i4"]),
    method=st.sampled_from(["auto", "kac", "iid"]),
    center=st.booleans(),
    layout=st.sampled_from([np.array, np.asfortranarray, scipy.sparse.csr_array]),
)
def test_codes_agree_with_the_dense_matrix(n, d, n_bits, dtype, method, center, layout):
    X = rows(n, d, "f4" if dtype == "f2" and layout is scipy.sparse.csr_array else dtype)
    settings = {"method": method, "center": center, "random_state": 0}
    check_signs(SignHasher(n_bits=n_bits, **settings).fit(layout(X)), X, layout(X))
    hasher = CrossPolytopeHasher(n_hashes=1 + n_bits % 9, **settings).fit(layout(X))
    check_vertices(hasher, X, layout(X))
    assert_allclose(hasher.mean_, X.mean(axis=0, dtype=float) * center, atol=1e-12)


@pytest.mark.parametrize("d", [5, 64])
def test_every_method_works(any_method, d):
    X = rows(20, d, "f4")
    check_signs(SignHasher(n_bits=203, method=any_method).fit(X), X)
    check_vertices(CrossPolytopeHasher(method=any_method).fit(X), X)


@pytest.mark.any_isa
@pytest.mark.parametrize("d", [2, 70])
def test_a_bit_differs_with_probability_theta_over_pi(method, d):
    X = np.zeros((2, d))
    X[:, :2] = [1, 0], [np.cos(1), np.sin(1)]
    a, b = SignHasher(n_bits=20_000, method=method, random_state=0).fit_transform(X)
    assert np.bitwise_count(a ^ b).sum() / 20_000 == pytest.approx(1 / np.pi, abs=0.012)


def test_vertices_are_equally_likely_and_shared_by_near_rows():
    # In the plane a vertex owns a right angle, so rows θ apart share it with probability 1 − 2θ/π.
    X = [[1, 0], [np.cos(0.5), np.sin(0.5)]]
    a, b = CrossPolytopeHasher(n_hashes=10_000, random_state=0).fit_transform(X)
    assert_allclose(np.bincount(a) / len(a), [0.25] * 4, atol=0.015)
    assert np.mean(a == b) == pytest.approx(1 - 1 / np.pi, abs=0.015)


@pytest.mark.parametrize("d", [3, 100])
def test_zero_counts_as_positive_and_the_first_tie_wins(d):
    X = np.zeros((2, d)) * [[1], [-1]]
    assert (SignHasher().fit_transform(X) == 255).all()
    assert not CrossPolytopeHasher().fit_transform(X).any()


@pytest.mark.any_isa
def test_codes_go_straight_into_faiss():
    X = rows(200, 32, "f4")
    hasher = SignHasher(n_bits=64, random_state=0).fit(X)
    codes, exact = hasher.transform(X), projections(hasher, X).astype("f4")
    assert_array_equal(codes, faiss.IndexLSH(64, 64, False).sa_encode(exact))
    index = faiss.IndexBinaryFlat(64)
    index.add(codes)
    assert_array_equal(index.search(hasher.transform(X * 3), 1)[1][:, 0], np.arange(200))


@BOTH
def test_centring_ignores_a_shift_and_threads_change_nothing(kind, set_threads):
    X = rows(3000, 100)
    set_threads(1)
    expected = kind(center=True, random_state=0).fit_transform(X)
    set_threads(3)
    assert_array_equal(kind(center=True, random_state=0).fit_transform(X + 100), expected)


@BOTH
@pytest.mark.any_isa
def test_dask_rows_are_centred_on_their_whole_mean(kind):
    X = rows(12_000, 5)
    lazy = kind(center=True, random_state=0).fit_transform(dask.array.from_array(X, (5000, 3)))
    expected = kind(center=True, random_state=0).fit_transform(X)
    assert lazy.dtype == expected.dtype
    assert_array_equal(lazy.compute(), expected)


@BOTH
@pytest.mark.parametrize("d", [3, 40, 100])
@pytest.mark.parametrize("bad", [np.nan, np.inf])
def test_values_that_are_not_finite_are_refused(kind, d, bad):
    X = rows(5, d)
    hasher = kind().fit(X)
    X[3, -1] = bad
    for given_rows in (X, X.astype("f2"), scipy.sparse.csr_array(X)):
        with pytest.raises(ValueError, match=r"NaN|infinity"):
            hasher.transform(given_rows)


def test_bad_settings_are_refused():
    X = rows(5, 1000)
    with pytest.raises(ValueError, match="n_bits must be from 1"):
        SignHasher(n_bits=0).fit(X)
    with pytest.raises(TypeError, match="center must be True or False, got 'mean'"):
        SignHasher(center="mean").fit(X)
    with pytest.raises(ValueError, match="n_hashes times the columns"):
        CrossPolytopeHasher(n_hashes=10**6).fit(X)
    with pytest.raises(TypeError, match="SignHasher"):
        RandomFeatureRidge(features=SignHasher()).fit(X, X[:, 0])


@BOTH
def test_a_file_whose_mean_does_not_fit_is_refused(kind, tmp_path):
    hasher = kind(center=True).fit(rows(5, 4))
    hasher.mean_ = hasher.mean_[:3]
    orthogon.save(hasher, tmp_path / "h.npz")
    with pytest.raises(ValueError, match="damaged"):
        orthogon.load(tmp_path / "h.npz")
