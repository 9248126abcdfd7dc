"""The user's function, with its budget, its best result so far, and the reports of progress."""

import inspect
import math
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import OptimizeResult

from orthogon.optimize._history import History


@dataclass(eq=False)
class WithArguments:
    """Unlike a closure, it can be sent to another process."""

    fun: Callable[..., Any]
    args: tuple[Any, ...]

    def __call__(self, x: NDArray[Any]) -> Any:
        return self.fun(x, *self.args)


@dataclass
class Objective:
    fun: Callable[[NDArray[Any]], Any]
    map: Callable[..., Iterable[Any]]
    max_evaluations: int
    target: float | None
    tol: float
    callback: Callable[..., object] | None
    verbose: bool
    x: NDArray[Any]
    loss: float = math.inf
    n_generations: int = 0
    interrupted: bool = False
    _shown: float = field(default=-math.inf, init=False)

    def __post_init__(self) -> None:
        self._history = History(self.x)
        self._form = _callback_form(self.callback)

    @property
    def n_calls(self) -> int:
        return self._history.n_calls

    @property
    def reached(self) -> bool:
        return self.target is not None and self.loss <= self.target

    @property
    def finished(self) -> bool:
        return self.interrupted or self.reached or self.loss == -math.inf or self.left <= 0

    @property
    def left(self) -> int:
        """One call is kept for the final mean."""
        return self.max_evaluations - self.n_calls - 1

    def __call__(self, points: NDArray[Any]) -> NDArray[np.float64]:
        try:
            # Pass copies, since `fun` may change its argument.
            losses = _as_losses(self.map(self.fun, [point.copy() for point in points]), len(points))
        except BaseException as error:
            if self.loss < math.inf:
                point = np.array2string(self.x, separator=", ", floatmode="unique")
                error.add_note(f"Before this, the least loss was {self.loss}, at {point}.")
            raise
        self._history.add(points, losses)
        lowest = losses.argmin()
        if losses[lowest] < self.loss or self.n_calls == 1:
            self.x = points[lowest].copy()
            self.loss = float(losses[lowest])
        return losses

    def end_generation(self, strategy: Any, losses: NDArray[np.float64]) -> None:
        """Count a generation, and report it."""
        self.n_generations += 1
        if self.verbose and time.monotonic() > self._shown + 1:
            self.show("")
        if self.callback is None:
            return
        spread = float(losses.max()) - float(losses.min())
        convergence = self.tol / (spread + 1e-300) if math.isfinite(spread) else 0.0
        result = self.result(strategy.mean, status=0, convergence=convergence)
        try:
            if self._form == "by name":
                answer = self.callback(intermediate_result=result)
            elif self._form == "point":
                answer = self.callback(result.x, convergence)
            else:
                answer = self.callback(result)
        except StopIteration:
            answer = True
        # Only True stops, since a callback that logs may happen to return a count.
        self.interrupted = answer is True or answer is np.True_

    def show(self, remark: str) -> None:
        if self.verbose:
            self._shown = time.monotonic()
            calls = f"{self.n_calls:,} of {self.max_evaluations:,} calls"
            print(f"{calls}, least loss {self.loss:.9g}. {remark}".strip(), flush=True)

    def result(self, mean: NDArray[Any], **fields: object) -> OptimizeResult:
        return OptimizeResult(
            x=self.x.copy(),
            fun=self.loss,
            mean=mean.copy(),
            nfev=self.n_calls,
            nit=self.n_generations,
            history=self._history.view(),
            **fields,
        )


def _callback_form(callback: Callable[..., object] | None) -> str:
    """Which of the forms of SciPy's `differential_evolution` the callback has."""
    if callback is None:
        return "none"
    if not callable(callback):
        raise TypeError(f"callback must be a function or None, got {callback!r}.")
    try:
        parameters = inspect.signature(callback).parameters
    except ValueError:  # some built-in functions have no signature
        return "result"
    if list(parameters) == ["intermediate_result"]:
        return "by name"
    required = [
        one
        for one in parameters.values()
        if one.default is one.empty and one.kind in (one.POSITIONAL_ONLY, one.POSITIONAL_OR_KEYWORD)
    ]
    return "point" if "convergence" in parameters or len(required) == 2 else "result"


def _as_losses(results: Iterable[Any], count: int) -> NDArray[np.float64]:
    # `list` submits every point before any future is waited for.
    values = [item.result() if hasattr(item, "result") else item for item in list(results)]
    if len(values) != count:
        raise ValueError(f"map must give a loss for each of {count} points, got {len(values)}.")
    for index, value in enumerate(values):
        if isinstance(value, int):
            values[index] = float(value)
        elif not isinstance(value, float):
            if (loss := np.asarray(value)).size != 1 or loss.dtype.kind not in "biuf":
                raise ValueError(f"fun must return one real number, got {value!r}.")
            values[index] = math.nan if np.ma.is_masked(value) else loss.item()
    return np.asarray(np.fmin(np.array(values, np.float64), np.inf))
