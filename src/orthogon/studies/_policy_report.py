"""The tables and the plot of the policies study."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import EngFormatter

from orthogon.studies._policy_scores import score
from orthogon.studies._report import Report, Table, estimate, format_estimate, group, panels
from orthogon.studies._runs import Record

_SAMPLES = {"iid": "independent", "auto": "orthogonal"}
_COLOURS = {"dense": "black", "independent": "black", "Toeplitz": "C1"}


def report(runs: Sequence[Record]) -> Report:
    random_returns = {r["task"]: r["return"] for r in runs if r["algorithm"] == "random"}
    trained = [
        r | {"name": _name(r), "gain": r["return"] - random_returns[r["task"]]}
        for r in runs
        if r["algorithm"] != "random"
    ]
    comparisons, rows = group(trained, "task", "algorithm"), []
    figure, grid = panels(len(comparisons) // 3, 3)
    for ((task, algorithm), own), axes in zip(comparisons.items(), grid.flat, strict=True):
        title, policies = f"{task.removesuffix('-v5')}, {algorithm}", group(own, "name")
        rows.append((title, "random", "", f"{random_returns[task]:,.0f}"))
        for name, seeded in policies.items():
            returns = format_estimate(estimate([r["return"] for r in seeded]))
            rows.append(("", name, f"{seeded[0]['parameters']:,}", returns))
        _plot(axes, policies)
        axes.axhline(random_returns[task], color="grey", linestyle=":")
        axes.set(title=title, xlabel="steps")
    figure.supylabel("return in training: mean ± standard deviation over seeds", fontsize="medium")
    caption = "The return in the last tenth of training: the mean over seeds, and its 95% interval"
    returns_table = Table(caption, ["task", "policy", "parameters", "return"], rows)
    return Report([returns_table, _scores([r for r in trained if r["algorithm"] == "PPO"])], figure)


def _name(run: Record) -> str:
    if run["algorithm"] == "ES":
        return _SAMPLES[run["method"]]
    return f"{run['policy']} {'/'.join(map(str, np.ravel(run.get('n_rotations', []))))}".strip()


def _scores(runs: Sequence[Record]) -> Table:
    def values(own: Sequence[Record], key: str) -> Any:
        return np.array([[r[key] for r in seeded] for seeded in group(own, "task").values()])

    policies, rows = group(runs, "name"), []
    dense = policies.pop("dense")
    for name, own in policies.items():
        share = (values(own, "parameters") / values(dense, "parameters")).max()
        found = score(values(own, "gain"), values(dense, "gain"))
        rows.append(
            [name, f"{share:.0%}", "{:.2f} ({:.2f}–{:.2f})".format(*found) if found else "–"]
        )
    caption = (
        "Under PPO, over tasks and seeds: the interquartile mean of the return above a random "
        "policy's, as a share of the dense policy's, with its 95% stratified bootstrap interval"
    )
    return Table(caption, ["policy", "parameters, at most", "score"], rows)


def _plot(axes: Axes, policies: dict[str, list[Record]]) -> None:
    others = iter(["C0", "C9", "C2", "C4"])
    for name, own in policies.items():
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
    axes.legend(frameon=False, fontsize="small")
