"""The vector index beside faiss and turbovec: recall at equal bytes, poor samples, and scores.

python benchmarks/search.py FOLDER [recall] [samples] [building] [scores]
"""

import sys
from functools import partial
from pathlib import Path
from typing import Any

import faiss
import intervals
import numpy as np
import search_peers as peers
from scipy.stats import gmean
from search_data import N_QUERIES, Floats, K, Task, tasks, unit
from timing import Call, describe_machine, duration, header, race, row, times

from orthogon import VectorIndex, VectorQuantizer
from orthogon.storage._file import to_bytes
from orthogon.studies._timing import result_and_time

RATES = 1, 2, 4
SEEDS = range(5)
FAMILIES = "PQ", "PQ, fast scan", "OPQ", "RaBitQ", "RaBitQ, fast scan", "EDEN"


def ours(task: Task, bits: float, seed: int = 0, sample: Floats | None = None) -> VectorIndex:
    quantizer = VectorQuantizer(bits=bits, metric=task.metric, random_state=seed)
    index = VectorIndex(quantizer if sample is None else quantizer.fit(sample))
    index.add(task.rows)
    return index


def recalls_of(index: Any, task: Task) -> Any:
    return task.recalls(index.search(task.queries, K)[1])


def recall(sets: list[Task], folder: Path) -> None:
    columns = "ours", *FAMILIES, "turbovec", "our misses over the best peer's"
    header("Recall@10 at equal bytes", "data", "bytes", *columns)
    ratios, fixed = [], []
    for task in sets:
        for bits in RATES:
            indexes = [ours(task, bits, seed) for seed in SEEDS]
            own = np.array([recalls_of(index, task) for index in indexes])
            size = indexes[0].quantizer.code_size_
            ranked = sorted(peers.measure(task, size), key=lambda one: np.mean(one["recalls"]))
            best = {one["family"]: one for one in ranked}
            found = {name: np.array(one["recalls"]) for name, one in best.items()}
            if bits > 1 and task.metric != "l2":
                hits = peers.turbo(task.rows, bits).search(peers.padded(task.queries), K)[1]
                found["turbovec"] = task.recalls(hits)
            rival = max(found.values(), key=lambda values: values.mean())
            cells = [f"{found[name].mean():.3f}" if name in found else "" for name in columns[1:-1]]
            gain = intervals.gain(1 - own.mean(axis=0), 1 - rival)
            row(task.name, size, intervals.mean(own.mean(axis=1), ".3f"), *cells, gain)
            ratios.append((1 - own.mean()) / (1 - rival.mean()))
            sizes = [best[name]["fixed"] if name in best else 0 for name in ("PQ", "OPQ", "EDEN")]
            fixed.append((task.name, size, len(to_bytes(indexes[0].quantizer)), *sizes))
    print(f"\nGeometric mean on the first two sets: {gmean(ratios[: 2 * len(RATES)]):.3f}")
    header("Fixed overhead, in kB", "data", "bytes", "ours", "PQ", "OPQ", "EDEN")
    for name, code_size, *overheads in fixed:
        row(name, code_size, *(f"{int(own) / 1000:,.0f}" if own else "" for own in overheads))


def samples(sets: list[Task], folder: Path) -> None:
    fashion = np.load(folder / "fashion_mnist_12k.npz")
    images, first = sets[1].rows, fashion["y_train"] < 5
    queries = fashion["x_test"][fashion["y_test"] >= 5][:N_QUERIES].astype(np.float32)
    shifted = Task("Fashion 5–9", "l2", images[~first], queries)
    cases = [(task, "200 rows", task.rows[:200]) for task in sets]
    header(
        "Recall@10 from a poor sample: ours, RaBitQ",
        "data",
        "fitted on",
        *map("{} bit(s)".format, RATES),
    )
    for task, name, sample in [*cases, (shifted, "classes 0–4", images[first])]:
        cells = []
        for bits in RATES:
            own = [recalls_of(ours(task, bits, seed, sample), task).mean() for seed in SEEDS]
            theirs = []
            for metric in peers.METRICS[task.metric]:
                rival = peers.build(f"RR{sample.shape[1]},RaBitQ{bits}", metric, sample)
                rival.add(task.rows)
                theirs.append(recalls_of(rival, task).mean())
            cells.append(f"{intervals.mean(own, '.3f')}, {max(theirs):.3f}")
        row(task.name, name, *cells)


def building(sets: list[Task], folder: Path) -> None:
    def product_codes(task: Task, size: int) -> None:
        index = peers.build(f"PQ{size}np", "l2", task.rows)
        with peers.fast_training():
            index.add(task.rows)

    header("Fitting and encoding", "data", "bytes", "time", "speed over PQ")
    for task in sets[:2]:
        for bits in RATES:
            size = bits * task.rows.shape[1] // 8
            calls: dict[str, Call] = {
                "ours": partial(ours, task, bits),
                "PQ": partial(product_codes, task, size),
            }
            seconds = race(calls, rounds=3)
            row(task.name, size, duration(seconds["ours"]), times(seconds["PQ"] / seconds["ours"]))
    plain = faiss.index_factory(sets[0].rows.shape[1], "PQ48np")
    default = sum(
        result_and_time(partial(step, sets[0].rows))[1] for step in (plain.train, plain.add)
    )
    print(f"\nAt faiss's default threshold, the first row's PQ takes {default:.1f} s.")


def scores(sets: list[Task], folder: Path) -> None:
    glosses = sets[0]
    stream = np.random.default_rng(0)
    X = glosses.rows[:N_QUERIES]
    others = stream.choice(glosses.rows[N_QUERIES:], N_QUERIES)
    others = unit(others - X * np.vecdot(X, others)[:, None])
    columns = "itself", "cosine 0.9", "neighbours", "Fashion's neighbours", "GloVe's neighbours"
    header("Error of a score: mean ± deviation", "bits", *columns)
    for bits in RATES:
        index = ours(glosses, bits)
        errors = []
        for cosine in 1, 0.9:
            Q = cosine * X + (1 - cosine**2) ** 0.5 * others
            errors.append([index.search(q, 1, allowed=[i])[0] - cosine for i, q in enumerate(Q)])
        cells = [f"{np.mean(own):+.4f} ± {np.std(own):.4f}" for own in errors]
        for task in sets:
            found, true = _scores_of_neighbours(ours(task, bits), task)
            gaps, form = (found - true, ".4f") if task is glosses else (found / true - 1, ".2%")
            cells.append(f"{gaps.mean():+{form}} ± {gaps.std():{form}}")
        row(bits, *cells)


def _scores_of_neighbours(index: VectorIndex, task: Task) -> tuple[Any, Any]:
    """The index's, and the true ones."""
    found = []
    true = []
    for query, ids in zip(task.queries, task.truth, strict=True):
        own, order = index.search(query, K, allowed=ids)
        rows = task.rows[order[0]]
        found.append(own[0])
        true.append(((rows - query) ** 2).sum(axis=1) if task.metric == "l2" else rows @ query)
    return np.array(found), np.array(true)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (recall, samples, building, scores)}
    describe_machine(["faiss-cpu", "turbovec"])
    data = tasks(Path(sys.argv[1]))
    for chosen in sys.argv[2:] or parts:
        parts[chosen](data, Path(sys.argv[1]))
