"""A saved model does not list its training rows."""

import json
import pickle
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import orthogon
from orthogon.boosting._variables import Variables

pytestmark = pytest.mark.any_isa


def people(n):
    rng = np.random.default_rng(0)
    emails = [f"person{i}@example.com" for i in range(n - n // 50)]
    frame = pd.DataFrame(
        {
            "email": rng.permutation(emails + emails[: n // 50]),
            "salary": rng.integers(30_000, 130_000, n) + rng.integers(100, size=n) / 100,
            "born": pd.Timestamp("1960-01-01") + pd.to_timedelta(rng.integers(10**9, size=n), "s"),
            "town": rng.choice(["Oslo", "Lima"], n),
            "firm": "Secret Ltd",
            "account": 918_273_645.0,
            "bonus": [77_123.45, 81_234.56] + [None] * (n - 2),
            "x": rng.normal(size=n),
        }
    )
    frame.loc[:3, "town"] = "Tinyville"
    return frame.assign(y=1000 + 10 * frame.x + rng.normal(size=n))


def stored_numbers(path):
    with np.load(path) as archive:
        members = dict(archive)
    manifest = members.pop("manifest").tobytes().decode()
    written = re.findall(r"-?\d+\.?\d*(?:e[-+]?\d+)?", manifest)
    doubles = [array.ravel() for array in members.values() if array.dtype == np.float64]
    return np.hstack([*doubles, list(map(float, written))])


def assert_lists_no_row(path, frame):
    model = orthogon.load(path)
    (model.predict if hasattr(model, "n_features_in_") else model.transform)(frame)
    seconds = (frame.born - pd.Timestamp(0)).dt.total_seconds()
    secrets = np.hstack([frame.salary, seconds, frame.y, frame.bonus[:2], frame.account[:1]])
    for data in (Path(path).read_bytes(), pickle.dumps(model)):
        assert b"Oslo" in data  # so that the search can find a text
        assert not re.search(b"person|example|Tinyville|Secret", data)
        # A double may lie at any offset.
        offsets = (np.frombuffer(data, "u8", len(data) // 8 - 1, start) for start in range(8))
        assert not any(np.isin(secrets.view("u8"), bits).any() for bits in offsets)
    numbers = stored_numbers(path)
    assert not np.isin(secrets, numbers).any()
    assert np.isin(frame.salary, numbers.round(2)).mean() < 0.005


def test_a_table_model_lists_no_rare_text_or_number(command):
    frame = people(2001)  # an odd number, whose median is one of them
    frame.to_parquet("t.parquet")
    command("train", "t.parquet", "--target", "y", "-o", "command.npz")
    model = orthogon.TableRegressor(random_state=1).fit(frame.drop(columns="y"), frame.y)
    orthogon.save(model, "python.npz")
    for path in ("command.npz", "python.npz"):
        assert_lists_no_row(path, frame)
    assert model.validation_score_ > 0.98


@pytest.mark.parametrize(
    "line",
    [
        "fit t.parquet --target y --gamma 0.1 -o",
        "features t.parquet --exclude y --save",
        "features t.parquet --exclude y --no-standardize --exclude account --save",
    ],
)
def test_nor_does_a_ridge_model_or_a_map(command, line):
    (frame := people(301)).to_parquet("t.parquet")
    command(*line.split(), "model.npz", "--n-components", 32)
    assert_lists_no_row("model.npz", frame)


def test_a_rare_category_still_counts(command):
    codes = np.arange(600) // 4
    effects = np.random.default_rng(0).normal(size=150)[codes]
    frame = pd.DataFrame({"shop": [f"shop{code}" for code in codes], "y": effects})
    frame.to_csv("t.csv", index=False)
    for name in ("train", "fit"):
        command(name, "t.csv", "--target", "y", "-o", "model.npz")
        assert b"shop1" not in Path("model.npz").read_bytes()
        assert np.corrcoef(orthogon.load("model.npz").predict(frame), effects)[0, 1] > 0.95


def test_not_even_hashes_are_kept_of_categories_that_change_nothing(command, monkeypatch):
    frame = people(1000)
    X = frame[["email", "x"]]
    orthogon.save(model := orthogon.TableRegressor(random_state=0).fit(X, frame.y), "model.npz")
    with np.load("model.npz") as archive:
        manifest = json.dumps(json.loads(archive["manifest"].tobytes()))
    assert '"email": []' in manifest
    monkeypatch.setattr(Variables, "without_unused_categories", lambda self, looked_up: self)
    keeping = orthogon.TableRegressor(random_state=0).fit(X, frame.y)
    assert_array_equal(model.predict_interval(X), keeping.predict_interval(X))
