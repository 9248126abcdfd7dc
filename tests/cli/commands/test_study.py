"""`orthogon study`."""

import json
import re
from pathlib import Path

import matplotlib.image
import numpy as np
import pytest

from orthogon.cli.commands._study_data import load_data

SHOWN = {
    "kernels": "sklearn Nystroem",
    "gain": "as printed",
    "mixing": "HadamardChain",
    "estimators": "sliced Wasserstein",
    "descent": "PCA of digits",
    "zas": "near identity",
    "parity": "product unit",
    "policies": "KAMA 50/100/50",
    "copying": "scoRNN",
    "speech": "repeat the input",
}


def test_with_no_name_it_lists_the_studies(command):
    printed = command("study")
    assert all(name in printed for name in SHOWN)


@pytest.mark.parametrize("name", SHOWN)
def test_a_quick_study_writes_its_results_and_resumes(command, name):
    printed = command("study", name, "--quick", "-o", "new/out")
    record = Path(f"new/out/{name}-quick.json")
    runs = json.loads(record.read_text())
    assert SHOWN[name] in printed
    assert count_kept(printed) == (0, len(runs))
    assert "nan" not in (printed + record.read_text()).lower()
    assert matplotlib.image.imread(record.with_suffix(".png")).std() > 0
    assert len(list(record.parent.iterdir())) == 2

    record.write_text(json.dumps(runs[:-1]))
    printed = command("study", name, "--quick", "-o", "new/out")
    assert count_kept(printed) == (len(runs) - 1, len(runs))
    again = json.loads(record.read_text())
    for run in (runs[-1], again[-1]):
        for timing in ("seconds", "step seconds", "share"):
            run["result"].pop(timing, None)
    assert again == runs


def count_kept(printed):
    counts = re.findall(r"(\d+) of (\d+) (?:further )?runs are already", printed)
    return tuple(np.array(counts, int).sum(axis=0))


def test_another_file_of_that_name_is_left_alone(command):
    Path("gain-quick.json").write_text('{"mine": 1}')
    assert "not the record of a study" in command("study", "gain", "--quick", fails=True)
    assert Path("gain-quick.json").read_text() == '{"mine": 1}'


def write_wine(seed=0, width=11, delimiter=";", **saving):
    values = np.random.default_rng(seed).integers(3, 9, (120, width + 1))
    lines = [[f'"x{i}"' for i in range(width)] + ['"quality"'], *values.astype(str)]
    text = "\n".join(map(delimiter.join, lines))
    Path("winequality-white.csv").write_text(text, **saving)
    return values


def test_a_study_reads_the_sets_that_are_there_and_notices_a_change(command):
    arguments = "study", "descent", "--quick", "--seeds", 2, "--data", "."
    write_wine()
    printed = command(*arguments, "--jobs", 2)
    assert all(text in printed for text in ("PCA of wine", "lacks them: letter-recognition.csv"))
    write_wine(delimiter=",", encoding="utf-8-sig", newline="\r\n")
    assert "6 of 6" in command(*arguments)
    write_wine(seed=1)
    assert "4 of 6" in command(*arguments)


def test_tables_are_standardised_and_arrays_are_not(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    values = write_wine()
    images = np.random.default_rng(0).integers(256, size=(100, 28, 28), dtype=np.uint8)
    np.savez("fashion_mnist_12k.npz", x_train=images, y_train=np.arange(100) % 10)
    wine, fashion = load_data(tmp_path)
    inputs = values[:, :-1]
    np.testing.assert_allclose(wine.X, (inputs - inputs.mean(0)) / inputs.std(0))
    np.testing.assert_array_equal(wine.y, values[:, -1] - 3)
    np.testing.assert_array_equal(fashion.X, images.reshape(100, -1))
    np.testing.assert_array_equal(fashion.y, np.arange(100) % 10)


@pytest.mark.parametrize("name", ["kernels", "estimators", "zas"])
def test_data_with_no_classes_serves_the_parts_that_need_none(command, name):
    np.savez("glove_50d_20k.npz", vectors=np.random.default_rng(0).normal(size=(100, 50)))
    printed = command("study", name, "--quick", "--seeds", 2, "--data", ".")
    assert "accuracy" not in printed.lower()
    assert Path(f"{name}-quick.png").exists()


def test_data_that_cannot_be_used_is_named(command):
    arguments = "study", "descent", "--quick", "--data"
    assert "folder with any of winequality-white.csv" in command(*arguments, "none", fails=True)
    write_wine(width=5)
    assert "should have 11 columns" in command(*arguments, ".", fails=True)
    write_wine(encoding="utf-16")
    assert "UTF-8" in command(*arguments, ".", fails=True)
    assert not Path("descent-quick.json").exists()
    assert "No such option" in command("study", "mixing", "--quick", "--data", ".", fails=True)
