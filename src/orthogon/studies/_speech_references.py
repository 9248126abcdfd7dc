"""Errors in dB² on the test utterances that need no recurrent model, to compare the models with."""

from collections.abc import Iterator, Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from orthogon.studies._spectra import BINS

Utterances: TypeAlias = Sequence[NDArray[Any]]


def _pairs(utterances: Utterances, direction: str) -> Iterator[tuple[NDArray[Any], NDArray[Any]]]:
    for frames in utterances:
        earlier, later = frames[:-1].astype(float), frames[1:].astype(float)
        yield (earlier, later) if direction == "next" else (later, earlier)


def repeating(test: Utterances) -> float:
    return float(np.square(np.concatenate([y - x for x, y in _pairs(test, "next")])).mean())


def linear(train: Utterances, test: Utterances, direction: str, memory: int) -> float:
    """The error of least squares on the latest `memory` inputs, the first of which pads them."""

    def design(x: NDArray[Any]) -> NDArray[Any]:
        latest = np.maximum(np.arange(len(x))[:, None] - np.arange(memory), 0)
        return np.column_stack([x[latest].reshape(len(x), -1), np.ones(len(x))])

    # A ridge of one frame at 1 dB keeps a handful of clips from making this singular.
    gram, moments = np.eye(memory * BINS + 1), np.zeros((memory * BINS + 1, BINS))
    for x, y in _pairs(train, direction):
        gram += (X := design(x)).T @ X
        moments += X.T @ y
    weights = np.linalg.solve(gram, moments)
    residuals = [design(x) @ weights - y for x, y in _pairs(test, direction)]
    return float(np.square(np.concatenate(residuals)).mean())


def rank_bound(test: Utterances, direction: str, units: int) -> float:
    """The least error of any model whose output is an affine function of `units` numbers."""
    targets = np.concatenate([y for _, y in _pairs(test, direction)])
    variances = np.linalg.eigvalsh(np.cov(targets.T, bias=True))[::-1]
    return float(variances[units:].clip(0).sum() / BINS)
