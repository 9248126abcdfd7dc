"""A model that is fitted on any form of a table predicts alike on all of them."""

import datetime
import json
import time
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.feather
import pyarrow.parquet
import pytest
from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import orthogon

N_ROWS = 40
START = datetime.datetime(2023, 3, 20)  # clocks change in the weeks that follow
ZONE = ZoneInfo("Asia/Kolkata")  # by name, since polars makes UTC of a bare offset


def moment(rng):
    return START + datetime.timedelta(seconds=int(rng.integers(4 * 10**7)))


# How one cell is drawn, and the kind that its column must be given.
CELLS = {
    "real": (lambda rng: round(rng.normal(5, 100), 6), "number"),
    "whole": (lambda rng: int(rng.integers(-3, 4)), "number"),
    "word": (lambda rng: str(rng.choice(["Zürich", 'say "a"', "b, c", "x\ny", "#1"])), "category"),
    "code": (lambda rng: int(rng.choice([1, 20, 300])), "category"),
    "flag": (lambda rng: bool(rng.integers(2)), "boolean"),
    "day": (lambda rng: moment(rng).date(), "date"),
    "moment": (moment, "date"),
    "zoned": (lambda rng: moment(rng).replace(tzinfo=ZONE), "date"),
    "clock": (lambda rng: moment(rng).time(), "time"),
    "vector": (lambda rng: rng.normal(size=3).round(4).tolist(), "vector"),
}


def draw_columns(names, seed, missing):
    rng = np.random.default_rng(seed)
    columns = {"y": rng.normal(size=N_ROWS).tolist()}
    for name in names:
        gaps = (rng.random(N_ROWS) < missing) & (np.arange(N_ROWS) != 7)
        columns[name] = [None if gap else CELLS[name][0](rng) for gap in gaps]
    return columns


def write_files(columns):
    frame = pd.DataFrame(columns)
    frame.to_csv("pandas.csv", index=False)
    frame.to_parquet("pandas.parquet")
    pyarrow.parquet.write_table(pa.table(columns), "arrow.parquet")
    pl.DataFrame(columns).write_ipc("polars.feather")
    # Neither a sheet nor polars' CSV has lists, and a sheet has no time zones.
    flat = {n: [c and str(c) for c in columns[n]] for n in ("vector", "zoned") if n in columns}
    pl.DataFrame(columns | flat).write_csv("polars.csv", separator=";")
    frame.assign(**flat).to_excel("pandas.xlsx", index=False)
    with open("rows.jsonl", "w") as file:  # noqa: PTH123
        for row in zip(*columns.values(), strict=True):
            print(json.dumps(dict(zip(columns, row, strict=True)), default=str), file=file)


FILES = ["pandas.csv", "polars.csv", "pandas.parquet", "arrow.parquet", "polars.feather"]
FILES += ["pandas.xlsx", "rows.jsonl"]


@pytest.fixture
def set_time_zone(monkeypatch):
    def change(zone):
        monkeypatch.setenv("TZ", zone)
        time.tzset()

    yield change
    monkeypatch.delenv("TZ", raising=False)
    time.tzset()


@pytest.mark.parametrize("source", FILES)
@settings(
    max_examples=settings.default.max_examples // 15,
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)
@given(
    names=st.lists(st.sampled_from(list(CELLS)), min_size=1, unique=True),
    seed=st.integers(0, 2**32),
    missing=st.sampled_from([0, 0.1, 0.6]),
)
@example(names=list(CELLS), seed=1, missing=0.2)
def test_a_model_predicts_alike_on_every_form(command, set_time_zone, source, names, seed, missing):
    write_files(columns := draw_columns(names, seed, missing))
    flags = ["--n-components", 64, "--gamma", 0.3, "--alpha", 0.01]
    flags += ["--categorical", "code"] * ("code" in names)
    set_time_zone("EST5EDT")
    printed = command("fit", source, "--target", "y", *flags)
    kinds = dict(line.split()[:2] for line in printed.splitlines()[2 : 2 + len(names)])
    assert kinds == {name: CELLS[name][1] for name in names}
    model = orthogon.load("model.npz")
    expected = model.predict(columns)
    assert np.ptp(expected) > 0.01

    set_time_zone("NZST-12")
    command("fit", "arrow.parquet", "--target", "y", "-o", "other.npz", *flags)
    assert_allclose(orthogon.load("other.npz").predict(columns), expected, atol=1e-3)
    for file in FILES:
        assert "new category" not in command("predict", "model.npz", file, "-o", "out.npy")
        assert_allclose(np.load("out.npy"), expected, atol=1e-4, err_msg=file)
    frames = [
        pd.DataFrame(columns),
        pd.DataFrame(columns).convert_dtypes(),
        pd.DataFrame(columns, dtype=object)[model.columns].to_numpy(),
        pd.read_csv("pandas.csv"),
        pd.read_parquet("arrow.parquet", dtype_backend="pyarrow"),
        pd.read_excel("pandas.xlsx"),
        pl.DataFrame(columns),
        pl.read_csv("pandas.csv"),
        pa.table(columns),
    ]
    for index, frame in enumerate(frames):
        assert_allclose(model.predict(frame), expected, atol=1e-4, err_msg=f"frame {index}")
