"""Models to tune on real tables: their parameters, and their loss on held-out rows."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import lightgbm
import numpy as np
import pandas as pd
from sklearn.decomposition import PCA
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.kernel_approximation import Nystroem
from sklearn.linear_model import Ridge
from sklearn.metrics import log_loss, root_mean_squared_error
from sklearn.neural_network import MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVR
from sklearn.tree import DecisionTreeRegressor

HELD_OUT = 1000


class Parameter(NamedTuple):
    """Limits that are `int` make it an integer."""

    start: float
    low: float
    high: float
    log: bool = False

    @property
    def whole(self) -> bool:
        return isinstance(self.low, int)


class Family(NamedTuple):
    make: Callable[..., Any]
    n_rows: int
    parameters: dict[str, Parameter]


def _boosting(kind: Any) -> Family:
    fixed = {"subsample_freq": 1, "max_bin": 63, "n_jobs": 1, "verbose": -1, "random_state": 0}
    parameters = {
        "n_estimators": Parameter(30, 5, 60),
        "learning_rate": Parameter(0.1, 0.003, 1.0, log=True),
        "num_leaves": Parameter(31, 2, 128, log=True),
        "min_child_samples": Parameter(20, 2, 200, log=True),
        "colsample_bytree": Parameter(1.0, 0.2, 1.0),
        "subsample": Parameter(1.0, 0.3, 1.0),
        "reg_lambda": Parameter(0.01, 0.001, 100.0, log=True),
    }
    return Family(lambda **chosen: kind(**fixed, **chosen), 1200, parameters)


def _support_vectors(n_components: int, **chosen: float) -> Any:
    return make_pipeline(PCA(n_components), SVR(max_iter=5000, **chosen))


def _kernel_ridge(n_components: int, degree: int, gamma: float, coef0: float, alpha: float) -> Any:
    kernel = {"degree": degree, "gamma": gamma, "coef0": coef0}
    features = Nystroem("poly", n_components=n_components, random_state=0, **kernel)
    return make_pipeline(features, Ridge(alpha))


def _network(width: int, **chosen: float) -> Any:
    return MLPRegressor(hidden_layer_sizes=(width,), max_iter=12, random_state=0, **chosen)


_TREE = {
    "max_depth": Parameter(10, 2, 30),
    "min_samples_leaf": Parameter(1, 1, 50, log=True),
    "min_samples_split": Parameter(2, 2, 100, log=True),
    "max_features": Parameter(1.0, 0.1, 1.0),
    "min_impurity_decrease": Parameter(1e-6, 1e-7, 0.1, log=True),
}

FAMILIES = {
    "LightGBM": _boosting(lightgbm.LGBMRegressor),
    "LightGBM classifier": _boosting(lightgbm.LGBMClassifier),
    "SVR": Family(
        _support_vectors,
        400,
        {
            "n_components": Parameter(4, 1, 8),
            "C": Parameter(1.0, 0.01, 1000.0, log=True),
            "gamma": Parameter(0.1, 1e-4, 10.0, log=True),
            "epsilon": Parameter(0.1, 0.001, 1.0, log=True),
        },
    ),
    "Nyström ridge": Family(
        _kernel_ridge,
        1000,
        {
            "n_components": Parameter(100, 10, 200),
            "degree": Parameter(3, 1, 6),
            "gamma": Parameter(0.1, 1e-4, 1.0, log=True),
            "coef0": Parameter(1.0, 0.1, 10.0),
            "alpha": Parameter(1.0, 1e-6, 100.0, log=True),
        },
    ),
    "MLP": Family(
        _network,
        600,
        {
            "width": Parameter(32, 4, 128, log=True),
            "batch_size": Parameter(200, 32, 512, log=True),
            "learning_rate_init": Parameter(0.001, 1e-4, 0.3, log=True),
            "alpha": Parameter(1e-4, 1e-6, 10.0, log=True),
            "beta_1": Parameter(0.9, 0.0, 0.99),
            "beta_2": Parameter(0.999, 0.5, 0.9999),
        },
    ),
    "extra trees": Family(
        lambda **chosen: ExtraTreesRegressor(10, random_state=0, **chosen), 1000, _TREE
    ),
    "tree": Family(lambda **chosen: DecisionTreeRegressor(random_state=0, **chosen), 2500, _TREE),
}


class Problem:
    """The loss is the log loss, or the RMSE of a standardised target."""

    def __init__(self, family: str, path: Path) -> None:
        self._make, n_rows, self.parameters = FAMILIES[family]
        table = pd.read_parquet(path).dropna()[: HELD_OUT + n_rows]
        columns = pd.get_dummies(table.iloc[:, :-1].select_dtypes(exclude="datetime"))
        self._X = StandardScaler().fit_transform(columns)
        self._classifies = "classifier" in family
        y = table.iloc[:, -1].to_numpy()
        self._y = y if self._classifies else (y - y.mean()) / y.std()

    def __call__(self, x: Any) -> float:
        chosen = {
            name: round(value) if parameter.whole else float(value)
            for (name, parameter), value in zip(self.parameters.items(), x, strict=True)
        }
        model = self._make(**chosen).fit(self._X[HELD_OUT:], self._y[HELD_OUT:])
        X = self._X[:HELD_OUT]
        y = self._y[:HELD_OUT]
        if self._classifies:
            return float(log_loss(y, model.predict_proba(X)))
        return float(root_mean_squared_error(y, np.asarray(model.predict(X))))
