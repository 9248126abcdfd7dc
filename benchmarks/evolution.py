"""The gradient search against independent samples, and against the covariance search."""

from collections.abc import Callable
from typing import Any

import numpy as np
from intervals import gain, median
from numpy.typing import NDArray
from scipy.optimize import rosen
from timing import describe_machine, header, row

from orthogon import EvolutionStrategy, minimize

N_SEEDS = 10
SIGMA = 0.5

Loss = Callable[[NDArray[Any]], Any]

LOSSES: dict[str, Loss] = {
    "sphere": lambda x: x @ x,
    "Rosenbrock": rosen,
    "Rastrigin": lambda x: np.sum(x * x + 10 - 10 * np.cos(2 * np.pi * x)),
}


def gradient_errors(method: str, n_pairs: int) -> NDArray[Any]:
    x, errors = np.linspace(-1, 1, 100), []
    for seed in range(100):
        strategy = EvolutionStrategy(
            x, population_size=2 * n_pairs, rank_shaping=False, method=method, random_state=seed
        )
        strategy.tell(np.sin(strategy.ask()).sum(axis=1))
        errors.append(np.mean((strategy.gradient - np.cos(x)) ** 2))
    return np.array(errors)


def gradients() -> None:
    header(
        "Gradient of Σ sin xᵢ in 100 dimensions", "pairs", 'mean squared error of `"iid"` over ours'
    )
    for n_pairs in (10, 50, 100):
        row(n_pairs, gain(gradient_errors("iid", n_pairs), gradient_errors("auto", n_pairs)))


def least_loss(loss: Loss, x0: NDArray[Any], budget: int, seed: int, **settings: Any) -> Any:
    return minimize(
        loss, x0, max_evaluations=budget, sigma=SIGMA, random_state=seed, **settings
    ).fun


def runs() -> None:
    solvers: dict[str, dict[str, Any]] = {
        "covariance": {"strategy": "covariance"},
        "gradient": {"strategy": "gradient"},
        'gradient, `"iid"`': {"strategy": "gradient", "method": "iid"},
    }
    header("Least loss", "function", "parameters", "calls", *solvers)
    for d, budget in ((10, 5000), (100, 20_000), (1000, 20_000)):
        starts = [np.random.default_rng(seed).uniform(-2, 2, d) for seed in range(N_SEEDS)]
        for name, loss in LOSSES.items():
            results = (
                [least_loss(loss, x0, budget, seed, **own) for seed, x0 in enumerate(starts)]
                for own in solvers.values()
            )
            row(name, f"{d:,}", f"{budget:,}", *map(median, results))


if __name__ == "__main__":
    describe_machine([])
    gradients()
    runs()
