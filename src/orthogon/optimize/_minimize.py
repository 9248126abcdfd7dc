"""Minimise a function within a number of evaluations."""

import builtins
import math
import sys
from collections.abc import Callable, Iterable
from functools import partial
from numbers import Real
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.optimize import OptimizeResult

from orthogon._utils._checks import MAX_DIRECTIONS, check_count, check_flag, check_number
from orthogon._utils._random import Seed, make_stream
from orthogon.directions._methods import Method
from orthogon.optimize._covariance import CovarianceStrategy
from orthogon.optimize._evolution import EvolutionStrategy
from orthogon.optimize._generation import check_start
from orthogon.optimize._objective import Objective, WithArguments
from orthogon.optimize._searches import search_by_covariance, search_by_gradient


def minimize(
    fun: Callable[..., Any],
    x0: ArrayLike,
    *,
    max_evaluations: int,
    args: Any = (),
    map: Callable[..., Iterable[Any]] = builtins.map,
    batch_size: int | None = None,
    sigma: ArrayLike | None = None,
    learning_rate: float | None = None,
    final_scale: float | None = None,
    population_size: int | None = None,
    bounds: Any = None,
    integrality: ArrayLike | None = None,
    log: ArrayLike | None = None,
    surrogate: bool | Literal["auto"] = "auto",
    callback: Callable[..., object] | None = None,
    method: Method = "auto",
    random_state: Seed = None,
    strategy: str = "auto",
    target: float | None = None,
    tol: float = 1e-11,
    verbose: bool = False,
) -> OptimizeResult:
    """Minimise a function from its values alone.

    The covariance search runs a `CovarianceStrategy` until it converges, stalls or finds the loss
    flat. While evaluations remain, it then restarts from `x0` with twice the population, and
    now and then tries a local run elsewhere. Without a `target`, it stops once three runs in a row
    from `x0` have ended at the same best point. The gradient search runs an `EvolutionStrategy`
    until the evaluations are used up.

    Parameters
    ----------
    fun : callable
        Called as ``fun(x, *args)`` with a vector, and returns its loss, a real number. NaN counts
        as the worst loss. If it raises, the exception gains a note of the best point so far.
    x0 : array-like of shape (n_parameters,)
        The starting point. Points are float32 if it is, and otherwise float64.
    max_evaluations : int
        The number of calls of `fun`, including one at `x0` and one at the final mean. The search
        makes them all, unless it stops for a reason that `message` gives.
    args : tuple, default=()
        Further arguments of `fun`.
    map : callable, default=map
        Called as ``map(fun, points)`` to evaluate a batch. It returns the losses in order, or
        futures of them. Pass the `map` of a process pool or a Dask client to work in parallel.
    batch_size : int or None, default=None
        The most points to evaluate before the model learns from them, up to a generation. None is
        1, which takes the fewest calls; or with another `map`, a whole generation.
    sigma : float, array-like of shape (n_parameters,) or None, default=None
        The first standard deviation of all parameters, or of each; with `log`, of the natural
        logarithm. None is a fifth of the range between a parameter's bounds, or else of its size
        in `x0`; and in the gradient search, a tenth.
    learning_rate : float or None, default=None
        In the gradient search, roughly the most that a coordinate moves in one step. None is half
        of the current `sigma`.
    final_scale : float or None, default=None
        Over the second half of the gradient search, `sigma` and `learning_rate` shrink to this
        fraction of their initial values. None chooses from 0.3 down to 1e-10, smaller for a larger
        budget. Use 1 to keep them constant, which suits a noisy loss.
    population_size : int or None, default=None
        The number of points in a generation, which must be even. None is the strategy's default,
        or in the gradient search fewer on a small budget.
    bounds : sequence, scipy.optimize.Bounds or None, default=None
        Limits that no point leaves: a (low, high) for each parameter, or one for all. None is no
        limit. Equal limits fix a parameter.
    integrality : bool, array-like of shape (n_parameters,) or None, default=None
        True for each parameter that takes whole numbers only. They are still floats in a point.
    log : bool, array-like of shape (n_parameters,) or None, default=None
        True for each parameter to search on a log scale. It must be positive.
    surrogate : bool or "auto", default="auto"
        Whether a quadratic model saves calls. "auto" uses one up to 24 free parameters. It costs
        up to a few milliseconds for a call, so turn it off for a loss that costs far less.
    callback : callable or None, default=None
        Called after each generation with the result so far. Return True or raise StopIteration to
        stop early. One with two parameters gets `x`, and `tol` over the spread of the generation's
        losses.
    method : str or callable, default="auto"
        How the directions are drawn. `GaussianEnsemble` lists the choices.
    random_state : int, Generator, RandomState or None, default=None
        Seeds the directions. An integer gives the same ones in every release, for a named method.
    strategy : {"auto", "covariance", "gradient"}, default="auto"
        "auto" is the covariance search, unless `learning_rate` or `final_scale` is given.
    target : float or None, default=None
        Stop after the batch in which a loss is at most this.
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
        - `mean`: the final centre of the search. If the loss is noisy, this is the better answer.
        - `history`: every call in order, as the arrays `history.x` and `history.fun`, in which a
          loss of NaN is infinity. `history.x` is None if it would have over 2²⁴ entries.
        - `nfev`, `nit`: the numbers of calls and of generations.
        - `success`: whether `target` was reached, or without one, whether a run converged at the
          best loss. The gradient search has no test of convergence, so it needs a `target`.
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
    if not isinstance(args, tuple | list):
        args = (args,)
    if args:
        fun = WithArguments(fun, tuple(args))
    verbose = check_flag("verbose", verbose)
    objective = Objective(fun, map, budget, target, tol, callback, verbose, start)
    of_gradient = {"learning_rate": learning_rate, "final_scale": final_scale}
    if strategy == "auto":
        strategy = "gradient" if _given(of_gradient) else "covariance"
    shared: dict[str, Any] = {"bounds": bounds, "method": method}
    marks: dict[str, Any] = {"integrality": integrality, "log": log}

    if strategy == "gradient":
        wanted = None if surrogate in ("auto", False) else surrogate
        marks = {name: mark for name, mark in marks.items() if np.any(mark)}
        _refuse(marks | {"batch_size": batch_size, "surrogate": wanted}, owner="covariance")
        shared |= {"sigma": sigma, "learning_rate": learning_rate, "random_state": random_state}
        make_evolution = partial(EvolutionStrategy, start, **shared)
        mean = search_by_gradient(objective, make_evolution, population_size, final_scale)
        message = "The evaluations were used up. The gradient search has no test of convergence."
        return _conclude(objective, mean, False, message)

    if strategy != "covariance":
        raise ValueError(f"strategy must be 'auto', 'covariance' or 'gradient', got {strategy!r}.")
    _refuse(of_gradient, owner="gradient")
    if batch_size is not None:
        batch_size = check_count("batch_size", batch_size, MAX_DIRECTIONS)
    elif map is builtins.map:
        batch_size = 1
    shared |= marks | {"surrogate": surrogate, "random_state": make_stream(random_state)}
    make = partial(CovarianceStrategy, x0=start, **shared)
    ending, mean = search_by_covariance(objective, make, sigma, population_size, batch_size)
    if ending is None:
        return _conclude(objective, mean, False, "The evaluations were used up before convergence.")
    return _conclude(objective, mean, ending.settled, ending.value)


def _given(arguments: dict[str, Any]) -> list[str]:
    return [name for name, value in arguments.items() if value is not None]


def _refuse(arguments: dict[str, Any], owner: str) -> None:
    if names := _given(arguments):
        raise ValueError(
            f"{names[0]} is among the arguments that belong to the {owner} search. Leave it out, "
            f"or use strategy='{owner}' without the other search's arguments."
        )


def _conclude(
    objective: Objective, mean: NDArray[Any], settled: bool, message: str
) -> OptimizeResult:
    if objective.interrupted:
        message = "The callback stopped the search."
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
    return objective.result(mean, success=status == 0, status=status, message=message)
