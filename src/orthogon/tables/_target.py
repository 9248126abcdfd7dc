"""The column that a model predicts: whether it holds classes, and how their labels are written."""

from collections import defaultdict
from collections.abc import Collection
from typing import Any

import numpy as np
from numpy.typing import NDArray

from orthogon._utils._names import abbreviate
from orthogon.tables._cells import Texts
from orthogon.tables._columns import LEVELS, Column, Kind
from orthogon.tables._reading import Chunk, read
from orthogon.tables._table import Table
from orthogon.tables._tally import MOST_CATEGORIES
from orthogon.tables._text import as_category

# Up to this many different whole numbers are taken for classes.
_MOST_NUMBERED_CLASSES = 20


class Target:
    """Takes chunks that were read with `column` last, and with `copied`."""

    def __init__(self, table: Table, column: Column, classify: bool | None) -> None:
        """With None for `classify`, a few whole numbers are classes, as is any other kind."""
        self.name, self._asked, self._remedy = column.name, classify, table.remedies.task
        if column.kind is Kind.EMPTY:
            raise ValueError(f"The target {self.name!r} is empty. Name a column with values.")
        if column.kind is Kind.VECTOR:
            raise ValueError(f"The target {self.name!r} holds vectors. Name a column of one value.")
        if column.kind is not Kind.NUMBER and classify is False:
            raise ValueError(
                f"The target {self.name!r} is text. To learn it, {self._task('classification')}."
            )
        if column.kind in (Kind.DATE, Kind.TIME):
            column = column._replace(kind=Kind.CATEGORY)
        self.column, self.remarks = column, list[str]()
        first = next(iter(table.batches([column.position], table.n_rows)))
        self._written = isinstance(first.cells(column.position), Texts)
        self._spellings: defaultdict[str, set[str]] = defaultdict(set)
        self._values: set[float] = set()
        self._may_be_classes = classify is not False
        if classify is None and column.kind is Kind.NUMBER:
            # Most quantities show themselves at once, and then need not be read as text too.
            self.add(self.present(next(read(table, [column], [column]))))
        self.copied = [column] * self._may_be_classes

    def present(self, chunk: Chunk) -> Chunk:
        """The rows that have a target."""
        if self.column.kind in LEVELS:
            keep = chunk.texts[-2] != ""
        else:
            keep = ~np.isnan(chunk.numbers[:, -1])
        return chunk if keep.all() else chunk.take(keep)

    def add(self, chunk: Chunk) -> None:
        if self.column.kind is Kind.NUMBER and len(self._values) <= _MOST_NUMBERED_CLASSES:
            self._values.update(chunk.numbers[:, -1].tolist())
            if self._asked is None and len(self._values) > _MOST_NUMBERED_CLASSES:
                self._may_be_classes = False
        if self._may_be_classes:
            for text in set(chunk.texts[-1]):
                self._spellings[self._key(text)].add(text)
            if len(self._spellings) > MOST_CATEGORIES:
                raise ValueError(
                    f"The target {self.name!r} has over {MOST_CATEGORIES:,} different values, too "
                    f"many for classes. If they are numbers, {self._task('regression')}."
                )

    def _task(self, task: str) -> str:
        return self._remedy.format(task=task)

    def _key(self, text: str) -> str:
        if self.column.kind is Kind.BOOLEAN:
            return str(text.lower() in ("true", "1", "1.0"))
        return "0" if (key := as_category(text)) == "-0" else key

    def classes(self) -> NDArray[Any] | None:
        """Once every row has been added: the sorted labels, or None for regression."""
        whole = all(value.is_integer() for value in self._values)
        if not (self._may_be_classes and (whole or self._asked)):
            if self._may_be_classes and len(self._spellings) > len(self._values):
                self.remarks.append(
                    f"The target {self.name!r} writes one number in two ways, among "
                    f"{abbreviate(sorted(self._spellings))}. If those are labels, "
                    f"{self._task('classification')}."
                )
            self._check_varies(self._values)
            return None
        self._check_varies(self._spellings)
        written = [
            key if len(texts) > 1 or not self._written else min(texts)
            for key, texts in self._spellings.items()
        ]
        labels = _as_labels(written)
        self._labels = dict(zip(self._spellings, labels, strict=True))
        self._dtype = labels.dtype
        return np.sort(labels)

    def describe(self, classes: NDArray[Any] | None) -> str:
        task = "Regression" if classes is None else f"Classification into {len(classes)} classes"
        return f"{task} of {self.name!r}; --task overrides that."

    def _check_varies(self, values: Collection[object]) -> None:
        if len(values) < 2:
            raise ValueError(
                f"The target {self.name!r} has one value, so there is nothing to learn."
            )

    def values(self, chunk: Chunk, classify: bool) -> NDArray[Any]:
        if not classify:
            return np.array(chunk.numbers[:, -1], float)
        labels = {text: self._labels[self._key(text)] for text in set(chunk.texts[-1])}
        return np.array([labels[text] for text in chunk.texts[-1]], self._dtype)


def _as_labels(texts: list[str]) -> NDArray[Any]:
    """Booleans or whole numbers if each then prints as it was written, and otherwise the text."""
    if set(texts) == {"False", "True"}:
        return np.array([text == "True" for text in texts])
    for kind in (np.int64, np.float64):
        try:
            labels = np.array(texts).astype(kind)
        except (ValueError, OverflowError):
            continue
        whole = all(float(label).is_integer() for label in labels)
        if (
            whole
            and labels.astype(str).tolist() == texts
            and (kind is np.int64 or "e" not in str(texts))
        ):
            return labels
    return np.array(texts)
