"""An estimator together with the way that a table's named columns become its input."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from orthogon._utils._checks import check_reals
from orthogon._utils._names import abbreviate, match_names
from orthogon.features._sampler import Sampler, feature_map_of
from orthogon.linear._base import RidgeOnFeatures
from orthogon.storage._storable import Storable


class Encoding(Storable):
    """Numbers, shifted and scaled, and then each text column one-hot. The result is float32."""

    _tag = "Encoding"
    _fields = ("numbers", "shifts", "scales", "categories")

    def __init__(
        self,
        numbers: Sequence[str],
        shifts: ArrayLike,
        scales: ArrayLike,
        categories: dict[str, Sequence[str]],
    ) -> None:
        self.numbers = [str(name) for name in numbers]
        self.shifts, self.scales = (
            check_reals("shifts", shifts, 1),
            check_reals("scales", scales, 1),
        )
        if not len(numbers) == len(self.shifts) == len(self.scales) or not self.scales.all():
            raise ValueError("Each column of numbers needs a shift, and a scale that is not zero.")
        self.categories = {
            name: [str(value) for value in values] for name, values in categories.items()
        }

    @property
    def width(self) -> int:
        return len(self.numbers) + sum(map(len, self.categories.values()))

    def encode(
        self, numbers: NDArray[Any], texts: Sequence[Sequence[str] | NDArray[Any]]
    ) -> NDArray[Any]:
        """A category that was never seen is all zeros."""
        X = np.zeros((len(numbers), self.width), np.float32)
        first = len(self.numbers)
        with np.errstate(over="ignore"):  # the estimator refuses the infinity
            X[:, :first] = (numbers - self.shifts) / self.scales
        for values, text in zip(self.categories.values(), texts, strict=True):
            places = {value: first + i for i, value in enumerate(values)}
            columns = np.array([places.get(cell, -1) for cell in text], int)
            X[columns >= 0, columns[columns >= 0]] = 1
            first += len(values)
        return X


class TableModel(Storable):
    """What `orthogon fit` and `orthogon features --save` write, and `orthogon.load` gives back.

    `predict` and `transform` take a data frame or a dict of columns, matched by name; or an array
    whose columns are in the order of `columns`.
    """

    _tag = "TableModel"
    _fields = ("encoding", "estimator", "target")

    def __init__(
        self, encoding: Encoding, estimator: RidgeOnFeatures | Sampler, target: str | None = None
    ) -> None:
        if not estimator._fitted or estimator.n_features_in_ != encoding.width:
            raise ValueError("The estimator must be fitted on the encoded columns.")
        self._encoding, self.estimator, self.target = encoding, estimator, target

    @property
    def columns(self) -> list[str]:
        """The names of the columns that it reads: numbers, and then categories."""
        return [*self._encoding.numbers, *self._encoding.categories]

    @property
    def _sampler(self) -> Sampler:
        return self.estimator if isinstance(self.estimator, Sampler) else self.estimator.features_

    def predict(self, table: Any) -> NDArray[Any]:
        if isinstance(self.estimator, Sampler):
            raise ValueError("This model only makes features. Use transform, or `orthogon fit`.")
        return np.asarray(self.estimator.predict(self._encode(table)))

    def transform(self, table: Any) -> NDArray[Any]:
        """The random features of each row."""
        return feature_map_of(self._sampler)(self._encode(table))

    def _encode(self, table: Any) -> NDArray[Any]:
        if hasattr(table, "columns") or hasattr(table, "keys"):
            keys = list(table.columns if hasattr(table, "columns") else table)
            places = match_names(self.columns, [str(key) for key in keys], "The table")
            cells = [np.asarray(table[keys[place]]) for place in places]
        else:
            array = np.asarray(table)
            if array.shape[1:] != (len(self.columns),):
                raise ValueError(
                    f"An array needs the columns {abbreviate(self.columns)}; "
                    f"got shape {array.shape}."
                )
            cells = list(array.T)
        split = len(self._encoding.numbers)
        numbers = np.array(cells[:split], np.float64).reshape(split, len(cells[0])).T
        texts = [[str(cell).strip() for cell in column] for column in cells[split:]]
        return self._encoding.encode(numbers, texts)

    def __repr__(self) -> str:
        return f"<TableModel of {len(self.columns)} columns: {self.estimator!r}>"

    def _state(self) -> dict[str, Any]:
        return {"encoding": self._encoding, "estimator": self.estimator, "target": self.target}
