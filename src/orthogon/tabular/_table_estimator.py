"""What `TableRegressor` and `TableClassifier` share: taking rows from memory and from Dask."""

import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from numbers import Integral
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.utils import Tags
from sklearn.utils.validation import check_array, check_is_fitted, column_or_1d

from orthogon._utils._checks import check_flag
from orthogon._utils._warnings import warn_caller
from orthogon.estimator._base import Estimator
from orthogon.estimator._dask import is_dask
from orthogon.linear._accumulate import check_weights
from orthogon.tables._choice import Choice, choose_columns
from orthogon.tables._columns import Kind
from orthogon.tables._encoding import Novelties, find_columns
from orthogon.tables._frames import FrameTable, has_names, table_to_predict
from orthogon.tables._reading import Chunk, read
from orthogon.tables._table import Remedies
from orthogon.tables._text import spell
from orthogon.tabular._bare import BareTableModel
from orthogon.tabular._fitting import fit_rows, start_budget
from orthogon.tabular._sources import Partitions, beyond, in_order, labelled, new_reservoir
from orthogon.tabular.boosting._ensemble import Ensemble
from orthogon.tabular.boosting._rows import Encoded
from orthogon.tabular.boosting._shards import Shards

_FITTING = Remedies(as_categories="name the column in `categorical`")
_PREDICTING = Remedies(leave_out="", as_categories="")


