"""Minimise a function within a number of evaluations."""

import builtins
import math
import sys
from collections.abc import Callable, Iterable
from functools import partial
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.optimize import OptimizeResult

from orthogon._utils._checks import check_count, check_flag, check_number
from orthogon._utils._random import Seed, make_stream
from orthogon.directions._methods import Method
from orthogon.optimize._convergence import Ending
from orthogon.optimize._covariance import MOST_FULL_PARAMETERS, CovarianceStrategy
from orthogon.optimize._evolution import EvolutionStrategy
from orthogon.optimize._generation import check_start
from orthogon.optimize._objective import Objective
from orthogon.optimize._searches import search_by_covariance, search_by_gradient


def minimize(
    fun: Callable[[NDArray[Any]], Any],
    x0: ArrayLike,
    *,
    max_evaluations: int,
    map: Callable[..., Iterable[Any]] = builtins.map,
    sigma: ArrayLike = 0.1,
    learning_rate: float | None = None,
    final_scale: float | None = None,
    population_size: int | None = None,
    bounds: Any = None,
    callback: Callable[[OptimizeResult], object] | None = None,
    method: Method = "auto",
    random_state: Seed = None,
    strategy: str = "auto",
    target: float | None = None,
    tol: float = 1e-11,
    verbose: bool = False,
) -> OptimizeResult:
    """Minimise a function from its values alone.

    The covariance search runs a `CovarianceStrategy` until it converges, stalls or finds the loss
    flat. While evaluations remain, it then restarts from `x0` with twice the population. Without a
    `target`, it stops once three runs in a row have ended at the same best point. The gradient
    search runs an `EvolutionStrategy` until the evaluations are used up.

    Parameters
    ----------
    fun : callable
        Takes a vector and returns its loss, a real number. NaN counts as the worst loss. If it
        raises, the exception gains a note of the best point so far.
    x0 : array-like of shape (n_parameters,)
        The starting point. Points are float32 if it is, and otherwise float64.
    max_evaluations : int
        The largest number of calls of `fun`, including one at `x0` and one at the final mean.
    map : callable, default=map
        Called as ``map(fun, points)`` to evaluate a generation. It returns the losses in order, or
        futures of them. Pass the `map` of a process pool or a Dask client to work in parallel.
    sigma : float or array-like of shape (n_parameters,), default=0.1
        The first standard deviation of a parameter. Only the covariance search takes one for each.
    learning_rate : float or None, default=None
        In the gradient search, roughly the most that a coordinate moves in one step. None is half
        of the current `sigma`.
    final_scale : float or None, default=None
        Over the second half of the gradient search, `sigma` and `learning_rate` shrink to this
        fraction of their initial values. None chooses from 0.3 down to 1e-10, smaller for a larger
        budget. Use 1 to keep them constant, which suits a noisy loss.
    population_size : int or None, default=None
        The number of points in a generation, which must be even. None is the strategy's default,
        or fewer on a small budget.
    bounds : sequence, scipy.optimize.Bounds or None, default=None
        Limits that no point leaves: (low, high) as numbers or vectors, or one (low, high) for each
        parameter. None is no limit.
    callback : callable or None, default=None
        Called after each generation with the result so far. Raise StopIteration to stop early.
    method : str or callable, default="auto"
        How the directions are drawn. `GaussianEnsemble` lists the choices.
    random_state : int, Generator, RandomState or None, default=None
        Seeds the directions. An integer gives the same ones in every release, for a named method.
    strategy : {"auto", "covariance", "gradient"}, default="auto"
        "auto" is the gradient search if `learning_rate`, `final_scale` or a `method` is given, or
        above 200 parameters with a single `sigma`. Otherwise it is the covariance search.
    target : float or None, default=None
        Stop after the generation in which a loss is at most this.
    tol : float, default=1e-11
        A run of the covariance search has converged when its recent losses differ by less than
        this; or by less than this share of their first spread, if that was below 1.
    verbose : bool, default=False
        Print the least loss about once a second, and at each restart.

    Returns
    -------
    scipy.optimize.OptimizeResult
        A result with these fields:

        - `x`, `fun`: the best point found, and its loss.
        - `nfev`, `nit`: the numbers of calls and of generations.
        - `success`: whether `target` was reached, or without one, whether a run converged at the
          best loss. The gradient search cannot tell that, and asks only that the loss be finite.
        - `status`: 0 on success, 1 if the least loss is not finite, and otherwise 2.
        - `message`: why the search stopped.

    See Also
    --------
    CovarianceStrategy : The covariance search, in a loop of your own.
    EvolutionStrategy : The gradient search, in a loop of your own.
    givens_descent : Minimise over orthogonal matrices.

    Examples
    --------
    >>> from orthogon import minimize
    >>> result = minimize(lambda x: ((x - 3) ** 2).sum(), [0, 0], max_evaluations=3000)
    >>> result.x.round(2), result.message
    (array([3., 3.]), 'The search converged.')
    """
    budget = check_count("max_evaluations", max_evaluations, sys.maxsize, least=4)
    start = check_start(x0)
    tol = check_number("tol", tol)
    if target is not None and not (isinstance(target, Real) and math.isfinite(target)):
        raise ValueError(f"target must be a finite number or None, got {target!r}.")
    objective = Objective(fun, map, budget, target, callback, check_flag("verbose", verbose), start)
    tuned = learning_rate is not None or final_scale is not None
    if strategy == "auto":
        wide = len(start) > MOST_FULL_PARAMETERS and np.ndim(sigma) == 0
        tiny = budget < 6 or population_size in range(4)  # for the covariance search
        strategy = "gradient" if tuned or method != "auto" or wide or tiny else "covariance"
    shared: dict[str, Any] = {"sigma": sigma, "bounds": bounds, "method": method}
    if strategy == "gradient":
        shared |= {"learning_rate": learning_rate, "random_state": random_state}
        make_evolution = partial(EvolutionStrategy, start, **shared)
        search_by_gradient(objective, make_evolution, population_size, final_scale)
        return _conclude(objective, True, "The evaluations were used up.")
    if strategy != "covariance":
        raise ValueError(f"strategy must be 'auto', 'covariance' or 'gradient', got {strategy!r}.")
    if tuned:
        raise ValueError(
            "learning_rate and final_scale belong to the gradient search. Leave them out, or "
            "use strategy='gradient'."
        )
    make = partial(CovarianceStrategy, start, random_state=make_stream(random_state), **shared)
    ending: Ending | None = search_by_covariance(objective, make, population_size, tol)
    if ending is None:
        return _conclude(objective, False, "The evaluations were used up before convergence.")
    return _conclude(objective, ending.settled, ending.value)


def _conclude(objective: Objective, settled: bool, message: str) -> OptimizeResult:
    if objective.interrupted:
        message = "The callback raised StopIteration."
    if not math.isfinite(objective.loss):
        status = 1
        message = f"The least loss was not finite: {objective.loss}."
    elif objective.reached:
        status = 0
        message = "The target was reached."
    elif objective.target is not None:
        status = 2
        message = f"The target was not reached. {message}"
    else:
        status = 0 if settled else 2
    objective.show(message)
    return objective.result(success=status == 0, status=status, message=message)
