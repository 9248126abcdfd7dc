"""The speech task of the expRNN slides: predict a frame from its neighbours.

The authors' published recipe swaps input and target, which makes the task one of recalling the
previous frame. Whether their table came from it is not known, so both directions are run.
"""

import math
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from orthogon.studies._checkpoints import TrainingState
from orthogon.studies._recurrent import (
    COLOURS,
    COST_HEADINGS,
    MODELS,
    Network,
    Trainer,
    at_best_rates,
    best_rates,
    choose_units,
    costs,
    count_parameters,
)
from orthogon.studies._report import (
    Report,
    Table,
    add_legend,
    format_median,
    group,
    panels,
    rounded,
)
from orthogon.studies._runs import Record
from orthogon.studies._spectra import BINS, Speech

_DIRECTIONS = ("next", "previous")
_RATES = (1e-3, 3e-3, 1e-2)
_SETTINGS = ("data", "sha256", "model", "units", "direction", "batch", "epochs", "rate")


def plan(speech: Speech, parameters: int, epochs: int, quick: bool) -> list[Record]:
    """Plan a run of each model in each direction at each learning rate, on seed 0."""
    shared = speech.settings | {"batch": 32, "epochs": 2 if quick else epochs, "seed": 0}
    units = {m: choose_units(m, 4000 if quick else parameters, BINS, BINS) for m in MODELS}
    return [
        shared | {"direction": direction, "model": model, "units": units[model], "rate": rate}
        for direction in _DIRECTIONS
        for model in MODELS
        for rate in (_RATES[:2] if quick else _RATES)
    ]


def follow(runs: Sequence[Record], seeds: int) -> list[Record]:
    """Plan the runs of the other seeds, at the best learning rate."""
    return [
        {key: best[key] for key in _SETTINGS} | {"seed": seed}
        for best in best_rates(runs, "direction")
        for seed in range(1, seeds)
    ]


def batches(
    clips: Sequence[NDArray[Any]], size: int, direction: str, *seed: int
) -> Iterator[tuple[Tensor, Tensor, Tensor]]:
    """Yield inputs, targets and a mask that excludes padding, batching clips of similar length."""
    stream = np.random.default_rng(seed)
    order = np.argsort([len(clip) * stream.uniform(1, 1.2) for clip in clips])
    for start in stream.permutation(range(0, len(clips), size)):
        chosen = [torch.tensor(clips[i]) for i in order[start : start + size]]
        frames, lengths = pad_sequence(chosen), torch.tensor([len(clip) for clip in chosen])
        real = torch.arange(1, len(frames))[:, None] < lengths
        x, y = (frames[:-1], frames[1:]) if direction == "next" else (frames[1:], frames[:-1])
        yield x, y, real


def run(
    checkpoint: Path,
    data: Speech,
    model: str,
    units: int,
    direction: str,
    batch: int,
    epochs: int,
    rate: float,
    seed: int,
) -> Record:
    """Train one model, and report mean squared errors in dB².

    `test` is the test error at the epoch with the least validation error.
    """
    torch.manual_seed(seed)
    network = Network(model, units, BINS, BINS, init="cayley")
    # Every model starts by predicting the mean. With a random head, the orthogonal models would
    # lose several epochs, because their states are unbounded.
    torch.nn.init.zeros_(network.head.weight)
    trainer = Trainer(network, torch.optim.Adam, rate)
    state = TrainingState(checkpoint, network, *trainer.optimizers)
    # Inputs and outputs are standardised with the statistics of the training frames.
    frames = torch.tensor(np.concatenate(data["train"]))
    mean, scale = frames.mean(0), frames.std(0).clamp(min=1e-3)

    def predict(x: Tensor) -> Any:
        return network((x - mean) / scale) * scale + mean

    def loss(x: Tensor, y: Tensor, real: Tensor) -> Any:
        return (predict(x) - y).square().mean(2)[real].mean()

    @torch.no_grad()
    def evaluate(split: str, guess: Any = predict) -> Any:
        errors = [
            (guess(x) - y).square().mean(2)[real]
            for x, y, real in batches(data[split], batch, direction, 0)
        ]
        return rounded(torch.cat(errors).mean().item())

    while (epoch := len(state.history)) < epochs:
        for own in batches(data["train"], batch, direction, seed, epoch):
            trainer.step(loss(*own))
        if not math.isfinite(sum(errors := [evaluate("validation"), evaluate("test")])):
            break
        state.append(errors)
    validation, test = min(state.history, key=lambda errors: errors[0], default=(None, None))
    result = {
        "curve": [errors[0] for errors in state.history],
        "validation": validation if epoch == epochs else None,
        "test": test,
        "repeating": [evaluate(split, lambda x: x) for split in ("validation", "test")],
    }
    if epoch < epochs:
        return result
    # Time a step on clips of the median length.
    middle = sorted(data["train"], key=len)[max(0, len(data["train"]) - batch) // 2 :][:batch]
    typical = next(batches(middle, batch, direction, 0))
    return result | trainer.profile(lambda: loss(*typical))


def report(runs: Sequence[Record]) -> Report:
    chosen, repeating = at_best_rates(runs, "direction"), runs[0]["repeating"]
    errors = [["repeat the input", *[f"{repeating[1]:.3g}", ""] * len(_DIRECTIONS)]]
    models = []
    for model, own in group(runs, "model").items():
        errors.append([model])
        for direction in _DIRECTIONS:
            seeded = chosen[model, direction]
            finite = all(r["validation"] is not None for r in seeded)
            errors[-1] += [format_median([r["test"] for r in seeded]) if finite else "diverged"]
            errors[-1] += [f"{seeded[0]['rate']:g}"]
        count = count_parameters(model, own[0]["units"], BINS, BINS)
        kept = [r for direction in _DIRECTIONS for r in chosen[model, direction]]
        models.append([model, own[0]["units"], f"{count:,}", *costs(kept)])

    figure, grid = panels(1, 2)
    figure.set_size_inches(10, 4)
    for direction, axes in zip(_DIRECTIONS, grid[0], strict=True):
        for model in MODELS:
            for r in chosen[model, direction]:
                epochs = np.arange(len(r["curve"])) + 1
                axes.plot(epochs, r["curve"], color=COLOURS[model], linewidth=1, label=model)
        axes.axhline(repeating[0], color="k", linestyle="--", label="repeat the input")
        axes.set(title=f"The {direction} frame", xlabel="epochs", ylabel="validation error (dB²)")
        # Limit the axis, since a run that briefly blows up would flatten the other curves.
        errors_seen = [e for model in MODELS for r in chosen[model, direction] for e in r["curve"]]
        if (least := min(errors_seen, default=repeating[0])) < repeating[0]:
            axes.set_ylim(0.9 * least, 1.1 * repeating[0])
    add_legend(figure)
    caption = (
        "Mean squared error in dB² on test clips, at the epoch and rate that validation chose, as "
        "the median and range over seeds"
    )
    headings = "model", "units", "parameters", *COST_HEADINGS
    tables = [
        Table(caption, ["model", "next frame", "rate", "previous frame", "rate"], errors),
        Table("The models, with one core's time for a step", headings, models),
    ]
    return Report(tables, figure)
