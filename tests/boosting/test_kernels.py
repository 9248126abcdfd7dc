"""The native kernels of the table models, against NumPy in double precision."""

from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit, softmax, xlogy

from orthogon import _orthogon_core as core
from orthogon.boosting._grams import Pattern, hash_grams
from orthogon.boosting._lookups import cells_of
from orthogon.boosting._losses import Loss
from orthogon.boosting._rows import ScoredRows
from orthogon.boosting._trees import Trees
from orthogon.boosting._waves import CellIndex, as_waves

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
    core.fourier_gradient(points, directions, core.Loss(core.Family[loss], 1, 1), *arrays)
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


@given(SHAPES, st.integers(0, 3), st.integers(1, 16))
def test_waves_are_the_blocks_of_one_output(shape, n_blocks, rank):
    (rows, dim, count), rng = shape, np.random.default_rng(0)
    points, directions = singles(rng, rows, dim), singles(rng, n_blocks, dim, count)
    coef, scores = singles(rng, n_blocks, 1, 2 * count), singles(rng, rows, 1)
    points[:, rank:] = 0
    pairs = zip(directions, coef, strict=True)
    expected = scores + sum(features(points, w) @ c.T for w, c in pairs)
    core.add_waves(points, as_waves(directions, coef, rank), scores)
    assert_allclose(scores, expected, atol=3e-4)


@pytest.mark.parametrize("name", ["poisson", "tweedie"])
@pytest.mark.parametrize("variation", [0.1, 3.0])
def test_a_log_link_has_the_deviance_and_its_gradient(name, variation):
    rng, loss = np.random.default_rng(0), Loss(0, name, variation)
    ratios = rng.gamma(2, size=101) * (rng.random(101) < 0.7)
    targets, weights = ((ratios - 1) / variation).astype("f"), rng.random(101, "f")
    points, directions, scores = singles(rng, 101, 16), singles(rng, 16, 16), singles(rng, 101, 1)

    def deviances(scores):
        means = np.exp(min(variation, 1) * scores[:, 0].astype(float))
        if name == "poisson":
            return (xlogy(ratios, ratios / means) - ratios + means) / variation**2
        return (2 * ratios / means**0.5 + 2 * means**0.5 - 4 * ratios**0.5) / variation**2

    expected = np.average(deviances(scores), weights=weights)
    assert loss.value(scores, targets, weights) == pytest.approx(expected, rel=1e-3)
    doubles = scores.astype(float)
    slopes = weights * (deviances(doubles - 1e-5) - deviances(doubles + 1e-5)) / 2e-5
    rows = ScoredRows(points, None, targets, weights, scores)
    assert_allclose(loss.derivatives(rows)[0][:, 0], slopes, rtol=1e-3, atol=1e-4)
    sums = np.empty((1, 32), "f")
    core.fourier_gradient(
        points, directions, loss.native, targets, weights, scores, sums, None, None
    )
    assert_allclose(sums[0], slopes @ features(points, directions), rtol=1e-3, atol=1e-3)


def leaves_of(codes, splits):
    values = codes[:, splits[..., 0]]
    return ((values >= splits[..., 1]) & (values < splits[..., 2])) @ 2 ** np.arange(5)


@given(st.sampled_from([1, 63, 64, 200]), st.integers(1, 8), st.integers(1, 20))
def test_trees_add_the_leaf_of_each_row(rows, outputs, count):
    rng = np.random.default_rng(0)
    codes, scores = rng.integers(20_000, size=(rows, 7), dtype="i4"), singles(rng, rows, outputs)
    ranges = np.sort(rng.integers(20_000, size=(count, 5, 2)))
    splits = np.dstack([rng.integers(7, size=(count, 5)), ranges]).astype("i4")
    leaves = singles(rng, count, outputs, 32)
    expected = scores + leaves[np.arange(count), :, leaves_of(codes, splits)].sum(axis=1)
    Trees(splits, leaves).add_to(codes, scores)
    assert_allclose(scores, expected, atol=1e-5)
    splits[-1, -1, 0] = 7
    with pytest.raises(ValueError, match="no variable"):
        Trees(splits, leaves).add_to(codes, scores)


