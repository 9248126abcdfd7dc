"""The copying task of the expRNN slides: repeat ten symbols after a long delay."""

import math
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import cross_entropy, one_hot

from orthogon.studies._checkpoints import TrainingState
from orthogon.studies._recurrent import MODELS, Network, Trainer, choose_units, count_parameters
from orthogon.studies._report import group, rounded
from orthogon.studies._runs import Record
from orthogon.studies._tuning import LADDER, find, replay, validation, walk

# Tokens: 0 is the blank, 1 to 8 are symbols, and the marker is never an output.
SYMBOLS = 8
_LENGTH = 10
_MARKER = SYMBOLS + 1
INPUTS = SYMBOLS + 2
OUTPUTS = SYMBOLS + 1

SOLVED = 0.99
_PAPERS_UNITS = 190
_PAPERS_RATE = 2e-4
_PAPERS_STEPS = 4000
_RATES = (_PAPERS_RATE, 6e-4, 2e-3)

# The rate of the orthogonal parameters over that of the others, where it is not searched. It is a
# tenth in the slides, but EURNN has few angles.
_ORTHOGONAL_RATES = {"expRNN": 0.1, "scoRNN": 0.1, "EURNN": 1, "RGD": 0.1, "LSTM": 0}

# The comparison at the long delay has an eighth of the slides' batch. Gradients shrink quickly at
# first, and RMSprop keeps its steps long only if it soon forgets the early ones.
_LONG = {"batch": 16, "every": 50, "decay": 0.9}
_LONG_RATE = 3e-3
_SEARCH_STEPS = 250
_LONG_STEPS = 1000

# Where the search for the orthogonal rate starts. EURNN's is ten times the others', as above.
_LONG_STARTS = {"expRNN": 3e-5, "scoRNN": 3e-5, "EURNN": 3e-4, "RGD": 3e-5}

# Seeds of three independent streams of sequences.
_TRAINING, _VALIDATION, _TEST = range(3)


def memoryless_loss(delay: int) -> float:
    return _LENGTH * math.log(SYMBOLS) / (delay + 2 * _LENGTH)


def draw_batch(delay: int, batch: int, *seed: int) -> tuple[Tensor, Tensor]:
    """Draw one-hot inputs and their targets. Recall must start at the step of the marker."""
    symbols = np.random.default_rng(seed).integers(1, SYMBOLS + 1, (_LENGTH, batch))
    tokens, targets = torch.zeros(2, delay + 2 * _LENGTH, batch, dtype=torch.long)
    tokens[:_LENGTH] = targets[-_LENGTH:] = torch.tensor(symbols)
    tokens[-_LENGTH] = _MARKER
    return one_hot(tokens, INPUTS).float(), targets


def _settings(model: str, delay: int, steps: int, rate: float, seed: int, quick: bool) -> Record:
    budget = count_parameters("expRNN", 16 if quick else _PAPERS_UNITS, INPUTS, OUTPUTS)
    return {
        "model": model,
        "units": choose_units(model, budget, INPUTS, OUTPUTS),
        "delay": delay,
        "batch": 8 if quick else 128,
        "steps": steps,
        "every": 2 if quick else 25,
        "stop": delay > _short_delay(quick),
        "rate": rate,
        "seed": seed,
    }


def _short_delay(quick: bool) -> int:
    return 10 if quick else 200


def plan(steps: int, quick: bool) -> list[Record]:
    """Plan expRNN with the slides' settings, and each model and rate at the short delay."""
    delay = _short_delay(quick)
    long = _settings("expRNN", 10 * delay, 6 if quick else _PAPERS_STEPS, _PAPERS_RATE, 0, quick)
    steps = 6 if quick else steps
    return [long, *(_settings(m, delay, steps, rate, 0, quick) for m in MODELS for rate in _RATES)]


def follow(runs: Sequence[Record], seeds: int, quick: bool) -> list[Record]:
    """List the runs that the results so far call for, including some that are done."""
    short = [r for r in runs if r["delay"] == _short_delay(quick)]
    return _compare_long(runs, seeds, quick) + [
        _settings(model, r["delay"], r["steps"], r["rate"], seed, quick)
        for model, (r, *_) in at_best_rates(short).items()
        for seed in range(1, seeds)
    ]


