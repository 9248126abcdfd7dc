"""Tables that DuckDB reads. A column of text is judged by all of its cells, not by a sample."""

import glob
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import duckdb
import numpy as np

from orthogon.cli.tables._table import (
    Cells,
    Column,
    Kind,
    ReadOptions,
    Table,
    check_expansion,
    check_width,
    chunk_rows,
)

# DuckDB takes about a minute to plan the queries for this many.
MAX_COLUMNS = 2**15

_MISSING = "('na', 'n/a', '#n/a', 'nan', 'null', 'none', '?', '-', '.')"
_INDEX_NAMES = ("", "Unnamed: 0", "__index_level_0__")
_NUMERIC_TYPES = ("INT", "FLOAT", "DOUBLE", "DECIMAL")

# Numbers as people decorate them: grouped digits, a currency, a percentage, a bracketed loss.
# Such a column is numbers that need attention, and must not pass for categories.
_DECORATED = r"[-+−(]?[$€£¥]?[-−]?\d[\d.,''’\p{Zs}]*([eE][-+]?\d+)?\p{Zs}?[%$€£¥]?[-)]?"
_DOTTED_DATE = r"\d\d?\.\d\d?\.\d\d(\d\d)?"


class SqlTable(Table):
    """The query `source`, whose columns are named c0, c1, …."""

    def __init__(
        self,
        name: str,
        database: duckdb.DuckDBPyConnection,
        source: str,
        names: Sequence[str],
        options: ReadOptions,
        notes: list[str],
    ) -> None:
        self._database, self._source, self.options = database, source, options
        types = [row[1] for row in database.execute(f"DESCRIBE {source}").fetchall()]
        self._typed = [
            kind.split("(")[0].removesuffix("EGER").endswith(_NUMERIC_TYPES) for kind in types
        ]
        tallies = self._tally(typed=True) | self._tally(typed=False)
        n_rows, columns, self._other_decimal = 0, [], set()
        for position in range(len(names)):
            n_rows, present, numeric, other_decimal = tallies.get(position, (0, 0, 0, 0))
            kind = Kind.NUMBER if 2 * numeric > present else Kind.TEXT if present else Kind.EMPTY
            if position in (0, len(names) - 1) and names[position] in _INDEX_NAMES and present:
                kind = Kind.INDEX if position == 0 or names[position] else kind
            columns.append(Column(position, names[position] or str(position), kind))
            # Past one cell in a hundred it is the file's convention, and no slip to be skipped.
            if 100 * other_decimal > present:
                self._other_decimal.add(position)
        super().__init__(name, columns, n_rows, options, notes)

    def _read(self, numbers: Sequence[Column], texts: Sequence[Column]) -> Iterator[Cells]:
        fields = [
            _number(f"c{c.position}", "." if self._typed[c.position] else self.options.decimal)
            for c in numbers
        ]
        fields += [_text(f"c{column.position}") for column in texts]
        with self._database.cursor() as cursor:
            relation = cursor.sql(f"SELECT {', '.join(fields)} FROM ({self._source})")
            for batch in relation.to_arrow_reader(chunk_rows(len(fields))):
                arrays = [array.to_numpy(zero_copy_only=False) for array in batch.columns]
                values = np.array(arrays[: len(numbers)]).reshape(len(numbers), len(batch))
                yield values.T, arrays[len(numbers) :]

    def _describe_cell(self, row: int, column: Column) -> tuple[str, str]:
        text = _text(f"c{column.position}")
        query = f"SELECT {text} FROM ({self._source}) LIMIT 1 OFFSET {row}"
        return f"row {row + 1}", self._one(query)[0]

    def _check_number_format(self, column: Column) -> None:
        if column.position in self._other_decimal:
            cell = f"c{column.position}"
            (example,) = self._one(
                f"SELECT {_text(cell)} FROM ({self._source}) "
                f"WHERE {self._needs_other_decimal(cell)} LIMIT 1"
            )
            other = _other(self.options.decimal)
            raise ValueError(
                f"{self.name}, column {column.name!r} holds numbers such as {example!r}. If "
                f"{other!r} is their decimal mark, pass --decimal {other!r}. If it groups "
                "thousands, save the file without grouping."
            )

    def _tally(self, *, typed: bool) -> dict[int, tuple[int, ...]]:
        """For each such column: cells in all, present, meant as numbers, and with the other mark.

        The columns are stacked into one, since DuckDB plans in the square of a query's aggregates.
        """
        positions = [position for position, own in enumerate(self._typed) if own == typed]
        if not positions:
            return {}
        cells = ", ".join(f"c{p}::{'DOUBLE' if typed else 'VARCHAR'}" for p in positions)
        counts = "count(cell), count(cell), 0" if typed else self._count_texts("cell")
        rows = self._database.execute(
            f"SELECT place, count(*), {counts} FROM (SELECT unnest([{cells}]) AS cell, "
            f"unnest(range({len(positions)})) AS place FROM ({self._source})) GROUP BY place"
        )
        return {positions[row[0]]: row[1:] for row in rows.fetchall()}

    def _count_texts(self, cell: str) -> str:
        text, number = _text(cell), _number(cell, self.options.decimal)
        # CASE, so that only cells which are not plain numbers pay for the string functions.
        present = f"{text} <> '' AND lower({text}) NOT IN {_MISSING}"
        decorated = (
            f"regexp_full_match({text}, '{_DECORATED}') "
            f"AND NOT regexp_full_match({text}, '{_DOTTED_DATE}')"
        )
        cases = ((present, 1), (decorated, 1), (self._needs_other_decimal(cell), 0))
        tests = [
            f"CASE WHEN isfinite({number}) THEN {plain} ELSE {test} END" for test, plain in cases
        ]
        return ", ".join(f"count(nullif({test}, 0))" for test in tests)

    def _needs_other_decimal(self, cell: str) -> str:
        own, other = self.options.decimal, _other(self.options.decimal)
        return f"{_number(cell, own)} IS NULL AND {_number(cell, other)} NOT NULL"

    def _one(self, query: str) -> tuple[Any, ...]:
        return self._database.execute(query).fetchall()[0]


