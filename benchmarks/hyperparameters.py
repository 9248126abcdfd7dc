"""`minimize` against Optuna's TPE, `cma` and random search, at tuning models on real tables.

python benchmarks/hyperparameters.py FOLDER, where FOLDER has the tables of table_models.py.
"""

import sys
import warnings
from functools import partial
from pathlib import Path
from typing import Any

import cma
import numpy as np
import optuna
from numpy.typing import NDArray
from scipy.stats import rankdata
from searches import PeerRuns, with_interval
from timing import describe_machine, header, row
from tuning_problems import Parameter, Problem

from orthogon import minimize

PROBLEMS = [
    ("LightGBM", "california"),
    ("LightGBM classifier", "phoneme"),
    ("SVR", "kin40k"),
    ("Nyström ridge", "elevators"),
    ("MLP", "california"),
    ("extra trees", "pol"),
    ("tree", "diamonds"),
]
BUDGETS = 30, 100
SEEDS = range(10)


def ours(problem: Problem, seed: int) -> NDArray[Any]:
    """The least loss within each budget."""
    parameters = problem.parameters.values()
    search = partial(
        minimize,
        problem,
        [one.start for one in parameters],
        bounds=[(one.low, one.high) for one in parameters],
        integrality=[one.whole for one in parameters],
        log=[one.log for one in parameters],
        random_state=seed,
    )
    return np.array([search(max_evaluations=budget).fun for budget in BUDGETS])


def least_so_far(losses: list[Any]) -> NDArray[Any]:
    return np.array([np.nanmin(losses[:budget]) for budget in BUDGETS])


def tpe(problem: Problem, seed: int) -> NDArray[Any]:
    def suggest(trial: Any, name: str, one: Parameter) -> Any:
        kind = trial.suggest_int if one.whole else trial.suggest_float
        return kind(name, one.low, one.high, log=one.log)

    def loss(trial: Any) -> float:
        return problem([suggest(trial, *item) for item in problem.parameters.items()])

    study = optuna.create_study(sampler=optuna.samplers.TPESampler(seed=seed, multivariate=True))
    study.enqueue_trial({name: one.start for name, one in problem.parameters.items()})
    study.optimize(loss, n_trials=BUDGETS[-1])
    return least_so_far([trial.value for trial in study.trials])


class UnitCube:
    """The parameters scaled to [0, 1], with their log scales, and a cell for each integer."""

    def __init__(self, problem: Problem) -> None:
        self._problem = problem
        self._start, self._low, self._high, log = np.array(list(problem.parameters.values())).T
        self._log = log > 0
        half = np.array([one.whole / 2 for one in problem.parameters.values()])
        self._floor = self._scaled(self._low - half)
        self._range = self._scaled(self._high + half) - self._floor
        self.start = (self._scaled(self._start) - self._floor) / self._range
        self.cells = (
            self._scaled(self._high + half) - self._scaled(self._high - half)
        ) / self._range

    def __call__(self, u: NDArray[Any]) -> float:
        x = self._floor + u * self._range
        x[self._log] = np.exp(x[self._log])
        return self._problem(x.clip(self._low, self._high))

    def _scaled(self, x: NDArray[Any]) -> NDArray[Any]:
        return np.asarray(np.log(x, out=x.copy(), where=self._log))


def covariance(problem: Problem, seed: int) -> NDArray[Any]:
    """It has our first step, and a least step for each integer."""
    cube = UnitCube(problem)
    options = {"bounds": [0, 1], "minstd": cube.cells / 4, "seed": seed + 1, "verbose": -9}
    strategy = cma.CMAEvolutionStrategy(cube.start.clip(0, 1), 0.2, options | {"verb_log": 0})
    losses = [cube(cube.start)]
    while len(losses) < BUDGETS[-1]:
        points = strategy.ask()
        losses += map(cube, points)
        strategy.tell(points, losses[-len(points) :])
    return least_so_far(losses)


def random(problem: Problem, seed: int) -> NDArray[Any]:
    cube = UnitCube(problem)
    points = np.random.default_rng(seed).random((BUDGETS[-1] - 1, len(cube.start)))
    return least_so_far([cube(u) for u in (cube.start, *points)])


PEERS = {"TPE": (tpe, "optuna"), "`cma`": (covariance, "cma"), "random": (random, "numpy")}


def of_peers(title: str, problem: Problem) -> list[list[NDArray[Any]]]:
    found = []
    for search, package in PEERS.values():
        record = PeerRuns("hyperparameters", package)
        found.append([record.get(f"{title} {s}", partial(search, problem, s)) for s in SEEDS])
    return found


def report(titles: list[str], losses: NDArray[Any]) -> None:
    """`losses` is problems × searches × seeds × budgets."""
    for k, budget in enumerate(BUDGETS):
        header(f"The median least loss in {budget} calls", "problem", "`minimize`", *PEERS)
        for title, own in zip(titles, losses[..., k], strict=True):
            row(title, *(f"{loss:.4f}" for loss in np.median(own, axis=1)))
        ranks = rankdata(losses[..., k], axis=1).swapaxes(0, 1)
        row("mean rank", *(with_interval(own.ravel(), "{:.2f}".format) for own in ranks))
        leads = ((own - ranks[0]).ravel() for own in ranks[1:])
        row("behind `minimize` by", "", *(with_interval(own, "{:+.2f}".format) for own in leads))


def main(folder: Path) -> None:
    warnings.simplefilter("ignore")  # many settings do not converge
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    problems = {
        f"{family}, {table}": Problem(family, folder / "tables" / f"{table}.parquet")
        for family, table in PROBLEMS
    }
    losses = [
        [[ours(problem, seed) for seed in SEEDS], *of_peers(title, problem)]
        for title, problem in problems.items()
    ]
    report(list(problems), np.array(losses))


if __name__ == "__main__":
    describe_machine(["optuna", "cma", "lightgbm", "scikit-learn"])
    main(Path(sys.argv[1]))
