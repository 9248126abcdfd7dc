"""The modules that the contract tests put through every step. To add one, add a line to MAKERS.

Each takes input of shape (batch, 3, WIDTH). A name starts with the public name that it tests.
"""

import numpy as np
import torch
from torch import nn

import orthogon
import orthogon.nn as onn


class Heads(nn.Module):
    """A module of a user's, whose weight is a batch of matrices."""

    def __init__(self):
        super().__init__()
        self.weight = nn.Parameter(torch.empty(3, 4, WIDTH))
        self.reset_parameters()

    def reset_parameters(self):
        nn.init.normal_(self.weight)

    def forward(self, x):
        return (self.weight * x.unsqueeze(-2)).sum(-1)


def rnn(*sizes, **options):
    return lambda: onn.OrthogonalRNN(WIDTH, *sizes, **options)


WIDTH = 6
MAKERS = {
    "Rotation": lambda: onn.Rotation(orthogon.HadamardChain(WIDTH)),
    "RandomFeatures": lambda: onn.RandomFeatures(
        orthogon.RBFSampler(gamma="scale", n_components=7).fit(np.random.rand(9, WIDTH))
    ),
    "OrthogonalLinear": lambda: onn.OrthogonalLinear(WIDTH, WIDTH),
    "OrthogonalLinear tall": lambda: onn.OrthogonalLinear(WIDTH, 13),
    "OrthogonalLinear wide": lambda: onn.OrthogonalLinear(WIDTH, 4),
    "OrthogonalLinear cayley": lambda: onn.OrthogonalLinear(WIDTH, WIDTH, map="cayley"),
    "OrthogonalLinear narrow cayley": lambda: onn.OrthogonalLinear(WIDTH, 2, map="cayley"),
    "orthogonal Conv1d": lambda: onn.orthogonal(nn.Conv1d(3, 2, 2)),
    "orthogonal batch": lambda: onn.orthogonal(Heads()),
    "SVDLinear": lambda: onn.SVDLinear(WIDTH, 5, 2),
    "GivensLinear": lambda: onn.GivensLinear(WIDTH, 4, 11),
    "GivensLinear widening": lambda: onn.GivensLinear(WIDTH, 9, 20, bias=False),
    "ToeplitzLinear": lambda: onn.ToeplitzLinear(WIDTH, 4),
    "DeepResidual": lambda: onn.DeepResidual(WIDTH, 4, 2, 2),
    "OrthogonalRNN exp": rnn(5, 2),
    "OrthogonalRNN cayley": rnn(5, map="cayley"),
    "OrthogonalRNN givens": rnn(5, map="givens"),
    "OrthogonalRNN riemannian": rnn(5, 2, map="riemannian"),
    "OrthogonalRNN wide givens": rnn(86, map="givens"),
    "OrthogonalRNN tanh both ways": rnn(4, nonlinearity="tanh", bidirectional=True, bias=False),
    "OrthogonalLinear householder": lambda: onn.OrthogonalLinear(WIDTH, WIDTH, map="householder"),
    "SVDLinear householder": lambda: onn.SVDLinear(WIDTH, 7, 5, map="householder"),
    "orthogonal batch householder": lambda: onn.orthogonal(Heads(), map="householder"),
    "OrthogonalRNN householder": rnn(5, map="householder"),
}


def make(name):
    """Make the module and perturb it, since many gradients are zero at its initial values."""
    module = MAKERS[name]()
    for key, parameter in module.named_parameters():
        if not key.endswith("matrix"):
            parameter.data += 0.3 * torch.randn_like(parameter)
    return module


def replaced(name):
    """Make the module of torch's own that this one stands in for."""
    if "RNN" in name:
        return nn.RNN(WIDTH, 5)
    if "Conv1d" in name:
        return nn.Conv1d(3, 2, 2)
    return Heads() if "batch" in name else nn.Linear(WIDTH, 4)


def output(module, x):
    y = module(x)
    return y[0] if isinstance(y, tuple) else y


def gradients(y, module, x):
    return torch.autograd.grad(y.sin().sum(), [x, *module.parameters()])


class Every(nn.Module):
    """All the modules side by side, with torch's own among them, so that a slow step runs once."""

    def __init__(self, make=make):
        super().__init__()
        self.parts = nn.ModuleDict({name.replace(" ", "_"): make(name) for name in MAKERS})
        self.parts["Linear"] = nn.Linear(WIDTH, 4)

    def forward(self, x):
        return {name: output(part, x) for name, part in self.parts.items()}


def total(outputs):
    return sum(y.sin().sum() for y in outputs.values())
