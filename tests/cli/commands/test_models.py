"""`orthogon fit`, `predict` and `features`, from files to files."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import orthogon
from orthogon.data import _applying, _table
from orthogon.ridge_table import _training

RNG = np.random.default_rng(0)
TABLE = pd.DataFrame(
    {
        "size": RNG.normal(1000, 300, 400).round(1),
        "city": RNG.choice(["Zürich", "Oslo", "NA"], 400),
        "depth": RNG.normal(0, 0.01, 400).round(5),
    }
)
PRICE = np.sin((TABLE["size"] - 1000) / 300) + (TABLE.city == "Oslo")
LABEL = np.where((TABLE["size"] > 1000) ^ (TABLE.city == "Oslo"), "=1+1", "-1")
QUICK = ("--n-components", 128)


@pytest.fixture(autouse=True)
def files(command, monkeypatch):
    monkeypatch.setattr(_table, "BATCH_CELLS", 16 * 150)
    monkeypatch.setattr(_training, "_BATCH_ROWS", 100)
    monkeypatch.setattr(_applying, "_BATCH_CELLS", 500)
    TABLE.assign(price=PRICE).to_csv("train.csv", index=False)
    TABLE.to_csv("test.csv", index=False)


def score(printed):
    return float(re.search(r"Held-out \S+: (\S+) on 40 rows", printed)[1])


def read(path):
    if path.endswith("npy"):
        return np.load(path)
    if path.endswith("npz"):
        return np.load(path)["values"]
    frame = (
        pd.read_parquet(path)
        if path.endswith("parquet")
        else pd.read_csv(path, sep=None, engine="python")
    )
    return frame.to_numpy()


def test_regression_from_a_file_to_predictions_by_name(command):
    printed = command("fit", "train.csv", "--target", "price")
    assert "Regression of 'price'" in printed
    assert score(printed) > 0.98
    shuffled = (
        TABLE[["depth", "city", "size"]].rename(columns={"size": " Size"}).assign(id=range(400))
    )
    shuffled.to_parquet("other.parquet")
    assert "Left out: 'id'" in command("predict", "model.npz", "other.parquet", "-o", "out.csv")
    predictions = pd.read_csv("out.csv")["price"]
    assert np.abs(predictions - PRICE).mean() < 0.02

    model = orthogon.load("model.npz")
    for table in (shuffled, shuffled.to_dict("list"), TABLE[model.columns].to_numpy()):
        assert_allclose(model.predict(table), predictions, atol=1e-4)
    with pytest.raises(ValueError, match="no column 'size'"):
        model.predict(TABLE[["city", "depth"]])


def test_a_model_loads_without_the_cli_extra(command, run_python):
    command("fit", "train.csv", "--target", "price", *QUICK)
    code = """
