"""Open any table by its suffix. docs/tables.md has the rules."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from pkgutil import resolve_name

from orthogon.cli.files._options import ReadOptions
from orthogon.tables._columns import Kind, Notation
from orthogon.tables._table import Remedies, Table

# Each reader is imported only when it is needed, since their libraries take time and memory.
_READERS = {
    **dict.fromkeys([".npy", ".npz"], "_arrays:ArrayTable.open"),
    **dict.fromkeys([".parquet", ".pq"], "_columnar:open_parquet"),
    **dict.fromkeys([".feather", ".arrow", ".ipc"], "_columnar:open_feather"),
    **dict.fromkeys([".jsonl", ".ndjson", ".json"], "_json_lines:open_json_lines"),
    **dict.fromkeys([".xlsx", ".xlsm"], "_sheets:open_sheet"),
}
_COMPRESSED = (".gz", ".bz2", ".xz", ".lzma", ".zst", ".lz4", ".z", ".zip", ".7z", ".rar", ".tgz")
_FOREIGN = (
    *(".xls", ".xlsb", ".ods", ".numbers", ".pdf", ".docx", ".tar", ".pkl", ".pickle", ".h5"),
    *(".hdf5", ".mat", ".db", ".sqlite", ".duckdb", ".orc", ".avro", ".dta", ".sav", ".rds"),
)

_FLAGS = Remedies(
    skip_rows="skip such rows with --skip-bad-rows",
    leave_out="pass the column's name to --exclude",
    as_categories="read it as text with --categorical",
    decimal="pass --decimal '{mark}'",
    date_order="pass --day-first or --month-first",
    task="pass --task {task}",
    no_columns="If its fields were not told apart, pass --delimiter.",
)


@contextmanager
def open_table(path: Path, options: ReadOptions) -> Iterator[Table]:
    if not path.is_file():
        raise FileNotFoundError(f"There is no file {path}. Check the name.")
    suffix = path.suffix.lower()
    if suffix in _COMPRESSED:
        raise ValueError(f"{path} is compressed. Unpack it first.")
    if suffix in _FOREIGN:
        raise ValueError(
            f"A {suffix} file is not read. Save {path} as .csv, .xlsx or .parquet first."
        )
    reader = resolve_name(f"{__package__}.{_READERS.get(suffix, '_csv:open_csv')}")
    with reader(path, options) as table:
        table.notation = Notation(options.decimal, options.day_first)
        table.remedies, table.skip_bad_rows = _FLAGS, options.skip_bad_rows
        for column in table.find_all(options.categorical or []):
            table.columns[column.position] = column._replace(kind=Kind.CATEGORY)
        yield table
