"""One run of the speech study."""

import math
from collections.abc import Iterator, Sequence
from copy import deepcopy
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence

from orthogon.nn import OrthogonalLinear
from orthogon.studies._checkpoints import TrainingState
from orthogon.studies._recurrent import Network, Trainer
from orthogon.studies._report import rounded
from orthogon.studies._runs import Record
from orthogon.studies._spectra import BINS, Speech

# Validation has stalled after this many epochs without a gain of this many dB². Training then goes
# back to its best epoch with a third of the rates, and it ends at the last stall.
_PATIENCE = 4
_LEAST_GAIN = 0.02
_STALLS = 4

# The least variance that scaling assumes, in dB², so that a silent bin is not amplified.
_LEAST_VARIANCE = 1.0


def batches(
    clips: Sequence[NDArray[Any]], size: int, direction: str, *seed: int
) -> Iterator[tuple[Tensor, Tensor, Tensor]]:
    """Yield inputs, targets and a mask that excludes padding, batching clips of similar length."""
    stream = np.random.default_rng(seed)
    order = np.argsort([len(clip) * stream.uniform(1, 1.2) for clip in clips])
    for start in stream.permutation(range(0, len(clips), size)):
        chosen = [torch.tensor(clips[i]) for i in order[start : start + size]]
        frames = pad_sequence(chosen)
        lengths = torch.tensor([len(clip) for clip in chosen])
        real = torch.arange(1, len(frames))[:, None] < lengths
        if direction == "next":
            yield frames[:-1], frames[1:], real
        else:
            yield frames[1:], frames[:-1], real


def stalls(errors: Sequence[float]) -> list[int]:
    """Return the counts of epochs after which validation had stalled."""
    found = []
    mark = math.inf
    waited = 0
    for count, error in enumerate(errors, 1):
        waited += 1
        if error < mark - _LEAST_GAIN:
            mark = error
            waited = 0
        if waited == _PATIENCE:
            found.append(count)
            waited = 0
    return found


class Scaling:
    """The maps between dB and a network's units, from the statistics of the training frames.

    "standard" inputs have unit variance in each bin, and "white" ones are also uncorrelated.
    """

    def __init__(self, clips: Sequence[NDArray[Any]], inputs: str, gain: float) -> None:
        frames = torch.tensor(np.concatenate(clips))
        covariance = frames.T.cov().double()
        self.mean = frames.mean(0)
        self._spread = covariance.diag().clamp(min=_LEAST_VARIANCE).sqrt().float()
        if inputs != "white":
            covariance = covariance.diag().diag()
        values, vectors = torch.linalg.eigh(covariance)
        inverse_roots = values.clamp(min=_LEAST_VARIANCE) ** -0.5
        self._matrix = (gain * vectors * inverse_roots @ vectors.T).float()

    def encode(self, x: Tensor) -> Tensor:
        return (x - self.mean).matmul(self._matrix)

    def decode(self, y: Tensor) -> Tensor:
        return torch.addcmul(self.mean, y, self._spread)


class _Rebased(nn.Module):
    """exp(A)·B, in which B is the start and A starts at zero, as in `OrthogonalLinear`."""

    def __init__(self, start: Tensor) -> None:
        super().__init__()
        self.linear = OrthogonalLinear(len(start), len(start), bias=False, map="exp")
        self.linear.weight = start.detach()  # type: ignore[misc]

    def forward(self) -> Any:
        return self.linear.weight


def run(
    checkpoint: Path,
    *,
    data: Speech,
    stage: str,
    model: str,
    units: int,
    direction: str,
    frames: int | None,
    batch: int,
    epochs: int,
    inputs: str,
    gain: float,
    optimizer: str,
    decay: float,
    rate: float,
    seed: int,
    orthogonal_rate: float = 0,
    init: str = "henaff",
    rebased: bool = False,
) -> Record:
    """Train one model, and report mean squared errors in dB².

    Clips are joined into utterances of about `frames`, unless that is None. `decay` is that of the
    optimiser's mean of squared gradients. Only the "final" stage reads the test clips, and its
    `test` is the error at the epoch with the least validation error.
    """
    torch.manual_seed(seed)
    network = Network(model, units, BINS, BINS, init)
    if rebased:
        layer = network.rnn.layers[0]
        layer.recurrent = _Rebased(layer.recurrent_weight)
    # Every model starts near the mean. With random weights in the head, the orthogonal models would
    # lose several epochs, because their states are unbounded.
    nn.init.zeros_(network.head.weight)
    optimizers: dict[str, Any] = {
        "Adam": partial(torch.optim.Adam, betas=(0.9, decay), fused=True),
        "RMSprop": partial(torch.optim.RMSprop, alpha=decay),
    }
    trainer = Trainer(network, optimizers[optimizer], rate, orthogonal_rate)
    best = deepcopy(network)
    state = TrainingState(checkpoint, network, best, *trainer.optimizers)
    train = data.utterances("train", frames) if frames else data["train"]
    scaling = Scaling(train, inputs, gain)
    errors = state.history

    def predict(x: Tensor) -> Tensor:
        return scaling.decode(network(scaling.encode(x)))

    def loss(x: Tensor, y: Tensor, real: Tensor) -> Tensor:
        return nn.functional.mse_loss(predict(x), y, reduction="none").mean(2)[real].mean()

    @torch.no_grad()
    def evaluate(split: str) -> Any:
        clips = data.utterances(split, frames) if frames else data[split]
        squares = [
            (predict(x) - y).square().mean(2)[real]
            for x, y, real in batches(clips, 4 * batch, direction, 0)
        ]
        return rounded(torch.cat(squares).mean().item())

    for epoch in range(len(errors), epochs):
        stalled = stalls(errors)
        if len(stalled) >= _STALLS:
            break
        if epoch in stalled:
            network.load_state_dict(best.state_dict())
            trainer.scale_rates(1 / 3)
        for own in batches(train, batch, direction, seed, epoch):
            trainer.step(loss(*own))
        error = evaluate("validation")
        if not math.isfinite(error):
            return {"curve": errors, "validation": None}
        if error < min(errors, default=math.inf):
            best.load_state_dict(network.state_dict())
        state.append(error)
    result = {"curve": errors, "validation": min(errors)}
    if stage != "final":
        return result
    network.load_state_dict(best.state_dict())
    result["test"] = evaluate("test")
    # Time a step on utterances of the median length.
    middle = sorted(train, key=len)[max(0, len(train) - batch) // 2 :][:batch]
    typical = next(batches(middle, batch, direction, 0))
    return result | trainer.profile(lambda: loss(*typical))
