"""Random Fourier features (Rahimi and Recht, 2007), for a kernel of the distance between rows."""

import math

import numpy as np

from orthogon._utils._checks import MAX_DIRECTIONS, check_count
from orthogon._utils._random import Stream
from orthogon.directions._directions import Directions
from orthogon.directions._feature_map import FeatureMap
from orthogon.directions._kerdock import is_best
from orthogon.directions._methods import Method, draw_directions, resolve_method
from orthogon.directions._radii import GAUSSIAN, Radii


def resolve_fourier_method(method: Method, d: int, n_components: int) -> Method:
    """As `resolve_method`, but "auto" takes Kerdock sets where they are more accurate."""
    m = _count_directions(n_components)
    resolved = resolve_method(method, d, m)
    return "kerdock" if method == "auto" and is_best(d, m) else resolved


def draw_fourier_map(
    method: Method,
    stream: Stream,
    d: int,
    n_components: int,
    frequency: float,
    radii: Radii = GAUSSIAN,
) -> FeatureMap:
    """Draw the map. Gaussian radii and a `frequency` of √(2γ) give the kernel exp(−γ‖x − y‖²)."""
    method = resolve_fourier_method(method, d, n_components)
    directions = draw_directions(method, stream, d, _count_directions(n_components), radii)
    return fourier_map(directions, int(n_components), frequency, stream.uniform(0, 2 * np.pi))


def fourier_map(directions: Directions, n: int, frequency: float, phase: float) -> FeatureMap:
    return FeatureMap(directions, "fourier", n, frequency, math.sqrt(2 / n), phase)


def _count_directions(n_components: object) -> int:
    return (check_count("n_components", n_components, MAX_DIRECTIONS) + 1) // 2
