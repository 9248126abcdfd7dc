"""What `TableRegressor` and `TableClassifier` share: scikit-learn's conventions."""

import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from numbers import Integral
from typing import Any, Self

from sklearn.base import is_classifier
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from orthogon._utils._checks import check_flag
from orthogon._utils._names import naming_of
from orthogon.boosting._fitted import FittedClassifier, FittedModel, FittedRegressor
from orthogon.boosting._fitting import Settings, fit_model
from orthogon.boosting._predictor import Predictor
from orthogon.data._examples import Request, training_rows
from orthogon.data._sources import values_of
from orthogon.estimator._base import Estimator
from orthogon.storage._storable import Storable


class TableEstimator(Estimator):
    """Base class of the table models, each of which holds a `FittedModel`."""

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Learn from a table, choosing every setting on rows that are held out.

        Parameters
        ----------
        X : table or array-like of shape (n_samples, n_features)
            A pandas, polars, pyarrow or Dask frame; a dict of columns, or a list of records; a file
            from `open_table`; or a NumPy or Dask array. Columns may hold numbers of any scale,
            categories, free text, booleans, dates, times or vectors, and any cell may be missing.
            Identifiers are left out, with a warning.
        y : array-like of shape (n_samples,) or str
            The targets, none of which may be missing; or the name of the column that has them.
        sample_weight : array-like of shape (n_samples,) or str, default=None
            The weight of each row, from 0 up, or the name of a column. Only their ratios matter.
        groups : array-like of shape (n_samples,) or str, default=None
            The entity that each row belongs to, such as a customer, or the name of a column. The
            model is then also checked on entities that it has not seen. By default it looks for
            them in the table.

        Returns
        -------
        self
            The fitted estimator.
        """
        self._mark_unfitted()
        settings = Settings(
            self.time_limit, self.method, self.random_state, getattr(self, "loss", "auto")
        )
        request = Request(y, sample_weight, groups, is_classifier(self), self.categorical)
        with _progress_bar(check_flag("verbose", self.verbose)) as report:
            budget = settings.start(report)
            if y is None:
                raise ValueError(
                    f"{type(self).__name__} requires y to be passed, but the target y is None."
                )
            with training_rows(X, request) as rows:
                model, _ = fit_model(rows, settings, budget, getattr(self, "class_weight", None))
        return self._hold(replace(model, parameters={}))

    def explain(self, X: Any) -> Any:
        """Give each column's contribution to each row's prediction.

        These are Shapley values against a background of made-up rows, each of whose columns is
        distributed as in training. They are estimated from fixed orders of the columns, which are
        drawn along orthogonal directions. They describe the model, and not causes.

        Parameters
        ----------
        X : table or array-like of shape (n_samples, n_features)
            Rows with the columns that `fit` saw, in any of its forms. Any cell may be missing.

        Returns
        -------
        ndarray or Dask array of shape (n_samples, n_features_in_)
            A row sums to its prediction less `baseline_`. A classifier explains the probabilities,
            and has a last axis of classes. Lazy for Dask input.

        Raises
        ------
        ValueError
            If the model was fitted by version 0.1.0, which kept no background.
        """
        return self._fitted_model().explain(X)

    @property
    def baseline_(self) -> Any:
        """The mean prediction over the background, from which `explain` starts."""
        if not self._fitted or self._model.predictor.background is None:
            raise AttributeError("baseline_ needs a model that this version has fitted. Call fit.")
        baseline = self._model.explainer.baseline
        return baseline.copy() if baseline.ndim else float(baseline)

    def _hold(self, model: FittedModel) -> Self:
        self._model: Any = model
        self._name_columns(list(model.names), model.naming)
        self.n_features_in_ = len(model.names)
        self.feature_importances_ = model.importances.copy()
        self.validation_scores_ = dict(model.scores)
        self.validation_score_ = min(model.scores.values())
        self._fitted = True
        return self

    def _fitted_model(self) -> Any:
        if not self._fitted:  # asked first, since scikit-learn's check takes microseconds
            check_is_fitted(self)
        return self._model

    def _scored_values(self, X: Any, y: Any, weights: Any) -> tuple[Any, Any]:
        labels = getattr(self._fitted_model(), "classes", None)
        return values_of(X, y, labels), values_of(X, weights)

    def _to_save(self) -> Storable:
        model: FittedModel = self._fitted_model()
        if not type(self).__module__.startswith("orthogon."):
            return self  # which is refused, since it would come back as another class
        parameters = self.get_params(deep=False)
        if not isinstance(self.categorical, str | Integral | None):
            parameters["categorical"] = list(self.categorical)  # it may be a set, or a pandas index
        if isinstance(parameters.get("class_weight"), Mapping):  # JSON would make its keys text
            parameters["class_weight"] = list(self.class_weight.items())
        return replace(model, parameters=parameters)

    @classmethod
    def _around(cls, model: FittedModel) -> Self:
        parameters = dict(model.parameters)
        if isinstance(parameters.get("class_weight"), list):
            parameters["class_weight"] = dict(parameters["class_weight"])
        return cls(**parameters)._hold(model)

    def __setstate__(self, state: dict[str, Any]) -> None:
        if "_ensemble" in state:  # a pickle of format 1 or 2 has the parts of its model
            names = state.pop("_names")
            naming = naming_of(state.get("feature_names_in_"), state.get("_labels"), names)
            parts: list[Any] = [
                Predictor(state.pop("_ensemble")),
                names,
                naming,
                state.pop("_target"),
            ]
            state["validation_scores_"] = {"rows": state["validation_score_"]}
            parts += [state["feature_importances_"], dict(state["validation_scores_"])]
            if "classes_" in state:
                state["_model"] = FittedClassifier({}, *parts, state.pop("classes_"))  # type: ignore[call-arg]
            else:
                state["_model"] = FittedRegressor({}, *parts)
        super().__setstate__(state)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = False
        tags.input_tags.allow_nan = True
        tags.input_tags.string = True
        return tags


@contextmanager
def _progress_bar(shown: bool) -> Iterator[Callable[[float], object]]:
    last = -1

    def report(done: float) -> None:
        nonlocal last
        percent = int(100 * done)
        if shown and percent > last:
            last = percent
            bar = "#" * (percent // 4)
            print(f"\rTraining [{bar:25}] {percent:3}%", end="", file=sys.stderr, flush=True)

    try:
        yield report
    finally:
        if last >= 0:
            print(file=sys.stderr)