@contextmanager
def connect(name: str) -> Iterator[duckdb.DuckDBPyConnection]:
    """A private database, whose errors come out as ValueError about the file `name`."""
    try:
        with duckdb.connect(config={"autoinstall_known_extensions": False}) as database:
            database.execute("SET enable_progress_bar = false")
            yield database
    except duckdb.Error as error:
        # DuckDB goes on to suggest options of its own, which a user here cannot pass.
        raise ValueError(f"Cannot read {name}: {str(error).splitlines()[0]}") from error


@contextmanager
def open_parquet(path: Path, options: ReadOptions) -> Iterator[Table]:
    with connect(str(path)) as database:
        reader = f"read_parquet({path_literal(path)}, hive_partitioning = false)"
        names, types, *_ = zip(*database.execute(f"DESCRIBE FROM {reader}").fetchall(), strict=True)
        check_width(str(path), len(names), MAX_COLUMNS)
        source = f"FROM {reader} AS t({', '.join(f'c{i}' for i in range(len(names)))})"
        # A run of equal values takes no room until it is read, nor does a text that is repeated.
        sizes = "greatest(total_uncompressed_size, num_values)"
        queries = [f"SELECT sum({sizes}) FROM parquet_metadata({path_literal(path)})"]
        if texts := [f"c{i}" for i, kind in enumerate(types) if kind == "VARCHAR"]:
            lengths = ", ".join(f"strlen({text})" for text in texts)
            queries.append(f"SELECT sum(list_sum([{lengths}])) FROM ({source})")
        for query in queries:
            check_expansion(path, database.execute(query).fetchall()[0][0] or 0)
        yield SqlTable(str(path), database, source, names, options, [])


def literal(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


def path_literal(path: Path) -> str:
    """DuckDB takes a path as a glob, and some as addresses. This names the one local file."""
    return literal(glob.escape(str(path.resolve())))


def _text(cell: str) -> str:
    return f"trim(coalesce({cell}::VARCHAR, ''))"


def _number(cell: str, decimal: str) -> str:
    if decimal == ".":
        return f"try_cast({cell} AS DOUBLE)"
    return f"try_cast(translate({_text(cell)}, ',.', '.,') AS DOUBLE)"


def _other(decimal: str) -> str:
    return "," if decimal == "." else "."
