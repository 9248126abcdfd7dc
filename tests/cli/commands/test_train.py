"""`orthogon train`, and `predict` with its models."""

import re
from pathlib import Path

import matplotlib.image
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import orthogon
from orthogon.data import _examples, _shards, _table

RNG = np.random.default_rng(0)
X = pd.DataFrame(
    {
        "city": RNG.choice(["Oslo", "$Lima$", None], 400),
        "size": np.where(RNG.random(400) < 0.1, np.nan, RNG.random(400)),
        "day": pd.Timestamp("2024-01-01") + pd.to_timedelta(RNG.integers(300, size=400), "D"),
    }
)
PRICE = 4 * X["size"].fillna(0) + (X.city == "Oslo") + RNG.normal(size=400) / 10
LABEL = np.where(PRICE > 2, "=dear", "1.10")
WEIGHTS = RNG.integers(3, size=400)


@pytest.fixture(autouse=True)
def files(command, monkeypatch):
    monkeypatch.setattr(_table, "BATCH_CELLS", 16 * 70)
    X.assign(price=PRICE, label=LABEL, w=WEIGHTS).to_parquet("t.parquet")
    X.assign(price=PRICE).to_csv("t.csv", index=False)


def test_a_regression_with_its_score_picture_and_intervals(command):
    printed = command("train", "t.csv", "--target", "price")
    ours, constant = map(float, re.search(r"RMSE +(\S+) +(\S+)", printed).groups())
    assert ours < 0.2
    assert constant == pytest.approx(PRICE.std(), rel=0.25)
    assert "Training: 100%" in printed
    assert "matter most: 'size'" in printed
    assert matplotlib.image.imread("model.png").shape == (880, 1210, 4)
    command("predict", "model.npz", "t.csv", "--interval", 0.8, "--keep", "price")
    written, model = pd.read_csv("predictions.csv"), orthogon.load("model.npz")
    assert list(written) == ["price_input", "price", "price_lower", "price_upper"]
    assert_allclose(written.price, model.predict(X))
    assert_allclose(written.iloc[:, 2:], model.predict_interval(X, 0.8))


def test_classes_with_their_probabilities(command):
    flags = "--exclude", "price", "--exclude", "w", "--categorical", "label", "--time-limit", 60
    assert "log loss" in command("train", "t.parquet", "--target", "label", *flags)
    expected = orthogon.load("model.npz").predict_proba(X)
    for name in ("p.csv", "p.parquet", "p.npy"):
        kept = [] if name == "p.npy" else ["--keep", "label"]
        command("predict", "model.npz", "t.parquet", "--probabilities", *kept, "-o", name)
    written = pd.read_parquet("p.parquet")
    assert list(written) == ["label_input", "label", "probability_1.10", "probability_=dear"]
    assert np.mean(written.label == LABEL) > 0.95
    assert set(pd.read_csv("p.csv", dtype=str).label) == {"'=dear", "1.10"}
    assert_allclose(written.iloc[:, 2:], expected)
    assert_allclose(np.load("p.npy"), expected)


@pytest.mark.parametrize("sample_rows", [100_000, 210])
@pytest.mark.parametrize("target", ["price", "label"])
def test_a_seed_gives_the_same_model_from_a_file_and_its_frame(
    command, monkeypatch, target, sample_rows
):
    monkeypatch.setattr(_examples, "SAMPLE_ROWS", sample_rows)
    monkeypatch.setattr(_shards, "SHARD_ROWS", 25)
    other, kind = {
        "price": ("label", orthogon.TableRegressor),
        "label": ("price", orthogon.TableClassifier),
    }[target]
    flags = "--exclude", other, "--weight", "w", "--seed", 3, "--categorical", "label"
    command("train", "t.parquet", "--target", target, *flags)
    loaded = orthogon.load("model.npz")
    model = kind(random_state=3).fit(X, pd.read_parquet("t.parquet")[target], WEIGHTS)
    assert type(loaded) is kind
    assert_array_equal(loaded.predict(X), model.predict(X))
    assert_array_equal(loaded.feature_importances_, model.feature_importances_)
    assert_array_equal(loaded.feature_names_in_, list(X))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("train t.csv --target size", r"missing in \d+ of 400 rows.* --skip-bad-rows"),
        ("train t.csv --target price --weight size", "line .* 'size' that is missing or negative"),
        ("train t.csv --target price --weight city", "not a finite number"),
        ("train t.csv --target price --time-limit 0", "time_limit must be"),
        ("train t.csv --target price --plot p.txt", "--plot must end in"),
        ("train t.csv --target price -o m.png", "would overwrite the model"),
        ("predict ridge.npz t.csv --interval 0.9", "needs a regression from `orthogon train`"),
        ("predict model.npz t.csv --probabilities", "needs a classifier"),
        ("predict model.npz t.csv --interval 90", "between 0 and 1"),
        ("features t.csv --model model.npz", "holds a TableRegressor. Give a map"),
    ],
)
def test_bad_input_gets_a_message_and_changes_nothing(command, arguments, message):
    orthogon.save(orthogon.TableRegressor().fit(X[:20], PRICE[:20]), "model.npz")
    command(
        "fit", "t.csv", "--target", "price", "--n-components", 8, "--gamma", 1, "-o", "ridge.npz"
    )
    before = {path: path.read_bytes() for path in Path().iterdir()}
    assert re.search(message, command(*arguments.split(), fails=True))
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_skipping_bad_rows_drops_only_those_that_cannot_be_used(command):
    clean = X.assign(price=PRICE, w=1 + WEIGHTS)
    clean.to_csv("clean.csv", index=False)
    bad = clean[:4].astype(object)
    for row, (name, cell) in enumerate([("price", None), ("size", "few"), ("w", None), ("w", -1)]):
        bad.loc[row, name] = cell
    pd.concat([bad, clean]).to_csv("bad.csv", index=False)
    flags = "--target", "price", "--weight", "w", "--skip-bad-rows"
    assert "Skipped" not in command("train", "clean.csv", *flags, "-o", "clean.npz")
    printed = command("train", "bad.csv", *flags, "-o", "bad.npz")
    assert "Left out 1 row(s) in which the target 'price' is missing.\nSkipped 3 row(s)" in printed
    expected = orthogon.load("clean.npz").predict(X)
    assert_array_equal(orthogon.load("bad.npz").predict(X), expected)
    assert "Skipped 1 row(s)" in command("predict", "bad.npz", "bad.csv", "--skip-bad-rows")
    assert pd.read_csv("predictions.csv").row.tolist() == [1, *range(3, 405)]


def test_years_in_a_header_are_names(command):
    frame = pd.DataFrame({2022: PRICE.round(3), 2023: WEIGHTS, "region": X.city})
    orthogon.save(model := orthogon.TableRegressor().fit(frame, PRICE - WEIGHTS), "model.npz")
    frame[[2023, 2022, "region"]].to_csv("new.csv", index=False)
    command("predict", "model.npz", "new.csv")
    assert_allclose(pd.read_csv("predictions.csv").prediction, model.predict(frame))
