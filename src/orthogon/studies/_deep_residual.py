"""Full-batch gradient descent on `DeepResidual`, from mZAS and from Xavier initialisation."""

import math

import numpy as np
import torch
from sklearn.preprocessing import maxabs_scale
from torch import nn

from orthogon.nn import DeepResidual
from orthogon.studies._data import Data
from orthogon.studies._report import rounded
from orthogon.studies._runs import Record

# Backtracking replaces tuning: the learning rate grows after a step that lowers the loss, and any
# other step is retried at half the rate. The rate may fall as low as float32 allows.
_GROWTH = 1.1
_LEAST_RATE = 1e-38


def train(
    start: str, data: Data, rows: int, width: int, depth: int, steps: int, seed: int
) -> Record:
    """Train the network, and record the cross-entropy before each step and after the last.

    `losses` is empty if the initial loss overflows.
    """
    assert data.y is not None
    X = torch.tensor(maxabs_scale(data.X[:rows]), dtype=torch.float32)
    y = torch.tensor(data.y[:rows])
    torch.manual_seed(seed)
    model = DeepResidual(X.shape[1], width, int(data.y.max()) + 1, depth)
    weights = list(model.parameters())
    if start == "Xavier":
        for weight in weights:
            nn.init.xavier_normal_(weight)

    scores = model(X)
    loss = nn.functional.cross_entropy(scores, y)
    if not math.isfinite(loss.item()):
        return {"losses": [], "accuracy": None}
    losses = [loss.item()]
    rate = 0.1
    while len(losses) <= steps and rate > _LEAST_RATE:
        gradient = nn.utils.parameters_to_vector(torch.autograd.grad(loss, weights))
        point = nn.utils.parameters_to_vector(weights).detach()
        while rate > _LEAST_RATE:
            nn.utils.vector_to_parameters(point - rate * gradient, weights)
            trial = model(X)
            loss = nn.functional.cross_entropy(trial, y)
            if loss.item() < losses[-1]:
                scores = trial
                rate *= _GROWTH
                losses.append(loss.item())
                break
            rate /= 2
    accuracy = np.mean(scores.argmax(1).numpy() == y.numpy())
    return {"losses": rounded(losses), "accuracy": rounded(100 * accuracy)}
