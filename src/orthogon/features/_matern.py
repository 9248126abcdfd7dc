"""Random Fourier features of the Matérn kernel."""

import math
from typing import Any

from orthogon._utils._checks import check_number
from orthogon._utils._random import Seed, Stream
from orthogon.directions._feature_map import FeatureMap
from orthogon.directions._fourier import draw_fourier_map, resolve_fourier_method
from orthogon.directions._methods import Method
from orthogon.directions._radii import GAUSSIAN, Student
from orthogon.estimator._sample import Sample
from orthogon.features._fourier import (
    fourier_fields,
    random_offset,
    random_weights,
    rebuild_fourier,
)
from orthogon.features._sampler import SHARED_FIELDS, Sampler

# From here on the kernel is within 1e-6 of the Gaussian one, whose quantiles are more reliable.
_GAUSSIAN_NU = 1e6


class MaternSampler(Sampler):
    """Features whose inner products estimate `sklearn.gaussian_process.kernels.Matern`.

    They are those of `RBFSampler`, with each Gaussian direction multiplied by
    √(2ν / u) / length_scale, for u ~ χ²(2ν).

    Parameters
    ----------
    nu : float, default=1.5
        The smoothness: 0.5 gives exp(−‖x − y‖ / length_scale), and infinity the Gaussian kernel.
    length_scale : float, default=1.0
        The distance over which the kernel falls.
    n_components : int, default=100
        The number of output columns.
    method : str or callable, default="auto"
        How the directions are drawn. `GaussianEnsemble` lists the choices.
    random_state : int, Generator, RandomState or None, default=None
        Seeds the directions. An integer gives the same ones in every release, for a named method.

    Attributes
    ----------
    random_weights_ : ndarray of shape (n_features, n_components)
        The frequencies, as in `RBFSampler`.
    random_offset_ : ndarray of shape (n_components,)
        The phases, as in `RBFSampler`.
    method_ : str or callable
        The method in use, with "auto" replaced by its choice.
    n_features_in_ : int
        The number of columns that `fit` saw.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        The names of those columns, if they were all strings.

    See Also
    --------
    RBFSampler : Features of the Gaussian kernel, which is the limit of large `nu`.

    References
    ----------
    .. [1] A. Rahimi and B. Recht, "Random features for large-scale kernel machines", NIPS, 2007.
    .. [2] F. X. Yu et al., "Orthogonal random features", NIPS, 2016.

    Examples
    --------
    >>> import math
    >>> from orthogon import MaternSampler
    >>> Z = MaternSampler(nu=0.5, n_components=20_000, random_state=0).fit_transform([[0], [1]])
    >>> print(f"{Z[0] @ Z[1]:.2f} {math.exp(-1):.2f}")
    0.37 0.37
    """

    _tag = "MaternSampler"
    _fields = (*SHARED_FIELDS, "frequency", "phase")

    random_weights_ = property(random_weights)
    random_offset_ = property(random_offset)

    def __init__(
        self,
        *,
        nu: float = 1.5,
        length_scale: float = 1.0,
        n_components: int = 100,
        method: Method = "auto",
        random_state: Seed = None,
    ) -> None:
        self.nu = nu
        self.length_scale = length_scale
        self.n_components = n_components
        self.method = method
        self.random_state = random_state

    def _draw(self, sample: Sample, stream: Stream) -> FeatureMap:
        nu = _GAUSSIAN_NU if self.nu == math.inf else check_number("nu", self.nu, positive=True)
        frequency = 1 / check_number("length_scale", self.length_scale, positive=True)
        radii = Student(2 * nu) if nu < _GAUSSIAN_NU else GAUSSIAN
        shape = sample.n_columns, self.n_components
        self.method_ = resolve_fourier_method(self.method, *shape)
        return draw_fourier_map(self.method_, stream, *shape, frequency, radii)

    def _own_fields(self) -> dict[str, Any]:
        return fourier_fields(self._map)

    def _rebuild(self, fields: dict[str, Any]) -> FeatureMap:
        return rebuild_fourier(fields)
