"""Text, many-valued categories, counts and amounts."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import log_loss, mean_poisson_deviance, mean_tweedie_deviance
from sklearn.pipeline import make_pipeline

import orthogon
from orthogon import TableClassifier, TableRegressor
from orthogon.boosting import _sparse_ridge
from orthogon.boosting._budget import Budget
from orthogon.boosting._grams import padded
from orthogon.data import _examples

pytestmark = pytest.mark.any_isa

SCRIPTS = {
    "Latin": (0x61, 26, " "),
    "Cyrillic": (0x430, 32, " "),
    "Thai": (0xE01, 46, ""),
    "Chinese": (0x4E00, 900, ""),
}


def comments(n, script="Latin", n_classes=2):
    """Each has two words of its class's eight, among eight of 300 that say nothing."""
    rng, (first, count, space) = np.random.default_rng(0), SCRIPTS[script]
    length = 2 if script == "Chinese" else 6
    letters = first + rng.integers(count, size=(300 + 8 * n_classes, length))
    words = np.array(["".join(map(chr, own)) for own in letters])
    y = rng.integers(n_classes, size=n)
    chosen = np.hstack(
        [rng.integers(300, size=(n, 8)), 300 + 8 * y[:, None] + rng.integers(8, size=(n, 2))]
    )
    texts = [space.join(rng.permutation(own)) for own in words[chosen]]
    return pd.DataFrame({"comment": texts, "noise": rng.normal(size=n)}), y


@pytest.mark.parametrize("script", SCRIPTS)
def test_prose_is_read_in_any_script_and_not_stored(script, tmp_path):
    X, y = comments(900, script)
    model = TableClassifier(random_state=0).fit(X[:600], y[:600])
    assert model.score(X[600:], y[600:]) > 0.95
    assert model.feature_importances_[0] > 0.95
    orthogon.save(model, tmp_path / "model.npz")
    for data in ((tmp_path / "model.npz").read_bytes(), pickle.dumps(model)):
        assert not any(text[:6].encode() in data for text in X.comment[:600])
    again = orthogon.load(tmp_path / "model.npz")
    assert_array_equal(again.predict_proba(X), model.predict_proba(X))
    assert_allclose(model.predict_proba(X[:1]), model.predict_proba(X)[:1], atol=1e-5)
    odd = {"comment": [None, "", "?", "\ud800", "long " * 10**5], "noise": [0] * 5}
    assert np.isfinite(model.predict_proba(odd)).all()


@pytest.mark.parametrize("n_classes", [5, 60])
def test_prose_of_many_classes_does_as_well_as_tf_idf(n_classes):
    X, y = comments(3000, n_classes=n_classes)
    peer = make_pipeline(TfidfVectorizer(), LogisticRegression(C=10)).fit(
        X.comment[:2400], y[:2400]
    )
    model = TableClassifier(random_state=0).fit(X[:2400], y[:2400])
    assert model.score(X[2400:], y[2400:]) > peer.score(X.comment[2400:], y[2400:]) - 0.05


def test_prose_beyond_the_sample_is_read_and_threads_change_nothing(monkeypatch, set_threads):
    monkeypatch.setattr(_examples, "SAMPLE_ROWS", 600)
    X, y = comments(2000)
    found = []
    for count in (1, 3):
        set_threads(count)
        found.append(TableRegressor(random_state=0).fit(X[:1700], y[:1700]).predict(X[1700:]))
    assert_array_equal(*found)
    assert np.mean((found[0] > 0.5) == y[1700:]) > 0.95


def test_a_misspelt_category_counts_as_its_own():
    rng = np.random.default_rng(0)
    names = ["".join(rng.choice(list("abcdefghijklmnop"), 12)) for _ in range(40)]
    effects, codes = rng.normal(size=40), rng.integers(40, size=1500)

    def misspelt(code):
        at = rng.integers(12)
        return f"{names[code][:at]}z{names[code][at + 1 :]}"

    titles = [misspelt(code) if rng.random() < 0.2 else names[code] for code in codes]
    y = effects[codes] + 0.1 * rng.normal(size=1500)
    model = TableRegressor(random_state=0).fit({"title": titles}, y)
    assert model.score({"title": [f"{name[1:].upper()}" for name in names]}, effects) > 0.85


