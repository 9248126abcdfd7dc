"""`OrthogonalLinear`'s maps against a plain layer, torch's maps, geotorch and POGO.

python benchmarks/reflections.py [speed | shapes | drift]
"""

import copy
import math
import sys
from collections.abc import Callable
from importlib.util import find_spec
from typing import Any

import geotorch
import torch
from layers import step
from timing import Call, describe_machine, duration, header, race, row, times
from torch import Tensor, nn
from torch.nn.utils import parametrizations

import orthogon.nn as onn

MAPS = ("householder", "exp", "cayley")


def with_large_generator(layer: Any) -> Any:
    """Set the layer's matrix parameter to a dense skew-symmetric matrix of spectral norm π."""
    (parameter,) = (p for p in layer.parameters() if p.ndim == 2)
    A = torch.randn(parameter.shape).tril(-1)
    A = A - A.T
    parameter.data = A * math.pi / torch.linalg.matrix_norm(A, 2)
    return layer


def peers(d: int, x: Tensor) -> dict[str, Call]:
    calls = {}
    for name in ("matrix_exp", "cayley", "householder"):
        layer = parametrizations.orthogonal(nn.Linear(d, d), orthogonal_map=name)
        calls[f"torch `{name}`"] = step(
            layer if name == "householder" else with_large_generator(layer), x
        )
    geotorch.orthogonal(layer := nn.Linear(d, d))
    calls["geotorch"] = step(with_large_generator(layer), x)
    if find_spec("pogo"):
        import pogo.base

        nn.init.orthogonal_((layer := nn.Linear(d, d)).weight)
        optimizer = pogo.POGO([layer.weight], pogo.base.SGD(), 1e-6, flatten_fn=lambda W: W[None])
        calls["`nn.Linear` and POGO's step"] = step(layer, x, optimizer.step)
    return calls


def speed() -> None:
    sizes = [(d, batch) for batch in (128, 4096) for d in (512, 1024)]
    results = []
    for d, batch in sizes:
        x = torch.randn(batch, d)
        ours = {name: with_large_generator(onn.OrthogonalLinear(d, d, map=name)) for name in MAPS}
        calls = {
            "plain": step(nn.Linear(d, d), x),
            **{f'`"{name}"`': step(layer, x) for name, layer in ours.items()},
            "baked": step(onn.bake(copy.deepcopy(ours["exp"])), x),
        }
        others = peers(d, x)
        results.append(race(calls | others, rounds=5))
    header("Time over `nn.Linear`'s", "layer", *(f"d = {d}, batch {n}" for d, n in sizes))
    row("`nn.Linear`", *(duration(t["plain"]) for t in results))
    for name in list(results[0])[1:]:
        row(name, *(times(t[name] / t["plain"]) for t in results))
    row(
        'speed of `"householder"` over the fastest peer',
        *(times(min(t[name] for name in others) / t['`"householder"`']) for t in results),
    )


def shapes() -> None:
    """Where does the default map lose to the others?"""

    def convolution(name: str) -> nn.Module:
        return onn.orthogonal(nn.Conv2d(64, 128, 3), map=name)

    def linear(n: int, m: int, **settings: Any) -> Callable[[str], nn.Module]:
        return lambda name: onn.OrthogonalLinear(n, m, map=name, **settings)

    cases: dict[str, tuple[Callable[[str], nn.Module], Tensor]] = {
        "16 → 16": (linear(16, 16), torch.randn(128, 16)),
        "128 → 128": (linear(128, 128), torch.randn(128, 128)),
        "1024 → 64": (linear(1024, 64), torch.randn(128, 1024)),
        "64 → 1024": (linear(64, 1024), torch.randn(128, 64)),
        "1024 → 64, batch 4096": (linear(1024, 64), torch.randn(4096, 1024)),
        "256 → 256, complex": (linear(256, 256, dtype=torch.cfloat), torch.randn(128, 256) + 0j),
        "`SVDLinear(1024, 1024, 32)`": (
            lambda name: onn.SVDLinear(1024, 1024, 32, map=name),
            torch.randn(128, 1024),
        ),
        "`Conv2d(64, 128, 3)`, 32 of 8 × 8": (convolution, torch.randn(32, 64, 8, 8)),
    }
    header("Other shapes", "layer", '`"householder"`', *(f'`"{name}"` ÷ it' for name in MAPS[1:]))
    for label, (make, x) in cases.items():
        ours, *others = race({name: step(trained(make(name), x), x) for name in MAPS}).values()
        row(label, duration(ours), *(times(other / ours) for other in others))


def trained(layer: nn.Module, x: Tensor) -> nn.Module:
    """The exponential is cheaper at its start, so take a few steps away from it."""
    optimizer = torch.optim.Adam(layer.parameters(), 1e-3)
    train = step(layer, x, optimizer.step)
    for _ in range(20):
        train()
    return layer


def drift() -> None:
    header("After 10,000 steps of Adam at 0.001, d = 512", "map", "‖WᵀW − I‖, largest entry")
    for name in MAPS:
        torch.manual_seed(0)
        layer = onn.OrthogonalLinear(512, 512, False, map=name)
        target = torch.randn(512, 512) / 512**0.5
        optimizer = torch.optim.Adam(layer.parameters(), 1e-3, fused=True)
        for _ in range(10_000):
            optimizer.zero_grad()
            x = torch.randn(16, 512)
            (layer(x) - x @ target).square().mean().backward()
            optimizer.step()
        W = layer.weight.detach().double()
        row(f'`"{name}"`', f"{(W.T @ W - torch.eye(512)).abs().max():.1e}")


if __name__ == "__main__":
    parts = {"speed": speed, "shapes": shapes, "drift": drift}
    if not set(sys.argv[1:]) <= set(parts):
        sys.exit(__doc__)
    describe_machine(["torch", "geotorch", *["pogo-torch"] * bool(find_spec("pogo"))])
    for part in sys.argv[1:] or parts:
        torch.manual_seed(0)
        parts[part]()
