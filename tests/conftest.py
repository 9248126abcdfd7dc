import gc
import os
import subprocess
import sys

import pytest
from hypothesis import settings

import orthogon
from orthogon.__main__ import main

# Triton reads this as it is imported. `make test-gpu` sets it to 0.
os.environ.setdefault("TRITON_INTERPRET", "1")

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.register_profile("thorough", settings.get_profile("seeded"), max_examples=1500)
settings.load_profile("seeded")


def pytest_collection_finish():
    """Keep the garbage collector from scanning the imported libraries again and again."""
    gc.freeze()


METHODS = ["auto", "hadamard", "kac", "haar", "multi_rademacher", "butterfly", "simplex", "iid"]


@pytest.fixture(params=METHODS)
def method(request):
    """Each method that takes any number of columns."""
    return request.param


@pytest.fixture(params=[*METHODS, "kerdock"])
def any_method(request):
    return request.param


@pytest.fixture
def set_threads():
    before = orthogon.get_num_threads()
    yield orthogon.set_num_threads
    orthogon.set_num_threads(before)


@pytest.fixture
def run_python(tmp_path):
    """Runs code in a new interpreter, and returns what it printed."""

    def run(code, check=True, **environment):
        done = subprocess.run(
            [sys.executable, "-c", code],
            env=os.environ | environment,
            cwd=tmp_path,
            capture_output=True,
            text=True,
            timeout=120,
        )
        assert (done.returncode == 0) == check, done.stderr
        return (done.stdout if check else done.stderr).strip()

    return run


@pytest.fixture
def command(tmp_path, monkeypatch, capsys):
    """Runs `orthogon` in a scratch folder. Returns its output, or its message if it `fails`."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments, fails=False):
        monkeypatch.setattr(sys, "argv", ["orthogon", *map(str, arguments)])
        with pytest.raises(SystemExit) as stop:
            main()
        printed = capsys.readouterr()
        assert bool(stop.value.code) == fails, (stop.value.code, printed)
        return f"{stop.value.code}{printed.err}" if fails else printed.out

    return run
