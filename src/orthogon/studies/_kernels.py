"""The outputs and the time that random features need for a given error in a Gaussian kernel."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
import sklearn
from matplotlib.figure import Figure
from sklearn.linear_model import RidgeClassifier
from sklearn.metrics.pairwise import rbf_kernel

from orthogon import RBFSampler, get_num_threads
from orthogon.studies._contenders import (
    BASELINE,
    NYSTROEM,
    NYSTROEM_64,
    STYLES,
    methods_for,
    sampler,
)
from orthogon.studies._data import Data
from orthogon.studies._report import (
    Report,
    Table,
    add_legend,
    estimate,
    format_estimate,
    format_number,
    group,
    panels,
    quotient,
    rounded,
)
from orthogon.studies._runs import Record
from orthogon.studies._timing import interleave, time_call

# γ, as a multiple of the median rule's.
_BANDWIDTHS = {"wide": 1, "narrow": 16}

_SIZES = [step << shift for shift in range(5, 13) for step in (2, 3)]
# scikit-learn's error at each of these sizes is a target. The grid goes one size further.
_TARGETS = (512, 2048, 8192)

_TEST_ROWS, _TIMING_ROUNDS = 300, 3
# Nystroem's fit is cubic in its outputs.
_MOST_LANDMARKS = 1024
_NYSTROEMS = NYSTROEM, NYSTROEM_64
_ALPHA = 0.1


def plan(seeds: int, data: Sequence[Data], quick: bool) -> list[Record]:
    runs, rows = [], 200 if quick else 5000
    turns, threads = (1, 1) if quick else (_TIMING_ROUNDS, get_num_threads())
    parts: list[Record] = [
        {"part": "error", "seeds": seeds},
        {"part": "time", "seeds": turns, "threads": threads},
    ]
    for own in data[:1] if quick else data:
        for bandwidth in _BANDWIDTHS:
            shared = own.settings | {"bandwidth": bandwidth, "rows": rows}
            for size in (64, 512) if quick else _SIZES:
                runs += [shared | part | {"size": size} for part in parts]
            if own.y is not None:
                fitted = {"part": "accuracy", "rows": rows if quick else 20_000, "seeds": seeds}
                sizes = (64,) if quick else (256, _MOST_LANDMARKS)
                runs += [shared | fitted | {"size": size} for size in sizes]
    return runs


def run(part: str, data: Data, bandwidth: str, size: int, rows: int, seeds: int) -> Record:
    gamma = _BANDWIDTHS[bandwidth] * RBFSampler(gamma="median").fit(data.X).gamma_
    names = [BASELINE, NYSTROEM, "auto"]
    if part != "accuracy":
        names += [NYSTROEM_64, *methods_for(data.X.shape[1])]
    if size > min(_MOST_LANDMARKS, rows // 2, len(data.X) // 2):
        names = [name for name in names if name not in _NYSTROEMS]
    makers = {name: partial(sampler(name), gamma=gamma, n_components=size) for name in names}
    if part == "accuracy":
        return {"accuracy": {k: _accuracy(make, data, rows, seeds) for k, make in makers.items()}}

    double = data.sample(rows)
    single, n_test = double.astype(np.float32), min(_TEST_ROWS, len(double) // 2)
    inputs = {name: double if name == NYSTROEM_64 else single for name in names}
    if part == "time":
        turns = {name: partial(_time, name, makers[name], inputs[name]) for name in names}
        seconds = interleave(turns, rounds=seeds)
        return {"seconds": {name: rounded(np.median(seconds[name], axis=0)) for name in names}}

    exact = rbf_kernel(double[:n_test], gamma=gamma)
    errors: dict[str, list[Any]] = {name: [] for name in names}
    for seed in range(seeds):
        for name, X in inputs.items():
            # Nystroem is exact on its landmarks, so the test rows are left out of the fit.
            Z = makers[name](random_state=seed).fit(X[n_test:]).transform(X[:n_test])
            errors[name].append(np.mean((Z @ Z.T - exact) ** 2))
    return {"error": {name: estimate(errors[name]) for name in names}}


def _time(name: str, make: Callable[..., Any], X: Any, seed: int) -> tuple[float, float]:
    """Return the seconds to fit and transform, and the seconds of the transform alone."""
    model = make(random_state=seed)
    # The peers skip their check for NaN, while our sampler makes it.
    with sklearn.config_context(assume_finite=name in (BASELINE, *_NYSTROEMS)):
        fit = time_call(partial(model.fit, X))
        transform = time_call(partial(model.transform, X))
    return fit + transform, transform


def _accuracy(make: Callable[..., Any], data: Data, rows: int, seeds: int) -> Any:
    """Estimate the accuracy of ridge on the features, in percent, on the last fifth of the rows."""
    assert data.y is not None
    X, y = data.X[:rows], data.y[:rows]
    n, scores = len(X) * 4 // 5, []
    for seed in range(seeds):
        Z = make(random_state=seed).fit(X[:n]).transform(X)
        scores.append(100 * RidgeClassifier(_ALPHA).fit(Z[:n], y[:n]).score(Z[n:], y[n:]))
    return estimate(scores)


def report(runs: Sequence[Record]) -> Report:
    parts = group(runs, "part")
    measured = [error | timed for error, timed in zip(parts["error"], parts["time"], strict=True)]
    curves = group(measured, "data", "bandwidth")
    tables = [_equal_error(curves)]
    if "accuracy" in parts:
        names = (BASELINE, NYSTROEM, "auto")
        rows = [
            [r["data"], r["bandwidth"], f"{r['size']:,}"]
            + [
                format_estimate(r["accuracy"][name]) if name in r["accuracy"] else "–"
                for name in names
            ]
            for r in parts["accuracy"]
        ]
        caption = "Accuracy of a ridge classifier, in percent, with its 95% interval"
        tables.append(Table(caption, ["data", "kernel", "outputs", *names], rows))
    return Report(tables, _plot(curves))


def _first_to_reach(curve: Sequence[Record], name: str, error: float) -> Record | None:
    """Find the run with the fewest outputs in which a contender's mean error is at most `error`."""
    return next((r for r in curve if name in r["error"] and r["error"][name][0] <= error), None)


