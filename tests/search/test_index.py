import copy
import pickle
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

import orthogon
from orthogon import VectorIndex, VectorQuantizer

WORST = np.finfo(np.float32).max
X = np.random.default_rng(0).standard_normal((300, 48), np.float32)
FITTED = VectorQuantizer(bits=4, random_state=0).fit(X)


@pytest.fixture
def index():
    made = VectorIndex(FITTED)
    made.add(X)
    return made


def assert_same(one, other, Q=X[:5], k=400):
    assert len(one) == len(other)
    for ours, theirs in zip(
        *(own.search(Q, k, n_probes="all") for own in (one, other)), strict=True
    ):
        assert_array_equal(ours, theirs)


@pytest.mark.parametrize(("metric", "worst"), [("cosine", -WORST), ("l2", WORST)])
def test_missing_results_are_marked_as_in_faiss(metric, worst):
    index = VectorIndex(VectorQuantizer(metric=metric))
    for count in 0, 2:
        index.add(X[:count])
        for rerank in None, X:
            scores, ids = index.search(X[:3], 4, rerank=rerank)
            assert (scores.dtype, ids.dtype, ids.shape) == (np.float32, np.int64, (3, 4))
            assert_array_equal(ids == -1, np.tile(np.arange(4) >= count, (3, 1)))
            assert_array_equal(scores == worst, ids == -1)
    assert index.remove([0, 1]) == 2
    assert_array_equal(index.search(X[:1], 2, rerank=X)[1], [[-1, -1]])
    assert index.search(X[:0], 2)[1].shape == (0, 2)


def test_ids_take_all_64_bits_and_are_never_handed_out_twice():
    index, ids = VectorIndex(FITTED), [2**63 - 4, -(2**63), 2**53 + 1]
    index.add(X[:3], ids)
    assert index.remove({ids[0], 77}) == 1
    index.add(X[3:6])
    assert index.search(X[1:6], 1)[1][:, 0].tolist() == [*ids[1:], 2**63 - 3, 2**63 - 2, 2**63 - 1]
    with pytest.raises(ValueError, match="No 64-bit ids are left"):
        index.add(X[:1])


@given(st.lists(st.tuples(st.booleans(), st.sets(st.integers(0, 299), max_size=150)), max_size=6))
def test_after_any_changes_it_holds_what_a_set_would(steps):
    index, held = VectorIndex(FITTED), set()
    for adds, ids in steps:
        if adds:
            index.add(X[new := sorted(ids - held)], new)
        else:
            assert index.remove(ids) == len(ids & held)
        held = held | ids if adds else held - ids
    fresh = VectorIndex(FITTED)
    fresh.add(X[sorted(held)], sorted(held))
    assert_same(index, fresh)


def test_changes_reach_across_lists():
    many = np.random.default_rng(1).standard_normal((140_000, 8), np.float32)
    quantizer = VectorQuantizer(bits=8, metric="l2", random_state=0).fit(many)
    index, fresh = VectorIndex(quantizer), VectorIndex(quantizer)
    for part in np.split(many, [10, 65_535, 65_537, 131_072]):
        index.add(part)
    assert index.remove(np.arange(0, 140_000, 2)) == 70_000
    index.add(many[:2:2], [0])
    fresh.add(many[kept := np.r_[0, 1:140_000:2]], kept)
    assert_same(index, fresh, many[::5001], 5)
    assert_same(pickle.loads(pickle.dumps(index)), fresh, many[::5001], 5)


@pytest.mark.parametrize("allowed", [[], [299], [5, 5, 1000, -1], range(0, 300, 7), {64, 200}])
def test_a_filter_gives_the_best_of_its_own(allowed, index):
    ids = index.search(X[:9], 300)[1]
    expected = [([i for i in row if i in allowed] + [-1] * 5)[:5] for row in ids]
    assert_array_equal(index.search(X[:9], 5, allowed=allowed)[1], expected)


def spoiled(value, row=299):
    rows = X.copy()
    rows[row] = value
    return rows


