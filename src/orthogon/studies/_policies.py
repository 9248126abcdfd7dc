"""Do policies of a few hundred rotations match dense ones? The runs, the table and the plot.

The settings are those of part C of the KAMA paper's supplement.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import scipy.stats
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter
from numpy.typing import ArrayLike

from orthogon.studies._runs import Record, Runs

# For each algorithm: the hidden width, the rotations, and Adam's rate, for TRPO the critic's.
_ALGORITHMS = {"PPO": (64, 200, 3e-4), "TRPO": (32, 100, 1e-3)}

_PENDULUM, _HOPPER, _CHEETAH = "InvertedPendulum-v5", "Hopper-v5", "HalfCheetah-v5"

HEADINGS = ("task", "policy", "parameters", "return", "score", "time")
LEGEND = (
    "Return: the mean ± standard deviation over seeds, in the last tenth of training.\n"
    "Score: (return − random) / (the first policy's − random), with its 95% interval.\n"
    "Time: processor seconds of a run, and the ratio to the first policy's."
)


class Panel(NamedTuple):
    """Policies that are compared on one task. The first is the baseline."""

    title: str
    policies: dict[str, list[Record]]  # the settings of a run for each seed
    random: Record


def plan(seeds: Sequence[int], steps: int, quick: bool) -> list[Panel]:
    def panel(algorithm: str, task: str, length: int, variants: dict[str, Record]) -> Panel:
        shared = {"task": task, "algorithm": algorithm, "steps": length}
        policies = {
            name: [shared | own | {"seed": s} for s in seeds] for name, own in variants.items()
        }
        random = {"task": task, "algorithm": "random", "steps": 200 if quick else 20_000, "seed": 0}
        return Panel(f"{task.removesuffix('-v5')}, {algorithm}", policies, random)

    def learning(algorithm: str, task: str) -> Panel:
        width, K, rate = _ALGORITHMS[algorithm]
        shared = {"batch": 128 if quick else 2048, "width": width, "learning_rate": rate}
        # The factors are spelt out, so that a kept run is never taken for one at other settings.
        kama = {"policy": "KAMA", "lr_factor": 10}
        variants: dict[str, Record] = {
            "dense": {"policy": "dense"},
            f"KAMA {K}": kama | {"n_rotations": K},
            f"KAMA {K // 2}/{K}/{K // 2}": kama | {"n_rotations": [K // 2, K, K // 2]},
            "Toeplitz": {"policy": "Toeplitz", "lr_factor": 1},
        }
        length = 256 if quick else -(-steps // 5) if task == _PENDULUM else steps
        return panel(
            algorithm, task, length, {name: shared | own for name, own in variants.items()}
        )

    samples = {"independent": "iid", "orthogonal": "auto"}
    evolving = {name: {"method": method, "sigma": 0.5} for name, method in samples.items()}
    if quick:
        return [
            *(learning(name, _PENDULUM) for name in _ALGORITHMS),
            panel("ES", _PENDULUM, 256, evolving),
        ]
    return [
        *(learning("PPO", task) for task in (_PENDULUM, _HOPPER, _CHEETAH)),
        *(learning("TRPO", task) for task in (_PENDULUM, _HOPPER)),
        panel("ES", "Swimmer-v5", steps, evolving),
    ]


def schedule(panels: Sequence[Panel]) -> list[Record]:
    """Every run once. Policies take turns, so that a drift in the machine's speed favours none."""
    runs: list[Record] = []
    for panel in panels:
        runs += [panel.random] * (panel.random not in runs)
        runs += [run for turn in zip(*panel.policies.values(), strict=True) for run in turn]
    return runs


def tabulate(panels: Sequence[Panel], runs: Runs) -> list[tuple[str, ...]]:
    rows: list[tuple[str, ...]] = []
    for panel in panels:
        floor = runs[panel.random]["return"]
        rows.append((panel.title, "random", "", f"{floor:,.0f}", "0", ""))
        results = {
            name: {
                key: np.array([runs[run][key] for run in seeded])
                for key in ("parameters", "return", "seconds")
            }
            for name, seeded in panel.policies.items()
        }
        first = next(iter(results.values()))
        for name, own in results.items():
            returns, seconds = own["return"], own["seconds"].mean()
            ratio = "" if own is first else f" ({seconds / first['seconds'].mean():.2f}×)"
            rows.append(
                (
                    "",
                    name,
                    f"{own['parameters'][0]:,}",
                    f"{returns.mean():,.0f} ± {returns.std(ddof=1):,.0f}",
                    "1" if own is first else score(returns - floor, first["return"] - floor),
                    f"{seconds:.0f} s{ratio}",
                )
            )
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


def plot(panels: Sequence[Panel], runs: Runs) -> Figure:
    n_rows = -(-len(panels) // 3)
    figure = Figure(figsize=(11, 3.3 * n_rows), layout="constrained")
    for index, panel in enumerate(panels):
        axes = figure.add_subplot(n_rows, 3, index + 1, title=panel.title, xlabel="steps")
        for (name, seeded), colour in zip(
            panel.policies.items(), ("black", "C0", "C9", "C1"), strict=False
        ):
            curves: Any = np.array([runs[run]["curve"] for run in seeded], float)
            steps = (np.arange(curves.shape[1]) + 1) * seeded[0]["steps"] / curves.shape[1]
            known = ~np.isnan(curves).any(axis=0)  # an episode ended there, for every seed
            mean, spread = curves[:, known].mean(axis=0), curves[:, known].std(axis=0, ddof=1)
            axes.plot(steps[known], mean, color=colour, label=name)
            axes.fill_between(
                steps[known], mean - spread, mean + spread, color=colour, alpha=0.15, linewidth=0
            )
        axes.axhline(runs[panel.random]["return"], color="grey", linestyle=":")
        axes.xaxis.set_major_formatter(EngFormatter(sep=""))
        axes.grid(alpha=0.3)
        axes.legend(frameon=False, fontsize="small")
    figure.supylabel("return in training: mean ± standard deviation over seeds", fontsize="medium")
    return figure
