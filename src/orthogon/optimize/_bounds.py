"""Box constraints, in the forms that SciPy's optimisers take."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

_FORMS = "a (low, high) for each parameter, one (low, high) for all, or a scipy.optimize.Bounds"


def check_bounds(bounds: Any, x0: NDArray[Any]) -> NDArray[Any]:
    """The lower and the upper limits as two rows, in the dtype of `x0`. None is no limit."""
    d = len(x0)
    try:
        low, high = _limits(bounds, d)
        box = _as_box(low, high, d)
    except (TypeError, ValueError):
        raise ValueError(f"bounds for {d} parameters must be {_FORMS}; got {bounds!r}.") from None
    with np.errstate(over="ignore"):
        nearest = box.astype(x0.dtype)
    low, high = nearest
    inside = (low <= x0) & (x0 <= high)
    if inside.all():
        return _rounded_inward(nearest, box)
    i = inside.argmin()
    remedy = "Start within them." if low[i] <= high[i] else "Give the lower limit first."
    if d == 2:
        remedy += (
            " Each pair is one parameter's (low, high); for a vector of lower limits and one of "
            "upper limits, use scipy.optimize.Bounds."
        )
    raise ValueError(f"x0[{i}] is {x0[i]}, outside its bounds ({low[i]}, {high[i]}). {remedy}")


def _limits(bounds: Any, d: int) -> Any:
    if bounds is None:
        return None, None
    if hasattr(bounds, "lb"):
        return bounds.lb, bounds.ub
    pairs = np.array(bounds, object)
    return pairs.T if pairs.shape in ((d, 2), (1, 2)) else bounds


def _as_box(low: Any, high: Any, d: int) -> NDArray[np.float64]:
    box = np.empty((2, d))
    for row, limits, unlimited in zip(box, (low, high), (-np.inf, np.inf), strict=True):
        given = np.asarray(limits)
        row[:] = np.where(given == None, unlimited, given)  # noqa: E711 - element by element
    if np.isnan(box).any():
        raise ValueError
    return box


def _rounded_inward(nearest: NDArray[Any], box: NDArray[np.float64]) -> NDArray[Any]:
    """In float32 the nearest number may lie outside. It stays only if none lies inside."""
    outside = np.array([nearest[0] < box[0], nearest[1] > box[1]]) & np.isfinite(nearest)
    inward = nearest.copy()
    inward[outside] = np.nextafter(nearest[outside], nearest[::-1][outside])
    return np.where(inward[0] <= inward[1], inward, nearest)
