"""The tables and the plot of the speech study."""

from collections.abc import Sequence

import numpy as np
from matplotlib.figure import Figure

from orthogon.studies._recurrent import COLOURS, COST_HEADINGS, MODELS, costs, count_parameters
from orthogon.studies._report import (
    Report,
    Table,
    add_legend,
    estimate,
    format_estimate,
    format_median,
    format_number,
    group,
    panels,
)
from orthogon.studies._runs import Record
from orthogon.studies._spectra import BINS, Speech
from orthogon.studies._speech_references import linear, rank_bound, repeating

_CHOICES = ("optimizer", "rate", "orthogonal_rate", "inputs", "gain", "init")


def report(speech: Speech, runs: Sequence[Record]) -> Report:
    runs = sorted(runs, key=lambda r: (r["direction"] == "next", MODELS.index(r["model"])))
    finals = [r for r in runs if r["stage"] == "final"]
    smallest = {m: min(r["units"] for r in own) for m, own in group(finals, "model").items()}
    finals.sort(key=lambda r: (r["direction"] == "next", r["units"] > smallest[r["model"]]))
    errors, choices, models = [], [], []
    for (direction, model, units), own in group(finals, "direction", "model", "units").items():
        lengths = format_median([len(r["curve"]) for r in own])
        errors.append([direction, model, units, _mean(own, "test"), lengths])
        if units == smallest[model]:
            choices.append([direction, model, *(own[0].get(key, "–") for key in _CHOICES)])
    for (model, units), own in group(finals, "model", "units").items():
        models.append(
            [model, units, f"{count_parameters(model, units, BINS, BINS):,}", *costs(own)]
        )
    tables = [
        Table(
            "Mean squared error in dB² on test utterances, at the epoch that validation chose",
            ["frame", "model", "units", "error", "epochs"],
            errors,
        ),
        _references(speech, finals, smallest["LSTM"]),
        Table(
            "The settings that validation chose",
            ["frame", "model", "optimiser", "rate", "orthogonal rate", "inputs", "gain", "start"],
            choices,
        ),
        _ablations([r for r in runs if r["stage"] not in ("search", "final")]),
        Table(
            "The models, with one core's time for a step",
            ["model", "units", "parameters", *COST_HEADINGS],
            models,
        ),
    ]
    return Report(tables, _plot([r for r in finals if r["units"] == smallest[r["model"]]]))


def _mean(runs: Sequence[Record], key: str) -> str:
    if diverged := sum(r["validation"] is None for r in runs):
        return f"{diverged} of {len(runs)} diverged"
    return format_estimate(estimate([r[key] for r in runs]))


def _references(speech: Speech, finals: Sequence[Record], units: int) -> Table:
    train, test = (speech.utterances(split, finals[0]["frames"]) for split in ("train", "test"))
    directions = list(group(finals, "direction"))
    errors = {"repeat the input": [repeating(test)] * len(directions)}
    for memory in (1, 2, 4, 8):
        errors[f"linear, memory {memory}"] = [linear(train, test, d, memory) for d in directions]
    errors[f"bound for {units} units"] = [rank_bound(test, d, units) for d in directions]
    rows = [[name, *map(format_number, own)] for name, own in errors.items()]
    return Table("The same error, with no recurrent model", ["reference", *directions], rows)


def _ablations(runs: Sequence[Record]) -> Table:
    models, cells = list(group(runs, "model")), group(runs, "stage", "model")
    rows = [
        [
            stage,
            *(_mean(own, "validation") if (own := cells.get((stage, m))) else "" for m in models),
        ]
        for stage in group(runs, "stage")
    ]
    caption = "Validation error on the previous frame, in short runs with a setting changed"
    return Table(caption, ["change", *models], rows)


def _plot(runs: Sequence[Record]) -> Figure:
    directions = group(runs, "direction")
    figure, grid = panels(1, len(directions))
    figure.set_size_inches(10, 4)
    for (direction, own), axes in zip(directions.items(), grid[0], strict=True):
        for r in own:
            epochs = np.arange(len(r["curve"])) + 1
            axes.plot(epochs, r["curve"], color=COLOURS[r["model"]], linewidth=1, label=r["model"])
        axes.set(title=f"The {direction} frame", xlabel="epochs", ylabel="validation error (dB²)")
        # Limit the axis, since a run that briefly blows up would flatten the other curves.
        if least := [min(r["curve"]) for r in own if r["curve"]]:
            axes.set_ylim(0.9 * min(least), 1.25 * max(least))
    add_legend(figure)
    return figure