@pytest.mark.parametrize(
    "loss", [Loss(0), Loss(2), Loss(3), Loss(0, "poisson"), Loss(0, "tweedie")]
)
def test_a_tree_finds_the_rule_and_takes_a_newton_step_in_each_leaf(loss):
    rng = np.random.default_rng(0)
    codes = rng.integers(10, size=(900, 3))
    # A cut with missing on its low side, and one category.
    targets = ((codes[:600, 0] >= 4) & (codes[:600, 0] < 9) & (codes[:600, 2] == 5)).astype("f")
    weights, scores = 1 + rng.random(600, "f"), np.zeros((900, loss.n_outputs), "f") - 0.5
    gradient, curvature = loss.derivatives(ScoredRows(None, None, targets, weights, scores[:600]))
    splits, leaves = Trees.blank(1, loss.n_outputs)
    bins = codes.T.astype("u1", order="C"), np.full(3, 10, "i4"), np.array([False, False, True])
    settings = {"window": 600, "tried": 3, "rate": 0.5, "penalty": 1, "seed": 0}
    core.grow_trees(*bins, loss.native, targets, weights, scores, splits, leaves, **settings)
    if loss.n_classes != 3:  # where the absent class may have chosen the splits
        assert splits[0, :2].tolist() == [[2, 5, 6], [0, 4, 9]]
    found = leaves_of(codes, splits)[:, 0]
    members = found[:600] == np.arange(32)[:, None]
    steps = 0.5 * (members @ gradient / (members @ curvature + 1)).clip(-4, 4)
    assert_allclose(leaves[0].T, steps, atol=1e-4)
    assert_allclose(scores, steps[found] - 0.5, atol=1e-4)


def test_look_ups_add_the_cell_of_each_view():
    rng, n_knots = np.random.default_rng(0), np.array([5, 300, 40])
    views = np.array([[1, 24, 0, 0], [0, 5, 2, 10], [2, 40, 0, 0]], "i4")
    codes = rng.integers(n_knots + 1, size=(500, 3)).astype("i4")
    cells, scores = singles(rng, 25 + 66 + 41, 2), np.zeros((500, 2), "f")
    core.add_cells(codes, *CellIndex.of(views, n_knots), cells, scores)
    places = cells_of(views.T, codes, n_knots) + np.array([0, 25, 91])
    assert_allclose(scores, cells[places].sum(axis=1), atol=1e-5)


def test_a_pattern_multiplies_as_its_matrix_does():
    rng = np.random.default_rng(0)
    matrix = rng.random((300, 40)) < 0.1
    pattern = Pattern(np.append(0, matrix.sum(axis=1).cumsum()), matrix.nonzero()[1].astype("i4"))
    table, values = singles(rng, 40, 32), singles(rng, 300, 16)
    assert_allclose(pattern.times(table), matrix @ table, atol=1e-5)
    assert_allclose(pattern.transposed(40).times(values), matrix.T @ values, atol=1e-5)
    with pytest.raises(ValueError, match="out of order"):
        pattern._replace(indices=pattern.indices[1:]).times(table)


def grams_of(text):
    return set(hash_grams([text])[0].indices.tolist())


@given(st.lists(st.text("abcde", min_size=1, max_size=7), max_size=6))
def test_a_text_has_a_hash_for_each_word_pair_and_run(words):
    runs = {f" {w} "[i : i + n] for w in words for n in (3, 4) for i in range(len(w) + 3 - n)}
    found = np.array(list(grams_of(" ".join(words))), int)
    assert (found % 2).sum() == len(set(words)) + len(set(pairwise(words)))
    assert len(runs) - 1 <= (found % 2 == 0).sum() <= len(runs)  # two may share a bucket


@given(st.lists(st.text(st.characters(), max_size=30), max_size=5))
def test_a_text_is_hashed_alike_wherever_it_stands(texts):
    pattern, keys = hash_grams(texts)
    for place, text in enumerate(texts):
        own = pattern.indices[slice(*pattern.starts[place : place + 2])].tolist()
        assert sorted(own) == sorted(grams_of(text))
        assert keys[place] == hash_grams([text])[1][0]


def test_case_width_and_the_coding_of_accents_do_not_count():
    assert grams_of("STRASSE  Caf\u00e9 \uff21\uff22") == grams_of("stra\u00dfe\ncafe\u0301 ab")
    assert len(grams_of("\u6771\u4eac\u90fd")) == 3 + 2  # each ideograph is a word
