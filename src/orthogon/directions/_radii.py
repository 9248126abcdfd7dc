"""Distributions of the directions' lengths. With uniform unit rows, each is isotropic."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import scipy
from numpy.typing import NDArray

from orthogon._utils._random import Stream
from orthogon.directions._tiling import Run

Floats = NDArray[np.float64]

# At small ν, Matérn lengths can overflow any float, so they are capped. Frequencies this high
# already decorrelate all points that float64 can tell apart.
_MAX_LENGTH = 1e18


class Radii(ABC):
    """Base class of the distributions of lengths."""

    @abstractmethod
    def _quantile(self, levels: Floats, width: int) -> Floats:
        """The quantiles of the length at `levels`, for unit rows of this width."""

    @abstractmethod
    def for_gaussian_rows(self, stream: Stream, rows: Floats) -> Floats:
        """Independent factors that give N(0, I) rows this distribution of lengths."""

    def for_strata(self, stream: Stream, strata: NDArray[np.integer], width: int) -> Floats:
        """Row i of n takes the quantile (strata[i] + u) / n, for a uniform u."""
        levels = (strata + stream.random_sample(strata.size)) / strata.size
        # The sum can round up to 1, whose quantile is infinite.
        return self._quantile(np.minimum(levels, np.nextafter(1, 0)), width)

    def for_blocks(self, stream: Stream, runs: Sequence[Run]) -> Floats:
        """Stratified lengths, in which a block holds neighbouring strata.

        Its rows are then nearly equal in length, and still sum (w·x)² almost exactly. Shuffling
        the blocks, and the rows in each, makes every row's stratum uniform.
        """
        lengths = []
        for run in runs:
            within = stream.random_sample((run.n_blocks, run.rows)).argsort(axis=1, kind="stable")
            strata = stream.permutation(run.n_blocks)[:, None] * run.rows + within
            lengths.append(self.for_strata(stream, strata.ravel(), run.width))
        return np.concatenate(lengths)


class _Gaussian(Radii):
    """The lengths of standard Gaussian vectors, which have a χ distribution."""

    def _quantile(self, levels: Floats, width: int) -> Floats:
        return np.asarray(np.sqrt(2 * scipy.special.gammaincinv(width / 2, levels)))

    def for_gaussian_rows(self, stream: Stream, rows: Floats) -> Floats:
        return np.ones(len(rows))


class _Fixed(Radii):
    """A constant length, √width, which is the root mean square length of a Gaussian row."""

    def _quantile(self, levels: Floats, width: int) -> Floats:
        return np.full(levels.shape, np.sqrt(width))

    def for_gaussian_rows(self, stream: Stream, rows: Floats) -> Floats:
        return np.asarray(np.sqrt(rows.shape[1]) / np.linalg.norm(rows, axis=1))


@dataclass(frozen=True)
class Student(Radii):
    """A Gaussian direction times √(n / u), for u ~ χ² with n degrees of `freedom`."""

    freedom: float

    def _quantile(self, levels: Floats, width: int) -> Floats:
        # The squared length over the width is a ratio of mean squares, so one F quantile
        # stratifies both of its random factors.
        with np.errstate(over="ignore"):
            squares = width * scipy.special.fdtri(width, self.freedom, levels)
            return np.asarray(np.fmin(np.sqrt(squares), _MAX_LENGTH))

    def for_gaussian_rows(self, stream: Stream, rows: Floats) -> Floats:
        u = stream.chisquare(self.freedom, len(rows))
        return np.sqrt(self.freedom / np.maximum(u, self.freedom / _MAX_LENGTH**2))


GAUSSIAN = _Gaussian()
FIXED = _Fixed()
