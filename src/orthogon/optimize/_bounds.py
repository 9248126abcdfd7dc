"""Box constraints, in the forms that SciPy's optimisers take."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

_FORMS = "(low, high), a (low, high) for each parameter, or a scipy.optimize.Bounds"


def check_bounds(bounds: Any, x0: NDArray[Any]) -> NDArray[Any]:
    """The lower and the upper limits as two rows, in the dtype of `x0`. None is no limit."""
    d = len(x0)
    if bounds is None:
        bounds = None, None
    readings = [(bounds.lb, bounds.ub)] if hasattr(bounds, "lb") else [bounds]
    try:
        # For two parameters, a 2 × 2 array is ambiguous. It is read as one pair per parameter, as
        # in `scipy.optimize.minimize`, unless x0 then lies outside the bounds.
        if np.shape(pairs := np.array(bounds, object)) == (d, 2):
            readings = [pairs.T, *readings[: d == 2]]
        boxes = [_as_box(low, high, x0) for low, high in readings]
    except (TypeError, ValueError):
        raise ValueError(f"bounds for {d} parameters must be {_FORMS}; got {bounds!r}.") from None
    for box in boxes:
        if ((box[0] <= x0) & (x0 <= box[1])).all():
            return box
    low, high = boxes[0]
    i = np.argmin((low <= x0) & (x0 <= high))
    raise ValueError(
        f"x0[{i}] is {x0[i]}, outside its bounds ({low[i]}, {high[i]}). Start within them."
    )


def _as_box(low: Any, high: Any, x0: NDArray[Any]) -> NDArray[Any]:
    box = np.empty((2, len(x0)), x0.dtype)
    for row, limits, unlimited in zip(box, (low, high), (-np.inf, np.inf), strict=True):
        given = np.asarray(limits)
        with np.errstate(over="ignore"):
            row[:] = np.where(given == None, unlimited, given)  # noqa: E711 - element by element
    return box
