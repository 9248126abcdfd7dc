"""The list of commands."""

import typer

from orthogon._utils._runtime import show_config
from orthogon.cli.commands._compare import compare
from orthogon.cli.commands._features import features
from orthogon.cli.commands._fit import fit
from orthogon.cli.commands._index import index
from orthogon.cli.commands._predict import predict
from orthogon.cli.commands._search import search
from orthogon.cli.commands._study import study
from orthogon.cli.commands._test import two_sample_test
from orthogon.cli.commands._train import train

app = typer.Typer(
    help="Fast orthogonal transforms, and the machine-learning methods built on them.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
)
for command in (compare, features, fit, train, predict, index, search):
    app.command()(command)
app.command("test")(two_sample_test)
app.add_typer(study, name="study")


@app.command()
def info() -> None:
    """Show the instruction set, threads, GPU path and versions in use."""
    show_config()
