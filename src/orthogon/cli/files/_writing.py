"""Writes a table a batch at a time, in the format that its suffix names."""

import re
import shutil
import zipfile
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import chain
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, Any, NamedTuple

import numpy as np
import pyarrow
import pyarrow.csv
from numpy.typing import NDArray

from orthogon.cli.files._arrow_io import open_for_arrow
from orthogon.tables._numbers import plain_number

_SUFFIXES = (".csv", ".tsv", ".parquet", ".npy", ".npz")

# A spreadsheet would run a cell that starts so as a formula, unless it is a number.
_FORMULA_STARTS = ("=", "@", "\t", "\r", "+", "-")
_SIGNED = re.compile(r"[-+](?:inf|infinity|nan|[$€£¥]?(?P<digits>[\d.,].*?)? ?[%$€£¥]?)", re.I)


class Batch(NamedTuple):
    leading: list[NDArray[Any]]  # columns that come before the values
    values: NDArray[Any]


def check_table_output(path: Path, has_leading_columns: bool) -> None:
    suffix = path.suffix.lower()
    if suffix not in _SUFFIXES:
        raise ValueError(f"--output must end in one of {', '.join(_SUFFIXES)}; got {path}.")
    if suffix in (".npy", ".npz") and has_leading_columns:
        raise ValueError(
            f"{path} holds one array, with no room for the columns that --keep and "
            "--skip-bad-rows add. Write a .csv or .parquet file."
        )


def write_table(
    path: Path, leading_names: Sequence[str], names: Sequence[str], batches: Iterator[Batch]
) -> int:
    """Return the number of cells that were marked as text."""
    check_table_output(path, bool(leading_names))
    suffix = path.suffix.lower()
    if suffix == ".npy":
        with path.open("wb") as file:
            _write_array(file, batches)
        return 0
    if suffix == ".npz":
        _write_archive(path, batches)
        return 0
    return _write_columns(path, _header(leading_names, names), batches)


def _header(leading_names: Sequence[str], names: Sequence[str]) -> list[str]:
    """A kept column may be the true target, or be called "row"."""
    header = list(names)
    for name in reversed(leading_names):
        own = name
        while own in header or (own != name and own in leading_names):
            own += "_input"
        header.insert(0, own)
    return header


def _write_array(file: IO[bytes], batches: Iterator[Batch]) -> None:
    first = next(batches)
    header = np.lib.format.header_data_from_array_1_0(first.values) | {"fortran_order": False}
    n_rows = 0
    np.lib.format.write_array_header_1_0(file, header)
    for batch in chain([first], batches):
        file.write(batch.values.tobytes())  # tofile says nothing if its last bytes do not fit
        n_rows += len(batch.values)
    # NumPy pads a header so that the first axis can grow in place.
    file.seek(0)
    np.lib.format.write_array_header_1_0(
        file, header | {"shape": (n_rows, *first.values.shape[1:])}
    )


def _write_archive(path: Path, batches: Iterator[Batch]) -> None:
    """An archive's member cannot go back to its header, so the array is first written apart."""
    with TemporaryFile(prefix=".orthogon-", dir=path.parent) as array:
        _write_array(array, batches)
        array.seek(0)
        with (
            zipfile.ZipFile(path, "w") as archive,
            archive.open("values.npy", "w", force_zip64=True) as member,
        ):
            shutil.copyfileobj(array, member)


def _write_columns(path: Path, names: list[str], batches: Iterator[Batch]) -> int:
    suffix = path.suffix.lower()
    for_spreadsheet = suffix != ".parquet"
    n_marked = 0

    def kept_as_text(cells: Any) -> list[str]:
        nonlocal n_marked
        texts = [str(cell) for cell in cells]
        for place, text in enumerate(texts):
            if text.startswith(_FORMULA_STARTS) and not _is_signed_number(text):
                texts[place] = f"'{text}"
                n_marked += 1
        return texts

    if for_spreadsheet:
        names = kept_as_text(names)

    def as_arrow(batch: Batch) -> Any:
        columns: list[Any] = [*batch.leading, *batch.values.reshape(len(batch.values), -1).T.copy()]
        if for_spreadsheet:
            columns = [kept_as_text(c) if c.dtype.kind in "OU" else c for c in columns]
        return pyarrow.table(columns, names=names)

    first = as_arrow(next(batches))
    if for_spreadsheet:
        options = pyarrow.csv.WriteOptions(delimiter="," if suffix == ".csv" else "\t")
        new_writer = partial(pyarrow.csv.CSVWriter, write_options=options)
    else:
        from pyarrow.parquet import ParquetWriter  # which takes 12 MB

        new_writer = partial(ParquetWriter, use_dictionary=False)
    with open_for_arrow(path, "wb") as file, new_writer(file, first.schema) as writer:
        for table in chain([first], map(as_arrow, batches)):
            writer.write_table(table)
    return n_marked


def _is_signed_number(text: str) -> bool:
    """With either decimal mark, and any currency or per cent sign. A lone sign is harmless too."""
    if not (match := _SIGNED.fullmatch(text)):
        return False
    digits = match["digits"]
    return digits is None or any(plain_number(digits, mark) for mark in ".,")
