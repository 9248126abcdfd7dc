"""A table's rows as vectors, and their ids."""

import re
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from orthogon._utils._names import abbreviate, places_by_name
from orthogon.data._batch import Batch, Schema
from orthogon.data._choice import Choice, choose_columns
from orthogon.data._columns import Column, Kind
from orthogon.data._loader import Flaw, Loader
from orthogon.data._table import Table

NUMERIC = (Kind.NUMBER, Kind.VECTOR)

_INCOMPLETE = Flaw(lambda batch: np.isnan(batch.numbers).any(axis=1), "has a missing value")
_ZERO = Flaw(lambda batch: ~batch.numbers.any(axis=1), "has a vector of zeros, and so no cosine")
_NO_ID = Flaw(lambda batch: batch.id == "", "has no id")

_WHOLE = re.compile(r"(0|-?[1-9][0-9]{0,18})(\.0)?")


def vector_loader(
    table: Table,
    *,
    nonzero: bool,
    names: Sequence[str] | None = None,
    spare: Iterable[Column] = (),
    kept: Sequence[Column] = (),
    id: Column | None = None,
) -> Loader:
    """Of all an array's columns; of a table's one column of vectors; or else of its numbers.

    The numbers are matched to the `names` that an index has for its coordinates.
    """
    flaws = [_INCOMPLETE, _ZERO] if nonzero else [_INCOMPLETE]
    if id:
        flaws.append(_NO_ID)
    remedies = table.remedies._replace(as_categories="")
    unused = {*spare, *kept, id}
    if not table.is_array:
        choice = choose_columns(table, spare=unused, kinds=NUMERIC, remedies=remedies)
        return (
            _coordinates(choice, names)
            .doubting_row_numbers()
            .reviewed()
            .loader(flaws, kept=tuple(kept), id=id)
        )
    if not table.n_rows:
        raise ValueError(f"{table.name} has no rows of data.")
    unused.update(table.excluded)
    used = (column for column in table.columns if not column.aside and column not in unused)
    schema = Schema(tuple(column._replace(kind=Kind.NUMBER) for column in used), tuple(kept), id=id)
    return Loader(table, schema, table.n_rows, remedies, table.options.skip_bad_rows, flaws)


def _coordinates(choice: Choice, names: Sequence[str] | None) -> Choice:
    vectors = [profile for profile in choice.used if profile.column.kind is Kind.VECTOR]
    if len(vectors) > 1:
        raise ValueError(
            f"{choice.table.name} has vectors in {abbreviate([p.column.name for p in vectors])}. "
            f"Pass all but one to {choice.table.options.spell('exclude')}."
        )
    if vectors:
        return choice.keeping(vectors, "not the vector")
    own = [column.name for column in choice.columns]
    places = places_by_name(names, own, choice.table.name) if names and own else None
    if places is None:
        return choice
    return choice.keeping([choice.used[place] for place in places], "not in the index")


def coordinate_names(loader: Loader) -> list[str] | None:
    """The names that an index keeps, if each coordinate is a column with one."""
    if loader.table.is_array or loader.schema.inputs[0].kind is Kind.VECTOR:
        return None
    return [column.name for column in loader.schema.inputs]


def are_whole(texts: NDArray[np.object_]) -> bool:
    """Whether these ids would be spelt the same as 64-bit integers, but for a last ".0"."""
    if not all(map(_WHOLE.fullmatch, texts)):
        return False
    return all(abs(int(text.removesuffix(".0"))) < 2**63 for text in texts if len(text) > 18)


def read_ids(table: Table, batch: Batch, *, as_text: bool) -> NDArray[Any]:
    """Of a batch that has a column of them: as they are written, or else as whole numbers."""
    assert batch.id is not None
    if as_text:
        return np.asarray(batch.id)
    ids: NDArray[Any] = np.empty(batch.n_rows, np.int64)
    for place, text in enumerate(batch.id):
        try:
            ids[place] = int(text.removesuffix(".0"))
        except (OverflowError, ValueError):
            raise ValueError(
                f"{table.name}, {table.locate(int(batch.rows[place]))} has the id {text[:60]!r}, "
                "but the index's ids are whole numbers of 64 bits. Correct it, or make a new index."
            ) from None
    return ids


def sample_numbers(table: Table, n_rows: int) -> NDArray[Any]:
    """Up to so many rows of the numbers and vectors, with its column's mean for a missing cell."""
    loader = choose_columns(table, kinds=NUMERIC).doubting_row_numbers().reviewed().loader()
    X = loader.sample(n_rows).numbers
    loader.report_skipped()
    missing = np.isnan(X)
    if not missing.any():
        return X
    table.listener.say("A missing cell is given the mean of its column.")
    means = np.nansum(X, axis=0) / (~missing).sum(axis=0).clip(1)
    return np.where(missing, means, X).astype(X.dtype)
