"""What ridge regression and classification on random features share."""

from collections.abc import Callable
from functools import partial
from typing import Any, Self, TypeVar

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray
from sklearn.base import clone
from sklearn.utils.validation import check_is_fitted

from orthogon._utils._checks import check_number, check_reals, check_sample_weight
from orthogon._utils._dask_rows import DaskRows, check_same_order, is_dask
from orthogon._utils._random import Seed
from orthogon.estimator._base import Estimator
from orthogon.estimator._dask import as_numbers, map_rows
from orthogon.estimator._sample import Sample
from orthogon.features._rbf import RBFSampler
from orthogon.features._sampler import Sampler, feature_map_of, fit_sampler
from orthogon.linear._accumulate import (
    Encode,
    Summing,
    accumulate,
    accumulate_blocks,
)
from orthogon.linear._memory import check_memory
from orthogon.linear._moments import Floats, Moments
from orthogon.linear._predict import Predictor
from orthogon.linear._solve import ALPHAS, RidgeSolver, Solution

_Model = TypeVar("_Model", bound="RidgeOnFeatures")


class RidgeOnFeatures(Estimator):
    """Base class of the two ridge estimators. A subclass says how y becomes a matrix of targets."""

    features_: Sampler
    _moments: Moments | None
    # Empty until a solution is asked for, so that a run of partial fits solves once.
    _solutions: list[Solution]

    def __init__(
        self,
        *,
        features: Sampler | None = None,
        alpha: ArrayLike = ALPHAS,
        random_state: Seed = None,
    ) -> None:
        self.features = features
        self.alpha = alpha
        self.random_state = random_state

    def set_params(self, **params: Any) -> Self:
        """Set parameters, as in scikit-learn.

        Parameters
        ----------
        **params : dict
            New values by name. One that starts with ``features__`` goes to the sampler, and
            reaches the default sampler too.

        Returns
        -------
        self
            The estimator.
        """
        nested = any(name.startswith("features__") for name in params)
        if nested and params.get("features", self.features) is None:
            params["features"] = _default_features()
        super().set_params(**params)
        return self

    def _check_targets(self, y: Any) -> NDArray[Any]:
        """In-memory `y` as an array."""
        raise NotImplementedError

    def _encoder(self, y: Any, classes: Any, first: bool) -> tuple[Encode, int]:
        """How y becomes targets, and their number. The first call settles both."""
        raise NotImplementedError

    def _fit(self, X: Any, y: Any, sample_weight: Any) -> Self:
        self._mark_unfitted()
        self._learn(X, y, sample_weight, None)
        self._solution()
        return self

    def _learn(self, X: Any, y: Any, weights: Any, classes: Any) -> Self:
        """Add rows to the moments. If that fails, the model is as it was."""
        first, alphas = not self._fitted, _check_alphas(self.alpha)
        if y is None:
            raise ValueError(
                f"{type(self).__name__} requires y to be passed, but the target y is None."
            )
        if not first and self._moments is None:
            raise ValueError(
                "This model was saved without its sums, and cannot learn more. Call fit."
            )
        checked = self._check_first_rows(X, finite=False) if first else self._check_rows(X)
        if is_dask(X):
            y = y if is_dask(y) else self._check_targets(y)
            joined = _joined(X if first else self._in_fitted_order(X), y, weights)
            sample = Sample(checked, streamed=True, joined=joined)
            add_up = partial(accumulate_blocks, rows=joined)
        else:
            check_same_order(X, y=y, sample_weight=weights)
            y = self._check_targets(y)
            if len(y) != checked.shape[0]:
                raise ValueError(
                    f"y must have a row for each of {checked.shape[0]}, got shape {y.shape}."
                )
            weights = None if weights is None else check_sample_weight(weights, len(y))
            sample = Sample(checked, weights, streamed=True)
            add_up = partial(accumulate, X=checked, y=y, weights=weights)
        encode, n_targets = self._encoder(y, classes, first)
        features = self._fit_features(sample, n_targets) if first else self.features_
        moments = add_up(Summing(feature_map_of(features), encode, n_targets, len(alphas) > 1))
        if first and moments.n_rows == 0:
            raise ValueError("Every sample_weight is zero. At least one must be non-zero.")
        if not first and self._moments is not None:
            moments.merge(self._moments)
        moments.check_finite()
        self.features_, self._moments, self._alphas, self._solutions = features, moments, alphas, []
        self._fitted = True
        return self

    def _fit_features(self, sample: Sample, n_targets: int) -> Sampler:
        if self.features is not None and not isinstance(self.features, Sampler):
            raise TypeError(
                f"features must be one of orthogon's samplers, such as orthogon.RBFSampler(), "
                f"got {self.features!r} from {type(self.features).__module__}."
            )
        features: Sampler = _default_features() if self.features is None else clone(self.features)
        if features.random_state is None:
            features.random_state = self.random_state
        if isinstance(features.n_components, int | np.integer):  # before it draws directions
            check_memory(max(int(features.n_components), 0), n_targets)
        fit_sampler(features, sample)
        check_memory(feature_map_of(features).n_outputs, n_targets)
        return features

    def _solution(self) -> Solution:
        check_is_fitted(self)
        if not self._solutions and self._moments is not None:
            self._solutions.append(RidgeSolver(self._moments).best(self._alphas))
        return self._solutions[0]

    @property
    def alpha_(self) -> float:
        """The penalty in use, which is the one chosen if `alpha` is a list."""
        return self._solution().alpha

    def _predict(
        self,
        X: Any,
        finish: Callable[[Any], Any],
        width: int | None,
        dtype: DTypeLike | None = None,
    ) -> Any:
        """`finish` of the scores, which has `width` columns or none. Lazy for Dask input."""
        X = self._check_rows(X)
        features, solution = feature_map_of(self.features_), self._solution()
        predictor = Predictor(features, solution, finish, double=self._needs_double())
        if is_dask(X):
            dtype = predictor.score_dtype(X.dtype) if dtype is None else dtype
            return map_rows(predictor, X, dtype, width)
        return predictor(X)

    def _needs_double(self) -> bool:
        """Whether float32 scores would lose the differences between the targets."""
        return False

    @classmethod
    def _restore(cls, state: dict[str, Any]) -> Self:
        model = super()._restore(state)
        if isinstance(model.alpha, list) and model.alpha == list(ALPHAS):  # JSON has no tuples
            model.alpha = ALPHAS
        return model

    def _fitted_state(self) -> dict[str, Any]:
        return {"features": self.features_, "moments": self._moments, **self._solution()._asdict()}

    def _restore_fitted(self, state: dict[str, Any]) -> None:
        self.features_, self._moments = state["features"], state["moments"]
        if not isinstance(self.features_, Sampler) or not isinstance(self._moments, Moments | None):
            raise ValueError("it lacks its sampler or its sums")
        coef = check_reals("coef", state["coef"], ndim=2)
        intercept = check_reals("intercept", state["intercept"], ndim=1)
        shape = feature_map_of(self.features_).n_outputs, len(intercept)
        sums = shape if self._moments is None else self._moments.zy.shape
        if not shape == coef.shape == sums or self.features_.n_features_in_ != self.n_features_in_:
            raise ValueError("the coefficients do not match the features")
        self._solutions = [Solution(coef, intercept, check_number("alpha", state["alpha"]))]


def from_solution(model: _Model, features: Sampler, solution: Solution, **targets: Any) -> _Model:
    """Make `model` predict by a solution that was found without it. It cannot then learn more.

    `targets` is the last of its `_fields`: `classes`, or `flat` for a regressor.
    """
    model.n_features_in_ = features.n_features_in_
    model._restore_fitted({"features": features, "moments": None, **solution._asdict(), **targets})
    model._fitted = True
    return model


def _joined(X: Any, y: Any, weights: Any) -> DaskRows:
    if weights is not None and not is_dask(weights):  # lazy ones are checked block by block
        n_rows = len(weights) if np.ndim(weights) else DaskRows(X).n_rows
        weights = check_sample_weight(weights, n_rows)
    return DaskRows(as_numbers(X), y=as_numbers(y), sample_weight=weights)


def _default_features() -> RBFSampler:
    return RBFSampler(gamma="scale", n_components=2048)


def _check_alphas(alpha: Any) -> Floats:
    alphas = [check_number("alpha", a) for a in (alpha if np.ndim(alpha) == 1 else [alpha])]
    if not alphas:
        raise ValueError("alpha must be a number or a list of them, got an empty list.")
    return np.array(alphas)
