"""A command's output paths: the checks that come before any work, and what may be replaced."""

import os
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager
from itertools import combinations, product
from pathlib import Path
from typing import NamedTuple

from orthogon._utils._files import check_writable, replacing
from orthogon.cli.display._console import console
from orthogon.cli.display._pictures import is_our_picture
from orthogon.storage._file import write_object
from orthogon.storage._storable import Storable

PLOTS = (".png", ".svg", ".pdf")
COLUMN_FORMATS = (".csv", ".tsv", ".parquet")
ARRAY_FORMATS = (".npy", ".npz")


class Output(NamedTuple):
    """Where a command writes. A file in the way is lost only if the user named it."""

    path: Path
    named: bool

    @classmethod
    def choose(cls, given: Path | None, default: Path | str) -> "Output":
        return cls(given or Path(default), named=given is not None)

    def writing(self) -> AbstractContextManager[Path]:
        """A temporary file, which takes the path's place if the block succeeds."""
        if self.named or is_our_picture(self.path):
            return replacing(self.path)
        return replacing(self.path, on_backup=self._report_backup)

    def save(self, obj: Storable) -> None:
        with self.writing() as temporary, temporary.open("wb") as file:
            write_object(obj, file)

    def write_rows(self, write: Callable[[Path], tuple[int, int]]) -> int:
        """Return how many were written."""
        with self.writing() as temporary:
            n_rows, n_marked = write(temporary)
        if n_marked:
            console.print(
                f"Marked {n_marked:,} cell(s) of text with a leading apostrophe, so that a "
                "spreadsheet will not run them as formulas. A .parquet output keeps them exactly."
            )
        return n_rows

    def _report_backup(self, backup: Path) -> None:
        beside = backup.parent.samefile(self.path.parent)  # unless the path is a link
        shown = self.path.with_name(backup.name) if beside else backup
        console.print(f"Kept the old {self.path} as {shown}.")


def check_suffix(path: Path, suffixes: tuple[str, ...], flag: str = "--output") -> None:
    if path.suffix.lower() not in suffixes:
        *first, last = suffixes
        raise ValueError(f"{flag} must end in {', '.join(first)} or {last}; got {path}.")


def check_table_output(path: Path, has_leading_columns: bool) -> None:
    check_suffix(path, COLUMN_FORMATS + ARRAY_FORMATS)
    if has_leading_columns and path.suffix.lower() in ARRAY_FORMATS:
        raise ValueError(
            f"{path} holds one array, with no room for the columns that --keep and "
            "--skip-bad-rows add. Write a .csv or .parquet file."
        )


def check_outputs(outputs: Mapping[str, Path | None], *inputs: Path | None) -> None:
    """`outputs` has each path under its flag or name. None stands for a flag that was not given."""
    given = [(flag, path) for flag, path in outputs.items() if path]
    for _, path in given:
        check_writable(path)
    for (flag, path), source in product(given, filter(None, inputs)):
        if source.exists() and _same_file(path, source):
            raise ValueError(f"{path} would overwrite an input. Choose another name for {flag}.")
        is_part = path.suffix.lower() == ".parquet" and source.resolve() in path.resolve().parents
        if is_part:
            raise ValueError(f"{path} would become a part of {source}. Write {flag} elsewhere.")
    for (flag, path), (later_flag, later) in combinations(given, 2):
        if _same_file(path, later):
            raise ValueError(
                f"{later_flag} {later} would overwrite {flag} {path}. Give each a file of its own."
            )


def _same_file(a: Path, b: Path) -> bool:
    if a.exists() and b.exists():
        return a.samefile(b)
    if a.exists() or b.exists():
        return False
    # On macOS and Windows, letter case does not tell two new files apart.
    return os.path.realpath(a).casefold() == os.path.realpath(b).casefold()
