"""`orthogon test`."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import orthogon


def table(seed, n=300, shift=0, share=0.5):
    rng = np.random.default_rng(seed)
    return pd.DataFrame(
        {
            "size": 1e6 * rng.standard_normal(n),
            "weight": rng.standard_normal(n) + shift,
            "colour": np.where(rng.random(n) < share, "red", "blue"),
        }
    )


@pytest.fixture
def compare(command):
    def run(a, b, *flags, fails=False):
        a.to_csv("a.csv", index=False)
        b.to_csv("$b$.csv", index=False, sep=";")
        printed = command("test", "a.csv", "$b$.csv", *flags, fails=fails)
        assert Path("test.png").exists() != fails
        return printed

    return run


def test_samples_of_one_distribution_do_not_differ(compare):
    printed = compare(table(0), table(1).iloc[:, ::-1].rename(columns=str.upper))
    assert "No difference was found at the 5% level" in printed
    assert float(re.search(r"p = ([\d.]+)", printed)[1]) > 0.05


@pytest.mark.parametrize(
    ("change", "named"), [({"shift": 1}, "weight"), ({"share": 0.9}, "colour")]
)
def test_a_difference_is_found_and_its_column_named(compare, change, named):
    printed = compare(table(0), table(1, **change))
    assert "p = 0.001" in printed
    assert f"differ, at the 5% level.\nChanged, the most first: {named!r}.\n" in printed


def test_columns_of_one_table_and_excluded_ones_are_left_out(compare):
    a, b = table(0).assign(label=1), table(1, shift=3).assign(id=range(300))
    printed = compare(a, b, "--exclude", "weight", "--exclude", "id", "--rows", 200)
    assert "'label' (not in $b$.csv)" in printed
    assert "200 and 200 rows" in printed
    assert "$b$.csv lacks the column 'label'" in printed
    assert "No difference was found in the other columns" in printed


def test_constant_tables_have_a_plot_and_a_pvalue_of_one(compare):
    constant = pd.DataFrame({"x": [0.1] * 9, "y": 3})
    assert "p = 1 " in compare(constant, constant)


@pytest.mark.parametrize(
    ("second", "flags", "message"),
    [
        (table(1).add_prefix("x"), [], "need the same columns"),
        (table(1).assign(weight="heavy"), [], "'weight' holds numbers in a.csv and text in"),
        (table(1, n=1), [], "at least 2 rows"),
        (table(1), ["--exclude", "mass"], "no column 'mass'"),
        (table(1), ["--permutations", 9], "the least p-value of 9 permutations"),
        (table(1), ["-o", "plot.txt"], "must end in"),
        (table(1), ["--method", "qr"], "method must be one of"),
    ],
)
def test_bad_input_names_the_cause_and_writes_nothing(compare, second, flags, message):
    assert message in compare(table(0), second, *flags, fails=True)


def test_arrays_must_have_one_width(command):
    np.save("a.npy", np.eye(5))
    np.save("b.npy", np.eye(4))
    assert "need the same columns" in command("test", "a.npy", "b.npy", fails=True)
    assert "No difference" in command("test", "a.npy", "a.npy", "-o", "null.svg")


def test_the_command_gives_what_the_function_does(compare):
    a, b = (
        table(seed, n, shift).assign(day=pd.date_range("2024-01-01", periods=n), flag=True)
        for seed, n, shift in [(0, 300, 0), (1, 280, 0.1)]
    )
    a.loc[::9, ["size", "colour"]] = None
    printed = compare(a, b, "--seed", 5)
    result = orthogon.drift_test(a, b, random_state=5)
    assert f"MMD² = {result.statistic:.3g} " in printed
    assert f"p = {result.pvalue:.3g} " in printed
    listed = [line.split() for line in printed.split("adjusted p\n")[1].splitlines()[:-1]]
    assert listed == [[name, f"{p:.3g}"] for name, p in result.columns.items()]


def test_drift_sets_the_exit_status_on_request(command):
    for name, frame in {"a": table(0), "same": table(1), "moved": table(1, shift=1)}.items():
        frame.assign(id=range(300)).to_csv(f"{name}.csv", index=False)
    assert "'id' (a row number)" in command("test", "a.csv", "same.csv", "--fail-on-drift")
    command("test", "a.csv", "moved.csv")
    assert (
        command("test", "a.csv", "moved.csv", "--fail-on-drift", "-o", "x.png", fails=True) == "3"
    )
    assert Path("x.png").exists()


def test_one_column_among_many_raises_the_alarm(compare):
    a, b = np.random.default_rng(0).normal(size=(2, 200, 200))
    b[:, 7] = np.sign(b[:, 7])
    printed = compare(pd.DataFrame(a), pd.DataFrame(b))
    assert float(re.search(r"p = ([\d.]+)", printed)[1]) > 0.05
    assert "Changed, the most first: '7'." in printed


def test_every_kind_can_be_plotted(compare):
    def frame(n):
        clock = [f"{hour % n}:30" for hour in range(60)]
        days = pd.date_range("2024-01-01", periods=60, freq=f"{n}D")
        return pd.DataFrame({"$a$": clock, "d": days, "v": f"[1, {n}]", "e": n if n > 9 else None})

    assert "The tables differ" in compare(frame(5), frame(20))


def test_a_column_that_has_vanished_is_drift_unless_it_is_excluded(command):
    whole = table(0).assign(key=[f"k{i}" for i in range(300)])
    whole.to_csv("whole.csv", index=False)
    cases = [("weight", whole.drop(columns="weight")), ("key", whole.assign(key=None))]
    for name, frame in cases:
        frame.to_csv("less.csv", index=False)
        for files in (["whole.csv", "less.csv"], ["less.csv", "whole.csv"]):
            assert command("test", *files, "--fail-on-drift", fails=True) == "3"
        assert f"less.csv lacks the column {name!r}" in command("test", *files[::-1])
        assert "No difference" in command("test", *files, "--fail-on-drift", "--exclude", name)


def test_a_float32_copy_is_no_drift_in_any_file(command):
    prices = np.random.default_rng(0).choice([0.99, 2.49, 4.99, 9.99], 500)
    frame = pd.DataFrame({"price": prices, "third": prices / 3})
    frame.to_parquet("a.parquet")
    frame.astype("f4").to_parquet("b.parquet")
    frame.astype("f4").to_csv("b.csv", index=False)
    frame.astype("f4").to_csv("c.csv", index=False, float_format="%.9g")
    for name in ("b.parquet", "b.csv", "c.csv"):
        assert "p = 1 " in command("test", "a.parquet", name, "--fail-on-drift")
