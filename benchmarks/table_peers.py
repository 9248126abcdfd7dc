"""What the benchmarks of the table models share: the models, and one trial of one."""

from functools import partial
from typing import Any

import catboost
import lightgbm
import numpy as np
from sklearn import ensemble

import orthogon
from orthogon.studies._timing import result_and_time, settle

SEEDS = 3


def ours(classify: bool, **settings: Any) -> Any:
    kind: Any = orthogon.TableClassifier if classify else orthogon.TableRegressor
    return kind(**{"random_state": 0} | settings)


def peer(name: str, classify: bool, categories: list[str]) -> Any:
    task, threads = "Classifier" if classify else "Regressor", orthogon.get_num_threads()
    if name == "CatBoost":
        quiet = {"allow_writing_files": False, "verbose": False}
        return getattr(catboost, name + task)(
            cat_features=categories, thread_count=threads, **quiet
        )
    if name == "LightGBM":
        return getattr(lightgbm, f"LGBM{task}")(n_jobs=threads, verbose=-1)
    return getattr(ensemble, name + task)(random_state=0)


def for_peers(X: Any) -> tuple[Any, list[str]]:
    """Native categories, with a word for a missing one, and calendar columns for dates."""
    X, categories = X.copy(), []
    for name in list(X):
        if X[name].dtype.kind == "M":
            for part in ("hour", "day_of_week", "day_of_year"):
                X[f"{name}_{part}"] = getattr(X[name].dt, part)
            X[name] = X[name].astype("int64") / 1e6
        elif X[name].dtype.kind not in "biuf":
            X[name] = X[name].fillna("missing").astype("category")
            categories.append(name)
    return X, categories


def trial(model: Any, X: Any, y: Any, train: Any, test: Any) -> dict[str, float]:
    """The time to fit, and on the test rows the RMSE, or the share wrong and the log loss."""
    settle(0.15)
    _, seconds = result_and_time(partial(model.fit, X.iloc[train], y[train]))
    X, y = X.iloc[test], y[test]
    if hasattr(model, "predict_proba"):
        shares, truth = model.predict_proba(X), np.searchsorted(model.classes_, y)
        loss = -np.log(shares[np.arange(len(y)), truth].clip(1e-15)).mean()
        return {"time": seconds, "error": np.mean(shares.argmax(axis=1) != truth), "loss": loss}
    result = {"time": seconds, "error": np.sqrt(np.mean((model.predict(X) - y) ** 2))}
    if hasattr(model, "predict_interval"):
        low, high = model.predict_interval(X).T
        result["coverage"] = np.mean((low <= y) & (y <= high))
        misses = (low - y).clip(0) + (y - high).clip(0)
        result["winkler"] = np.mean(high - low + 2 / 0.1 * misses)
        result["r2"] = 1 - result["error"] ** 2 / y.var()
        result["reported"] = model.validation_score_
    return result


def summary(ratios: Any) -> str:
    """The geometric mean with a bootstrap interval over the tables, the median and the worst."""
    logs = np.log(np.asarray(ratios, float))
    logs = logs[np.isfinite(logs)]
    draws = np.random.RandomState(0).choice(logs, (10_000, len(logs))).mean(axis=1)
    low, high = np.exp(np.percentile(draws, [2.5, 97.5]))
    mean, median, worst = np.exp([logs.mean(), np.median(logs), logs.max()])
    return f"{mean:.3f} ({low:.2f}–{high:.2f}) | {median:.3f} | {worst:.3f}"
