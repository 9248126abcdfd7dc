"""Run an evolution strategy for a given number of evaluations."""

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

# The default population is reduced until the budget allows this many generations.
_MIN_GENERATIONS = 200

# The share of the budget for which sigma is held at its initial value, before it shrinks.
_HOLD_SHARE = 0.5

# The budget for each tenfold decrease of sigma, in calls per parameter and in generations. If it
# decreases faster, the mean stalls before it reaches the minimum of a quadratic.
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
    """Minimise a function from its values alone, with an `EvolutionStrategy`.

    Parameters
    ----------
    fun : callable
        Takes a vector and returns its loss, a real number. NaN counts as the worst loss.
    x0 : array-like of shape (n_parameters,)
        The starting point. Points are float32 if it is, and otherwise float64.
    max_evaluations : int
        The largest number of calls of `fun`, including one at `x0` and one at the final mean.
    map : callable, default=map
        Called as ``map(fun, points)`` to evaluate a generation. It returns the losses in order, or
        futures of them. Pass the `map` of a process pool or a Dask client to work in parallel.
    sigma : float, default=0.1
        The standard deviation of each coordinate's perturbation.
    learning_rate : float or None, default=None
        Roughly the most that a coordinate moves in one step. None is half of the current `sigma`.
    final_scale : float or None, default=None
        Over the second half of the evaluations, `sigma` and `learning_rate` shrink geometrically
        to this fraction of their initial values. None chooses from 0.3 down to 1e-10, smaller for
        a larger budget. Use 1 to keep them constant, which suits a noisy loss.
    population_size : int or None, default=None
        The number of points in a generation, which must be even. None is the default of
        `EvolutionStrategy`, or fewer if that is needed to allow 200 generations.
    bounds : sequence, scipy.optimize.Bounds or None, default=None
        Limits to which points and the mean are clipped: (low, high) as numbers or vectors, or one
        (low, high) for each parameter. None is no limit.
    callback : callable or None, default=None
        Called after each generation with the result so far. Raise StopIteration to stop early.
    method : str or callable, default="auto"
        How the directions are drawn. `GaussianEnsemble` lists the choices.
    random_state : int, Generator, RandomState or None, default=None
        Seeds the directions. An integer gives the same ones in every release, for a named method.

    Returns
    -------
    scipy.optimize.OptimizeResult
        A result with these fields:

        - `x`, `fun`: the best point found, and its loss.
        - `nfev`, `nit`: the numbers of calls and of generations.
        - `success`: whether the lowest loss is finite, not whether a minimum was reached.
        - `status`: 0 on success, and otherwise 1.
        - `message`: why the search stopped.

    See Also
    --------
    EvolutionStrategy : The same search, in a loop of your own.
    givens_descent : Minimise over orthogonal matrices.

    References
    ----------
    .. [1] K. Choromanski et al., "Structured evolution with compact architectures for scalable
       policy optimization", ICML, 2018.

    Examples
    --------
    >>> from orthogon import minimize
    >>> minimize(lambda x: ((x - 3) ** 2).sum(), [0, 0], max_evaluations=3000).x.round(2)
    array([3., 3.])
    """
    budget = check_count("max_evaluations", max_evaluations, sys.maxsize, least=4) - 2
    if population_size is None:
        affordable = max(2 * (budget // (2 * _MIN_GENERATIONS)), min(8, budget // 2 * 2))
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
        # Pass copies, since `fun` may change its argument.
        losses = _as_losses(map(fun, [point.copy() for point in points]), len(points))
        result.nfev += len(points)
        if losses[lowest := int(losses.argmin())] < result.fun:
            result.update(x=points[lowest].copy(), fun=float(losses[lowest]))
        return losses

    evaluate([strategy.mean])
    result.message = "The evaluations were used up."
    for generation in range(n_generations):
        scale = final_scale ** max(
            0, (generation / n_generations - _HOLD_SHARE) / (1 - _HOLD_SHARE)
        )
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
    # `list` submits every point before any future is waited for.
    values = [item.result() if hasattr(item, "result") else item for item in list(results)]
    if len(values) != count:
        raise ValueError(f"map must give a loss for each of {count} points, got {len(values)}.")
    losses = np.empty(count)
    for index, value in enumerate(values):
        if (loss := np.asarray(value)).size != 1 or loss.dtype.kind not in "biuf":
            raise ValueError(f"fun must return one real number, got {value!r}.")
        losses[index] = loss.item()
    return np.where(np.isnan(losses), np.inf, losses)
