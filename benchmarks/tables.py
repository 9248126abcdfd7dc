"""Reading tables, and what `drift_test` finds. The argument is the folder of public data."""

import sys
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd
from intervals import rate
from timing import describe_machine, header, measure_command, normal, row

from orthogon import drift_test
from orthogon.drift._test import raises_alarm
from orthogon.studies._timing import interleave

ROWS, SEEDS, NULL_SEEDS, LEVEL = 2000, 10, 400, 0.05


def reading() -> None:
    header("`orthogon features` with 8 features", "CSV", "file", "time", "peak")
    with TemporaryDirectory() as folder:
        for rows, columns in [(20, 2), (20, 10_000), (10_000, 784), (1_000_000, 20)]:
            path = Path(folder, "table.csv")
            names = ",".join(f"x{i}" for i in range(columns))
            np.savetxt(path, normal(rows, columns), "%.5f", ",", header=names, comments="")
            flags = "--n-components", 8, "--gamma", 1, "-o", Path(folder, "z.npy")
            runs = interleave({"ours": partial(_run, ["features", path, *flags])}, rounds=3)["ours"]
            seconds, peak = np.median(runs, axis=0)
            size = f"{path.stat().st_size / 2**20:.3g} MiB"
            row(f"{rows:,} × {columns:,}", size, f"{seconds:.2g} s", f"{peak:,.0f} MiB")


def _run(arguments: list[object], _round: int) -> tuple[float, float]:
    return measure_command(*arguments)


def samples(frame: Any, seed: int) -> tuple[Any, Any]:
    both = frame.sample(2 * ROWS, random_state=seed).reset_index(drop=True)
    return both[:ROWS], both[ROWS:].reset_index(drop=True)


def drift(frame: Any) -> None:
    header(
        f"`drift_test` on two samples of {ROWS:,} rows of california",
        *("change", "trials", "joint p ≤ 0.05", "alarm", "that column first", "another blamed"),
    )
    numeric = list(frame.select_dtypes("number"))
    changes: dict[str, Any] = {
        "a column's spread doubled": (numeric, lambda c: 2 * c - c.mean(), SEEDS),
        "40% of a column blanked": (list(frame), lambda c: c.mask(c.index % 5 < 2), SEEDS),
        "`latitude` shuffled": (["latitude"], lambda c: c.to_numpy()[::-1], 10 * SEEDS),
        "none": ([None], None, NULL_SEEDS),
    }
    for label, (names, change, n_seeds) in changes.items():
        trials = []
        for seed, name in enumerate(names * n_seeds):
            a, b = samples(frame, seed)
            b = b.assign(**{name: change(b[name])}) if change else b
            result = drift_test(a, b, random_state=seed)
            changed = name if n_seeds == SEEDS else None
            blamed = [n for n, p in result.columns.items() if p <= LEVEL and n != changed]
            first, least = next(iter(result.columns.items()))
            alarm = raises_alarm(result.pvalue, least, LEVEL)
            trials.append((result.pvalue <= LEVEL, alarm, first == changed, bool(blamed)))
        joint, alarms, ranked, wrong = map(rate, np.transpose(trials))
        row(label, len(trials), joint, alarms, ranked * (n_seeds == SEEDS), wrong)


if __name__ == "__main__":
    describe_machine(["pyarrow", "pandas"])
    reading()
    if sys.argv[1:]:
        drift(pd.read_parquet(Path(sys.argv[1], "tables", "california.parquet")))
