"""`--help`, which typer draws with code that no other test reaches."""

import re

import pytest
import typer

from orthogon.cli._app import make_app

PROGRAM = typer.main.get_command(make_app())


def commands(words, group):
    yield pytest.param(words, group, id=" ".join(["orthogon", *words]))
    for name, child in getattr(group, "commands", {}).items():
        yield from commands([*words, name], child)


@pytest.mark.parametrize(("words", "parsed"), list(commands([], PROGRAM)))
def test_help_names_every_flag_and_subcommand(command, words, parsed):
    flags = {flag for p in parsed.params for flag in p.opts if flag.startswith("--")}
    shown = set(re.findall(r"[\w-]+", command(*words, "--help")))
    assert {"--help", *flags, *getattr(parsed, "commands", {})} <= shown
