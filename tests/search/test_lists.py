"""A search of some lists, against a scan of all; and the lists, as rows come and go."""

import copy
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import threadpoolctl
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from orthogon import VectorIndex, VectorQuantizer

METRICS = ["cosine", "ip", "l2"]


@pytest.fixture(scope="module", params=METRICS)
def built(request, topics, new_index):
    X, _ = topics(34_000)
    index = new_index(request.param, 4)
    index.add(X)
    return request.param, index, X, topics(200, seed=1)[0]


def overlap(found, wanted):
    return (wanted[:, :, None] == found[:, None]).any(axis=2).mean()


def test_scores_are_those_of_the_decoded_rows(built, exact):
    metric, index, X, Q = built
    scores, ids = index.search(Q, n_probes="all")
    true = abs(np.take_along_axis(exact(metric, Q, X), ids, 1))
    assert np.sqrt(np.mean((abs(scores) - true) ** 2)) < 0.04 * true.mean()


def test_the_default_is_near_a_full_scan_and_reads_few_lists(built, recall):
    metric, index, X, Q = built
    full = recall(metric, Q, X, index.search(Q, n_probes="all")[1])
    assert full > 0.88
    assert recall(metric, Q, X, index.search(Q)[1]) > full - 0.015
    assert 0 < index._contents.default_probes(10) < index.n_lists / 3
    assert overlap(index.search(Q, 100)[1], index.search(Q, 100, n_probes="all")[1]) > 0.98


def test_more_probes_find_more_and_the_sieve_loses_almost_nothing(built):
    _, index, _, Q = built
    wanted = index.search(Q, n_probes="all")[1]
    shares = [overlap(index.search(Q, n_probes=n)[1], wanted) for n in (1, 3, index.n_lists - 1)]
    assert shares[0] < shares[1] < shares[2]
    assert shares[2] > 0.995
    assert_array_equal(index.search(Q, n_probes=10**9)[1], wanted)


def test_threads_and_batches_change_nothing(built):
    _, index, _, Q = built
    for n_probes in 7, "all":
        with threadpoolctl.threadpool_limits(1, "orthogon"):
            together = index.search(Q, n_probes=n_probes)
        with threadpoolctl.threadpool_limits(5, "orthogon"):
            assert_array_equal(index.search(Q, n_probes=n_probes), together)
            assert_array_equal(
                index.search(Q[-1], n_probes=n_probes), [own[-1:] for own in together]
            )


def test_one_probe_gives_k_results(built):
    _, index, _, Q = built
    ids = index.search(Q[:5], 3000, n_probes=1)[1]
    assert ids.min() >= 0
    assert (np.diff(np.sort(ids)) > 0).all()


@pytest.mark.parametrize("count", [3, 10, 700, 20_000])
def test_a_filter_gives_its_best_wherever_they_lie(built, count):
    _, index, X, Q = built
    allowed = np.argsort(X @ Q[0])[:count]
    scores, ids = index.search(Q[:2], len(X))
    kept = np.isin(ids, allowed)
    found = index.search(Q[:2], allowed=allowed, n_probes=1)
    assert_array_equal(found[1][:, :count], ids[kept].reshape(2, -1)[:, :10])
    assert_allclose(found[0][:, :count], scores[kept].reshape(2, -1)[:, :10], rtol=1e-6)
    assert (found[1][:, count:] == -1).all()


