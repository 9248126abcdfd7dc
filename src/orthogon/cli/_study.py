"""`orthogon study`: reproductions of published claims."""

import time
from collections.abc import Callable, Sequence
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, NamedTuple

import typer
from rich import box
from rich.table import Table as Grid

from orthogon._extras import require
from orthogon._files import replacing
from orthogon._runtime import get_num_threads
from orthogon.cli._reading import console

if TYPE_CHECKING:
    from orthogon.studies._report import Report
    from orthogon.studies._runs import Record

study = typer.Typer(help="Reproduce a published claim.")

Folder = Annotated[Path, typer.Option("--output", "-o", help="The folder for the plot and JSON.")]
Quick = Annotated[bool, typer.Option("--quick", help="A trial that takes seconds.")]
Seeds = Annotated[int, typer.Option(min=2, max=1000, help="How many, from 0. A trial takes fewer.")]
Jobs = Annotated[
    int | None,
    typer.Option(min=1, help="Runs at once; by default, one per core. Timed runs take turns."),
]


class _Study(NamedTuple):
    """A module of `orthogon.studies`, with `plan`, `run` and `report`."""

    help: str
    seeds: int
    reads_data: bool = False
    needs_torch: bool = False


_STUDIES = {
    "kernels": _Study("Gaussian-kernel error against outputs and time.", 10, reads_data=True),
    "gain": _Study("What orthogonal and Kac networks gain, against the theory.", 30),
    "mixing": _Study("Error against Kac steps and Hadamard rounds.", 20),
    "estimators": _Study("Projections, distances, hashes and gradients.", 100, reads_data=True),
    "descent": _Study("Givens coordinate descent against its bound.", 5, reads_data=True),
    "zas": _Study("Deep networks from ZAS and other starts.", 5, reads_data=True, needs_torch=True),
    "parity": _Study("Kernels against networks, on parities.", 20),
}


@study.callback(invoke_without_command=True)
def list_studies(context: typer.Context) -> None:
    if context.invoked_subcommand is None:
        typer.echo(context.get_help())


def _add(name: str, own: _Study) -> None:
    about_data = "A folder of public data sets." if own.reads_data else "Not used by this study."

    @study.command(name, help=own.help)
    def command(
        *,
        output: Folder = Path(),
        quick: Quick = False,
        seeds: Seeds = own.seeds,
        data: Annotated[Path | None, typer.Option(help=about_data)] = None,
        jobs: Jobs = None,
    ) -> None:
        from orthogon.cli._study_data import load_data
        from orthogon.studies._data import with_data

        if own.needs_torch:
            require("This study", "torch", "torch")
        if data and not own.reads_data:
            console.print("This study makes its own inputs, and does not read --data.")
        module, sets = import_module(f"orthogon.studies._{name}"), []
        if own.reads_data:
            sets = load_data(data)
        run = partial(with_data, module.run, {one.name: one for one in sets})
        wanted = module.plan(min(seeds, 4) if quick else seeds, sets, quick)
        _conduct(output / name, quick, jobs, wanted, run, module.report)


for _name, _own in _STUDIES.items():
    _add(_name, _own)


@study.command()
def policies(
    *,
    output: Folder = Path(),
    quick: Quick = False,
    seeds: Seeds = 3,
    steps: Annotated[
        int, typer.Option(min=10_000, help="Of a run; a fifth on the pendulum.")
    ] = 300_000,
    jobs: Jobs = None,
) -> None:
    """Dense, KAMA and Toeplitz policies under PPO and TRPO, and evolution strategies."""
    require("This study", "rl", "gymnasium", "mujoco", "sb3_contrib", "stable_baselines3")
    from orthogon.studies import _policies
    from orthogon.studies._policy_training import train

    wanted = _policies.plan(2 if quick else seeds, steps, quick)
    _conduct(output / "policies", quick, jobs, wanted, train, _policies.report)


