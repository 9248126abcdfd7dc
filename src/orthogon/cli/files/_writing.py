"""Writes a table a batch at a time, in the format that its suffix names, whole or not at all."""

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

from orthogon._utils._files import replacing
from orthogon.cli.files._arrow_io import open_for_arrow

_SUFFIXES = (".csv", ".tsv", ".parquet", ".npy", ".npz")

# What a spreadsheet would run as a formula. A plain signed number is not one.
_FORMULA = re.compile(r"[=@\t\r]|[-+](?!(\d+\.?\d*([eE][-+]?\d+)?)?\Z)")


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
) -> None:
    check_table_output(path, bool(leading_names))
    suffix = path.suffix.lower()
    with replacing(path) as temporary:
        if suffix == ".npy":
            with temporary.open("wb") as file:
                _write_array(file, batches)
        elif suffix == ".npz":
            _write_archive(temporary, batches)
        else:
            # A kept column may be the true target, or be called "row".
            header = [*leading_names, *names]
            header = [
                f"{n}_input" if n in header[i + 1 :] else n for i, n in enumerate(leading_names)
            ]
            _write_columns(temporary, [*header, *names], batches)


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


def _write_columns(path: Path, names: list[str], batches: Iterator[Batch]) -> None:
    suffix = path.suffix.lower()
    for_spreadsheet = suffix != ".parquet"
    if for_spreadsheet:
        names = _kept_as_text(names)

    def as_arrow(batch: Batch) -> Any:
        columns: list[Any] = [*batch.leading, *batch.values.reshape(len(batch.values), -1).T.copy()]
        if for_spreadsheet:
            columns = [_kept_as_text(c) if c.dtype.kind in "OU" else c for c in columns]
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


def _kept_as_text(cells: Any) -> list[str]:
    return [f"'{cell}" if _FORMULA.match(cell) else str(cell) for cell in cells]
