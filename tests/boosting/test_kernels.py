"""The native kernels of the table models, against NumPy in double precision."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit, softmax

from orthogon import _orthogon_core as core

SHAPES = st.tuples(
    st.sampled_from([1, 5, 49, 250, 731]), st.sampled_from([16, 48]), st.sampled_from([16, 80, 112])
)


def singles(rng, *shape):
    return rng.normal(size=shape).astype(np.float32)


def features(points, directions):
    phases = points.astype(float) @ directions
    return np.hstack([np.cos(phases), np.sin(phases)])


@given(SHAPES, st.integers(1, 7), st.integers(0, 3))
def test_blocks_add_their_weighted_features(shape, outputs, n_blocks):
    (rows, dim, count), rng = shape, np.random.default_rng(0)
    points, directions = singles(rng, rows, dim), singles(rng, n_blocks, dim, count)
    coef, scores = singles(rng, n_blocks, outputs, 2 * count), singles(rng, rows, outputs)
    expected = scores + sum(
        features(points, w) @ c.T for w, c in zip(directions, coef, strict=True)
    )
    core.fourier_apply(points, directions, coef, scores)
    assert_allclose(scores, expected, atol=3e-4)


@given(SHAPES, st.sampled_from([("squared", 1), ("logistic", 1), ("softmax", 3), ("softmax", 19)]))
def test_gradients_are_those_of_the_loss(shape, kind):
    (rows, dim, count), (loss, k), rng = shape, kind, np.random.default_rng(0)
    points, directions = singles(rng, rows, dim) / 4, singles(rng, dim, count)
    coef, scores = singles(rng, k, 2 * count) / 8, singles(rng, rows, k)
    targets, weights = rng.integers(max(k, 2), size=rows), np.abs(singles(rng, rows))
    Z = features(points, directions)
    after = scores + Z @ coef.T
    means = {"squared": after, "logistic": expit(after), "softmax": softmax(after, axis=1)}[loss]
    residuals = weights[:, None] * ((np.eye(k)[targets] if k > 1 else targets[:, None]) - means)
    (cosines, sines), slopes = np.split(Z, 2, axis=1), np.split(residuals @ coef, 2, axis=1)
    sums, of_points = np.empty_like(coef), np.empty_like(points)
    arrays = targets.astype("f"), weights, scores, sums, coef, of_points
    core.fourier_gradient(points, directions, core.Loss[loss], *arrays)
    assert_allclose(scores, after, atol=1e-4)
    assert_allclose(sums, residuals.T @ Z, atol=1e-3)
    assert_allclose(of_points, (cosines * slopes[1] - sines * slopes[0]) @ directions.T, atol=1e-3)


@pytest.mark.parametrize(("rows", "count"), [(0, 16), (121, 80), (6000, 48)])
def test_gram_sums_are_exact_at_any_number_of_threads(rows, count, set_threads):
    rng, grams = np.random.default_rng(0), np.empty((2, 2 * count, 2 * count))
    points, directions, roots = singles(rng, rows, 16), singles(rng, 16, count), singles(rng, rows)
    for n_threads, gram in zip((1, 3), grams, strict=True):
        set_threads(n_threads)
        core.fourier_gram(points, directions, roots, gram)
    Z = roots[:, None] * features(points, directions)
    assert_allclose(np.triu(grams[0]), np.triu(Z.T @ Z), atol=1e-5 * rows)
    assert_array_equal(*grams)


def test_the_embedding_interpolates_and_scatter_is_its_transpose():
    rng, offsets = np.random.default_rng(0), np.array([0, 5, 9])
    positions, table = (3 * rng.random((300, 3))).astype("f"), singles(rng, 14, 32)
    hats = np.maximum(1 - abs((positions + offsets)[:, :, None] - np.arange(14)), 0).sum(axis=1)
    points, sums = np.empty((300, 32), "f"), np.empty_like(table)
    core.embed(positions, offsets, table, points)
    core.scatter(positions, offsets, points, sums)
    assert_allclose(points, hats @ table, atol=1e-5)
    assert_allclose(sums, hats.T @ points, atol=1e-3)


@given(st.lists(st.floats(-1e300, 1e300), min_size=1, max_size=20, unique=True), st.floats())
def test_values_are_located_among_the_knots(knots, value):
    knots, position, code = np.sort(knots), np.empty((1, 1), "f"), np.empty((1, 1), "i")
    places, starts = np.arange(len(knots), dtype="f"), np.array([0, len(knots)])
    core.locate(np.array([[value]]), knots, places, starts, np.array([99], "f"), position, code)
    if np.isnan(value):
        assert (position.item(), code.item()) == (99, len(knots))
    else:
        assert abs(position.item() - code.item()) <= 0.5
        low, high = knots[int(position.item())], knots[int(np.ceil(position.item()))]
        inside = np.clip(value, knots[0], knots[-1])
        assert low <= inside <= high or position.item() == pytest.approx(
            np.interp(value, knots, places), abs=1e-5
        )


def test_arrays_that_do_not_match_are_refused():
    points, coef = np.zeros((3, 16), "f"), np.zeros((1, 1, 32), "f")
    for directions, scores in [((1, 16, 16), (4, 1)), ((1, 32, 16), (3, 1)), ((2, 16, 16), (3, 1))]:
        with pytest.raises(ValueError, match=r"match|shape"):
            core.fourier_apply(points, np.zeros(directions, "f"), coef, np.zeros(scores, "f"))