@study.command()
def copying(
    *,
    output: Folder = Path(),
    quick: Quick = False,
    seeds: Seeds = 3,
    steps: Annotated[int, typer.Option(min=1, help="Of a run at the short delay.")] = 1000,
    jobs: Jobs = None,
) -> None:
    """Orthogonal RNNs and an LSTM, recalling symbols after 200 and 2,000 steps."""
    require("This study", "torch", "torch")
    from orthogon.studies import _copying
    from orthogon.studies._checkpoints import with_checkpoint

    run = partial(with_checkpoint, _copying.run, output)
    follow = partial(_copying.follow, seeds=2 if quick else seeds, quick=quick)
    wanted = _copying.plan(steps, quick)
    _conduct(output / "copying", quick, jobs, wanted, run, _copying.report, follow)


@study.command()
def speech(
    *,
    output: Folder = Path(),
    quick: Quick = False,
    seeds: Seeds = 2,
    data: Annotated[Path | None, typer.Option(help="A folder of WAV files, or fsdd.npz.")] = None,
    parameters: Annotated[
        int, typer.Option(min=1000, max=10**7, help="The slide also has 135000 and 200000.")
    ] = 83_000,
    epochs: Annotated[int, typer.Option(min=1, help="Of every run.")] = 50,
    jobs: Jobs = None,
) -> None:
    """Orthogonal RNNs and an LSTM, predicting frames of speech."""
    require("This study", "torch", "torch")
    require("This study", "cli", "soundfile")
    if data is None and not quick:
        raise ValueError("This study needs speech: give --data a folder of WAV files, or fsdd.npz.")
    from orthogon.cli._recordings import load_speech
    from orthogon.studies import _speech
    from orthogon.studies._checkpoints import with_checkpoint
    from orthogon.studies._data import with_data
    from orthogon.studies._spectra import Speech, hums

    clips = load_speech(data) if data else Speech("tones", hums())
    run = partial(with_checkpoint, partial(with_data, _speech.run, {clips.name: clips}), output)
    follow = partial(_speech.follow, seeds=2 if quick else seeds)
    wanted = _speech.plan(clips, parameters, epochs, quick)
    _conduct(output / "speech", quick, jobs, wanted, run, _speech.report, follow)


def _conduct(
    stem: Path,
    quick: bool,
    jobs: int | None,
    wanted: Sequence["Record"],
    run: Callable[..., "Record"],
    report: Callable[[Sequence["Record"]], "Report"],
    follow: Callable[[Sequence["Record"]], Sequence["Record"]] | None = None,
) -> None:
    """Complete the runs and those that `follow` from them, print the tables and write the plot."""
    from orthogon.studies._runs import Runs

    start = time.perf_counter()
    stem = stem.with_name(stem.name + "-quick" * quick)
    stem.parent.mkdir(parents=True, exist_ok=True)
    runs = Runs(stem.with_suffix(".json"))

    def complete(wanted: Sequence["Record"], kind: str) -> list["Record"]:
        kept = sum(settings in runs for settings in wanted)
        console.print(f"{kept} of {len(wanted)} {kind} are already in {stem}.json.")
        # Starting other processes would take longer than a trial does.
        finished = runs.complete(run, wanted, jobs or (1 if quick else get_num_threads()))
        for count, settings in enumerate(finished, kept + 1):
            console.print(f"{count}/{len(wanted)} {_label(settings)}")
        return [settings | runs[settings] for settings in wanted]

    results = complete(wanted, "runs")
    if follow:
        results += complete(follow(results), "further runs")
    tables, figure = report(results)
    for caption, headings, rows in tables:
        grid = Grid(box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)
        for heading in headings:
            grid.add_column(heading, overflow="fold")
        for cells in rows:
            grid.add_row(*map(str, cells))
        console.print(f"\n{caption}.", grid, sep="\n")
    with replacing(stem.with_suffix(".png")) as temporary:
        figure.savefig(temporary, dpi=100)
    console.print(f"Wrote {stem}.png, after {time.perf_counter() - start:,.0f} s.")


def _label(settings: dict[str, Any]) -> str:
    names = [value for key, value in settings.items() if isinstance(value, str) and key != "sha256"]
    numbers = [
        key for key in ("d", "depth", "length", "size", "delay", "rate", "seed") if key in settings
    ]
    return ", ".join(names + [f"{key} {settings[key]}" for key in numbers])
