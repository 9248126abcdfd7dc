"""JSON Lines: an object on each line, whose keys name the columns."""

import json
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from orthogon.data._cells import from_array
from orthogon.data._options import ReadOptions, check_width
from orthogon.data._table import ArrayCells, CellBlock, Table, batch_rows
from orthogon.data.files._layout import named_columns
from orthogon.data.files._text import decoding, numbered_lines, open_text

_SURROGATE = re.compile(r"\\u[dD][89a-fA-F]")


class _JsonTable(Table):
    def __init__(self, path: Path, options: ReadOptions) -> None:
        self._path = path
        self.options = options
        keys: dict[str, None] = {}
        n_rows = 0
        self._n_characters = 0
        for _, record in self._records():
            keys.update(dict.fromkeys(record))
            check_width(str(path), len(keys))
            n_rows += 1
        if not keys:
            raise ValueError(f"{path} has no rows of data.")
        super().__init__(str(path), named_columns(str(path), list(keys)), n_rows, options)
        self._keys = list(keys)
        # A batch is held as Python objects, of about a cell for each few bytes of its lines.
        self._step = batch_rows(max(self._n_characters // n_rows, 4 * len(keys)))

    def _records(self) -> Iterator[tuple[int, dict[str, Any]]]:
        with open_text(self._path, self.options) as file:
            for number, line in numbered_lines(self._path, file, self.options):
                self._n_characters += len(line)
                if line.isspace():
                    continue
                try:
                    record = json.loads(line)
                    if not isinstance(record, dict):
                        raise ValueError(f"it is a {type(record).__name__}")
                    if _SURROGATE.search(line):  # half of a pair could be written nowhere
                        whole = json.dumps(record, ensure_ascii=False).encode(errors="replace")
                        record = json.loads(whole)
                except (ValueError, RecursionError) as error:
                    raise ValueError(
                        f"{self._path}, line {number} is not one JSON object "
                        f"({getattr(error, 'msg', error)}). Write one on each line, as pandas does "
                        "with to_json(orient='records', lines=True, date_format='iso')."
                    ) from error
                yield number, record

    def blocks(self, positions: Sequence[int], n_rows: int | None) -> Iterator[CellBlock]:
        records = (record for _, record in islice(self._records(), n_rows))
        while rows := list(islice(records, self._step)):
            columns = ((p, (row.get(self._keys[p]) for row in rows)) for p in positions)
            try:
                cells = {p: from_array(np.fromiter(values, object)) for p, values in columns}
            except RecursionError:
                raise ValueError(
                    f"{self._path} has lists that nest too deeply. Flatten or exclude that column."
                ) from None
            yield ArrayCells(np.empty((len(rows), 0)), cells)

    def locate(self, row: int) -> str:
        return f"line {next(islice(self._records(), row, None))[0]}"


@contextmanager
def open_json_lines(path: Path, options: ReadOptions) -> Iterator[Table]:
    with decoding(path, options):
        table = _JsonTable(path, options)
    yield table
