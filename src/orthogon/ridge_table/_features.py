"""Fit a sampler to a table, for `orthogon features`."""

from typing import Any

from numpy.typing import NDArray

from orthogon.data._choice import Choice
from orthogon.data._learning import EncodingLearner
from orthogon.directions._activations import ACTIVATIONS
from orthogon.features._bandwidth import resolve_gamma
from orthogon.features._matern import MaternSampler
from orthogon.features._pointwise import PointwiseSampler
from orthogon.features._rbf import RBFSampler
from orthogon.features._sampler import Sampler
from orthogon.features._softmax import SoftmaxSampler
from orthogon.ridge_table._model import TableModel

# The rows on which a bandwidth is chosen.
SAMPLE_ROWS = 5000


def fit_features(
    choice: Choice, kernel: str, gamma: float | str, nu: float, standardize: bool, **parameters: Any
) -> TableModel:
    """The encoding is learnt from every row, and a bandwidth from a sample."""
    learner = EncodingLearner(choice)
    sample = choice.loader().sample(SAMPLE_ROWS, learner.add)
    encoding = learner.storable_encoding(centre=standardize, scale=standardize)
    X = encoding.encode(sample)
    return TableModel(encoding, _sampler(kernel, gamma, nu, X).set_params(**parameters).fit(X))


def _sampler(kernel: str, gamma: float | str, nu: float, X: NDArray[Any]) -> Sampler:
    if kernel == "rbf":
        return RBFSampler(gamma=gamma)
    if kernel == "matern":
        value = resolve_gamma(gamma, X)
        if value == 0:
            raise ValueError("--gamma must be above 0 for the Matérn kernel.")
        return MaternSampler(nu=nu, length_scale=(2 * value) ** -0.5)
    if kernel == "softmax":
        return SoftmaxSampler()
    if kernel in ACTIVATIONS:
        return PointwiseSampler(activation=kernel)
    raise ValueError(
        f"--kernel must be one of {('rbf', 'matern', 'softmax', *ACTIVATIONS)}, got {kernel!r}."
    )
