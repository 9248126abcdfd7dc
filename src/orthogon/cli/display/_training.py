"""What `orthogon train` shows of its model: held-out scores, and a picture."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from orthogon.cli.display._console import console
from orthogon.cli.display._pictures import save_picture
from orthogon.cli.display._summary import shortened, show_rows
from orthogon.tabular._bare import BareClassifier, BareTableModel
from orthogon.tabular.boosting._training import Fitted

_COLUMNS_SHOWN, _COLUMNS_NAMED, _MOST_CLASSES, _MOST_ANNOTATED = 15, 5, 30, 12


def report_training(model: BareTableModel, fitted: Fitted) -> None:
    weights = fitted.weights / fitted.weights.max()
    guess = np.broadcast_to(fitted.constant, fitted.predictions.shape)
    rows = [[f"on {len(weights):,} held-out rows", "model", "constant guess"]]
    if fitted.ensemble.n_classes:
        both, truth = (fitted.predictions, guess), fitted.targets.astype(int)
        right = (np.average(p.argmax(axis=1) == truth, weights=weights) for p in both)
        losses = (-np.average(np.log(p[np.arange(len(p)), truth]), weights=weights) for p in both)
        rows += [
            ["accuracy", *(f"{v:.4f}" for v in right)],
            ["log loss", *(f"{v:.4f}" for v in losses)],
        ]
    else:
        unit = fitted.ensemble.scale or 1
        squares = [((p - fitted.targets) / unit) ** 2 for p in (fitted.predictions, guess)]
        errors = (unit * np.sqrt(np.average(own, weights=weights)) for own in squares)
        rows += [
            ["RMSE", *(f"{v:.4g}" for v in errors)],
            ["R²", f"{model.validation_score_:.4f}", "0"],
        ]
    show_rows(rows)
    named = (f"{name!r} {share:.0%}" for name, share in _ranked(model)[:_COLUMNS_NAMED])
    console.print(f"The columns that matter most: {', '.join(named)}.")


def _ranked(model: BareTableModel) -> list[tuple[str, float]]:
    pairs = zip(model.feature_names_in_, model.feature_importances_.tolist(), strict=True)
    return sorted(pairs, key=lambda pair: -pair[1])


def plot_training(model: BareTableModel, fitted: Fitted, path: Path) -> None:
    figure = Figure(figsize=(11, 5), layout="constrained")
    columns, results = figure.subplots(1, 2)
    names, shares = zip(*_ranked(model)[:_COLUMNS_SHOWN], strict=True)
    columns.barh(range(len(names)), shares)
    columns.set_yticks(range(len(names)), map(shortened, names), parse_math=False)
    columns.invert_yaxis()
    columns.set(title="The columns that matter", xlabel="share of the importance")
    if isinstance(model, BareClassifier):
        _plot_confusion(results, fitted, [shortened(str(label)) for label in model.classes_])
    else:
        results.plot(fitted.targets, fitted.predictions, ".", alpha=0.4, markersize=4)
        ends = fitted.targets.min(), fitted.targets.max()
        results.plot(ends, ends, color="grey", linewidth=1)
        results.set(xlabel="true", ylabel="predicted")
    title = f"{shortened(model._target)}, on {len(fitted.targets):,} held-out rows"
    results.set_title(title, parse_math=False)
    save_picture(figure, path)


def _plot_confusion(axes: Axes, fitted: Fitted, labels: Sequence[str]) -> None:
    """Of the most common classes. A cell's shade is its share of the true class."""
    counts = np.zeros((len(labels), len(labels)), int)
    np.add.at(counts, (fitted.targets.astype(int), fitted.predictions.argmax(axis=1)), 1)
    totals = counts.sum(axis=1)
    shown = np.sort(np.argsort(-totals, kind="stable")[:_MOST_CLASSES])
    counts = counts[np.ix_(shown, shown)]
    shares = counts / totals[shown, None].clip(1)
    axes.imshow(shares, cmap="Blues", vmin=0, vmax=1)
    names = [labels[index] for index in shown]
    axes.set_xticks(
        range(len(shown)), names, parse_math=False, rotation=90 * (max(map(len, names)) > 2)
    )
    axes.set_yticks(range(len(shown)), names, parse_math=False)
    axes.set(xlabel="predicted", ylabel="true")
    for (row, column), count in np.ndenumerate(counts) if len(shown) <= _MOST_ANNOTATED else ():
        colour = "white" if shares[row, column] > 0.5 else "black"
        axes.text(column, row, str(count), ha="center", va="center", color=colour)