@pytest.mark.parametrize(
    ("name", "form"),
    [
        ("ref", "{:08x}-77ab"),
        ("ref", "INV 2024 {}"),
        ("mail", "a{}@b.org"),
        ("id", "the row {}"),
        ("ref", "Patient Record {:05}"),
    ],
)
def test_identifiers_stay_out(name, form):
    X = {name: [form.format(row) for row in range(60)], "x": np.sin(np.arange(60))}
    with pytest.warns(UserWarning, match=f"Left out '{name}' .an identifier"):
        TableRegressor(random_state=0).fit(X, X["x"])


def test_text_and_categories_that_say_nothing_give_no_false_score():
    X, _ = comments(1500)
    rng = np.random.default_rng(1)
    X["shop"] = [f"shop {code}" for code in rng.integers(300, size=1500)]
    model = TableRegressor(random_state=0).fit(X, rng.normal(size=1500))
    assert abs(model.validation_score_) < 0.03


def test_a_pair_of_many_valued_categories_is_learnt_and_scored_honestly():
    rng = np.random.default_rng(0)
    a, b = rng.integers(30, size=(2, 9000))
    chances = expit(3 * rng.choice([-1, 1], (30, 30)))[a, b]
    X, y = pd.DataFrame({"a": a, "b": b}).astype("category"), rng.random(9000) < chances
    X["x"] = rng.normal(size=9000)
    model = TableClassifier(random_state=0).fit(X[:7000], y[:7000])
    assert (
        log_loss(y[7000:], model.predict_proba(X[7000:]))
        < log_loss(y[7000:], chances[7000:]) + 0.06
    )
    assert -0.04 < model.validation_score_ - model.score(X[7000:], y[7000:]) < 0.015


def test_sharp_thresholds_are_learnt():
    X = np.random.default_rng(0).random((3000, 12))
    y = ((X[:, 0] > 0.7) & (X[:, 1] < 0.5) & (X[:, 2] > 0.2)) | ((X[:, 3] > 0.8) & (X[:, 4] > 0.6))
    assert TableClassifier(random_state=0).fit(X[:2000], y[:2000]).score(X[2000:], y[2000:]) > 0.985


def test_the_sparse_solve_is_a_ridge_regression(monkeypatch):
    monkeypatch.setattr(_sparse_ridge, "_TOLERANCE", 1e-5)
    rng = np.random.default_rng(0)
    codes, y, weights = rng.integers(20, size=(2, 200)), rng.normal(size=200), rng.random(200)
    blocks = [_sparse_ridge.Levels(own, 20) for own in codes]
    duals = _sparse_ridge.solve(blocks, padded(y[:, None]), padded(weights[:, None]), 2, Budget())
    Z = np.hstack([np.eye(20)[own] for own in codes]) / 2
    peer = Ridge(2, fit_intercept=False).fit(Z, y - np.average(y, weights=weights), weights)
    found = sum(block.apply(block.coef(duals))[:, 0] for block in blocks)
    assert_allclose(found, peer.predict(Z), atol=1e-4)


def claims(n):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n, 4))
    return rng, X, 0.1 * np.exp(X[:, 0] - 0.7 * X[:, 1])


@pytest.mark.parametrize("loss", ["auto", "squared", "poisson", "tweedie"])
def test_counts_are_never_predicted_below_zero(loss, tmp_path):
    rng, X, means = claims(6000)
    y = rng.poisson(means)
    orthogon.save(TableRegressor(loss=loss, random_state=0).fit(X[:4000], y[:4000]), tmp_path / "m")
    model = orthogon.load(tmp_path / "m")
    assert model.loss == loss
    predictions, ends = model.predict(X[4000:]), model.predict_interval(X[4000:])
    assert (ends[:, 0] >= 0).all()
    assert ((ends[:, 0] <= predictions) & (predictions <= ends[:, 1])).all()
    assert np.mean((ends[:, 0] <= y[4000:]) & (y[4000:] <= ends[:, 1])) > 0.87
    if loss != "squared":
        best = mean_poisson_deviance(y[4000:], means[4000:])
        assert mean_poisson_deviance(y[4000:], predictions) < 1.06 * best