import sys
sys.modules.update(dict.fromkeys(["polars", "pyarrow", "typer", "pandas"]))
import orthogon
print(orthogon.load("model.npz").predict({"size": [1000], "depth": [0], "city": ["Oslo"]})[0])
"""
    assert float(run_python(code)) == pytest.approx(1, abs=0.1)


def test_labels_that_look_like_formulas_stay_text(command):
    TABLE.assign(**{"@class": LABEL}).to_csv("train.csv", index=False)
    arguments = ("fit", "train.csv", "--target", "@class", *QUICK)
    assert score(command(*arguments)) > 0.85
    command("predict", "model.npz", "train.csv", "--keep", "@class")
    written = pd.read_csv("predictions.csv", dtype=str)
    assert list(written.columns) == ["'@class_input", "'@class"]
    assert set(written.to_numpy().ravel()) == {"'=1+1", "-1"}
    command("predict", "model.npz", "test.csv", "-o", "out.parquet")
    assert np.mean(read("out.parquet")[:, 0] == LABEL) > 0.9


@pytest.mark.parametrize(
    ("values", "flags", "task"),
    [
        (PRICE.round(), (), "Classification into 4 classes"),
        (PRICE.round(), ("--task", "regression"), "Regression"),
        ((100 * PRICE).round(), (), "Regression"),
        (PRICE.round() / 2, ("--task", "classification"), "Classification into 4 classes"),
    ],
)
def test_the_task_is_picked_or_overridden(command, values, flags, task):
    TABLE.assign(y=values).to_csv("train.csv", index=False)
    assert task in command("fit", "train.csv", "--target", "Y", *QUICK, *flags)
    command("predict", "model.npz", "test.csv")
    assert np.abs(pd.read_csv("predictions.csv").y - values).mean() < 0.4 * values.std()


def test_the_held_out_score_is_not_a_training_score(command):
    TABLE.assign(noise=RNG.normal(size=400)).to_csv("train.csv", index=False)
    flags = ("--gamma", 50, "--alpha", 1e-3, "--n-components", 1024)
    assert score(command("fit", "train.csv", "--target", "noise", *flags)) < 0.1
    model = orthogon.load("model.npz")
    noise = pd.read_csv("train.csv").noise
    assert np.mean((model.predict(TABLE) - noise) ** 2) < 0.01  # every row was learnt in the end


@pytest.mark.parametrize(
    ("options", "flags"),
    [
        (
            {"sep": ";", "decimal": ",", "encoding": "cp1252"},
            ("--decimal", ",", "--encoding", "cp1252"),
        ),
        ({"sep": "\t", "encoding": "utf-16", "lineterminator": "\r\n"}, ("--encoding", "utf-16")),
        ({"encoding": "utf-8-sig"}, ()),
    ],
)
def test_a_file_as_people_save_it_gives_the_same_model(command, options, flags):
    TABLE.assign(price=PRICE).to_csv("saved.txt", **options)
    command("fit", "train.csv", "--target", "price", *QUICK)
    if flags:
        assert "--encoding" in command("fit", "saved.txt", "--target", "price", fails=True)
    command("fit", "saved.txt", "--target", "price", "-o", "other.npz", *QUICK, *flags)
    assert_array_equal(
        orthogon.load("other.npz").predict(TABLE), orthogon.load("model.npz").predict(TABLE)
    )


def test_arrays_take_a_target_beside_them_or_among_their_columns(command):
    X = TABLE[["size", "depth"]].to_numpy()
    labels = np.where(X[:, 0] > 1000, "large", "small")
    np.savez("t.npz", x=X, y=labels, new=X[:50])
    assert score(command("fit", "t.npz", "--target", "y", *QUICK)) > 0.9
    command("predict", "model.npz", "t.npz", "--key", "new", "-o", "out.npy")
    assert np.mean(read("out.npy") == labels[:50]) > 0.9
    np.save("t.npy", np.column_stack([X, X[:, 0] ** 2]))
    assert score(command("fit", "t.npy", "--target", 2, *QUICK)) > 0.99


def test_skipped_rows_and_new_categories_are_reported(command):
    command("fit", "train.csv", "--target", "price", *QUICK)
    Path("test.csv").write_text("size,city,depth,note\n900,Oslo,0,\n,Oslo,0,a\n900,Lima,0,b\n")
    arguments = ("predict", "model.npz", "test.csv", "-o", "out.csv", "--keep", "note")
    assert "1 cell(s) are missing in 'size'" in command(*arguments)
    assert len(pd.read_csv("out.csv").dropna(subset="price")) == 3
    Path("test.csv").write_text(Path("test.csv").read_text() + "big,Oslo,0,c\n900,Oslo,0,d\n")
    printed = command(*arguments, "--skip-bad-rows")
    assert "Skipped 1 row" in printed
    assert "'city' has 1 of 4 values that the model never saw" in printed
    assert pd.read_csv("out.csv").row.tolist() == [1, 2, 3, 5]


def test_a_column_that_a_map_reads_cannot_be_excluded(command):
    command("features", "test.csv", "--save", "map.npz", *QUICK)
    arguments = "features", "train.csv", "--model", "map.npz", "--exclude"
    assert "--exclude has 'city', which the model reads" in command(*arguments, "city", fails=True)
    assert "Wrote 400 rows" in command(*arguments, "price")


@pytest.mark.parametrize("suffix", ["csv", "tsv", "parquet", "npy", "npz"])
def test_features_are_the_samplers_in_every_format(command, suffix):
    command(
        "features",
        "test.csv",
        "-o",
        f"f.{suffix}",
        "--n-components",
        9,
        "--gamma",
        0.2,
        "--seed",
        3,
    )
    numbers = TABLE[["size", "depth"]]
    X = np.column_stack(
        [(numbers - numbers.mean()) / numbers.std(ddof=0), pd.get_dummies(TABLE.city)]
    )
    expected = orthogon.RBFSampler(gamma=0.2, n_components=9, random_state=3).fit_transform(
        X.astype(float)
    )
    assert_allclose(read(f"f.{suffix}"), expected, atol=1e-5)


@pytest.mark.parametrize("kernel", ["rbf", "matern", "relu"])
def test_a_saved_map_gives_another_file_the_same_features(command, kernel):
    command(
        "features",
        "train.csv",
        "--exclude",
        "price",
        "--kernel",
        kernel,
        *QUICK,
        "--save",
        "map.npz",
    )
    TABLE[:7].to_csv("few.csv", index=False)
    command("features", "few.csv", "--model", "map.npz", "-o", "few.npy")
    assert_allclose(read("few.npy"), read("features.npy")[:7], atol=1e-6)
    assert_allclose(orthogon.load("map.npz").transform(TABLE[:7]), read("few.npy"), atol=1e-6)
    assert "only makes features" in command("predict", "map.npz", "test.csv", fails=True)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("fit train.csv --target cost", "no column 'cost'. It has 'size', 'city'"),
        ("fit train.csv --target city --task regression", "is text"),
        ("fit train.csv --target price -o train.csv", "would overwrite an input"),
        ("fit train.csv --target price --n-components 5000000", "At most n_components="),
        ("fit train.csv --target price --method best", "got 'best'"),
        ("fit odd.csv --target y --exclude one", "no column of numbers or other data"),
        ("fit many.csv --target y", "over 1,000 different values, too many for categories"),
        (
            "predict model.npz bad.csv",
            "not a finite number. Correct it, or skip such rows with --skip-bad-rows.",
        ),
        ("fit odd.csv --target one --exclude id", "has one value"),
        ("fit tiny.csv --target y", "has 3 usable rows"),
        ("predict model.npz odd.csv", "no column 'size', 'depth', 'city'"),
        ("predict train.csv test.csv", "not written by orthogon.save"),
        ("predict kac.npz test.csv", "holds a Kac"),
        ("predict model.npz test.csv -o out.xlsx", "must end in .csv, .tsv"),
        ("predict model.npz test.csv -o out.npy --keep city", "Write a .csv"),
        ("predict model.npz test.csv -o test.csv", "would overwrite an input"),
        ("features test.csv --kernel cubic", "got 'cubic'"),
        ("features test.csv --save nowhere/map.npz", "create the folder"),
    ],
)
def test_bad_input_gets_a_message_and_changes_nothing(command, arguments, message):
    command("fit", "train.csv", "--target", "price", "--n-components", 8, "--gamma", 1)
    orthogon.save(orthogon.Kac(3), "kac.npz")
    Path("odd.csv").write_text("id,one,y\n" + "".join(f"r{i},1,{i}\n" for i in range(30)))
    Path("many.csv").write_text("w,y\n" + "".join(f"w{i // 2},{i % 7}\n" for i in range(2200)))
    Path("bad.csv").write_text("size,city,depth\n1,Oslo,0\n2,Oslo,0\nfew,Oslo,0\n")
    Path("tiny.csv").write_text("x,y\n1,2\n3,4\n5,6\n")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    assert message in command(*arguments.split(), fails=True)
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_the_summary_comes_first_and_is_abridged_for_a_wide_table(command):
    frame = TABLE.assign(depth=TABLE.depth.mask(TABLE.index % 4 == 0), id=range(400), price=PRICE)
    frame.to_csv("train.csv", index=False)
    lines = command("fit", "train.csv", "--target", "price", *QUICK).splitlines()
    assert lines[0] == "train.csv: 400 rows, 3 columns in use."
    assert lines[3].split() == ["city", "category", "0%", TABLE.city[0]]
    assert lines[4].split() == ["depth", "number", "25%", str(TABLE.depth[1])]
    assert lines[6] == "Left out: 'id' (a row number)."
    pd.DataFrame(RNG.normal(size=(9, 500))).assign(city="Oslo").to_csv("wide.csv", index=False)
    printed = command("features", "wide.csv")
    assert len(printed.splitlines()) < 20
    assert "city" in printed
    assert "and 489 of kind number" in printed


def test_missing_cells_and_dates_are_learnt_from(command):
    rng = np.random.default_rng(1)
    when = pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(24 * 60, size=400), "h")
    gap = rng.random(400) < 0.3
    y = np.sin(2 * np.pi * when.hour / 24) + 2 * gap
    frame = pd.DataFrame({"when": when, "x": np.where(gap, np.nan, rng.normal(size=400)), "y": y})
    frame.assign(y=frame.y.mask(frame.index < 5)).to_csv("train.csv", index=False)
    assert "Left out 5 row(s) in which the target" in command("fit", "train.csv", "--target", "y")
    command("predict", "model.npz", "train.csv")
    assert np.abs(pd.read_csv("predictions.csv").y - frame.y).max() < 0.2


@pytest.mark.parametrize(
    ("labels", "dtype"),
    [
        (["1.1", "1.10"], "U"),
        (["007", "7"], "U"),
        (["+1", "-1"], "U"),
        (["1e3", "2e3"], "U"),
        (["Tea", "tea"], "U"),
        (["None", "Mild"], "U"),
        (["TRUE", "FALSE"], "U"),
        (["2024-01-31", "2024-02-01"], "U"),
        (["True", "False"], "b"),
        (["1.0", "2.0"], "f"),
        (["9007199254740993", "9007199254740992"], "i"),
    ],
)
def test_labels_come_back_as_they_were_written(command, labels, dtype):
    written = np.where(TABLE.city == "Oslo", *labels)
    TABLE.assign(y=written).to_csv("train.csv", index=False)
    printed = command("fit", "train.csv", "--target", "y", "--task", "classification", *QUICK)
    assert ("kept apart: 'Tea', 'tea'" in printed) == ("Tea" in labels)
    command("predict", "model.npz", "test.csv")
    assert_array_equal(pd.read_csv("predictions.csv", dtype=str, na_filter=False).y, written)
    predicted = orthogon.load("model.npz").predict(TABLE)
    assert predicted.dtype.kind == dtype
    assert_array_equal(predicted.astype(str), written)


def test_numbers_that_may_be_labels_are_remarked_on(command):
    TABLE.assign(y=np.tile(["1.1", "1.10", "1.2", "2"], 100)).to_csv("train.csv", index=False)
    assert "one number in two ways" in command("fit", "train.csv", "--target", "y", *QUICK)


@pytest.mark.parametrize("flags", [(), ("--no-standardize", "--exclude", "city")])
def test_a_target_and_a_column_far_from_zero_keep_their_digits(command, flags):
    x = np.random.default_rng(1).random(400)
    frame = TABLE[["city"]].assign(x=1e9 + x, y=1.7e9 + 300 * x)
    frame.to_csv("train.csv", index=False)
    command("fit", "train.csv", "--target", "y", *QUICK, *flags)
    command("predict", "model.npz", "train.csv")
    assert_allclose(pd.read_csv("predictions.csv").y, frame.y, rtol=0, atol=3)


def test_the_order_of_dates_is_kept_with_the_model(command):
    days = pd.date_range("2024-01-01", periods=400)
    frame = pd.DataFrame({"day": days.strftime("%d/%m/%Y"), "y": np.arange(400) / 3})
    frame.to_csv("train.csv", index=False)
    command("fit", "train.csv", "--target", "y", *QUICK)
    frame[31:40].to_csv("test.csv", index=False)  # each of which could also be in January
    command("predict", "model.npz", "test.csv")
    model = orthogon.load("model.npz")
    for predicted in (pd.read_csv("predictions.csv").y, model.predict(frame[31:40])):
        assert_allclose(predicted, model.predict({"day": days[31:40]}), atol=1e-3)
