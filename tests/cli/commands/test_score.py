"""`score`, `predict --explain`, and what `train` does with counts and rare events."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit
from sklearn import metrics

import orthogon
from orthogon.boosting._checked import Checked

pytestmark = pytest.mark.any_isa

RNG = np.random.default_rng(0)
X = pd.DataFrame({"x": RNG.normal(size=900).round(1), "town": RNG.choice(["Oslo", "Lima"], 900)})
CLAIMS = RNG.poisson(0.3 * np.exp(0.7 * X.x))
EVENTS = np.where(RNG.random(900) < expit(2 * X.x - 3), "fraud", "sound")


def figure(output, label):
    return float(re.search(rf"{label}.*?  (-?[\d.]+)", output)[1])


def trained(command, y, *flags, name="train"):
    X.assign(y=y)[:600].to_csv("train.csv", index=False)
    X.assign(y=y, w=np.arange(900) % 3)[600:].to_csv("test.csv", index=False)
    return command(name, "train.csv", "--target", "y", *flags), orthogon.load("model.npz")


def test_counts_are_regressed_and_scored(command):
    said, model = trained(command, CLAIMS)
    assert "Regression of 'y', which holds counts" in said
    assert "with a log link" in said
    output = command("score", "model.npz", "test.csv")
    true, predicted = CLAIMS[600:], model.predict(X[600:])
    assert figure(output, "RMSE") == pytest.approx(
        metrics.root_mean_squared_error(true, predicted), 1e-3
    )
    deviance = metrics.mean_poisson_deviance(true, predicted)
    assert figure(output, "Poisson deviance") == pytest.approx(deviance, 1e-3)
    low, high = model.predict_interval(X[600:]).T
    assert f"The 90% intervals hold {np.mean((low <= true) & (true <= high)):.1%}" in output
    assert Path("score.png").stat().st_size > 5000


@pytest.mark.parametrize(
    ("name", "shares", "task"),
    [
        ("y", [0.98, 0.015, 0.005], "Regression"),
        ("y", [0.05, 0.2, 0.3, 0.25, 0.14, 0.05, 0.01], "Regression"),
        ("n_visits", [0, 0.3, 0.3, 0.4], "Regression"),
        ("y", [0.99, 0.01], "Classification"),
        ("y", [0.5, 0.3, 0.2], "Classification"),
        ("y", [0.1, 0.4, 0.05, 0.43, 0.02], "Classification"),
        ("quality", [0, 0, 0, 0.02, 0.4, 0.4, 0.16, 0.02], "Classification"),
        ("label", [0.9, 0.08, 0.02], "Classification"),
    ],
)
def test_only_plain_counts_are_taken_for_counts(command, name, shares, task):
    y = np.random.default_rng(0).choice(len(shares), 900, p=shares)
    X.assign(**{name: y}).to_csv("train.csv", index=False)
    assert task in command("fit", "train.csv", "--target", name, "--n-components", 16)


def test_rare_events_are_ranked_and_weighted(command):
    said, model = trained(command, EVENTS)
    assert figure(said, "AUC") > 0.7
    output = command("score", "model.npz", "test.csv", "--weight", "w")
    true, chances = EVENTS[600:] == "fraud", model.predict_proba(X[600:])[:, 0]
    for label, measure in {
        "log loss": metrics.log_loss,
        "AUC": metrics.roc_auc_score,
        "average precision for 'fraud'": metrics.average_precision_score,
    }.items():
        expected = measure(true, chances, sample_weight=np.arange(300) % 3)
        assert figure(output, label) == pytest.approx(expected, abs=2e-4)
    for flag, value in {"balanced": "balanced", "fraud=8": {"fraud": 8}}.items():
        _, weighted = trained(command, EVENTS, "--class-weight", flag)
        assert weighted.class_weight == value
        assert weighted.predict_proba(X)[:, 0].mean() > 2 * chances.mean()


def test_the_calibration_of_true_probabilities_is_the_diagonal():
    chances = expit(2 * RNG.normal(size=200_000) - 5)
    targets = (RNG.random(200_000) < chances).astype(int)
    checked = Checked.of(targets, np.ones(200_000), np.column_stack([1 - chances, chances]))
    predicted, found = checked.calibration()
    assert len(found) == 10
    assert predicted.max() > 0.4
    assert_allclose(found, predicted, atol=0.03)


def test_a_ridge_model_is_scored_too(command):
    _, model = trained(command, EVENTS, "--n-components", 32, name="fit")
    accuracy = np.mean(model.predict(X[600:]) == EVENTS[600:])
    assert figure(command("score", "model.npz", "test.csv"), "accuracy") == pytest.approx(
        accuracy, abs=1e-4
    )
    assert "orthogon train" in command("predict", "model.npz", "test.csv", "--explain", fails=True)


def test_what_cannot_be_scored_is_named(command):
    trained(command, EVENTS)
    X.to_csv("bare.csv", index=False)
    assert "'y'" in command("score", "model.npz", "bare.csv", fails=True)
    X.assign(truth=["odd", None, *EVENTS[2:]]).to_csv("odd.csv", index=False)
    arguments = "score", "model.npz", "odd.csv", "--target", "truth"
    assert "not among the model's" in command(*arguments, fails=True)
    assert "On 898 labelled rows" in command(*arguments, "--skip-bad-rows")
    X.assign(y=None).to_csv("blank.csv", index=False)
    assert "labelled rows" in command("score", "model.npz", "blank.csv", fails=True)
    for flags, words in {
        ("--class-weight", "fraud"): "fraud=10",
        ("--class-weight", "theft=2"): "theft",
        ("--loss", "poisson"): "is text",
    }.items():
        assert words in command("train", "train.csv", "--target", "y", *flags, fails=True)


@pytest.mark.parametrize("y", [CLAIMS, EVENTS, np.array(list("abc"))[np.digitize(X.x, [0, 1])]])
def test_contributions_are_written_and_a_single_row_is_drawn(command, y):
    _, model = trained(command, y)
    X[:6].to_csv("rows.csv", index=False)
    command("predict", "model.npz", "rows.csv", "--explain")
    written, expected = pd.read_csv("predictions.csv"), model.explain(X[:6])
    predicted = model.predict(X[:6])
    if expected.ndim == 3:
        chances = model.predict_proba(X[:6])
        classes = chances.argmax(axis=1) if chances.shape[1] > 2 else 1
        expected, predicted = expected[np.arange(6), :, classes], chances[np.arange(6), classes]
    assert_allclose(written[["contribution_x", "contribution_town"]], expected, atol=1e-6)
    assert_allclose(written.baseline + expected.sum(axis=1), predicted, atol=1e-6)
    assert not Path("predictions.png").exists()
    arguments = "predict", "model.npz", "rows.csv", "--explain"
    assert "single row" in command(*arguments, "--plot", "p.png", fails=True)
    X[:1].to_csv("rows.csv", index=False)
    assert "Wrote predictions.png" in command(*arguments)


def test_labels_that_recur_among_a_few_numbers_make_a_category(command):
    birds = RNG.choice(["1", "2-10", "11-100", "Over 100"], 900, p=[0.8, 0.15, 0.04, 0.01])
    table = X.assign(birds=birds, y=birds == "2-10")
    model = orthogon.TableClassifier(random_state=0).fit(table, "y")
    assert model.score(table, "y") == 1
    for cells in (["1", "2"] * 449 + ["2", "l"], [*map(str, range(897)), *["9O"] * 3]):
        with pytest.raises(ValueError, match="not a finite number"):
            orthogon.TableClassifier().fit(table.assign(birds=cells), "y")
