"""Sliced Wasserstein against POT, and the MMD test against hyppo: `distances.py [DATA_FOLDER]`."""

import warnings
from functools import cache, partial
from typing import Any

import numpy as np
import ot
from datasets import load_available
from intervals import gain, rate
from timing import describe_machine, duration, header, measure_process, normal, race, row, times

from orthogon import mmd, mmd_test, projected_wasserstein, sliced_wasserstein

DIRECTIONS = 256
SEEDS = range(100)
TRIALS = range(1000)
HYPPO_PERMUTATIONS = 10  # one of hyppo's takes longer than all 999 of ours


def halves(n: int, d: int) -> tuple[Any, Any]:
    rows = normal(2 * n, d)
    return rows[:n], rows[n:]


def wasserstein_speed() -> None:
    header(f"Wasserstein, {DIRECTIONS} directions", "case", "time", "speed over POT")
    X, Y = halves(10_000, 128)
    a = np.random.default_rng(0).dirichlet(np.ones(len(X))).astype(np.float32)
    for name, arguments in {
        "10,000 × 128 a side": (X, Y),
        "the same in float64": (X.astype(float), Y.astype(float)),
        "10,000 against 7,000": (X, Y[:7000]),
        "weighted": (X, Y, a),
        "100 × 5 a side": halves(100, 5),
    }.items():
        t = race(
            {
                "ours": partial(sliced_wasserstein, *arguments, n_projections=DIRECTIONS),
                "peer": partial(
                    ot.sliced_wasserstein_distance, *arguments, n_projections=DIRECTIONS
                ),
            }
        )
        row(name, duration(t["ours"]), times(t["peer"] / t["ours"]))
    X, Y = halves(2000, 128)
    t = race(
        {
            "ours": partial(projected_wasserstein, X, Y, n_projections=DIRECTIONS),
            "peer": partial(ot.sliced.expected_sliced_plan, X, Y, n_projections=DIRECTIONS, beta=0),
        }
    )
    row("projected, 2,000 × 128 a side", duration(t["ours"]), times(t["peer"] / t["ours"]))


@cache
def two_groups(name: str) -> tuple[Any, Any, float]:
    """The rows below and above the first component's median, and their sliced distance."""
    rows = load_available()[name]
    rows = rows[np.random.RandomState(0).choice(len(rows), 1000, replace=False)]
    first = np.linalg.svd(rows - rows.mean(axis=0), full_matrices=False)[0][:, 0]
    X, Y = np.split(rows[first.argsort()], 2)
    return X, Y, sliced_wasserstein(X, Y, n_projections=200_000, random_state=10**6)


def squared_errors(name: str, m: int, method: str = "auto") -> Any:
    X, Y, truth = two_groups(name)
    found = [
        sliced_wasserstein(X, Y, n_projections=m, method=method, random_state=s) for s in SEEDS
    ]
    return (np.array(found) - truth) ** 2


def wasserstein_counts() -> None:
    shares = 1.1, 1.5, 1.9, 2.5, 3.5
    columns = [*(f"{share} d" for share in shares), '1.5 d, `"hadamard"`']
    header("Error at the multiple of d below, over that at a count", "data", *columns)
    for name, rows in load_available().items():
        d = rows.shape[1]
        below = {count: squared_errors(name, count * d) for count in (1, 2, 3)}
        cells = [gain(below[int(share)], squared_errors(name, int(share * d))) for share in shares]
        row(f"{name} ({d})", *cells, gain(below[1], squared_errors(name, 3 * d // 2, "hadamard")))


def wasserstein_error() -> None:
    header("POT's mean squared error over ours", "data", "64 directions", "256 directions")
    for name, rows in load_available().items():
        X, Y, truth = two_groups(name)
        cells = []
        for m in (64, DIRECTIONS):
            peer = [ot.sliced_wasserstein_distance(X, Y, n_projections=m, seed=s) for s in SEEDS]
            cells.append(gain((np.array(peer) - truth) ** 2, squared_errors(name, m)))
        row(f"{name} ({rows.shape[1]})", *cells)


def mmd_speed() -> None:
    from hyppo.ksample import MMD

    warnings.filterwarnings("ignore", "The number of replications is low")
    X, Y = halves(5000, 16)
    calls = {
        "`mmd_test`": partial(mmd_test, X, Y),
        "`mmd_test`, exact": partial(mmd_test, X, Y, n_components=None),
        f"hyppo, only {HYPPO_PERMUTATIONS} permutations": partial(
            MMD().test, X, Y, reps=HYPPO_PERMUTATIONS, auto=False
        ),
    }
    t = race(calls, rounds=1)
    header("5,000 × 16 a side, 999 permutations", "test", "time", "over `mmd_test`")
    for name in calls:
        row(name, f"{t[name]:.3g} s", times(t[name] / t["`mmd_test`"]))


def mmd_power() -> None:
    header("Rejections at 5%, 100 rows a side", "columns", "difference", "features", "exact")
    for d, name, shift, spread in [
        (10, "none", 0, 1),
        (10, "every mean by 0.15", 0.15, 1),
        (10, "every variance × 1.4", 0, 1.4),
        (200, "every mean by 0.06", 0.06, 1),
        (200, "every variance × 1.18", 0, 1.18),
    ]:
        rejected = []
        for seed in TRIALS:
            X, Y = np.random.default_rng(seed).standard_normal((2, 100, d), np.float32)
            test = partial(
                mmd_test, X, Y * spread**0.5 + shift, n_permutations=199, random_state=seed
            )
            rejected.append([test(n_components=n).pvalue <= 0.05 for n in (1024, None)])
        row(d, name, *map(rate, np.transpose(rejected)))


def mmd_memory() -> None:
    header("A million × 16 a side", "call", "time", "peak beyond the input")
    setup = (
        "from timing import normal; from orthogon import mmd, mmd_test; X = normal(2_000_000, 16)"
    )
    idle, before = measure_process(setup)
    for call in (mmd.__name__, mmd_test.__name__):
        seconds, peak = measure_process(f"{setup}; {call}(X[:1_000_000], X[1_000_000:])")
        row(f"`{call}`", f"{seconds - idle:.2g} s", f"{peak - before:,.0f} MiB")


if __name__ == "__main__":
    describe_machine(["pot", "hyppo"])
    wasserstein_speed()
    wasserstein_error()
    wasserstein_counts()
    mmd_power()
    mmd_memory()
    mmd_speed()
