"""`orthogon study`: reproductions of published claims."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import typer
from rich import box
from rich.table import Table as Grid

from orthogon._extras import require
from orthogon._files import replacing
from orthogon._runtime import get_num_threads
from orthogon.cli._reading import console

study = typer.Typer(help="Reproduce a published claim.")

Folder = Annotated[Path, typer.Option("--output", "-o", help="The folder for the plot and JSON.")]
Quick = Annotated[bool, typer.Option("--quick", help="A trial that takes seconds.")]
Jobs = Annotated[int | None, typer.Option(min=1, help="Runs at once; by default, one per core.")]


@study.callback(invoke_without_command=True)
def list_studies(context: typer.Context) -> None:
    if context.invoked_subcommand is None:
        typer.echo(context.get_help())


@study.command()
def policies(
    *,
    output: Folder = Path(),
    quick: Quick = False,
    seeds: Annotated[int, typer.Option(min=2, max=1000, help="Runs of each policy.")] = 3,
    steps: Annotated[
        int, typer.Option(min=10_000, help="Of a run; a fifth on the pendulum.")
    ] = 300_000,
    jobs: Jobs = None,
) -> None:
    """Dense, KAMA and Toeplitz policies under PPO and TRPO, and evolution strategies."""
    require("This study", "rl", "gymnasium", "mujoco", "sb3_contrib", "stable_baselines3")
    from orthogon.studies import _policies
    from orthogon.studies._policy_training import train
    from orthogon.studies._runs import Runs

    output.mkdir(parents=True, exist_ok=True)
    stem = output / ("policies-quick" if quick else "policies")
    panels = _policies.plan(range(2 if quick else seeds), steps, quick)
    runs, wanted = Runs(stem.with_suffix(".json")), _policies.schedule(panels)
    kept = sum(settings in runs for settings in wanted)
    console.print(f"{kept} of {len(wanted)} runs are already in {stem}.json.")
    # Starting other processes would take longer than a trial does.
    for settings in runs.complete(train, wanted, jobs or (1 if quick else get_num_threads())):
        kept += 1
        names = (settings.get(key) for key in ("task", "algorithm", "policy", "method"))
        label = " ".join(filter(None, names))
        console.print(f"{kept}/{len(wanted)} {label}: return {runs[settings]['return']:,.0f}")

    _print(_policies.HEADINGS, _policies.tabulate(panels, runs))
    console.print(_policies.LEGEND)
    with replacing(stem.with_suffix(".png")) as temporary:
        _policies.plot(panels, runs).savefig(temporary, dpi=110)
    console.print(f"Wrote {stem}.png.")


def _print(headings: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    grid = Grid(*headings, box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)
    for cells in rows:
        grid.add_row(*cells)
    console.print(grid)
