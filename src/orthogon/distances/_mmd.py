"""The maximum mean discrepancy under a Gaussian kernel, and its permutation test."""

import math
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike, NDArray

from orthogon._utils._checks import MAX_PERMUTATIONS, check_count, check_flag
from orthogon._utils._random import Seed, make_stream
from orthogon.directions._feature_map import FeatureMap
from orthogon.directions._fourier import draw_fourier_map
from orthogon.directions._methods import Method, resolve_method
from orthogon.distances._kernel_sums import exact_sums, feature_sums, permuted_feature_sums
from orthogon.distances._pooled import Permutations, Pooled
from orthogon.features._bandwidth import resolve_gamma

# The rounding error of a mean of unit-length features, in units of the dtype's epsilon.
_ROUNDING = 8


@dataclass(frozen=True, eq=False)
class MMDTestResult:
    """MMD², its p-value, the γ that was used, and MMD² after each permutation."""

    statistic: float
    pvalue: float
    gamma: float
    null_distribution: NDArray[np.float64] = field(repr=False)


def mmd(
    X: ArrayLike,
    Y: ArrayLike,
    *,
    gamma: float | str = "median",
    n_components: int | None = 1024,
    unbiased: bool = True,
    method: Method = "auto",
    random_state: Seed = None,
) -> float:
    """Estimate the squared maximum mean discrepancy under the kernel exp(−γ‖x − y‖²).

    Parameters
    ----------
    X, Y : array-like of shape (n_samples, n_features) or (n_samples,)
        Two samples of finite rows, of any two sizes. They are read in chunks.
    gamma : float, "median" or "scale", default="median"
        The kernel's γ, or a rule of `RBFSampler`, which is applied to both samples together.
    n_components : int or None, default=1024
        The number of random features, which makes the time linear in the rows. None computes the
        kernel exactly, in quadratic time.
    unbiased : bool, default=True
        Leave out each row's pairing with itself. MMD² may then be negative.
    method : str or callable, default="auto"
        How the directions are drawn. `GaussianEnsemble` lists the choices.
    random_state : int, Generator, RandomState or None, default=None
        Seeds the features.

    Returns
    -------
    float
        MMD², whose expectation is 0 for two samples of one distribution if it is `unbiased`.

    See Also
    --------
    mmd_test : Its p-value.
    sliced_wasserstein : A distance in the units of the data.

    References
    ----------
    .. [1] A. Gretton, K. M. Borgwardt, M. J. Rasch, B. Schölkopf and A. Smola, "A kernel
       two-sample test", JMLR, 2012.

    Examples
    --------
    >>> round(mmd([0, 1], [0, 1], gamma=1, n_components=None), 4)
    -0.6321
    """
    pooled = Pooled(X, Y, fewest=1 + check_flag("unbiased", unbiased))
    gamma = resolve_gamma(gamma, pooled.sample)
    if features := _draw_features(pooled.width, gamma, n_components, method, random_state):
        sums = feature_sums(pooled, features)
    else:
        sums = exact_sums(Permutations(pooled, 0, 0, make_stream(0)), gamma)
    return _report(sums.discrepancy(pooled.n_first, pooled.n_second, unbiased)[0], unbiased)


