"""With many classes, a fit holds about one score for each row and class, and keeps to its time."""

import time
import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from orthogon import RandomFeatureClassifier, RBFSampler, TableClassifier
from orthogon._utils._runtime import core
from orthogon.boosting import _lookups, _metric, _rounds, _rows
from orthogon.data import _examples

pytestmark = pytest.mark.any_isa


def clusters(n_rows, n_classes):
    rng = np.random.default_rng(0)
    y = np.arange(n_rows) % n_classes
    return rng.normal(size=(n_classes, 6))[y] + rng.normal(size=(n_rows, 6)) / 9, y


def with_peak(call, *arguments):
    tracemalloc.start()
    try:
        return call(*arguments), tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def test_a_hundred_thousand_rows_of_a_thousand_classes(monkeypatch, set_threads):
    """With few steps, since each takes the same memory. The scores alone take 400 MB."""
    set_threads(4)
    monkeypatch.setattr(_metric, "_MOST_STEPS", 20)
    monkeypatch.setattr(_rounds, "_MOST_BLOCKS", 1)
    monkeypatch.setattr(_rounds, "_MOST_STEPS", 1)
    monkeypatch.setattr(_lookups, "_MOST_TRIALS", 1)
    X, y = clusters(100_000, 1000)
    model, peak = with_peak(TableClassifier(random_state=0).fit, X, y)
    assert peak < 650e6
    labels, peak = with_peak(model.predict, X)
    assert peak < 50e6
    assert np.mean(labels == y) > 0.5
    shares, peak = with_peak(model.predict_proba, X[:20_000])
    assert peak < shares.nbytes + 50e6
    assert_array_equal(shares.argmax(axis=1), labels[:20_000])


def test_ridge_holds_the_scores_of_a_few_rows():
    X, y = clusters(30_000, 1000)
    model = RandomFeatureClassifier(features=RBFSampler(n_components=32), random_state=0)
    assert with_peak(model.fit, X, y)[1] < 240e6
    labels, peak = with_peak(model.predict, X)
    assert peak < 100e6
    assert_array_equal(labels[-99:], model.decision_function(X[-99:]).argmax(axis=1))


def test_working_in_pieces_and_on_the_disk_gives_the_same_model(monkeypatch):
    monkeypatch.setattr(_examples, "SAMPLE_ROWS", 3000)
    rng = np.random.default_rng(0)
    code = rng.integers(200, size=(4000, 1))
    y = np.where(rng.random(4000) < 0.8, code[:, 0] % 3, 0)
    whole = TableClassifier(random_state=0).fit(code, y)
    assert len(whole._model.predictor.ensemble.members[0].views)
    monkeypatch.setattr(_rows, "_SCORES_IN_A_PIECE", 1000)
    monkeypatch.setattr(_lookups, "_MOST_HELD_TERMS", 0)
    monkeypatch.setattr(_examples, "_SCORES_IN_MEMORY", 0)
    pieces = TableClassifier(random_state=0).fit(code, y)
    assert_allclose(pieces.predict_proba(code), whole.predict_proba(code), atol=1e-3)


@pytest.mark.parametrize("limit", [10, 15, 40])
def test_a_time_limit_holds_where_one_pass_over_the_rows_is_slow(limit, monkeypatch, set_threads):
    """On a clock that only the kernels move: a gradient of all the rows takes four seconds."""
    set_threads(1)
    X, y = clusters(8000, 20)
    clock = [0.0]

    def timed(kernel, seconds):
        def call(points, *arguments):
            clock[0] += seconds * len(points) / len(X)
            kernel(points, *arguments)

        return call

    monkeypatch.setattr(core, "fourier_gradient", timed(core.fourier_gradient, 4))
    monkeypatch.setattr(core, "fourier_apply", timed(core.fourier_apply, 2))
    monkeypatch.setattr(time, "monotonic", lambda: clock[0])
    model = TableClassifier(time_limit=limit, random_state=0).fit(X + np.sin(X[::-1] * 99), y)
    assert limit / 2 < clock[0] <= 1.05 * limit
    assert model.validation_score_ > 0.5
