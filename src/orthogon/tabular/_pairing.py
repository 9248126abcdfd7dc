"""Find the columns that two tables share, and give each one kind."""

from collections.abc import Sequence

from orthogon._utils._names import abbreviate, fold_name
from orthogon.tables._choice import Choice, choose_columns
from orthogon.tables._columns import Column, Kind
from orthogon.tables._survey import Profile, survey
from orthogon.tables._table import Table, either


def pair_columns(
    a: Table, b: Table, exclude: Sequence[str] = ()
) -> tuple[Choice, Choice, dict[str, str]]:
    """Choices of the same columns, in one order; and which table lacks each of the others."""
    names = [{fold_name(column.name) for column in table.columns} for table in (a, b)]
    a.find_all([name for name in exclude if fold_name(name) not in names[1]])
    first, second = (
        choose_columns(
            table,
            exclude=table.find_all([name for name in exclude if fold_name(name) in has]),
            keep_all=True,
        )
        for table, has in zip((a, b), names, strict=True)
    )
    theirs = {profile.column.position: profile for profile in second.used}
    shared = [profile for profile in first.used if fold_name(profile.column.name) in names[1]]
    # Of two columns such as x and X, the other table may have only one.
    exact = {column.name for column in b.columns}
    claimed = {column.name for column in a.columns} & exact
    lacking = _lacking(first, b, names[1]) | _lacking(second, a, names[0])
    inexact = [profile.column for profile in shared if profile.column.name not in exact]
    for own, found in zip(inexact, b.find_all([c.name for c in inexact]), strict=True):
        if found.name in claimed:
            first.left_out[own] = f"not in {b.name}"
            lacking[own.name] = b.name
    shared = [profile for profile in shared if profile.column not in first.left_out]
    pairs, a_is_longer = [], (a.n_rows or 0) >= (b.n_rows or 0)
    for one, column in zip(shared, b.find_each([p.column.name for p in shared]), strict=True):
        if (other := theirs.get(column.position)) is None:
            first.left_out[one.column] = f"left out of {b.name}"
        elif reason := _no_data(*((one, other) if a_is_longer else (other, one))):
            first.left_out[one.column] = second.left_out[other.column] = reason
            if (one.column.kind is Kind.EMPTY) != (other.column.kind is Kind.EMPTY):
                lacking[one.column.name] = a.name if one.column.kind is Kind.EMPTY else b.name
        else:
            pairs.append(_reconciled(a, one, b, other))
    if not pairs:
        raise ValueError(
            f"The tables need the same columns of data. {a.name} has "
            f"{abbreviate([c.name for c in a.columns])}; {b.name} has "
            f"{abbreviate([c.name for c in b.columns])}. Identifiers and empty columns do not "
            "count."
        )
    ones, others = map(list, zip(*pairs, strict=True))
    return _narrowed(first, ones, names[1], b), _narrowed(second, others, names[0], a), lacking


def _lacking(choice: Choice, other: Table, theirs: set[str]) -> dict[str, str]:
    filled = (column for column in choice.columns if column.kind is not Kind.EMPTY)
    return {column.name: other.name for column in filled if fold_name(column.name) not in theirs}


def _no_data(longer: Profile, shorter: Profile) -> str:
    """In the shorter table, the values of a column may all differ by chance."""
    if longer.column.kind is shorter.column.kind is Kind.EMPTY:
        return "empty"
    return longer.identifier or "a row number" * longer.counts_rows


def _narrowed(choice: Choice, used: list[Profile], theirs: set[str], other: Table) -> Choice:
    settled = {c.position for c in [*choice.left_out, *(profile.column for profile in used)]}
    for column in choice.columns:
        if column.position not in settled:
            reason = "left out of" if fold_name(column.name) in theirs else "not in"
            choice.left_out[column] = f"{reason} {other.name}"
    return choice._replace(used=used)


def _reconciled(a: Table, one: Profile, b: Table, other: Profile) -> tuple[Profile, Profile]:
    """Survey a column again if the other table shows how to read it."""
    if (column := _corrected(one, other, b)) is not None:
        one = survey(a, [column])[0]
    elif (column := _corrected(other, one, a)) is not None:
        other = survey(b, [column])[0]
    ours, theirs = one.column, other.column
    if (ours.kind, ours.length) != (theirs.kind, theirs.length):
        raise ValueError(
            f"Column {ours.name!r} holds {_described(ours)} in {a.name} and {_described(theirs)} "
            f"in {b.name}. " + either(a.remedies.as_categories, a.remedies.leave_out)
        )
    return one, other


def _corrected(own: Profile, guide: Profile, table: Table) -> Column | None:
    column, like = own.column, guide.column
    declared = table.columns[like.position].kind
    if column.kind is like.kind:
        undecided = column.kind is Kind.DATE and own.problem and like.day_first is not None
        return column._replace(day_first=like.day_first) if undecided else None
    if (
        column.kind is Kind.EMPTY
        or declared
        or (column.kind, like.kind) == (Kind.BOOLEAN, Kind.NUMBER)
    ):
        return column._replace(kind=like.kind, length=like.length)
    return None


def _described(column: Column) -> str:
    assert column.kind is not None
    if column.kind is Kind.CATEGORY:
        return "text"
    return f"{column.kind.value}s" + f" of {column.length}" * (column.kind is Kind.VECTOR)
