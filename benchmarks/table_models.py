"""The table models beside gradient boosting: `make bench-tables DATA=folder`.

docs/measurements/tables.md describes the folder. Further arguments choose among the parts below.
"""

import sys
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd
from sklearn import datasets
from sklearn.linear_model import LogisticRegressionCV, RidgeCV
from sklearn.model_selection import RepeatedKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from table_peers import SEEDS, for_peers, ours, peer, summary, trial
from timing import describe_machine, duration, header, measure_command, race, row
from working_tables import counts, explanations, working

import orthogon

PEERS = ("CatBoost", "LightGBM", "HistGradientBoosting")


def one_table(path: Path) -> dict[str, float]:
    frame = pd.read_parquet(path)
    X, y, n_test = frame.iloc[:, :-1], frame.iloc[:, -1].to_numpy(), min(len(frame) // 5, 10_000)
    classify, (prepared, categories) = y.dtype == object, for_peers(X)
    split = slice(n_test, n_test + 30_000), slice(n_test)
    models = {name: peer(name, classify, categories) for name in PEERS}
    runs = {name: trial(model, prepared, y, *split) for name, model in models.items()}
    limit = max(5 * runs["LightGBM"]["time"], 1)
    runs["limited"] = trial(ours(classify, time_limit=limit), X, y, *split)
    runs["iid"] = trial(ours(classify, method="iid"), X, y, *split)
    seeds = [trial(model := ours(classify, random_state=s), X, y, *split) for s in range(SEEDS)]
    runs["ours"] = dict(pd.DataFrame(seeds).mean())
    calls = {"ours": (model, X), "CatBoost": (models["CatBoost"], prepared)}
    one, batch = (
        race({name: partial(m.predict, Z.iloc[:n]) for name, (m, Z) in calls.items()}, rounds)
        for n, rounds in ((1, 3), (n_test, 1))
    )
    with TemporaryDirectory() as folder:
        orthogon.save(model, file := Path(folder, "model.npz"))
        size = file.stat().st_size / 1e6
    result = {f"{name} {key}": v for name, run in runs.items() for key, v in run.items()}
    result |= {f"{name} one": one[name] for name in calls}
    result |= {f"{name} rate": n_test / batch[name] for name in calls}
    errors, covered = ([seed.get(key, np.nan) for seed in seeds] for key in ("error", "coverage"))
    ranges = {"low": min(errors), "high": max(errors), "least": min(covered), "most": max(covered)}
    return result | ranges | {"limit": limit, "size": size}


def tables(folder: Path) -> None:
    header("Test error", "table", *PEERS, f"ours ({SEEDS} seeds)", "over CatBoost", "with a limit")
    results = {}
    for path in sorted((folder / "tables").glob("*.parquet")):
        r = results[path.stem] = one_table(path)
        own = f"{r['ours error']:.4g} ({r['low']:.4g}–{r['high']:.4g})"
        peers, ratio = (
            (f"{r[f'{name} error']:.4g}" for name in PEERS),
            r["ours error"] / r["CatBoost error"],
        )
        row(path.stem, *peers, own, f"{ratio:.3f}", f"{r['limited error']:.4g}")
    header(
        "Costs",
        "table",
        "CatBoost's fit",
        "LightGBM's",
        "ours",
        "CatBoost's one row",
        "ours",
        "rows a second",
        "file",
        "90% intervals cover",
    )
    for name, r in results.items():
        fits = (f"{r[f'{model} time']:.2g} s" for model in ("CatBoost", "LightGBM", "ours"))
        covered = f"{r['least']:.1%}–{r['most']:.1%}" * bool(np.isfinite(r["least"]))
        singles = duration(r["CatBoost one"]), duration(r["ours one"])
        row(
            name,
            *fits,
            *singles,
            f"{round(r['ours rate'], -3):,.0f}",
            f"{r['size']:.1f} MB",
            covered,
        )
    every = pd.DataFrame(results).T
    header("Ratios", "what", "geometric mean", "median", "worst")
    pairs = {f"error over {name}'s": ("ours error", f"{name} error") for name in PEERS} | {
        "log loss over CatBoost's": ("ours loss", "CatBoost loss"),
        "time to fit over CatBoost's": ("ours time", "CatBoost time"),
        "time for one row over CatBoost's": ("ours one", "CatBoost one"),
        "time for a batch over CatBoost's": ("CatBoost rate", "ours rate"),
        "with a limit: error over LightGBM's": ("limited error", "LightGBM error"),
        "with a limit: time over the limit": ("limited time", "limit"),
        'error of `method="iid"` over ours': ("iid error", "ours error"),
    }
    for label, (above, below) in pairs.items():
        row(label, summary(every[above] / every[below]))


def small(folder: Path) -> None:
    header("Bundled sets, in five folds", "set", "CatBoost", "linear", "ours", "over the better")
    ratios = []
    for name in ("iris", "wine", "breast_cancer", "digits", "diabetes"):
        X, y = getattr(datasets, f"load_{name}")(return_X_y=True)
        classify, X = name != "diabetes", pd.DataFrame(X)
        linear = (
            LogisticRegressionCV(max_iter=2000) if classify else RidgeCV(np.logspace(-3, 3, 25))
        )
        models = (
            peer("CatBoost", classify, []),
            make_pipeline(StandardScaler(), linear),
            ours(classify),
        )
        repeats = 4 if len(X) < 1000 else 1  # one row of a small set is a large share of its errors
        folds = list(RepeatedKFold(n_splits=5, n_repeats=repeats, random_state=0).split(X))
        with warnings.catch_warnings(action="ignore", category=FutureWarning):
            errors = [np.mean([trial(m, X, y, *fold)["error"] for fold in folds]) for m in models]
        ratios.append(errors[2] / min(errors[:2]))
        row(name, *(f"{error:.3g}" for error in errors), f"{ratios[-1]:.3f}")
    print(f"\nGeometric mean | median | worst: {summary(ratios)}")


def wide(folder: Path) -> None:
    header("Fashion-MNIST: 10,000 rows of 784 columns", "command", "share wrong", "time")
    data = np.load(folder / "fashion_mnist_12k.npz")
    with TemporaryDirectory() as scratch:
        for name in ("fit", "train"):
            flags = "--target", "y_train", "-o", (model := Path(scratch, "model.npz"))
            seconds, _ = measure_command(name, folder / "fashion_mnist_12k.npz", *flags)
            wrong = np.mean(orthogon.load(model).predict(data["x_test"]) != data["y_test"])
            row(f"`orthogon {name}`", f"{wrong:.4f}", f"{seconds:.0f} s")


def _friedman(n_rows: int, seed: int) -> Any:
    X, y = datasets.make_friedman1(n_rows, 20, noise=0.1, random_state=seed)
    return pd.DataFrame(X.astype("f4")).add_prefix("x").assign(y=y)


def long(folder: Path) -> None:
    header("`orthogon train` on Friedman's first problem", "rows", "RMSE", "time", "peak")
    test = _friedman(20_000, 1)
    with TemporaryDirectory() as scratch:
        file, model = Path(scratch, "table.parquet"), Path(scratch, "model.npz")
        for n_rows in (50_000, 500_000, 5_000_000):
            _friedman(n_rows, 0).to_parquet(file)
            seconds, peak = measure_command("train", file, "--target", "y", "-o", model)
            error = np.sqrt(np.mean((orthogon.load(model).predict(test) - test.y) ** 2))
            row(f"{n_rows:,}", f"{error:.4f}", f"{seconds:.3g} s", f"{peak:,.0f} MiB")


def classes(folder: Path) -> None:
    header("100,000 rows of 1,000 classes", "command", "time", "peak")
    rng = np.random.default_rng(0)
    y = rng.integers(1000, size=100_000)
    X = rng.normal(size=(1000, 10))[y] + 0.4 * rng.normal(size=(len(y), 10))
    with TemporaryDirectory() as scratch:
        file, model = Path(scratch, "table.parquet"), Path(scratch, "model.npz")
        pd.DataFrame(X).add_prefix("x").assign(y=y).to_parquet(file)
        train = "train", file, "--target", "y", "--task", "classification", "-o", model
        commands = {
            "train --time-limit 15": (*train, "--time-limit", "15"),
            "train": train,
            "predict": ("predict", model, file, "-o", Path(scratch, "labels.csv")),
        }
        for name, arguments in commands.items():
            seconds, peak = measure_command(*arguments)
            row(f"`{name}`", f"{seconds:.3g} s", f"{peak:,.0f} MiB")


def chosen_parts() -> Iterator[Callable[[Path], None]]:
    parts = working, counts, explanations, tables, small, wide, long, classes
    return (part for part in parts if part.__name__ in sys.argv[2:] or not sys.argv[2:])


if __name__ == "__main__":
    describe_machine(["catboost", "lightgbm", "scikit-learn", "skrub"])
    for part in chosen_parts():
        part(Path(sys.argv[1]).resolve())
