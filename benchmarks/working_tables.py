"""The table models on tables like those that people bring from work. See table_models.py."""

import json
import time
import warnings
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import lightgbm
import numpy as np
import pandas as pd
import skrub
from sklearn.metrics import mean_poisson_deviance
from table_peers import SEEDS, for_peers, ours, peer, summary, trial
from timing import header, race, row

from orthogon.boosting._explaining import Explainer, orthogonal_orders

# LightGBM is tuned for so many times as long as our fit takes.
_TUNING = 10


class Work(NamedTuple):
    name: str
    kind: str
    X: Any
    y: Any
    split: tuple[slice, slice]
    by: str | None  # the column of times or entities, which only a peer's tuning is told

    @property
    def classify(self) -> bool:
        return bool(self.y.dtype == object)


def _tables(folder: Path, *kinds: str) -> Iterator[Work]:
    for name, own in json.loads((folder / "work" / "splits.json").read_text()).items():
        if own["kind"] in kinds:
            frame = pd.read_parquet(folder / "work" / f"{name}.parquet")
            split = slice(-own["n_test"]), slice(-own["n_test"], None)
            y = frame.iloc[:, -1].to_numpy()
            yield Work(name, own["kind"], frame.iloc[:, :-1], y, split, own.get("by"))


def _loss(result: Any) -> Any:
    return result["loss"] if "loss" in result else result["error"]


def _tuned_lightgbm(work: Work, prepared: Any, seconds: float) -> tuple[Any, int]:
    """A random search with early stopping, on a fifth of the training rows like the test rows."""
    X = prepared.iloc[work.split[0]]
    y = work.y[work.split[0]]
    y = np.unique(y, return_inverse=True)[1] if work.classify else y
    is_held = np.arange(len(y)) >= 0.8 * len(y)
    if work.kind == "groups":
        is_held = X[work.by].cat.codes.to_numpy() % 5 == 0
    rng = np.random.default_rng(0)

    def between(low: float, high: float) -> float:
        return float(np.exp(rng.uniform(np.log(low), np.log(high))))

    trials: list[tuple[float, dict[str, Any]]] = []
    settings: dict[str, Any] = {}
    end = time.monotonic() + seconds
    while not trials or time.monotonic() < end:
        model = peer("LightGBM", work.classify, []).set_params(n_estimators=2000, **settings)
        stop = lightgbm.early_stopping(40, verbose=False)
        model.fit(X[~is_held], y[~is_held], eval_X=X[is_held], eval_y=y[is_held], callbacks=[stop])
        (value,) = model.best_score_["valid_0"].values()
        trials.append((value, settings | {"n_estimators": model.best_iteration_}))
        settings = {
            "learning_rate": between(0.02, 0.15),
            "num_leaves": round(between(4, 128)),
            "min_child_samples": round(between(2, 100)),
            "colsample_bytree": rng.uniform(0.3, 1),
            "subsample": rng.uniform(0.6, 1),
            "subsample_freq": 1,
            "reg_lambda": between(0.01, 30),
            "cat_smooth": between(1, 100),
            "cat_l2": between(1, 100),
            "min_data_per_group": round(between(2, 100)),
            "max_cat_to_onehot": int(rng.choice([4, 64, 10_000])),
        }
    best = min(trials, key=lambda own: own[0])[1]
    return peer("LightGBM", work.classify, []).set_params(**best), len(trials)


def _text_peers(work: Work) -> dict[str, float]:
    """CatBoost gets a column of over 30 phrases as text, and as a category unless most differ."""
    prepared, categories = for_peers(work.X)
    counts = work.X[categories].iloc[work.split[0]].nunique()
    # It fails on a column of single words.
    worded = [
        name
        for name in counts.index[counts > 30]
        if work.X[name].dropna().str.contains(" ").mean() > 0.25
    ]
    prose = counts.index[counts > len(work.y) / 2].tolist()
    texts = {f"{name} as text": prepared[name].astype(str) for name in worded}
    model = peer("CatBoost", work.classify, [name for name in categories if name not in prose])
    model.set_params(text_features=list(texts))
    with_texts = prepared.drop(columns=prose).assign(**texts)
    pipeline = skrub.tabular_pipeline("classifier" if work.classify else "regressor")
    return {
        "CatBoost with text": _loss(trial(model, with_texts, work.y, *work.split)),
        "skrub": _loss(trial(pipeline, work.X, work.y, *work.split)),
    }


def _one_table(work: Work) -> dict[str, float]:
    prepared, categories = for_peers(work.X)
    theirs, own = [], []
    for seed in range(SEEDS):
        rival = peer("CatBoost", work.classify, categories).set_params(random_seed=seed)
        theirs.append(trial(rival, prepared, work.y, *work.split))
        model = ours(work.classify, random_state=seed)
        own.append(trial(model, work.X, work.y, *work.split))
    runs = pd.DataFrame(own)
    result = dict(runs.mean())
    result |= {"ours": _loss(runs).mean(), "low": _loss(runs).min(), "high": _loss(runs).max()}
    result["CatBoost"] = _loss(pd.DataFrame(theirs)).mean()
    result["CatBoost time"] = pd.DataFrame(theirs).time.mean()
    test = work.split[1]
    calls = {"batch": (model, work.X[test]), "CatBoost batch": (rival, prepared[test])}
    result |= race({name: partial(m.predict, Z) for name, (m, Z) in calls.items()}, 1)
    tuned, result["trials"] = _tuned_lightgbm(work, prepared, _TUNING * result["time"])
    result["tuned LightGBM"] = _loss(trial(tuned, prepared, work.y, *work.split))
    return result | (_text_peers(work) if work.kind == "text" else {})


