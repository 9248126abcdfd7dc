"""Gaussian expectations of f(w·x)·f(w·y), which depend on w only in the plane of x and y.

In polar coordinates there, w·x = r‖x‖cos φ and w·y = r‖y‖cos(φ − θ). The circle is cut where
either is zero, so that an activation with a jump or a kink at zero is smooth on each piece, and
Gauss-Legendre rules converge geometrically.
"""

import warnings
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray
from scipy.special import roots_legendre

from orthogon.directions._activations import Activation, activate

Floats = NDArray[np.float64]

# Nodes per arc. Each rule is tried in turn, until it agrees with the one before.
_ORDERS = (12, 18, 27, 40, 60, 90, 135, 200, 300)
_TOLERANCE = 1e-6  # relative to E|f(w·x)·f(w·y)|
# Beyond this the density is below 1e-20. Each later rule reaches further, so that an activation
# which grows fast enough to outweigh the density does not appear to converge.
_FIRST_RADIUS = 10.0
_POINTS_AT_ONCE = 2**17


def expectation(
    activation: Activation,
    a: Floats,
    b: Floats,
    angle: Floats,
    factor: Callable[[Floats, Floats], Floats] | None = None,
) -> Floats:
    """For each pair with norms a and b at that angle, E factor(r, φ)·f(w·x)·f(w·y)."""
    result, pending = np.full(len(a), np.inf), np.arange(len(a))
    for order in _ORDERS:
        unconverged, change = [], 0.0
        radius = _FIRST_RADIUS * (order / _ORDERS[0]) ** 0.25
        step = 1 + _POINTS_AT_ONCE // (8 * order**2)
        nodes, weights = roots_legendre(order)
        radii, radial_weights = roots_legendre(2 * order)
        r = radius * (radii + 1) / 2
        density = radius / 2 * radial_weights * r * np.exp(-(r**2) / 2) / (2 * np.pi)
        for start in range(0, len(pending), step):
            pairs = pending[start : start + step]
            theta = angle[pairs, None, None]
            # Four arcs, from −π/2: θ long, π − θ long, and the same two again.
            lengths = np.concatenate([theta, np.pi - theta] * 2, axis=1)
            phi = np.cumsum(lengths, axis=1) - np.pi / 2 + lengths * (nodes - 1) / 2
            terms = np.multiply(
                activate(activation, (a[pairs, None, None] * np.cos(phi))[..., None] * r),
                activate(activation, (b[pairs, None, None] * np.cos(phi - theta))[..., None] * r),
                dtype=np.float64,
            )
            arcs = lengths * weights / 2
            size = (np.abs(terms) @ density * arcs).sum(axis=(1, 2))
            if factor is not None:
                terms *= factor(r, phi[..., None])
            value = (terms @ density * arcs).sum(axis=(1, 2))
            unconverged.append(pairs[np.abs(value - result[pairs]) > _TOLERANCE * size])
            change = max(change, np.abs(value - result[pairs]).max())
            result[pairs] = value
        if not unconverged or not (pending := np.concatenate(unconverged)).size:
            return result
    warnings.warn(
        f"Quadrature did not settle for {len(pending)} pair(s); its last change was up to "
        f"{change:.1g}. The activation varies too fast at these norms, or is not smooth away "
        "from zero.",
        RuntimeWarning,
        stacklevel=3,
    )
    return result
