"""Fit kernel ridge to a table of any length in two passes, choosing its settings on a sample."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from sklearn.base import clone

from orthogon._utils._checks import check_number
from orthogon.data._batch import Batch
from orthogon.data._choice import Choice
from orthogon.data._learning import EncodingLearner
from orthogon.data._listener import Listener
from orthogon.data._target import TargetColumn
from orthogon.features._bandwidth import resolve_gamma
from orthogon.features._rbf import RBFSampler
from orthogon.features._sampler import Sampler, feature_map_of
from orthogon.linear._accumulate import Summing, accumulate
from orthogon.linear._base import RidgeOnFeatures, from_solution
from orthogon.linear._classifier import RandomFeatureClassifier
from orthogon.linear._memory import check_memory
from orthogon.linear._moments import Floats, Moments
from orthogon.linear._ridge import RandomFeatureRidge
from orthogon.linear._solve import ALPHAS, RidgeSolver, Solution
from orthogon.linear._targets import count_targets, sign_targets
from orthogon.ridge_table._features import SAMPLE_ROWS
from orthogon.ridge_table._model import TableModel

_FEWEST_TO_FIT = 6
_MOST_HELD_OUT = 5000
_GAMMAS = [2.0**power for power in range(-4, 5)]  # times the median rule
_SEARCH_COMPONENTS = 1024
# Rows encoded at a time. Each batch adds a whole matrix of sums to the total.
_BATCH_ROWS = 16_384

_Examples = tuple[NDArray[Any], NDArray[Any]]


@dataclass(frozen=True)
class Settings:
    """None leaves a setting to be chosen."""

    classify: bool | None = None
    n_components: int | None = None
    gamma: float | str | None = None
    alpha: float | None = None
    method: str = "auto"
    seed: int = 0
    standardize: bool = True


class Trained(NamedTuple):
    model: TableModel
    alpha: float
    metric: str
    score: float  # on rows that chose nothing
    n_scored: int


def train(choice: Choice, settings: Settings) -> Trained:
    """The choice has a target."""
    check_memory(settings.n_components or 1, 1)
    target = TargetColumn(choice, settings.classify)
    loader = choice.loader(**target.roles)
    learner = EncodingLearner(choice)
    held = _HeldOut(choice.n_rows)
    sample = loader.sample(SAMPLE_ROWS, learner.add, target.add, held.add)
    loader.report_skipped()
    validation, test = held.halves(choice.table.name, learner.n_rows)
    # Centring changes no distance, and saves the digits of a column that lies far from zero.
    encoding = learner.storable_encoding(centre=True, scale=settings.standardize)
    classes = target.settle()
    labels = classes.labels if classes else None

    def examples(batch: Batch) -> _Examples:
        numbers = target.numbers(batch)
        return encoding.encode(batch), numbers if labels is None else labels[numbers]

    new_fit = partial(_Fit, settings, labels, encoding.width)
    n_components = settings.n_components or _default_components(learner.n_rows)
    X, y = examples(held.others(sample))
    if settings.gamma is None:
        new_trial = partial(new_fit, n_components=min(n_components, _SEARCH_COMPONENTS))
        gamma = _search_gamma(new_trial, X, y, choice.table.listener)
    else:
        gamma = resolve_gamma(settings.gamma, X)
    fit = new_fit(gamma, n_components)
    for batch in loader.batches("Fitting"):
        for part in held.others(batch).split(_BATCH_ROWS):
            fit.add(*examples(part))
    choice.table.listener.say(f"Solving for {n_components:,} features, at gamma = {gamma:.4g}.")
    alpha, score = _choose_alpha(fit, examples(validation), examples(test))
    model = TableModel(encoding, fit.estimator(alpha), target.name)
    return Trained(model, alpha, "accuracy" if classes else "R²", score, test.n_rows)


class _HeldOut:
    """Two tenths of the rows: one to choose alpha, and one to score the choice."""

    def __init__(self, n_rows: int) -> None:
        count = min(2 * max(n_rows // 10, 2), 2 * _MOST_HELD_OUT, n_rows)
        self._rows = np.random.default_rng(0).choice(n_rows, count, replace=False)
        self._parts: list[Batch] = []

    def add(self, batch: Batch) -> None:
        self._parts.append(batch.take(np.isin(batch.rows, self._rows)))

    def others(self, batch: Batch) -> Batch:
        return batch.take(~np.isin(batch.rows, self._rows))

    def halves(self, name: str, n_usable: int) -> tuple[Batch, Batch]:
        held = Batch.join(self._parts)
        if held.n_rows < 4 or n_usable - held.n_rows < _FEWEST_TO_FIT:
            raise ValueError(
                f"{name} has {n_usable} usable rows, too few to fit {_FEWEST_TO_FIT} and hold out "
                "4. Give it more."
            )
        return held.take(slice(0, None, 2)), held.take(slice(1, None, 2))


def _default_components(n_rows: int) -> int:
    """More features than about half the rows gain little, and the solve is cubic in them."""
    return int(np.clip(2 ** np.ceil(np.log2(n_rows / 2)), 256, 4096))


def _search_gamma(
    new_fit: Callable[[float], "_Fit"], X: NDArray[Any], y: NDArray[Any], listener: Listener
) -> float:
    """The one with the least error on a quarter of these rows, after a fit to the rest."""
    median = resolve_gamma("median", X)
    split = max(len(X) // 4, 2)

    def error(multiple: float) -> float:
        fit = new_fit(multiple * median).add(X[split:], y[split:])
        return fit.best_on(X[:split], y[:split])[1]

    return median * min(listener.track("Searching", _GAMMAS, len(_GAMMAS), lambda _: 1), key=error)


def _choose_alpha(fit: "_Fit", validation: _Examples, test: _Examples) -> tuple[float, float]:
    """The best alpha, and its score on the test rows. The fit learns each set once it is used."""
    alpha = fit.best_on(*validation)[0].alpha
    score = fit.add(*validation).estimator(alpha).score(*test)
    fit.add(*test)
    return alpha, score


class _Fit:
    """One draw of features, and the moments of the rows that have been added."""

    def __init__(
        self,
        settings: Settings,
        classes: NDArray[Any] | None,
        width: int,
        gamma: float,
        n_components: int,
    ) -> None:
        self._classes = classes
        self._seed = settings.seed
        self._alphas = ALPHAS if settings.alpha is None else [check_number("alpha", settings.alpha)]
        self._n_targets = 1 if classes is None else count_targets(classes)
        check_memory(n_components, self._n_targets)
        self._given = RBFSampler(gamma=gamma, n_components=n_components, method=settings.method)
        self._sampler: Sampler = clone(self._given).set_params(random_state=settings.seed)
        self._features = feature_map_of(self._sampler.fit(np.zeros((1, width), np.float32)))
        self._moments = Moments(n_components, self._n_targets)

    def _targets(self, y: NDArray[Any]) -> Floats:
        return y[:, None] if self._classes is None else sign_targets(self._classes, y)

    def add(self, X: NDArray[Any], y: NDArray[Any]) -> "_Fit":
        summing = Summing(self._features, self._targets, self._n_targets)
        self._moments.merge(accumulate(summing, X, y, None))
        return self

    def best_on(self, X: NDArray[Any], y: NDArray[Any]) -> tuple[Solution, float]:
        """The solution of least squared error on rows that were not added, and that error."""
        Z = self._features(X).astype(float)
        Y = self._targets(y)

        def loss(solution: Solution) -> float:
            return float(np.mean((Z @ solution.coef + solution.intercept - Y) ** 2))

        best = RidgeSolver(self._moments).best(self._alphas, loss)
        return best, loss(best)

    def estimator(self, alpha: float) -> RidgeOnFeatures:
        solution = RidgeSolver(self._moments).solve(alpha)
        kind = RandomFeatureRidge if self._classes is None else RandomFeatureClassifier
        targets = {"flat": True} if self._classes is None else {"classes": self._classes}
        model = kind(features=self._given, alpha=alpha, random_state=self._seed)
        return from_solution(model, self._sampler, solution, **targets)
