"""The vector index beside faiss and turbovec: recall at equal bytes, poor samples, and speed.

python benchmarks/search.py FOLDER [recall] [samples] [building] [speed]
"""

import sys
import tracemalloc
from functools import partial
from pathlib import Path
from typing import Any

import faiss
import intervals
import numpy as np
import search_peers as peers
from matplotlib.figure import Figure
from scipy.stats import gmean
from search_data import KEPT, N_QUERIES, Floats, K, Task, tasks
from timing import Call, describe_machine, duration, header, race, row, times

from orthogon import VectorIndex, VectorQuantizer
from orthogon.storage._file import to_bytes
from orthogon.studies._timing import result_and_time

RATES = 1, 2, 4
SEEDS = range(5)
FAMILIES = "PQ", "PQ, fast scan", "OPQ", "RaBitQ", "RaBitQ, fast scan", "EDEN"


def ours(task: Task, bits: float, seed: int = 0, sample: Floats | None = None) -> VectorIndex:
    quantizer = VectorQuantizer(bits=bits, metric=task.metric, random_state=seed)
    index = VectorIndex(quantizer.fit(task.rows if sample is None else sample))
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


def million(glosses: Task) -> Task:
    """Sums of three glosses, which keep their spread of variances."""
    stream, rows = np.random.default_rng(0), np.zeros((10**6, glosses.rows.shape[1]), np.float32)
    for part in np.split(rows, 100):
        for weight in 1, 0.7, 0.5:
            part += weight * stream.choice(glosses.rows, len(part))
        part /= np.linalg.norm(part, axis=1, keepdims=True)
    return Task("a million", "cosine", rows, glosses.queries)


def speed(sets: list[Task], folder: Path) -> None:
    task = million(sets[0])
    header("Memory beyond the codes and ids, while fitting and adding", "rows", "MiB")
    for count in 10**5, 10**6:
        tracemalloc.start()
        index = ours(Task("", "cosine", task.rows[:count], task.queries), 2)
        row(f"{count:,}", round((tracemalloc.get_traced_memory()[1] - count * (96 + 8)) / 2**20))
        tracemalloc.stop()
    flat, fast = (
        peers.build("Flat", "ip", task.rows[:1]),
        peers.build("PQ192x4fs", "ip", task.rows[:20_000]),
    )
    for peer in flat, fast:
        peer.add(task.rows)
    small = ours(task, 1)
    searches = {
        "ours, 96 B": index.search,
        "ours, 96 B, reranked": partial(index.search, rerank=task.rows),
        "ours, 48 B": small.search,
        "ours, 48 B, reranked": partial(small.search, rerank=task.rows),
        "turbovec, 100 B": peers.turbo(task.rows, 2).search,
        "PQ fast scan, 96 B": fast.search,
        "PQ fast scan, 96 B, reranked": partial(_refined, faiss.IndexRefine(fast, flat)),
        "IndexFlat, 1,536 B": flat.search,
    }
    found = {
        name: task.recalls(search(task.queries, K)[1]).mean() for name, search in searches.items()
    }
    one, many = (
        race({name: partial(search, Q, K) for name, search in searches.items()}, rounds)
        for Q, rounds in ((task.queries[:1], 7), (task.queries, 3))
    )
    header("A million vectors", "index", "recall@10", "one query", "1,000 queries")
    for name in searches:
        row(name, f"{found[name]:.3f}", duration(one[name]), duration(many[name]))
    plot(found, one, {name: seconds / N_QUERIES for name, seconds in many.items()})


def _refined(index: Any, Q: Floats, k: int) -> Any:
    index.k_factor = (4 * k + 32) / k  # as many candidates as ours
    return index.search(Q, k)


def plot(found: dict[str, float], *timings: dict[str, float]) -> None:
    figure = Figure(figsize=(10, 4), layout="constrained")
    panels = figure.subplots(1, 2, sharey=True)
    for axes, seconds, title in zip(panels, timings, ("One query", "1,000 at once"), strict=True):
        for colour, name in enumerate(name for name in found if "reranked" not in name):
            both = [own for own in found if own.startswith(name)]
            speeds, recalls = [1 / seconds[own] for own in both], [found[own] for own in both]
            axes.plot(speeds, recalls, f"o:C{colour}", markerfacecolor="white")
            axes.plot(speeds[0], recalls[0], f"oC{colour}", label=name)
        axes.set(title=title, xlabel="queries a second", xlim=(0, None))
    panels[0].set_ylabel("recall@10")
    figure.legend(
        handles=panels[0].get_legend_handles_labels()[0],
        loc="outside right center",
        title="hollow: reranked",
    )
    figure.savefig(path := KEPT / "search.png", dpi=110)
    print(f"\nWrote {path}.")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (recall, samples, building, speed)}
    describe_machine(["faiss-cpu", "turbovec"])
    data = tasks(Path(sys.argv[1]))
    for chosen in sys.argv[2:] or parts:
        parts[chosen](data, Path(sys.argv[1]))
