"""The checks on a command's output paths, which come before any work."""

import os
from collections.abc import Mapping
from itertools import combinations, product
from pathlib import Path

from orthogon._utils._files import check_writable

PLOTS = (".png", ".svg", ".pdf")


def check_suffix(path: Path, suffixes: tuple[str, ...], flag: str = "--output") -> None:
    if path.suffix.lower() not in suffixes:
        *first, last = suffixes
        raise ValueError(f"{flag} must end in {', '.join(first)} or {last}; got {path}.")


def check_outputs(outputs: Mapping[str, Path | None], *inputs: Path | None) -> None:
    """`outputs` has each path under its flag or name. None stands for a flag that was not given."""
    given = [(flag, path) for flag, path in outputs.items() if path]
    for _, path in given:
        check_writable(path)
    for (flag, path), source in product(given, filter(None, inputs)):
        if source.exists() and _same_file(path, source):
            raise ValueError(f"{path} would overwrite an input. Choose another name for {flag}.")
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
