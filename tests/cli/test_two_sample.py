"""`orthogon test`."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest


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
    ("change", "named"), [({"shift": 1}, r"'weight' \+0\.[89]"), ({"share": 0.9}, "'colour' = ")]
)
def test_a_difference_is_found_and_its_column_named(compare, change, named):
    printed = compare(table(0), table(1, **change))
    assert "p = 0.001" in printed
    assert re.search(f"The tables differ.*deviations: {named}", printed, re.DOTALL)


def test_columns_of_one_table_and_excluded_ones_are_left_out(compare):
    a, b = table(0).assign(label=1), table(1, shift=3).assign(id=range(300))
    printed = compare(a, b, "--exclude", "weight", "--exclude", "id", "--rows", 200)
    assert "only one table has them: 'label'." in printed
    assert "200 and 200 rows" in printed
    assert "No difference" in printed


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
