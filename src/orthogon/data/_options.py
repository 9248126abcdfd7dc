"""What a user can say about a file, and the limits on its size."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from orthogon._utils._checks import check_count
from orthogon.data._columns import Notation
from orthogon.data._listener import Listener, Remedies

# Characters in a line of text, or bytes in one cell of an array.
MAX_LINE = 2**21
MAX_COLUMNS = 2**15

# Past the first size, a compressed file may unpack to only so many times its own.
_FREELY_UNPACKED = 2**30
_MOST_EXPANSION = 100

# The compressions of text that Arrow reads, by their suffix.
CODECS = {".gz": "gzip", ".bz2": "bz2", ".zst": "zstd", ".lz4": "lz4", ".br": "brotli"}

_KINDS: dict[str, Any] = dict.fromkeys(["encoding", "delimiter", "key", "sheet"], str)
_KINDS |= dict.fromkeys(["header", "skip_bad_rows", "day_first", "quotes"], bool)


@dataclass(frozen=True)
class ReadOptions:
    """`open_table` describes all but the last three."""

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
    exclude: list[str] | None = None
    every_row: bool = False  # keeps a row of empty cells where that may be a record, not spacing
    may_skip: bool = True  # whether skipping a bad row is a remedy
    listener: Listener = field(default_factory=Listener)

    def __post_init__(self) -> None:
        for name, kind in _KINDS.items():
            value = getattr(self, name)
            if not isinstance(value, kind | None):
                raise TypeError(f"{self.spell(name)} must be a {kind.__name__}, got {value!r}.")
        if self.decimal not in (None, ".", ","):
            raise ValueError(f"{self.spell('decimal')} must be '.' or ',', got {self.decimal!r}.")
        if self.delimiter in ("tab", r"\t"):
            object.__setattr__(self, "delimiter", "\t")
        if self.delimiter is not None and not _is_delimiter(self.delimiter):
            raise ValueError(
                f"{self.spell('delimiter')} must be one character of ASCII, other than a quote or "
                f"a line end; got {self.delimiter!r}."
            )
        if self.skip_lines is not None:
            check_count(self.spell("skip_lines"), self.skip_lines, 2**40, least=0)

    def spell(self, name: str, value: object = None) -> str:
        """An option as its user would write it."""
        return self.listener.option(name, value)

    @property
    def notation(self) -> Notation:
        return Notation(self.decimal, self.day_first)

    @property
    def remedies(self) -> Remedies:
        skip_rows = f"skip such rows with {self.spell('skip_bad_rows', True)}"
        return Remedies(
            skip_rows=skip_rows if self.may_skip else "",
            leave_out=f"pass the column's name to {self.spell('exclude')}",
            as_categories=f"read it as text with {self.spell('categorical')}",
            decimal=f"pass {self.spell('decimal', '{mark}')}",
            date_order=f"pass {self.spell('day_first', True)} or {self.spell('day_first', False)}",
        )


def _is_delimiter(text: str) -> bool:
    return len(text) == 1 and text.isascii() and text not in '"\r\n'


def check_width(name: str, n_columns: int, most: int = MAX_COLUMNS) -> None:
    if n_columns > most:
        raise ValueError(
            f"{name} has {n_columns:,} columns, past the limit of {most:,} for this kind of file. "
            "Check that its rows are the samples, or load it in Python."
        )


def check_expansion(path: Path, unpacked: int, size: int | None = None) -> None:
    """`size` is by default that of the file."""
    if unpacked <= _FREELY_UNPACKED:
        return
    size = path.stat().st_size if size is None else size
    if unpacked > _MOST_EXPANSION * size:
        raise ValueError(
            f"{path} would unpack from {size:,} bytes to {unpacked:,}, past the limit of "
            f"{_MOST_EXPANSION} times its size. If that is right, save it as .npy or plain .csv."
        )
