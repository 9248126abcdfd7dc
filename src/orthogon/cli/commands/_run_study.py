"""Run a study, and show its progress, its tables and its plot."""

import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from rich import box
from rich.table import Table as Grid

from orthogon._utils._runtime import get_num_threads
from orthogon.cli.commands._outputs import Output, check_outputs
from orthogon.cli.display._console import console
from orthogon.cli.display._pictures import save_picture

if TYPE_CHECKING:
    from orthogon.studies._report import Report
    from orthogon.studies._runs import Record

# The numbers that tell one run from another in a line of progress.
_SHOWN = ("d", "depth", "length", "size", "delay", "units", "rate", "orthogonal_rate", "seed")


def prepare_folder(folder: Path, name: str, quick: bool) -> Path:
    """Check that a study's two files can be written, and return their path less its suffix."""
    stem = folder / (f"{name}-quick" if quick else name)
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise OSError(
            f"Cannot make the folder {folder}: {error.strerror}. Choose another for --output."
        ) from error
    check_outputs({"the record": stem.with_suffix(".json"), "the plot": stem.with_suffix(".png")})
    return stem


def run_study(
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
    from orthogon.studies._tuning import find

    start = time.perf_counter()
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
    while follow and (more := [own for own in follow(results) if not find(own, results)]):
        results += complete(more, "further runs")
    tables, figure = report(results)
    for caption, headings, rows in tables:
        grid = Grid(box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)
        for heading in headings:
            grid.add_column(heading, overflow="fold")
        for cells in rows:
            grid.add_row(*map(str, cells))
        console.print(f"\n{caption}.", grid, sep="\n")
    with Output(stem.with_suffix(".png"), named=False).writing() as temporary:
        save_picture(figure, temporary, dpi=100)
    console.print(f"Wrote {stem}.png, after {time.perf_counter() - start:,.0f} s.")


def _label(settings: "Record") -> str:
    names = [value for key, value in settings.items() if isinstance(value, str) and key != "sha256"]
    numbers = [f"{key} {settings[key]}" for key in _SHOWN if settings.get(key) is not None]
    return ", ".join(names + numbers)
