"""How the rates of `CovarianceStrategy` were chosen, on functions that are not among BBOB's.

python benchmarks/tuning.py GENERATIONS searches from the present rates, with the strategy itself.
"""

import sys
from collections.abc import Callable
from functools import partial
from typing import Any
from unittest.mock import patch

import numpy as np
from numpy.typing import NDArray

from orthogon import CovarianceStrategy, Haar, minimize
from orthogon.optimize._distribution import TUNING, Tuning

Rows = NDArray[Any]


def ranks(X: Rows) -> Rows:
    return np.arange(1, X.shape[1] + 1)


def zakharov(X: Rows) -> Any:
    return (X**2).sum(1) + (weighted := X @ ranks(X) / 2) ** 2 + weighted**4


def bohachevsky(X: Rows) -> Any:
    a, b = X[:, :-1], X[:, 1:]
    waves = 0.7 - 0.3 * np.cos(3 * np.pi * a) - 0.4 * np.cos(4 * np.pi * b)
    return (a**2 + 2 * b**2 + waves).sum(1)


def ackley(X: Rows) -> Any:
    bowl = 20 - 20 * np.exp(-np.sqrt((X**2).mean(1)))
    return bowl + np.e - np.exp(np.cos(10 * np.pi * X).mean(1))


# Each takes rows, and has its least value of 0 at the origin.
FUNCTIONS: dict[str, Callable[[Rows], Any]] = {
    "graded bowl": lambda X: X**2 @ ranks(X),
    "running sums": lambda X: (X.cumsum(1) ** 2).sum(1),
    "two axes": lambda X: X**2 @ np.where(ranks(X) % 2, 1, 1e5),
    "power spectrum": lambda X: X**2 @ (ranks(X) / X.shape[1] * 9 + 1) ** 5,
    "one long, one short": lambda X: 1e3 * (X**2).sum(1) + 1e6 * X[:, 0] ** 2 - 999 * X[:, 1] ** 2,
    "Zakharov": zakharov,
    "sine valley": lambda X: X[:, 0] ** 2 + 300 * ((X[:, 1:] - np.sin(X[:, :1] * 1.5)) ** 2).sum(1),
    "kinks": lambda X: (abs(X) @ ranks(X)) ** 2,
    "lopsided": lambda X: (np.expm1(2 * X.clip(max=100)) - 2 * X) @ ranks(X) ** 2,
    "Bohachevsky": bohachevsky,
    "Ackley": ackley,
    "ripples": lambda X: (X**2 + 3 * np.sin(2.5 * X) ** 2).sum(1),
    "deep ripples": lambda X: (X**2 + 9 * np.sin(4 * X) ** 2).sum(1),
    "terraces": lambda X: (abs(X) + 0.2 * np.sin(2 * np.pi * abs(X))) ** 2 @ ranks(X) ** 2,
}


def calls(name: str, d: int, seed: int) -> float:
    """To reach 1e-8 on a rotated copy. A miss counts as twice the budget."""
    rotation, budget = Haar(d, random_state=seed).matrix(), 1500 * d
    result = minimize(
        FUNCTIONS[name],
        np.random.default_rng(seed).uniform(-4, 4, d),
        map=partial(_together, rotation),
        max_evaluations=budget,
        sigma=2,
        surrogate=False,
        target=1e-8,
        random_state=seed,
    )
    return float(result.nfev if result.success else 2 * budget)


def _together(rotation: Rows, function: Callable[[Rows], Any], points: list[Rows]) -> Any:
    return function(np.array(points) @ rotation).tolist()


def costs(tuning: Tuning, seed: int) -> Rows:
    """The logarithm of the calls, for each width and function."""
    with patch("orthogon.optimize._population.TUNING", tuning):
        return np.log([[calls(name, d, seed) for name in FUNCTIONS] for d in (4, 9, 24)])


def main(n_generations: int) -> None:
    def scaled(x: Rows) -> Tuning:
        return Tuning(*(np.array(TUNING) * np.exp(x)).round(2).tolist())

    strategy = CovarianceStrategy(
        np.zeros(len(TUNING)), sigma=0.25, population_size=16, surrogate=False, random_state=0
    )
    for generation in range(n_generations):
        strategy.tell(losses := [costs(scaled(x), generation).mean() for x in strategy.ask()])
        print(f"{np.exp(np.median(losses)):.0f} calls; next, {scaled(strategy.mean)}", flush=True)


if __name__ == "__main__":
    main(int(sys.argv[1]))
