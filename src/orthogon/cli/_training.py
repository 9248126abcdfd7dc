"""Fits a model to a table in two passes, choosing its settings on a sample."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from orthogon.cli._reading import console, progress, report_skipped, stream
from orthogon.cli._survey import Survey
from orthogon.cli._target import Target
from orthogon.cli.tables import Chunk, Column, Table
from orthogon.features._bandwidth import resolve_gamma
from orthogon.features._rbf import RBFSampler
from orthogon.linear._classifier import RandomFeatureClassifier
from orthogon.linear._memory import check_memory
from orthogon.linear._ridge import RandomFeatureRidge
from orthogon.tabular._ridge_model import TableModel

_FEWEST_TO_FIT = 6
_MOST_HELD_OUT = 5000
_ALPHAS = [float(alpha) for alpha in np.logspace(-4, 3, 15)]
_GAMMAS = [2.0**power for power in range(-4, 5)]  # times the median rule
_SEARCH_COMPONENTS = 1024
# Rows given to one partial_fit, each of which adds a whole matrix of sums to the total.
_BATCH_ROWS = 16_384


@dataclass(frozen=True)
class Settings:
    classify: bool | None
    n_components: int | None
    gamma: float | str | None
    alpha: float | None
    method: str
    seed: int
    standardize: bool


def train(table: Table, columns: list[Column], column: Column, settings: Settings) -> TableModel:
    survey, target = Survey(table, columns), Target(column, settings.classify)
    read = (
        survey.numbers + [column] * target.is_numeric,
        survey.texts + [column] * (not target.is_numeric),
    )
    check_memory(settings.n_components or 1, 1)
    # Two tenths of the rows are set aside: one to choose alpha, and one to score the choice.
    count = min(2 * max(table.n_rows // 10, 2), 2 * _MOST_HELD_OUT, table.n_rows)
    held_rows = np.random.default_rng(0).choice(table.n_rows, count, replace=False)
    parts = []
    for chunk in stream("Reading", table, *read):
        survey.add(chunk)
        target.add(chunk)
        parts.append(chunk.take(np.isin(chunk.rows, held_rows)))
    report_skipped(table)
    held = Chunk.join(parts)
    validation, test = held.take(slice(0, None, 2)), held.take(slice(1, None, 2))
    if len(test.rows) < 2 or survey.n_rows - len(held.rows) < _FEWEST_TO_FIT:
        raise ValueError(
            f"{table.name} has {survey.n_rows} usable rows, too few to fit {_FEWEST_TO_FIT} and "
            "hold out 4. Give it more."
        )
    encoding, classes = survey.encoding(standardize=settings.standardize), target.classes()

    def examples(chunk: Chunk) -> tuple[NDArray[Any], NDArray[Any]]:
        X = encoding.encode(
            chunk.numbers[:, : len(survey.numbers)], chunk.texts[: len(survey.texts)]
        )
        return X, target.values(chunk, classes is not None)

    def training_part(chunk: Chunk) -> Chunk:
        return chunk.take(~np.isin(chunk.rows, held_rows))

    task = "Regression" if classes is None else f"Classification into {len(classes)} classes"
    console.print(f"{task} of {column.name!r}; --task overrides that.")
    learner = _Learner(classes, settings)
    # More features than about half the rows gain little, and the solve is cubic in them.
    n_components = settings.n_components or int(
        np.clip(2 ** np.ceil(np.log2(survey.n_rows / 2)), 256, 4096)
    )
    gamma = learner.choose_gamma(*examples(training_part(survey.sample)), n_components)

    model = learner.new(gamma, n_components)
    for chunk in map(training_part, stream("Fitting", table, *read)):
        for start in range(0, len(chunk.rows), _BATCH_ROWS):
            learner.learn(model, *examples(chunk.take(slice(start, start + _BATCH_ROWS))))
    with console.status("Solving"):
        model._settle_alpha(*examples(validation))
        score = learner.learn(model, *examples(validation)).score(*examples(test))
        learner.learn(model, *examples(test))
        model._drop_moments()
    console.print(f"{n_components:,} features, gamma = {gamma:.4g}, alpha = {model.alpha_:.3g}.")
    console.print(
        f"Held-out {'R²' if classes is None else 'accuracy'}: {score:.4f} on {len(test.rows):,} "
        "rows, which the saved model then learnt too."
    )
    return TableModel(encoding, model, column.name)


@dataclass(frozen=True)
class _Learner:
    classes: NDArray[Any] | None
    settings: Settings

    def new(self, gamma: float, n_components: int) -> Any:
        kind = RandomFeatureRidge if self.classes is None else RandomFeatureClassifier
        features = RBFSampler(gamma=gamma, n_components=n_components, method=self.settings.method)
        alpha = _ALPHAS if self.settings.alpha is None else self.settings.alpha
        return kind(features=features, alpha=alpha, random_state=self.settings.seed)

    def learn(self, model: Any, X: NDArray[Any], y: NDArray[Any]) -> Any:
        return model.partial_fit(X, y, *[] if self.classes is None else [self.classes])

    def choose_gamma(self, X: NDArray[Any], y: NDArray[Any], n_components: int) -> float:
        """The best on a quarter of the sample, for a smaller model fitted to the rest."""
        if self.settings.gamma is not None:
            return resolve_gamma(self.settings.gamma, X)
        median, split = resolve_gamma("median", X), max(len(X) // 4, 2)

        def error(multiple: float) -> float:
            model = self.new(multiple * median, min(n_components, _SEARCH_COMPONENTS))
            return float(
                self.learn(model, X[split:], y[split:])._settle_alpha(X[:split], y[:split])
            )

        return median * min(progress("Searching", _GAMMAS, len(_GAMMAS)), key=error)
