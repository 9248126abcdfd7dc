"""Speed with other dtypes, layouts and widths than a large float32 batch; fitting; threads."""

import subprocess
import sys
from functools import partial
from typing import Any

import faiss
import fht_cpu
import numpy as np
import sklearn.kernel_approximation
import sklearn.random_projection
from threadpoolctl import threadpool_limits
from timing import Call, describe_machine, duration, header, normal, race, row, times

import orthogon
from orthogon import Haar, HadamardChain, Kac, OrthogonalRandomProjection, RBFSampler, fwht

INPUTS: dict[str, Call] = {
    "float64": lambda: normal(2048, 1024).astype(np.float64),
    "one row": lambda: normal(1, 1024),
    "Fortran order": lambda: np.asfortranarray(normal(4096, 1024)),
    "one long row": lambda: normal(1, 2**20),
    "long rows": lambda: normal(8, 2**20),
    "awkward width": lambda: normal(4096, 1100),
}


def show(name: str, case: str, x: Any, ours: Call, peer: Call, limit: Call) -> None:
    t = race({"ours": ours, "peer": peer, "limit": limit})
    ratios = times(t["peer"] / t["ours"]), times(t["ours"] / t["limit"])
    row(name, case, f"{x.shape[0]} × {x.shape[1]}", duration(t["ours"]), *ratios)


def other_inputs(case: str, x: Any) -> None:
    """Time the transforms and the sampler on one kind of input.

    The peers need C order, and faiss needs float32. Their times include any conversion.
    """
    d, copy = x.shape[1], partial(x.copy, "K")
    if d.bit_count() == 1:
        # Both write to `out`, which is the peer's fastest form.
        out, twin = np.empty(x.shape, x.dtype), np.empty_like(x)
        calls = partial(fwht, x, out=out), partial(fht_cpu.fht, x, out=out)
        show("`fwht`", case, x, *calls, partial(np.copyto, twin, x))
    chain, rotation = HadamardChain(d), faiss.HadamardRotation(d, 0)
    show("`HadamardChain`", case, x, partial(chain.apply, x), partial(rotation.apply, x), copy)
    outputs = 2048 if d < 2**20 else 128  # scikit-learn's matrix is then 512 MiB
    ours, peer = (
        partial(make(gamma=1 / d, n_components=outputs).fit(x).transform, x)
        for make in (RBFSampler, sklearn.kernel_approximation.RBFSampler)
    )
    fill = partial(np.full, (len(x), outputs), 1, x.dtype)
    show(f"`RBFSampler({outputs})`", case, x, ours, peer, fill if outputs > d else copy)


def fitting(ours: Any, peer: Any, columns: int, outputs: int) -> None:
    X = normal(100, columns)
    makers = {"ours": ours, "peer": peer}
    t = race({name: partial(make(n_components=outputs).fit, X) for name, make in makers.items()})
    name = f"`{ours.__name__}.fit`, {columns} → {outputs}"
    row(name, duration(t["ours"]), times(t["peer"] / t["ours"]))


def importing(ours: str, peer: str) -> None:
    codes = {"ours": ours, "peer": peer}
    run = partial(subprocess.run, check=True)
    t = race({name: partial(run, [sys.executable, "-c", code]) for name, code in codes.items()}, 3)
    row(f"`{ours}`", duration(t["ours"]), times(t["peer"] / t["ours"]))


def second_thread(name: str, call: Call, limit: Call) -> None:
    def on(threads: int) -> None:
        orthogon.set_num_threads(threads)
        call()

    with threadpool_limits(2):
        t = race({"one": partial(on, 1), "two": partial(on, 2), "limit": limit})
    row(name, duration(t["one"]), times(t["one"] / t["limit"]), times(t["one"] / t["two"]))


def main() -> None:
    describe_machine(["fht_cpu", "faiss-cpu", "scikit-learn"])
    sklearn.set_config(assume_finite=True)
    columns = "what", "case", "shape", "time", "speed over the peer", "time over the limit"
    header("Other inputs", *columns)
    for case, make in INPUTS.items():
        other_inputs(case, make())

    header("Fitting a sampler, and importing", "what", "time", "speed over scikit-learn")
    for shape in ((16, 100), (16, 2048), (784, 100), (784, 4096), (4096, 8192)):
        fitting(RBFSampler, sklearn.kernel_approximation.RBFSampler, *shape)
    gaussian = sklearn.random_projection.GaussianRandomProjection
    fitting(OrthogonalRandomProjection, gaussian, 16384, 1024)
    peer = "from sklearn.kernel_approximation import RBFSampler"
    for code in ("import orthogon", "from orthogon import RBFSampler"):
        importing(code, peer)

    header("A second thread", "what", "time on one", "over the limit", "speed from a second")
    x, long = normal(4096, 1024), normal(1, 2**20)
    second_thread("`fwht`", partial(fwht, x), x.copy)
    second_thread("`fwht`, one row of 2²⁰", partial(fwht, long), long.copy)
    for kind in (HadamardChain, Kac, Haar):
        second_thread(f"`{kind.__name__}`", partial(kind(1024).apply, x), x.copy)
    sampler = RBFSampler(gamma=1e-3, n_components=4096).fit(x)
    fill = partial(np.full, (len(x), 4096), 1, x.dtype)
    second_thread("`RBFSampler(4096)`", partial(sampler.transform, x), fill)


if __name__ == "__main__":
    main()
