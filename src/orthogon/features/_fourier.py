"""What the samplers of Fourier features share: scikit-learn's attributes, and stored fields."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from orthogon._utils._checks import check_number
from orthogon.directions._feature_map import FeatureMap
from orthogon.directions._fourier import fourier_map
from orthogon.features._sampler import Sampler, feature_map_of


def random_weights(sampler: Sampler) -> NDArray[Any]:
    """The matrix W in ``sqrt(2 / n_components) * cos(X @ W + b)``, computed when it is read."""
    features = feature_map_of(sampler)
    rows = (features.directions.matrix() * features.scale).astype(sampler._fit_dtype, copy=False)
    return np.concatenate([rows[: features.n_outputs // 2], rows]).T


def random_offset(sampler: Sampler) -> NDArray[Any]:
    """The offsets b in the same formula: 0 for the cosines, and 3π/2 for the sines."""
    features = feature_map_of(sampler)
    n_pairs, odd = divmod(features.n_outputs, 2)
    offsets = np.array([0, 1.5 * np.pi, features.phase], sampler._fit_dtype)
    return offsets.repeat([n_pairs, n_pairs, odd])


def fourier_fields(features: FeatureMap) -> dict[str, Any]:
    return {"frequency": features.scale, "phase": features.phase}


def rebuild_fourier(fields: dict[str, Any]) -> FeatureMap:
    frequency, phase = (check_number(name, fields[name]) for name in ("frequency", "phase"))
    return fourier_map(fields["directions"], fields["n_outputs"], frequency, phase)