def _equal_error(curves: dict[Any, list[Record]]) -> Table:
    rows = []
    for (data, bandwidth), curve in curves.items():
        for peer in (r for r in curve if r["size"] in _TARGETS):
            target, cost = peer["error"][BASELINE], np.array(peer["seconds"][BASELINE])
            row = [data, bandwidth, f"{peer['size']:,}", format_number(1e3 * cost[0])]
            row.append(format_estimate(quotient(target, peer["error"]["auto"])))
            if ours := _first_to_reach(curve, "auto", target[0]):
                speeds = (f"{format_number(ratio)}×" for ratio in cost / ours["seconds"]["auto"])
                row += [f"{ours['size']:,}", *speeds]
            else:
                row += ["–"] * 3
            others = [
                other["seconds"][name][0]
                for name in _NYSTROEMS
                if (other := _first_to_reach(curve, name, target[0]))
            ]
            row.append(f"{format_number(cost[0] / min(others))}×" if others else "–")
            rows.append(row)
    caption = (
        "Matching the error of scikit-learn's sampler. The gain is its error divided by ours at "
        "equal outputs. Each speed-up is its time divided by another's, at the first size that is "
        "as accurate: our fit and transform, our transform alone, and the faster Nystroem's fit "
        "and transform. A dash means that no size was as accurate"
    )
    headings = "data", "kernel", "sklearn outputs", "sklearn ms", "gain", "our outputs", "speed-up"
    return Table(caption, [*headings, "transform speed-up", "Nystroem speed-up"], rows)


def _plot(curves: dict[Any, list[Record]]) -> Figure:
    figure, grid = panels(len(curves) // 2, 4)
    for (key, curve), (by_size, by_time) in zip(curves.items(), grid.reshape(-1, 2), strict=True):
        by_time.sharey(by_size)
        for name, style in STYLES.items():
            if own := [r for r in curve if name in r["error"]]:
                errors, look = [r["error"][name][0] for r in own], style | {"markersize": 4}
                by_size.loglog([r["size"] for r in own], errors, label=name, **look)
                by_time.loglog([1e3 * r["seconds"][name][0] for r in own], errors, **look)
        by_size.set(title=", ".join(key), xlabel="outputs", ylabel="mean squared error")
        by_time.set(title=", ".join(key), xlabel="ms to fit and transform")
    add_legend(figure)
    return figure
