"""Gradient descent on R = ½‖W_L…W₁ − Φ‖², from the initialisations in the ZAS paper."""

import math
from collections.abc import Iterator
from itertools import accumulate, islice
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray

from orthogon.nn import zas_
from orthogon.studies._report import rounded
from orthogon.studies._runs import Record

STARTS = ("ZAS", "near identity", "Xavier")
SOLVED = 1e-10

# The learning rates that are tried. Each is divided by the depth, since the curvature at a solution
# grows with the depth.
_RATES = (4, 1, 0.25, 0.06)
_DIVERGED, _POINTS = 1e12, 50


class State(NamedTuple):
    loss: float
    weights: NDArray[Any]
    gradients: NDArray[Any]


def make_target(kind: str, d: int, seed: int) -> NDArray[Any]:
    if kind == "−I":
        return -np.eye(d)
    gaussian = np.random.default_rng([seed, 0]).standard_normal((d, d))
    # The theorem allows its largest learning rate when the norm of the target is at most ½.
    return gaussian / (2 * np.linalg.norm(gaussian) if kind == "small" else math.sqrt(d))


def make_start(kind: str, d: int, depth: int, seed: int) -> NDArray[Any]:
    if kind == "ZAS":
        stack = zas_(torch.nn.ModuleList(torch.nn.Linear(d, d, bias=False) for _ in range(depth)))
        return np.array([weight.tolist() for weight in stack.parameters()])
    noise = np.random.default_rng([seed, 1]).standard_normal((depth, d, d)) / math.sqrt(d)
    return noise if kind == "Xavier" else np.eye(d) + noise / math.sqrt(depth)


def descend(W: NDArray[Any], target: NDArray[Any], rate: float) -> Iterator[State]:
    """Yield the state before each step of gradient descent, and stop if the loss diverges."""
    while True:
        below = np.array(list(accumulate(W, lambda P, V: V @ P, initial=np.eye(len(target)))))
        residual = below[-1] - target
        if not (loss := np.vdot(residual, residual) / 2) < _DIVERGED:
            return
        above = list(accumulate(W[:0:-1], lambda E, V: V.T @ E, initial=residual))
        gradients = np.array(above[::-1]) @ below[:-1].mT
        yield State(loss, W, gradients)
        W = W - rate * gradients


def solve(start: str, target: str, d: int, depth: int, steps: int, seed: int) -> Record:
    """Report the learning rate that converges in the fewest steps, or else has the lowest loss."""
    W, Phi = make_start(start, d, depth, seed), make_target(target, d, seed)
    results = []
    for rate in _RATES:
        with np.errstate(over="ignore", invalid="ignore"):
            for taken, state in enumerate(descend(W, Phi, rate / depth)):
                if state.loss < SOLVED or taken == steps:
                    results.append((max(state.loss, SOLVED), taken, rate / depth))
                    steps = taken  # a later rate gets no more steps than this one
                    break
    loss, taken, rate = min(results, default=(_DIVERGED, steps, 0))
    return {"loss": rounded(loss), "taken": taken, "rate": rounded(rate)}


def check_bounds(
    target: str, d: int, depth: int, rate: float | None, steps: int, seed: int
) -> Record:
    """Descend from ZAS, and record each quantity of the proof divided by its bound.

    If `rate` is None, the learning rate is the theorem's.
    """
    Phi, L = make_target(target, d, seed), depth
    phi = max(2 * float(np.linalg.norm(Phi)), math.e / math.sqrt(L), 1)
    eta = rate or min(1 / (4 * L**3 * phi**6), 1 / (144 * L**2 * phi**4))
    shown = np.unique(np.linspace(0, steps, _POINTS).astype(int)).tolist()
    path: dict[str, list[float]] = {"loss": [], "inner": [], "last": [], "gradient": []}
    losses = []
    for t, (loss, W, G) in enumerate(
        islice(descend(make_start("ZAS", d, L, 0), Phi, eta), steps + 1)
    ):
        losses.append(loss)
        if t in shown:
            D = W[1:].mT @ W[1:] - W[:-1] @ W[:-1].mT
            path["loss"].append(loss / losses[0])
            path["inner"].append(np.linalg.norm(D[:-1], 2, (1, 2)).max() * 2 * L**3 * phi**2)
            path["last"].append(float(np.linalg.norm(np.eye(d) + D[-1], 2)) * 4 * L**2)
            path["gradient"].append(np.sum(G[-1] ** 2) / loss)
    falls = -np.diff(losses) / losses[:-1]
    return {"eta": eta, "least fall": rounded(falls.min() / (eta / 2)), "at": shown} | {
        key: rounded(values) for key, values in path.items()
    }
