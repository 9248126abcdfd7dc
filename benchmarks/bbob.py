"""`minimize` against the `cma` package, on the 24 noiseless BBOB functions (Hansen et al., 2009).

python benchmarks/bbob.py [calls] [overhead]
"""

import sys
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import cma
import ioh
import numpy as np
from matplotlib.figure import Figure
from numpy.typing import NDArray
from searches import BUILD, PeerRuns, with_interval
from timing import describe_machine, duration, header, race, row, times

from orthogon import minimize

# The instances of each function, by its parameters. The peer's model is slow with many.
INSTANCES = {5: 5, 10: 3, 20: 2}
PROBLEMS = [(d, f, i + 1) for d, n in INSTANCES.items() for f in range(1, 25) for i in range(n)]
WIDTHS = np.array(PROBLEMS)[:, 0]
TARGETS = np.logspace(2, -8, 51)
SHORT_BUDGET = 5000
CALLS_PER_PARAMETER = 2000
SIGMA = 2

Loss = Callable[[NDArray[Any]], float]
Hits = dict[str, NDArray[Any]]


def ours(loss: Loss, x0: NDArray[Any], budget: int, seed: int, **settings: Any) -> None:
    settings |= {"sigma": SIGMA, "target": TARGETS[-1], "random_state": seed}
    minimize(loss, x0, max_evaluations=budget, **settings)


def peer(loss: Loss, x0: NDArray[Any], budget: int, seed: int, search: Any) -> None:
    """It too restarts from x0, with twice the population."""
    options = {"maxfevals": budget, "ftarget": TARGETS[-1], "seed": seed}
    search(loss, x0, SIGMA, options | {"verbose": -9, "verb_log": 0}, restarts=9)


class Search(NamedTuple):
    solve: Callable[..., None]
    runs_long: bool


OURS, MODELLED_PEER, PLAIN_PEER = "`minimize`", "`fmin_lq_surr2`", "`fmin2`"
NO_MODEL = "`surrogate=False`"
SEARCHES = {
    OURS: Search(ours, True),
    '`method="iid"`': Search(partial(ours, method="iid"), False),
    "whole generations": Search(partial(ours, batch_size=2**20), False),
    NO_MODEL: Search(partial(ours, surrogate=False), True),
    MODELLED_PEER: Search(partial(peer, search=cma.fmin_lq_surr2), False),
    PLAIN_PEER: Search(partial(peer, search=cma.fmin2), True),
}


def first_hits(search: Search, d: int, function: int, instance: int) -> NDArray[Any]:
    """The calls that reach each target, or infinity."""
    problem = ioh.get_problem(function, instance, d)
    least = problem.optimum.y
    seed = 100 * function + instance
    budget = CALLS_PER_PARAMETER * d if search.runs_long else SHORT_BUDGET
    losses = []

    def loss(x: NDArray[Any]) -> float:
        losses.append(problem(x) - least)
        return float(losses[-1])

    search.solve(loss, np.random.default_rng(seed).uniform(-4, 4, d), budget, seed)
    reached = np.fmin.accumulate(losses[:budget])[:, None] <= TARGETS
    return np.where(reached[-1], 1 + reached.argmax(axis=0), np.inf)


def all_hits(name: str) -> NDArray[Any]:
    runs = {f"{name} {one}": partial(first_hits, SEARCHES[name], *one) for one in PROBLEMS}
    if name in (MODELLED_PEER, PLAIN_PEER):
        record = PeerRuns("bbob", "cma")
        return np.array([record.get(key, run) for key, run in runs.items()])
    return np.array([run() for run in runs.values()])


def compare(title: str, hits: Hits, baseline: str) -> None:
    columns = "solved", "targets reached", f"lead over {baseline}", f"{baseline}'s calls ÷ these"
    header(title, "parameters", "search", *columns)
    rival = hits[baseline]
    groups = {str(d): np.equal(WIDTHS, d) for d in INSTANCES} | {"all": WIDTHS > 0}
    for label, chosen in groups.items():
        for name, own in hits.items():
            solved = np.isfinite(own[:, -1])
            shares = np.isfinite(own).mean(axis=1)
            leads = (shares - np.isfinite(rival).mean(axis=1))[chosen]
            both = chosen & solved & np.isfinite(rival[:, -1])
            savings = np.log(rival[both, -1] / own[both, -1])
            gains = [
                with_interval(leads, lambda x: f"{100 * x:+.1f}"),
                with_interval(savings, lambda x: f"{np.exp(x):.2f}×"),
            ]
            counts = f"{solved[chosen].sum()} of {chosen.sum()}", f"{shares[chosen].mean():.1%}"
            row(label, name, *counts, *(["", ""] if name == baseline else gains))


def calls() -> None:
    hits = {name: all_hits(name) for name in SEARCHES}
    short = {name: np.where(own <= SHORT_BUDGET, own, np.inf) for name, own in hits.items()}
    compare(f"In {SHORT_BUDGET:,} calls", short, MODELLED_PEER)
    modelled = {name: own for name, own in short.items() if name in list(SEARCHES)[:2]}
    compare("Orthogonal against independent samples", modelled, '`method="iid"`')
    long = {name: own for name, own in hits.items() if SEARCHES[name].runs_long}
    compare(f"In {CALLS_PER_PARAMETER:,} calls for each parameter", long, NO_MODEL)
    plot({name: hits[name] for name in (OURS, NO_MODEL, MODELLED_PEER, PLAIN_PEER)})


def plot(hits: Hits) -> None:
    figure = Figure(figsize=(10, 3.4), layout="constrained")
    panels = figure.subplots(1, len(INSTANCES), sharey=True)
    for axes, d in zip(panels, INSTANCES, strict=True):
        for name, own in hits.items():
            last = CALLS_PER_PARAMETER if SEARCHES[name].runs_long else SHORT_BUDGET / d
            budgets = np.geomspace(1, last, 300)
            ordered = np.sort(own[d == WIDTHS] / d, axis=None)
            shares = ordered.searchsorted(budgets, "right") / len(ordered)
            axes.semilogx(budgets, shares, label=name.strip("`"))
        axes.set(title=f"{d} parameters", xlabel="calls per parameter", ylim=(0, 1))
    panels[0].set_ylabel("share of targets reached")
    panels[0].legend()
    figure.savefig(BUILD / "bbob.png", dpi=110)
    print(f"\nWrote {BUILD / 'bbob.png'}.")


def overhead() -> None:
    """The loss costs microseconds. On the first the models are busy, and on the second rugged."""

    def run(name: str, function: int, d: int) -> None:
        problem = ioh.get_problem(function, 1, d)
        SEARCHES[name].solve(lambda x: problem(x) - problem.optimum.y, np.zeros(d), 50 * d, 1)
        made[name] = problem.state.evaluations

    names = OURS, MODELLED_PEER, NO_MODEL, PLAIN_PEER
    made: dict[str, int] = {}
    header("The optimiser's own time for a call", "function", "parameters", *names, "ratio")
    for label, function in ("Rosenbrock", 9), ("Rastrigin", 15):
        for d in INSTANCES:
            seconds = race({name: partial(run, name, function, d) for name in names}, rounds=3)
            each = {name: seconds[name] / made[name] for name in names}
            row(label, d, *map(duration, each.values()), times(each[OURS] / each[MODELLED_PEER]))


if __name__ == "__main__":
    describe_machine(["cma", "ioh"])
    for part in sys.argv[1:] or ["calls", "overhead"]:
        {"calls": calls, "overhead": overhead}[part]()
