"""Test whether a network learns a parity from d samples, where kernels need most of the cube."""

import warnings
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import NDArray
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.neural_network import MLPRegressor

from orthogon import RBFSampler, fwht, pointwise_kernel
from orthogon.studies._data import Data
from orthogon.studies._report import (
    Report,
    Table,
    estimate,
    format_estimate,
    group,
    panels,
    plot_estimates,
)
from orthogon.studies._runs import Record

Array: TypeAlias = NDArray[Any]
Model: TypeAlias = Callable[[Array], Array]

# The lecture notes count a parity as learnt if the error is at most this.
_LEARNT = 1 / 9
_TEST_ROWS = 2000


def _features_kernel(X: Array, seed: int) -> Any:
    Z = RBFSampler(gamma=0.25, n_components=2 * len(X), random_state=seed).fit_transform(X)
    return Z @ Z.T


_KERNELS: dict[str, Callable[[Array, int], Any]] = {
    "wide Gaussian": lambda X, seed: rbf_kernel(X, gamma=1 / X.shape[1]),
    "narrow Gaussian": lambda X, seed: rbf_kernel(X, gamma=1),
    # Without the constant column, this kernel could not represent an odd parity of three or more
    # coordinates.
    "ReLU": lambda X, seed: pointwise_kernel(np.c_[X, np.ones(len(X))], activation="relu"),
    "RBFSampler": _features_kernel,
}


def _procedure(X: Array, y: Array, steps: int, seed: int) -> Model:
    return lambda Z: Z[:, y < 0].prod(axis=1)


def product_gradient(w: Array, X: Array, y: Array) -> Any:
    """Return the gradient of ½·Σ (f(x) − y)², for f(x) = Π (1 − wᵢ + wᵢ·xᵢ).

    It uses prefix and suffix products rather than division, because a factor may be zero.
    """
    factors = np.pad(1 + w * (X - 1), ((0, 0), (1, 1)), constant_values=1)
    before = factors.cumprod(axis=1)
    after = factors[:, ::-1].cumprod(axis=1)[:, ::-1]
    return (before[:, -1] - y) @ (before[:, :-2] * after[:, 2:] * (X - 1))


def _product_unit(X: Array, y: Array, steps: int, seed: int) -> Model:
    w: Any = np.random.default_rng([seed, 1]).uniform(0, 1, X.shape[1])
    for _ in range(steps):
        w = np.clip(w - 0.1 * len(w) / len(X) * product_gradient(w, X, y), 0, 1)
    return lambda Z: (1 + w * (Z - 1)).prod(axis=1)


def _mlp(X: Array, y: Array, steps: int, seed: int) -> Model:
    network = MLPRegressor(
        hidden_layer_sizes=[128],
        batch_size=len(X),
        learning_rate_init=0.01,
        max_iter=steps,
        random_state=seed,
    )
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        predict: Model = network.fit(X, y).predict
    return predict


def _kernel(X: Array, y: Array, steps: int, seed: int) -> Model:
    weights = np.linalg.lstsq(rbf_kernel(X), y)[0]
    return lambda Z: rbf_kernel(Z, X) @ weights


_LEARNERS = {
    "the procedure": _procedure,
    "product unit": _product_unit,
    "MLP": _mlp,
    "Gaussian kernel": _kernel,
}


def plan(seeds: int, data: Sequence[Data], quick: bool) -> list[Record]:
    cube = {"part": "bound", "d": 6 if quick else 10, "seeds": seeds}
    # k = 0 means the d chosen queries, which "the procedure" needs; otherwise k·d random samples.
    samples = [("the procedure", 0)] + [
        (name, k) for name in list(_LEARNERS)[1:] for k in (0, 1, 20)
    ]
    shared = {"part": "recovery", "steps": 50 if quick else 1000, "seeds": seeds}
    return [cube | {"kernel": name} for name in _KERNELS] + [
        shared | {"d": d, "learner": name, "random": multiple}
        for name, multiple in samples
        for d in ((10,) if quick else (10, 20, 40))
    ]


def run(part: str, **settings: Any) -> Record:
    return _bound(**settings) if part == "bound" else _recovery(**settings)


