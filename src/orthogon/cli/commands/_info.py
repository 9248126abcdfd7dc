"""`orthogon info`: what is in use on this machine."""

from orthogon._utils._runtime import show_config


def info() -> None:
    """Show the instruction set, threads, GPU path and versions in use."""
    show_config()
