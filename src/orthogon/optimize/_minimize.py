"""An evolution strategy run to a budget."""

import builtins
import sys
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.optimize import OptimizeResult

from orthogon._utils._checks import check_count, check_number
from orthogon._utils._random import Seed
from orthogon.ensembles._methods import Method
from orthogon.optimize._evolution import EvolutionStrategy, default_population

# The default population is cut until the budget allows this many generations.
_FEWEST_GENERATIONS = 200

# The share of the budget that explores at the given sigma, before it starts to shrink.
_EXPLORING = 0.5

# The budget that each tenfold shrinking needs, in calls per parameter and in generations. Any
# faster, and on a quadratic bowl the mean stalls before it arrives.
_CALLS_PER_DECADE, _GENERATIONS_PER_DECADE = 40, 12


def minimize(
    fun: Callable[[NDArray[Any]], Any],
    x0: ArrayLike,
    *,
    max_evaluations: int,
    map: Callable[..., Iterable[Any]] = builtins.map,
    sigma: float = 0.1,
    learning_rate: float | None = None,
    final_scale: float | None = None,
    population_size: int | None = None,
    bounds: Any = None,
    callback: Callable[[OptimizeResult], object] | None = None,
    method: Method = "auto",
    random_state: Seed = None,
) -> OptimizeResult:
    """Minimise `fun` by an `EvolutionStrategy`, whose docstring has the other arguments.

    Returns the best point `x`, its loss `fun`, the calls `nfev` and generations `nit`, a `message`,
    and `success`, which says that some loss was finite and not that a minimum was reached.

    Parameters
    ----------
    fun
        From a vector to a number. NaN counts as the worst.
    max_evaluations
        The most calls of `fun`. Two go to `x0` and to the final mean.
    map
        Called as `map(fun, points)`, such as a process pool's or a Dask client's. It gives the
        losses in order, or futures of them.
    final_scale
        Over the second half of the budget, `sigma` and `learning_rate` shrink geometrically to this
        share of themselves. By default it is from 0.3 down to 1e-10, as far as the budget can
        follow. Use 1 to hold them, as suits a noisy loss.
    population_size
        By default the strategy's, or fewer if that is needed to allow 200 generations.
    callback
        Called after each generation with the result so far. It may raise StopIteration.

    Examples
    --------
    >>> minimize(lambda x: ((x - 3) ** 2).sum(), [0, 0], max_evaluations=3000).x.round(2)
    array([3., 3.])
    """
    budget = check_count("max_evaluations", max_evaluations, sys.maxsize, least=4) - 2
    if population_size is None:
        affordable = max(2 * (budget // (2 * _FEWEST_GENERATIONS)), min(8, budget // 2 * 2))
        population_size = min(default_population(np.size(x0)), affordable)
    strategy = EvolutionStrategy(
        x0,
        sigma=sigma,
        learning_rate=learning_rate,
        population_size=population_size,
        bounds=bounds,
        method=method,
        random_state=random_state,
    )
    if not (n_generations := budget // population_size):
        raise ValueError(
            f"max_evaluations={max_evaluations} allows no generation of {population_size}. "
            f"Give at least {population_size + 2}, or a smaller population_size."
        )
    if final_scale is None:
        decades = min(
            budget / len(strategy.mean) / _CALLS_PER_DECADE, n_generations / _GENERATIONS_PER_DECADE
        )
        final_scale = 10 ** -min(max(decades, 0.5), 10)
    final_scale = check_number("final_scale", final_scale, positive=True)
    result = OptimizeResult(x=strategy.mean, fun=np.inf, nfev=0, nit=0, status=0)

    def evaluate(points: Sequence[NDArray[Any]] | NDArray[Any]) -> NDArray[np.float64]:
        # Copies, since `fun` may change its argument.
        losses = _as_losses(map(fun, [point.copy() for point in points]), len(points))
        result.nfev += len(points)
        if losses[winner := int(losses.argmin())] < result.fun:
            result.update(x=points[winner].copy(), fun=float(losses[winner]))
        return losses

    evaluate([strategy.mean])
    result.message = "The evaluations were used up."
    for generation in range(n_generations):
        scale = final_scale ** max(0, (generation / n_generations - _EXPLORING) / (1 - _EXPLORING))
        strategy.sigma = sigma * scale
        strategy.learning_rate = None if learning_rate is None else learning_rate * scale
        strategy.tell(evaluate(strategy.ask()))
        result.nit += 1
        try:
            if callback:
                callback(OptimizeResult(result))
        except StopIteration:
            result.message = "The callback raised StopIteration."
            break
    evaluate([strategy.mean])
    result.success = bool(np.isfinite(result.fun))
    if not result.success:
        result.update(status=1, message=f"The least loss was not finite: {result.fun}.")
    return result


def _as_losses(results: Iterable[Any], count: int) -> NDArray[np.float64]:
    # All are submitted before any future is waited for.
    values = [item.result() if hasattr(item, "result") else item for item in list(results)]
    if len(values) != count:
        raise ValueError(f"map must give a loss for each of {count} points, got {len(values)}.")
    losses = np.empty(count)
    for index, value in enumerate(values):
        if (loss := np.asarray(value)).size != 1 or loss.dtype.kind not in "biuf":
            raise ValueError(f"fun must return one real number, got {value!r}.")
        losses[index] = loss.item()
    return np.where(np.isnan(losses), np.inf, losses)