def test_amounts_with_zeros_get_a_log_link_and_a_sum_does_not():
    rng, X, means = claims(6000)
    y = 1e6 * rng.gamma(2 * rng.poisson(4 * means) + 1e-300)
    model = TableRegressor(random_state=0).fit(X[:4000], y[:4000])
    assert model.loss_ in ("tweedie", "poisson")
    found, best = (
        mean_tweedie_deviance(y[4000:], own, power=1.5)
        for own in (model.predict(X[4000:]), 8e6 * means[4000:])
    )
    assert found < 1.05 * best
    total = np.abs(X[:2000]).sum(axis=1)
    assert TableRegressor(random_state=0).fit(X[:2000], total).loss_ == "squared"


def test_exposure_is_the_weight_of_a_rate():
    rng, X, rates = claims(6000)
    years = rng.uniform(0.05, 10, 6000)
    counts = rng.poisson(rates * years)
    model = TableRegressor(loss="poisson", random_state=0).fit(X, counts / years, years)
    assert model.predict(X) @ years == pytest.approx(counts.sum(), rel=0.04)
    assert np.median(np.abs(np.log(model.predict(X) / rates))) < 0.1


def test_a_negative_target_beyond_the_sample_lifts_the_floor(monkeypatch):
    monkeypatch.setattr(_examples, "SAMPLE_ROWS", 100)
    X, y = np.random.default_rng(0).normal(size=(2000, 2)), np.arange(2000.0) % 7
    y[777] = -2
    with pytest.raises(ValueError, match="never negative, but one is -2"):
        TableRegressor(loss="poisson").fit(X, y)
    assert TableRegressor(random_state=0).fit(X, y).predict_interval(X, 0.95).min() < 0


@pytest.mark.parametrize("y", [np.zeros(150), np.full(150, 3.0), 1e9 + np.arange(150) % 2])
def test_a_log_link_takes_targets_that_hardly_vary(y):
    X = np.arange(150)[:, None] % 2
    assert_allclose(TableRegressor(loss="tweedie").fit(X, y).predict(X), y, atol=0.05, rtol=0)


def test_an_unknown_loss_is_refused():
    with pytest.raises(ValueError, match="'poisson' or 'tweedie', got 'gamma'"):
        TableRegressor(loss="gamma").fit([[1], [2], [3]], [1, 2, 3])


def test_a_serial_number_does_not_give_away_the_order():
    X = {"invoice": [f"INV-2024-{min(row, 598):05}" for row in range(600)]}
    X["x"] = np.random.default_rng(0).normal(size=600)
    assert TableClassifier(random_state=0).fit(X, np.arange(600) < 300).validation_score_ < 0.62


@pytest.mark.parametrize("loss", ["auto", "poisson", "tweedie"])
def test_a_few_large_claims_keep_their_mean_and_do_not_blow_up(loss):
    ratios = []
    for seed in (1, 2, 5):
        rng = np.random.default_rng(seed)
        X = rng.normal(size=(2000, 3))
        y = (rng.random(2000) < 0.03) * rng.lognormal(7, 1.5, 2000)
        model = TableRegressor(loss=loss, random_state=0).fit(X, y)
        predictions = model.predict(rng.normal(size=(5000, 3)))
        assert predictions.max() < y.max()
        ratios.append(predictions.mean() / y.mean())
    assert 0.75 < np.mean(ratios) < 1.25


def test_an_interval_has_the_summaries_under_which_it_was_calibrated():
    """The training rows that calibrated it then show the very errors that it stores."""
    rng = np.random.default_rng(0)
    codes = rng.integers(50, size=1500)
    X = {"shop": pd.Series(codes, dtype="category"), "x": rng.normal(size=1500)}
    y = rng.normal(size=50)[codes] + X["x"] + 0.3 * rng.normal(size=1500)
    model = TableRegressor(random_state=0).fit(X, y, groups=np.arange(1500))._model
    ensemble = model.predictor.ensemble
    rows = model.reader.apply(X, lambda rows: rows, None)
    familiar = np.zeros(rows.encoded.codes.shape, bool)
    _, centres, widths = ensemble.interval(rows.batch, rows.encoded, familiar, 0.5)
    margin = ensemble.errors[len(ensemble.errors) // 2]
    errors = np.abs(y - ensemble.finish(centres)) / ensemble.scale / widths * margin
    assert np.abs(errors[:, None] - ensemble.errors).min(axis=0).max() < 1e-4
