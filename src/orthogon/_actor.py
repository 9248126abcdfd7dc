"""A trained policy's actor, in NumPy alone. docs/formats.md describes its state."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from itertools import accumulate, pairwise
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from orthogon._utils._checks import (
    MAX_ACTOR_WEIGHTS,
    MAX_DIM,
    check_count,
    check_number,
    check_reals,
)
from orthogon.storage._storable import Storable
from orthogon.transforms._givens import Givens

Array: TypeAlias = NDArray[Any]

ACTIVATIONS: dict[str, Callable[[Array], Array]] = {
    "identity": np.positive,
    "relu": partial(np.maximum, 0),
    "tanh": np.tanh,
}


class Actor(Storable):
    """Call it on a raw observation, or on a batch of them, for the deterministic action."""

    _tag = "Actor"
    _fields = ("observation_shape", "normalisation", "steps", "actions")

    def __init__(
        self,
        observation_shape: Sequence[int],
        normalisation: dict[str, Any] | None,
        steps: Sequence[str | dict[str, Any]],
        actions: dict[str, Any],
    ) -> None:
        self._given = {
            "observation_shape": observation_shape,
            "normalisation": normalisation,
            "steps": steps,
            "actions": actions,
        }
        self.observation_shape = _shape("observation", observation_shape)
        self._width = width = math.prod(self.observation_shape)
        self._normalisation = None
        if normalisation is not None:
            mean, spread = (_vector(normalisation, name, width) for name in ("mean", "spread"))
            if not spread.all():
                raise ValueError("An observation's spread is zero.")
            self._normalisation = (
                mean,
                spread,
                check_number("limit", min(normalisation["limit"], 1e38)),
            )
        # At a policy's size one product is the fastest way through a layer, however it is stored.
        widths = [width, *(np.size(step["bias"]) for step in steps if not isinstance(step, str))]
        if (n_weights := sum(n * m for n, m in pairwise(widths))) > MAX_ACTOR_WEIGHTS:
            raise ValueError(
                f"As matrices, these layers have {n_weights:,} weights, past the limit of "
                f"{MAX_ACTOR_WEIGHTS:,}. Run so large a policy in torch."
            )
        self._steps: list[Callable[[Array], Array]] = []
        for step in steps:
            if isinstance(step, str):
                self._steps.append(ACTIVATIONS[step])
            else:
                bias = check_reals("bias", step["bias"], ndim=1).astype(np.float32)
                matrix = np.ascontiguousarray(_transposed(step, width, len(bias)), np.float32)
                self._steps.append(partial(_affine, matrix, bias))
                width = len(bias)
        self.action_shape = _shape("action", actions["shape"])
        self._steps.append(_decision(actions, width, math.prod(self.action_shape)))

    def __call__(self, observation: ArrayLike) -> Array:
        x = np.asarray(observation)
        batch = x.shape[: x.ndim - len(self.observation_shape)]
        if x.shape != batch + self.observation_shape or x.dtype.kind not in "biuf":
            raise ValueError(
                f"An observation is real numbers of shape {self.observation_shape}; got shape "
                f"{x.shape} and dtype {x.dtype}. From env.reset(), pass only the first item."
            )
        if not np.isfinite(x).all():
            raise ValueError(f"The observation holds {x[~np.isfinite(x)][0]}, which has no action.")
        x = x.reshape(-1, self._width)
        if self._normalisation:
            mean, spread, limit = self._normalisation
            x = _clip(-limit, limit, (x - mean) / spread)
        x = x.astype(np.float32)
        for step in self._steps:
            x = step(x)
        return x.reshape(batch + self.action_shape)

    def __repr__(self) -> str:
        return f"<Actor from shape {self.observation_shape} to {self.action_shape}>"

    def _state(self) -> dict[str, Any]:
        return self._given


def _shape(name: str, lengths: Sequence[int]) -> tuple[int, ...]:
    check_count(f"An {name}'s number of axes", len(lengths), 32, least=0)
    shape = tuple(check_count("A length", n, MAX_DIM) for n in lengths)
    check_count(f"An {name}'s size", math.prod(shape), MAX_ACTOR_WEIGHTS)
    return shape


def _vector(fields: dict[str, Any], name: str, length: int) -> NDArray[np.float64]:
    if len(values := check_reals(name, fields[name], ndim=1)) != length:
        raise ValueError(f"{name} must have {length} entries, got {len(values)}.")
    return values


def _transposed(layer: dict[str, Any], n: int, m: int) -> Array:
    """The n × m matrix that a layer multiplies rows by."""
    if "pairs" in layer:
        rotation = Givens(max(n, m), layer["pairs"], layer["angles"])
        corner = rotation.apply(np.eye(n, m)) if n <= m else rotation.T.apply(np.eye(m, n)).T
        return np.asarray(corner * _vector(layer, "scale", m))
    if "diagonals" in layer:
        diagonals = _vector(layer, "diagonals", n + m - 1)
        return np.lib.stride_tricks.sliding_window_view(diagonals, m)[::-1]
    if (weight := check_reals("weight", layer["weight"], ndim=2)).shape != (m, n):
        raise ValueError(f"weight must have shape {(m, n)}, got {weight.shape}.")
    return weight.T


def _decision(actions: dict[str, Any], width: int, count: int) -> Callable[[Array], Array]:
    """From `width` outputs of the network to `count` numbers of an action."""
    kind = actions["kind"]
    sizes = [check_count("A size", n, MAX_DIM) for n in actions.get("sizes", [])]
    if (width, count) != ((sum(sizes), len(sizes)) if kind == "discrete" else (count, width)):
        raise ValueError(f"{width} outputs do not make an action of shape {actions['shape']}.")
    if kind == "discrete":
        return partial(_choose, list(pairwise(accumulate(sizes, initial=0))))
    if kind == "binary":
        return _switch
    low, high = (np.asarray(actions[name], np.float32).reshape(count) for name in ("low", "high"))
    if not (low <= high).all():
        raise ValueError("An action's limits are out of order.")
    return partial({"clipped": _clip, "squashed": _squash}[kind], low, high)


def _affine(matrix: Array, bias: Array, x: Array) -> Any:
    return x.dot(matrix) + bias


def _clip(low: Any, high: Any, x: Array) -> Any:
    return np.minimum(np.maximum(x, low), high)  # which is twice as fast as np.clip on one row


def _squash(low: Array, high: Array, x: Array) -> Any:
    return low + (np.tanh(x) + 1) / 2 * (high - low)


def _choose(spans: list[tuple[int, int]], x: Array) -> Array:
    return np.array([x[:, start:end].argmax(axis=1) for start, end in spans]).T


def _switch(x: Array) -> Array:
    return (x > 0).astype(np.float32)
