"""The five models of the expRNN slides, with equal parameter counts and equal tuning."""

import math
import time
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from orthogon.nn import OrthogonalRNN, RiemannianSGD, param_groups
from orthogon.studies._report import rounded
from orthogon.studies._runs import Record
from orthogon.studies._timing import median_time

_MAPS = {"expRNN": "exp", "scoRNN": "cayley", "EURNN": "givens", "RGD": "riemannian"}
MODELS = (*_MAPS, "LSTM")
COLOURS = {name: f"C{i}" for i, name in enumerate(MODELS)}


def count_parameters(model: str, units: int, inputs: int, outputs: int) -> int:
    """Count the parameters as the slides do: an orthogonal matrix by its degrees of freedom."""
    head = (units + 1) * outputs
    if model == "LSTM":
        return 4 * units * (inputs + units + 2) + head
    recurrent = units // 2 * (units - 1).bit_length() if model == "EURNN" else math.comb(units, 2)
    return recurrent + units * (inputs + 1) + head


def choose_units(model: str, parameters: int, inputs: int, outputs: int) -> int:
    widths = range(2, 3 + parameters // inputs)
    return min(widths, key=lambda n: abs(count_parameters(model, n, inputs, outputs) - parameters))


class Network(nn.Module):
    """A recurrent layer and a linear head. Time is the first axis."""

    def __init__(self, model: str, units: int, inputs: int, outputs: int, init: str) -> None:
        super().__init__()
        self.model = model
        self.rnn: Any = (
            nn.LSTM(inputs, units)
            if model == "LSTM"
            else OrthogonalRNN(inputs, units, map=_MAPS[model], init=init)
        )
        self.head = nn.Linear(units, outputs)

    def forward(self, x: Tensor) -> Any:
        return self.head(self.rnn(x)[0])


class Trainer:
    """The optimisers of a network. RGD's gradient is normalised, so that rates are comparable."""

    def __init__(
        self, network: Network, optimizer: Callable[..., Any], rate: float, orthogonal_rate: float
    ) -> None:
        self.network, is_rgd = network, network.model == "RGD"
        groups = param_groups(network, rate, orthogonal_rate)
        self.riemannian = RiemannianSGD([groups.pop()], orthogonal_rate) if is_rgd else None
        self.optimizers = [optimizer(groups), *filter(None, [self.riemannian])]

    def scale_rates(self, factor: float) -> None:
        for optimizer in self.optimizers:
            for own in optimizer.param_groups:
                own["lr"] *= factor

    def step(self, loss: Tensor) -> None:
        """Take an optimiser step, or skip it if the loss is not finite."""
        if math.isfinite(loss.item()):
            self.network.zero_grad()
            loss.backward()
            if self.riemannian:
                gradient = self.riemannian.param_groups[0]["params"][0].grad
                gradient.div_(gradient.square().mean().sqrt()).nan_to_num_(0, 0, 0)
            for optimizer in self.optimizers:
                optimizer.step()

    def profile(self, loss: Callable[[], Tensor]) -> Record:
        """Measure ‖WᵀW − I‖, the time of a step, and the share of it spent on the orthogonal map.

        This takes further optimiser steps, so call it after all evaluation.
        """
        step = _processor_seconds(lambda: self.step(loss()))
        if self.network.model == "LSTM":
            return {"step seconds": rounded(step), "drift": None, "share": None}
        layer = self.network.rnn.layers[0]
        W = layer.recurrent_weight.detach().double()
        drift = torch.linalg.matrix_norm(W.T @ W - torch.eye(len(W))).item()
        if self.network.model == "EURNN":  # it rotates the states, and builds no matrix
            share = 0.0
        elif self.riemannian:
            check = _processor_seconds(lambda: layer.recurrent_weight)
            share = (check + _processor_seconds(self.riemannian.step)) / step
        else:
            share = _processor_seconds(lambda: layer.recurrent_weight.backward(W.float())) / step
        return {"step seconds": rounded(step), "drift": rounded(drift), "share": rounded(share)}


def _processor_seconds(call: Callable[[], object]) -> float:
    return median_time(call, min_calls=5, clock=time.process_time)


def costs(runs: Sequence[Record]) -> list[str]:
    """Format the table cells for `COST_HEADINGS`."""
    if not (done := [r for r in runs if r["validation"] is not None]):
        return ["–"] * 3
    step = f"{1e3 * np.median([r['step seconds'] for r in done]):,.0f} ms"
    if done[0]["drift"] is None:
        return [step, "–", "–"]
    share = np.median([r["share"] for r in done])
    return [step, f"{share:.1%}" if share else "none", f"{max(r['drift'] for r in done):.1g}"]


COST_HEADINGS = ("step", "map's share", "‖WᵀW − I‖")