@pytest.mark.any_isa
@pytest.mark.parametrize(("copies", "noise"), [(12, 0), (200, 0), (12, 1e-3)])
def test_repeated_rows_do_not_pass_for_easy_queries(copies, noise, cloud, new_index):
    X = cloud(48_000 // copies, 32).repeat(copies, axis=0)
    X += noise * cloud(len(X), 32, seed=2)
    index = new_index(bits=4)
    index.add(X)
    Q = cloud(400, 32, seed=1)
    wanted = index.search(Q, n_probes="all")[1]
    assert overlap(index.search(Q)[1] // copies, wanted // copies) > 0.98


@pytest.mark.any_isa
@pytest.mark.parametrize("metric", METRICS)
def test_the_default_holds_where_a_few_axes_have_most_of_the_variance(metric, cloud):
    X, Q = cloud(34_000, 96, 2.5) + np.float32(0.1), cloud(300, 96, 2.5, seed=1) + np.float32(0.1)
    index = VectorIndex(VectorQuantizer(bits=3, metric=metric, random_state=0).fit(X))
    index.add(X)
    assert overlap(index.search(Q)[1], index.search(Q, n_probes="all")[1]) > 0.98


@pytest.mark.any_isa
@pytest.mark.parametrize("apart", [10, 1000])
def test_tight_clusters_far_apart(apart, new_index, recall):
    rng = np.random.default_rng(0)
    rows = apart * rng.standard_normal((20, 32))[rng.integers(20, size=34_200)]
    rows += rng.standard_normal(rows.shape)
    index = new_index("l2", 6)
    index.add(rows[200:])
    assert recall("l2", rows[:200], rows[200:], index.search(rows[:200])[1]) > 0.85


@pytest.fixture(scope="module")
def large(topics, new_index):
    X, _ = topics(45_000, 24)
    index = new_index("l2", 6)
    index.add(X[:32_000])
    return index, X


STEPS = st.tuples(
    st.sampled_from(["upsert", "remove"]),
    st.integers(0, 44_000),
    st.sampled_from([1, 130, 5000, 20_000]),
)


@pytest.mark.any_isa
@settings(max_examples=12)
@given(st.lists(STEPS, min_size=1, max_size=5))
def test_after_any_changes_it_holds_what_a_dict_would(large, steps):
    index, X = large
    index = copy.copy(index)
    rows = np.where(np.arange(len(X)) < 32_000, np.arange(len(X)), -1)
    for turn, (verb, first, count) in enumerate(steps):
        ids = np.arange(first, min(first + count, len(X)))
        if verb == "remove":
            assert index.remove(ids) == (rows[ids] >= 0).sum()
            rows[ids] = -1
        else:
            rows[ids] = (ids + 1 + turn) % len(X)
            index.upsert(X[rows[ids]], ids)
    present = np.flatnonzero(rows >= 0)
    assert_array_equal(index.ids, present)
    assert [own in index for own in range(0, len(X), 97)] == (rows[::97] >= 0).tolist()
    some = present[:: 1 + len(present) // 200]
    assert (rows[index.search(X[rows[some]], 1)[1][:, 0]] == rows[some]).sum() >= 0.98 * len(some)


@pytest.mark.any_isa
def test_a_window_that_slides_over_drifting_rows_stays_small(cloud, new_index):
    index = new_index("l2", 4)
    drift = np.eye(16, dtype=np.float32)[0]
    sizes = []
    for turn in range(18):
        ids = [f"{turn}:{i}" for i in range(8000)]
        index.add(cloud(8000, 16, seed=turn) + turn * drift, ids)
        index.remove([f"{turn - 5}:{i}" for i in range(8000)])
        contents = index._contents
        anchors = sum(np.count_nonzero(s.partition.steps) for s in contents.segments if s.partition)
        sizes.append((index.n_lists, anchors, len(contents.names)))
    assert len(index) == 40_000
    assert (np.max(sizes[12:], axis=0) < 1.5 * np.max(sizes[5:9], axis=0)).all(), sizes


def test_searches_see_whole_upserts_while_lists_split(topics, new_index):
    X, _ = topics(70_000, 16)
    index = new_index("l2", 8)
    index.add(X[:31_000], np.arange(31_000).astype(str))
    moving = [f"moving {i}" for i in range(150)]
    places = np.array([6, -6], np.float32)[:, None, None] + X[:150] / 10
    index.add(places[0], moving)
    done = threading.Event()

    def change():
        for turn, start in enumerate(range(31_000, 70_000, 1000)):
            index.add(X[start : start + 1000], np.arange(start, start + 1000).astype(str))
            index.upsert(places[turn % 2], moving)

    def watch(options):
        n_searches = 0
        while not done.is_set():
            ids = index.search(places[:, 0], 150, **options)[1]
            counts = [sum(own in moving for own in row) for row in ids]
            assert sorted(counts) == ([150, 150] if "allowed" in options else [0, 150])
            assert all(own in index for own in ids[0, :3])
            assert index.search(X[7], 1)[1] == "7"
            n_searches += 1
        return n_searches

    with ThreadPoolExecutor(3) as pool:
        ways = {"n_probes": 40}, {"n_probes": "all"}, {"allowed": moving}
        watchers = [pool.submit(watch, options) for options in ways]
        try:
            change()
        finally:
            done.set()
        assert all(watcher.result() for watcher in watchers)
    assert len(index) == 70_150
    assert index.n_lists > 350


@pytest.mark.any_isa
@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize(("n_diffuse", "n_parts"), [(9000, 1), (3000, 30), (400, 0)])
def test_the_default_serves_rows_that_are_harder_than_most(metric, n_diffuse, n_parts, new_index):
    rng = np.random.default_rng(0)
    tight = rng.standard_normal((300, 48))[rng.integers(300, size=36_000)]
    tight += 0.4 * rng.standard_normal(tight.shape)
    diffuse, Q = np.split(rng.standard_normal((n_diffuse + 100, 48)), [n_diffuse])
    index = new_index(metric)
    for part in [tight, *np.split(diffuse, n_parts)] if n_parts else [np.vstack([tight, diffuse])]:
        index.add(part)
    assert overlap(index.search(Q)[1], index.search(Q, n_probes="all")[1]) > 0.85
