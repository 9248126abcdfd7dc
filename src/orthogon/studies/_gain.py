"""The gain from orthogonal rows for pointwise kernels, as in part A of the KAMA supplement."""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib.figure import Figure
from numpy.typing import NDArray

from orthogon import GaussianEnsemble, orthogonal_gain, pointwise_kernel
from orthogon.studies._data import Data
from orthogon.studies._report import (
    Estimate,
    Report,
    Table,
    add_legend,
    estimate,
    format_estimate,
    group,
    log_ticks,
    panels,
    plot_estimates,
    quotient,
)
from orthogon.studies._runs import Record


class Case(NamedTuple):
    """An activation, and two points given by their coordinates in a plane."""

    f: Callable[[NDArray[Any]], NDArray[Any]]
    x: tuple[float, float]
    y: tuple[float, float]
    name: str | None = None  # the activation's name in the library, if it has a closed form

    def predicted(self, d: int) -> float:
        x, y = np.pad([self.x, self.y], ((0, 0), (0, d - 2)))
        return orthogonal_gain(x, y, activation=self.name or self.f, n_components=d)


def _sign(z: NDArray[Any]) -> NDArray[Any]:
    return np.where(z >= 0, 1.0, -1.0)


_X, _Y = (1, 0), (1.3 * math.cos(1), 1.3 * math.sin(1))
GAINS = {
    "linear": Case(lambda z: z, _X, _Y, "linear"),
    "ReLU": Case(lambda z: np.maximum(z, 0), _X, _Y, "relu"),
    "sign": Case(_sign, _X, _Y, "sign"),
    "cos": Case(np.cos, _X, _Y, "cos"),
}
# The conditions after equation S21. The first, x = y = 0, leaves no error to compare, and the
# third mirrors the second.
NO_GAINS = {
    "x = 0, sign": Case(_sign, (0, 0), _Y, "sign"),
    "flat kernel": Case(lambda z: np.cos(z) - math.exp(-0.5), _X, (0, 1)),
    "collinear, step": Case(lambda z: (z >= 0) * 1.0, _X, (2, 0), "step"),
}
_CASES = GAINS | NO_GAINS
_NETWORKS = {"haar": "orthogonal", "kac": "Kac"}


def plan(seeds: int, data: Sequence[Data], quick: bool) -> list[Record]:
    return [
        {"d": d, "method": method, "pairs": 128 if quick else 4096, "seeds": seeds}
        for d in ((8, 32) if quick else (4, 8, 16, 32, 64, 128, 256))
        for method in ("iid", *_NETWORKS)
    ]


def run(d: int, method: str, pairs: int, seeds: int) -> Record:
    """Measure d times the mean squared error of an estimate from d rows.

    Each drawn matrix is used for d/2 pairs of points, one in each plane of two coordinates.
    """
    exact = {
        name: pointwise_kernel([case.x], [case.y], activation=case.name or case.f).item()
        for name, case in _CASES.items()
    }
    errors: dict[str, list[float]] = {name: [] for name in _CASES}
    for seed in range(seeds):
        stream = np.random.default_rng(seed)
        draws = (
            GaussianEnsemble(d, d, method=method, random_state=stream).matrix()
            for _ in range(-(-2 * pairs // d))
        )
        planes = np.hstack(list(draws)).reshape(d, -1, 2)
        for name, (f, x, y, _) in _CASES.items():
            estimates = (f(planes @ x) * f(planes @ y)).mean(axis=0)
            errors[name].append(d * np.mean((estimates - exact[name]) ** 2))
    return {"error": {name: estimate(values) for name, values in errors.items()}}


def report(runs: Sequence[Record]) -> Report:
    errors = {d: {r["method"]: r["error"] for r in own} for d, own in group(runs, "d").items()}
    d = max(errors)
    rows = [
        [
            name,
            f"{d * case.predicted(d) / 2:.3f}",
            f"{d * case.predicted(d):.3f}",
            *(format_estimate(_gap(errors[d], method, name)) for method in _NETWORKS),
            format_estimate(quotient(errors[d]["haar"][name], errors[d]["iid"][name])),
        ]
        for name, case in _CASES.items()
    ]
    caption = (
        f"d × (independent rows' mean squared error − the other's), at d = {d} rows and columns, "
        "with 95% intervals. "
        "Ratio: orthogonal rows' error over independent rows'"
    )
    headings = ["case", "as printed", "predicted", *_NETWORKS.values(), "ratio"]
    return Report([Table(caption, headings, rows)], _plot(errors))


def _gap(errors: Record, method: str, case: str) -> Estimate:
    independent, other = errors["iid"][case], errors[method][case]
    return independent[0] - other[0], math.hypot(independent[1], other[1])


def _plot(errors: dict[int, Record]) -> Figure:
    figure, grid = panels(2, 4)
    dims = list(errors)
    for (name, case), axes in zip(_CASES.items(), grid.flat, strict=False):
        predicted = np.array([d * case.predicted(d) for d in dims])
        axes.plot(dims, predicted, "k", label="orthogonal_gain")
        axes.plot(dims, predicted / 2, "k:", label="S18 as printed")
        for shift, (method, label) in zip((0.96, 1.04), _NETWORKS.items(), strict=True):
            gaps = [_gap(errors[d], method, name) for d in dims]
            plot_estimates(axes, shift * np.array(dims), gaps, label=label, linestyle="")
        # Scale the axis to the whole error, so that noise around zero does not look like a gain.
        whole = errors[dims[-1]]["iid"][name][0]
        axes.set(title=name, xlabel="d", ylim=(-0.25 * whole, 1.1 * whole))
        axes.axhline(whole, color="grey", linestyle="--", label="all of independent rows' error")
        log_ticks(axes, dims)
    grid[-1, -1].remove()
    figure.supylabel("d × the gap in mean squared error", fontsize="medium")
    add_legend(figure)
    return figure
