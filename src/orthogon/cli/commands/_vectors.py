"""A table as vectors and their ids, for `index` and `search`."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from orthogon._utils._names import abbreviate, places_by_name
from orthogon.cli.commands._reading import announce
from orthogon.cli.files._arrays import ArrayTable
from orthogon.tables._choice import Choice, choose_columns
from orthogon.tables._columns import Column, Kind
from orthogon.tables._reading import Chunk, read
from orthogon.tables._table import Table


def vector_columns(
    table: Table,
    exclude: Sequence[str],
    spare: Sequence[Column],
    names: Sequence[str] | None = None,
) -> list[Column]:
    """All of an array's columns; a table's one column of vectors; or else its numbers.

    The numbers are matched to the `names` that an index has for its coordinates.
    """
    excluded = table.find_all(exclude)
    table.remedies = table.remedies._replace(as_categories="")
    if isinstance(table, ArrayTable):
        if not table.n_rows:
            raise ValueError(f"{table.name} has no rows of data.")
        unused = {*excluded, *spare}
        return [c._replace(kind=Kind.NUMBER) for c in table.columns if not (c.aside or c in unused)]
    choice = choose_columns(table, exclude=excluded, spare=spare, kinds=(Kind.NUMBER, Kind.VECTOR))
    vectors = [profile for profile in choice.used if profile.column.kind is Kind.VECTOR]
    if len(vectors) > 1:
        names = abbreviate([profile.column.name for profile in vectors])
        raise ValueError(f"{table.name} has vectors in {names}. Pass all but one to --exclude.")
    if vectors:
        beside = {c: "not the vector" for c in choice.columns if c.kind is not Kind.VECTOR}
        choice = choice._replace(used=vectors, left_out=choice.left_out | beside)
    elif names and choice.used:
        choice = _matched(choice, names)
    return announce(choice).columns


def _matched(choice: Choice, names: Sequence[str]) -> Choice:
    places = places_by_name(names, [column.name for column in choice.columns], choice.table.name)
    if places is None:
        return choice
    used = [choice.used[place] for place in places]
    others = set(choice.columns) - {profile.column for profile in used}
    return choice._replace(
        used=used, left_out=choice.left_out | dict.fromkeys(others, "not in the index")
    )


def coordinate_names(table: Table, columns: Sequence[Column]) -> list[str] | None:
    """The names that an index keeps, if each coordinate is a column with one."""
    if isinstance(table, ArrayTable) or columns[0].kind is Kind.VECTOR:
        return None
    return [column.name for column in columns]


def read_vectors(
    table: Table, columns: Sequence[Column], copied: Sequence[Column], metric: str, label: str
) -> Iterator[Chunk]:
    """The library would refuse the same rows, but could not say where they are."""
    for chunk in read(table, columns, copied, label):
        faults = {"a missing value": np.isnan(chunk.numbers).any(axis=1)}
        if metric == "cosine":
            faults["a vector of zeros, and so no cosine"] = ~chunk.numbers.any(axis=1)
        for fault, rows in faults.items():
            if rows.any() and not table.skip_bad_rows:
                raise ValueError(
                    f"{table.name}, {table.locate(int(chunk.rows[rows.argmax()]))} has {fault}. "
                    "Correct it, or skip such rows with --skip-bad-rows."
                )
        bad = np.any(list(faults.values()), axis=0)
        table.n_skipped += int(bad.sum())
        if not bad.all():
            yield chunk.take(~bad) if bad.any() else chunk


def ids_of(table: Table, chunk: Chunk) -> NDArray[np.int64]:
    """The copied column's whole numbers, or without one the rows' places from 0."""
    if not chunk.texts:
        return chunk.rows
    ids: NDArray[Any] = np.empty(len(chunk.rows), np.int64)
    for place, text in enumerate(chunk.texts[0]):
        try:
            ids[place] = int(text.removesuffix(".0"))
        except (OverflowError, ValueError):
            raise ValueError(
                f"{table.name}, {table.locate(int(chunk.rows[place]))} has the id {text[:60]!r}, "
                "which is not a whole number of 64 bits. Without --id, rows are numbered from 0."
            ) from None
    return ids
