"""A model's scores on labelled rows, and their pictures."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import NDArray

from orthogon.boosting._checked import Checked
from orthogon.cli.display._pictures import save_picture
from orthogon.cli.display._summary import printable, shortened, show_rows

_MOST_CLASSES = 30
_MOST_ANNOTATED = 12
_MOST_DOTS = 10_000

# A target with no more values than this is also drawn as its mean, in so many bins of rows.
_FEW_VALUES = 20
_BINS = 10


def show_scores(checked: Checked, classes: NDArray[Any] | None, has_log_link: bool) -> None:
    if classes is None:
        measures = {"RMSE": ("rmse", ".4g"), "R²": ("r2", ".4f")}
        if has_log_link and checked.targets.min() >= 0:
            measures["Poisson deviance"] = "poisson_deviance", ".4g"
    else:
        measures = {"accuracy": ("accuracy", ".4f")}
        if checked.chances is not None:
            measures["log loss"] = "log_loss", ".4f"
        if checked.event is not None:
            event = printable(str(classes[checked.event]))
            measures["AUC"] = "auc", ".4f"
            measures[f"average precision for '{event}'"] = "average_precision", ".4f"
    rows = [["", "model", "constant guess"]]
    for label, (name, form) in measures.items():
        rows.append(
            [label, *(f"{getattr(own, name):{form}}" for own in (checked, checked.constant))]
        )
    show_rows(rows)


def plot_scores(checked: Checked, classes: NDArray[Any] | None, target: str, path: Path) -> None:
    n_panels = count_panels(checked)
    figure = Figure(figsize=(5.5 * n_panels + 0.5, 5), layout="constrained")
    panels = figure.subplots(1, n_panels, squeeze=False)[0]
    plot_results(panels, checked, classes, f"{shortened(target)}, on {len(checked.targets):,} rows")
    save_picture(figure, path)


def count_panels(checked: Checked) -> int:
    return 1 if checked.event is None else 2


def plot_results(
    panels: Sequence[Axes], checked: Checked, classes: NDArray[Any] | None, title: str
) -> None:
    panels[0].set_title(title, parse_math=False)
    if classes is None:
        _plot_quantities(panels[0], checked)
        return
    labels = [shortened(str(label)) for label in classes]
    _plot_confusion(panels[0], checked, labels)
    if checked.event is not None:
        _plot_calibration(panels[1], checked, labels[checked.event])


def _plot_quantities(axes: Axes, checked: Checked) -> None:
    """Of counts that are mostly zero, the dots would say nothing, and the means do."""
    targets = checked.targets
    predictions = checked.predictions
    if len(np.unique(targets)) <= _FEW_VALUES < len(targets) / _BINS:
        bins = np.array_split(predictions.argsort(), _BINS)
        targets, predictions = (
            np.array([np.average(own[rows], weights=checked.weights[rows]) for rows in bins])
            for own in (targets, predictions)
        )
        axes.plot(targets, predictions, "o")
        axes.set(xlabel="mean of the true values", ylabel="mean prediction, in each tenth of rows")
    else:
        some = slice(None, None, len(targets) // _MOST_DOTS + 1)
        axes.plot(targets[some], predictions[some], ".", alpha=0.4, markersize=4)
        axes.set(xlabel="true", ylabel="predicted")
    ends = targets.min(), targets.max()
    axes.plot(ends, ends, color="grey", linewidth=1)


def _plot_calibration(axes: Axes, checked: Checked, label: str) -> None:
    chances, shares = checked.calibration()
    ends = 0, max(chances.max(), shares.max())
    axes.plot(ends, ends, color="grey", linewidth=1)
    axes.plot(chances, shares, "o-")
    axes.set_title(f"Calibration for {label}", parse_math=False)
    axes.set(xlabel="predicted probability", ylabel="share of such rows")


def _plot_confusion(axes: Axes, checked: Checked, labels: Sequence[str]) -> None:
    """Of the most common classes. A cell's shade is its share of the true class."""
    counts = np.zeros((len(labels), len(labels)), int)
    np.add.at(counts, (checked.targets, checked.predictions), 1)
    totals = counts.sum(axis=1)
    shown = np.sort(np.argsort(-totals, kind="stable")[:_MOST_CLASSES])
    counts = counts[np.ix_(shown, shown)]
    shares = counts / totals[shown, None].clip(1)
    axes.imshow(shares, cmap="Blues", vmin=0, vmax=1)
    names = [labels[index] for index in shown]
    rotation = 90 if max(map(len, names)) > 2 else 0
    axes.set_xticks(range(len(shown)), names, parse_math=False, rotation=rotation)
    axes.set_yticks(range(len(shown)), names, parse_math=False)
    axes.set(xlabel="predicted", ylabel="true")
    if len(shown) > _MOST_ANNOTATED:
        return
    for (row, column), count in np.ndenumerate(counts):
        colour = "white" if shares[row, column] > 0.5 else "black"
        axes.text(column, row, str(count), ha="center", va="center", color=colour)
