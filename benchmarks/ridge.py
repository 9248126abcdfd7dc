"""Time and peak memory of fitting, from arrays and from files. Needs Linux, and about 6 GB."""

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import sklearn.kernel_approximation
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from timing import (
    describe_machine,
    header,
    measure_command,
    measure_process,
    normal,
    race,
    row,
    times,
)

from orthogon import RandomFeatureRidge, RBFSampler

ROWS, COLUMNS = 200_000, 100
SETTINGS: dict[str, Any] = {"gamma": "scale", "n_components": 2048, "random_state": 0}


def models() -> dict[str, Any]:
    peer = sklearn.kernel_approximation.RBFSampler(**SETTINGS)
    return {
        "`RandomFeatureRidge`": RandomFeatureRidge(features=RBFSampler(**SETTINGS), alpha=1.0),
        "scikit-learn's sampler and `Ridge`": make_pipeline(peer, Ridge(copy_X=False)),
    }


def examples(rows: int, columns: int) -> tuple[Any, Any]:
    X = normal(rows, columns)
    return X, np.sin(X[:, 0]) + X[:, 1] * X[:, 2]


def in_memory() -> None:
    X, y = examples(ROWS, COLUMNS)
    Z = RBFSampler(**SETTINGS).fit_transform(X)
    fits = {name: lambda model=model: model.fit(X, y) for name, model in models().items()}
    t = race({"bare": lambda: Z.T @ Z, **fits}, rounds=5)
    header(f"Fitting {ROWS} × {COLUMNS} at 2,048 features", "model", "time", "over ZᵀZ", "peak")
    for name in fits:
        _, peak = measure_process(
            f"from ridge import *; models()[{name!r}].fit(*examples(ROWS, COLUMNS))"
        )
        row(name, f"{t[name]:.3g} s", times(t[name] / t["bare"]), f"{peak:,.0f} MiB")


def from_files() -> None:
    header("`orthogon fit` on a CSV of 21 columns, 1,024 features", "rows", "file", "time", "peak")
    with TemporaryDirectory() as folder:
        path = Path(folder, "table.csv")
        for rows in (500_000, 5_000_000):
            names = ",".join([*(f"x{i}" for i in range(20)), "y"])
            np.savetxt(
                path, np.column_stack(examples(rows, 20)), "%.5f", ",", header=names, comments=""
            )
            flags = "--target", "y", "--n-components", 1024, "-o", Path(folder, "model.npz")
            seconds, peak = measure_command("fit", path, *flags)
            size = path.stat().st_size / 2**20
            row(f"{rows:,}", f"{size:,.0f} MiB", f"{seconds:.3g} s", f"{peak:,.0f} MiB")


if __name__ == "__main__":
    describe_machine(["scikit-learn"])
    in_memory()
    from_files()
