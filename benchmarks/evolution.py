"""The evolution strategy against independent samples, and against CMA-ES."""

from collections.abc import Callable
from functools import partial
from typing import Any

import cma
import numpy as np
from intervals import gain, median
from numpy.typing import NDArray
from scipy.optimize import rosen
from timing import describe_machine, header, row

from orthogon import EvolutionStrategy, minimize
from orthogon.studies._timing import interleave, result_and_time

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


def ours(method: str, loss: Loss, x0: NDArray[Any], budget: int, seed: int) -> Any:
    return minimize(
        loss, x0, max_evaluations=budget, sigma=SIGMA, method=method, random_state=seed
    ).fun


def peer(loss: Loss, x0: NDArray[Any], budget: int, seed: int) -> Any:
    # If CMA-ES stops with some of the budget left, it restarts with twice the population.
    best = cma.optimization_tools.BestSolution()
    options = {"maxfevals": budget, "seed": seed + 1, "verbose": -9, "verb_log": 0}
    cma.fmin2(loss, x0, SIGMA, options, restarts=9, callback=lambda es: best.update(es.best))
    return best.f


def timed_run(
    solve: Callable[..., Any], loss: Loss, d: int, budget: int, seed: int
) -> tuple[float, float]:
    """Return the least loss that a solver finds from a random start, and its seconds."""
    x0 = np.random.default_rng(seed).uniform(-2, 2, d)
    return result_and_time(partial(solve, loss, x0, budget, seed))


def runs() -> None:
    solvers: dict[str, Callable[..., Any]] = {
        "`minimize`": partial(ours, "auto"),
        '`"iid"`': partial(ours, "iid"),
        "`cma`": peer,
    }
    header("Least loss", "function", "parameters", "calls", *solvers, "speed over `cma`")
    for d, budget in ((10, 5000), (100, 20_000)):
        for name, loss in LOSSES.items():
            turns = {
                label: partial(timed_run, solve, loss, d, budget)
                for label, solve in solvers.items()
            }
            results, seconds = np.moveaxis(np.array([*interleave(turns, N_SEEDS).values()]), 2, 0)
            speed = np.median(seconds[2]) / np.median(seconds[0])
            row(name, d, f"{budget:,}", *map(median, results), f"{speed:.2g}×")


if __name__ == "__main__":
    describe_machine(["cma"])
    gradients()
    runs()
