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
        box = _as_box(low, high, x0)
    except (TypeError, ValueError):
        raise ValueError(f"bounds for {d} parameters must be {_FORMS}; got {bounds!r}.") from None
    low, high = box
    inside = (low <= x0) & (x0 <= high)
    if inside.all():
        return box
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
    return pairs.T if pairs.shape == (d, 2) else bounds


def _as_box(low: Any, high: Any, x0: NDArray[Any]) -> NDArray[Any]:
    box = np.empty((2, len(x0)), x0.dtype)
    for row, limits, unlimited in zip(box, (low, high), (-np.inf, np.inf), strict=True):
        given = np.asarray(limits)
        with np.errstate(over="ignore"):
            row[:] = np.where(given == None, unlimited, given)  # noqa: E711 - element by element
    if np.isnan(box).any():
        raise ValueError
    return box
