"""Which of a table's columns are data, and an account of the decision."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from orthogon.tables._columns import Column, Kind
from orthogon.tables._levels import Levels
from orthogon.tables._survey import Profile, refuse_problems, survey
from orthogon.tables._table import Table

_MOST_REASONS = 20


class Choice(NamedTuple):
    table: Table
    used: list[Profile]
    left_out: dict[Column, str]  # and why
    target: Profile | None = None

    @property
    def columns(self) -> list[Column]:
        return [profile.column for profile in self.used]

    @property
    def inputs(self) -> list[Column]:
        """The columns that were offered as data, whether or not they hold any."""
        unused = [c for c, why in self.left_out.items() if not c.aside and why != "excluded"]
        return sorted([*self.columns, *unused], key=lambda column: column.position)

    @property
    def profiles(self) -> list[Profile]:
        """Of all that is read."""
        return [*self.used, *filter(None, [self.target])]

    @property
    def remarks(self) -> list[str]:
        """All that the user should know, beside the columns that are left out."""
        return self.table.notes + [text for profile in self.profiles for text in profile.remarks]

    def check(self) -> None:
        """Raise unless the columns can be read as they have been understood."""
        refuse_problems(self.profiles)
        if not self.used:
            reasons = [with_reason(*pair) for pair in self.left_out.items()]
            left_out = f"Left out: {', '.join(reasons[:_MOST_REASONS])}. " if reasons else ""
            raise ValueError(
                f"{self.table.name} has no column of numbers or other data to use. {left_out}"
                + self.table.remedies.no_columns
            )


def with_reason(column: Column, why: str) -> str:
    """How a message names a column that was left out."""
    return f"{column.name!r} ({why})"


def choose_columns(
    table: Table,
    *,
    exclude: Collection[Column] = (),
    spare: Collection[Column] = (),
    target: Column | None = None,
    kinds: Collection[Kind] = tuple(Kind),
    keep_all: bool = False,
) -> Choice:
    """Survey the table, and use each column of these `kinds` that holds data.

    The `spare` columns have another use, and are passed over without a word. With `keep_all`,
    empty columns and identifiers are left for the caller to judge.
    """
    left_out = {column: column.aside for column in table.columns if column.aside}
    left_out |= dict.fromkeys(exclude, "excluded")
    reserved = {*spare, target}
    candidates = [c for c in table.columns if c not in left_out and c not in reserved]
    left_out = {column: why for column, why in left_out.items() if column not in reserved}
    profiles = survey(table, candidates + ([target._replace(aside="the target")] if target else []))
    used = []
    for column, profile in zip(candidates, profiles, strict=False):
        kind = profile.column.kind
        assert kind is not None
        if keep_all:
            used.append(profile)
        elif kind not in kinds or kind is Kind.EMPTY:
            left_out[column] = "text" if kind is Kind.CATEGORY else kind.value
        elif profile.identifier:
            left_out[column] = profile.identifier
        else:
            used.append(profile)
            if profile.counts_rows:
                profile.remarks.append(
                    f"{column.name!r} could number the rows. If it is only a row number, "
                    f"{table.remedies.leave_out}: a model would learn the order of the rows."
                )
    return Choice(table, used, left_out, profiles[-1] if target else None)


def expect_columns(
    table: Table, columns: Sequence[Column], categories: Sequence[Levels], spare: Collection[Column]
) -> Choice:
    """Survey columns whose kinds and `categories` a model has settled."""
    needed = {column.position for column in (*columns, *spare)}
    left_out = {c: "not in the model" for c in table.columns if c.position not in needed}
    return Choice(table, survey(table, columns, categories), left_out)
