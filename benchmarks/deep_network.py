"""The time that a 20-layer orthogonal network takes to learn Fashion-MNIST, under each map.

    python benchmarks/deep_network.py FOLDER [race | search]

`race` times each map at its rate in RATES. `search` finds those rates, by counting steps.
"""

import math
import statistics
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import torch
from timing import describe_machine, header, row, times
from torch import Tensor, nn
from torch.nn.utils import parametrizations

import orthogon.nn as onn
from orthogon.studies._timing import time_call

WIDTH, DEPTH, BATCH, N_VALIDATION = 256, 20, 128, 2000
ACCURACY, CHECK_EVERY, MAX_STEPS, MAX_SECONDS = 0.75, 5, 300, 30
SEEDS, SEARCH_SEED = (1, 2, 3), 0
GRID = (1e-3, 5e-4, 2e-3)

MAPS: dict[str, Callable[[nn.Module], nn.Module]] = {
    **{
        f'`"{name}"`': partial(onn.orthogonal, map=name)
        for name in ("householder", "exp", "cayley")
    },
    **{
        f"torch `{name}`": partial(parametrizations.orthogonal, orthogonal_map=name)
        for name in ("cayley", "matrix_exp", "householder")
    },
}
RATES = dict(zip(MAPS, (5e-4, 1e-3, 1e-3, 1e-3, 1e-3, 2e-3), strict=True))

Data = tuple[Tensor, Tensor]


def load(folder: Path) -> Data:
    """Project the training images at random, so that only the orthogonal layers learn features."""
    with np.load(folder / "fashion_mnist_12k.npz") as file:
        x, y = torch.tensor(file["x_train"]).float(), torch.tensor(file["y_train"]).long()
    torch.manual_seed(0)
    x = (x - x[N_VALIDATION:].mean(0)) @ nn.init.orthogonal_(torch.empty(x.shape[1], WIDTH))
    return x / x[N_VALIDATION:].std(), y


def network(name: str, seed: int) -> nn.Module:
    """Build the network, which a seed starts at the same weights under every map."""
    torch.manual_seed(seed)
    layers, head = [nn.Linear(WIDTH, WIDTH) for _ in range(DEPTH)], nn.Linear(WIDTH, 10)
    for layer in layers:
        nn.init.orthogonal_(layer.weight)
        nn.init.zeros_(layer.bias)
    return nn.Sequential(*(nn.Sequential(MAPS[name](layer), nn.Tanh()) for layer in layers), head)


def train(
    data: Data, name: str, rate: float, seed: int, max_steps: float, max_seconds: float
) -> tuple[float, float]:
    """Return the steps and their seconds until ACCURACY is met, or infinities past a limit."""
    (x, y), model, rng = data, network(name, seed), np.random.default_rng(seed)
    optimizer = torch.optim.Adam(model.parameters(), rate, fused=True)

    def take_steps() -> None:
        for _ in range(CHECK_EVERY):
            rows = N_VALIDATION + rng.choice(len(x) - N_VALIDATION, BATCH, replace=False)
            optimizer.zero_grad()
            nn.functional.cross_entropy(model(x[rows]), y[rows]).backward()
            optimizer.step()

    steps, seconds = 0, 0.0
    while steps < max_steps and seconds < max_seconds:
        steps, seconds = steps + CHECK_EVERY, seconds + time_call(take_steps)
        with torch.no_grad():
            right = model(x[:N_VALIDATION]).argmax(1) == y[:N_VALIDATION]
        if right.float().mean() >= ACCURACY:
            return steps, seconds
    return math.inf, math.inf


def search(data: Data) -> None:
    """Try GRID, widened while the best rate is on an edge. A run stops once it has lost."""
    header(f"Steps to {ACCURACY:.0%}, on a seed that is not timed", "map", "best rate", "steps")
    for name in MAPS:
        found: dict[float, float] = {}
        waiting = list(GRID)
        while waiting:
            rate, limit = waiting.pop(0), min([MAX_STEPS, *found.values()])
            found[rate] = train(data, name, rate, SEARCH_SEED, limit, math.inf)[0]
            best = min(found, key=found.__getitem__)
            if not waiting:
                waiting = [near for near in (best / 2, best * 2) if near not in found]
        cells = (f"{r:g}: {n if n < math.inf else 'more'}" for r, n in sorted(found.items()))
        row(name, f"{best:g}", ", ".join(cells))


def race(data: Data) -> None:
    runs: dict[str, list[tuple[float, float]]] = {name: [] for name in MAPS}
    for seed in SEEDS:
        for name in MAPS:
            runs[name].append(train(data, name, RATES[name], seed, math.inf, MAX_SECONDS))
    means = {
        name: statistics.mean(s if s < math.inf else MAX_SECONDS for _, s in results)
        for name, results in runs.items()
    }
    header(
        f"Time to {ACCURACY:.0%} validation accuracy, {DEPTH} layers of width {WIDTH}",
        "map",
        "rate",
        "steps, by seed",
        "seconds, by seed",
        'mean time over `"householder"`\'s',
    )
    for name, results in runs.items():
        steps = [f"{n}" if n < math.inf else "–" for n, _ in results]
        seconds = [f"{s:.1f}" if s < math.inf else f"over {MAX_SECONDS}" for _, s in results]
        ratio = "over " * ("–" in steps) + times(means[name] / means['`"householder"`'])
        row(name, f"{RATES[name]:g}", ", ".join(steps), ", ".join(seconds), ratio)


if __name__ == "__main__":
    parts = {"race": race, "search": search}
    if len(sys.argv) < 2 or not set(sys.argv[2:]) <= set(parts):
        sys.exit(__doc__)
    describe_machine(["torch"])
    for part in sys.argv[2:] or ["race"]:
        parts[part](load(Path(sys.argv[1])))
