"""`orthogon score`: how a model does on labelled rows."""

from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from orthogon.cli.commands import _options as flags
from orthogon.cli.commands._models import ModelFile, load_predictor, reader_and_outputs
from orthogon.cli.commands._outputs import PLOTS, Output, check_outputs, check_suffix
from orthogon.cli.display._console import console
from orthogon.data._options import ReadOptions
from orthogon.data.files._opening import TableFile

_DEFAULT_PATH = "score.png"
_DEFAULT_COVERAGE = 0.9


@partial(flags.reads_tables, but="exclude")
def score(
    model: ModelFile,
    file: flags.File,
    *,
    target: Annotated[
        str | None, typer.Option(help="The column of true values; by default that of training.")
    ] = None,
    weight: flags.Weight = None,
    interval: Annotated[
        float | None,
        typer.Option(help="The coverage of the intervals.", show_default=str(_DEFAULT_COVERAGE)),
    ] = None,
    plot: Annotated[Path | None, typer.Option(help=flags.PLOT, show_default=_DEFAULT_PATH)] = None,
    reading: ReadOptions,
) -> None:
    """Measure a model's loss, and the coverage of its intervals, on a table of labelled rows."""
    # Imported here so that `--help` and `info` start at once.
    from orthogon.boosting._fitted import FittedClassifier, FittedModel, FittedRegressor
    from orthogon.boosting._judging import judge
    from orthogon.cli.display._scores import plot_scores, show_scores

    picture = Output.choose(plot, _DEFAULT_PATH)
    check_suffix(picture.path, PLOTS, "--plot")
    check_outputs({"--plot": picture.path}, file, model)
    fitted = load_predictor(model)
    is_regressor = isinstance(fitted, FittedRegressor)
    if is_regressor and interval is None and fitted.predictor.ensemble.supports(_DEFAULT_COVERAGE):
        interval = _DEFAULT_COVERAGE
    has_chances = isinstance(fitted, FittedClassifier)
    reader, outputs = reader_and_outputs(fitted, model, has_chances, interval)
    if isinstance(fitted, FittedModel):
        classes = getattr(fitted, "classes", None)
    else:
        classes = getattr(fitted.estimator, "classes_", None)
    name = fitted.target if target is None else target
    with TableFile(file, reading).open() as table:
        checked = judge(table, reader, outputs, classes, name, weight)
    console.print(f"On {len(checked.targets):,} labelled rows:")
    show_scores(checked, classes, is_regressor and fitted.loss != "squared")
    if interval is not None:
        console.print(f"The {100 * interval:g}% intervals hold {checked.coverage:.1%} of them.")
    with picture.writing() as temporary:
        plot_scores(checked, classes, name, temporary)
    console.print(f"Wrote {picture.path}.")
