"""Compare zero-asymmetric initialisation (ZAS) with others, for training deep networks."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import EngFormatter

from orthogon.studies import _deep_linear, _deep_residual
from orthogon.studies._data import Data
from orthogon.studies._deep_linear import SOLVED, STARTS
from orthogon.studies._report import (
    Report,
    Table,
    format_median,
    format_number,
    group,
    legend_entries,
    log_ticks,
    panels,
)
from orthogon.studies._runs import Record

_COLOURS = {"ZAS": "C0", "mZAS": "C0", "near identity": "C1", "Xavier": "C2"}


def plan(seeds: int, data: Sequence[Data], quick: bool) -> list[Record]:
    d, steps, seeds = (4, 40, 2) if quick else (25, 5000, seeds)
    linear: list[Record] = [
        {"part": "linear", "target": target, "start": start, "d": d, "depth": L, "steps": steps}
        for target in ("−I", "Gaussian")
        for start in STARTS
        for L in ((2, 6) if quick else (2, 6, 16, 48))
    ]
    proof = {"part": "proof", "target": "−I", "d": d, "depth": 6, "rate": None, "steps": 200}
    small = proof | {"target": "small", "d": 4, "depth": 8, "steps": 200 if quick else 50_000}
    # The residual network uses the widest labelled data set, which is the images if they are given.
    labelled = sorted((own for own in data if own.y is not None), key=lambda own: own.X.shape[1])
    size = {"rows": 100 if quick else 1000, "width": 32, "steps": 5 if quick else 150}
    residual = [
        own.settings | size | {"part": "residual", "start": start, "depth": depth}
        for own in labelled[-1:]
        for depth in ((30, 3) if quick else (1000, 100))  # the longest runs go first
        for start in ("mZAS", "Xavier")
    ]
    seeded = [own | {"seed": seed} for own in (*residual, *linear, small) for seed in range(seeds)]
    return [*seeded, proof | {"seed": 0}, proof | {"seed": 0, "rate": 0.01}]


def run(part: str, **settings: Any) -> Record:
    parts: dict[str, Any] = {
        "linear": _deep_linear.solve,
        "proof": _deep_linear.check_bounds,
        "residual": _deep_residual.train,
    }
    result: Record = parts[part](**settings)
    return result


def report(runs: Sequence[Record]) -> Report:
    parts = group(runs, "part")
    figure, grid = panels(2, 3)
    tables = [_linear(parts["linear"], grid[:, 0]), _proof(parts["proof"], grid[:, 1])]
    if "residual" in parts:
        tables.append(_residual(parts["residual"], grid[:, 2]))
    for axes in grid.flat:
        if axes.lines:
            axes.legend(*legend_entries(axes), fontsize="small")
        else:
            axes.remove()
    return Report(tables, figure)


def _linear(runs: Sequence[Record], column: Iterable[Axes]) -> Table:
    rows, depths, budget = [], list(group(runs, "depth")), runs[0]["steps"]
    for (target, aimed), axes in zip(group(runs, "target").items(), column, strict=True):
        for k, (start, own) in enumerate(group(aimed, "start").items()):
            rows.append([target, start, *map(_outcome, group(own, "depth").values())])
            for r in own:
                place, marker = r["depth"] * 1.12 ** (k - 1), "." if r["loss"] <= SOLVED else "x"
                axes.plot(place, r["taken"], marker, color=_COLOURS[start])
            axes.plot([], ".", color=_COLOURS[start], label=start)
        axes.plot([], "kx", label="not solved")
        axes.set(title=f"Linear, Φ = {target}", xlabel="depth", ylabel="steps", yscale="log")
        log_ticks(axes, depths)
    caption = (
        f"By depth: steps to a loss of {SOLVED:g} at the best rate, as the median and range; or "
        f"how many seeds got there in {budget:,} steps, and the median loss of the rest"
    )
    return Table(caption, ["Φ", "start", *map(str, depths)], rows)


def _outcome(runs: Sequence[Record]) -> str:
    if not (left := [r["loss"] for r in runs if r["loss"] > SOLVED]):
        return format_median([r["taken"] for r in runs])
    return f"{len(runs) - len(left)} of {len(runs)}; {np.median(left):.2g}"


def _proof(runs: Sequence[Record], column: Iterable[Axes]) -> Table:
    rate, invariants = column
    for r in group(runs, "target")["small"]:
        rate.semilogy(r["at"], r["loss"], "C0", linewidth=1, label="R(t) / R(0)")
        rate.semilogy(r["at"], (1 - r["eta"] / 2) ** np.array(r["at"]), "k", label="(1 − η/2)ᵗ")
        invariants.semilogy(r["at"][1:], r["inner"][1:], "C3", linewidth=1, label="largest ‖Dₗ‖")
        invariants.semilogy(r["at"][1:], r["last"][1:], "C4", linewidth=1, label="‖I + last D‖")
    invariants.axhline(1, color="k", label="their bounds")
    rate.set(title="At the theorem's η", xlabel="steps")
    invariants.set(title="Invariants over their bounds", xlabel="steps")
    for axes in (rate, invariants):
        axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    rows = [
        [
            f"{target}, d = {d}, L = {depth}",
            f"{own[0]['eta']:.2g}" + " (theorem)" * (given is None),
            format_number(min(r["least fall"] for r in own)),
            format_number(min(min(r["gradient"]) for r in own)),
            *(f"{max(max(r[key]) for r in own):.2g}" for key in ("inner", "last")),
        ]
        for (target, d, depth, given), own in group(runs, "target", "d", "depth", "rate").items()
    ]
    caption = (
        "The proof's quantities over their bounds, at their worst along any path from ZAS. "
        "The first two should be at least 1, and the others at most 1"
    )
    return Table(caption, ["Φ", "η", "fall in a step", "‖∇_L R‖²", "‖Dₗ‖", "‖I + last D‖"], rows)


def _residual(runs: Sequence[Record], column: Iterable[Axes]) -> Table:
    rows = []
    for (depth, deep), axes in zip(sorted(group(runs, "depth").items()), column, strict=True):
        for start, own in group(deep, "start").items():
            finite = [r for r in own if r["losses"]]
            label = start if finite else f"{start} overflows"
            for r in own:
                axes.semilogy(r["losses"], color=_COLOURS[start], linewidth=1, label=label)
            values = [(r["losses"][0], r["losses"][-1], r["accuracy"]) for r in finite]
            cells = [format_median(column) for column in zip(*values, strict=True)] or ["–"] * 3
            rows.append([f"{depth:,}", start, f"{len(own) - len(finite)} of {len(own)}", *cells])
        axes.set(title=f"DeepResidual, depth {depth:,}", xlabel="steps", ylabel="cross-entropy")
    first = runs[0]
    caption = (
        f"DeepResidual on {first['rows']:,} rows of {first['data']}, in {first['steps']} steps: "
        "the median and range"
    )
    headings = "depth", "start", "overflow", "first loss", "last loss", "training accuracy"
    return Table(caption, headings, rows)
