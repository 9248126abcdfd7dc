"""Compare policies of a few hundred rotations with dense ones: the plan, the table and the plot.

The settings are those of part C of the KAMA paper's supplement.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import scipy.stats
from matplotlib.axes import Axes
from matplotlib.ticker import EngFormatter
from numpy.typing import ArrayLike

from orthogon.studies._report import Report, Table, group, panels
from orthogon.studies._runs import Record

# For each algorithm: the hidden width, the number of rotations, and Adam's learning rate, which in
# TRPO applies to the critic.
_ALGORITHMS = {"PPO": (64, 200, 3e-4), "TRPO": (32, 100, 1e-3)}

_PENDULUM, _HOPPER, _CHEETAH = "InvertedPendulum-v5", "Hopper-v5", "HalfCheetah-v5"
_SAMPLES = {"iid": "independent", "auto": "orthogonal"}

_CAPTION = (
    "Return: the mean ± standard deviation over seeds, in the last tenth of training. "
    "Score: (return − random) / (the first policy's − random), with its 95% interval. "
    "Time: processor seconds of a run, and the ratio to the first policy's"
)


def plan(seeds: int, steps: int, quick: bool) -> list[Record]:
    """List the runs, interleaving policies so that drift in the machine's speed favours none."""

    def turns(algorithm: str, task: str, length: int, variants: list[Record]) -> list[Record]:
        shared = {"task": task, "algorithm": algorithm, "steps": length}
        return [shared | own | {"seed": seed} for seed in range(seeds) for own in variants]

    def learning(algorithm: str, task: str) -> list[Record]:
        width, K, rate = _ALGORITHMS[algorithm]
        shared = {"batch": 128 if quick else 2048, "width": width, "learning_rate": rate}
        # The factors are explicit, so that a saved run is never reused for other settings.
        kama = {"policy": "KAMA", "lr_factor": 10}
        variants: list[Record] = [
            {"policy": "dense"},
            kama | {"n_rotations": K},
            kama | {"n_rotations": [K // 2, K, K // 2]},
            {"policy": "Toeplitz", "lr_factor": 1},
        ]
        length = 256 if quick else -(-steps // 5) if task == _PENDULUM else steps
        return turns(algorithm, task, length, [shared | own for own in variants])

    evolving = [{"method": method, "sigma": 0.5} for method in _SAMPLES]
    if quick:
        runs = learning("PPO", _PENDULUM) + learning("TRPO", _PENDULUM)
        runs += turns("ES", _PENDULUM, 256, evolving)
    else:
        runs = [run for task in (_PENDULUM, _HOPPER, _CHEETAH) for run in learning("PPO", task)]
        runs += learning("TRPO", _PENDULUM) + learning("TRPO", _HOPPER)
        runs += turns("ES", "Swimmer-v5", steps, evolving)
    random = {"algorithm": "random", "steps": 200 if quick else 20_000, "seed": 0}
    return [random | {"task": task} for task in group(runs, "task")] + runs


def report(runs: Sequence[Record]) -> Report:
    random_returns = {r["task"]: r["return"] for r in runs if r["algorithm"] == "random"}
    trained = [r | {"name": _name(r)} for r in runs if r["algorithm"] != "random"]
    comparisons, rows = group(trained, "task", "algorithm"), []
    figure, grid = panels(len(comparisons) // 3, 3)
    for ((task, algorithm), own), axes in zip(comparisons.items(), grid.flat, strict=True):
        title, policies = f"{task.removesuffix('-v5')}, {algorithm}", group(own, "name")
        rows += [
            (title, "random", "", f"{random_returns[task]:,.0f}", "0", ""),
            *_rows(policies, random_returns[task]),
        ]
        _plot(axes, policies)
        axes.axhline(random_returns[task], color="grey", linestyle=":")
        axes.set(title=title, xlabel="steps")
    figure.supylabel("return in training: mean ± standard deviation over seeds", fontsize="medium")
    headings = "task", "policy", "parameters", "return", "score", "time"
    return Report([Table(_CAPTION, headings, rows)], figure)


def _name(run: Record) -> str:
    if run["algorithm"] == "ES":
        return _SAMPLES[run["method"]]
    return f"{run['policy']} {'/'.join(map(str, np.ravel(run.get('n_rotations', []))))}".strip()


def _rows(policies: dict[str, list[Record]], random_return: float) -> Sequence[tuple[str, ...]]:
    """Make a table row for each policy, with the first policy as the baseline."""
    first, rows = next(iter(policies.values())), []
    for name, own in policies.items():
        (returns, seconds), (baseline, baseline_seconds) = (
            np.array([[r["return"], r["seconds"]] for r in runs]).T for runs in (own, first)
        )
        ratio = "" if own is first else f" ({seconds.mean() / baseline_seconds.mean():.2f}×)"
        cells = (
            f"{own[0]['parameters']:,}",
            f"{returns.mean():,.0f} ± {returns.std(ddof=1):,.0f}",
            "1" if own is first else score(returns - random_return, baseline - random_return),
            f"{seconds.mean():.0f} s{ratio}",
        )
        rows.append(("", name, *cells))
    return rows


def score(ours: ArrayLike, baseline: ArrayLike) -> str:
    """The ratio of two means, with a 95% interval by the delta method and Welch's t."""
    a, b = np.asarray(ours), np.asarray(baseline)
    if b.mean() <= 0:
        return "none"  # the baseline has not learnt
    ratio = a.mean() / b.mean()
    variances = np.array([a.var(ddof=1) / len(a), ratio**2 * b.var(ddof=1) / len(b)])
    margin = 0
    if variances.any():
        freedom = variances.sum() ** 2 / (variances**2 / [len(a) - 1, len(b) - 1]).sum()
        margin = scipy.stats.t.ppf(0.975, freedom) * np.sqrt(variances.sum()) / b.mean()
    return f"{ratio:.2f} ± {margin:.2f}"


def _plot(axes: Axes, policies: dict[str, list[Record]]) -> None:
    for (name, own), colour in zip(policies.items(), ("black", "C0", "C9", "C1"), strict=False):
        curves: Any = np.array([r["curve"] for r in own], float)
        steps = (np.arange(curves.shape[1]) + 1) * own[0]["steps"] / curves.shape[1]
        known = ~np.isnan(curves).any(axis=0)  # an episode ended there, for every seed
        mean, spread = curves[:, known].mean(axis=0), curves[:, known].std(axis=0, ddof=1)
        axes.plot(steps[known], mean, color=colour, label=name)
        axes.fill_between(
            steps[known], mean - spread, mean + spread, color=colour, alpha=0.15, linewidth=0
        )
    axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    axes.legend(frameon=False, fontsize="small")
