"""Random Fourier features of the Gaussian kernel."""

import math
from typing import Any

from orthogon._utils._checks import check_number
from orthogon._utils._random import Seed, Stream
from orthogon.directions._feature_map import FeatureMap
from orthogon.directions._fourier import draw_fourier_map, resolve_fourier_method
from orthogon.directions._methods import Method
from orthogon.estimator._sample import Sample
from orthogon.features._bandwidth import check_gamma, resolve_gamma
from orthogon.features._fourier import (
    fourier_fields,
    random_offset,
    random_weights,
    rebuild_fourier,
)
from orthogon.features._sampler import SHARED_FIELDS, Sampler


class RBFSampler(Sampler):
    """Features whose inner products estimate the Gaussian kernel exp(−γ‖x − y‖²).

    A replacement for `sklearn.kernel_approximation.RBFSampler`. The columns are the cosines and
    then the sines of √(2γ)·w·x, over the directions w of a `GaussianEnsemble`, all times
    √(2 / n_components). If `n_components` is odd, the last column is a cosine with a random phase.

    Parameters
    ----------
    gamma : float, "scale" or "median", default=1.0
        The kernel's γ. "scale" is 1 / (n_features · X.var()). "median" is 1 / (2 · the median
        squared distance between distinct rows), among at most 1,000 rows. Constant data gives 1 by
        either rule.
    n_components : int, default=100
        The number of output columns.
    method : str or callable, default="auto"
        How the directions are drawn. `GaussianEnsemble` lists the choices.
    random_state : int, Generator, RandomState or None, default=None
        Seeds the directions. An integer gives the same ones in every release, for a named method.
        They differ from those that scikit-learn draws from the same seed.

    Attributes
    ----------
    gamma_ : float
        The γ in use.
    random_weights_ : ndarray of shape (n_features, n_components)
        As in scikit-learn, but computed when it is read, since `transform` does not need it.
    random_offset_ : ndarray of shape (n_components,)
        As in scikit-learn: 0 for the cosines, and 3π/2 for the sines.
    method_ : str or callable
        The method in use, with "auto" replaced by its choice.
    n_features_in_ : int
        The number of columns that `fit` saw.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        The names of those columns, if they were all strings.

    See Also
    --------
    MaternSampler : Features of a less smooth kernel.
    RandomFeatureRidge : Ridge regression on these features, in one pass.

    References
    ----------
    .. [1] A. Rahimi and B. Recht, "Random features for large-scale kernel machines", NIPS, 2007.
    .. [2] F. X. Yu et al., "Orthogonal random features", NIPS, 2016.

    Examples
    --------
    >>> import math
    >>> from orthogon import RBFSampler
    >>> Z = RBFSampler(gamma=0.5, n_components=2048, random_state=0).fit_transform([[0], [1]])
    >>> print(f"{Z[0] @ Z[1]:.2f} {math.exp(-0.5):.2f}")
    0.61 0.61
    """

    _tag = "RBFSampler"
    _fields = (*SHARED_FIELDS, "frequency", "phase", "gamma")

    random_weights_ = property(random_weights)
    random_offset_ = property(random_offset)

    def __init__(
        self,
        *,
        gamma: float | str = 1.0,
        n_components: int = 100,
        method: Method = "auto",
        random_state: Seed = None,
    ) -> None:
        self.gamma = gamma
        self.n_components = n_components
        self.method = method
        self.random_state = random_state

    def _draw(self, sample: Sample, stream: Stream) -> FeatureMap:
        shape = sample.n_columns, self.n_components
        self.method_ = resolve_fourier_method(self.method, *shape)
        if isinstance(gamma := check_gamma(self.gamma), str):
            gamma = resolve_gamma(gamma, sample.rows, sample.weights)
        self.gamma_ = gamma
        return draw_fourier_map(self.method_, stream, *shape, math.sqrt(2 * gamma))

    def _own_fields(self) -> dict[str, Any]:
        return fourier_fields(self._map) | {"gamma": self.gamma_}

    def _rebuild(self, fields: dict[str, Any]) -> FeatureMap:
        self.gamma_ = check_number("gamma", fields["gamma"])
        return rebuild_fourier(fields)
