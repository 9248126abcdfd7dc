"""`orthogon train`: from a table to a model that has tuned itself."""

from pathlib import Path
from typing import Annotated, Any

import typer

from orthogon.cli.commands import _options as flags
from orthogon.cli.commands._outputs import PLOTS, Output, check_outputs, check_suffix
from orthogon.cli.display._console import console, progress_bar
from orthogon.data._options import ReadOptions
from orthogon.data.files._opening import TableFile


@flags.reads_tables
def train(
    file: flags.File,
    *,
    target: flags.Target,
    output: flags.ModelOutput = None,
    plot: Annotated[
        Path | None, typer.Option(help="The picture; by default the model's name with .png.")
    ] = None,
    task: flags.TaskOption = flags.Task.auto,
    loss: Annotated[
        str, typer.Option(help="Of a regression: auto, squared, poisson or tweedie.")
    ] = "auto",
    weight: flags.Weight = None,
    class_weight: Annotated[
        list[str] | None,
        typer.Option(help="'balanced'; or a class's factor, as in fraud=10, which is repeatable."),
    ] = None,
    group: Annotated[
        str | None, typer.Option(help="A column of entities, such as customers; by default found.")
    ] = None,
    time_limit: Annotated[
        float | None, typer.Option(help="Seconds to train for, once the file has been read.")
    ] = None,
    method: flags.Method = "auto",
    seed: flags.Seed = 0,
    reading: ReadOptions,
) -> None:
    """Train a model with nothing to tune on a table of any length, and report a held-out score."""
    # Imported here so that `--help` and `info` start at once.
    from orthogon.boosting._fitting import Settings, fit_model
    from orthogon.cli.display._training import plot_training, report_training
    from orthogon.data._examples import Request, training_rows

    destination = Output.choose(output, flags.MODEL_PATH)
    picture = Output.choose(plot, destination.path.parent / f"{destination.path.stem}.png")
    check_suffix(picture.path, PLOTS, "--plot")
    check_outputs({"the model": destination.path, "--plot": picture.path}, file)
    settings = Settings(time_limit, method, seed, loss)
    settings.start()  # which checks them before the file is read
    factors = _parse_class_weight(class_weight)
    classify = task.classify
    if classify is None and (factors is not None or loss != "auto"):
        classify = factors is not None
    request = Request(target, weight, group, classify)
    with training_rows(TableFile(file, reading), request) as rows, progress_bar("Training") as bar:
        model, composed = fit_model(rows, settings, settings.start(bar), _by_label(factors, rows))
    destination.save(model)
    report_training(model, composed)
    with picture.writing() as temporary:
        plot_training(model, composed, temporary)
    console.print(f"Wrote {destination.path} and {picture.path}.")


def _parse_class_weight(given: list[str] | None) -> dict[str, float] | str | None:
    if not given or given == ["balanced"]:
        return given[0] if given else None
    factors = {}
    for text in given:
        label, _, factor = text.rpartition("=")
        try:
            factors[label.strip()] = float(factor if label else "")
        except ValueError:
            raise ValueError(
                "--class-weight takes 'balanced' alone, or a class and its factor, as in "
                f"fraud=10; got {text!r}."
            ) from None
    return factors


def _by_label(factors: dict[str, float] | str | None, rows: Any) -> Any:
    """A class may be written in any way that its cells could be."""
    from orthogon.data._levels import Levels

    if factors is not None and not rows.classes:
        raise ValueError("--class-weight is for classes. Drop it, or pass --task classification.")
    if not isinstance(factors, dict):
        return factors
    labels = rows.classes.labels.tolist()
    levels = Levels(list(map(str, labels)))
    return {
        labels[levels.place_of(text)] if text in levels else text: factor
        for text, factor in factors.items()
    }
