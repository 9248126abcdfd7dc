"""`minimize` against the `cma` package, on the 24 noiseless BBOB functions (Hansen et al., 2009).

python benchmarks/bbob.py [calls] [overhead]
"""

import sys
from collections.abc import Callable
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

import cma
import ioh
import numpy as np
from matplotlib.figure import Figure
from numpy.typing import NDArray
from timing import describe_machine, duration, header, race, row, times

from orthogon import minimize

WIDTHS, FUNCTIONS, INSTANCES = (5, 10, 20), range(1, 25), range(1, 6)
TARGETS = np.logspace(2, -8, 51)
CALLS_PER_PARAMETER, SIGMA = 2000, 2

Loss = Callable[[NDArray[Any]], float]


def ours(method: str, loss: Loss, x0: NDArray[Any], budget: int, seed: int) -> None:
    settings: dict[str, Any] = {"strategy": "covariance", "method": method, "target": TARGETS[-1]}
    minimize(loss, x0, max_evaluations=budget, sigma=SIGMA, random_state=seed, **settings)


def peer(loss: Loss, x0: NDArray[Any], budget: int, seed: int) -> None:
    """It too restarts from x0, with twice the population."""
    options = {"maxfevals": budget, "ftarget": TARGETS[-1], "seed": seed}
    cma.fmin2(loss, x0, SIGMA, options | {"verbose": -9, "verb_log": 0}, restarts=9)


SOLVERS: dict[str, Callable[..., None]] = {
    "`minimize`": partial(ours, "auto"),
    '`"iid"`': partial(ours, "iid"),
    "`cma`": peer,
}


def first_hits(solve: Callable[..., None], d: int, function: int, instance: int) -> NDArray[Any]:
    """The calls that reach each target, or infinity."""
    problem, losses = ioh.get_problem(function, instance, d), []
    least, seed, budget = problem.optimum.y, 100 * function + instance, CALLS_PER_PARAMETER * d

    def loss(x: NDArray[Any]) -> float:
        losses.append(problem(x) - least)
        return float(losses[-1])

    solve(loss, np.random.default_rng(seed).uniform(-4, 4, d), budget, seed)
    reached = np.fmin.accumulate(losses[:budget])[:, None] <= TARGETS
    return np.where(reached[-1], 1 + reached.argmax(axis=0), np.inf)


def with_interval(values: NDArray[Any], form: Callable[[Any], str]) -> str:
    """The mean over problems, with a 95% bootstrap interval."""
    means = np.random.RandomState(0).choice(values, (10_000, len(values))).mean(axis=1)
    low, high = np.percentile(means, [2.5, 97.5])
    return f"{form(values.mean())} ({form(low)} to {form(high)})"


def calls() -> None:
    problems = list(product(WIDTHS, FUNCTIONS, INSTANCES))
    hits = {
        name: np.array([first_hits(solve, *one) for one in problems])
        for name, solve in SOLVERS.items()
    }
    widths, rival = np.array(problems)[:, 0], hits["`cma`"]
    columns = "solved", "targets reached", "points over `cma`", "fewer calls than `cma`"
    header("BBOB", "parameters", "search", *columns)
    for label, chosen in [*((d, widths == d) for d in WIDTHS), ("all", widths > 0)]:
        for name, own in hits.items():
            solved, shares = np.isfinite(own[:, -1]), np.isfinite(own).mean(axis=1)
            both = chosen & solved & np.isfinite(rival[:, -1])
            gains = [
                with_interval(
                    (shares - np.isfinite(rival).mean(axis=1))[chosen], lambda x: f"{100 * x:+.1f}"
                ),
                with_interval(
                    np.log(rival[both, -1] / own[both, -1]), lambda x: f"{np.exp(x):.2f}×"
                ),
            ]
            count = f"{solved[chosen].sum()} of {chosen.sum()}"
            row(
                label,
                name,
                count,
                f"{shares[chosen].mean():.1%}",
                *(["", ""] if own is rival else gains),
            )
    plot(hits, widths)


def plot(hits: dict[str, NDArray[Any]], widths: NDArray[Any]) -> None:
    figure, budgets = (
        Figure(figsize=(10, 3.4), layout="constrained"),
        np.geomspace(1, CALLS_PER_PARAMETER, 300),
    )
    panels = figure.subplots(1, len(WIDTHS), sharey=True)
    for axes, d in zip(panels, WIDTHS, strict=True):
        for name, own in hits.items():
            ordered = np.sort(own[widths == d] / d, axis=None)
            axes.semilogx(
                budgets,
                ordered.searchsorted(budgets, "right") / len(ordered),
                label=name.strip("`"),
            )
        axes.set(title=f"{d} parameters", xlabel="calls per parameter", ylim=(0, 1))
    panels[0].set_ylabel("share of targets reached")
    panels[0].legend()
    (path := Path(__file__).parents[1] / "build" / "bbob.png").parent.mkdir(exist_ok=True)
    figure.savefig(path, dpi=110)
    print(f"\nWrote {path}.")


def overhead() -> None:
    """The losses are read from a list, so that nearly all of the time is the optimiser's own."""

    def run(solve: Callable[..., None], d: int) -> None:
        supply = iter(losses)
        solve(lambda x: next(supply), np.zeros(d), budget, 1)

    budget = 3000
    # They fall slowly, so that no run stops.
    losses = (
        np.random.default_rng(0).random(2 * budget) + np.linspace(100, 1, 2 * budget)
    ).tolist()
    header("The optimiser's own time for a call", "parameters", "`minimize`", "`cma`", "ratio")
    for d in (*WIDTHS, 100):
        own, rival = race(
            {name: partial(run, SOLVERS[name], d) for name in ("`minimize`", "`cma`")}, rounds=21
        ).values()
        row(d, duration(own / budget), duration(rival / budget), times(own / rival))


if __name__ == "__main__":
    describe_machine(["cma", "ioh"])
    for part in sys.argv[1:] or ["calls", "overhead"]:
        {"calls": calls, "overhead": overhead}[part]()
