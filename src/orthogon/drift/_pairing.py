"""Find the columns that two tables share, and give each one kind."""

from typing import NamedTuple

from orthogon._utils._names import abbreviate, fold_name
from orthogon.data._choice import Choice, LeftOut, offer_columns
from orthogon.data._columns import Column, Kind
from orthogon.data._listener import either
from orthogon.data._survey import Profile, Scan
from orthogon.data._table import Table


class Pairing(NamedTuple):
    first: Choice
    second: Choice  # of the same columns, in the same order
    lacking: dict[str, str]  # for each other column of data, the table that lacks it


def pair_columns(a: Table, b: Table) -> Pairing:
    """A column that is excluded from either table is excluded from both."""
    first = _offered(a, b)
    second = _offered(b, a)
    lacking = _lacking(first, b) | _lacking(second, a)
    theirs = {profile.column.position: profile for profile in second.used}
    ones = []
    others = []
    no_data = {}
    for one, column in _counterparts(first, b):
        if column is None:
            lacking[one.column.name] = b.name
        elif other := theirs.get(column.position):
            longer, shorter = (one, other) if first.n_rows >= second.n_rows else (other, one)
            if reason := _no_data(longer, shorter):
                no_data[fold_name(column.name)] = reason
                if (one.column.kind is Kind.EMPTY) != (other.column.kind is Kind.EMPTY):
                    lacking[one.column.name] = a.name if one.column.kind is Kind.EMPTY else b.name
            else:
                pair = _reconciled(first, one, second, other)
                ones.append(pair[0])
                others.append(pair[1])
    if not ones:
        raise ValueError(
            f"The tables need the same columns of data. {a.name} has "
            f"{abbreviate([c.name for c in a.columns])}; {b.name} has "
            f"{abbreviate([c.name for c in b.columns])}. Identifiers and empty columns do not "
            "count."
        )
    first = _narrowed(first, ones, b, lacking, no_data)
    return Pairing(first, _narrowed(second, others, a, lacking, no_data), lacking)


def _folded_names(table: Table) -> set[str]:
    return {fold_name(column.name) for column in table.columns}


def _offered(table: Table, other: Table) -> Choice:
    """A name to exclude must be in one of the tables."""
    own = _folded_names(table)
    theirs = _folded_names(other)
    names = [*(table.options.exclude or ()), *(other.options.exclude or ())]
    names = [name for name in names if fold_name(name) in own or fold_name(name) not in theirs]
    return offer_columns(table, table.find_all(names))


def _lacking(choice: Choice, other: Table) -> dict[str, str]:
    theirs = _folded_names(other)
    filled = (column for column in choice.columns if column.kind is not Kind.EMPTY)
    return {column.name: other.name for column in filled if fold_name(column.name) not in theirs}


def _counterparts(choice: Choice, other: Table) -> list[tuple[Profile, Column | None]]:
    """Of two columns such as x and X, the other table may have one. The second then has None."""
    theirs = _folded_names(other)
    shared = [profile for profile in choice.used if fold_name(profile.column.name) in theirs]
    names = [profile.column.name for profile in shared]
    exact = {column.name for column in choice.table.columns}
    matches = zip(names, other.find_all(names), strict=True)
    names = [name for name, found in matches if found.name == name or found.name not in exact]
    columns = dict(zip(names, other.find_each(names), strict=True))
    return [(profile, columns.get(profile.column.name)) for profile in shared]


def _no_data(longer: Profile, shorter: Profile) -> str:
    """In the shorter table, the values of a column may all differ by chance."""
    if longer.column.kind is shorter.column.kind is Kind.EMPTY:
        return "empty"
    return "a row number" if longer.counts_rows else longer.identifier


def _narrowed(
    choice: Choice,
    used: list[Profile],
    other: Table,
    lacking: dict[str, str],
    no_data: dict[str, str],
) -> Choice:
    in_use = {profile.column.position for profile in used}
    left_out = list(choice.left_out)
    for column in choice.columns:
        if column.position not in in_use:
            reason = (
                f"not in {other.name}" if column.name in lacking else f"left out of {other.name}"
            )
            left_out.append(LeftOut(column, no_data.get(fold_name(column.name), reason)))
    return choice._replace(used=used, left_out=left_out)


def _reconciled(a: Choice, one: Profile, b: Choice, other: Profile) -> tuple[Profile, Profile]:
    """Survey a column again if the other table shows how to read it."""
    if (column := _corrected(one, other, b.table)) is not None:
        one = Scan(a.table, [column], a.remedies, a.n_rows).profile(0)
    elif (column := _corrected(other, one, a.table)) is not None:
        other = Scan(b.table, [column], b.remedies, b.n_rows).profile(0)
    if (one.column.kind, one.column.length) != (other.column.kind, other.column.length):
        raise ValueError(
            f"Column {one.column.name!r} holds {_described(one.column)} in {a.table.name} and "
            f"{_described(other.column)} in {b.table.name}. "
            + either(a.remedies.as_categories, a.remedies.leave_out)
        )
    if one.column.kind is Kind.DATE:  # a time with no zone is local to the other table's
        zone = one.column.zone or other.column.zone
        one, other = (own._replace(column=own.column._replace(zone=zone)) for own in (one, other))
    return one, other


def _corrected(own: Profile, guide: Profile, table: Table) -> Column | None:
    column = own.column
    like = guide.column
    if column.kind is like.kind:
        if column.kind is not Kind.DATE:
            return None
        if own.problem and column.day_first is None:
            column = column._replace(day_first=like.day_first)
        if own.has_short_years and (column.first_year is None or not guide.has_short_years):
            column = column._replace(first_year=like.first_year)
        return column if column != own.column else None
    is_declared = table.columns[like.position].kind is not None
    is_binary = column.kind is Kind.BOOLEAN and like.kind is Kind.NUMBER
    if column.kind is Kind.EMPTY or is_declared or is_binary:
        return column._replace(kind=like.kind, length=like.length, zone=None)
    return None


def _described(column: Column) -> str:
    assert column.kind is not None
    if column.kind is Kind.CATEGORY:
        return "text"
    return f"vectors of {column.length}" if column.kind is Kind.VECTOR else f"{column.kind.value}s"
