"""Random features of pointwise kernels: one network layer with Gaussian weights."""

from typing import Any

from orthogon._utils._checks import MAX_DIRECTIONS, check_count
from orthogon._utils._random import Seed, Stream
from orthogon.directions._activations import Activation, check_activation
from orthogon.directions._directions import Directions
from orthogon.directions._feature_map import FeatureMap
from orthogon.directions._methods import Method, draw_directions, resolve_method
from orthogon.estimator._sample import Sample
from orthogon.features._sampler import SHARED_FIELDS, Sampler


class PointwiseSampler(Sampler):
    """Features f(w·x) / √n, whose inner products estimate `pointwise_kernel`.

    The methods "iid", "haar" and "kac" give the unstructured, orthogonal and Kac networks of the
    KAMA paper.

    Parameters
    ----------
    activation : str or callable, default="relu"
        The function f: one of "linear", "sign", "step", "relu", "cos", "erf" and "tanh", which are
        fused in the native core, or a function that acts on each entry of an array. Zero counts as
        positive.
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
    pointwise_kernel : The exact kernel that these features estimate.
    orthogonal_gain : The predicted gain of orthogonal over independent directions.

    References
    ----------
    .. [1] Y. Cho and L. K. Saul, "Kernel methods for deep learning", NIPS, 2009.
    .. [2] K. Choromanski, A. Pacchiano, J. Pennington and Y. Tang, "KAMA-NNs: low-dimensional
       rotation based neural networks", 2019, supplementary material.

    Examples
    --------
    >>> from orthogon import PointwiseSampler
    >>> sampler = PointwiseSampler(activation="sign", n_components=20_000, random_state=0)
    >>> Z = sampler.fit_transform([[1, 0], [1, 1]])
    >>> print(f"{Z[0] @ Z[1]:.1f}")
    0.5
    """

    _tag = "PointwiseSampler"
    _fields = (*SHARED_FIELDS, "activation")

    def __init__(
        self,
        *,
        activation: Activation = "relu",
        n_components: int = 100,
        method: Method = "auto",
        random_state: Seed = None,
    ) -> None:
        self.activation = activation
        self.n_components = n_components
        self.method = method
        self.random_state = random_state

    def _draw(self, sample: Sample, stream: Stream) -> FeatureMap:
        shape = sample.n_columns, check_count("n_components", self.n_components, MAX_DIRECTIONS)
        activation = check_activation(self.activation)
        self.method_ = resolve_method(self.method, *shape)
        return _pointwise_map(draw_directions(self.method_, stream, *shape), activation, shape[1])

    def _own_fields(self) -> dict[str, Any]:
        return {"activation": self._map.nonlinearity}

    def _rebuild(self, fields: dict[str, Any]) -> FeatureMap:
        activation = check_activation(fields["activation"])
        return _pointwise_map(fields["directions"], activation, fields["n_outputs"])


def _pointwise_map(directions: Directions, activation: Activation, n: int) -> FeatureMap:
    return FeatureMap(directions, activation, n, amplitude=n**-0.5)
