"""Counts of the cells that a model had no example of when it was fitted, and words for them."""

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

# In fewer rows, a column may be all gaps, or all at one end of its range, by chance.
ENOUGH_ROWS = 20


class Outliers(NamedTuple):
    """Of a column of numbers. Each count includes the next."""

    n_unusual: int
    n_far: int
    n_wild: int
    example: float
    span: tuple[float, float]  # in training

    def plus(self, other: "Outliers | None") -> "Outliers":
        if other is None:
            return self
        example = self.example if self.n_far > other.n_far else other.example
        n_unusual, n_far, n_wild = np.add(self[:3], other[:3]).tolist()
        return Outliers(n_unusual, n_far, n_wild, example, self.span)


class Finding(NamedTuple):
    message: str
    is_alarming: bool  # whether the input as a whole seems wrong, and not only some rows unusual


class Unseen:
    def __init__(self) -> None:
        self.n_rows = 0
        self.n_new_entities = 0
        self.n_later = 0  # than the last time
        self.outliers: dict[str, Outliers] = {}
        self.missing = Counter[str]()
        self.categories = Counter[str]()
        self.present = Counter[str]()  # all the categories, seen or not
        self.examples: dict[str, str] = {}
        self.worded: set[str] = set()  # the columns whose new values still tell by their words

    def add_categories(
        self,
        name: str,
        cells: NDArray[np.object_],
        lost: NDArray[np.bool_],
        is_worded: bool = False,
    ) -> None:
        if is_worded:
            self.worded.add(name)
        self.present[name] += int(np.count_nonzero(cells))
        new = cells[lost]
        self.missing[name] += int((new == "").sum())
        new = new[new != ""]
        if len(new):
            self.categories[name] += len(new)
            self.examples.setdefault(name, new[0])

    def findings(self) -> Iterator[Finding]:
        for name, count in self.categories.most_common():
            message = (
                f"Column {name!r} has {count:,} of {self.present[name]:,} values that the model "
                f"never saw, such as {self.examples[name]!r}"
            )
            if name in self.worded:
                yield Finding(f"{message}. It reads their words.", False)
                continue
            message += ", and they tell it nothing."
            if 2 * count > self.present[name]:
                yield Finding(f"{message} Check that they are written as in training.", True)
            else:
                yield Finding(message, False)
        for name, own in self.outliers.items():
            shifted = self.n_rows >= ENOUGH_ROWS and own.n_unusual > 0.8 * self.n_rows
            if shifted or own.n_far:
                yield Finding(
                    f"Column {name!r} has {own.n_unusual if shifted else own.n_far:,} of "
                    f"{self.n_rows:,} numbers that are unlike those of training, such as "
                    f"{own.example:.4g}. Those ran from about {own.span[0]:.3g} to "
                    f"{own.span[1]:.3g}. Check the column's unit.",
                    shifted or own.n_wild > 0 or 2 * own.n_far > self.n_rows,
                )
        for name, count in (+self.missing).most_common():
            message = f"{count:,} cell(s) are missing in {name!r}, which was complete in training."
            yield Finding(message, self.n_rows >= ENOUGH_ROWS and 2 * count > self.n_rows)
        if self.n_new_entities:
            yield Finding(f"{self.n_new_entities:,} row(s) are of groups that are new.", False)
        if self.n_later:
            yield Finding(f"{self.n_later:,} row(s) are later than all of training.", False)
