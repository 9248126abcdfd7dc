import sys

import pandas  # noqa: F401  (or `main` would hide it from every later test)
import pytest

from orthogon.__main__ import main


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
