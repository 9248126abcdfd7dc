import numpy as np
import pytest
import scipy.stats
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from orthogon import Givens, HadamardChain, Kac


def test_sign_convention():
    cos, sin = np.cos(0.3), np.sin(0.3)
    assert_allclose(Givens(3, [(2, 0)], [0.3]).matrix(), [[cos, 0, sin], [0, 1, 0], [-sin, 0, cos]])


def test_signs_act_first_and_then_pairs_in_order():
    t = Givens(3, [(0, 1), (1, 2)], [np.pi / 2, np.pi / 2], signs=[-1, 1, 1])
    assert_allclose(t.apply([1, 0, 0]), [0, 0, -1], atol=1e-15)


@given(st.integers(2, 12), st.data())
def test_rotations_act_as_in_order_however_the_core_links_them(dim, data):
    pair = st.lists(st.integers(0, dim - 1), min_size=2, max_size=2, unique=True)
    pairs = data.draw(st.lists(pair, max_size=60))
    angles = np.arange(1.0, len(pairs) + 1)
    x = np.random.default_rng(0).standard_normal((40, dim))
    expected = x.copy()
    for columns, cos, sin in zip(pairs, np.cos(angles), np.sin(angles), strict=True):
        expected[:, columns] = expected[:, columns] @ [[cos, sin], [-sin, cos]]
    t = Givens(dim, pairs, angles)
    assert_allclose(t.apply(x), expected, atol=1e-13)
    assert_allclose(t.apply(x[0]), expected[0], atol=1e-13)


@pytest.mark.parametrize(("dim", "n_rows"), [(500, 1), (500, 40), (500, 300), (1100, 300)])
def test_a_walk_of_many_disjoint_rotations_acts_as_in_order(dim, n_rows):
    walk = Kac(dim, n_steps=4000, random_state=0)
    x = np.random.default_rng(0).standard_normal((n_rows, dim))
    expected = x.copy()
    for columns, cos, sin in zip(walk.pairs, np.cos(walk.angles), np.sin(walk.angles), strict=True):
        expected[:, columns] = expected[:, columns] @ [[cos, sin], [-sin, cos]]
    assert_allclose(Givens(dim, walk.pairs, walk.angles).apply(x), expected, atol=1e-13)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("n_rows", [127, 128, 255, 256, 257, 273, 300, 511, 512, 513, 570])
@pytest.mark.parametrize("order", "CF")
def test_many_rows_in_tall_tiles_match_the_matrix(dtype, n_rows, order):
    t = Kac(37, random_state=0) @ Kac(37, random_state=1).T
    x = np.random.default_rng(0).standard_normal((n_rows, 37)).astype(dtype, order)
    expected, tolerance = x @ t.matrix().T, 100 * np.finfo(dtype).eps
    assert_allclose(t.apply(x), expected, atol=tolerance)
    assert_allclose(t.apply(x, out=x), expected, atol=tolerance)


def test_no_rotations_is_the_identity():
    assert_array_equal(Givens(3, [], []).matrix(), np.eye(3))


def test_later_changes_to_the_arguments_do_not_reach_it():
    angles = np.array([0.0])
    t = Givens(2, [(0, 1)], angles)
    angles[0] = 1
    assert_array_equal(t.matrix(), np.eye(2))
    with pytest.raises(ValueError, match="read-only"):
        t.angles[0] = 1


@pytest.mark.parametrize(
    ("pairs", "angles", "signs", "message"),
    [
        ([(0, 3)], [1], None, "from 0 to 2, got 3"),
        ([(-1, 1)], [1], None, r"got \[-1, 1\]"),
        ([(2**32, 1)], [1], None, r"got \[4294967296, 1\]"),
        ([(1, 1)], [1], None, r"different coordinates.* got \[1, 1\]"),
        ([(0.5, 1)], [1], None, "pairs must be integers"),
        ([0, 1], [1], None, r"shape \(n, 2\)"),
        ([(0, 1)], [1, 2], None, "1 pairs and 2 angles"),
        ([(0, 1)], [np.nan], None, "angles must be finite, got nan"),
        ([(0, 1)], [1j], None, "real numbers"),
        ([(0, 1)], [1], [1, 0, 1], "1 or -1, got 0"),
        ([(0, 1)], [1], [1, 1], "one entry per coordinate, 3, got 2"),
    ],
)
def test_bad_arguments_are_named(pairs, angles, signs, message):
    with pytest.raises(ValueError, match=message):
        Givens(3, pairs, angles, signs=signs)


def test_a_hadamard_round_has_half_d_log_d_rotations():
    assert len(HadamardChain(64, n_rounds=1).to_givens().angles) == 32 * 6


def test_kac_takes_four_d_ln_d_uniform_steps():
    assert len(Kac(64).angles) == 1065
    walk = Kac(4, n_steps=12_000, random_state=0)
    _, counts = np.unique(walk.pairs, axis=0, return_counts=True)
    assert len(counts) == 12
    assert scipy.stats.chisquare(counts).pvalue > 1e-3
    assert scipy.stats.kstest(walk.angles, scipy.stats.uniform(0, 2 * np.pi).cdf).pvalue > 1e-3
