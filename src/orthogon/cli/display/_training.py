"""What `orthogon train` shows of its model: held-out scores, and a picture."""

from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import NDArray

from orthogon.boosting._checked import Checked
from orthogon.boosting._composing import Composed
from orthogon.boosting._fitted import FittedClassifier, FittedModel, FittedRegressor
from orthogon.cli.display._console import console
from orthogon.cli.display._pictures import save_picture
from orthogon.cli.display._scores import count_panels, plot_results, show_scores
from orthogon.cli.display._summary import shortened
from orthogon.data._columns import Column, Kind
from orthogon.data._dates import DAY

_COLUMNS_SHOWN = 15
_COLUMNS_NAMED = 5

# A forecast is drawn as the means of up to so many spans of time.
_MOST_POINTS = 150


def report_training(model: FittedModel, composed: Composed) -> None:
    time = composed.time and composed.time.column.name
    meanings = {
        "rows": "held-out rows like those of training",
        "groups": "rows of groups that it had not seen",
        "future": f"rows that came later, by {time!r}, than all that it had learnt",
    }
    loss = model.loss if isinstance(model, FittedRegressor) else "squared"
    if loss != "squared":
        console.print(f"It has the {loss.title()} loss, with a log link.")
    variables = model.predictor.ensemble.variables
    if worded := [repr(column.name) for column in variables.worded_columns]:
        console.print(f"It reads the words of {', '.join(worded)}.")
    for name, checked in composed.checks.items():
        console.print(f"On {len(checked.targets):,} {meanings[name]}:")
        show_scores(checked, getattr(model, "classes", None), loss != "squared")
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
    top = "abd"[: 1 + count_panels(checked)]
    figure = Figure(figsize=(5.5 * len(top), 8 if future else 5), layout="constrained")
    panels = figure.subplot_mosaic(f"{top};{'c' * len(top)}" if future else top)
    columns = panels["a"]
    if future and composed.time:
        _plot_forecast(panels["c"], future, composed.time.column, model)
    names, shares = zip(*_ranked(model)[:_COLUMNS_SHOWN], strict=True)
    columns.barh(range(len(names)), shares)
    columns.set_yticks(range(len(names)), map(shortened, names), parse_math=False)
    columns.invert_yaxis()
    columns.set(title="The columns that matter", xlabel="share of the importance")
    which = "rows of new groups" if "groups" in composed.checks else "held-out rows"
    title = f"{shortened(model.target)}, on {len(checked.targets):,} {which}"
    plot_results([panels[key] for key in top[1:]], checked, getattr(model, "classes", None), title)
    save_picture(figure, path)


def _plot_forecast(axes: Axes, checked: Checked, time: Column, model: FittedModel) -> None:
    """Against time: the mean target, or the share of the rows that are of the commonest class.

    With more than two classes, the forecast is the share for which that one is the likeliest.
    """
    assert checked.times is not None
    true = checked.targets
    predicted = checked.predictions
    label = shortened(model.target)
    if isinstance(model, FittedClassifier):
        commonest = np.bincount(true).argmax()
        true = true == commonest
        predicted = predicted == commonest
        if checked.n_classes == 2 and checked.chances is not None:
            predicted = np.where(true, checked.chances, 1 - checked.chances)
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
