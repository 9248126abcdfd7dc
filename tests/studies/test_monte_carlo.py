"""The errors that the Monte Carlo studies measure, against closed forms."""

import math

import numpy as np
import pytest
import scipy.stats
from scipy.spatial.distance import pdist
from sklearn.datasets import load_digits
from sklearn.metrics.pairwise import rbf_kernel

from orthogon import RBFSampler
from orthogon.studies import _estimators, _gain, _kernels, _mixing
from orthogon.studies._contenders import BASELINE, NYSTROEM, NYSTROEM_64
from orthogon.studies._data import Data

pytestmark = pytest.mark.any_isa

DIGITS = Data("digits", *load_digits(return_X_y=True))


def near(found, expected):
    """Check that the mean is within two margins, and that these would reveal a factor of 2."""
    mean, margin = found
    return abs(mean - expected) <= 2 * margin < expected / 2


def test_kernel_errors_have_the_variance_of_independent_features(monkeypatch):
    monkeypatch.setattr(_kernels, "methods_for", lambda d: ["iid"])
    result = _kernels.run("error", DIGITS, "wide", size=32, rows=100, seeds=150)["error"]
    K = rbf_kernel(DIGITS.sample(50), gamma=RBFSampler(gamma="median").fit(DIGITS.X).gamma_)
    assert near(result["iid"], np.mean((1 - K**2) ** 2) / 32)
    assert near(result[BASELINE], np.mean((1 - K**2) ** 2 / 2 + 0.5) / 32)


def test_the_speed_at_equal_error_is_that_of_the_first_size_to_reach_it():
    names, runs = (BASELINE, "auto", NYSTROEM, NYSTROEM_64), []
    for size, errors, seconds in [
        (128, (40, 11, 90, 12), (2, 0.1, 1, 2)),
        (256, (20, 9, 80, 11), (4, 0.2, 2, 4)),
        (512, (10, 2, 70, 10), (8, 0.4, 8, 16)),
    ]:
        for bandwidth in ("wide", "narrow"):
            shared = {"data": "x", "bandwidth": bandwidth, "size": size}
            error = {name: [e, e / 10] for name, e in zip(names, errors, strict=True)}
            times = {
                name: [s, s / 2 if name == "auto" else s]
                for name, s in zip(names, seconds, strict=True)
            }
            runs += [shared | {"part": "error", "error": error}]
            runs += [shared | {"part": "time", "seconds": times}]
    row = _kernels.report(runs).tables[0].rows[0]
    assert row == ["x", "wide", "512", "8,000", "5.00 ± 0.71", "256", "40×", "80×", "0.5×"]


def test_the_linear_kernels_errors_are_those_of_gaussian_and_of_haar_rows():
    d, square, product = 8, 1.3**2, (1.3 * math.cos(1)) ** 2
    independent, orthogonal = (_gain.run(d, m, 1024, 8)["error"] for m in ("iid", "haar"))
    assert near(independent["linear"], square + product)
    assert near(independent["collinear, step"], 1 / 4)
    assert near(orthogonal["x = 0, sign"], 1)
    # Independent χ² lengths would leave exactly this, and stratified ones leave about as much.
    left = 2 * (square + 2 * product) / (d + 2)
    assert 0.8 * left < orthogonal["linear"][0] < left


def test_the_supplements_cases_are_predicted_to_gain_nothing():
    assert all(abs(case.predicted(16)) < 1e-9 for case in _gain.NO_GAINS.values())
    assert all(case.predicted(16) > 1e-3 for case in _gain.GAINS.values())


def test_one_hadamard_round_leaves_only_the_lengths_random():
    d, chi = 64, scipy.stats.chi(64)
    mean, square = (chi.expect(lambda r, k=k: np.cos(r / d**0.5) ** k) for k in (1, 2))
    error = (mean - math.exp(-0.5)) ** 2 + (square - mean**2) / d
    found = _mixing.run("HadamardChain", d, 1, rows=1024, seeds=8)["error"]["one coordinate"]
    assert near(found, error * 2 * d / (1 - math.exp(-1)) ** 2)


def test_a_short_kac_walk_is_worse_than_independent_rows_and_a_long_one_better():
    short, long = (_mixing.run("Kac", 64, length, rows=2048, seeds=8) for length in (1, 4))
    assert short["error"]["one coordinate"][0] == pytest.approx(6.1, rel=0.1)
    assert near(long["error"]["one coordinate"], 0.1)
    assert long["zeros"][0] < 0.01 < 0.3 < short["zeros"][0]


@pytest.mark.parametrize("name", ["projection", "hashing", "ES gradient"])
def test_independent_directions_have_their_known_variance(name, monkeypatch):
    monkeypatch.setattr(_estimators, "methods_for", lambda d: ["iid"])
    rows = DIGITS.sample(400)
    shares = np.arccos(1 - pdist((rows - rows.mean(axis=0))[:100], "cosine")) / np.pi
    variance = {"projection": 2, "hashing": np.mean(shares * (1 - shares)), "ES gradient": 65}[name]
    assert near(_estimators.run(name, DIGITS, [16], 60)["error"]["iid"][0], variance / 16)


@pytest.mark.parametrize("name", ["MMD", "sliced Wasserstein"])
def test_the_distances_errors_fall_as_one_over_the_directions(name, monkeypatch):
    monkeypatch.setattr(_estimators, "methods_for", lambda d: ["iid"])
    few, many = _estimators.run(name, DIGITS, [16, 256], 60)["error"]["iid"]
    assert 8 < few[0] / many[0] < 32
