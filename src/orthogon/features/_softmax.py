"""Positive random features of the softmax kernel."""

import math
from typing import Any

from orthogon._utils._checks import MAX_DIRECTIONS, check_count
from orthogon._utils._random import Seed, Stream
from orthogon.directions._directions import Directions
from orthogon.directions._feature_map import FeatureMap
from orthogon.directions._methods import Method, draw_directions, resolve_method
from orthogon.estimator._sample import Sample
from orthogon.features._sampler import SHARED_FIELDS, Sampler


class SoftmaxSampler(Sampler):
    """Positive features exp(w·x − ‖x‖² / 2) / √n, whose inner products estimate exp(x·y).

    The estimate's relative variance is about (exp(‖x + y‖²) − 1) / n, so rows must be short:
    `transform` warns once 2‖x‖² > ln(1 + n). Features never overflow: they are capped at 2¹²⁷ in
    float32 and 2¹⁰²³ in float64.

    Parameters
    ----------
    n_components : int, default=100
        The number of output columns.
    method : str or callable, default="auto"
        How the directions are drawn. `GaussianEnsemble` lists the choices.
    random_state : int, Generator, RandomState or None, default=None
        Seeds the directions. An integer gives the same ones in every release, for a named method.

    Attributes
    ----------
    method_ : str or callable
        The method in use, with "auto" replaced by its choice.
    n_features_in_ : int
        The number of columns that `fit` saw.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        The names of those columns, if they were all strings.

    See Also
    --------
    RBFSampler : Features of the Gaussian kernel, which suit rows of any length.

    References
    ----------
    .. [1] K. Choromanski et al., "Rethinking attention with Performers", ICLR, 2021.
    .. [2] I. Reid et al., "Simplex random features", ICML, 2023.

    Examples
    --------
    >>> import math
    >>> from orthogon import SoftmaxSampler
    >>> Z = SoftmaxSampler(n_components=50_000, random_state=0).fit_transform([[0.5], [0.4]])
    >>> print(f"{Z[0] @ Z[1]:.1f} {math.exp(0.2):.1f}")
    1.2 1.2
    """

    _tag = "SoftmaxSampler"
    _fields = SHARED_FIELDS

    def __init__(
        self, *, n_components: int = 100, method: Method = "auto", random_state: Seed = None
    ) -> None:
        self.n_components = n_components
        self.method = method
        self.random_state = random_state

    def _draw(self, sample: Sample, stream: Stream) -> FeatureMap:
        shape = sample.n_columns, check_count("n_components", self.n_components, MAX_DIRECTIONS)
        self.method_ = resolve_method(self.method, *shape)
        # A simplex's vertices sum to zero, which also cancels the first-order error. It needs a
        # dense matrix, so it replaces only Haar blocks.
        if self.method == "auto" and self.method_ == "haar":
            self.method_ = "simplex"
        return _softmax_map(draw_directions(self.method_, stream, *shape), shape[1])

    def _rebuild(self, fields: dict[str, Any]) -> FeatureMap:
        return _softmax_map(fields["directions"], fields["n_outputs"])


def _softmax_map(directions: Directions, n: int) -> FeatureMap:
    return FeatureMap(directions, "softmax", n, phase=-math.log(n) / 2)
