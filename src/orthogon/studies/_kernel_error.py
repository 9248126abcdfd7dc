"""How well, and how fast, each way of making features approximates a Gaussian kernel."""

import statistics
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.metrics.pairwise import rbf_kernel

from orthogon.studies._contenders import BASELINE, NYSTROEM, methods_for, sampler, settle
from orthogon.studies._report import estimate

_MOST_TEST_ROWS = 300
_TIMING_ROUNDS = 3


@dataclass(frozen=True)
class Result:
    name: str
    n_components: int
    error: float  # mean squared, over the entries of the kernel matrix and over seeds
    margin: float  # half the width of its 95% interval
    fit_seconds: float
    transform_seconds: float


def count_test_rows(X: NDArray[Any]) -> int:
    return min(_MOST_TEST_ROWS, (len(X) + 1) // 2)


def measure(
    X: NDArray[Any], gamma: float, sizes: Sequence[int], n_seeds: int
) -> Iterator[list[Result]]:
    """Every contender's result, for each size in turn. The rows of X are in random order.

    The error is over the first rows. Only the others are fitted, since Nystroem is exact on the
    rows that it keeps. It can keep no more rows than there are, and is left out beyond that.
    """
    test, train = np.split(X, [count_test_rows(X)])
    exact = rbf_kernel(test - test.mean(axis=0, dtype=np.float64), gamma=gamma)
    for size in sizes:
        names = [BASELINE, *[NYSTROEM] * (size <= len(train)), *methods_for(X.shape[1])]
        samplers, errors, fits = {}, {}, {}
        for name in names:
            errors[name], fits[name] = np.empty(n_seeds), np.empty(n_seeds)
            for seed in range(n_seeds):
                samplers[name] = sampler(name)(gamma=gamma, n_components=size, random_state=seed)
                fits[name][seed] = _seconds(samplers[name].fit, train)
                features = samplers[name].transform(test).astype(np.float64)
                errors[name][seed] = np.mean((features @ features.T - exact) ** 2)
        seconds = _time_transforms(samplers, X)
        means = {name: estimate(errors[name]) for name in names}
        yield [
            Result(
                name,
                size,
                means[name][0],
                means[name][1],
                float(np.median(fits[name])),
                seconds[name],
            )
            for name in names
        ]


def _time_transforms(samplers: dict[str, Any], X: NDArray[Any]) -> dict[str, float]:
    turns: dict[str, list[float]] = {name: [] for name in samplers}
    for _ in range(_TIMING_ROUNDS):
        for name, fitted in samplers.items():
            settle()
            fitted.transform(X)  # wakes its threads
            turns[name].append(_seconds(fitted.transform, X))
    return {name: statistics.median(seconds) for name, seconds in turns.items()}


def _seconds(method: Callable[[NDArray[Any]], object], X: NDArray[Any]) -> float:
    start = time.perf_counter()
    method(X)
    return time.perf_counter() - start
