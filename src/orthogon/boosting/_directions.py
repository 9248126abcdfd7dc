"""Orthogonal random directions, laid out for the native kernels."""

import numpy as np

from orthogon._utils._random import Stream
from orthogon.boosting._rows import Float32s
from orthogon.directions._methods import Method, draw_directions, resolve_method
from orthogon.directions._radii import Radii


def draw(method: Method, stream: Stream, dim: int, count: int, radii: Radii) -> Float32s:
    """A dim × count matrix. Its first direction is zero, whose cosine serves as an intercept."""
    # At these widths the kernels multiply by a matrix, so an exact one costs no more than a chain.
    method = "haar" if method == "auto" else resolve_method(method, dim, count)
    directions = draw_directions(method, stream, dim, count, radii).matrix()
    directions[0] = 0
    return np.ascontiguousarray(directions.T, np.float32)
