"""`train`, `predict`, `index` and `search` from the shell, start-up included.

python benchmarks/commands.py FOLDER
"""

import statistics
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pyarrow.csv
import pyarrow.parquet
from timing import describe_machine, header, measure_command, measure_process, normal, row

ROUNDS = 5


def main(data: Path, work: Path) -> None:
    table, model, vectors, queries, index = (
        work / name for name in ("table.csv", "model.npz", "x.npy", "q.npy", "index.npz")
    )
    pyarrow.csv.write_csv(pyarrow.parquet.read_table(data / "tables" / "diamonds.parquet"), table)
    X = normal(201_000, 384) * np.linspace(1, 0.1, 384, dtype=np.float32)
    np.save(vectors, X[1000:])
    np.save(queries, X[:1000])
    commands = {
        "`train`, on diamonds: 53,940 × 10": ("train", table, "--target", "price", "-o", model),
        "`predict`, on the same rows": ("predict", model, table, "-o", work / "prices.csv"),
        "`index`, on 200,000 × 384": ("index", vectors, "-o", index),
        "`search` of those, for 1,000 queries": ("search", index, queries, "-o", work / "hits.csv"),
        "`info`": ("info",),
    }
    rounds = [
        [*(measure_command(*own) for own in commands.values()), measure_process("import sklearn")]
        for _ in range(ROUNDS)
    ]
    header("From the shell", "command", "time", "peak")
    names = [*commands, "`import sklearn`, for scale"]
    for name, runs in zip(names, zip(*rounds, strict=True), strict=True):
        seconds, peak = map(statistics.median, zip(*runs, strict=True))
        row(name, f"{seconds:.2f} s", f"{peak:.0f} MiB")


if __name__ == "__main__":
    describe_machine(["pyarrow", "typer"])
    with TemporaryDirectory() as folder:
        main(Path(sys.argv[1]), Path(folder))
