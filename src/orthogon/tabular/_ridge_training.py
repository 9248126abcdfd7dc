"""Fit kernel ridge to a table of any length in two passes, choosing its settings on a sample."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from sklearn.base import clone
from sklearn.metrics import accuracy_score, r2_score

from orthogon._utils._checks import check_number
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
from orthogon.tables._choice import Choice
from orthogon.tables._learning import EncodingLearner
from orthogon.tables._reading import Chunk, Reservoir, read
from orthogon.tables._target import Target
from orthogon.tabular._feature_fitting import SAMPLE_ROWS
from orthogon.tabular._ridge_model import TableModel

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


def train(choice: Choice, settings: Settings, say: Callable[[str], object]) -> Trained:
    """`say` is told what is found on the way."""
    assert choice.target is not None
    assert choice.table.n_rows is not None
    table, n_rows = choice.table, choice.table.n_rows
    check_memory(settings.n_components or 1, 1)
    target = Target(table, choice.target.column, settings.classify)

    def chunks(label: str) -> Iterator[Chunk]:
        whole = read(table, [*choice.columns, target.column], target.copied, label)
        return (chunk for chunk in map(target.present, whole) if len(chunk.rows))

    # Two tenths of the rows are set aside: one to choose alpha, and one to score the choice.
    count = min(2 * max(n_rows // 10, 2), 2 * _MOST_HELD_OUT, n_rows)
    held_rows = np.random.default_rng(0).choice(n_rows, count, replace=False)
    learner, reservoir, parts = EncodingLearner(table, choice.columns), Reservoir(SAMPLE_ROWS), []
    for chunk in chunks("Reading"):
        learner.add(chunk)
        target.add(chunk)
        reservoir.add(chunk)
        parts.append(chunk.take(np.isin(chunk.rows, held_rows)))
    if n_unlabelled := n_rows - table.n_skipped - learner.n_rows:
        say(f"Left out {n_unlabelled:,} row(s) in which the target {target.name!r} is missing.")
    n_held = sum(len(part.rows) for part in parts)
    if n_held < 4 or learner.n_rows - n_held < _FEWEST_TO_FIT:
        raise ValueError(
            f"{table.name} has {learner.n_rows} usable rows, too few to fit {_FEWEST_TO_FIT} and "
            "hold out 4. Give it more."
        )
    # Centring changes no distance, and saves the digits of a column that lies far from zero.
    encoding = learner.storable_encoding(centre=True, scale=settings.standardize)
    classes = target.classes()
    for remark in [*target.remarks, target.describe(classes)]:
        say(remark)

    def examples(chunk: Chunk) -> _Examples:
        return encoding.encode(chunk), target.values(chunk, classes is not None)

    def training_part(chunk: Chunk) -> Chunk:
        return chunk.take(~np.isin(chunk.rows, held_rows))

    # More features than about half the rows gain little, and the solve is cubic in them.
    n_components = settings.n_components or int(
        np.clip(2 ** np.ceil(np.log2(learner.n_rows / 2)), 256, 4096)
    )
    new_fit = partial(_Fit, settings, classes, encoding.width)
    X, y = examples(training_part(reservoir.sample))
    if settings.gamma is None:
        median, split = resolve_gamma("median", X), max(len(X) // 4, 2)

        def error(multiple: float) -> float:
            """On a quarter of the sample, of a smaller model that is fitted to the rest."""
            trial = new_fit(multiple * median, min(n_components, _SEARCH_COMPONENTS))
            return trial.add(X[split:], y[split:]).best_on(X[:split], y[:split])[1]

        gamma = median * min(
            table.track("Searching", _GAMMAS, len(_GAMMAS), lambda _: 1), key=error
        )
    else:
        gamma = resolve_gamma(settings.gamma, X)

    fit = new_fit(gamma, n_components)
    for chunk in map(training_part, chunks("Fitting")):
        for start in range(0, len(chunk.rows), _BATCH_ROWS):
            fit.add(*examples(chunk.take(slice(start, start + _BATCH_ROWS))))
    held = Chunk.join(parts)
    validation, test = (examples(held.take(slice(first, None, 2))) for first in (0, 1))
    say(f"Solving for {n_components:,} features, at gamma = {gamma:.4g}.")
    alpha = fit.best_on(*validation)[0].alpha
    metric, scorer = ("R²", r2_score) if classes is None else ("accuracy", accuracy_score)
    score = scorer(test[1], fit.add(*validation).estimator(alpha).predict(test[0]))
    model = TableModel(encoding, fit.add(*test).estimator(alpha), target.name)
    return Trained(model, alpha, metric, float(score), len(test[1]))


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
        self._classes, self._seed = classes, settings.seed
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
        Z, Y = self._features(X).astype(float), self._targets(y)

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
