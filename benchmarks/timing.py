"""The timing settings of the benchmarks, and the Markdown tables that report the results."""

import platform
import subprocess
import sys
from collections.abc import Iterable, Mapping
from functools import partial
from importlib.metadata import version
from pathlib import Path

import numpy as np
import threadpoolctl
from numpy.typing import NDArray

import orthogon
from orthogon.studies._timing import Call as Call
from orthogon.studies._timing import compare_times, result_and_time

ROUNDS = 7
TURN_SECONDS = 0.06
SETTLE_SECONDS = 0.15


def race(calls: Mapping[str, Call], rounds: int = ROUNDS) -> dict[str, float]:
    """Return each contender's seconds per call, by the method in docs/measurements/index.md."""
    return compare_times(calls, rounds, TURN_SECONDS, SETTLE_SECONDS)


def measure_process(code: str) -> tuple[float, float]:
    """Run Python code in a new process, and return its seconds and its peak memory in MiB."""
    report = "import atexit; atexit.register(lambda: print(open('/proc/self/status').read()))"
    command = [sys.executable, "-c", f"{report}; {code}"]
    run = partial(subprocess.check_output, command, cwd=Path(__file__).parent, text=True)
    printed, seconds = result_and_time(run)
    return seconds, int(printed.split("VmHWM:")[1].split()[0]) / 1024


def measure_command(*arguments: object) -> tuple[float, float]:
    """Run `orthogon` with these arguments in a new process, as `measure_process` does."""
    argv = ["orthogon", *map(str, arguments)]
    return measure_process(f"import sys, orthogon.__main__ as m; sys.argv = {argv}; m.main()")


def normal(rows: int, columns: int) -> NDArray[np.float32]:
    return np.random.default_rng(0).standard_normal((rows, columns), dtype=np.float32)


def duration(seconds: float) -> str:
    return f"{seconds * 1e6:.3g} µs" if seconds < 0.9995e-3 else f"{seconds * 1e3:.4g} ms"


def times(ratio: float) -> str:
    return f"{ratio:.3g}×" if ratio < 999.5 else f"{ratio:,.0f}×"


def header(title: str, *columns: str) -> None:
    print(f"\n### {title}\n")
    row(*columns)
    print("|" + "---|" * len(columns))


def row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def describe_machine(packages: Iterable[str]) -> None:
    cpuinfo = Path("/proc/cpuinfo")
    lines = cpuinfo.read_text().split("\n\n")[0].splitlines() if cpuinfo.exists() else []
    model = [line.split(":")[1].strip() for line in lines if line.startswith(("model", "cpu fam"))]
    print("processor       ", ", ".join(reversed(model)) or platform.processor())
    orthogon.show_config()
    keys = "internal_api", "architecture", "num_threads"
    pools = {" ".join(str(p[k]) for k in keys if k in p) for p in threadpoolctl.threadpool_info()}
    print("thread pools    ", ", ".join(sorted(pools)))
    print("peers           ", ", ".join(f"{name} {version(name)}" for name in packages))
