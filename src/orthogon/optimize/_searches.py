"""How `minimize` spends its budget on each strategy."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from orthogon._utils._checks import MAX_MATRIX_ENTRIES, check_number
from orthogon.optimize._convergence import Ending, Watch
from orthogon.optimize._covariance import CovarianceStrategy
from orthogon.optimize._evolution import EvolutionStrategy, default_population
from orthogon.optimize._objective import Objective

# The gradient search's default population is reduced until the budget allows this many generations.
_MIN_GENERATIONS = 200

# The share of the budget for which sigma is held at its initial value, before it shrinks.
_HOLD_SHARE = 0.5

# The budget for each tenfold decrease of sigma, in calls per parameter and in generations. If it
# decreases faster, the mean stalls before it reaches the minimum of a quadratic.
_CALLS_PER_DECADE = 40
_GENERATIONS_PER_DECADE = 12

# Without a target, restarts end once so many runs in a row have settled at the same best point.
_CONFIRMATIONS = 3

# A restart doubles the population up to this many times the first.
_MOST_GROWTH = 512


class _Run(NamedTuple):
    ending: Ending
    x: NDArray[Any]
    loss: float
    tolerance: float


def _check_budget(objective: Objective, population_size: int) -> None:
    if population_size > objective.max_evaluations - 2:
        raise ValueError(
            f"max_evaluations={objective.max_evaluations} allows no generation of "
            f"{population_size}. Give at least {population_size + 2}, or a smaller population_size."
        )


def search_by_gradient(
    objective: Objective,
    make: Callable[..., EvolutionStrategy],
    population_size: int | None,
    final_scale: float | None,
) -> None:
    budget = objective.max_evaluations - 2
    d = len(objective.x)
    if population_size is None:
        affordable = max(2 * (budget // (2 * _MIN_GENERATIONS)), min(8, budget // 2 * 2))
        population_size = min(default_population(d), affordable)
    strategy = make(population_size=population_size)
    _check_budget(objective, population_size)
    n_generations = budget // population_size
    sigma = strategy.sigma
    rate = strategy.learning_rate
    if final_scale is None:
        decades = min(budget / d / _CALLS_PER_DECADE, n_generations / _GENERATIONS_PER_DECADE)
        final_scale = 10 ** -min(max(decades, 0.5), 10)
    final_scale = check_number("final_scale", final_scale, positive=True)
    objective([strategy.mean])
    if objective.reached:
        return
    for generation in range(n_generations):
        shrinking = (generation / n_generations - _HOLD_SHARE) / (1 - _HOLD_SHARE)
        scale = final_scale ** max(0, shrinking)
        strategy.sigma = sigma * scale
        strategy.learning_rate = None if rate is None else rate * scale
        strategy.tell(objective(strategy.ask()))
        if not objective.goes_on():
            break
    if not objective.reached:
        objective([strategy.mean])


def search_by_covariance(
    objective: Objective,
    make: Callable[..., CovarianceStrategy],
    population_size: int | None,
    tol: float,
) -> Ending | None:
    """Restart from x0 with twice the population (Auger and Hansen, 2005).

    Returns how the run that found the best loss ended, or None if it had not.
    """
    strategy = make(population_size=population_size)
    if population_size is None and strategy.population_size > objective.left - 1 >= 4:
        strategy = make(population_size=(objective.left - 1) // 2 * 2)
    size = strategy.population_size
    _check_budget(objective, size)
    largest = max(size, min(_MOST_GROWTH * size, MAX_MATRIX_ENTRIES // 32 // len(objective.x) * 2))
    first_loss = float(objective([strategy.best])[0])
    if not strategy.sigma.any():
        return Ending.CONVERGED
    runs: list[_Run] = []
    while not objective.reached and objective.loss > -math.inf:
        strategy.best_loss = first_loss
        if (run := _run(objective, strategy, tol)) is None:
            break
        runs.append(run)
        size = min(2 * size, largest)
        constant = run.ending is Ending.FLAT and objective.loss == first_loss and len(runs) > 1
        hopeless = constant or run.ending is Ending.DIVERGED
        if hopeless or size > objective.left or _confirmed(objective, runs):
            break
        objective.show(f"{run.ending.value} Restarting with a population of {size:,}.")
        strategy = make(population_size=size)
    if not objective.reached:
        objective([strategy.mean])
    best = [run.ending for run in runs if _is_best(objective, run)]
    return max(best, key=lambda ending: ending.settled, default=None)


def _run(objective: Objective, strategy: CovarianceStrategy, tol: float) -> _Run | None:
    watch = Watch(strategy, tol, objective.target)
    while strategy.population_size <= objective.left:
        losses = objective(strategy.ask())
        strategy.tell(losses)
        if not objective.goes_on() or objective.loss == -math.inf:
            break
        if ending := watch.ending(losses, last=len(losses) > objective.left):
            # A run may settle somewhere worse than a point that it passed.
            loss = float(losses.min()) if ending.settled else strategy.best_loss
            return _Run(ending, strategy.mean, loss, watch.tolerance(loss))
    return None


def _is_best(objective: Objective, run: _Run) -> bool:
    """In huge units, points that differ by rounding alone have losses far apart."""
    rounding = 16 * np.finfo(objective.x.dtype).eps * abs(objective.x).max()
    same_point = run.ending.settled and abs(run.x - objective.x).max() <= rounding
    return bool(same_point or run.loss <= objective.loss + 10 * run.tolerance)


def _confirmed(objective: Objective, runs: list[_Run]) -> bool:
    last = runs[-_CONFIRMATIONS:]
    return (
        objective.target is None
        and len(last) == _CONFIRMATIONS
        and all(run.ending.settled and _is_best(objective, run) for run in last)
        and all(np.allclose(run.x, objective.x, rtol=1e-3, atol=1e-3) for run in last)
    )
