"""The column that a model predicts: whether it holds classes, and how their labels are written."""

from collections import Counter, defaultdict
from collections.abc import Collection
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from orthogon._utils._names import abbreviate
from orthogon.data._batch import Batch
from orthogon.data._cells import Texts, read_numbers
from orthogon.data._choice import Choice
from orthogon.data._columns import Kind
from orthogon.data._keys import codes_of
from orthogon.data._suspects import words_of
from orthogon.data._tally import MOST_CATEGORIES
from orthogon.data._text import as_category

# Up to this many different whole numbers are taken for classes.
_MOST_NUMBERED_CLASSES = 20

# Of counts that are not named so, the largest is at most this, in under that share of the rows.
_LARGEST_COUNT = 100
_THIN_TAIL = 0.05

# In the singular, as `words_of` gives them.
_COUNT_WORDS = {"count", "cnt", "n", "num", "nb", "qty", "quantity", "claim", "visit"}
_CLASS_WORDS = {"clas", "label", "category", "type", "kind", "code", "id", "statu", "cluster"}


class Classes(NamedTuple):
    labels: NDArray[Any]  # sorted
    weights: NDArray[Any]  # of all the rows of each


class TargetColumn:
    """Takes all the batches that a schema with its `roles` gives, and then `settle`s."""

    def __init__(self, choice: Choice, classify: bool | None) -> None:
        """With None for `classify`, a few whole numbers are classes, unless they are counts."""
        assert choice.target is not None
        column = choice.target.column
        self.name = column.name
        self._listener = choice.table.listener
        if column.kind is Kind.EMPTY:
            raise ValueError(f"The target {self.name!r} is empty. Name a column with values.")
        if column.kind is Kind.VECTOR:
            raise ValueError(f"The target {self.name!r} holds vectors. Name a column of one value.")
        if column.kind is not Kind.NUMBER and classify is False:
            task = self._listener.task(True)
            what = "true or false" if column.kind is Kind.BOOLEAN else "text"
            raise ValueError(f"The target {self.name!r} is {what}. To learn it, {task}.")
        if column.kind in (Kind.DATE, Kind.TIME):
            column = column._replace(kind=Kind.CATEGORY)
        self._kind = column.kind
        self._asked = classify
        self._spellings: defaultdict[str, set[str]] = defaultdict(set)
        self._weights: defaultdict[str, float] = defaultdict(float)
        self._values = Counter[float]()
        self._indices: dict[str, int] = {}
        self._may_be_classes = classify is not False
        first = next(choice.table.blocks([column.position], choice.n_rows)).cells(column.position)
        self._is_text = isinstance(first, Texts)
        if classify is None and column.kind is Kind.NUMBER:
            # Most quantities show themselves at once, and then need not be read as text too.
            values, _ = read_numbers(first, column, choice.table.options.notation)
            n_values = len(np.unique(values[np.isfinite(values)]))
            self._may_be_classes = n_values <= _MOST_NUMBERED_CLASSES
        self.roles: dict[str, Any] = {
            "target": column,
            "label": column if self._may_be_classes else None,
        }

    def add(self, batch: Batch) -> None:
        if self._kind is Kind.NUMBER and len(self._values) <= _MOST_NUMBERED_CLASSES:
            self._values.update(batch.target.tolist())
            if self._asked is None and len(self._values) > _MOST_NUMBERED_CLASSES:
                self._may_be_classes = False
        if not self._may_be_classes:
            return
        totals = np.bincount(codes_of(batch.label), batch.weight)
        for text, total in zip(dict.fromkeys(batch.label), totals.tolist(), strict=True):
            self._spellings[self._key(text)].add(text)
            self._weights[self._key(text)] += total
        if len(self._spellings) > MOST_CATEGORIES:
            raise ValueError(
                f"The target {self.name!r} has over {MOST_CATEGORIES:,} different values, too "
                f"many for classes. If they are numbers, {self._listener.task(False)}."
            )

    def _key(self, text: str) -> str:
        if self._kind is Kind.BOOLEAN:
            return str(text.lower() in ("true", "1", "1.0"))
        key = as_category(text)
        return "0" if key == "-0" else key

    def settle(self) -> Classes | None:
        """The classes, or None for regression."""
        whole = all(value.is_integer() for value in self._values)
        overrides = f"{self._listener.option('task')} overrides that"
        if self._may_be_classes and whole and self._asked is None and self._are_counts():
            self._listener.say(f"Regression of {self.name!r}, which holds counts; {overrides}.")
            return None
        if not (self._may_be_classes and (whole or self._asked)):
            self._check_varies(self._values)
            if self._may_be_classes and len(self._spellings) > len(self._values):
                self._listener.say(
                    f"The target {self.name!r} writes one number in two ways, among "
                    f"{abbreviate(sorted(self._spellings))}. If those are labels, "
                    f"{self._listener.task(True)}."
                )
            self._listener.say(f"Regression of {self.name!r}; {overrides}.")
            return None
        self._check_varies(self._spellings)
        written = [
            min(texts) if len(texts) == 1 and self._is_text else key
            for key, texts in self._spellings.items()
        ]
        labels, indices = np.unique(_as_labels(written), return_inverse=True)
        self._indices = dict(zip(self._spellings, indices.tolist(), strict=True))
        self._listener.say(
            f"Classification into {len(labels)} classes of {self.name!r}; {overrides}."
        )
        return Classes(labels, np.bincount(indices, list(self._weights.values())))

    def _are_counts(self) -> bool:
        """By their name; or else they start at zero, and thin out after one peak."""
        words = words_of(self.name)
        if len(self._values) < 3 or min(self._values) < 0 or words & _CLASS_WORDS:
            return False
        if words & _COUNT_WORDS or {"number", "of"} <= words:
            return True
        if min(self._values) > 0 or max(self._values) > _LARGEST_COUNT:
            return False
        rows = np.array([self._values[value] for value in range(int(max(self._values)) + 1)])
        steps = np.diff(rows) / np.sqrt(rows[:-1] + rows[1:] + 1)  # in standard errors
        peak = 1 + rows[1:].argmax()  # zeros may have a peak of their own
        has_one_peak = (steps[1:peak] > -2).all() and (steps[peak:] < 2).all()
        return bool(has_one_peak and rows[-1] < _THIN_TAIL * rows.sum())

    def _check_varies(self, values: Collection[object]) -> None:
        if len(values) < 2:
            raise ValueError(
                f"The target {self.name!r} has one value, so there is nothing to learn."
            )

    def numbers(self, batch: Batch) -> NDArray[Any]:
        """Once it has settled: each row's quantity, or the index of its class."""
        if not self._indices:
            return np.array(batch.target, float)
        indices = {text: self._indices[self._key(text)] for text in set(batch.label)}
        return np.array([indices[text] for text in batch.label], np.intp)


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
        has_exponent = kind is np.float64 and "e" in str(texts)
        if whole and labels.astype(str).tolist() == texts and not has_exponent:
            return labels
    return np.array(texts)
