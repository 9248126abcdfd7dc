"""Sign codes against faiss's IndexLSH: `hashing.py [DATA_FOLDER]`."""

from functools import partial
from typing import Any

import faiss
import numpy as np
from datasets import load_available
from intervals import mean
from numpy.typing import NDArray
from sklearn.preprocessing import normalize
from timing import describe_machine, duration, header, normal, race, row, times

from orthogon import CrossPolytopeHasher, SignHasher

SEEDS = range(10)
QUERIES, NEIGHBOURS = 500, 10


def peer(d: int, n_bits: int, seed: int = 0) -> Any:
    index = faiss.IndexLSH(d, n_bits)
    index.rrot.init(seed)
    return index


def speed() -> None:
    header("Encoding", "rows × columns → bits", "time", "speed over `IndexLSH`")
    for n, d, n_bits in [
        (10_000, 784, 1024),
        (1, 784, 1024),
        (10_000, 128, 256),
        (10_000, 50, 256),
    ]:
        X = normal(n, d)
        ours, theirs = SignHasher(n_bits=n_bits).fit(X), peer(d, n_bits)
        t = race({"ours": partial(ours.transform, X), "peer": partial(theirs.sa_encode, X)})
        row(f"{n:,} × {d} → {n_bits:,}", duration(t["ours"]), times(t["peer"] / t["ours"]))

    header("Eight cross-polytope hashes", "rows × columns", "time", "speed over NumPy")
    for d in (16, 128, 784):
        X, matrix = normal(10_000, d), normal(d, 8 * d)
        t = race(
            {
                "ours": partial(CrossPolytopeHasher().fit(X).transform, X),
                "peer": partial(largest_coordinates, X, matrix),
            }
        )
        row(f"10,000 × {d}", duration(t["ours"]), times(t["peer"] / t["ours"]))


def largest_coordinates(X: NDArray[Any], matrix: NDArray[Any]) -> Any:
    rotated = (X @ matrix).reshape(len(X), -1, X.shape[1])
    return np.abs(rotated, out=rotated).argmax(axis=2)


def recall(codes: NDArray[np.uint8], truth: NDArray[Any]) -> float:
    index = faiss.IndexBinaryFlat(8 * codes.shape[1])
    index.add(codes[QUERIES:])
    found = index.search(codes[:QUERIES], NEIGHBOURS)[1]
    return float((found[:, :, None] == truth[:, None]).sum() / truth.size)


def quality() -> None:
    header("Recall@10, in percent", "data", "bits", "`SignHasher`", "`IndexLSH`", '`"iid"`')
    for name, rows in load_available().items():
        if (d := rows.shape[1]) < 50:
            continue
        X = np.random.RandomState(0).permutation(normalize(rows - rows.mean(axis=0))).astype("f4")
        truth = np.argsort(-X[:QUERIES] @ X[QUERIES:].T)[:, :NEIGHBOURS]
        for n_bits in (256, 1024):
            make = partial(SignHasher, n_bits=n_bits)
            codes = (
                [make(random_state=seed).fit_transform(X) for seed in SEEDS],
                [peer(d, n_bits, seed).sa_encode(X) for seed in SEEDS],
                [make(method="iid", random_state=seed).fit_transform(X) for seed in SEEDS],
            )
            cells = (mean([100 * recall(c, truth) for c in some], ".1f") for some in codes)
            row(f"{name} ({d})", f"{n_bits:,}", *cells)


if __name__ == "__main__":
    describe_machine(["faiss-cpu"])
    speed()
    quality()
