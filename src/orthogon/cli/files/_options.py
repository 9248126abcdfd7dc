"""What a user can say about a file, and the limits on its size."""

from dataclasses import dataclass
from pathlib import Path

# Characters in a line of text, or bytes in one cell of an array.
MAX_LINE = 2**21
MAX_COLUMNS = 2**15

# Past the first size, a compressed file may unpack to only so many times its own.
_FREELY_UNPACKED, _MOST_EXPANSION = 2**30, 100


@dataclass(frozen=True)
class ReadOptions:
    encoding: str | None = None
    decimal: str | None = None
    delimiter: str | None = None
    skip_lines: int | None = None
    header: bool | None = None
    key: str | None = None
    categorical: list[str] | None = None
    skip_bad_rows: bool = False
    sheet: str | None = None
    day_first: bool | None = None
    quotes: bool | None = None
    # No flag sets this. It keeps a row of empty cells where that may be a record, not spacing.
    every_row: bool = False


def check_width(name: str, n_columns: int, most: int = MAX_COLUMNS) -> None:
    if n_columns > most:
        raise ValueError(
            f"{name} has {n_columns:,} columns, past the limit of {most:,} for this kind of file. "
            "Check that its rows are the samples, or use it from Python."
        )


def check_expansion(path: Path, unpacked: int) -> None:
    if unpacked > _FREELY_UNPACKED and unpacked > _MOST_EXPANSION * (size := path.stat().st_size):
        raise ValueError(
            f"{path} would unpack from {size:,} bytes to {unpacked:,}, past the limit of "
            f"{_MOST_EXPANSION} times its size. If that is right, save it as .npy or .csv."
        )
