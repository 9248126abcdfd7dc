"""The user's function, with its budget, its best result so far, and the reports of progress."""

import math
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import OptimizeResult


@dataclass
class Objective:
    fun: Callable[[NDArray[Any]], Any]
    map: Callable[..., Iterable[Any]]
    max_evaluations: int
    target: float | None
    callback: Callable[[OptimizeResult], object] | None
    verbose: bool
    x: NDArray[Any]
    loss: float = math.inf
    n_calls: int = 0
    n_generations: int = 0
    interrupted: bool = False
    _shown: float = field(default=-math.inf, init=False)

    @property
    def reached(self) -> bool:
        return self.target is not None and self.loss <= self.target

    @property
    def left(self) -> int:
        """One call is kept for the final mean."""
        return self.max_evaluations - self.n_calls - 1

    def __call__(self, points: Sequence[NDArray[Any]] | NDArray[Any]) -> NDArray[np.float64]:
        try:
            # Pass copies, since `fun` may change its argument.
            losses = _as_losses(self.map(self.fun, [point.copy() for point in points]), len(points))
        except BaseException as error:
            if self.loss < math.inf:
                point = np.array2string(self.x, separator=", ", floatmode="unique")
                error.add_note(f"Before this, the least loss was {self.loss}, at {point}.")
            raise
        self.n_calls += len(points)
        if losses[lowest := int(losses.argmin())] < self.loss:
            self.x, self.loss = points[lowest].copy(), float(losses[lowest])
        return losses

    def goes_on(self) -> bool:
        """Count a generation, and report it."""
        self.n_generations += 1
        if self.verbose and time.monotonic() > self._shown + 1:
            self.show("")
        try:
            if self.callback:
                self.callback(self.result(status=0))
        except StopIteration:
            self.interrupted = True
        return not (self.interrupted or self.reached)

    def show(self, remark: str) -> None:
        if self.verbose:
            self._shown = time.monotonic()
            calls = f"{self.n_calls:,} of {self.max_evaluations:,} calls"
            print(f"{calls}, least loss {self.loss:.9g}. {remark}".strip(), flush=True)

    def result(self, **fields: object) -> OptimizeResult:
        return OptimizeResult(
            x=self.x, fun=self.loss, nfev=self.n_calls, nit=self.n_generations, **fields
        )


def _as_losses(results: Iterable[Any], count: int) -> NDArray[np.float64]:
    # `list` submits every point before any future is waited for.
    values = [item.result() if hasattr(item, "result") else item for item in list(results)]
    if len(values) != count:
        raise ValueError(f"map must give a loss for each of {count} points, got {len(values)}.")
    for index, value in enumerate(values):
        if not isinstance(value, float):
            if (loss := np.asarray(value)).size != 1 or loss.dtype.kind not in "biuf":
                raise ValueError(f"fun must return one real number, got {value!r}.")
            values[index] = math.nan if np.ma.is_masked(value) else loss.item()
    return np.asarray(np.fmin(np.array(values, np.float64), np.inf))
