"""How `minimize` spends its budget on each strategy."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from orthogon._utils._checks import MAX_MATRIX_ENTRIES, check_number
from orthogon.optimize._convergence import Ending, Watch
from orthogon.optimize._covariance import STEP_SHARE, CovarianceStrategy
from orthogon.optimize._evolution import EvolutionStrategy, default_population
from orthogon.optimize._objective import Objective
from orthogon.optimize._steps import LEAST_STEP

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

# Restarts from x0 tend to the same basin, and the model makes a local run cheap. So local runs from
# other points get this share of the restarts' calls, with this share of the first steps.
_LOCAL_SHARE = 0.25
_LOCAL_STEP = 0.1

# A default step below this is checked, after the first run, for whether it changes the loss at all.
_TINY_STEP = 1e-4


class _Run(NamedTuple):
    """`ending` is None if the run was cut short. `typical` is its last generation's median loss."""

    ending: Ending | None
    mean: NDArray[Any]
    loss: float
    typical: float
    tolerance: float
    n_calls: int

    @property
    def settled(self) -> bool:
        return self.ending is not None and self.ending.settled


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
) -> NDArray[Any]:
    """Returns the final mean."""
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
    objective(strategy.mean[None])
    while not objective.finished:
        shrinking = (objective.n_generations / n_generations - _HOLD_SHARE) / (1 - _HOLD_SHARE)
        scale = final_scale ** max(0, shrinking)
        strategy.sigma = np.maximum(sigma * scale, LEAST_STEP)
        strategy.learning_rate = None if rate is None else rate * scale
        losses = objective(strategy.ask()[: objective.left])
        if len(losses) == population_size:
            strategy.tell(losses)
        objective.end_generation(strategy, losses)
    if not objective.reached:
        objective(strategy.mean[None])
    return strategy.mean


