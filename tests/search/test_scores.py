"""Scores estimate the true ones without running low."""

import numpy as np
import pytest

pytestmark = pytest.mark.any_isa


def unit(X):
    return X / np.linalg.norm(X, axis=1, keepdims=True)


@pytest.fixture(params=["flat", "decaying", "in lists"])
def rows(request, cloud):
    n_rows = 34_000 if request.param == "in lists" else 3000
    return unit(cloud(n_rows, 128, 0 if request.param == "flat" else 1) + np.float32(0.02))


@pytest.mark.parametrize("bits", [1, 2, 4])
def test_a_vector_scores_one_against_itself(rows, bits, new_index):
    index = new_index("cosine", bits)
    index.add(rows)
    scores, ids = index.search(rows[:300], 1)
    assert (ids[:, 0] == np.arange(300)).all()
    assert scores.max() <= 1
    assert scores.min() > 0.999


@pytest.mark.parametrize("metric", ["cosine", "ip", "l2"])
def test_a_threshold_keeps_the_pairs_that_pass_it(rows, metric, new_index, cloud):
    index = new_index(metric)
    index.add(rows)
    X = rows[:400]
    other = rows[400:800] - X * np.vecdot(X, rows[400:800])[:, None]
    cosines = np.linspace(0.8, 0.99, 400)
    Q = cosines[:, None] * X + np.sqrt(1 - cosines**2)[:, None] * unit(other)
    scores = np.array([index.search(q, 1, allowed=[i])[0].item() for i, q in enumerate(Q)])
    scores = 1 - scores / 2 if metric == "l2" else scores
    assert abs((scores - cosines).mean()) < 0.005
    assert (scores[cosines > 0.9] > 0.9).mean() > 0.9
    assert (scores[cosines < 0.9] < 0.9).mean() > 0.9


def test_a_pair_has_one_score_however_it_is_found(topics, new_index):
    X, _ = topics(34_000)
    index = new_index()
    index.add(X)
    scores, ids = index.search(X[:1] + 0.1, 20, n_probes=5)
    for score, own in zip(scores[0], ids[0], strict=True):
        assert index.search(X[:1] + 0.1, 1, allowed=[own])[0] == score
