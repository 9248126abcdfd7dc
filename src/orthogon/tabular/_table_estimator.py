"""What `TableRegressor` and `TableClassifier` share: taking rows from memory and from Dask."""

import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from numbers import Integral
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.utils import Tags
from sklearn.utils.validation import check_array, check_is_fitted, column_or_1d

from orthogon._utils._checks import check_flag
from orthogon._utils._dask_rows import DaskRows, check_same_order, is_dask, joined_values
from orthogon._utils._files import scratch_folder
from orthogon._utils._names import column_keys, go_by_name, has_names, is_numbering
from orthogon._utils._warnings import warn_caller
from orthogon.estimator._base import Estimator
from orthogon.linear._accumulate import check_weights
from orthogon.tables._choice import Choice, choose_columns, with_reason
from orthogon.tables._columns import Kind
from orthogon.tables._encoding import Novelties, find_columns
from orthogon.tables._frames import FrameTable, table_to_predict
from orthogon.tables._reading import Chunk, read
from orthogon.tables._table import Remedies
from orthogon.tables._text import spell
from orthogon.tabular._bare import BareTableModel
from orthogon.tabular._dask_tables import ToTargets, predict_lazily, sample_and_rest
from orthogon.tabular._fitting import fit_rows, start_budget
from orthogon.tabular._sources import beyond, in_order, labelled, new_reservoir
from orthogon.tabular.boosting._ensemble import Ensemble
from orthogon.tabular.boosting._losses import Loss
from orthogon.tabular.boosting._rows import Encoded
from orthogon.tabular.boosting._shards import Shards

_FITTING = Remedies(as_categories="name the column in `categorical`")
_PREDICTING = Remedies(leave_out="", as_categories="")

# Past so many scores, one for each row and class, the rows beyond the sample wait on the disk.
_SCORES_IN_MEMORY = 2**26

# The columns, the sample, the rows beyond it, and a classifier's factor for each class.
_Rows = tuple[Choice, Chunk, Shards | None, NDArray[np.float64] | None]


class TableEstimator(Estimator, BareTableModel):
    """Base class of the table models. A subclass says what its targets are."""

    def _numeric_targets(self, y: NDArray[Any]) -> NDArray[Any]:
        """Quantities, or the indices of classes."""
        raise NotImplementedError

    def _to_targets(self) -> ToTargets:
        """Once `_numeric_targets` has checked them all: the same, for a worker's part of y."""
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
        with _progress_bar(check_flag("verbose", self.verbose)) as report, ExitStack() as scratch:
            budget = start_budget(self, report)
            if y is None:
                raise ValueError(
                    f"{type(self).__name__} requires y to be passed, but the target y is None."
                )
            read_rows = self._from_dask if is_dask(X) else partial(self._from_memory, scratch)
            choice, sample, rest, class_weights = read_rows(X, _keeping_gaps(y), sample_weight)
            fit_rows(self, choice, sample, rest, budget, class_weights=class_weights)
            keys = column_keys(X)
            strings = keys is not None and all(isinstance(key, str) for key in keys)
            self._labels = None if keys is None or strings else self._names
            if not strings:
                del self.feature_names_in_
        return self

    def _from_memory(self, scratch: ExitStack, X: Any, y: Any, weights: Any) -> _Rows:
        check_same_order(X, y=y, sample_weight=weights)
        table = FrameTable(_checked(X), "X")
        assert table.n_rows is not None
        targets, weights = self._check_targets(y, weights, table.n_rows)
        class_weights = self._class_weights(targets, weights)
        choice = self._choose(table)
        whole = next(read(table, choice.columns))
        whole = labelled(whole, targets[whole.rows], weights[whole.rows])
        whole = whole if weights.all() else whole.take(weights[whole.rows] > 0)
        reservoir = new_reservoir(choice.columns)
        reservoir.add(whole)
        sample = in_order(reservoir)
        n_classes = 0 if class_weights is None else len(class_weights)
        n_scores = (len(whole.rows) - len(sample.rows)) * Loss(n_classes).n_outputs
        folder = scratch.enter_context(scratch_folder()) if n_scores > _SCORES_IN_MEMORY else None
        rest = beyond(sample, partial(iter, [whole]), len(whole.rows), folder)
        return choice, sample, rest, class_weights

    def _from_dask(self, X: Any, y: Any, weights: Any) -> _Rows:
        if weights is not None and not is_dask(weights) and np.ndim(weights) == 0:
            _positive_weights(weights, 1)
            weights = None  # only their ratios matter
        rows = DaskRows(X, y=y, sample_weight=weights)
        by_block = rows.compute_values()
        values = joined_values(by_block)
        y, weights = values["y"], values.get("sample_weight")
        class_weights = self._class_weights(*self._check_targets(y, weights, len(y)))
        return *sample_and_rest(rows, by_block, self._choose, self._to_targets()), class_weights

    def _check_targets(
        self, y: Any, weights: Any, n_rows: int
    ) -> tuple[NDArray[Any], NDArray[Any]]:
        y = column_or_1d(np.asarray(y), warn=True)
        if len(y) != n_rows:
            raise ValueError(f"y must have a row for each of {n_rows}, got shape {y.shape}.")
        if y.dtype.kind in "fOM" and (n_missing := _count_missing(y)):
            raise ValueError(
                f"y is missing (None or NaN) in {n_missing:,} of {n_rows:,} rows. Drop those rows."
            )
        weights = _positive_weights(1 if weights is None else weights, n_rows)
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
        choice.check()
        unused = [
            with_reason(c, why)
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
        applier = _Applier(
            type(self).__name__, self._names, self._goes_by_name(X), self._ensemble, function
        )
        return predict_lazily(X, applier, like) if is_dask(X) else applier(X)

    def _goes_by_name(self, X: Any) -> bool:
        if hasattr(self, "feature_names_in_"):
            return True
        # A model of format 1 has no labels, but its names show whether they were the user's.
        named = self._labels is not None or not is_numbering(self._names)
        return named and go_by_name(self._names, [str(key) for key in column_keys(X) or ()])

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


def _keeping_gaps(y: Any) -> Any:
    """NumPy would turn NaN in a list of labels into the text "nan"."""
    if isinstance(y, list | tuple) and any(
        value is None or value != value for value in y if np.ndim(value) == 0
    ):
        return np.array(y, object)
    return y


def _positive_weights(weights: Any, n_rows: int) -> NDArray[np.float64]:
    checked = check_weights(weights, n_rows)
    if not checked.any():
        raise ValueError("Every sample_weight is zero. At least one must be non-zero.")
    return checked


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
