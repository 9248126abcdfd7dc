"""Which of a table's columns are data, and an account of the decision."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from numpy.typing import NDArray

from orthogon.data._batch import Schema
from orthogon.data._columns import Column, Kind
from orthogon.data._listener import Remedies
from orthogon.data._loader import Flaw, Loader
from orthogon.data._survey import Profile, survey
from orthogon.data._suspects import is_time_name
from orthogon.data._table import Table, as_categories

_MOST_REASONS = 20


class LeftOut(NamedTuple):
    column: Column
    reason: str
    surprising: bool = True  # unless the user asked for it, or would expect it

    def __str__(self) -> str:
        return f"{self.column.name!r} ({self.reason})"


class Choice(NamedTuple):
    table: Table
    n_rows: int
    used: Sequence[Profile]
    left_out: Sequence[LeftOut]
    notes: Sequence[str]  # on whatever in the source is not part of the table
    remedies: Remedies
    offered: Sequence[Column] = ()  # as data, whether or not they hold any
    target: Profile | None = None
    n_totals: int = 0  # rows after the `n_rows`, which summarise those

    @property
    def columns(self) -> tuple[Column, ...]:
        return tuple(profile.column for profile in self.used)

    @property
    def profiles(self) -> list[Profile]:
        """Of all that is read."""
        return [*self.used, self.target] if self.target else list(self.used)

    def keeping(self, used: Sequence[Profile], reason: str) -> "Choice":
        """With these columns alone in use, and the others left out for this reason."""
        positions = {profile.column.position for profile in used}
        dropped = [LeftOut(c, reason, False) for c in self.columns if c.position not in positions]
        return self._replace(used=used, left_out=[*self.left_out, *dropped])

    def doubting_row_numbers(self) -> "Choice":
        """With a remark on each column in use that could number the rows."""
        doubt = (
            "could number the rows. If it is only a row number, "
            f"{self.remedies.leave_out}: a model would learn the order of the rows."
        )
        used = [
            p.with_remarks(f"{p.column.name!r} {doubt}") if p.counts_rows else p for p in self.used
        ]
        return self._replace(used=used)

    def with_keys_as_categories(self) -> "Choice":
        """Store 7 is no more like store 8 than like any other. Week 7 is like week 8."""

        def settled(profile: Profile) -> Profile:
            if not profile.is_key or is_time_name(profile.column.name):
                return profile
            return profile._replace(column=profile.column._replace(kind=Kind.CATEGORY))

        return self._replace(used=[settled(profile) for profile in self.used])

    def check(self) -> None:
        """Raise unless the columns can be read as they have been understood."""
        for profile in self.profiles:
            if profile.problem:
                raise ValueError(profile.problem)
        if self.used:
            return
        message = f"{self.table.name} has no column of numbers or other data to use."
        if self.left_out:
            message += f" Left out: {', '.join(map(str, self.left_out[:_MOST_REASONS]))}."
        if not self.table.is_delimited:
            raise ValueError(f"{message} Give it columns whose values describe the rows.")
        delimiter = self.table.options.spell("delimiter")
        raise ValueError(f"{message} If its fields were not told apart, pass {delimiter}.")

    def reviewed(self) -> "Choice":
        """The same, once the user has been told of it. It raises if it cannot be read."""
        self.table.listener.review(self)
        return self

    def loader(
        self,
        flaws: Sequence[Flaw] = (),
        given: Mapping[str, NDArray[Any]] | None = None,
        **roles: Any,
    ) -> Loader:
        """Of the columns in use, and of those that have other `roles` in a schema."""
        schema = Schema(self.columns, **roles)
        skip = self.table.options.skip_bad_rows
        return Loader(self.table, schema, self.n_rows, self.remedies, skip, flaws, given or {})


def choose_columns(
    table: Table,
    *,
    spare: Iterable[Column | None] = (),
    target: Column | None = None,
    categorical: Sequence[str | int] = (),
    kinds: Collection[Kind] = tuple(Kind),
    remedies: Remedies | None = None,
    reads_prose: bool = False,
) -> Choice:
    """Survey the table, and use each column of these `kinds` that holds data.

    The `spare` columns have another use, and are passed over without a word.
    """
    choice = offer_columns(table, table.excluded, spare, target, categorical, remedies)
    used = []
    left_out = list(choice.left_out)
    for profile in choice.used:
        column = profile.column
        assert column.kind is not None
        if column.kind is Kind.EMPTY:
            left_out.append(LeftOut(column, "empty", surprising=False))
        elif column.kind not in kinds:
            reason = "text" if column.kind is Kind.CATEGORY else column.kind.value
            left_out.append(LeftOut(column, reason))
        elif profile.identifier and not (reads_prose and profile.is_prose):
            left_out.append(LeftOut(column, profile.identifier))
        else:
            used.append(profile)
    return choice._replace(used=used, left_out=left_out)


def offer_columns(
    table: Table,
    excluded: Iterable[Column],
    spare: Iterable[Column | None] = (),
    target: Column | None = None,
    categorical: Sequence[str | int] = (),
    remedies: Remedies | None = None,
) -> Choice:
    """As `choose_columns`, but empty columns and identifiers are left for the caller to judge."""
    remedies = remedies or table.remedies
    columns = as_categories(table.columns, categorical, table.name)
    reserved = {column.position for column in (*spare, target) if column}
    reasons = {column.position: column.aside for column in columns if column.aside}
    reasons.update((column.position, "excluded") for column in excluded)
    free = [column for column in columns if column.position not in reserved]
    offered = [column for column in free if column.position not in reasons]
    left_out = [LeftOut(c, reasons[c.position], False) for c in free if c.position in reasons]
    targets = [columns[target.position]._replace(aside="the target")] if target else []
    profiles, n_rows, n_totals, notes = survey(table, offered + targets, remedies)
    of_target = profiles.pop() if target else None
    return Choice(table, n_rows, profiles, left_out, notes, remedies, offered, of_target, n_totals)
