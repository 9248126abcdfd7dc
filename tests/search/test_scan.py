"""With a fitted quantiser, a scan gives the best of the vectors that `inverse_transform` gives."""

import numpy as np
import pytest
import threadpoolctl
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from orthogon import VectorIndex, VectorQuantizer

METRICS = ["cosine", "ip", "l2"]


def build(X, metric, bits=2):
    index = VectorIndex(VectorQuantizer(bits=bits, metric=metric, random_state=0).fit(X))
    index.add(X)
    return index


def corrected(squares, Q, codes, codec):
    """For squared distances from decoded vectors, by the rule in native/core/search/queries.cpp."""
    error = codec.distortion * ((Q - codec.centre) ** 2).sum(axis=1, keepdims=True)
    if codec.error_bits:
        count = 2**codec.error_bits
        fields = codes[:, :4].copy().view("<u4")[:, 0] >> codec.scale_bits + (codec.metric != "l2")
        own = error * 2 ** (4 * (fields % count + 1) / count - 1.5) + 1e-300
        error = own + (error - own) * np.clip((squares / own - 1) / 2, 0, 1)
    return np.minimum((squares - error) / (1 - 1 / codec.reach), squares).clip(0)


def check(index, X, Q, k, exact):
    quantizer = index.quantizer
    codec = quantizer._codec
    codes = quantizer.transform(X)
    rebuilt = quantizer.inverse_transform(codes).astype(np.float64)
    if quantizer.metric == "cosine":
        unit = Q / np.linalg.norm(Q.astype(np.float64), axis=1, keepdims=True)
        merits = exact("ip", unit, rebuilt)
        expected = (1 - corrected(2 - 2 * merits, unit, codes, codec) / 2).clip(-1)
        bound = np.full(merits.shape, 1e-5)
    elif quantizer.metric == "ip":
        rebuilt = codec.centre + (rebuilt - codec.centre) / (1 - codec.distortion / 2)
        expected = merits = exact("ip", Q, rebuilt)
        bound = 1e-5 * np.outer(*(np.linalg.norm(A, axis=1) for A in (Q, rebuilt)))
    else:
        merits = exact("l2", Q, rebuilt)
        own, other = (((A - codec.centre) ** 2).sum(axis=1) for A in (Q, rebuilt))
        # The length in a code has 11 bits after its first, less those that give the code's error.
        bound = 3e-4 * 2 ** (codec.error_bits + 0.2) * other + 1e-5 * own[:, None]
        expected = -corrected(-merits, Q, codes, codec)
    scores, ids = index.search(Q, k, n_probes="all")
    found = -scores if quantizer.metric == "l2" else scores
    assert (np.diff(found) <= 0).all()
    assert (np.diff(np.sort(ids)) > 0).all()
    rows = np.arange(len(Q))[:, None]
    assert (abs(found - expected[rows, ids]) <= 6 * bound[rows, ids]).all()  # by the rule's slope
    worst = (merits + bound)[rows, ids].min(axis=1, keepdims=True)
    merits[rows, ids] = -np.inf
    assert (merits <= worst + bound).all()


@given(
    d=st.integers(2, 150),
    n=st.integers(30, 400),
    n_queries=st.integers(1, 14),
    k=st.integers(1, 30),
    bits=st.sampled_from([0.25, 1, 1.5, 2, 3, 4, 5, 6, 7, 8]),
    decay=st.sampled_from([0, 1, 3]),
    metric=st.sampled_from(METRICS),
)
def test_any_shape(d, n, n_queries, k, bits, decay, metric, cloud, exact):
    X = cloud(n, d, decay) + np.float32(0.05)
    check(build(X, metric, bits), X, cloud(n_queries, d, decay, seed=1), k, exact)


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize(("bits", "decay"), [(1, 0), (2, 1), (4, 2), (6, 0), (8, 1)])
def test_close_neighbours_of_uneven_lengths(metric, bits, decay, cloud, exact):
    lengths = np.random.default_rng(0).lognormal(0, 0.5, (20, 1)).astype("f")
    X = (lengths * cloud(20, 200, decay, seed=1)).repeat(150, axis=0) + cloud(3000, 200, decay) / 4
    index = build(X, metric, bits)
    check(index, X, X[::23], 10, exact)
    check(index, X, X[:1], 10, exact)


