"""Options that several commands share."""

import inspect
from collections.abc import Callable
from dataclasses import Field, fields
from enum import StrEnum
from functools import wraps
from pathlib import Path
from typing import Annotated, Any

import typer

from orthogon._utils._names import as_utf8
from orthogon.data._options import ReadOptions

FORMATS = "CSV, TSV, .csv.gz, .xlsx, Parquet or its folder, Feather, JSON Lines, .npy or .npz."
File = Annotated[Path, typer.Argument(help=FORMATS)]


def output_option(help: str, default: str) -> Any:
    """The flag's value is None unless it is given, so that a command knows who chose the path."""
    return typer.Option("--output", "-o", help=help, show_default=default)


TABLES = "A .csv, .tsv, .parquet, .npy or .npz file."
PLOT = "The plot: .png, .svg or .pdf."
Standardize = Annotated[
    bool | None, typer.Option(help="Scale columns to unit variance; by default, unless NumPy's.")
]
Keep = Annotated[
    list[str] | None, typer.Option(help="A column to copy to the output, as text; repeatable.")
]
Weight = Annotated[str | None, typer.Option(help="A column of weights for the rows.")]
Method = Annotated[str, typer.Option(help="How directions are drawn, such as 'hadamard'.")]
Seed = Annotated[int, typer.Option(min=0, help="Seeds the directions.")]
Target = Annotated[str, typer.Option(help="The column to predict, or an array of an .npz.")]
MODEL_PATH = "model.npz"
ModelOutput = Annotated[Path | None, output_option("The model file.", MODEL_PATH)]


class Task(StrEnum):
    auto = "auto"
    classification = "classification"
    regression = "regression"

    @property
    def classify(self) -> bool | None:
        return None if self is Task.auto else self is Task.classification


TaskOption = Annotated[
    Task, typer.Option(help="Auto: text, or up to 20 whole numbers other than counts, are classes.")
]

_HELP = {
    "encoding": "Of text that is not UTF-8, such as windows-1252 or utf-16.",
    "decimal": "The decimal mark, '.' or ','. Once it is named, the other may group thousands.",
    "delimiter": "The field separator, if it is not detected. 'tab' is a tab.",
    "skip_lines": "Lines above the table, if they are not detected.",
    "header": "Whether the first line holds names, if that is not detected.",
    "key": "The array to read from an .npz; by default the largest.",
    "categorical": "A column to read as text, though it looks like numbers; repeatable.",
    "skip_bad_rows": "Skip and count the rows that cannot be used, as for an unreadable cell.",
    "sheet": "The sheet of a workbook, by name or number from 1; by default the first.",
    "day_first": "The order in dates such as 01/02/2024, if no date shows it.",
    "quotes": "Whether a cell that starts with a double quote runs to the next one.",
    "exclude": "A column to leave out; repeatable.",
}
_FLAGS = {"skip_bad_rows": ["--skip-bad-rows"], "day_first": ["--day-first/--month-first"]}


def reads_tables(command: Callable[..., None], but: str = "") -> Callable[..., None]:
    """Give a command a flag for each field of ReadOptions, in place of its `reading` parameter."""

    @wraps(command)
    def with_flags(**arguments: Any) -> None:
        from orthogon.cli.display._terminal import Terminal

        arguments = {name: _decoded(value) for name, value in arguments.items()}
        given = {name: arguments.pop(name) for name in _HELP if name != but}
        command(reading=ReadOptions(**given, listener=Terminal()), **arguments)

    parameters = [p for p in inspect.signature(command).parameters.values() if p.name != "reading"]
    parameters += [_flag(own) for own in fields(ReadOptions) if own.name in _HELP.keys() - {but}]
    with_flags.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    with_flags.__annotations__ = {p.name: p.annotation for p in parameters}
    return with_flags


def _flag(field: Field[Any]) -> inspect.Parameter:
    names = _FLAGS.get(field.name, [])
    help = _HELP[field.name]
    option = typer.Option(*names, help=help, rich_help_panel="Reading the file", show_default=False)
    kind = inspect.Parameter.KEYWORD_ONLY
    annotation = Annotated[field.type, option]  # type: ignore[name-defined]
    return inspect.Parameter(field.name, kind, default=field.default, annotation=annotation)


def _decoded(value: Any) -> Any:
    """Bytes of a flag that the locale could not read are UTF-8, as in a file. A path keeps them."""
    if isinstance(value, list):
        return list(map(_decoded, value))
    return as_utf8(value) if type(value) is str else value


def parse_gamma(text: str) -> float | str:
    try:
        return float(text)
    except ValueError:
        return text  # the name of a rule, which the sampler checks
