"""Measure how orthogonal directions change the error of the other estimators in the slides."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy.spatial.distance import pdist
from scipy.special import expit
from sklearn.preprocessing import normalize

from orthogon import (
    EvolutionStrategy,
    OrthogonalRandomProjection,
    RBFSampler,
    SignHasher,
    mmd,
    sliced_wasserstein,
)
from orthogon.studies._contenders import STYLES, methods_for
from orthogon.studies._data import Data
from orthogon.studies._report import (
    Report,
    Table,
    add_legend,
    estimate,
    format_estimate,
    group,
    log_ticks,
    panels,
    quotient,
)
from orthogon.studies._runs import Record

# Takes a number of directions, `method=` and `random_state=`. Returns the errors of one estimate.
Errors: TypeAlias = Callable[..., Any]

_ROWS, _PAIRED_ROWS = 400, 100
# The sliced distance has no closed form, so the reference is an estimate with this many times the
# largest number of directions in the study.
_REFERENCE = 64


def _projection(X: NDArray[Any], max_directions: int) -> Errors:
    """Relative errors of squared distances."""
    X = np.unique(X[:_PAIRED_ROWS], axis=0)
    exact = pdist(X, "sqeuclidean")

    def errors(m: int, **draw: Any) -> Any:
        Y = OrthogonalRandomProjection(m, **draw).fit_transform(X)
        return pdist(Y, "sqeuclidean") / exact - 1

    return errors


def _halves(X: NDArray[Any]) -> list[NDArray[Any]]:
    """Split the rows at the median of the first principal component, into samples that differ."""
    first = np.linalg.svd(X, full_matrices=False)[0][:, 0]
    return np.array_split(X[first.argsort()], 2)


def _mmd(X: NDArray[Any], max_directions: int) -> Errors:
    """The relative error of MMD², at the median bandwidth."""
    distance = partial(mmd, *_halves(X), gamma=RBFSampler(gamma="median").fit(X).gamma_)
    exact = distance(n_components=None)
    return lambda m, **draw: distance(n_components=2 * m, **draw) / exact - 1


def _sliced(X: NDArray[Any], max_directions: int) -> Errors:
    """The relative error of the distance."""
    distance = partial(sliced_wasserstein, *_halves(X))
    exact = distance(n_projections=_REFERENCE * max_directions, method="haar", random_state=2**31)
    return lambda m, **draw: distance(n_projections=m, **draw) / exact - 1


def _hashing(X: NDArray[Any], max_directions: int) -> Errors:
    """The fraction of bits that differ, minus its expected value, angle / π."""
    X = X[:_PAIRED_ROWS]
    exact = np.arccos(np.clip(1 - pdist(X, "cosine"), -1, 1)) / np.pi

    def errors(m: int, **draw: Any) -> Any:
        signs = np.unpackbits(SignHasher(n_bits=m, **draw).fit_transform(X), axis=1) * 2.0 - 1
        return (1 - (signs @ signs.T)[np.triu_indices(len(X), 1)] / m) / 2 - exact

    return errors


def _gradient(X: NDArray[Any], max_directions: int) -> Errors:
    """The relative error of the gradient, at zero, of a logistic loss on the two halves."""
    low, high = _halves(X[:_PAIRED_ROWS])
    signed = normalize(np.vstack([low, -high]))
    exact = expit(0) * signed.mean(axis=0)

    def errors(m: int, **draw: Any) -> Any:
        start = np.zeros(len(exact))
        strategy = EvolutionStrategy(start, population_size=2 * m, rank_shaping=False, **draw)
        strategy.tell(np.logaddexp(0, strategy.ask() @ signed.T).mean(axis=1))
        return np.linalg.norm(strategy.gradient - exact) / np.linalg.norm(exact)

    return errors


_ESTIMATORS = {
    "projection": _projection,
    "MMD": _mmd,
    "sliced Wasserstein": _sliced,
    "hashing": _hashing,
    "ES gradient": _gradient,
}


def plan(seeds: int, data: Sequence[Data], quick: bool) -> list[Record]:
    runs = []
    for name in _ESTIMATORS:
        for own in data[:1] if quick else data:
            counts = [16, 64] if quick else [16, 64, 256, 1024]
            if name == "projection":  # it must have fewer outputs than columns
                counts = [max(1, own.X.shape[1] * eighths // 8) for eighths in (1, 2, 4, 6)]
            runs.append(own.settings | {"estimator": name, "directions": counts, "seeds": seeds})
    return runs


def run(estimator: str, data: Data, directions: list[int], seeds: int) -> Record:
    X = data.sample(_ROWS)
    errors = _ESTIMATORS[estimator](X - X.mean(axis=0), max(directions))
    refused = ("simplex", "kerdock") if estimator == "projection" else ()

    def mean_square(m: int, method: str) -> Any:
        draws = (errors(m, method=method, random_state=seed) for seed in range(seeds))
        return estimate([np.mean(np.square(values)) for values in draws])

    methods = [name for name in ("auto", *methods_for(X.shape[1])) if name not in refused]
    return {"error": {name: [mean_square(m, name) for m in directions] for name in methods}}


def report(runs: Sequence[Record]) -> Report:
    rows = group(runs, "estimator")
    sets = list(group(runs, "data"))
    tables = [
        Table(
            f"The mean squared error of 'iid' over that of 'auto', with its 95% interval, at {at}",
            ["estimator", *sets],
            [
                [
                    name,
                    *(
                        format_estimate(quotient(*(r["error"][m][k] for m in ("iid", "auto"))))
                        for r in own
                    ),
                ]
                for name, own in rows.items()
            ],
        )
        for k, at in ((0, "the fewest directions"), (-1, "the most directions"))
    ]
    figure, grid = panels(len(rows), len(sets))
    for r, axes in zip(runs, grid.flat, strict=True):
        for method, errors in r["error"].items():
            style = STYLES[method] | ({"linewidth": 2.5} if method == "iid" else {})
            axes.semilogy(r["directions"], [mean for mean, _ in errors], label=method, **style)
        axes.set(title=f"{r['estimator']}, {r['data']}", xlabel="directions")
        log_ticks(axes, r["directions"])
    figure.supylabel("mean squared error", fontsize="medium")
    add_legend(figure, 5)
    return Report(tables, figure)
