"""From a table's named columns to the matrix that a kernel method takes."""

from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from orthogon._utils._checks import check_reals
from orthogon._utils._locks import cached_property
from orthogon.data._batch import Batch
from orthogon.data._columns import LEVELS, Column, Kind, from_stored, to_stored
from orthogon.data._levels import Levels, checked_categories
from orthogon.data._unseen import Unseen
from orthogon.storage._storable import Storable


class Encoding(Storable):
    """The kind of each column, and the float32 matrix that its cells become.

    Numbers, dates, times and the elements of vectors each take one slot of a batch's `numbers`.
    The matrix has, in this order:

    1. each slot, less its shift and over its scale. A missing value is the slot's `fill`, and a
       date, or a number that is not used, is held within its row of `spans`: (slot, least, most).
    2. the cosine and then the sine of each row of `cycles`: (slot, period in seconds).
    3. for each slot in `flagged`, 1 where it is missing.
    4. each column of `categories`, one-hot. "" stands for a missing cell, and a category that was
       never seen is all zeros. A column that is not used has none.
    """

    _tag = "TableEncoding"
    _fields = ("columns", "shifts", "scales", "fills", "spans", "cycles", "flagged", "categories")

    def __init__(
        self,
        columns: Sequence[Column],
        *,
        shifts: ArrayLike,
        scales: ArrayLike,
        fills: ArrayLike,
        categories: Mapping[str, Sequence[Any]],
        spans: ArrayLike = (),
        cycles: ArrayLike = (),
        flagged: ArrayLike = (),
    ) -> None:
        """`columns` has those with slots first. Their positions are not kept."""
        self.columns = [c._replace(position=place, aside="") for place, c in enumerate(columns)]
        self.shifts = check_reals("shifts", shifts, 1)
        self.scales = check_reals("scales", scales, 1)
        self.fills = check_reals("fills", fills, 1)
        self.spans = check_reals("spans", np.reshape(spans, (-1, 3)), 2)
        self.cycles = check_reals("cycles", np.reshape(cycles, (-1, 2)), 2)
        self.flagged = check_reals("flagged", flagged, 1).astype(np.intp)
        self.categories = checked_categories(categories)
        numeric = self.columns[: len(columns) - len(categories)]
        n_slots = sum(column.length for column in numeric)
        if {len(self.shifts), len(self.scales), len(self.fills)} != {n_slots}:
            raise ValueError("Each column of numbers needs a shift, a scale and a fill.")
        if not self.scales.all() or not self.cycles[:, 1].all():
            raise ValueError("A scale or a period is zero.")
        slots = np.concatenate([self.spans[:, 0], self.cycles[:, 0], self.flagged])
        if not np.isin(slots, np.arange(n_slots)).all():
            raise ValueError("The encoding refers to a column that it does not have.")
        if (self.spans[:, 1] > self.spans[:, 2]).any():
            raise ValueError("A span of dates ends before it starts.")
        levelled = [column.name for column in self.columns if column.kind in LEVELS]
        if levelled != list(categories) or any(c.kind in (*LEVELS, Kind.EMPTY) for c in numeric):
            raise ValueError("The kinds of the columns do not match their encoding.")

    @property
    def names(self) -> list[str]:
        return [column.name for column in self.columns]

    @property
    def width(self) -> int:
        numeric = len(self.shifts) + 2 * len(self.cycles) + len(self.flagged)
        return numeric + sum(map(len, self.categories.values()))

    @cached_property
    def levels(self) -> list[Levels]:
        return [Levels(values) for values in self.categories.values()]

    def encode(self, batch: Batch, unseen: Unseen | None = None) -> NDArray[np.float32]:
        X = np.zeros((batch.n_rows, self.width), np.float32)
        first = self._encode_numbers(batch.numbers, X, unseen)
        columns = zip(self.categories.items(), self.levels, batch.texts, strict=True)
        for (name, values), levels, cells in columns:
            places = levels.find(cells)
            X[places >= 0, first + places[places >= 0]] = 1
            first += len(values)
            if unseen and values:
                unseen.add_categories(name, cells, places < 0)
        return X

    def _encode_numbers(
        self, numbers: NDArray[Any], X: NDArray[np.float32], unseen: Unseen | None
    ) -> int:
        """Fill in the leading columns of X, and return how many they are."""
        n_slots = len(self.shifts)
        missing = np.isnan(numbers)
        values = numbers
        if missing.any() or len(self.spans):
            values = np.where(missing, self.fills, numbers)
        held = self.spans[:, 0].astype(int)
        if len(held):
            values[:, held] = values[:, held].clip(self.spans[:, 1], self.spans[:, 2])
        with np.errstate(over="ignore"):
            np.divide(values - self.shifts, self.scales, out=X[:, :n_slots], casting="same_kind")
        if np.isinf(X[:, :n_slots]).any():
            row, slot = np.argwhere(np.isinf(X))[0]
            raise ValueError(
                f"Column {self.slot_names[slot]!r} holds {values[row, slot]:g}, which overflows "
                "float32. Correct it, or rescale the column."
            )
        turns = numbers[:, self.cycles[:, 0].astype(int)] / self.cycles[:, 1] % 1
        others = np.cos(2 * np.pi * turns), np.sin(2 * np.pi * turns), missing[:, self.flagged]
        last = n_slots + 2 * len(self.cycles) + len(self.flagged)
        X[:, n_slots:last] = np.nan_to_num(np.hstack(others))
        if unseen and missing.any():
            counts = missing.sum(axis=0)
            counts[self.flagged] = 0
            # The elements of a vector share a name, and count once.
            unseen.missing.update({self.slot_names[s]: counts[s] for s in np.flatnonzero(counts)})
        return last

    @cached_property
    def slot_names(self) -> list[str]:
        numeric = (column for column in self.columns if column.kind not in LEVELS)
        return [column.name for column in numeric for _ in range(column.length)]

    def _state(self) -> dict[str, Any]:
        return super()._state() | {"columns": [to_stored(column) for column in self.columns]}

    @classmethod
    def _restore(cls, state: dict[str, Any]) -> Self:
        columns = [from_stored(column) for column in state["columns"]]
        return cls(columns, **{name: state[name] for name in cls._fields[1:]})

    def __getstate__(self) -> dict[str, Any]:
        return self._state()  # so that a pickle names no class but this one

    def __setstate__(self, state: dict[str, Any]) -> None:
        kind = NumbersAndText if "numbers" in state else Encoding
        vars(self).update(vars(kind._restore(state)))


class NumbersAndText(Storable):
    """The first form of a stored encoding. It had no other kinds, and had seen no missing cell."""

    _tag = "Encoding"
    _fields = ("numbers", "shifts", "scales", "categories")

    @classmethod
    def _restore(cls, state: dict[str, Any]) -> Any:
        columns = [Column(0, str(name), Kind.NUMBER) for name in state["numbers"]]
        columns += [Column(0, name, Kind.CATEGORY) for name in state["categories"]]
        parts = {name: state[name] for name in ("shifts", "scales", "categories")}
        return Encoding(columns, fills=state["shifts"], **parts)
