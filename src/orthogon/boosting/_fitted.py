"""A fitted table model, which predicts by itself, and is what a file holds."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from numbers import Real
from pkgutil import resolve_name
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from orthogon._utils._checks import check_reals
from orthogon._utils._locks import cached_property
from orthogon._utils._names import Naming, checked_names
from orthogon.boosting._explaining import Explainer
from orthogon.boosting._predictor import Predictor, Rows
from orthogon.data._applying import Outputs, Reader, Results, as_written
from orthogon.linear._targets import restored_classes
from orthogon.storage._storable import Storable

_CELLS = 2**22


def explained_classes(probabilities: NDArray[Any]) -> NDArray[np.intp]:
    """For each row: the second of two classes, or else the likeliest."""
    if probabilities.shape[1] == 2:
        return np.ones(len(probabilities), np.intp)
    return np.asarray(probabilities.argmax(axis=1))


@dataclass(frozen=True, eq=False)
class FittedModel(Storable):
    parameters: Mapping[str, Any]  # of the estimator that `load` gives
    predictor: Predictor
    names: Sequence[str]  # of all the columns that were offered
    naming: Naming
    target: str
    importances: NDArray[np.float64]  # for each of the names
    scores: Mapping[str, float]

    _fields: ClassVar[tuple[str, ...]] = (
        "parameters",
        "predictor",
        "names",
        "naming",
        "target",
        "importances",
        "scores",
    )

    @property
    def reader(self) -> Reader:
        return Reader(self._tag, self.predictor, self.names, self.naming)

    @cached_property
    def explainer(self) -> Explainer:
        return Explainer(self.predictor)

    def __getstate__(self) -> dict[str, Any]:
        return self._state()

    def explain(self, X: Any) -> Any:
        like = np.empty((0, len(self.names), *self.explainer.baseline.shape))
        return self.reader.apply(X, self._contributions, like)

    def _contributions(self, rows: Rows) -> NDArray[np.float64]:
        """For each of the names."""
        found = self.explainer(rows.batch)
        places = {name: place for place, name in enumerate(self.names)}
        read = [places[self.predictor.columns[own].name] for own in self.explainer.columns]
        contributions = np.zeros((len(found), len(self.names), *found.shape[2:]))
        contributions[:, read] = found
        return contributions

    def with_contributions(self, outputs: Outputs) -> Outputs:
        """A classifier's `outputs` have its probabilities, and one of those is explained."""
        baseline = self.explainer.baseline
        added = ["baseline", *(f"contribution_{name}" for name in self.names)]
        added = [f"{name}_" if name in outputs.names else name for name in added]

        def explained(rows: Rows) -> Results:
            results = outputs.function(rows)
            assert results.values is not None
            if not baseline.ndim:
                more = [np.full(rows.batch.n_rows, baseline), self._contributions(rows)]
                return results._replace(values=np.column_stack([results.values, *more]))
            classes = explained_classes(results.values)
            # A few rows at a time, since each has a number for every column and class.
            step = max(_CELLS // (len(self.names) * len(baseline)), 1)
            parts = []
            for first in range(0, len(classes), step):
                own = slice(first, first + step)
                every = self._contributions(rows.take(own))
                parts.append(every[np.arange(len(every)), :, classes[own]])
            more = [baseline[classes], np.vstack(parts)]
            return results._replace(values=np.column_stack([results.values, *more]))

        return Outputs([*outputs.names, *added], explained)

    @classmethod
    def _restore(cls, state: dict[str, Any]) -> Any:
        predictor = state["predictor"]
        if not isinstance(predictor, Predictor):
            raise ValueError("it has no ensemble")
        importances = check_reals("importances", state["importances"], 1)
        names = checked_names(state["names"], len(importances))
        if not {column.name for column in predictor.columns} <= set(names):
            raise ValueError("the columns do not match the model")
        classes = [restored_classes(state["classes"])] if "classes" in state else []
        if predictor.ensemble.n_classes != sum(map(len, classes)):
            raise ValueError("the classes do not match the members")
        naming = Naming(state["naming"])
        scores = {str(name): float(score) for name, score in state["scores"].items()}
        if "rows" not in scores:
            raise ValueError("it has no score")
        described = str(state["target"]), importances, scores
        return cls(dict(state["parameters"]), predictor, names, naming, *described, *classes)


@dataclass(frozen=True, eq=False)
class FittedRegressor(FittedModel):
    _tag = "TableRegressor"

    @property
    def loss(self) -> str:
        return self.predictor.ensemble.loss_name

    def predict(self, X: Any) -> Any:
        return self.reader.apply(X, self.predictor.predict, np.empty(0))

    def predict_interval(self, X: Any, coverage: float) -> Any:
        ends = partial(self._ends, self._checked_coverage(coverage))
        return self.reader.apply(X, ends, np.empty((0, 2)))

    def outputs(self, coverage: float | None) -> Outputs:
        """The predictions, and the ends of their intervals if there is a coverage."""
        if coverage is None:
            return Outputs([self.target], lambda rows: Results(self.predictor.predict(rows)))
        interval = partial(self.predictor.interval, coverage=self._checked_coverage(coverage))
        names = [self.target, f"{self.target}_lower", f"{self.target}_upper"]
        return Outputs(names, lambda rows: Results(interval(rows)))

    def _checked_coverage(self, coverage: object) -> float:
        if not isinstance(coverage, Real) or not 0 < float(coverage) < 1:
            raise ValueError(
                f"The coverage must be between 0 and 1, such as 0.9; got {coverage!r}."
            )
        self.predictor.ensemble.check_coverage(float(coverage))  # which needs enough held-out rows
        return float(coverage)

    def _ends(self, coverage: float, rows: Rows) -> NDArray[np.float64]:
        return self.predictor.interval(rows, coverage)[:, 1:]

    def _to_use(self) -> Any:
        return resolve_name("orthogon:TableRegressor")._around(self)


@dataclass(frozen=True, eq=False)
class FittedClassifier(FittedModel):
    classes: NDArray[Any]

    _tag = "TableClassifier"
    _fields = (*FittedModel._fields, "classes")

    def predict(self, X: Any) -> Any:
        return self.reader.apply(X, self._labels, self.classes[:0])

    def predict_proba(self, X: Any) -> Any:
        return self.reader.apply(X, self.predictor.predict, np.empty((0, len(self.classes))))

    def outputs(self, probabilities: bool) -> Outputs:
        """The likeliest class, and perhaps the probability of each."""
        labels = as_written(self.classes)
        if not probabilities:
            likeliest = self.predictor.likeliest
            return Outputs([self.target], lambda rows: Results(None, labels[likeliest(rows)]))
        names = [self.target, *(f"probability_{label}" for label in self.classes)]
        return Outputs(names, partial(self._with_probabilities, labels))

    def _labels(self, rows: Rows) -> NDArray[Any]:
        return np.asarray(self.classes[self.predictor.likeliest(rows)])

    def _with_probabilities(self, labels: NDArray[Any], rows: Rows) -> Results:
        probabilities = self.predictor.predict(rows)
        return Results(probabilities, labels[probabilities.argmax(axis=1)])

    def _to_use(self) -> Any:
        return resolve_name("orthogon:TableClassifier")._around(self)
