"""The ratio of a peer's error to ours, on real data: `python accuracy.py DATA_FOLDER`."""

import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse
import sklearn.kernel_approximation
from datasets import load_all
from intervals import gain
from numpy.typing import NDArray
from scipy.spatial.distance import pdist
from sklearn.gaussian_process.kernels import Matern
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.preprocessing import normalize
from sklearn.random_projection import GaussianRandomProjection, SparseRandomProjection
from timing import header, row

from orthogon import (
    MaternSampler,
    OrthogonalRandomProjection,
    PointwiseSampler,
    RBFSampler,
    SoftmaxSampler,
    pointwise_kernel,
)

SEEDS = range(30)
ROWS = 300
METHODS = (
    "auto",
    "hadamard",
    "haar",
    "kac",
    "butterfly",
    "multi_rademacher",
    "simplex",
    "kerdock",
    "iid",
)


def sample_of(X: NDArray[Any]) -> NDArray[Any]:
    return X[np.random.RandomState(0).choice(len(X), ROWS, replace=False)]


def kernel_errors(make: Callable[..., Any], X: NDArray[Any], exact: NDArray[Any]) -> NDArray[Any]:
    """For each seed, the mean squared error of the kernel matrix."""
    features = (make(random_state=seed).fit_transform(X) for seed in SEEDS)
    return np.array([np.mean((Z @ Z.T - exact) ** 2) for Z in features])


def errors(make: Callable[..., Any], X: NDArray[Any], gamma: float, n: int) -> NDArray[Any]:
    sample, sampler = sample_of(X), partial(make, gamma=gamma, n_components=n)
    return kernel_errors(sampler, sample, rbf_kernel(sample, gamma=gamma))


def main(folder: Path) -> None:
    data = load_all(folder)
    medians = {name: RBFSampler(gamma="median").fit(X).gamma_ for name, X in data.items()}
    columns = [f"{name} ({X.shape[1]})" for name, X in data.items()]

    def gains(method: str, times_median: int = 1, n: int = 2048) -> list[str]:
        peer, ours = sklearn.kernel_approximation.RBFSampler, partial(RBFSampler, method=method)
        settings = [(X, medians[name] * times_median, n) for name, X in data.items()]
        return [
            "–"
            if method == "kerdock" and s[0].shape[1] > 64
            else gain(errors(peer, *s), errors(ours, *s))
            for s in settings
        ]

    header("By method, at the median γ and 2,048 outputs", "method", *columns)
    for method in METHODS:
        row(f"`{method}`", *gains(method))
    header("Where the gain shrinks, for `auto`", "setting", *columns)
    row("4 × the median γ", *gains("auto", times_median=4))
    row("16 × the median γ", *gains("auto", times_median=16))
    row("256 outputs", *gains("auto", n=256))
    kerdock_against_blocks(data)
    other_samplers(data["GloVe"])
    projections(data["Fashion"])


def kerdock_against_blocks(data: dict[str, NDArray[Any]]) -> None:
    header(
        "Error of plain blocks over `kerdock`",
        "columns",
        "outputs",
        "`auto` takes",
        "median γ",
        "16 × that",
    )
    for d, n in (
        (2, 2048),
        (3, 32),
        (5, 2048),
        (7, 200),
        (7, 288),
        (16, 288),
        (17, 512),
        (17, 2048),
        (32, 2048),
        (33, 1024),
        (50, 512),
        (50, 1024),
        (50, 4224),
    ):
        X = data["letter" if d <= 16 else "GloVe"][:, -d:]
        auto = RBFSampler(gamma="median", n_components=n).fit(X)
        names = "haar" if d <= 32 else "hadamard", "kerdock"
        plain, kerdock = (partial(RBFSampler, method=method) for method in names)
        settings = [(X, auto.gamma_ * multiple, n) for multiple in (1, 16)]
        row(
            d,
            n,
            f"`{auto.method_}`",
            *(gain(errors(plain, *s), errors(kerdock, *s)) for s in settings),
        )


def other_samplers(vectors: NDArray[Any]) -> None:
    X = normalize(sample_of(vectors))
    cases: dict[str, tuple[Callable[..., Any], NDArray[Any]]] = {
        f"`MaternSampler`, ν = {nu}": (partial(MaternSampler, nu=nu), Matern(nu=nu)(X))
        for nu in (0.5, 1.5)
    }
    cases["`SoftmaxSampler`"] = SoftmaxSampler, np.exp(X @ X.T)
    for name in ("linear", "sign", "step", "relu", "cos", "erf", "tanh"):
        exact = pointwise_kernel(X, activation=name)
        cases[f"`PointwiseSampler`, {name}"] = partial(PointwiseSampler, activation=name), exact
    header("Error of `iid` over `auto`, on unit GloVe vectors at 2,048 outputs", "sampler", "gain")
    for name, (make, exact) in cases.items():
        both = (partial(make, n_components=2048, method=method) for method in ("iid", "auto"))
        row(name, gain(*(kernel_errors(sampler, X, exact) for sampler in both)))


def projections(images: NDArray[Any]) -> None:
    header("scikit-learn's error in squared distances over ours", "data", "Gaussian", "sparse")
    wide = np.random.default_rng(0).standard_normal((60, 16384))  # independent of the peers' draws
    words = scipy.sparse.random_array((60, 100_000), density=1e-3, format="csr", random_state=0)
    for name, X, n in (
        ("Fashion, 784 → 256", sample_of(images), 256),
        ("normal, 16384 → 1024", wide, 1024),
        ("sparse, 100 a row, 100000 → 256", words, 256),
    ):
        exact, results = pdist(X.toarray() if X is words else X, "sqeuclidean"), []
        sparse = partial(SparseRandomProjection, dense_output=True)
        for kind in OrthogonalRandomProjection, GaussianRandomProjection, sparse:
            draws = (kind(n, random_state=seed).fit_transform(X) for seed in SEEDS)
            results.append(
                np.array([np.mean((pdist(Y, "sqeuclidean") / exact - 1) ** 2) for Y in draws])
            )
        row(name, gain(results[1], results[0]), gain(results[2], results[0]))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
