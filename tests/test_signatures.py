"""What is public is on record in signatures.txt. A loss or a change needs a changelog entry."""

import inspect
from pathlib import Path

import pytest
import typer

import orthogon
from orthogon._actor import Actor
from orthogon.cli._app import make_app
from orthogon.ridge_table._model import TableModel

pytestmark = pytest.mark.any_isa

OPERATORS = ("__call__", "__matmul__", "__rmatmul__")


def signature(function):
    """With no annotations, and with a class or function that is a default by its name."""

    def plain(p):
        default = p.default if p.default is p.empty else getattr(p.default, "__name__", p.default)
        return p.replace(annotation=p.empty, default=default)

    parameters = inspect.signature(function).parameters.values()
    return inspect.Signature([plain(p) for p in parameters if p.name != "self"])


def members(name, kind):
    """Those that this library defines, but for any that a public base class shows."""
    for member in dir(kind):
        owner = next(base for base in kind.__mro__ if member in vars(base))
        public = not member.startswith("_") or member in OPERATORS
        shown = owner is not kind and owner.__name__ in orthogon.__all__
        if public and not shown and owner.__module__.startswith("orthogon"):
            if member.startswith("set_") and member.endswith("_request"):
                continue  # scikit-learn adds these
            value = getattr(kind, member) if inspect.isfunction(vars(owner)[member]) else None
            yield f"{name}.{member}{signature(value) if value else ''}"


def python_names():
    for module in (orthogon, orthogon.nn, orthogon.rl):
        for name in module.__all__:
            obj, path = getattr(module, name), f"{module.__name__}.{name}"
            yield f"{path}{signature(obj)}"
            yield from members(path, obj) if inspect.isclass(obj) else ()
    for kind in (Actor, TableModel):  # which only `load` gives
        yield from members(kind.__name__, kind)


def command_lines(name, command):
    for child, own in getattr(command, "commands", {}).items():
        yield from command_lines(f"{name} {child}", own)
    yield " ".join([name, *("/".join(p.opts + p.secondary_opts) for p in command.params)])


def test_the_public_names_and_arguments_are_those_on_record():
    lines = [*python_names(), *command_lines("orthogon", typer.main.get_command(make_app()))]
    assert lines == (Path(__file__).parent / "signatures.txt").read_text().splitlines()
