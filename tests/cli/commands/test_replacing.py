"""A command loses nothing that it was not told to replace, and writes cells as they came."""

import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

pytestmark = pytest.mark.any_isa

FIT = "fit t.csv --target y --n-components 16 --gamma 1"

# Each command, and the file that it writes unless it is told another.
DEFAULTS = {
    "train t.csv --target y": "model.npz",
    FIT: "model.npz",
    "predict ridge.npz t.csv": "predictions.csv",
    "features t.csv --n-components 8": "features.npy",
    "index t.csv": "index.npz",
    "search vectors.npz t.csv": "hits.csv",
}
PICTURES = {
    "train t.csv --target y -o sales.npz": "sales.png",
    "test t.csv t.csv": "test.png",
    "compare t.csv --n-components 2 --seeds 2": "compare.png",
    "study mixing --quick --seeds 2": "mixing-quick.png",
}


@pytest.fixture
def run(command):
    rows = np.random.default_rng(0).normal(size=(30, 2))
    pd.DataFrame(rows, columns=["x", "y"]).to_csv("t.csv", index=False)
    command(*FIT.split(), "-o", "ridge.npz")
    command("index", "t.csv", "-o", "vectors.npz")
    return lambda line, **options: command(*line.split(), **options)


def backups():
    return sorted(path.name for path in Path().glob("*~"))


@pytest.mark.parametrize(("line", "name"), DEFAULTS.items())
def test_a_file_is_kept_unless_the_user_named_it(run, line, name):
    Path(name).write_text("mine")
    assert f"Kept the old {name} as {name}.~1~." in run(line)
    assert Path(f"{name}.~1~").read_text() == "mine"
    assert Path(name).read_bytes() != b"mine"
    assert "Kept" not in run(f"{line} -o {name}")
    assert backups() == [f"{name}.~1~"]


@pytest.mark.parametrize(("line", "name"), PICTURES.items())
def test_a_picture_is_kept_unless_orthogon_drew_it(run, line, name):
    Figure().savefig(name)
    mine = Path(name).read_bytes()
    assert f"Kept the old {name}" in run(line)
    assert "Kept" not in run(line)
    assert backups() == [f"{name}.~1~"]
    assert Path(f"{name}.~1~").read_bytes() == mine


def test_a_backup_takes_the_next_number_and_the_old_mode_and_time(run):
    Path("predictions.csv.~9~").write_text("older")
    old = Path("predictions.csv")
    old.write_text("old")
    old.chmod(0o600)
    os.utime(old, (1000, 2000))
    before = old.stat()
    run("predict ridge.npz t.csv")
    after = Path("predictions.csv.~10~").stat()
    assert (after.st_mode, after.st_mtime) == (before.st_mode, before.st_mtime)
    assert Path("predictions.csv.~9~").read_text() == "older"


def test_a_command_that_fails_makes_no_backup(run):
    Path("predictions.csv").write_text("mine")
    Path("bad.csv").write_text("x\n1\n2\nfew\n")
    run("predict ridge.npz bad.csv", fails=True)
    assert Path("predictions.csv").read_text() == "mine"
    assert backups() == []


NUMBERS = ["-.5", "+.5", "-5.", "-1e-3", "-1,5", "-1,234.5", "-1.234,5", "-5%", "-$3", "-inf", "-"]
FORMULAS = [
    "=1+1",
    "-1+2",
    "+A1",
    "@SUM(A1)",
    "-2+cmd|' /C calc'!A0",
    "-1,A1",
    "-e1",
    "+1 555 0100",
]


def test_only_text_is_marked_for_a_spreadsheet_and_parquet_is_exact(run):
    cells = NUMBERS + FORMULAS
    pd.DataFrame({"x": 1.0, "note": cells}).to_csv("new.csv", index=False)
    printed = run("predict ridge.npz new.csv --keep note")
    assert f"Marked {len(FORMULAS)} cell(s)" in printed
    assert ".parquet output keeps them exactly" in printed
    written = pd.read_csv("predictions.csv", dtype=str).note.tolist()
    assert written == NUMBERS + [f"'{cell}" for cell in FORMULAS]
    assert "Marked" not in run("predict ridge.npz new.csv --keep note -o out.parquet")
    assert pd.read_parquet("out.parquet").note.tolist() == cells


def test_every_kept_column_has_a_name_of_its_own(run):
    Path("new.csv").write_text("x,y,y_input\n1,2,3\n")
    run("predict ridge.npz new.csv --keep y --keep y_input")
    written = pd.read_csv("predictions.csv")
    assert written.iloc[0, :2].to_dict() == {"y_input_input": 2, "y_input": 3}
