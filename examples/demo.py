"""Train on scikit-learn's table of digits, beside its gradient boosting, and draw the result.

python examples/demo.py [PICTURE]
"""

import sys
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from scipy.stats import binomtest
from sklearn.datasets import load_digits
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.model_selection import KFold, cross_validate

from orthogon import TableClassifier

MODELS = {
    "TableClassifier": TableClassifier(random_state=0),
    "HistGradientBoosting": HistGradientBoostingClassifier(random_state=0),
}


def count_mistakes(model: Any, X: Any, y: Any) -> int:
    return int((model.predict(X) != y).sum())


def main(picture: str) -> None:
    X, y = load_digits(return_X_y=True)
    folds = KFold(5, shuffle=True, random_state=0)
    print(f"{len(X):,} handwritten digits, each held out in one of five folds.\n")
    print(f"{'model':22}{'wrong':>7}{'95% interval':>15}{'a fit':>8}")
    figure = Figure(figsize=(9, 3), layout="constrained")
    errors, pixels = figure.subplots(1, 2, width_ratios=(2, 1))
    for name, model in MODELS.items():
        runs = cross_validate(model, X, y, cv=folds, scoring=count_mistakes, return_estimator=True)
        wrong = binomtest(int(runs["test_score"].sum()), len(X))
        share, (low, high) = 100 * wrong.statistic, 100 * np.array(wrong.proportion_ci())
        span = f"{low:.1f}-{high:.1f}%"
        print(f"{name:22}{share:6.2f}%{span:>15}{runs['fit_time'].mean():6.1f} s", flush=True)
        errors.barh(name, share, xerr=[[share - low], [high - share]], capsize=4)
        if isinstance(model, TableClassifier):
            shares = np.mean([own.feature_importances_ for own in runs["estimator"]], axis=0)
            figure.colorbar(pixels.imshow(100 * shares.reshape(8, 8), cmap="Blues"), label="%")
    errors.invert_yaxis()
    errors.set(title="Held-out digits read wrongly", xlabel="%, with a 95% interval")
    pixels.set(title="The columns that matter", xticks=[], yticks=[])
    figure.savefig(picture, dpi=110)
    print(f"\nWrote {picture}.")


if __name__ == "__main__":
    main(sys.argv[1] if sys.argv[1:] else "demo.png")
