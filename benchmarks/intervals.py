"""Statistics over seeds, formatted with their 95% confidence intervals."""

from typing import Any

import numpy as np
import scipy.stats
from numpy.typing import ArrayLike, NDArray


def gain(peer: NDArray[Any], ours: NDArray[Any]) -> str:
    """Format the ratio of the peer's mean error to ours, with a bootstrap interval."""
    draws = np.random.RandomState(0).randint(len(ours), size=(2, 10_000, len(ours)))
    low, high = np.percentile(peer[draws[0]].mean(1) / ours[draws[1]].mean(1), [2.5, 97.5])
    return f"{_figure(peer.mean() / ours.mean())} ({_figure(low)}–{_figure(high)})"


def mean(values: ArrayLike, form: str) -> str:
    """Format the mean, with a Student's t interval."""
    array = np.asarray(values)
    margin = scipy.stats.t.ppf(0.975, len(array) - 1) * scipy.stats.sem(array)
    return f"{array.mean():{form}} ± {margin:{form}}"


def median(values: ArrayLike) -> str:
    """Format the median, with a bootstrap interval."""
    array = np.asarray(values)
    draws = np.random.RandomState(0).choice(array, (10_000, len(array)))
    low, high = np.percentile(np.median(draws, axis=1), [2.5, 97.5])
    return f"{np.median(array):.3g} ({low:.3g}–{high:.3g})"


def rate(hits: ArrayLike) -> str:
    """Format the proportion of hits, with a Clopper–Pearson interval."""
    array = np.asarray(hits)
    low, high = scipy.stats.binomtest(int(array.sum()), len(array)).proportion_ci()
    return f"{array.mean():.1%} ({100 * low:.1f}–{100 * high:.1f})"


def _figure(value: float) -> str:
    return f"{float(f'{value:.3g}'):g}"
