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

from orthogon.data._applying import Outputs, Reader, Results
from orthogon.data._loader import Loader
from orthogon.data._numbers import plain_number
from orthogon.data.files._arrow import to_arrow
from orthogon.data.files._arrow_io import open_for_arrow

# A spreadsheet would run a cell that starts so as a formula, unless it is a number.
_FORMULA_STARTS = ("=", "@", "\t", "\r", "+", "-")
_SIGNED = re.compile(r"[-+](?:inf|infinity|nan|[$€£¥]?(?P<digits>[\d.,].*?)? ?[%$€£¥]?)", re.I)


class Written(NamedTuple):
    n_rows: int
    n_marked: int = 0  # cells of text that a spreadsheet would have run


def write_outputs(loader: Loader, reader: Reader, outputs: Outputs, path: Path) -> Written:
    """A row for each row of a model's input, with the columns that are kept."""
    # Once rows may be skipped, only their numbers tie the output to the input.
    numbered = loader.skip_bad_rows
    kept_names = [column.name for column in loader.schema.kept]

    def results() -> Iterator[Results]:
        for batch, encoded in reader.encoded(loader, len(outputs.names)):
            leading = [batch.rows + 1, *batch.kept] if numbered else batch.kept
            yield outputs.function(encoded)._replace(leading=leading)

    leading_names = ["row", *kept_names] if numbered else kept_names
    return write_table(path, leading_names, outputs.names, results())


def write_table(
    path: Path, leading_names: Sequence[str], names: Sequence[str], results: Iterator[Results]
) -> Written:
    """An array has no leading columns."""
    suffix = path.suffix.lower()
    if suffix == ".npz":
        return _write_archive(path, map(_as_array, results))
    if suffix == ".npy":
        with path.open("wb") as file:
            return _write_array(file, map(_as_array, results))
    return _write_columns(path, _header(leading_names, names), results)


def _as_array(results: Results) -> NDArray[Any]:
    if results.values is not None:
        return results.values
    assert results.labels is not None
    return results.labels


def _header(leading_names: Sequence[str], names: Sequence[str]) -> list[str]:
    """A kept column may be the true target, or be called "row"."""
    header = list(names)
    for name in reversed(leading_names):
        own = name
        while own in header or (own != name and own in leading_names):
            own += "_input"
        header.insert(0, own)
    return header


def _write_array(file: IO[bytes], batches: Iterator[NDArray[Any]]) -> Written:
    first = next(batches)
    header = np.lib.format.header_data_from_array_1_0(first) | {"fortran_order": False}
    n_rows = 0
    np.lib.format.write_array_header_1_0(file, header)
    for batch in chain([first], batches):
        file.write(batch.tobytes())  # tofile says nothing if its last bytes do not fit
        n_rows += len(batch)
    # NumPy pads a header so that the first axis can grow in place.
    file.seek(0)
    np.lib.format.write_array_header_1_0(file, header | {"shape": (n_rows, *first.shape[1:])})
    return Written(n_rows)


def _write_archive(path: Path, batches: Iterator[NDArray[Any]]) -> Written:
    """An archive's member cannot go back to its header, so the array is first written apart."""
    with TemporaryFile(prefix=".orthogon-", dir=path.parent) as array:
        written = _write_array(array, batches)
        array.seek(0)
        with (
            zipfile.ZipFile(path, "w") as archive,
            archive.open("values.npy", "w", force_zip64=True) as member,
        ):
            shutil.copyfileobj(array, member)
    return written


def _write_columns(path: Path, names: list[str], batches: Iterator[Results]) -> Written:
    suffix = path.suffix.lower()
    for_spreadsheet = suffix != ".parquet"
    n_rows = n_marked = 0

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

    def as_column(cells: NDArray[Any]) -> Any:
        if cells.dtype.kind not in "OU":
            return to_arrow(cells)
        texts = kept_as_text(cells) if for_spreadsheet else cells.tolist()
        return to_arrow(texts).cast(pyarrow.string())

    def as_arrow(results: Results) -> Any:
        values, labels, leading = results
        columns = list(leading)
        if labels is not None:
            # A text file would otherwise have 1 for the label 1.0, and true for True.
            as_text = for_spreadsheet and labels.dtype.kind in "fb"
            columns.append(labels.astype(str) if as_text else labels)
        if values is not None:
            columns.extend(values.reshape(len(values), -1).T.copy())
        return pyarrow.table([as_column(cells) for cells in columns], names=names)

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
            n_rows += len(table)
    return Written(n_rows, n_marked)


def _is_signed_number(text: str) -> bool:
    """With either decimal mark, and any currency or per cent sign. A lone sign is harmless too."""
    if not (match := _SIGNED.fullmatch(text)):
        return False
    digits = match["digits"]
    return digits is None or any(plain_number(digits, mark) for mark in ".,")
