"""Every call of a search, in order."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import OptimizeResult

# Past this many values in all, the points are dropped and only the losses are kept.
_MOST_VALUES = 2**24


class History:
    def __init__(self, x0: NDArray[Any]) -> None:
        self.n_calls = 0
        self._losses = np.empty(0)
        self._points: NDArray[Any] | None = np.empty((0, len(x0)), x0.dtype)

    def add(self, points: NDArray[Any], losses: NDArray[np.float64]) -> None:
        self._losses = _written(self._losses, self.n_calls, losses)
        if self._points is None or (self.n_calls + len(points)) * points.shape[1] > _MOST_VALUES:
            self._points = None
        else:
            self._points = _written(self._points, self.n_calls, points)
        self.n_calls += len(points)

    def view(self) -> OptimizeResult:
        """Later calls do not change it, and it copies nothing."""
        points = None if self._points is None else self._points[: self.n_calls]
        return OptimizeResult(x=points, fun=self._losses[: self.n_calls])


def _written(array: NDArray[Any], start: int, rows: NDArray[Any]) -> NDArray[Any]:
    end = start + len(rows)
    if end > len(array):
        larger = np.empty((2 * end, *array.shape[1:]), array.dtype)
        larger[:start] = array[:start]
        array = larger
    array[start:end] = rows
    return array
