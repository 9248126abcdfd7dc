"""The lines of a text file."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import IO, Any

from orthogon.data._options import CODECS, MAX_LINE, ReadOptions


def open_text(path: Path, options: ReadOptions) -> IO[str]:
    """Any line end is read as a newline."""
    binary: Any
    if path.suffix.lower() in CODECS:
        from orthogon.data.files._compressed import Unpacking  # which needs Arrow

        binary = io.BufferedReader(Unpacking(path), 2**16)
    else:
        binary = path.open("rb")
    try:
        return io.TextIOWrapper(binary, options.encoding or "utf-8-sig")
    except LookupError:
        binary.close()
        given = options.spell("encoding", options.encoding)
        raise ValueError(f"{given} is unknown. Try windows-1252.") from None


@contextmanager
def decoding(path: Path, options: ReadOptions) -> Iterator[None]:
    try:
        yield
    except UnicodeError as error:
        encoding = options.encoding or "UTF-8"
        raise ValueError(f"{path} is not {encoding} text. {_name_it(options)}") from error


def _name_it(options: ReadOptions) -> str:
    return (
        f"If it is text, name its encoding, as in {options.spell('encoding', 'windows-1252')} or "
        f"{options.spell('encoding', 'utf-16')}. If it is in another format, give it that "
        "format's suffix."
    )


def numbered_lines(path: Path, file: IO[str], options: ReadOptions) -> Iterator[tuple[int, str]]:
    for number, line in enumerate(iter(partial(file.readline, MAX_LINE), ""), 1):
        if len(line) == MAX_LINE:
            raise ValueError(
                f"{path}, line {number} is past the limit of {MAX_LINE:,} characters. If the file "
                "is a table, save it as .npy or .parquet."
            )
        if "\0" in line:
            raise ValueError(f"{path}, line {number} holds a null character. {_name_it(options)}")
        yield number, line.removeprefix("\N{BYTE ORDER MARK}") if number == 1 else line
