"""The main kernels under AVX2 and AVX-512, each against a yardstick that is held to the same set.

python benchmarks/instruction_sets.py runs itself once for each set that the processor has.
"""

import os
import subprocess
import sys
from functools import partial

import numpy as np
import torch
from layers import step
from threadpoolctl import threadpool_limits
from timing import describe_machine, duration, header, normal, race, row, times

from orthogon import Kac, RBFSampler
from orthogon.nn import OrthogonalLinear

ENVIRONMENTS = {
    "avx2": {
        "ATEN_CPU_CAPABILITY": "avx2",
        "MKL_ENABLE_INSTRUCTIONS": "AVX2",
        "ONEDNN_MAX_CPU_ISA": "AVX2",
        "OPENBLAS_CORETYPE": "Haswell",
    },
    "avx512": {"OPENBLAS_CORETYPE": "SkylakeX"},
}


def layers() -> None:
    for batch in 128, 4096:
        for d in 512, 768, 1024:
            x = torch.randn(batch, d)
            calls = {
                "ours": step(OrthogonalLinear(d, d), x),
                "plain": step(torch.nn.Linear(d, d), x),
            }
            t = race(calls)
            name = f"`OrthogonalLinear`, d = {d}, batch {batch}"
            row(name, duration(t["ours"]), f"{times(t['ours'] / t['plain'])} `nn.Linear`'s time")


def features() -> None:
    X = normal(4096, 1024)
    sampler = RBFSampler(gamma=1 / 1024, n_components=4096, random_state=0).fit(X)
    calls = {
        "ours": partial(sampler.transform, X),
        "fill": partial(np.full, (len(X), 4096), 1, np.float32),
    }
    for threads in 2, 1:
        with threadpool_limits(threads):
            t = race(calls)
        name = f"`RBFSampler`, 4096 × 1024 → 4096, threads: {threads}"
        row(name, duration(t["ours"]), f"{times(t['ours'] / t['fill'])} a fill's time")


def walk() -> None:
    X = normal(4096, 1024)
    transform = Kac(1024, random_state=0)
    matrix = np.ascontiguousarray(transform.matrix().T, np.float32)
    t = race({"ours": partial(transform.apply, X), "dense": lambda: X @ matrix})
    row("`Kac(1024)`, 16 MiB", duration(t["ours"]), f"{times(t['dense'] / t['ours'])} dense speed")


if __name__ == "__main__":
    if "ORTHOGON_ISA" in os.environ:
        describe_machine(["torch"])
        header(os.environ["ORTHOGON_ISA"], "call", "time", "against its yardstick")
        for part in sys.argv[1:] or ["layers", "features", "walk"]:
            {"layers": layers, "features": features, "walk": walk}[part]()
    else:
        has_both = torch.backends.cpu.get_cpu_capability() == "AVX512"
        for name in list(ENVIRONMENTS)[: 1 + has_both]:
            environment = os.environ | ENVIRONMENTS[name] | {"ORTHOGON_ISA": name}
            subprocess.run([sys.executable, *sys.argv], env=environment, check=True)
