"""Candidates are scored by the caller's own vectors, unless those are not the ones added."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

pytestmark = pytest.mark.any_isa

METRICS = ["cosine", "ip", "l2"]
X = np.random.default_rng(0).standard_normal((1200, 48), np.float32)


@pytest.mark.parametrize("metric", METRICS)
def test_exact_scores_from_a_memory_map(metric, exact, new_index, tmp_path):
    np.save(tmp_path / "x.npy", originals := X.astype(np.float16))
    index = new_index(metric, 1)
    index.add(originals[::-1], np.arange(len(X))[::-1])
    mapped, Q = np.load(tmp_path / "x.npy", mmap_mode="r"), X[:20] + 0.5
    scores, ids = index.search(Q, 7, rerank=mapped, n_candidates=len(X))
    truth = exact(metric, Q, originals)
    assert_array_equal(ids, np.argsort(-truth)[:, :7])
    assert_allclose(abs(scores), abs(np.take_along_axis(truth, ids, 1)), rtol=1e-5)


@pytest.mark.parametrize("ids", [10 * np.arange(len(X)) - 50, np.arange(len(X)).astype(str)])
def test_a_mapping_a_function_or_the_frame(ids, new_index, exact):
    frame = pd.DataFrame(X).assign(doc=ids)
    index = new_index(bits=4)
    index.add(frame, "doc")
    mapping = dict(zip(ids.tolist(), X, strict=True))
    expected = ids[np.argsort(-exact("cosine", X[:9], X))[:, :5]]
    for rerank in mapping, lambda asked: [mapping[own] for own in asked], frame[::-1]:
        assert index.search(X[:9], 5, rerank=rerank)[1].tolist() == expected.tolist()
    for rerank, message in [
        ({}, "has no vector for the id"),
        (frame[:10], "has no vector for the id"),
        (lambda asked: X[:3], r"the shape \(3, 48\)"),
        (lambda asked: [mapping[own] for own in asked[::-1]], "is not the one added"),
        (dict(zip(mapping, X[::-1], strict=True)), "is not the one added"),
    ]:
        with pytest.raises(ValueError, match=message):
            index.search(X[0], rerank=rerank)


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize(
    ("n_rows", "bits"), [(400, 2), (1200, 0.5), (1200, 2), (1200, 8), (34_000, 2)]
)
def test_originals_in_the_wrong_rows_are_refused_but_rounded_ones_are_not(
    metric, n_rows, bits, new_index
):
    V = 3 + np.random.default_rng(0).normal(size=(n_rows, 96))
    index = new_index(metric, bits)
    index.add(V[:-1], ids=np.arange(1, n_rows))
    rights = [np.roll(right, 1, axis=0) for right in (V, V.astype(np.float16), V.round(1))]
    for query in V[:20]:
        with pytest.raises(ValueError, match="is not the one added"):
            index.search(query, rerank=V)
        for right in rights:
            index.search(query, rerank=right)
            index.search(query, 1, rerank=right, n_candidates=3)
