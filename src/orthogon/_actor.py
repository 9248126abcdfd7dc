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
from orthogon.transforms._base import Givens

Array: TypeAlias = NDArray[Any]

ACTIVATIONS: dict[str, Callable[[Array], Array]] = {
    "identity": np.positive,
    "relu": partial(np.maximum, 0),
    "tanh": np.tanh,
}


class Actor(Storable):
    """The deterministic actor of a trained policy, which runs on NumPy alone.

    `orthogon.load` returns one for a file that `orthogon.rl.export_actor` wrote. Call it on a raw
    observation, or on a batch of them. The parameters below are the fields of that file.

    Parameters
    ----------
    observation_shape : sequence of int
        The shape of one observation.
    normalisation : dict or None
        `mean`, `spread` and `limit`: a flattened observation x becomes (x − mean) / spread, clipped
        to ±limit. None leaves observations as they are. With `frames` and `axis`, an observation is
        that many frames joined along its first (0) or last (-1) axis, the newest last, and the
        statistics are those of one frame. Leading frames of zeros are padding, and stay zero.
    steps : sequence of str or dict
        The network, in order. A step is an activation ("tanh", "relu" or "identity") or a layer. A
        layer has a `bias`, and a `weight`, or `diagonals`, or `pairs`, `angles` and `scale`.
    actions : dict
        How outputs become an action: its `shape`, and a `kind`. "clipped" and "squashed" need `low`
        and `high`, "discrete" needs `sizes`, "shifted" needs `sizes` and `starts`, and "binary"
        needs nothing more.

    Attributes
    ----------
    observation_shape : tuple of int
        The shape of one observation.
    action_shape : tuple of int
        The shape of one action.

    See Also
    --------
    orthogon.rl.export_actor : Write the actor of a Stable-Baselines3 model.
    orthogon.load : Read an actor from its file.

    Examples
    --------
     layer = {"weight": np.eye(2), "bias": np.zeros(2)}
     actor = Actor([2], None, [layer], {"kind": "discrete", "shape": [], "sizes": [2]})
     actor([[0.1, 0.9], [0.7, 0.3]])
    array([1, 0])
    """

    _stack: tuple[int, int, int] | None = None  # which a pickle of format 1 lacks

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
            frames = check_count("frames", normalisation.get("frames", 1), width)
            mean, spread = (
                _vector(normalisation, name, width // frames) for name in ("mean", "spread")
            )
            if not spread.all():
                raise ValueError("An observation's spread is zero.")
            if frames > 1:
                self._stack = _stack_shape(self.observation_shape, frames, normalisation["axis"])
                mean, spread = (v.reshape(self._stack[0], 1, -1) for v in (mean, spread))
            self._normalisation = (
                mean,
                spread,
                check_number("limit", min(normalisation["limit"], 1e38)),
            )
        # Every layer is expanded to a dense matrix, since at a policy's size that is fastest.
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
        """Compute the deterministic action.

        Parameters
        ----------
        observation : array-like of shape (..., *observation_shape)
            One finite observation as the environment gives it, or a batch of them.

        Returns
        -------
        ndarray of shape (..., *action_shape)
            The action for each observation: integers for a discrete space, and otherwise float32.
        """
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
            if self._stack:
                x = x.reshape(-1, *self._stack)
                # `VecFrameStack` fills the frames before an episode with zeros, after normalising.
                begun = np.logical_or.accumulate(x.any(axis=(1, 3), keepdims=True), axis=2)
                begun[:, :, -1] = True
                x = np.where(begun, x, mean)
            x = _clip(-limit, limit, (x - mean) / spread).reshape(-1, self._width)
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


def _stack_shape(shape: tuple[int, ...], frames: int, axis: int) -> tuple[int, int, int]:
    """Return a shape for a stacked observation in which the middle axis counts its frames."""
    if axis not in (0, -1) or shape[axis] % frames:
        raise ValueError(f"The shape {shape} is no stack of {frames} frames along axis {axis}.")
    before = math.prod(shape[:axis])
    return before, frames, math.prod(shape) // (before * frames)


def _vector(fields: dict[str, Any], name: str, length: int) -> NDArray[np.float64]:
    if len(values := check_reals(name, fields[name], ndim=1)) != length:
        raise ValueError(f"{name} must have {length} entries, got {len(values)}.")
    return values


def _transposed(layer: dict[str, Any], n: int, m: int) -> Array:
    """Return the n × m matrix that a layer multiplies rows by."""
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
    """Return the function from `width` network outputs to the `count` numbers of an action."""
    kind = actions["kind"]
    sizes = [check_count("A size", n, MAX_DIM) for n in actions.get("sizes", [])]
    chooses = kind in ("discrete", "shifted")
    if (width, count) != ((sum(sizes), len(sizes)) if chooses else (count, width)):
        raise ValueError(f"{width} outputs do not make an action of shape {actions['shape']}.")
    if chooses:
        choose = partial(_choose, list(pairwise(accumulate(sizes, initial=0))))
        if kind == "discrete":
            return choose
        starts = [check_count("A start", n, 2**62, least=-(2**62)) for n in actions["starts"]]
        return partial(_shift, choose, np.reshape(starts, count))
    if kind == "binary":
        return _switch
    low, high = (np.asarray(actions[name], np.float32).reshape(count) for name in ("low", "high"))
    if not (low <= high).all():
        raise ValueError("An action's limits are out of order.")
    return partial({"clipped": _clip, "squashed": _squash}[kind], low, high)


def _affine(matrix: Array, bias: Array, x: Array) -> Any:
    return x.dot(matrix) + bias


def _clip(low: Any, high: Any, x: Array) -> Any:
    return np.minimum(np.maximum(x, low), high)  # twice as fast as np.clip on one row


def _squash(low: Array, high: Array, x: Array) -> Any:
    return low + (np.tanh(x) + 1) / 2 * (high - low)


def _choose(spans: list[tuple[int, int]], x: Array) -> Array:
    return np.array([x[:, start:end].argmax(axis=1) for start, end in spans]).T


def _shift(choose: Callable[[Array], Array], starts: Array, x: Array) -> Any:
    return choose(x) + starts


def _switch(x: Array) -> Array:
    return (x > 0).astype(np.float32)
