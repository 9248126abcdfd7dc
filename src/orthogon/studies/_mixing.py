"""The number of Kac steps, or Hadamard rounds, needed to match a uniformly random rotation."""

import math
from collections.abc import Sequence

import numpy as np

from orthogon import Haar, HadamardChain, Kac, MultiRademacher, Transform
from orthogon.studies._data import Data
from orthogon.studies._report import (
    Report,
    Table,
    add_legend,
    estimate,
    format_estimate,
    group,
    panels,
    plot_estimates,
)
from orthogon.studies._runs import Record

# The Gaussian kernel at distance 1, and the variance of cos(w·x) there.
_KERNEL, _VARIANCE = math.exp(-0.5), (1 - math.exp(-1)) ** 2 / 2

_INPUTS = ("one coordinate", "two coordinates", "all equal", "random")
_UNITS = {"Kac": "steps ÷ d·ln d", "HadamardChain": "rounds", "MultiRademacher": "rounds"}


def plan(seeds: int, data: Sequence[Data], quick: bool) -> list[Record]:
    powers = (64,) if quick else (64, 512)
    awkward = () if quick else (129, 511)  # just over and just under a power of two
    steps, rounds = ((1, 4), (1, 3)) if quick else ((0.5, 1, 1.5, 2, 3, 4, 6), (1, 2, 3, 4))
    grids = {
        "Kac": (powers, steps),
        "HadamardChain": (powers + awkward, rounds),
        "MultiRademacher": (powers, rounds),
        "Haar": (powers + awkward, (1,)),
    }
    shared = {"rows": 256 if quick else 8192, "seeds": seeds}
    return [
        shared | {"transform": name, "d": d, "length": length}
        for name, (dims, lengths) in grids.items()
        for d in dims
        for length in lengths
    ]


def _draw(name: str, d: int, length: float, stream: np.random.Generator) -> Transform:
    if name == "Kac":
        return Kac(d, n_steps=round(length * d * math.log(d)), random_state=stream)
    if name == "Haar":
        return Haar(d, random_state=stream)
    kind = HadamardChain if name == "HadamardChain" else MultiRademacher
    return kind(d, n_rounds=int(length), random_state=stream)


def run(transform: str, d: int, length: float, rows: int, seeds: int) -> Record:
    """Measure one block's mean squared kernel error, relative to that of independent directions.

    The rows' lengths are independent, as in the slides, and not stratified as in our samplers.
    """
    axes = np.eye(d)
    dense = np.vstack([np.ones(d), np.random.default_rng(0).standard_normal((31, d))])
    inputs = np.vstack([axes, axes[::2] + np.roll(axes, 1, axis=1)[::2], dense])
    inputs = (inputs / np.linalg.norm(inputs, axis=1, keepdims=True)).astype(np.float32)
    ends = [d, len(inputs) - len(dense), len(inputs) - len(dense) + 1]
    n_draws = -(-rows // d)
    errors, zeros = np.zeros((seeds, len(inputs))), np.zeros(seeds)
    for seed in range(seeds):
        stream = np.random.default_rng(seed)
        for _ in range(n_draws):
            rotated = _draw(transform, d, length, stream).apply(inputs)
            lengths = np.sqrt(stream.chisquare(d, d), dtype=np.float32)
            errors[seed] += (np.cos(rotated * lengths).mean(axis=1) - _KERNEL) ** 2
            zeros[seed] += (rotated[:d] == 0).any(axis=1).mean()
    parts = np.split(errors * d / _VARIANCE / n_draws, ends, axis=1)
    return {
        "error": {name: estimate(p.mean(axis=1)) for name, p in zip(_INPUTS, parts, strict=True)},
        "zeros": estimate(zeros / n_draws),
    }


def _worst(errors: Record) -> str:
    return format_estimate(max(errors[name] for name in _INPUTS[:2]))


def report(runs: Sequence[Record]) -> Report:
    curves = group(runs, "transform", "d")
    floors = {d: curves.pop(("Haar", d))[0]["error"] for d in group(runs, "d")}
    tables = []
    for kinds in (["Kac"], ["HadamardChain", "MultiRademacher"]):
        own = {key: curve for key, curve in curves.items() if key[0] in kinds}
        rows = [
            [name, d, *(_worst(r["error"]) for r in curve), _worst(floors[d])]
            for (name, d), curve in own.items()
        ]
        lengths = [f"{r['length']:g}" for r in next(iter(own.values()))]
        caption = (
            f"By {_UNITS[kinds[0]]}: the error over independent directions', where the points "
            "differ in one coordinate or two, whichever is worse, with its 95% interval"
        )
        tables.append(Table(caption, ["transform", "d", *lengths, "Haar"], rows))
    caption = (
        f"By {_UNITS['Kac']}: how often a column of Kac has an entry of zero, which bounds its "
        "total variation distance from a uniform direction from below"
    )
    rows = [
        [d, *(format_estimate(r["zeros"]) for r in c)]
        for (name, d), c in curves.items()
        if name == "Kac"
    ]
    tables.append(Table(caption, ["d", *tables[0].headings[2:-1]], rows))

    figure, grid = panels(-(-len(curves) // 4), min(4, len(curves)), sharey=True)
    for ((name, d), curve), axes in zip(curves.items(), grid.flat, strict=True):
        for kind in _INPUTS:
            plot_estimates(
                axes, [r["length"] for r in curve], [r["error"][kind] for r in curve], label=kind
            )
        axes.axhline(1, color="black", linestyle="--", label="independent directions")
        axes.axhline(floors[d][_INPUTS[0]][0], color="black", linestyle=":", label="Haar")
        axes.set(title=f"{name}, d = {d}", xlabel=_UNITS[name], yscale="log")
        axes.xaxis.get_major_locator().set_params(integer=True)
    figure.supylabel("kernel error over independent directions'", fontsize="medium")
    add_legend(figure)
    return Report(tables, figure)
