"""The Givens and recurrent layers and the operators against their peers, forward and backward."""

import copy
from collections.abc import Callable
from typing import Any

import torch
from timing import Call, describe_machine, duration, header, race, row, times
from torch import Tensor, nn

import orthogon
import orthogon.nn as onn

BATCH = 128


def step(module: nn.Module, x: Tensor, after: Callable[[], Any] = lambda: None) -> Call:
    """Make a call that runs the module forward, then backward to its input and its parameters."""

    def output() -> Any:
        y = module(x)
        return y[0] if isinstance(y, tuple) else y

    x, gradient = (
        x.clone().requires_grad_(),
        torch.randn_like(output(), memory_format=torch.contiguous_format),
    )
    leaves = [x, *module.parameters()]

    def call() -> None:
        for leaf in leaves:
            leaf.grad = None
        output().backward(gradient)
        after()

    return call


def bare_products(x: Tensor, size: int) -> Call:
    """Make a call that does only a recurrent layer's matrix products, on preallocated states."""
    W, T = torch.eye(size), torch.randn(x.shape[2], size)
    states, gradients = torch.randn(2, *x.shape[:2], size)
    flat, rows = states.flatten(0, 1), x.flatten(0, 1)
    steps = list(zip(states, gradients, strict=True))

    def call() -> object:
        torch.mm(rows, T, out=flat)
        for state, gradient in steps:
            torch.mm(state, W, out=gradient)
        for state, gradient in steps:
            torch.mm(gradient, W, out=state)
        return flat.T @ gradients.flatten(0, 1), flat.T @ rows, flat @ T.T

    return call


def recurrent() -> None:
    x = torch.randn(1020, BATCH, 10)
    maps = ("exp", "cayley", "householder", "givens", "riemannian")
    calls = {name: step(onn.OrthogonalRNN(10, 190, map=name), x) for name in maps}
    # With its default initialisation, nn.RNN's gradients would decay to slow subnormal numbers.
    nn.init.orthogonal_((peer := nn.RNN(10, 190, nonlinearity="relu")).weight_hh_l0)  # type: ignore[arg-type]
    t = race({**calls, "peer": step(peer, x), "bare": bare_products(x, 190)})
    header(
        "`OrthogonalRNN`, 190 units, 1,020 steps",
        "map",
        "time",
        "speed over `nn.RNN`",
        "time over the bare products",
    )
    for name in maps:
        row(
            f'`"{name}"`', duration(t[name]), times(t["peer"] / t[name]), times(t[name] / t["bare"])
        )


class PlainGivens(nn.Module):
    """The same layer in plain torch, a whole layer of disjoint rotations at a time."""

    def __init__(self, layer: onn.GivensLinear) -> None:
        super().__init__()
        self.layer, d = copy.deepcopy(layer), layer.in_features
        busy = [0] * d
        # For each layer and coordinate: its partner, its angle, and the sign of that angle.
        rounds: list[list[tuple[int, int, int]]] = []
        for k, (i, j) in enumerate(layer.pairs.tolist()):
            if (depth := max(busy[i], busy[j])) == len(rounds):
                rounds.append([(c, 0, 0) for c in range(d)])
            rounds[depth][i], rounds[depth][j] = (j, k, -1), (i, k, 1)
            busy[i] = busy[j] = depth + 1
        self.partners, self.places, self.signs = torch.tensor(rounds).unbind(2)

    def forward(self, x: Tensor) -> Tensor:
        angles = (self.layer.angles[self.places] * self.signs)[..., None]
        x = x.T.contiguous()
        for partners, cos, sin in zip(self.partners, angles.cos(), angles.sin(), strict=True):
            x = torch.addcmul(x * cos, x.index_select(0, partners), sin)
        return x.T * self.layer.scale + self.layer.bias  # type: ignore[operator]


class OneByOne(PlainGivens):
    """The same layer in plain torch, a rotation at a time."""

    def forward(self, x: Tensor) -> Tensor:
        columns, angles = list(x.T.contiguous()), self.layer.angles
        for (i, j), cos, sin in zip(
            self.layer.pairs.tolist(), angles.cos(), angles.sin(), strict=True
        ):
            a, b = columns[i], columns[j]
            columns[i], columns[j] = a * cos - b * sin, a * sin + b * cos
        return torch.stack(columns, 1) * self.layer.scale + self.layer.bias  # type: ignore[operator]


def givens() -> None:
    header(
        "Speed of `GivensLinear`",
        "width",
        "rotations",
        "time",
        "over `nn.Linear`",
        "over plain torch, by layers",
        "by rotations",
    )
    for d, count in ((64, 200), (512, 512 * 9), (4096, 4096 * 12)):
        x, layer = torch.randn(BATCH, d), onn.GivensLinear(d, d, count)
        modules = {"dense": nn.Linear(d, d), "layers": PlainGivens(layer)}
        if count < 1000:
            modules["rotations"] = OneByOne(layer)
        for module in list(modules.values())[1:]:
            torch.testing.assert_close(module(x), layer(x))
        t = race({name: step(module, x) for name, module in {"ours": layer, **modules}.items()}, 15)
        cells = [times(t[name] / t["ours"]) for name in modules]
        row(f"{d:,}", f"{count:,}", duration(t["ours"]), *[*cells, "not run"][:3])


class Wrapped(nn.Module):
    def __init__(self, function: Callable[[Tensor], Any]) -> None:
        super().__init__()
        self.forward = function


def operators() -> None:
    import ot

    header("Operators", "operator", "time", "speed over", "peer")
    x, y = torch.randn(2, BATCH, 1024)
    chain = orthogon.HadamardChain(1024)
    sampler = orthogon.RBFSampler(gamma=1e-3, n_components=4096).fit(x)
    M = torch.tensor(chain.matrix()).float()
    W = torch.tensor(sampler.random_weights_[:, :2048]).float().contiguous()
    cases: dict[str, tuple[nn.Module, str, Callable[[Tensor], Any]]] = {
        "`fwht`": (Wrapped(onn.fwht), "a dense product", lambda x: x @ M),
        "`Rotation`": (onn.Rotation(chain), "a dense product", lambda x: x @ M),
        "`RandomFeatures`, 4,096 outputs": (
            onn.RandomFeatures(sampler),
            "a dense product, cos and sin",
            lambda x: torch.cat([(a := x @ W).cos(), a.sin()], 1),
        ),
        "`sliced_wasserstein_loss`": (
            Wrapped(lambda x: onn.sliced_wasserstein_loss(x, y)),
            "POT on tensors",
            lambda x: ot.sliced_wasserstein_distance(x, y, n_projections=256),
        ),
        "`mmd_loss`, γ given": (
            Wrapped(lambda x: onn.mmd_loss(x, y, gamma=1e-3)),
            "its own exact mode",
            lambda x: onn.mmd_loss(x, y, gamma=1e-3, n_components=None),
        ),
    }
    for name, (module, label, peer) in cases.items():
        t = race({"ours": step(module, x), "peer": step(Wrapped(peer), x)})
        row(name, duration(t["ours"]), times(t["peer"] / t["ours"]), label)


if __name__ == "__main__":
    describe_machine(["torch", "pot"])
    for part in (operators, givens, recurrent):
        torch.manual_seed(0)
        part()