def search_by_covariance(
    objective: Objective,
    make: Callable[..., CovarianceStrategy],
    sigma: ArrayLike | None,
    population_size: int | None,
    batch_size: int | None,
) -> tuple[Ending | None, NDArray[Any]]:
    """Restart from x0 with twice the population (Auger and Hansen, 2005).

    Returns how the run that found the best loss ended, or None if it had not; and the final mean
    of the run whose last generation was best.
    """
    strategy = make(sigma=sigma, population_size=population_size)
    size = strategy.population_size
    if population_size is not None:
        _check_budget(objective, size)
    largest = max(size, min(_MOST_GROWTH * size, MAX_MATRIX_ENTRIES // 32 // len(objective.x) * 2))
    start = strategy.best[None]
    first_steps = strategy.sigma
    first_loss = objective(start)
    if not first_steps.any():
        return Ending.CONVERGED, start[0]
    runs: list[_Run] = []
    local_runs: list[_Run] = []
    make_first = partial(make, population_size=population_size)
    while not objective.finished:
        strategy._record(start, first_loss)
        run = _run(objective, strategy, batch_size)
        runs.append(run)
        if run.ending is None or objective.finished:
            break
        if sigma is None and len(runs) == 1:
            sigma = _wider_steps(objective, strategy, first_steps, run.tolerance)
            if sigma is not None:
                runs[0] = run._replace(ending=None)
        size = min(2 * size, largest)
        constant = run.ending is Ending.CONSTANT and objective.loss == first_loss[0]
        hopeless = (constant and len(runs) > 1) or run.ending is Ending.DIVERGED
        if hopeless or _confirmed(objective, runs):
            break
        while strategy._surrogate and _local_is_due(runs, local_runs) and not objective.finished:
            local_runs.append(_run(objective, _elsewhere(make_first, sigma), batch_size))
        if objective.finished:
            break
        objective.show(f"{run.ending.value} Restarting with a population of {size:,}.")
        strategy = make(sigma=sigma, population_size=size)
    runs += local_runs
    mean = min(runs, key=lambda run: run.typical).mean if runs else start[0]
    if not objective.reached:
        objective(mean[None])
    best = [run for run in runs if run.ending and _is_best(objective, run)]
    ending = max(best, key=lambda run: run.settled).ending if best else None
    return ending, mean


def _local_is_due(runs: list[_Run], local_runs: list[_Run]) -> bool:
    restarts = sum(run.n_calls for run in runs[1:])
    return sum(run.n_calls for run in local_runs) < _LOCAL_SHARE * restarts


def _elsewhere(
    make: Callable[..., CovarianceStrategy], sigma: ArrayLike | None
) -> CovarianceStrategy:
    """A search with short steps, from one of the points that a first generation would try."""
    first = make(sigma=sigma)
    return make(x0=first.ask(1)[0], sigma=np.maximum(_LOCAL_STEP * first.sigma, LEAST_STEP))


def _run(objective: Objective, strategy: CovarianceStrategy, batch_size: int | None) -> _Run:
    watch = Watch(strategy, objective.tol, objective.target)
    calls_before = objective.n_calls
    ending = None
    typical = math.inf
    while ending is None and not objective.finished:
        losses = _generation(objective, strategy, batch_size)
        objective.end_generation(strategy, losses)
        if len(losses) >= strategy.population_size and objective.loss > -math.inf:
            typical = float(np.sort(losses)[len(losses) // 2])
            ending = watch.ending(losses, last=len(losses) > objective.left)
    # A run may settle somewhere worse than a point that it passed.
    loss = float(losses.min()) if ending and ending.settled else strategy.best_loss
    return _Run(
        ending,
        strategy.mean,
        loss,
        typical,
        watch.tolerance(loss),
        objective.n_calls - calls_before,
    )


def _generation(
    objective: Objective, strategy: CovarianceStrategy, batch_size: int | None
) -> NDArray[np.float64]:
    """Make at least as many calls as there are points in the population, if the search lasts."""
    size = strategy.population_size
    losses: list[float] = []
    while len(losses) < size and not objective.finished:
        count = batch_size or size
        if count == 1 and not strategy._learns_from_each_call:
            count = size  # the same calls, with less overhead
        batch = objective(strategy.ask(min(count, objective.left)))
        strategy.tell(batch)
        losses += batch.tolist()
    return np.array(losses)


def _wider_steps(
    objective: Objective, strategy: CovarianceStrategy, steps: NDArray[Any], tolerance: float
) -> NDArray[Any] | None:
    """Steps for a restart, if some were too small to change the loss; and otherwise None.

    A tiny entry of x0 may be in tiny units, or may stand for zero. Only the loss can tell.
    """
    space = strategy._population.space
    free_steps = steps[space.free]
    from_x0 = free_steps < _TINY_STEP * space.high - _TINY_STEP * space.low
    tiny = space.free[from_x0 & ~space.logged & (free_steps < _TINY_STEP)]
    tiny = tiny[: objective.left]
    if not len(tiny):
        return None
    least = objective.loss
    inward = np.where(objective.x + 2 * steps < space.box[1], steps, -steps)
    probes = np.tile(objective.x, (len(tiny), 1))
    probes[np.arange(len(tiny)), tiny] += inward[tiny]
    with np.errstate(invalid="ignore"):
        idle = tiny[abs(objective(probes) - least) <= 10 * tolerance]
    if not len(idle):
        return None
    wider = steps.copy()
    wider[idle] = STEP_SHARE
    return wider


def _is_best(objective: Objective, run: _Run) -> bool:
    """In huge units, points that differ by rounding alone have losses far apart."""
    rounding = 16 * np.finfo(objective.x.dtype).eps * abs(objective.x)
    same_point = run.settled and (abs(run.mean / 2 - objective.x / 2) <= rounding / 2).all()
    return bool(same_point or run.loss <= objective.loss + 10 * run.tolerance)


def _confirmed(objective: Objective, runs: list[_Run]) -> bool:
    last = runs[-_CONFIRMATIONS:]
    return (
        objective.target is None
        and len(last) == _CONFIRMATIONS
        and all(run.settled and _is_best(objective, run) for run in last)
        and all(np.allclose(run.mean, objective.x, rtol=1e-3, atol=1e-3) for run in last)
    )
