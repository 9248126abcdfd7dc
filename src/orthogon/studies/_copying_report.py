"""The tables and the plot of the copying study."""

from collections.abc import Sequence

import numpy as np

from orthogon.studies._copying import (
    INPUTS,
    OUTPUTS,
    SOLVED,
    SYMBOLS,
    at_best_rates,
    memoryless_loss,
)
from orthogon.studies._recurrent import COLOURS, COST_HEADINGS, MODELS, costs, count_parameters
from orthogon.studies._report import (
    Report,
    Table,
    add_legend,
    estimate,
    format_estimate,
    format_median,
    group,
    panels,
)
from orthogon.studies._runs import Record


def report(runs: Sequence[Record]) -> Report:
    figure, grid = panels(2, 2, sharex="col")
    figure.set_size_inches(10, 6.5)
    (short, tried), (long, searched) = sorted(group(runs, "delay").items())
    # At the long delay, only the runs of a search go on once they have solved the task.
    finals = sorted((r for r in searched if r["stop"]), key=lambda r: MODELS.index(r["model"]))
    chosen = {short: at_best_rates(tried), long: group(finals, "model", "rate", "batch")}
    results, models = [], []
    for (delay, own), (losses, recalls) in zip(chosen.items(), grid.T, strict=True):
        for seeded in own.values():
            first = seeded[0]
            model, label = first["model"], [f"{delay:,}", first["model"], first["batch"]]
            count = count_parameters(model, first["units"], INPUTS, OUTPUTS)
            rates = [f"{first[key]:g}" for key in ("rate", "orthogonal_rate") if key in first]
            models.append([*label, first["units"], f"{count:,}", ", ".join(rates), *costs(seeded)])
            results.append([*label, len(seeded), *_outcome(seeded, delay)])
            slides = delay == long and "decay" not in first
            name = f"{model}, slides' settings" if slides else model
            style = {"color": COLOURS[model], "linewidth": 1, "linestyle": ":" if slides else "-"}
            for r in seeded:
                steps, errors, shares = np.reshape(r["curve"], (-1, 3)).T
                losses.semilogy(steps, errors, label=name, **style)
                recalls.plot(steps, 100 * shares, **style)
        losses.axhline(memoryless_loss(delay), color="k", linestyle="--", label="no memory")
        recalls.axhline(100 / SYMBOLS, color="k", linestyle="--")
        losses.set(title=f"Delay {delay:,}", ylabel="cross-entropy")
        recalls.set(xlabel="steps", ylabel="recall (%)")
    add_legend(figure, 7)
    caption = (
        "On test sequences, as the median and range over seeds: the cross-entropy over that of no "
        "memory, and the recall in percent. Solved: the mean step at which validation first passed "
        "99%, with its 95% interval"
    )
    labels = "delay", "model", "batch"
    tables = [
        Table(caption, [*labels, "seeds", "loss", "recall", "solved"], results),
        Table(
            "The models, with one core's time for a step",
            [*labels, "units", "parameters", "rates", *COST_HEADINGS],
            models,
        ),
    ]
    return Report(tables, figure)


def _outcome(runs: Sequence[Record], delay: int) -> list[str]:
    if diverged := sum(r["validation"] is None for r in runs):
        return [f"{diverged} of {len(runs)} diverged", "–", "–"]
    firsts = [next((at for at, _, recall in r["curve"] if recall > SOLVED), None) for r in runs]
    if len(solved := [at for at in firsts if at]) < len(runs):
        when = f"{len(solved)} of {len(runs)}"
    else:
        when = format_estimate(estimate(solved)) if solved[1:] else f"{solved[0]:,}"
    return [
        format_median([r["test"] / memoryless_loss(delay) for r in runs]),
        format_median([100 * r["recall"] for r in runs]),
        when,
    ]