@pytest.mark.parametrize("metric", METRICS)
def test_rows_and_queries_unlike_the_sample(metric, cloud, exact):
    index = VectorIndex(VectorQuantizer(metric=metric, random_state=0).fit(cloud(2000, 100, 3)))
    index.add(X := cloud(2000, 100, 3, seed=1)[:, ::-1] + np.float32(0.1))
    check(index, X, np.vstack([X[:20], 100 * np.eye(20, 100), 1e-3 * X[:20]]), 10, exact)


@pytest.mark.parametrize("metric", METRICS)
def test_threads_and_batches_change_nothing(metric, cloud, exact):
    index, Q = build(X := cloud(30_000, 32), metric, 3), cloud(130, 32, seed=1)
    check(index, X, Q[:20], 10, exact)
    with threadpoolctl.threadpool_limits(1, "orthogon"):
        together = index.search(Q)
    with threadpoolctl.threadpool_limits(5, "orthogon"):
        assert_array_equal(index.search(Q), together)
        assert_array_equal(index.search(Q[-1:]), [part[-1:] for part in together])


@pytest.mark.parametrize("metric", METRICS)
def test_duplicates_come_in_the_order_they_were_added(metric, cloud):
    X = cloud(3, 64)
    index = build(np.tile(X, (3000, 1)), metric, 4)
    first = {"ip": (X @ X[1]).argmax()}.get(metric, 1)
    assert_array_equal(index.search(X[1:2], 20)[1][0], first + 3 * np.arange(20))


@pytest.mark.parametrize("metric", ["ip", "l2"])
def test_zero_vectors_work_without_a_cosine(metric, cloud, exact):
    X = cloud(200, 32)
    X[5] = 0
    check(build(X, metric), X, X[4:7], 10, exact)
    assert_array_equal(build(0 * X, metric).search(0 * X[:1], 3), [[[0, 0, 0]], [[0, 1, 2]]])


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("offset", [0, 1, 100])
def test_it_finds_true_neighbours_wherever_the_rows_lie(metric, offset, cloud, recall):
    X, Q = cloud(3000, 128) + np.float32(offset), cloud(100, 128, seed=1) + np.float32(offset)
    index = build(X, metric)
    assert recall(metric, Q, X, index.search(Q)[1]) > 0.8
    assert recall(metric, Q, X, index.search(Q, rerank=X)[1]) > 0.995


@pytest.mark.parametrize("metric", METRICS)
def test_lists_change_no_code_of_a_fitted_quantiser(metric, cloud, exact):
    X = cloud(36_000, 24) + np.float32(0.05)
    index = VectorIndex(VectorQuantizer(bits=3, metric=metric, random_state=0).fit(X))
    for part in np.split(X, [30_000, 35_000]):
        index.add(part)
    assert index.n_lists > 100
    Q = cloud(20, 24, seed=1)
    flat = VectorIndex(index.quantizer)
    flat.add(X[:30_000])
    check(flat, X[:30_000], Q, 10, exact)
    scores, ids = index.search(Q, allowed=range(30_000))
    assert (ids == flat.search(Q)[1]).mean() > 0.98  # but for near ties
    np.testing.assert_allclose(scores, flat.search(Q)[0], atol=1e-3)


@pytest.mark.parametrize("metric", METRICS)
def test_queries_too_wide_for_a_matrix(metric, exact):
    X = np.random.default_rng(0).standard_normal((60, 4100), np.float32) + 1
    check(build(X, metric), X, X[:5] + X[5:10], 4, exact)