class TableEstimator(Estimator, BareTableModel):
    """Base class of the table models. A subclass says what its targets are."""

    def _numeric_targets(self, y: NDArray[Any]) -> NDArray[Any]:
        """Quantities, or the indices of classes."""
        raise NotImplementedError

    def _class_weights(
        self, targets: NDArray[Any], weights: NDArray[Any]
    ) -> NDArray[np.float64] | None:
        """A factor for each class, or None for regression."""
        return None

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Learn from a table, choosing every setting on rows that are held out.

        Parameters
        ----------
        X : data frame, dict of columns or array-like of shape (n_samples, n_features)
            A pandas, polars, pyarrow or Dask frame, a dict, or a NumPy or Dask array. Columns may
            hold numbers of any scale, text, booleans, dates, times or vectors, and any cell may be
            missing. Identifiers are left out, with a warning.
        y : array-like of shape (n_samples,)
            The targets, none of which may be missing.
        sample_weight : array-like of shape (n_samples,), default=None
            The weight of each row, from 0 up. Only their ratios matter.

        Returns
        -------
        self
            The fitted estimator.
        """
        self._mark_unfitted()
        with _progress_bar(check_flag("verbose", self.verbose)) as report:
            budget = start_budget(self, report)
            if y is None:
                raise ValueError(
                    f"{type(self).__name__} requires y to be passed, but the target y is None."
                )
            source = Partitions(X) if is_dask(X) else FrameTable(_checked(X), "X")
            assert source.n_rows is not None
            targets, weights = self._check_targets(y, sample_weight, source.n_rows)
            class_weights = self._class_weights(targets, weights)
            if isinstance(source, Partitions):
                choice, sample, rest = self._from_dask(source, targets, weights)
            else:
                choice, sample, rest = self._from_memory(source, targets, weights)
            fit_rows(self, choice, sample, rest, budget, class_weights=class_weights)
            if not (has_names(X) and all(isinstance(name, str) for name in _keys(X))):
                del self.feature_names_in_
        return self

    def _from_memory(
        self, table: FrameTable, targets: NDArray[Any], weights: NDArray[Any]
    ) -> tuple[Choice, Chunk, Shards | None]:
        choice = self._choose(table)
        whole = next(read(table, choice.columns))
        whole = labelled(whole, targets[whole.rows], weights[whole.rows])
        whole = whole if weights.all() else whole.take(weights[whole.rows] > 0)
        (reservoir := new_reservoir(choice.columns)).add(whole)
        sample = in_order(reservoir)
        return choice, sample, beyond(sample, partial(iter, [whole]), len(whole.rows), None)

    def _from_dask(
        self, partitions: Partitions, targets: NDArray[Any], weights: NDArray[Any]
    ) -> tuple[Choice, Chunk, Shards | None]:
        rows, frame = partitions.sample(usable := np.flatnonzero(weights))
        choice = self._choose(FrameTable(frame, "X"))
        chunk = next(read(choice.table, choice.columns))
        sample = labelled(chunk, targets[rows[chunk.rows]], weights[rows[chunk.rows]])
        others = np.setdiff1d(usable, rows)
        return choice, sample, partitions.shards(others, choice.columns, targets, weights)

    def _check_targets(
        self, y: Any, weights: Any, n_rows: int
    ) -> tuple[NDArray[Any], NDArray[Any]]:
        y, weights = (value.compute() if is_dask(value) else value for value in (y, weights))
        if isinstance(y, list | tuple) and any(
            value is None or value != value for value in y if np.ndim(value) == 0
        ):
            y = np.array(y, object)  # or NaN among labels would become the text "nan"
        y = column_or_1d(np.asarray(y), warn=True)
        if len(y) != n_rows:
            raise ValueError(f"y must have a row for each of {n_rows}, got shape {y.shape}.")
        if y.dtype.kind in "fOM" and (n_missing := _count_missing(y)):
            raise ValueError(
                f"y is missing (None or NaN) in {n_missing:,} of {n_rows:,} rows. Drop those rows."
            )
        weights = check_weights(1 if weights is None else weights, n_rows)
        if not weights.any():
            raise ValueError("Every sample_weight is zero. At least one must be non-zero.")
        return self._numeric_targets(y), weights

    def _choose(self, table: FrameTable) -> Choice:
        table.remedies, named = _FITTING, self.categorical
        for key in [] if named is None else [named] if isinstance(named, str | Integral) else named:
            if isinstance(key, Integral) and not 0 <= int(key) < len(table.columns):
                raise ValueError(f"categorical has {key}, but X has {len(table.columns)} columns.")
            if isinstance(key, bool | np.bool_):
                raise TypeError("categorical takes the names or places of columns, not a mask.")
            column = table.columns[int(key)] if isinstance(key, Integral) else table.find(str(key))
            table.columns[column.position] = column._replace(kind=Kind.CATEGORY)
        choice = choose_columns(table)
        if choice.used:
            choice.check()
        unused = [
            f"{c.name!r} ({why})"
            for c, why in choice.left_out.items()
            if not c.aside and why != "empty"
        ]
        for note in table.notes + [f"Left out {', '.join(unused)}."] * bool(unused):
            warn_caller(f"X: {note}")
        return choice

    def _apply(
        self, X: Any, function: Callable[[Encoded], NDArray[Any]], like: NDArray[Any]
    ) -> Any:
        """`function` of the encoded rows, lazily for Dask. `like` is an empty result."""
        by_name = hasattr(self, "feature_names_in_")
        applier = _Applier(type(self).__name__, self._names, by_name, self._ensemble, function)
        return Partitions(X).map(applier, like) if is_dask(X) else applier(X)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = False
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags


def ensemble_of(model: TableEstimator) -> Ensemble:
    if not model._fitted:  # asked first, since scikit-learn's check takes microseconds
        check_is_fitted(model)
    return model._ensemble


@dataclass(frozen=True)
class _Applier:
    """All that a Dask worker needs to predict, and nothing that a later fit would change."""

    owner: str
    names: Sequence[str]
    by_name: bool
    ensemble: Ensemble
    function: Callable[[Encoded], NDArray[Any]]

    def __call__(self, X: Any) -> NDArray[Any]:
        X, variables, novelties = _checked(X), self.ensemble.variables, Novelties()
        table = table_to_predict(X, "X")
        if not (self.by_name and table.named):
            if len(own := [c for c in table.columns if not c.aside]) != len(self.names):
                raise ValueError(
                    f"X has {len(own)} features, but {self.owner} is expecting {len(self.names)} "
                    "features as input."
                )
            table.columns = [c._replace(name=name) for c, name in zip(own, self.names, strict=True)]
        table.remedies = _PREDICTING
        if (chunk := next(read(table, find_columns(variables.columns, table)), None)) is None:
            raise ValueError("X has no rows. Give it at least one.")
        encoded = variables.encode(chunk, novelties)
        novelties.warn()
        return self.function(encoded)


def _keys(X: Any) -> Any:
    if isinstance(X, np.ndarray):
        return X.dtype.names
    if hasattr(type(X), "collect_schema"):  # a lazy frame warns when its columns are read
        return X.collect_schema().names()
    if isinstance(X, Mapping):
        return X
    return X.column_names if hasattr(type(X), "column_names") else X.columns


def _checked(X: Any) -> Any:
    """An array gets scikit-learn's checks of its shape, whose messages users know."""
    if has_names(X) or np.ma.isMaskedArray(X):
        return X
    if isinstance(X, list | tuple):
        X = np.array(X, object)
    elif type(X) is np.ndarray and X.ndim == 2 and X.size and X.dtype.kind != "c":
        return X
    return check_array(X, dtype=None, ensure_all_finite=False)


def _count_missing(y: NDArray[Any]) -> int:
    if y.dtype != object:
        return int(np.isnan(y).sum())
    return sum(not isinstance(value, str) and not spell(value) for value in y)


@contextmanager
def _progress_bar(shown: bool) -> Iterator[Callable[[float], object]]:
    last = -1

    def report(done: float) -> None:
        nonlocal last
        if shown and (percent := int(100 * done)) > last:
            last = percent
            print(
                f"\rTraining [{'#' * (percent // 4):25}] {percent:3}%",
                end="",
                file=sys.stderr,
                flush=True,
            )

    try:
        yield report
    finally:
        if last >= 0:
            print(file=sys.stderr)
