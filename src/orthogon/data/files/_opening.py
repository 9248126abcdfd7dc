"""Open any table by its suffix. docs/tables.md has the rules."""

import os
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, fields, replace
from numbers import Integral, Real
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from orthogon._utils._extras import require
from orthogon.data._options import CODECS, ReadOptions
from orthogon.data._table import Table

# Each reader, and what it needs. It is imported only then, since that takes time and memory.
_CSV = "_csv:open_csv", ["pyarrow"]
_JSON = "_json_lines:open_json_lines"
_READERS: dict[str, tuple[str, list[str]]] = {
    **dict.fromkeys([".npy", ".npz"], ("_arrays:open_array", [])),
    **dict.fromkeys([".parquet", ".pq"], ("_columnar:open_parquet", ["pyarrow"])),
    **dict.fromkeys(
        [".feather", ".arrow", ".arrows", ".ipc"], ("_columnar:open_feather", ["pyarrow"])
    ),
    **dict.fromkeys([".jsonl", ".ndjson", ".json"], (_JSON, [])),
    **dict.fromkeys([".xlsx", ".xlsm"], ("_sheets:open_sheet", ["openpyxl", "pyarrow"])),
}
_OTHER_COMPRESSIONS = (".xz", ".lzma", ".z", ".zip", ".7z", ".rar", ".tgz", ".snappy")
_FOREIGN = (
    *(".xls", ".xlsb", ".ods", ".numbers", ".pdf", ".docx", ".tar", ".pkl", ".pickle", ".h5"),
    *(".hdf5", ".mat", ".db", ".sqlite", ".duckdb", ".orc", ".avro", ".dta", ".sav", ".rds"),
)

OPTIONS = [own.name for own in fields(ReadOptions)][:-3]


@dataclass(frozen=True)
class TableFile:
    """A file, and how to read it. It is open only while something reads it."""

    path: Path
    options: ReadOptions

    def __post_init__(self) -> None:
        if not self.path.is_file() and not self.path.is_dir():
            raise FileNotFoundError(f"There is no file {self.path}. Check the name.")
        require(f"Reading {self.path}", "files", *self._reader()[1])

    def _reader(self) -> tuple[str, list[str]]:
        if self.path.is_dir():
            return "_parts:open_parts", ["pyarrow"]
        suffix = self.path.suffix.lower()
        if suffix in _FOREIGN:
            raise ValueError(
                f"A {suffix} file is not read. Save {self.path} as .csv, .xlsx or .parquet first."
            )
        if suffix not in (*CODECS, *_OTHER_COMPRESSIONS):
            return _READERS.get(suffix, _CSV)
        inner = Path(self.path.stem).suffix.lower()
        reader, _ = _READERS.get(inner, _CSV)
        if suffix not in CODECS or inner in _FOREIGN or reader not in (_CSV[0], _JSON):
            raise ValueError(f"{self.path} is compressed. Unpack it first.")
        return reader, ["pyarrow"]

    def __repr__(self) -> str:
        return f"<table in {self.path}>"

    def open_strictly(self) -> AbstractContextManager[Table]:
        """For work that has a result for each row, and so can skip none."""
        return self.open(every_row=True, skip_bad_rows=False, may_skip=False)

    @contextmanager
    def open(self, **changes: Any) -> Iterator[Table]:
        """With some options changed."""
        reader, _ = self._reader()
        options = replace(self.options, **changes)
        with resolve_name(f"{__package__}.{reader}")(self.path, options) as table:
            yield table


def open_table(path: str | os.PathLike[str], **options: Any) -> TableFile:
    """Take a file as a table, which is streamed whenever something reads it.

    The table models, `drift_test` and `VectorIndex` take the result as their rows, and give what
    the commands give. It holds no open file, and can be used any number of times.

    Parameters
    ----------
    path : str or path-like
        Delimited text, a workbook, Parquet, Feather, JSON Lines, or NumPy's .npy or .npz; or a
        folder of Parquet parts. Text may be compressed, as in .csv.gz.
    **options
        The commands' flags for reading. Each is detected, or not needed, unless it is given.

        - ``exclude``, ``categorical``: names of columns to leave out, or to read as text.
        - ``skip_bad_rows``: leave out rows that cannot be used, with a warning. Where each row
          must have a result, as in `predict`, such a row is still an error.
        - ``decimal``: "." or ",". Once it is named, the other may group thousands.
        - ``day_first``: the order in dates such as 01/02/2024.
        - ``encoding``, ``delimiter``, ``quotes``: of text.
        - ``skip_lines``, ``header``: the lines above the table, and whether it has names.
        - ``sheet``, ``key``: a workbook's sheet, by name or number from 1; an array of an .npz.

    Returns
    -------
    table
        To pass in the place of a data frame.

    Raises
    ------
    ModuleNotFoundError
        If the file's reader needs the ``files`` extra. NumPy's files and JSON Lines need none.

    See Also
    --------
    TableRegressor : Learns a column of a table.

    Examples
    --------
    >>> import tempfile
    >>> from orthogon import TableRegressor
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = Path(folder, "rides.csv")
    ...     _ = path.write_text("km;price\\n" + "".join(f"{n},5;{2 * n}\\n" for n in range(99)))
    ...     model = TableRegressor(random_state=0).fit(open_table(path, decimal=","), "price")
    >>> model.predict([{"km": 50.5}]).round(-1)
    array([100.])
    """
    if unknown := sorted(options.keys() - OPTIONS):
        raise TypeError(f"open_table has no option {unknown[0]!r}. It has {', '.join(OPTIONS)}.")
    for name in ("exclude", "categorical"):
        if options.get(name) is not None:
            names = [options[name]] if isinstance(options[name], str | Real) else options[name]
            options[name] = [str(own) for own in names]
    if isinstance(options.get("sheet"), Integral):
        options["sheet"] = str(options["sheet"])
    return TableFile(Path(path), ReadOptions(**options))