def mmd_test(
    X: ArrayLike,
    Y: ArrayLike,
    *,
    n_permutations: int = 999,
    gamma: float | str = "median",
    n_components: int | None = 1024,
    unbiased: bool = True,
    method: Method = "auto",
    random_state: Seed = None,
) -> MMDTestResult:
    """Test whether the rows of two arrays come from one distribution, by permuting them.

    The p-value is (1 + k) / (1 + n_permutations), where k permutations of the rows give at least
    the observed `mmd`, ties included. It is valid for any number of features, and is never 0.

    Parameters
    ----------
    X, Y : array-like of shape (n_samples, n_features) or (n_samples,)
        Two samples of finite rows, of any two sizes. They are read in chunks.
    n_permutations : int, default=999
        The number of random splits of the pooled rows.
    gamma : float, "median" or "scale", default="median"
        The kernel's γ, or a rule of `RBFSampler`, which is applied to both samples together.
    n_components : int or None, default=1024
        The number of random features, which makes the time linear in the rows. None computes the
        kernel exactly, in quadratic time.
    unbiased : bool, default=True
        Leave out each row's pairing with itself. MMD² may then be negative.
    method : str or callable, default="auto"
        How the directions are drawn. `GaussianEnsemble` lists the choices.
    random_state : int, Generator, RandomState or None, default=None
        Seeds the features and the permutations.

    Returns
    -------
    MMDTestResult
        It has ``statistic`` (MMD²), ``pvalue``, the ``gamma`` that was used, and the
        ``null_distribution``, which is MMD² after each permutation.

    See Also
    --------
    mmd : The statistic alone.
    drift_test : The same test for data frames, which also says which columns changed.

    References
    ----------
    .. [1] A. Gretton, K. M. Borgwardt, M. J. Rasch, B. Schölkopf and A. Smola, "A kernel
       two-sample test", JMLR, 2012.

    Examples
    --------
    >>> mmd_test(np.arange(20), np.arange(20) + 30, random_state=0).pvalue
    0.001
    """
    n_permutations = check_count("n_permutations", n_permutations, MAX_PERMUTATIONS)
    pooled = Pooled(X, Y, fewest=1 + check_flag("unbiased", unbiased))
    return permutation_test(
        pooled, n_permutations, gamma, n_components, method, random_state, unbiased=unbiased
    )[0]


def permutation_test(
    pooled: Pooled,
    n_permutations: int,
    gamma: float | str,
    n_components: int | None,
    method: Method,
    random_state: Seed,
    *,
    unbiased: bool = True,
) -> tuple[MMDTestResult, Permutations]:
    """The result of `mmd_test`, and the permutations that gave it."""
    gamma = resolve_gamma(gamma, pooled.sample)
    features = _draw_features(pooled.width, gamma, n_components, method, random_state)
    stream = make_stream(make_stream(random_state))  # apart from the features' stream
    width = features.n_outputs if features else 0
    permutations = Permutations(pooled, n_permutations, width, stream)
    n, m = pooled.n_first, pooled.n_second
    if features:
        sums = permuted_feature_sums(permutations, features)
        # The statistic is about the square of a difference of means, each of which is rounded.
        error = _ROUNDING * float(np.finfo(pooled.dtype).eps)
        variance = (sums.first_diagonal[0] + sums.second_diagonal[0]) / (n + m)
        square = abs(sums.discrepancy(n, m, False)[0]) + variance * (1 / n + 1 / m)
        tolerance = error * (2 * np.sqrt(square) + error)
    else:
        sums = exact_sums(permutations, gamma)
        mean = (sums.first[0] + 2 * sums.between[0] + sums.second[0]) / (n + m) ** 2
        tolerance = 1e-11 * abs(mean)
    values = sums.discrepancy(n, m, unbiased)
    # Permutations that tie with the observed statistic differ from it by rounding alone.
    pvalue = float(np.mean(values >= values[0] - tolerance))
    return MMDTestResult(_report(values[0], unbiased), pvalue, gamma, values[1:]), permutations


def _draw_features(
    d: int, gamma: float, n_components: int | None, method: Method, random_state: Seed
) -> FeatureMap | None:
    """Those of an `RBFSampler` with the same arguments."""
    if n_components is None:
        resolve_method(method, 1, 1)  # a mistyped name is a mistake, though it goes unused
        return None
    stream = make_stream(random_state)
    return draw_fourier_map(method, stream, d, n_components, math.sqrt(2 * gamma))


def _report(value: float, unbiased: bool) -> float:
    """The biased form is a squared norm, whose root users take; only rounding makes it negative."""
    return float(value if unbiased else max(value, 0))
