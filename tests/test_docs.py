"""The examples in the docs, in docstrings and in examples/ run, and print what they claim."""

import doctest
import importlib
import pkgutil
import re
import runpy
import sys
from pathlib import Path

import pytest
from huggingface_hub import hf_hub_download
from sklearn.datasets import load_digits

import orthogon

pytestmark = pytest.mark.any_isa

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").rglob("*.md"))]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.relative_to(ROOT).as_posix())
def test_page(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    text, names = page.read_text(encoding="utf-8"), {}
    for model in re.findall(r'SentenceTransformer\("(.+?)"', text):
        try:
            hf_hub_download(model, "config.json")
        except OSError:
            pytest.skip(f"{model} cannot be downloaded here")
    for language, code in re.findall(r"```(python|pycon)\n(.*?)```", text, re.DOTALL):
        if language == "python":
            exec(code, names)
        else:
            test = doctest.DocTestParser().get_doctest(code, names, page.name, str(page), 0)
            assert doctest.DocTestRunner().run(test, clear_globs=False).failed == 0
            names = test.globs
    for link in re.findall(r"\]\((?!https?:)([^)#]+)", text):
        assert (page.parent / link).exists()


def test_docstrings():
    modules = pkgutil.walk_packages(orthogon.__path__, "orthogon.")
    results = [doctest.testmod(importlib.import_module(module.name)) for module in modules]
    assert sum(result.attempted for result in results) > 5
    assert sum(result.failed for result in results) == 0


def test_folding_a_rotation_lowers_the_quantisation_error(capsys):
    runpy.run_path(str(ROOT / "examples" / "fold_rotation.py"), run_name="__main__")
    printed = capsys.readouterr().out
    errors = re.findall(r"([\d.]+)% before, ([\d.]+)% after", printed)
    assert "same product: True" in printed
    assert len(errors) == 2
    assert all(float(before) > 3 * float(after) for before, after in errors)


def test_a_few_rotations_keep_the_leading_components(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", ["compress", str(tmp_path / "plot.png")])
    runpy.run_path(str(ROOT / "examples" / "compress_rotation.py"), run_name="__main__")
    kept = [float(share) for share in re.findall(r"keep ([\d.]+)%", capsys.readouterr().out)]
    assert kept[0] < 95 < kept[1] < kept[2]
    assert (tmp_path / "plot.png").exists()


def test_the_demo_prints_both_errors_and_draws_them(tmp_path, monkeypatch, capsys):
    digits = load_digits(n_class=3, return_X_y=True)
    monkeypatch.setattr("sklearn.datasets.load_digits", lambda **_: [own[:150] for own in digits])
    monkeypatch.setattr(sys, "argv", ["demo", str(tmp_path / "demo.png")])
    runpy.run_path(str(ROOT / "examples" / "demo.py"), run_name="__main__")
    errors = dict(re.findall(r"(?m)^(\w+) +([\d.]+)%", capsys.readouterr().out))
    assert list(errors) == ["TableClassifier", "HistGradientBoosting"]
    assert all(float(error) < 10 for error in errors.values())
    assert (tmp_path / "demo.png").exists()
