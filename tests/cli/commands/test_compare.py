import re
from pathlib import Path

import matplotlib.image
import numpy as np
import pytest

import orthogon
from orthogon import _orthogon_core
from orthogon.studies import _timing

QUICK = ("--n-components", 32, "--seeds", 4)


@pytest.fixture(autouse=True)
def no_pauses(monkeypatch):
    monkeypatch.setattr(_timing, "settle", lambda *_: None)


def gains(printed):
    rows = re.findall(r"^ (\S.*?)\s+\d\.\de\S+ ±\s*\d+%\s+([\d,.]+)×", printed, re.MULTILINE)
    return {name: float(gain.replace(",", "")) for name, gain in rows}


def write_table(name="t.csv", rows=200):
    X = np.random.default_rng(0).normal(size=(rows, 3)) * [1, 10, 100]
    lines = [f"{i},{'ab'[i % 2]},{x},{y},{z}" for i, (x, y, z) in enumerate(X)]
    Path(name).write_text("\n".join([",[red]kind,x,y,z", *lines]))


def test_with_no_file_it_compares_every_method_on_the_digits(command):
    printed = command("compare", "--n-components", 256, "--seeds", 4, "--rows", 600)
    found = gains(printed)
    assert len(found) == 10
    assert found["sklearn RBFSampler"] == 1
    assert found["hadamard (auto)"] > 4 * found["iid"]
    assert matplotlib.image.imread("compare.png").std() > 0


def test_it_says_which_columns_it_left_out(command):
    write_table("a $^$ [b].csv")
    printed = command("compare", "a $^$ [b].csv", *QUICK, "--exclude", " Z", "-o", "plot.svg")
    assert "200 rows, 2 columns in use" in printed
    assert "Left out: '0' (an unnamed index), '[red]kind' (text), 'z' (excluded)." in printed
    assert "200 standardised rows" in printed
    assert "<svg" in Path("plot.svg").read_text()


def test_arrays_keep_their_scale_and_single_precision(command):
    np.savez("t.npz", y=np.arange(20), x=np.random.default_rng(0).random((20, 5), np.float32))
    printed = command("compare", "t.npz", *QUICK, "--gamma", 0.5)
    assert "Left out: 'y' (another array)" in printed
    assert "20 unscaled rows in float32, gamma = 0.5" in printed
    assert "Nystroem is left out" in printed


def test_constant_data_is_compared_too(command):
    np.save("t.npy", np.zeros((9, 2)))
    assert "gamma = 1;" in command("compare", "t.npy", *QUICK)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["missing.csv"], "no file missing.csv"),
        (["few.csv"], "needs 4 rows; few.csv has 2"),
        (["t.csv", "--gamma", "wide"], "got 'wide'"),
        (["t.csv", "--exclude", "w"], "no column 'w'. It has '0', '[red]kind', 'x'"),
        (["t.csv", "--decimal", "x"], "--decimal must be"),
        (["t.csv", "--delimiter", "|"], "no column of numbers"),
        (["t.csv", "-o", "t.csv"], "--output must end in .png"),
        (["t.csv", "-o", "nowhere/p.png"], "create the folder"),
        (["t.csv", "--seeds", 1], "--seeds"),
    ],
)
def test_bad_input_gets_a_message_and_writes_nothing(command, arguments, message):
    write_table()
    write_table("few.csv", rows=2)
    assert message in command("compare", *arguments, fails=True)
    assert {path.name for path in Path().iterdir()} == {"t.csv", "few.csv"}


def test_info_shows_the_instruction_set_and_threads(command):
    printed = command("info")
    assert re.search(rf"instruction set +{_orthogon_core.instruction_set}\n", printed)
    assert re.search(rf"threads +{orthogon.get_num_threads()}\n", printed)