def working(folder: Path) -> None:
    peers = "tuned LightGBM", "CatBoost with text", "skrub"
    titles = "CatBoost", f"ours ({SEEDS} seeds)", "ours ÷ CatBoost"
    header("RMSE or log loss", "table", *titles, *(f"{name} ÷ CatBoost" for name in peers), "fits")
    results = {}
    tables = list(_tables(folder, "future", "groups", "text", "plain"))
    for work in tables:
        with warnings.catch_warnings(action="ignore", category=UserWarning):  # of the new ids
            r = results[work.name] = _one_table(work)
        own = f"{r['ours']:.4g} ({r['low']:.4g}–{r['high']:.4g})"
        ratios = (
            f"{r[name] / r['CatBoost']:.3f}" if name in r else "" for name in ("ours", *peers)
        )
        fits = f"{r['CatBoost time']:.2g} s, {r['time']:.2g} s, {r['trials']} trials"
        row(work.name, f"{r['CatBoost']:.4g}", own, *ratios, fits)
    every = pd.DataFrame(results).T
    header("Ratios", "what", "geometric mean", "median", "worst")
    for name in ("CatBoost", *peers):
        row(f"our loss ÷ that of {name}", summary(every.ours / every[name]))
    row("our time to fit ÷ CatBoost's", summary(every.time / every["CatBoost time"]))
    row("our time to predict a batch ÷ CatBoost's", summary(every.batch / every["CatBoost batch"]))
    titles = "test R²", "`validation_score_`", "coverage of 90% intervals"
    header("Scores and intervals of the regressors", "table", *titles, "Winkler's score")
    for name, r in every[every.coverage.notna()].iterrows():
        row(name, f"{r.r2:.3f}", f"{r.reported:.3f}", f"{r.coverage:.1%}", f"{r.winkler:.4g}")


def counts(folder: Path) -> None:
    header("Mean Poisson deviance", "table", "constant", "LightGBM", "CatBoost", "ours", "losses")
    for work in _tables(folder, "counts"):
        train, test = work.split
        prepared, categories = for_peers(work.X)
        deviance = partial(mean_poisson_deviance, work.y[test])
        found = [deviance(np.full(len(work.y[test]), work.y[train].mean()))]
        for model in (
            peer("LightGBM", False, categories).set_params(objective="poisson"),
            peer("CatBoost", False, categories).set_params(loss_function="Poisson"),
        ):
            found.append(
                deviance(model.fit(prepared[train], work.y[train]).predict(prepared[test]))
            )
        models = [
            ours(False, random_state=s).fit(work.X[train], work.y[train]) for s in range(SEEDS)
        ]
        own = [deviance(model.predict(work.X[test])) for model in models]
        cells = (f"{value:.4f}" for value in found)
        ranged = f"{np.mean(own):.4f} ({min(own):.4f}–{max(own):.4f})"
        row(work.name, *cells, ranged, ", ".join(model.loss_ for model in models))


def explanations(folder: Path) -> None:
    """Each way to draw the orders, against fifty times as many independent ones."""
    titles = "columns", "100 rows", "error ÷ the contributions' size"
    header("Explanations", "table", *titles, "error of independent orders ÷ ours")
    for work in _tables(folder, "groups", "plain"):
        if work.name not in ("wages", "churn", "jobs", "checks"):
            continue
        train, test = work.split
        model = ours(work.classify).fit(work.X[train], work.y[train])
        with warnings.catch_warnings(action="ignore", category=UserWarning):  # of the new ids
            seconds = race({"": partial(model.explain, work.X[test][:100])}, 3)[""]
            errors, size = _errors_of_orders(model._model, work.X[test][:10])
        logs = np.log(errors[:, 1] / errors[:, 0])
        margin = 1.96 * logs.std(ddof=1) / len(logs) ** 0.5
        low, ratio, high = np.exp(logs.mean() + margin * np.array([-1, 0, 1]))
        error = f"{errors[:, 0].mean() / size:.1%}"
        row(
            work.name,
            work.X.shape[1],
            f"{seconds:.2f} s",
            error,
            f"{ratio:.2f} ({low:.2f}–{high:.2f})",
        )


def _errors_of_orders(model: Any, X: Any) -> tuple[Any, float]:
    """For 30 seeds, the root mean square error of orthogonal and of independent orders."""
    batch = model.reader.apply(X, lambda rows: rows.batch, None)
    count, width = len(model.explainer.ranks) // 2, len(model.explainer.columns)

    def independent(count: int, seed: int) -> Any:
        return np.random.RandomState(seed).rand(count, width).argsort(axis=1)

    exact = Explainer(model.predictor, independent(50 * count, 30))(batch)

    def error(ranks: Any) -> float:
        return float(np.sqrt(np.mean((Explainer(model.predictor, ranks)(batch) - exact) ** 2)))

    errors = [
        (
            error(orthogonal_orders(count, width, np.random.RandomState(s))),
            error(independent(count, s)),
        )
        for s in range(30)
    ]
    return np.array(errors), float(np.sqrt(np.mean(exact**2)))