def _bound(kernel: str, d: int, seeds: int) -> Record:
    """Interpolate every parity at once on n different points, and test on the whole cube."""
    N = 2**d
    X = 1.0 - 2 * (np.arange(N)[:, None] >> np.arange(d) & 1)
    parities = fwht(np.eye(N), norm="backward")  # row x, column S: Π of xᵢ over S
    sizes = sorted({*range(N // 8, N, N // 8), N - N // 16, N - N // 64, N - 1})
    errors = []
    for seed in range(seeds):
        K = _KERNELS[kernel](X, seed)
        order = np.random.default_rng(seed).permutation(N)
        fits = (
            K[:, s] @ np.linalg.solve(K[np.ix_(s, s)], parities[s])
            for s in (order[:n] for n in sizes)
        )
        errors.append([np.mean((fit - parities) ** 2, axis=0) for fit in fits])
    return {
        "sizes": sizes,
        "mean": [estimate(own) for own in np.mean(errors, axis=2).T],
        "worst": [estimate(own) for own in np.max(errors, axis=2).T],
    }


def _recovery(learner: str, d: int, random: int, steps: int, seeds: int) -> Record:
    """Learn one random parity per seed, from the chosen queries or `random`·d uniform samples."""
    errors = []
    for seed in range(seeds):
        stream = np.random.default_rng([seed, 0])
        subset = stream.random(d) < 0.5
        test = stream.choice([-1.0, 1], (_TEST_ROWS, d))
        X = stream.choice([-1.0, 1], (random * d, d)) if random else 1 - 2 * np.eye(d)
        model = _LEARNERS[learner](X, X[:, subset].prod(axis=1), steps, seed)
        errors.append(np.mean((model(test) - test[:, subset].prod(axis=1)) ** 2))
    return {"error": estimate(errors), "learnt": int(np.sum(np.array(errors) <= _LEARNT))}


def report(runs: Sequence[Record]) -> Report:
    parts = group(runs, "part")
    figure, grid = panels(1, 3)
    figure.set_size_inches(12, 4)
    tables = [
        _bound_table(parts["bound"], *grid[0, :2]),
        _recovery_table(parts["recovery"], grid[0, 2]),
    ]
    return Report(tables, figure)


def _bound_table(runs: Sequence[Record], mean: Axes, worst: Axes) -> Table:
    d = runs[0]["d"]
    sizes = runs[0]["sizes"]
    floor = 1 - np.array(sizes) / 2**d
    half = sizes.index(2 ** (d - 1))
    for key, axes in (("mean", mean), ("worst", worst)):
        for r in runs:
            plot_estimates(axes, sizes, r[key], label=r["kernel"])
        axes.plot(sizes, floor, "k--", label="1 − n/2ᵈ", zorder=3)
        title = f"The {key} over all parities, d = {d}"
        axes.set(title=title, xlabel="samples", ylabel="mean squared error", yscale="log")
    worst.axhline(_LEARNT, color="grey", linestyle=":")
    worst.axvline(2**d / 2, color="grey", linestyle=":", label="1/9, 2ᵈ/2 and ¾·2ᵈ")
    worst.axvline(2**d * 3 / 4, color="grey", linestyle=":")
    worst.legend(fontsize="small")
    rows = []
    for r in runs:
        over_bound = (np.array(r["mean"])[:, 0] / floor).min()
        enough = [n for n, (error, _) in zip(sizes, r["worst"], strict=True) if error <= _LEARNT]
        needed = f"{enough[0]:,}" if enough else "–"
        rows.append([r["kernel"], format_estimate(r["mean"][half]), f"{over_bound:.3f}", needed])
    caption = (
        f"At d = {d}: the error averaged over all parities, from half the cube, with its 95% "
        "interval; its least ratio to 1 − n/2^d; and the first n tried at which the worst parity "
        "is within 1/9"
    )
    return Table(caption, ["kernel", "on half", "over the bound", "samples needed"], rows)


def _recovery_table(runs: Sequence[Record], axes: Axes) -> Table:
    names = {0: "d chosen", 1: "d random", 20: "20·d random"}
    cases = group(runs, "learner", "random")
    dims = list(group(runs, "d"))
    rows = [
        [learner, names[random], *(f"{r['learnt']} ({format_estimate(r['error'])})" for r in own)]
        for (learner, random), own in cases.items()
    ]
    for k, d in enumerate(dims):
        means, margins = np.transpose([own[k]["error"] for own in cases.values()])
        places = np.arange(len(rows)) + 0.22 * (k - (len(dims) - 1) / 2)
        axes.errorbar(means, places, xerr=margins, fmt=".", color=f"C{k + 4}", label=f"d = {d}")
    axes.axvline(_LEARNT, color="grey", linestyle=":")
    axes.set_yticks(range(len(rows)), [", ".join(row[:2]) for row in rows], fontsize="small")
    axes.set(title="Learning one parity", xlabel="mean squared error on new points")
    axes.invert_yaxis()
    axes.legend(fontsize="small")
    caption = (
        f"How many of {runs[0]['seeds']} random parities are learnt to within 1/9, and the error "
        "on new points, with its 95% interval"
    )
    return Table(caption, ["learner", "samples", *(f"d = {d}" for d in dims)], rows)