def at_best_rates(runs: Sequence[Record]) -> dict[str, list[Record]]:
    """Collect each model's runs at the rate that gave seed 0 the least validation loss."""
    chosen = {}
    for model, own in group(runs, "model").items():
        best = min((r for r in own if r["seed"] == 0), key=validation)
        chosen[model] = [r for r in own if r["rate"] == best["rate"]]
    return chosen


def _compare_long(runs: Sequence[Record], seeds: int, quick: bool) -> list[Record]:
    """Search one rate of each model, train it, and repeat expRNN and its nearest rival."""
    # The loss jumps from one check to the next, so a search goes by the least.
    least = [r | {"validation": min((row[1] for row in r["curve"]), default=None)} for r in runs]
    ladder = (3e-5, 3e-4, _LONG_RATE) if quick else LADDER
    wanted = []
    finals = []
    for model in MODELS:
        steps = 2 if quick else _SEARCH_STEPS
        first = _settings(model, 10 * _short_delay(quick), steps, _LONG_RATE, 0, quick)
        first |= _LONG | {"stop": False}
        if model == "LSTM":
            search = walk(first, "rate", ladder)
        else:
            first["orthogonal_rate"] = _LONG_STARTS[model]
            search = walk(first, "orthogonal_rate", ladder)
        settings, chosen = replay(search, least)
        if chosen:
            final_steps = 6 if quick else _LONG_STEPS
            settings = settings | {"steps": final_steps, "stop": True, "anneal": True}
            finals.append(settings)
        wanted.append(settings)
    found = [find(settings, runs) for settings in finals]
    done = {run["model"]: run for run in found if run}
    if len(done) == len(MODELS):
        ranks = {m: (r["validation"] is None, r["taken"], validation(r)) for m, r in done.items()}
        rival = min(finals[1:], key=lambda own: ranks[own["model"]])
        wanted += [own | {"seed": seed} for seed in range(1, seeds) for own in (finals[0], rival)]
    return wanted


def run(
    checkpoint: Path,
    model: str,
    units: int,
    delay: int,
    batch: int,
    steps: int,
    every: int,
    stop: bool,
    rate: float,
    seed: int,
    decay: float = 0.99,
    orthogonal_rate: float | None = None,
    anneal: bool = False,
) -> Record:
    """Train one model. Each entry of `curve` is a step, with its validation loss and recall.

    With `anneal`, the rates fall linearly over the second half, to damp a small batch's noise.
    """
    torch.manual_seed(seed)
    network = Network(model, units, INPUTS, OUTPUTS, init="henaff")
    if orthogonal_rate is None:
        orthogonal_rate = rate * _ORTHOGONAL_RATES[model]
    trainer = Trainer(network, partial(torch.optim.RMSprop, alpha=decay), rate, orthogonal_rate)
    n_checked = max(2, 128 // batch)
    state = TrainingState(checkpoint, network, *trainer.optimizers)

    def loss(step: int) -> Tensor:
        return _score(network, *draw_batch(delay, batch, _TRAINING, seed, step))[0]

    @torch.no_grad()
    def evaluate(stream: int, n_batches: int) -> list[float]:
        batches = (draw_batch(delay, batch, stream, k) for k in range(n_batches))
        result: list[float] = rounded(np.mean([_score(network, *own) for own in batches], axis=0))
        return result

    taken, _, recall = state.history[-1] if state.history else (0, None, 0)
    while taken < steps and not (stop and recall > SOLVED):
        left = steps - taken
        if anneal and left < steps / 2:
            trainer.scale_rates(left / (left + every))
        for _ in range(min(every, left)):
            trainer.step(loss(taken))
            taken += 1
        error, recall = evaluate(_VALIDATION, n_checked)
        if not math.isfinite(error):
            return {"curve": state.history, "taken": taken, "validation": None}
        state.append([taken, error, recall])
    error, recall = evaluate(_TEST, 4 * n_checked)
    return {
        "curve": state.history,
        "taken": taken,
        "validation": state.history[-1][1],
        "test": error,
        "recall": recall,
    } | trainer.profile(lambda: loss(taken))


def _score(network: Network, x: Tensor, targets: Tensor) -> tuple[Tensor, Tensor]:
    """Return the cross-entropy over all positions, and the accuracy over the last ten."""
    scores = network(x)
    right = scores[-_LENGTH:].argmax(2) == targets[-_LENGTH:]
    return cross_entropy(scores.flatten(0, 1), targets.flatten()), right.float().mean()
