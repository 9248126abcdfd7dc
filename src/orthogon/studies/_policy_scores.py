"""A policy's score over several tasks, with its interval.

The method is that of Agarwal and others, "Deep reinforcement learning at the edge of the
statistical precipice", NeurIPS, 2021.
"""

from typing import Any

import numpy as np
import scipy.stats
from numpy.typing import ArrayLike, NDArray

_RESAMPLES = 20_000


def score(ours: ArrayLike, baseline: ArrayLike) -> tuple[float, float, float] | None:
    """Return the ratio of two interquartile means, and the ends of its 95% interval.

    Both inputs hold returns above a random policy's, as tasks × seeds, and each task is scaled by
    the baseline's mean. The bootstrap redraws the seeds of each task and policy apart, and scales
    anew. There is no score if the baseline may not have learnt some task.
    """
    pair, stream = [np.asarray(own, float) for own in (ours, baseline)], np.random.default_rng(0)
    if (pair[1] <= 0).any():
        return None

    def redraw(returns: NDArray[Any]) -> NDArray[Any]:
        seeds = stream.integers(returns.shape[1], size=(_RESAMPLES, *returns.shape))
        return np.take_along_axis(returns[None], seeds, axis=2)

    low, high = np.percentile(_ratios(*map(redraw, pair)), [2.5, 97.5])
    return _ratios(*(own[None] for own in pair))[0], low, high


def _ratios(ours: NDArray[Any], baseline: NDArray[Any]) -> Any:
    scale = baseline.mean(axis=2, keepdims=True)
    top, bottom = (
        scipy.stats.trim_mean((own / scale).reshape(len(own), -1), 0.25, axis=1)
        for own in (ours, baseline)
    )
    return top / bottom
