"""The native code, against a bit-by-bit reading of the format and a search of every path."""

import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from orthogon._utils._runtime import core
from orthogon.search._levels import ERRORS, levels_of, share_bits
from orthogon.search._scalars import ShortFloat, read_signed, write_signed


def make(groups):
    listed = [(count, levels_of(bits).tolist(), weight) for count, bits, weight in groups]
    return core.TrellisCode(listed, core.Metric.ip, 8, 0)


def encode(code, X):
    levels, codes = X.astype(np.float32), np.empty((len(X), code.bytes), np.uint8)
    code.encode(levels, codes)
    return levels, codes


def subsets(bits):
    register = 0
    for bit in bits:
        register = (register << 1 | int(bit)) & 127
        yield (register & 0o24).bit_count() % 2 + 2 * ((register & 0o103).bit_count() % 2)


def read_by_hand(code, groups):
    stream = iter(np.unpackbits(code, bitorder="little")[8:].tolist())
    own = iter(list(subsets(itertools.islice(stream, sum(group[0] for group in groups)))))
    for count, bits, _ in groups:
        indices = np.array([next(own) for _ in range(count)])
        for plane in range(bits - 1):
            indices += np.array([next(stream) for _ in range(count)]) << plane + 2
        yield from levels_of(bits)[indices]


GROUPS = st.lists(
    st.tuples(st.integers(1, 70), st.integers(1, 8), st.sampled_from([1, 0.3, 0.01])),
    min_size=1,
    max_size=4,
)


@given(GROUPS, st.integers(1, 70))
def test_a_code_holds_the_levels_that_were_chosen(groups, n_rows):
    code = make(groups)
    X = 1.5 * np.random.default_rng(0).standard_normal((n_rows, sum(group[0] for group in groups)))
    levels, codes = encode(code, X)
    assert_array_equal(list(read_by_hand(codes[-1], groups)), levels[-1])
    code.decode(codes, decoded := np.empty_like(levels))
    assert_array_equal(decoded, levels)


def test_the_path_is_the_best_of_all():
    groups = [(5, 1, 0.05), (4, 2, 0.3), (3, 5, 1.0)]
    X = np.random.default_rng(0).standard_normal((40, 12))
    rates, weights = (np.repeat([group[i] for group in groups], [5, 4, 3]) for i in (1, 2))
    errors = np.array(
        [
            [((x[:, None] - levels_of(bits)[s::4]) ** 2).min(axis=1) for s in range(4)]
            for x, bits in zip(X.T, rates, strict=True)
        ]
    )
    paths = np.array([list(subsets(bits)) for bits in itertools.product((0, 1), repeat=12)])
    best = np.einsum("pir,i->pr", errors[np.arange(12), paths], weights).min(axis=0)
    assert_allclose((encode(make(groups), X)[0] - X) ** 2 @ weights, best, rtol=1e-4)


@pytest.mark.parametrize("bits", range(1, 9))
def test_the_error_on_gaussian_noise_is_near_shannons_bound(bits):
    X = np.random.default_rng(bits).standard_normal((64, 2048)).clip(-3.8, 3.8)
    error = np.mean((encode(make([(2048, bits, 1)]), X)[0] - X) ** 2)
    assert 1 < error * 4**bits < (1.2, 1.35, 1.45, 1.55, 1.6, 1.7, 1.7, 1.7)[bits - 1]
    assert error == pytest.approx(ERRORS[bits], rel=0.05)


def test_values_that_are_not_finite_stay_inside_the_tables():
    levels = encode(make([(3, 8, 1)]), np.array([[np.nan, np.inf, -np.inf]]))[0]
    assert np.isin(levels, levels_of(8)).all()


@given(st.integers(1, 200), st.floats(0, 1), st.floats(0, 4))
def test_bits_are_shared_nearly_as_well_as_one_at_a_time(d, share, decay):
    weights = np.random.default_rng(d).permutation(np.arange(1.0, d + 1) ** -decay)
    best, gains = np.zeros(d, int), np.append(-np.diff(ERRORS), -1)
    for _ in range(budget := max(1, int(share * 8 * d))):
        best[(weights * gains[best]).argmax()] += 1
    bits = share_bits(weights, budget)
    assert bits.sum() == budget
    assert weights @ ERRORS[bits] <= 1.015 * (weights @ ERRORS[best])


@pytest.mark.parametrize("bits", [8, 11, 16])
def test_short_floats_round_to_the_nearest(bits):
    form = ShortFloat(bits)
    every = form.read(fields := np.arange(2**bits, dtype=np.uint32))
    assert every[0] == 0
    assert_array_equal(form.write(every), fields)
    values = np.geomspace(1e-3, 5e4, 1000)
    assert_allclose(form.read(form.write(values)), values, rtol=1.02 * 2.0 ** (4 - bits))
    assert_allclose(read_signed(write_signed(-values / 1e3)), -values / 1e3, rtol=6e-4)


def test_the_core_refuses_what_does_not_fit():
    code = make([(40, 2, 1)])
    with pytest.raises(ValueError, match="wrong shape"):
        code.decode(np.zeros((64, 11), np.uint8), np.empty((65, 40), np.float32))
    with pytest.raises(ValueError, match="wrong shape"):
        code.encode(np.zeros((2, 40), np.float32), np.empty((2, 10), np.uint8))
    with pytest.raises(ValueError, match="wrong levels"):
        core.TrellisCode([(4, [-1, 0, 1], 1)], core.Metric.ip, 8, 0)
