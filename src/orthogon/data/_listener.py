"""Whoever is told about a table, and the terms in which they are given advice."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, NamedTuple, TypeVar

from orthogon._utils._warnings import warn_caller

if TYPE_CHECKING:
    from orthogon.data._choice import Choice
    from orthogon.data._unseen import Unseen

_Item = TypeVar("_Item")


class Remedies(NamedTuple):
    """What a message may advise. An empty one is not available. The defaults suit a frame."""

    skip_rows: str = "drop such rows"
    leave_out: str = "drop the column"
    as_categories: str = "give the column a categorical dtype"
    decimal: str = "convert the column to numbers"
    date_order: str = "convert the column to dates"


def either(*remedies: str) -> str:
    """A sentence that offers those remedies which are available."""
    *first, last = filter(None, remedies)
    sentence = f"{', '.join(first)}, or {last}" if first else last
    return f"{sentence[0].upper()}{sentence[1:]}."


class Listener:
    """A Python caller, who is warned of what matters. A command shows all, and names its flags."""

    def option(self, name: str, value: object = None) -> str:
        """How a reading option is written, alone or with a value."""
        return f"`{name}`" if value is None else f"{name}={value!r}"

    def task(self, classify: bool) -> str:
        """How to ask for classification, or for regression."""
        return "use TableClassifier" if classify else "use TableRegressor"

    def track(
        self, label: str, items: Iterable[_Item], total: int | None, size: Callable[[_Item], int]
    ) -> Iterable[_Item]:
        """Show progress. An item counts for `size(item)` of `total`, which may be unknown."""
        return items

    def say(self, remark: str) -> None:
        """Hear of a step of the work."""

    def warn(self, message: str) -> None:
        warn_caller(message)

    def review(self, choice: Choice) -> None:
        """Hear what was understood of a table, and raise if it cannot be read that way."""
        choice.check()
        for note in choice.notes:
            self.warn(f"{choice.table.name}: {note}")
        if surprises := [str(own) for own in choice.left_out if own.surprising]:
            self.warn(f"{choice.table.name}: Left out {', '.join(surprises)}.")

    def report_unseen(self, unseen: Unseen) -> None:
        for message, is_alarming in unseen.findings():
            if is_alarming:
                self.warn(message)
