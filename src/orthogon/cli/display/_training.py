"""What `orthogon train` shows of its model: held-out scores, and a picture."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from orthogon.boosting._fitted import FittedClassifier, FittedModel
from orthogon.boosting._training import Checked
from orthogon.cli.display._console import console
from orthogon.cli.display._pictures import save_picture
from orthogon.cli.display._summary import shortened, show_rows

_COLUMNS_SHOWN = 15
_COLUMNS_NAMED = 5
_MOST_CLASSES = 30
_MOST_ANNOTATED = 12


def report_training(model: FittedModel, checked: Checked) -> None:
    both = checked.predictions, checked.constant
    rows = [[f"on {len(checked.targets):,} held-out rows", "model", "constant guess"]]
    if isinstance(model, FittedClassifier):
        rows.append(["accuracy", *(f"{checked.accuracy(own):.4f}" for own in both)])
        rows.append(["log loss", *(f"{checked.log_loss(own):.4f}" for own in both)])
    else:
        rows.append(["RMSE", *(f"{checked.rmse(own):.4g}" for own in both)])
        rows.append(["R²", f"{model.score:.4f}", "0"])
    show_rows(rows)
    named = (f"{name!r} {share:.0%}" for name, share in _ranked(model)[:_COLUMNS_NAMED])
    console.print(f"The columns that matter most: {', '.join(named)}.")


def _ranked(model: FittedModel) -> list[tuple[str, float]]:
    pairs = zip(model.names, model.importances.tolist(), strict=True)
    return sorted(pairs, key=lambda pair: -pair[1])


def plot_training(model: FittedModel, checked: Checked, path: Path) -> None:
    figure = Figure(figsize=(11, 5), layout="constrained")
    columns, results = figure.subplots(1, 2)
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
    title = f"{shortened(model.target)}, on {len(checked.targets):,} held-out rows"
    results.set_title(title, parse_math=False)
    save_picture(figure, path)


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
