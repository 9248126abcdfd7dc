"""The error and the time of each method of approximating a Gaussian kernel with features."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.metrics.pairwise import rbf_kernel

from orthogon.studies._contenders import BASELINE, NYSTROEM, methods_for, sampler
from orthogon.studies._report import estimate
from orthogon.studies._timing import compare_times, time_call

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
    """Yield the results of all contenders, for each size in turn. X must be in random order.

    The error is measured on the first rows. The samplers are fitted on the others, since Nystroem
    is exact on its landmarks. Nystroem is left out at sizes above the number of fitted rows.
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
                fits[name][seed] = time_call(partial(samplers[name].fit, train))
                features = samplers[name].transform(test).astype(np.float64)
                errors[name][seed] = np.mean((features @ features.T - exact) ** 2)
        transforms = {name: partial(fitted.transform, X) for name, fitted in samplers.items()}
        seconds = compare_times(transforms, _TIMING_ROUNDS)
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
