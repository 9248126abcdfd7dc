"""What `orthogon train` shows of its model: held-out scores, and a picture."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import NDArray

from orthogon.boosting._checked import Checked
from orthogon.boosting._composing import Composed
from orthogon.boosting._fitted import FittedClassifier, FittedModel
from orthogon.cli.display._console import console
from orthogon.cli.display._pictures import save_picture
from orthogon.cli.display._summary import shortened, show_rows
from orthogon.data._columns import Column, Kind
from orthogon.data._dates import DAY

_COLUMNS_SHOWN = 15
_COLUMNS_NAMED = 5
_MOST_CLASSES = 30
_MOST_ANNOTATED = 12


# A forecast is drawn as the means of up to so many spans of time.
_MOST_POINTS = 150


def report_training(model: FittedModel, composed: Composed) -> None:
    time = composed.time and composed.time.column.name
    meanings = {
        "rows": "held-out rows like those of training",
        "groups": "rows of groups that it had not seen",
        "future": f"rows that came later, by {time!r}, than all that it had learnt",
    }
    for name, checked in composed.checks.items():
        console.print(f"On {len(checked.targets):,} {meanings[name]}:")
        both = checked.predictions, checked.constant
        rows = [["", "model", "constant guess"]]
        if isinstance(model, FittedClassifier):
            rows.append(["accuracy", *(f"{checked.accuracy(own):.4f}" for own in both)])
            rows.append(["log loss", *(f"{checked.log_loss(own):.4f}" for own in both)])
        else:
            rows.append(["RMSE", *(f"{checked.rmse(own):.4g}" for own in both)])
            rows.append(["R²", *(f"{checked.r2(own):.4f}" for own in both)])
        show_rows(rows)
    if forecast := model.predictor.forecast:
        carried = "The trend is carried" if forecast.slopes.any() else "No trend is carried"
        console.print(f"{carried} past the last {time!r}, as did best on later rows.")
    named = (f"{name!r} {share:.0%}" for name, share in _ranked(model)[:_COLUMNS_NAMED])
    console.print(f"The columns that matter most: {', '.join(named)}.")


def _ranked(model: FittedModel) -> list[tuple[str, float]]:
    pairs = zip(model.names, model.importances.tolist(), strict=True)
    return sorted(pairs, key=lambda pair: -pair[1])


def plot_training(model: FittedModel, composed: Composed, path: Path) -> None:
    checked = composed.checks.get("groups", composed.checks["rows"])
    future = composed.checks.get("future")
    figure = Figure(figsize=(11, 8 if future else 5), layout="constrained")
    panels = figure.subplot_mosaic("ab;cc" if future else "ab")
    columns = panels["a"]
    results = panels["b"]
    if future and composed.time:
        _plot_forecast(panels["c"], future, composed.time.column, model)
    names, shares = zip(*_ranked(model)[:_COLUMNS_SHOWN], strict=True)
    columns.barh(range(len(names)), shares)
    columns.set_yticks(range(len(names)), map(shortened, names), parse_math=False)
    columns.invert_yaxis()
    columns.set(title="The columns that matter", xlabel="share of the importance")
    if isinstance(model, FittedClassifier):
        _plot_confusion(results, checked, [shortened(str(label)) for label in model.classes])
    else:
        results.plot(checked.targets, checked.predictions, ".", alpha=0.4, markersize=4)
        ends = checked.targets.min(), checked.targets.max()
        results.plot(ends, ends, color="grey", linewidth=1)
        results.set(xlabel="true", ylabel="predicted")
    which = "rows of new groups" if "groups" in composed.checks else "held-out rows"
    title = f"{shortened(model.target)}, on {len(checked.targets):,} {which}"
    results.set_title(title, parse_math=False)
    save_picture(figure, path)


def _plot_forecast(axes: Axes, checked: Checked, time: Column, model: FittedModel) -> None:
    """Against time: the mean target, or the share of the rows that are of the commonest class."""
    assert checked.times is not None
    true = checked.targets
    predicted = checked.predictions
    label = shortened(model.target)
    if isinstance(model, FittedClassifier):
        commonest = np.bincount(true).argmax()
        true = true == commonest
        predicted = predicted[:, commonest]
        label = f"share of {shortened(str(model.classes[commonest]))}"
    distinct, ranks = np.unique(checked.times, return_inverse=True)
    spans = ranks * min(len(distinct), _MOST_POINTS) // len(distinct)

    def means(values: NDArray[Any]) -> NDArray[Any]:
        return np.bincount(spans, values * checked.weights) / np.bincount(spans, checked.weights)

    times = means(checked.times)
    if time.kind is Kind.DATE:
        times = times / DAY  # matplotlib counts days from 1970
        axes.xaxis_date()
    axes.plot(times, means(true), ".-", color="grey", linewidth=1, label="true")
    axes.plot(times, means(predicted), ".-", linewidth=1, label="forecast")
    axes.set_title("Forecast of the latest rows, from those before them")
    axes.set_xlabel(shortened(time.name), parse_math=False)
    axes.set_ylabel(label, parse_math=False)
    axes.legend(frameon=False)


def _plot_confusion(axes: Axes, checked: Checked, labels: Sequence[str]) -> None:
    """Of the most common classes. A cell's shade is its share of the true class."""
    counts = np.zeros((len(labels), len(labels)), int)
    np.add.at(counts, (checked.targets, checked.predictions.argmax(axis=1)), 1)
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
