"""A seed gives the same transform in every release. The values in golden.json never change."""

import json
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import orthogon
from orthogon import HadamardChain, RBFSampler

GOLDEN = json.loads((Path(__file__).parent / "golden.json").read_text())


def fingerprint(name, arguments, keywords, dtype=np.float64):
    """Four mixtures of all the outputs for one fixed input."""
    x = np.sin(np.arange(1, arguments[0] + 1)).astype(dtype)
    kind = getattr(orthogon, name)
    if issubclass(kind, orthogon.Transform):
        y = kind(*arguments, **keywords).apply(x)
    elif name == "GaussianEnsemble":
        y = kind(*arguments, **keywords).project(x)
    else:
        y = kind(**keywords).fit_transform(x[None] / (3 if name == "SoftmaxSampler" else 1))[0]
    y = y.astype(float)
    return np.cos(np.outer([1, 2, 3, 4], np.arange(len(y)))) @ y / np.linalg.norm(y)


@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float64, 1e-11), (np.float32, 2e-5)])
@pytest.mark.parametrize("case", GOLDEN, ids=lambda case: str(case[:3]))
def test_golden_vectors(case, dtype, tolerance):
    *call, expected = case
    assert_allclose(fingerprint(*call, dtype), expected, atol=tolerance, rtol=0)


def test_distances_and_strategies_keep_their_draws():
    X, Y = np.sin(np.arange(2100.0) ** 2).reshape(2, 15, 70)
    seeded = {"random_state": 7}
    values = [
        orthogon.sliced_wasserstein(X, Y, method="hadamard", **seeded),
        orthogon.sliced_wasserstein(X, Y, method="haar", **seeded),
        orthogon.sliced_wasserstein(X, Y, method="iid", **seeded),
        orthogon.mmd_test(X, Y, n_components=None, **seeded).null_distribution[5],
        orthogon.EvolutionStrategy(X[0], sigma=0.1, method="hadamard", **seeded).ask()[3, 4],
    ]
    assert_allclose(
        values,
        [0.38078871285, 0.37972115305, 0.37660940605, 0.00038541885256, -0.36893707037],
        rtol=1e-9,
    )


def test_an_int_leaves_the_global_state_alone(method):
    before = np.random.get_state()
    RBFSampler(gamma="median", method=method, random_state=0).fit(np.arange(2000.0)[:, None])
    np.testing.assert_equal(np.random.get_state(), before)


@pytest.mark.parametrize("make", [np.random.default_rng, np.random.RandomState, np.random.seed])
def test_a_generator_or_the_global_state_advances_and_can_be_replayed(make):
    def draw_two():
        source = make(5)
        return [HadamardChain(64, random_state=source).matrix() for _ in range(2)]

    first, second = draw_two()
    assert not np.array_equal(first, second)
    assert_array_equal(draw_two(), [first, second])


def test_other_seeds_are_refused():
    with pytest.raises(TypeError, match=r"random_state must be .* got 0\.5"):
        HadamardChain(4, random_state=0.5)
