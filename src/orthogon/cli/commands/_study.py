"""`orthogon study`: reproductions of published claims."""

from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Annotated, NamedTuple

import typer

from orthogon._utils._extras import require
from orthogon.cli.commands._run_study import prepare_folder, run_study
from orthogon.cli.display._console import console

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
    def start(output: Path, quick: bool, seeds: int, jobs: int | None, data: Path | None) -> None:
        from orthogon.cli.commands._study_data import load_data
        from orthogon.studies._data import with_data

        if own.needs_torch:
            require("This study", "torch", "torch")
        stem = prepare_folder(output, name, quick)
        module = import_module(f"orthogon.studies._{name}")
        sets = load_data(data, console.print) if own.reads_data else []
        run = partial(with_data, module.run, {one.name: one for one in sets})
        wanted = module.plan(min(seeds, 4) if quick else seeds, sets, quick)
        run_study(stem, quick, jobs, wanted, run, module.report)

    def on_data(
        *,
        output: Folder = Path(),
        quick: Quick = False,
        seeds: Seeds = own.seeds,
        data: Annotated[Path | None, typer.Option(help="A folder of public data sets.")] = None,
        jobs: Jobs = None,
    ) -> None:
        start(output, quick, seeds, jobs, data)

    def on_own_inputs(
        *,
        output: Folder = Path(),
        quick: Quick = False,
        seeds: Seeds = own.seeds,
        jobs: Jobs = None,
    ) -> None:
        start(output, quick, seeds, jobs, None)

    study.command(name, help=own.help)(on_data if own.reads_data else on_own_inputs)


for _name, _own in _STUDIES.items():
    _add(_name, _own)


@study.command()
def policies(
    *,
    output: Folder = Path(),
    quick: Quick = False,
    seeds: Seeds = 5,
    steps: Annotated[
        int, typer.Option(min=10_000, help="Of a PPO run. The other algorithms take fewer.")
    ] = 1_000_000,
    jobs: Jobs = None,
) -> None:
    """Dense, KAMA and Toeplitz policies under PPO and TRPO, and evolution strategies.

    Under PPO, the dense policy and the KAMA settings that come near it get twice the seeds.
    """
    require("This study", "rl", "gymnasium", "mujoco", "sb3_contrib", "stable_baselines3")
    stem = prepare_folder(output, "policies", quick)
    from orthogon.studies import _policies
    from orthogon.studies._policy_report import report
    from orthogon.studies._policy_training import train

    wanted = _policies.plan(2 if quick else seeds, steps, quick)
    run_study(stem, quick, jobs, wanted, train, report)


@study.command()
def copying(
    *,
    output: Folder = Path(),
    quick: Quick = False,
    seeds: Seeds = 3,
    steps: Annotated[int, typer.Option(min=1, help="Of a run at the short delay.")] = 500,
    jobs: Jobs = None,
) -> None:
    """Orthogonal RNNs and an LSTM, recalling symbols after 200 and 2,000 steps."""
    require("This study", "torch", "torch")
    stem = prepare_folder(output, "copying", quick)
    from orthogon.studies import _copying
    from orthogon.studies._checkpoints import with_checkpoint
    from orthogon.studies._copying_report import report

    run = partial(with_checkpoint, _copying.run, output)
    follow = partial(_copying.follow, seeds=2 if quick else seeds, quick=quick)
    wanted = _copying.plan(steps, quick)
    run_study(stem, quick, jobs, wanted, run, report, follow)


@study.command()
def speech(
    *,
    output: Folder = Path(),
    quick: Quick = False,
    seeds: Seeds = 3,
    data: Annotated[Path | None, typer.Option(help="A folder of WAV files, or fsdd.npz.")] = None,
    parameters: Annotated[
        int, typer.Option(min=1000, max=10**7, help="The best three also get 2.4 times that.")
    ] = 83_000,
    epochs: Annotated[int, typer.Option(min=1, help="The most that any run takes.")] = 500,
    jobs: Jobs = None,
) -> None:
    """Orthogonal RNNs and an LSTM, predicting frames of speech."""
    require("This study", "torch", "torch")
    require("This study", "cli", "soundfile")
    if data is None and not quick:
        raise ValueError("This study needs speech: give --data a folder of WAV files, or fsdd.npz.")
    stem = prepare_folder(output, "speech", quick)
    from orthogon.studies import _speech, _speech_training
    from orthogon.studies._checkpoints import with_checkpoint
    from orthogon.studies._data import with_data
    from orthogon.studies._recordings import load_speech
    from orthogon.studies._spectra import Speech, hums
    from orthogon.studies._speech_report import report

    clips = load_speech(data, console.print) if data else Speech("tones", hums())
    train = partial(with_data, _speech_training.run, {clips.name: clips})
    plan = _speech.Plan(clips, *((4000, 2, 2) if quick else (parameters, epochs, seeds)), quick)
    run = partial(with_checkpoint, train, output)
    run_study(stem, quick, jobs, plan.follow([]), run, partial(report, clips), plan.follow)
