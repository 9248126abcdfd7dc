"""The list of commands."""

from pkgutil import resolve_name

import typer

_NAMED_ALIKE = ("compare", "features", "fit", "train", "predict", "score", "index", "search")

# Each command's place in `commands`.
_COMMANDS = {
    **{name: f"_{name}:{name}" for name in _NAMED_ALIKE},
    "test": "_test:two_sample_test",
    "info": "_info:info",
    "study": "_study:study",
}


def make_app(wanted: str | None = None) -> typer.Typer:
    """With only the wanted command, if there is such a one, since each takes time to build."""
    app = typer.Typer(
        help="Fast orthogonal transforms, and the machine-learning methods built on them.",
        callback=lambda: None,  # without which a lone command would lose its name
        add_completion=False,
        no_args_is_help=True,
        pretty_exceptions_enable=False,
    )
    for name in [wanted] if wanted in _COMMANDS else _COMMANDS:
        command = resolve_name(f"orthogon.cli.commands.{_COMMANDS[name]}")
        if isinstance(command, typer.Typer):
            app.add_typer(command, name=name)
        else:
            app.command(name)(command)
    return app
