"""However its rows arrive, an index finds about what it would had they come at once."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import load_digits

from orthogon import VectorIndex, VectorQuantizer

pytestmark = pytest.mark.any_isa

METRICS = ["cosine", "ip", "l2"]
DIGITS, LABELS = load_digits(return_X_y=True)


def n_held(index):
    return sum(len(rows) for rows, _ in index.__getstate__()["held"])


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_the_first_rows_are_searched_exactly(metric, dtype, new_index, exact):
    X = DIGITS[:300].astype(dtype) + np.random.default_rng(0).random((300, 64), dtype)
    index = new_index(metric, bits=0.5)
    for row in X:
        index.add(row)
    scores, ids = index.search(DIGITS[300:320], 5)
    truth = exact(metric, DIGITS[300:320], X)
    assert_array_equal(ids, np.argsort(-truth)[:, :5])
    assert_allclose(abs(scores), abs(np.take_along_axis(truth, ids, 1)), rtol=1e-6)
    assert index.quantizer.code_size_ == 4


@pytest.mark.parametrize(
    "order", [np.arange(1500), LABELS[:1500].argsort()], ids=["mixed", "sorted"]
)
@pytest.mark.parametrize("metric", ["cosine", "l2"])
def test_digits_one_at_a_time(order, metric, new_index, recall):
    X, Q = DIGITS[:1500], DIGITS[1500:]
    whole, grown = new_index(metric), new_index(metric)
    whole.add(X)
    for row in order:
        grown.add(X[row], row)
    assert n_held(grown) < 500
    expected = recall(metric, Q, X, whole.search(Q)[1])
    assert expected > 0.87
    assert recall(metric, Q, X, grown.search(Q)[1]) > expected - 0.02


@pytest.mark.parametrize(("metric", "n_rows"), [("cosine", 12_000), ("ip", 12_000), ("l2", 40_000)])
def test_topic_by_topic(metric, n_rows, topics, new_index, recall):
    X, topic = topics(n_rows)
    Q, _ = topics(300, seed=1)
    whole = new_index(metric, 3)
    whole.add(X)
    expected = recall(metric, Q, X, whole.search(Q)[1])
    for n_parts in 8, n_rows // 200:
        grown = new_index(metric, 3)
        for part in np.array_split(topic.argsort(kind="stable"), n_parts):
            grown.add(X[part], part)
        assert recall(metric, Q, X, grown.search(Q)[1]) > expected - 0.02
        assert n_held(grown) < 4096


def test_like_rows_need_few_fits_and_get_lists_of_the_right_size(cloud, new_index, recall):
    X, Q = cloud(80_000, 32), cloud(300, 32, seed=1)
    whole, grown = new_index(bits=4), new_index(bits=4)
    whole.add(X)
    for part in np.array_split(X, 400):
        grown.add(part)
    assert len(grown._contents.segments) <= 3
    assert 0.7 * whole.n_lists < grown.n_lists < 2 * whole.n_lists
    found = [recall("cosine", Q, X, index.search(Q)[1]) for index in (whole, grown)]
    assert found[1] > found[0] - 0.02


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("n_first", [2, 2000])
def test_nearly_equal_first_rows_spoil_nothing(metric, n_first, cloud, new_index, recall):
    X, Q = cloud(3000, 64), cloud(100, 64, seed=1)
    index = new_index(metric, 4)
    index.add(X[0] + 1e-6 * cloud(n_first, 64, seed=2), 10_000 + np.arange(n_first))
    index.add(X, np.arange(3000))
    assert recall(metric, Q, X, index.search(Q, allowed=range(3000))[1]) > 0.9
    assert n_held(index) <= 2


def filled(X, kind):
    X = X.copy()
    if kind == "one row":
        X[1234] = -999_999
    elif kind == "huge":
        X[1234] = 1e15
    elif kind == "some cells":
        X[::50, 3] = -999_999
    elif kind == "any cells":
        X[np.arange(0, len(X), 3), np.arange(0, len(X), 3) % 64] = -999_999
    else:
        X[::3] = -999_999
    return X


@pytest.mark.parametrize("kind", ["one row", "huge", "some cells", "any cells", "a third"])
@pytest.mark.parametrize("n_parts", [1, 30])
def test_fillers_do_not_hide_the_other_rows(kind, n_parts, cloud, new_index, recall):
    clean, Q = cloud(3000, 64), cloud(200, 64, seed=1)
    X = filled(clean, kind)
    index, control = new_index("l2"), new_index("l2")
    control.add(clean)
    for part in np.array_split(X, n_parts):
        index.add(part)
    expected = recall("l2", Q, clean, control.search(Q)[1])
    assert recall("l2", Q, X, index.search(Q)[1]) > expected - 0.03
    odd = np.flatnonzero((clean != X).any(axis=1))
    assert index.search(X[odd[-1]], 1)[1].item() in odd


@pytest.mark.parametrize("kind", ["one row", "some cells"])
def test_a_quantiser_is_fitted_without_its_fillers(kind, cloud):
    clean = cloud(3000, 64)
    X = filled(clean, kind)
    usual = (clean == X).all(axis=1)
    errors = []
    for rows in clean, X:
        quantizer = VectorQuantizer(metric="l2", random_state=0)
        rebuilt = quantizer.inverse_transform(quantizer.fit_transform(rows))
        errors.append(((rebuilt - rows)[usual] ** 2).mean())
    assert errors[1] < 1.1 * errors[0]


def test_a_second_index_does_not_inherit_the_first_ones_fit(cloud, recall):
    quantizer = VectorQuantizer(metric="l2", random_state=0)
    VectorIndex(quantizer).add(1000 + cloud(2000, 64)[:, ::-1])
    X, Q = cloud(2000, 64), cloud(100, 64, seed=1)
    second = VectorIndex(quantizer)
    second.add(X)
    assert recall("l2", Q, X, second.search(Q)[1]) > 0.7


def test_a_fitted_quantiser_is_used_as_given(cloud):
    quantizer = VectorQuantizer(metric="l2", random_state=0).fit(cloud(50, 32))
    index = VectorIndex(quantizer)
    index.add(X := 3 + cloud(5000, 32)[:, ::-1])
    index.add(X[0])
    assert n_held(index) == 0
    assert_array_equal(index.quantizer.transform(X), quantizer.transform(X))
    with pytest.raises(ValueError, match="Row 1 of X is over 8,192 times"):
        index.add([X[0], 1e9 * X[0]])


@pytest.mark.parametrize("scale", [1e-15, 1e15])
@pytest.mark.parametrize("metric", METRICS)
def test_the_unit_of_the_vectors_does_not_matter(scale, metric, topics, new_index):
    X, _ = topics(34_000, 16)
    found = []
    for factor in 1, scale:
        index = new_index(metric, 6)
        index.add(factor * X.astype(np.float64))
        found.append(index.search(factor * X[:100].astype(np.float64), 1)[1])
    assert np.mean(found[0] == found[1]) > 0.85


@pytest.mark.parametrize("metric", METRICS)
def test_an_index_of_one_vector_again_and_again(metric, new_index):
    index = new_index(metric)
    for count in 2000, 40_000, 300:
        index.add(np.tile(DIGITS[0], (count, 1)))
    index.add(100 * DIGITS[1], -5)
    assert index.search(100 * DIGITS[1], 1)[1] == -5
    assert len(np.unique(index.search(DIGITS[0], 50)[1])) == 50


def test_the_quantiser_of_held_rows_is_one_fit(cloud):
    index = VectorIndex(VectorQuantizer(bits=8, metric="l2"))
    index.add(X := cloud(100, 16))
    assert_allclose(index.quantizer.inverse_transform(index.quantizer.transform(X)), X, atol=0.1)


def test_fillers_whose_distances_overflow_do_not_stop_an_add(cloud, new_index):
    X = cloud(36_000, 16)
    X[::10] *= np.float32(1e30)
    index = new_index("l2", 8)
    index.add(X)
    assert_array_equal(index.search(X[1:10], 1)[1][:, 0], np.arange(1, 10))


@pytest.mark.parametrize("metric", ["cosine", "l2"])
@pytest.mark.parametrize("spread", [0.3, 0.02])
def test_a_tight_topic_in_small_batches(metric, spread, new_index, recall):
    rng = np.random.default_rng(0)
    topic = rng.standard_normal(64) + spread * rng.standard_normal((3100, 64))
    X = np.vstack([rng.standard_normal((5000, 64)), topic[100:]])
    index = new_index(metric)
    for part in np.split(X, range(5000, 8000, 200)):
        index.add(part)
    assert recall(metric, topic[:100], X, index.search(topic[:100])[1]) > 0.45


def test_held_rows_far_from_zero_keep_their_order_under_cosine(new_index):
    X = (3000 + np.random.default_rng(0).standard_normal((500, 64))).astype(np.float32)
    index = new_index()
    index.add(X)
    assert_array_equal(index.search(X, 1)[1][:, 0], np.arange(500))
