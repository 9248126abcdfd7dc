"""Speed of the samplers and the projection, in float32, against scikit-learn and xGPR."""

import importlib.util
from functools import partial
from typing import Any

import numpy as np
import scipy.sparse
import sklearn
import sklearn.kernel_approximation
from sklearn.random_projection import GaussianRandomProjection, SparseRandomProjection
from timing import Call, describe_machine, duration, header, normal, race, row, times

from orthogon import (
    MaternSampler,
    OrthogonalRandomProjection,
    PointwiseSampler,
    RBFSampler,
    SoftmaxSampler,
)

HAS_XGPR = importlib.util.find_spec("xGPR") is not None
if HAS_XGPR:
    import xGPR

LARGE = ((20000, 16, 1024), (8192, 256, 2048), (4096, 784, 4096), (2048, 4096, 8192))
FEW_OUTPUTS = ((20000, 16, 100), (20000, 100, 100), (20000, 784, 100), (2048, 4096, 100))
ONE_ROW = ((1, 16, 100), (1, 784, 100), (1, 784, 4096))
SAMPLERS: dict[str, Any] = {
    "RBF": RBFSampler,
    "Matérn": MaternSampler,
    "softmax": SoftmaxSampler,
    **{
        name: partial(PointwiseSampler, activation=name)
        for name in ("linear", "sign", "step", "relu", "cos", "erf", "tanh")
    },
}


def samplers(X: Any, outputs: int, gamma: float) -> dict[str, Call]:
    settings: dict[str, Any] = {"gamma": gamma, "n_components": outputs, "random_state": 0}
    ours = RBFSampler(**settings).fit(X)
    peer = sklearn.kernel_approximation.RBFSampler(**settings).fit(X)
    return {"ours": lambda: ours.transform(X), "peer": lambda: peer.transform(X)}


def large(rows: int, columns: int, outputs: int) -> None:
    X = normal(rows, columns)
    calls = samplers(X, outputs, 0.5 / columns)
    calls["fill"] = lambda: np.full((rows, outputs), 1, np.float32)
    if HAS_XGPR:
        rival = xGPR.KernelFGen(outputs, np.log([columns**-0.5]), columns, verbose=False)
        calls["xGPR"] = lambda: rival.predict(X)
    t = race(calls)
    row(
        f"{rows} × {columns} → {outputs}",
        duration(t["ours"]),
        times(t["peer"] / t["ours"]),
        times(t["xGPR"] / t["ours"]) if HAS_XGPR else "not installed",
        times(t["ours"] / t["fill"]),
    )


def unfavourable(kind: str, X: Any, outputs: int, gamma: float) -> None:
    t = race(samplers(X, outputs, gamma))
    shape = f"{X.shape[0]} × {X.shape[1]} → {outputs}"
    row(kind, shape, duration(t["ours"]), times(t["peer"] / t["ours"]))


def other_samplers(rows: int, columns: int, outputs: int) -> None:
    X = normal(rows, columns) * columns**-0.5
    fitted = {name: make(n_components=outputs).fit(X) for name, make in SAMPLERS.items()}
    t = race({name: partial(sampler.transform, X) for name, sampler in fitted.items()}, 15)
    baseline = t.pop("RBF")
    row(f"{rows} × {columns} → {outputs}", *(times(seconds / baseline) for seconds in t.values()))


def projection(kind: str, X: Any, outputs: int) -> None:
    makers = {
        "ours": OrthogonalRandomProjection,
        "Gaussian": GaussianRandomProjection,
        "sparse": partial(SparseRandomProjection, dense_output=True),
    }
    if X.shape[1] * outputs > 2**27:  # too large a matrix
        del makers["Gaussian"]
    t = race({name: partial(make(outputs).fit(X).transform, X) for name, make in makers.items()})
    shape, ours = f"{X.shape[0]} × {X.shape[1]} → {outputs}", t["ours"]
    row(
        kind,
        shape,
        duration(ours),
        *(times(t[name] / ours) if name in t else "" for name in ("Gaussian", "sparse")),
    )


def sparse_rows(columns: int) -> Any:
    return scipy.sparse.random_array(
        (2000, columns),
        density=100 / columns,
        format="csr",
        dtype=np.float32,
        random_state=np.random.default_rng(0),
    )


def kerdock(X: Any, outputs: int) -> None:
    """Haar blocks are applied as a product with their matrix."""
    samplers = {
        name: RBFSampler(gamma=0.01, n_components=outputs, method=name).fit(X)
        for name in ("kerdock", "hadamard", "haar")
    }
    ours, *others = race(
        {name: partial(one.transform, X) for name, one in samplers.items()}, 15
    ).values()
    row(f"{len(X)} × {X.shape[1]} → {outputs}", duration(ours), *(times(ours / t) for t in others))


def main() -> None:
    describe_machine(["scikit-learn", *["xGPR"] * HAS_XGPR])
    # Let scikit-learn skip its check for NaN, which is its fastest setting. Ours always checks.
    sklearn.set_config(assume_finite=True)
    shape, speed = "rows × columns → outputs", "speed over scikit-learn"
    header("`RBFSampler`", shape, "time", speed, "over xGPR", "time over filling the output")
    for case in LARGE:
        large(*case)

    header("`RBFSampler` where structure helps least", "case", shape, "time", speed)
    for kind, cases in (("few outputs", FEW_OUTPUTS), ("one row", ONE_ROW)):
        for rows, columns, outputs in cases:
            unfavourable(kind, normal(rows, columns), outputs, 0.5 / columns)
    unfavourable("Fortran order", np.asfortranarray(normal(20000, 784)), 100, 0.5 / 784)
    text = sparse_rows(100_000)
    for outputs in (100, 1024, 4096):
        unfavourable("sparse, 100 a row", text, outputs, 0.01)

    header("Other samplers: time over `RBFSampler`'s", shape, *list(SAMPLERS)[1:])
    for case in LARGE:
        other_samplers(*case)
    header(
        "`OrthogonalRandomProjection`",
        "case",
        shape,
        "time",
        f"{speed}'s Gaussian",
        "over its sparse",
    )
    projection("dense", normal(2048, 16384), 1024)
    for outputs in (256, 1024):
        projection("sparse, 100 a row", text, outputs)
        projection("sparse, 100 a row", sparse_rows(2**20), outputs)

    header("Kerdock sets", shape, "time", "over `hadamard`'s", "over a product's")
    for outputs in (1024, 4224):
        kerdock(normal(2048, 50), outputs)


if __name__ == "__main__":
    main()
