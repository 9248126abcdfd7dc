"""The steps with which every command on a table begins."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from orthogon.cli.display._console import track
from orthogon.cli.display._summary import show_summary
from orthogon.cli.files._opening import open_table
from orthogon.cli.files._options import ReadOptions
from orthogon.tables._choice import Choice
from orthogon.tables._table import Table


@contextmanager
def open_with_progress(
    path: Path, options: ReadOptions, *, every_row: bool = False
) -> Iterator[Table]:
    with open_table(path, replace(options, every_row=every_row)) as table:
        table.track = track
        yield table


def announce(choice: Choice) -> Choice:
    """Print what was understood, and only then refuse what cannot be read."""
    show_summary(choice)
    choice.check()
    return choice
