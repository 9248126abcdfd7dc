"""Signals leave no mess, and neither a closed pipe nor the locale costs a result."""

import errno
import io
import os
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import orthogon
from orthogon.__main__ import main
from orthogon.cli.commands._process import ending_cleanly
from orthogon.data.files._csv import _CsvTable

pytestmark = [
    pytest.mark.any_isa,
    pytest.mark.skipif(sys.platform != "linux", reason="needs Linux"),
]

SIZES = np.random.default_rng(0).normal(size=40)
FRAME = pd.DataFrame({"größe": SIZES, "b": SIZES[::-1], "süß": np.where(SIZES > 0, "да", "né")})
FIT = "fit t.csv --target b --gamma 1 --alpha 1"


@pytest.fixture
def status(tmp_path, monkeypatch):
    """Runs `orthogon` beside a table, in a folder that is also the temporary one."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    FRAME.to_csv("t.csv", index=False)

    def run(line):
        monkeypatch.setattr(sys, "argv", ["orthogon", *line.split()])
        with pytest.raises(SystemExit) as stop:
            main()
        return stop.value.code

    return run


@pytest.fixture(params=["SIGINT", "SIGTERM", "SIGHUP"])
def number(request):
    """A signal that fails the test if the command does not handle it."""
    number = signal.Signals[request.param]
    before = signal.signal(number, lambda *_: pytest.fail("the signal was not handled"))
    yield number
    signal.signal(number, before)


@pytest.mark.parametrize("line", [FIT, "features t.csv --save map.npz", "test t.csv t.csv"])
def test_a_signal_during_a_scan_leaves_nothing(status, monkeypatch, capsys, number, line):
    scan, handler = _CsvTable.blocks, signal.getsignal(number)

    def interrupted(*arguments):
        for batch in scan(*arguments):
            assert list(Path().glob("orthogon-*/rows.csv"))
            signal.raise_signal(number)
            yield batch

    monkeypatch.setattr(_CsvTable, "blocks", interrupted)
    assert status(line) == 128 + number
    assert [path.name for path in Path().iterdir()] == ["t.csv"]
    assert capsys.readouterr().err == ""
    assert signal.getsignal(number) is handler


def test_neither_a_repeated_signal_nor_another_error_changes_the_ending(number):
    def work():
        try:
            signal.raise_signal(number)
        finally:
            signal.raise_signal(number)
            cleaned.append(True)
            raise ImportError("as an extension module reports any interruption")

    cleaned = []
    with pytest.raises(SystemExit, match=str(128 + number)), ending_cleanly():
        work()
    assert cleaned


def test_an_ignored_signal_stays_ignored(number):
    signal.signal(number, signal.SIG_IGN)
    with ending_cleanly():
        assert signal.getsignal(number) == signal.SIG_IGN


@pytest.mark.parametrize(
    ("line", "code", "written"),
    [
        (FIT, 0, "model.npz"),
        ("test t.csv moved.csv --fail-on-drift --permutations 99", 3, "test.png"),
    ],
)
def test_a_closed_pipe_costs_no_result(status, monkeypatch, line, code, written):
    FRAME.assign(b=FRAME.b + 9).to_csv("moved.csv", index=False)
    reading, writing = os.pipe()
    os.close(reading)
    with os.fdopen(writing, "w") as pipe, monkeypatch.context() as patch:
        patch.setattr(sys, "stdout", pipe)
        assert status(line) == code
    assert Path(written).stat().st_size


def test_a_log_on_a_full_disk_is_an_error_only_after_the_work(status, monkeypatch):
    class Full(io.FileIO):
        def write(self, data):
            raise OSError(errno.ENOSPC, "No space left on device")

    with Full("log", "w") as file, monkeypatch.context() as patch:
        patch.setattr(sys, "stdout", io.TextIOWrapper(file, "utf-8", write_through=True))
        assert "Cannot print to the standard output: No space" in status(FIT)
    assert orthogon.load("model.npz").target == "b"


# Arguments are given as the system gives them, in bytes that this locale cannot read.
IN_ASCII = """
import os, sys
from orthogon.__main__ import main
assert sys.stdout.encoding == sys.getfilesystemencoding() == "ascii"
for line in {lines!a}:
    sys.argv = ["orthogon", *os.fsdecode(line.encode()).split()]
    try:
        main()
    except SystemExit as stop:
        assert not stop.code, (line, stop.code)
"""


def test_every_command_works_in_an_ascii_locale(tmp_path, run_python):
    FRAME.to_csv(tmp_path / "tä.csv", index=False)
    FRAME.to_parquet(tmp_path / "tä.parquet")
    FRAME.to_feather(tmp_path / "tä.feather")
    FRAME.to_excel(tmp_path / "tä.xlsx", sheet_name="März", index=False)
    FRAME.to_json(tmp_path / "tä.jsonl", orient="records", lines=True, force_ascii=False)
    (tmp_path / "tömp").mkdir()
    lines = [
        "info",
        "fit --help",
        "fit tä.csv --target größe --gamma 1 --categorical süß",
        "train tä.parquet --target süß --time-limit 0.2 -o mä.npz",
        "predict mä.npz tä.xlsx --sheet März --keep größe --probabilities -o pä.csv",
        "features tä.jsonl --keep süß --n-components 2 -o fä.parquet",
        "index tä.feather --exclude süß -o iä.npz",
        "search iä.npz tä.csv --keep süß --rerank tä.feather -k 1 -o hä.tsv",
        "test tä.csv tä.feather --permutations 19 -o tä.svg",
        "compare tä.csv --n-components 1 --seeds 2 -o cä.png",
        "study",
    ]
    locale = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0", "PYTHONIOENCODING": ""}
    printed = run_python(IN_ASCII.format(lines=lines), TMPDIR=str(tmp_path / "tömp"), **locale)
    assert r"gr\xf6\xdfe" in printed
    predicted = pd.read_csv(tmp_path / "pä.csv")
    assert list(predicted) == ["größe", "süß", "probability_né", "probability_да"]
    assert set(predicted["süß"]) == {"да", "né"}
    assert pd.read_parquet(tmp_path / "fä.parquet")["süß"].tolist() == FRAME["süß"].tolist()
    assert "tä.feather" in (tmp_path / "tä.svg").read_text("utf-8")


@pytest.mark.any_isa
def test_the_main_commands_import_neither_scikit_learn_nor_pandas(tmp_path):
    X = np.random.default_rng(0).standard_normal((60, 4))
    np.savetxt(tmp_path / "t.csv", X, delimiter=",", header="a,b,c,y", comments="")
    lines = [
        "train t.csv --target y",
        "predict model.npz t.csv",
        "index t.csv",
        "search index.npz t.csv",
    ]
    script = f"""
import contextlib, sys
from orthogon.__main__ import main
for line in {lines}:
    sys.argv[1:] = line.split()
    with contextlib.suppress(SystemExit):
        main()
sys.exit(" ".join({{"sklearn", "pandas"}} & set(sys.modules)) or None)
"""
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
    assert {"predictions.csv", "hits.csv"} <= {path.name for path in tmp_path.iterdir()}
    # What the stand-ins wrote opens as the public classes.
    assert type(orthogon.load(tmp_path / "model.npz")) is orthogon.TableRegressor
    assert type(orthogon.load(tmp_path / "index.npz").quantizer) is orthogon.VectorQuantizer
