"""Check the bound on Givens coordinate descent in part B of the KAMA supplement.

If F″ ≤ B along every rotation, each step improves F by at least ‖∇F‖² / (2d(d − 1)B).
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.stats import special_ortho_group

from orthogon import givens_descent
from orthogon.studies._data import Data
from orthogon.studies._report import (
    Report,
    Table,
    add_legend,
    format_median,
    group,
    panels,
    rounded,
)
from orthogon.studies._runs import Record

_WIDEST = 64
_POINTS = 60

# Steps whose bound is below this are not checked, since rounding in the objective hides the gain.
_LEAST_GAIN = 1e-11


class Problem(NamedTuple):
    objective: Callable[[NDArray[Any]], Any]
    gradient: Callable[[NDArray[Any]], NDArray[Any]]
    least: float
    curvature: float  # B


def nearest(Q: NDArray[Any]) -> Problem:
    """½‖M − Q‖², which along a rotation is a sinusoid of amplitude at most 2."""
    return Problem(lambda M: len(Q) - np.vdot(Q, M), lambda M: -Q, 0, 2)


def principal(C: NDArray[Any]) -> Problem:
    """−Σ nᵢ·(MᵀCM)ᵢᵢ for n falling from 1 to 0, which is least at the sorted eigenvectors.

    Along a rotation it is a sinusoid in 2θ, of amplitude at most half the range of the eigenvalues.
    """
    n = np.linspace(1, 0, len(C))
    values = np.linalg.eigvalsh(C)[::-1]
    return Problem(
        lambda M: -np.vdot(C @ M, M * n),
        lambda M: -2 * C @ M * n,
        float(-n @ values),
        2 * np.ptp(values),
    )


def plan(seeds: int, data: Sequence[Data], quick: bool) -> list[Record]:
    problems: list[Record] = [{"d": d} for d in ((2, 6) if quick else (2, 8, 32))]
    problems += [own.settings | {"d": own.X.shape[1]} for own in data if own.X.shape[1] <= _WIDEST]
    return [
        own | {"steps": 30 if quick else 2 * own["d"] * (own["d"] - 1), "seed": seed}
        for own in problems
        for seed in range(seeds)
    ]


def run(d: int, steps: int, seed: int, data: Data | None = None) -> Record:
    start, target = special_ortho_group.rvs(d, 2, random_state=seed)
    if data is None:
        problem = nearest(target)
    else:
        C = np.cov(data.X.T)
        problem = principal(C / C.trace())
    bounds = []

    def gradient(M: NDArray[Any]) -> NDArray[Any]:
        """Return the gradient, and record the bound for the step that follows this call."""
        G = problem.gradient(M)
        S = M.T @ G
        bounds.append(np.sum((S - S.T) ** 2) / (2 * d * (d - 1) * problem.curvature))
        return G

    history = givens_descent(problem.objective, start, gradient=gradient, max_steps=steps).history
    # If the search stops early, its last step has no gain, and is still checked against the bound.
    history = np.pad(history, (0, steps + 1 - len(history)), "edge")
    gained = -np.diff(history)
    bound = np.pad(bounds, (0, steps - len(bounds)))
    checked = bound > _LEAST_GAIN
    possible = history[0] - problem.least
    shown = np.unique(np.geomspace(1, steps, _POINTS).round().astype(int))
    return {
        "checked": int(checked.sum()),
        "least ratio": rounded((gained[checked] / bound[checked]).min()),
        "total ratio": rounded(gained.sum() / bound.sum()),
        "left": rounded(max(0, history[-1] - problem.least) / possible),
        "at": shown.tolist(),
        "gained": rounded(gained.cumsum()[shown - 1] / possible),
        "bound": rounded(bound.cumsum()[shown - 1] / possible),
    }


def report(runs: Sequence[Record]) -> Report:
    named = [
        r | {"name": f"PCA of {r['data']}" if "data" in r else "nearest rotation"} for r in runs
    ]
    problems = group(named, "name", "d")
    rows = [
        [
            name,
            d,
            f"{sum(r['checked'] for r in own):,}",
            f"{min(r['least ratio'] for r in own):.2f}",
            format_median([r["total ratio"] for r in own]),
            f"{np.median([r['left'] for r in own]):.1g}",
        ]
        for (name, d), own in problems.items()
    ]
    caption = (
        "Gain over the bound: the least in any step of any seed, and over a whole run, as the "
        "median and range. Left: the median share of the possible gain that is left at the end"
    )
    headings = "objective", "d", "steps checked", "in a step", "in a run", "left"

    figure, grid = panels(-(-len(problems) // 3), 3, sharey=True)
    for ((name, d), own), axes in zip(problems.items(), grid.flat, strict=False):
        for key, colour, label in (("gained", "C0", "gained"), ("bound", "C1", "the bound")):
            for r in own:
                axes.loglog(r["at"], r[key], color=colour, alpha=0.6, linewidth=1, label=label)
        axes.set(title=f"{name}, d = {d}", xlabel="steps")
        axes.tick_params(which="minor", labelbottom=False)
    for axes in grid.flat[len(problems) :]:
        axes.remove()
    figure.supylabel("share of the possible gain, for each seed", fontsize="medium")
    add_legend(figure)
    return Report([Table(caption, headings, rows)], figure)
