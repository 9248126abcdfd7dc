"""Interleaved timing, and the Markdown tables that report it."""

import platform
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Mapping
from importlib.metadata import version
from pathlib import Path

import numpy as np
import threadpoolctl
from numpy.typing import NDArray

import orthogon

Call = Callable[[], object]

ROUNDS = 7
BURST_SECONDS = 0.06
# OpenBLAS and OpenMP threads spin for up to about 0.1 s after a call, on the cores of the next.
SETTLE_SECONDS = 0.15


def race(calls: Mapping[str, Call], rounds: int = ROUNDS) -> dict[str, float]:
    """Seconds per call: the median over rounds, in each of which every contender takes a turn."""
    turns: dict[str, list[float]] = {name: [] for name in calls}
    for _ in range(rounds):
        for name, call in calls.items():
            time.sleep(SETTLE_SECONDS)
            turns[name].append(_burst(call))
    return {name: statistics.median(seconds) for name, seconds in turns.items()}


def _burst(call: Call) -> float:
    call()
    seconds: list[float] = []
    deadline = time.perf_counter() + BURST_SECONDS
    while (start := time.perf_counter()) < deadline or not seconds:
        call()
        seconds.append(time.perf_counter() - start)
    return statistics.median(seconds)


def measure(code: str) -> tuple[float, float]:
    """Seconds and peak MiB of a new process that runs this."""
    report = "import atexit; atexit.register(lambda: print(open('/proc/self/status').read()))"
    start = time.perf_counter()
    command = [sys.executable, "-c", f"{report}; {code}"]
    printed = subprocess.check_output(command, cwd=Path(__file__).parent, text=True)
    return time.perf_counter() - start, int(printed.split("VmHWM:")[1].split()[0]) / 1024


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