BAD_CALLS = {
    "Row 90299 of X contains NaN": lambda index: index.add(
        np.vstack([np.tile(X, (300, 1)), spoiled(np.nan)])
    ),
    "Row 299 of Q contains infinity": lambda index: index.search(spoiled(np.inf)),
    "47 features": lambda index: index.add(X[:, 1:]),
    "expecting 48": lambda index: index.search(X[:, 1:]),
    "dim 3": lambda index: index.search(X[None]),
    "Row 299 of X is zero": lambda index: index.add(spoiled(0)),
    "Row 7 of Q is zero": lambda index: index.search(spoiled(0, 7)),
    "id 7 is already in the index, and row 1 ": lambda index: index.add(X[:2], [500, 7]),
    "id 500 is given twice, in rows 0 and 1": lambda index: index.add(X[:2], [500, 500]),
    "cannot be -1": lambda index: index.add(X[:1], [-1]),
    "1 ids for 2 vectors": lambda index: index.add(X[:2], [500]),
    "2 ids for 1 vectors": lambda index: index.add(X[:1], [500, 501]),
    f"got {2**63}": lambda index: index.add(X[:2], [-5, 2**63]),
    "got 500.5 in row 0": lambda index: index.add(X[:1], [500.5]),
    "ids are integers, so ids must be too; got 'a'": lambda index: index.remove(["a"]),
    "id 3 is given twice": lambda index: index.upsert(X[:2], [3, 3]),
    "Row 1 of X contains NaN": lambda index: index.upsert(spoiled(np.nan, 1)[:2], [3, 4]),
    "upsert needs ids": lambda index: index.upsert(X[:2], None),
    "n_probes must be from 1": lambda index: index.search(X, n_probes=0),
    "got 'most'": lambda index: index.search(X, n_probes="most"),
    "flatnonzero": lambda index: index.search(X, allowed=np.ones(300, bool)),
    "k must be from 1": lambda index: index.search(X, 0),
    "k must be an integer": lambda index: index.search(X, 2.5),
    "fewer queries": lambda index: index.search(X, 2**24),
    "n_candidates must be from 10": lambda index: index.search(X, rerank=X, n_candidates=5),
    "no use without": lambda index: index.search(X, n_candidates=50),
    "rerank has 10 rows": lambda index: index.search(X, rerank=X[:10]),
    "rows of 48 columns": lambda index: index.search(X, rerank=X.T),
    "the id 299 contains NaN": lambda index: index.search(X, rerank=spoiled(np.nan)),
}


@pytest.mark.parametrize("message", BAD_CALLS)
def test_a_bad_call_is_explained_and_changes_nothing(message, index):
    before = copy.deepcopy(index)
    with pytest.raises((TypeError, ValueError), match=message):
        BAD_CALLS[message](index)
    for one in index, before:
        one.add(-X[:2])
    assert_same(index, before)


def test_a_score_past_float32_is_refused():
    index = VectorIndex(VectorQuantizer(metric="l2"))
    index.add(X * 1e25)
    with pytest.raises(ValueError, match="past the range of float32"):
        index.search(X * 1e25)


def test_the_first_good_add_fits_a_copy_of_the_quantiser_and_a_refit_changes_nothing():
    index = VectorIndex(given := VectorQuantizer(random_state=0))
    with pytest.raises(ValueError, match="ids for"):
        index.add(X[:, :9], [1])
    index.add(X)
    assert not hasattr(given, "code_size_")
    assert index.quantizer.code_size_ == 12
    before = copy.deepcopy(index)
    given.fit(X[:, :9])
    index.quantizer.fit(X[:, :9])
    assert_same(index, before)


def test_a_copy_goes_its_own_way(index):
    twin = copy.copy(index)
    twin.add(-X[:1])
    index.add(-X[1:2])
    assert twin.search(-X[:1], 1)[1] == index.search(-X[1:2], 1)[1] == 300


def test_searches_see_whole_changes_while_threads_add_and_remove(index):
    done = threading.Event()

    def change(first):
        for start in range(first, first + 3000, 100):
            index.add(X[:100] + 1e-3, range(start, start + 100))
            if start % 200:
                assert index.remove(range(start - 100, start)) == 100

    def watch():
        while True:
            finished, ids = done.is_set(), index.search(X[200:202], 4000)[1]
            assert_array_equal(ids[:, 0], [200, 201])
            assert set(np.bincount(ids[0, ids[0] >= 0] // 100)) <= {0, 100}
            if finished:
                return

    with ThreadPoolExecutor(5) as pool:
        watchers = [pool.submit(watch) for _ in range(3)]
        try:
            list(pool.map(change, [1000, 5000]))
        finally:
            done.set()
        for watcher in watchers:
            watcher.result()
    assert len(index) == 3300


@pytest.mark.any_isa
@pytest.mark.processes
def test_a_saved_index_gives_the_same_ids_in_a_new_process(index, tmp_path):
    index.remove(range(0, 300, 3))
    orthogon.save(index, tmp_path / "index.npz")
    np.save(tmp_path / "q.npy", X)
    code = "import numpy, orthogon; index = orthogon.load('index.npz'); "
    code += "print(index.search(numpy.load('q.npy'))[1].tolist())"
    printed = subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, text=True)
    assert printed.strip() == str(index.search(X)[1].tolist())


def test_a_file_holds_a_code_and_an_id_for_each_vector(tmp_path):
    index, sizes = VectorIndex(VectorQuantizer(bits=2.1).fit(X)), []
    for _ in range(3):
        orthogon.save(index, tmp_path / "index.npz")
        sizes.append((tmp_path / "index.npz").stat().st_size)
        (index := orthogon.load(tmp_path / "index.npz")).add(X)
    assert sizes[2] - sizes[1] == pytest.approx(300 * (13 + 8), abs=64)  # an array is aligned
