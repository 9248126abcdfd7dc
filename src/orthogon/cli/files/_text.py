"""The lines of a text file."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import IO

from orthogon.cli.files._options import MAX_LINE

_ENCODINGS = (
    "If it is text, name its encoding, as in --encoding windows-1252 or --encoding utf-16. If it "
    "is in another format, give it that format's suffix."
)


def open_text(path: Path, encoding: str | None) -> IO[str]:
    """Any line end is read as a newline."""
    try:
        return path.open(encoding=encoding or "utf-8-sig")
    except LookupError:
        raise ValueError(f"--encoding {encoding} is unknown. Try windows-1252.") from None


@contextmanager
def decoding(path: Path, encoding: str | None) -> Iterator[None]:
    try:
        yield
    except UnicodeError as error:
        raise ValueError(f"{path} is not {encoding or 'UTF-8'} text. {_ENCODINGS}") from error


def numbered_lines(path: Path, file: IO[str]) -> Iterator[tuple[int, str]]:
    for number, line in enumerate(iter(partial(file.readline, MAX_LINE), ""), 1):
        if len(line) == MAX_LINE:
            raise ValueError(
                f"{path}, line {number} is past the limit of {MAX_LINE:,} characters. If the file "
                "is a table, save it as .npy or .parquet."
            )
        if "\0" in line:
            raise ValueError(f"{path}, line {number} holds a null character. {_ENCODINGS}")
        yield number, line.removeprefix("\N{BYTE ORDER MARK}") if number == 1 else line
