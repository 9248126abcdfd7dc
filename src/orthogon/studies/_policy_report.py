"""The tables and the plot of the policies study."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter

from orthogon.studies._policies import LOW_RATE
from orthogon.studies._policy_scores import score
from orthogon.studies._report import (
    Report,
    Table,
    estimate,
    format_estimate,
    group,
    log_ticks,
    panels,
    plot_estimates,
)
from orthogon.studies._runs import Record

_SAMPLES = {"iid": "independent", "auto": "orthogonal"}
_COLOURS = {"dense": "black", "independent": "black", "Toeplitz": "C1"}


def report(runs: Sequence[Record]) -> Report:
    random_returns = {r["task"]: r["return"] for r in runs if r["algorithm"] == "random"}
    trained = [
        r | {"name": _name(r), "gain": r["return"] - random_returns[r["task"]]}
        for r in runs
        if r["algorithm"] != "random" and "probe" not in r
    ]
    probes = [r | {"name": _name(r)} for r in runs if "probe" in r]
    rows = []
    for (task, algorithm), own in group(trained, "task", "algorithm").items():
        rows.append((_title(task, algorithm), "random", "", f"{random_returns[task]:,.0f}"))
        for name, seeded in group(own, "name").items():
            returns = format_estimate(estimate([r["return"] for r in seeded]))
            rows.append(("", name, f"{seeded[0]['parameters']:,}", returns))
    caption = "The return in the last tenth of training: the mean over seeds, and its 95% interval"
    returns_table = Table(caption, ["task", "policy", "parameters", "return"], rows)
    # PPO's short runs at a lower rate are only in the first table.
    longest = max(r["steps"] for r in trained if r["algorithm"] == "PPO")
    compared = [r for r in trained if r["algorithm"] != "PPO" or r["steps"] == longest]
    scores = _scores([r for r in compared if r["algorithm"] == "PPO"], group(probes, "name"))
    return Report([returns_table, scores], _plot(compared, random_returns))


def _title(task: str, algorithm: str) -> str:
    return f"{task.removesuffix('-v5')}, {algorithm}"


def _name(run: Record) -> str:
    if run["algorithm"] == "ES":
        return _SAMPLES[run["method"]]
    if run["policy"] != "KAMA":
        return str(run["policy"])
    factor = f" ×{run['lr_factor']:g}" if run["algorithm"] == "PPO" else ""  # TRPO ignores it
    name = f"KAMA {'/'.join(map(str, np.ravel(run['n_rotations'])))}{factor}"
    if run["learning_rate"] == LOW_RATE:
        name += f", {run['steps']:,} steps at a rate of {LOW_RATE:g}"
    return name


def _scores(runs: Sequence[Record], probes: dict[str, list[Record]]) -> Table:
    def values(own: Sequence[Record], key: str) -> Any:
        return np.array([[r[key] for r in seeded] for seeded in group(own, "task").values()])

    def moved(name: str) -> str:
        return format_estimate(estimate([r["divergence"] for r in probes[name]]))

    policies = group(runs, "name")
    dense, rows = policies.pop("dense"), [["dense", "100%", "1", moved("dense")]]
    for name, own in policies.items():
        share = (values(own, "parameters")[:, 0] / values(dense, "parameters")[:, 0]).max()
        found = score(values(own, "gain"), values(dense, "gain"))
        shown = "{:.2f} ({:.2f}–{:.2f})".format(*found) if found else "–"
        rows.append([name, f"{share:.0%}", shown, moved(name)])
    caption = (
        "Under PPO. Score: the interquartile mean, over tasks and seeds, of the return above a "
        "random policy's, as a share of the dense policy's, with its 95% stratified bootstrap "
        "interval. Step: the KL divergence by which a batch moves the policy, in a short run"
    )
    return Table(caption, ["policy", "parameters, at most", "score", "step"], rows)


def _plot(runs: Sequence[Record], random_returns: dict[str, float]) -> Figure:
    comparisons = group(runs, "task", "algorithm")
    sweeps = {key: own for key, own in comparisons.items() if key[1] == "PPO"}
    figure, grid = panels(-(-(len(comparisons) + len(sweeps)) // 3), 3)
    free = iter(grid.flat)
    for draw, chosen in (_against_steps, comparisons), (_against_rotations, sweeps):
        for ((task, algorithm), own), axes in zip(chosen.items(), free, strict=False):
            draw(axes, own)
            axes.axhline(random_returns[task], color="grey", linestyle=":")
            axes.set_title(_title(task, algorithm))
            axes.legend(frameon=False, fontsize="small")
    for axes in free:
        axes.remove()
    figure.supylabel("return in training", fontsize="medium")
    return figure


def _against_rotations(axes: Axes, runs: Sequence[Record]) -> None:
    """Plot the mean return and its 95% interval, for the least `lr_factor` of each count."""
    policies = group(runs, "policy")
    counts = {}
    even = [run for run in policies["KAMA"] if np.ndim(run["n_rotations"]) == 0]
    for count, own in sorted(group(even, "n_rotations").items()):
        _, least = min(group(own, "lr_factor").items())
        counts[count] = estimate([r["return"] for r in least])
    plot_estimates(axes, list(counts), list(counts.values()), label="KAMA")
    mean, margin = estimate([r["return"] for r in policies["dense"]])
    axes.axhline(mean, color="black", label="dense")
    axes.axhspan(mean - margin, mean + margin, color="black", alpha=0.1, linewidth=0)
    log_ticks(axes, list(counts))
    axes.set_xlabel("rotations in a layer")


def _against_steps(axes: Axes, runs: Sequence[Record]) -> None:
    """Plot the mean return and its standard deviation, with only the first of PPO's KAMA runs."""
    others = iter(["C0", "C9"])
    first = {r["policy"]: r["name"] for r in reversed(runs) if r["algorithm"] == "PPO"}
    for name, own in group(runs, "name").items():
        if first and name not in first.values():
            continue
        colour = _COLOURS.get(name) or next(others)
        curves: Any = np.array([r["curve"] for r in own], float)
        steps = (np.arange(curves.shape[1]) + 1) * own[0]["steps"] / curves.shape[1]
        known = ~np.isnan(curves).any(axis=0)  # an episode ended there, for every seed
        mean, spread = curves[:, known].mean(axis=0), curves[:, known].std(axis=0, ddof=1)
        axes.plot(steps[known], mean, color=colour, label=name)
        axes.fill_between(
            steps[known], mean - spread, mean + spread, color=colour, alpha=0.15, linewidth=0
        )
    axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    axes.set_xlabel("steps")
