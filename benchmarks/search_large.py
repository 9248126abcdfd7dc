"""The vector index on large sets: speed at a recall, builds, growth, and ten times the rows.

python benchmarks/search_large.py [queries] [rabitq] [building] [growing] [scale]

`rabitq` is `queries` without the other peers, and runs only if it is named.
"""

import sys
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import intervals
import numpy as np
import rabitqlib
import search_indexes as indexes
from matplotlib.figure import Figure
from search_data import KEPT, N_QUERIES, Floats, K, Task, blends, large_task
from search_indexes import LISTS, Entrant, use_threads
from sklearn.cluster import KMeans
from timing import Call, describe_machine, duration, header, race, row, times

import orthogon
from orthogon.studies._timing import result_and_time

RECALLS = 0.9, 0.95
OUR_BITS = {"words": (3, 4, 5), "glosses": (2, 3, 4), "Fashion": (1, 2, 4)}
PEER_BITS = {"words": (4, 5, 6), "glosses": (3, 4, 5), "Fashion": (2, 3, 4)}
THREADS = 2
ROUNDS = 3

# A peer is compared with an index of ours if it takes at most this many times its bytes.
MORE_BYTES = 1.25

# For each entrant that reaches a recall: its queries a second alone, and all at once.
Speeds = dict[int, tuple[float, float]]


def large_tasks() -> Iterator[Task]:
    return map(large_task, LISTS)


def recall_at(task: Task, entrant: Entrant, effort: int) -> float:
    return float(task.recalls(entrant.search(task.queries, effort, THREADS)).mean())


def least_effort(task: Task, entrant: Entrant, wanted: float) -> int | None:
    """To within 3%. Recall that has stopped rising is taken not to get there."""
    low = 0
    high = 1
    before = 0.0
    while (found := recall_at(task, entrant, high)) < wanted:
        if high >= entrant.most_effort or (high > 64 and found - before < (wanted - found) / 4):
            return None
        before = found
        low = high
        high = min(2 * high, entrant.most_effort)
    while high - low > max(1, 0.03 * high):
        middle = (low + high) // 2
        if recall_at(task, entrant, middle) >= wanted:
            high = middle
        else:
            low = middle
    return high


def one_by_one(entrant: Entrant, Q: Floats, effort: int) -> Call:
    rows = list(Q[:, None])
    return lambda: [entrant.search(own, effort, 1) for own in rows]


def speeds_at(task: Task, entrants: list[Entrant], wanted: float) -> Speeds:
    found = {place: least_effort(task, own, wanted) for place, own in enumerate(entrants)}
    efforts = {place: effort for place, effort in found.items() if effort}
    use_threads(1)
    alone = race(
        {str(p): one_by_one(entrants[p], task.queries, e) for p, e in efforts.items()}, ROUNDS
    )
    use_threads(THREADS)
    calls = {
        str(p): partial(entrants[p].search, task.queries, e, THREADS) for p, e in efforts.items()
    }
    together = race(calls, ROUNDS)
    return {p: (N_QUERIES / alone[str(p)], N_QUERIES / together[str(p)]) for p in efforts}


def queries(*, all_peers: bool = True) -> None:
    figure = Figure(figsize=(13, 4.2), layout="constrained")
    verdicts = []
    for task, axes in zip(large_tasks(), figure.subplots(1, 3), strict=True):
        entrants = [indexes.ours(task, bits) for bits in OUR_BITS[task.name]]
        entrants += [
            indexes.ivf_rabitq(task, n, bits)
            for bits in PEER_BITS[task.name]
            for n in LISTS[task.name]
        ]
        if all_peers:
            entrants += indexes.other_peers(task)
        speeds = [speeds_at(task, entrants, wanted) for wanted in RECALLS]
        columns = [f"{way} at {wanted:.2f}" for wanted in RECALLS for way in ("alone", "at once")]
        header(f"{task.name}: queries a second", "index", "bytes", "build", *columns)
        for place, own in enumerate(entrants):
            cells = [
                f"{at[place][way]:,.0f}" if place in at else "" for at in speeds for way in (0, 1)
            ]
            name = ", ".join(filter(None, [own.family, own.setting]))
            row(name, f"{own.bytes_a_row:,.0f}", f"{own.build_seconds:.1f} s", *cells)
        verdicts += [(task.name, *cells) for cells in against_rabitq(entrants, speeds)]
        if all_peers:
            plot(axes, task, entrants)
    header("Our speed over the best IVF-RaBitQ's in as many bytes", "data", "ours", *columns)
    for verdict in verdicts:
        row(*verdict)
    if all_peers:
        labels = dict(zip(*reversed(figure.axes[0].get_legend_handles_labels()), strict=True))
        figure.legend(labels.values(), labels, loc="outside right center")
        figure.savefig(KEPT / "search.png", dpi=100)
        print(f"\nWrote {KEPT / 'search.png'}.")


def against_rabitq(entrants: list[Entrant], speeds: list[Speeds]) -> Iterator[list[str]]:
    for place, own in enumerate(entrants):
        if own.family != "ours":
            continue
        most_bytes = MORE_BYTES * own.bytes_a_row
        rivals = [
            p
            for p, e in enumerate(entrants)
            if e.family == "IVF-RaBitQ" and e.bytes_a_row <= most_bytes
        ]
        cells = [own.setting]
        for at in speeds:
            for way in 0, 1:
                best = max((at[p][way] for p in rivals if p in at), default=0)
                if place in at:
                    cells.append(times(at[place][way] / best) if best else "only ours")
                else:
                    cells.append("only theirs" if best else "neither")
        yield cells


def plot(axes: Any, task: Task, entrants: list[Entrant]) -> None:
    """A line for each index, from one thread and one query a call."""
    families = list(dict.fromkeys(own.family for own in entrants))
    for own in entrants:
        points: list[tuple[float, float]] = []
        effort = 2 if own.most_effort > 1 else 1
        while effort <= own.most_effort and (not points or points[-1][1] > 700):
            found = recall_at(task, own, effort)
            if found > 0.7:
                use_threads(1)
                seconds = result_and_time(one_by_one(own, task.queries[:300], effort))[1]
                use_threads(THREADS)
                points.append((found, 300 / seconds))
            if found > 0.99 or (effort > 32 and len(points) > 1 and found - points[-2][0] < 0.002):
                break
            effort *= 2
        style = {
            "color": f"C{families.index(own.family)}",
            "linewidth": 2.5 if own.family == "ours" else 1,
        }
        axes.plot(*np.reshape(points, (-1, 2)).T, ".-", label=own.family, **style)
    axes.set(title=task.name, xlabel="recall@10", xlim=(0.8, 1), yscale="log")
    axes.set_ylabel("queries a second" if task.name == "words" else "")


def rabitq() -> None:
    queries(all_peers=False)


def building() -> None:
    columns = "4 √n lists", "the same, fast codes", "√n lists, fast codes"
    header("A build at 4 bits, and its speed over IVF-RaBitQ's", "data", "ours", *columns)
    for task in large_tasks():
        few, many = LISTS[task.name]
        peer = partial(indexes.filled, task, rabitqlib.IvfIndex, nbits=4)
        builds = [
            partial(peer, many),
            partial(peer, many, fast=True),
            partial(peer, few, fast=True),
        ]
        calls: dict[str, Call] = {"ours": partial(indexes.our_index, task, 4)}
        calls.update(zip(columns, builds, strict=True))
        # A call is so long that it needs no warming, and two rounds give its best.
        rounds = [
            {name: result_and_time(call)[1] for name, call in calls.items()} for _ in range(2)
        ]
        seconds = {name: min(own[name] for own in rounds) for name in calls}
        ratios = [times(seconds[name] / seconds["ours"]) for name in columns]
        row(task.name, f"{seconds['ours']:.1f} s", *ratios)


def growing() -> None:
    columns = "recall@10", "less that at once", "with all lists", "bytes", "a query", "adding"
    header("An index of 2 bits, by how its rows came", "data", "rows", *columns)
    for task in large_tasks():
        topics = KMeans(12, random_state=0).fit(task.rows[:20_000]).predict(task.rows)
        ways: dict[str, Any] = {
            "at once": [slice(None)],
            "one at a time": range(len(task.rows)),
            "12 topics in turn": [np.flatnonzero(topics == topic) for topic in range(12)],
        }
        built = {name: result_and_time(partial(grown, task, parts)) for name, parts in ways.items()}
        use_threads(1)
        calls = {name: partial(search_each, own, task.queries) for name, (own, _) in built.items()}
        seconds = race(calls, ROUNDS)
        use_threads(THREADS)
        at_once = task.recalls(built["at once"][0].search(task.queries, K)[1])
        for name, (index, adding) in built.items():
            found = task.recalls(index.search(task.queries, K)[1])
            full = task.recalls(index.search(task.queries, K, n_probes="all")[1])
            gap = intervals.mean(found - at_once, ".3f") if name != "at once" else ""
            size = indexes.file_size(index) / len(index)
            cells = f"{found.mean():.3f}", gap, f"{full.mean():.3f}", f"{size:.0f}"
            row(task.name, name, *cells, duration(seconds[name] / N_QUERIES), f"{adding:.1f} s")


def grown(task: Task, parts: Any) -> orthogon.VectorIndex:
    index = indexes.new_index(task, 2)
    ids = np.arange(len(task.rows))
    for part in parts:
        index.add(task.rows[part], ids[part])
    return index


def search_each(index: orthogon.VectorIndex, Q: Floats) -> None:
    for query in Q:
        index.search(query, K)


def blended_task(factor: int) -> Task:
    words = large_task("words")
    rows = blends(words.rows, factor * len(words.rows), seed=0)
    return Task(f"{len(rows):,}", "cosine", rows, blends(words.queries, N_QUERIES, seed=1))


def mebibytes(field: str) -> float:
    return int(Path("/proc/self/status").read_text().split(f"{field}:")[1].split()[0]) / 1024


def build_apart(factor: int) -> tuple[float, float, Any]:
    """For a new process: the seconds, the peak memory beyond the rows, and the true neighbours."""
    task = blended_task(factor)
    Path("/proc/self/clear_refs").write_text("5")  # which forgets the peak so far
    before = mebibytes("VmRSS")
    index, seconds = result_and_time(partial(indexes.our_index, task, 4))
    peak = mebibytes("VmHWM") - before
    orthogon.save(index, KEPT / f"blends-{factor}.npz")
    return seconds, peak, task.truth


def scale() -> None:
    Q = blends(large_task("words").queries, N_QUERIES, seed=1)
    header(
        "Blends of words, at 4 bits",
        "rows",
        "lists",
        "build",
        "file, MiB",
        "peak, MiB",
        "opening, mapped",
    )
    built = []
    for factor in 1, 10:
        with ProcessPoolExecutor(1, get_context("spawn")) as pool:
            seconds, peak, truth = pool.submit(build_apart, factor).result()
        path = KEPT / f"blends-{factor}.npz"
        opening = race({"": partial(orthogon.load, path, mmap=True)}, ROUNDS)[""]
        index = orthogon.load(path)
        size = path.stat().st_size / 2**20
        row(
            f"{len(index):,}",
            f"{index.n_lists:,}",
            f"{seconds:.1f} s",
            f"{size:.0f}",
            f"{peak:.0f}",
            duration(opening),
        )
        task = Task("", "cosine", Q[:0], Q)
        task.truth = truth
        built.append((task, indexes.entered(index, "", seconds)))
        path.unlink()
    header("A query among them", "recall@10", "fewer rows", "ten times as many", "ratio")
    for wanted in 0.8, 0.85, 0.9:
        efforts = [least_effort(task, own, wanted) for task, own in built]
        use_threads(1)
        pairs = zip("ab", built, efforts, strict=True)
        taken = race(
            {name: one_by_one(own, Q, e or own.most_effort) for name, (_, own), e in pairs}, ROUNDS
        )
        use_threads(THREADS)
        cells = [
            f"{duration(own / N_QUERIES)}, {e} lists"
            for own, e in zip(taken.values(), efforts, strict=True)
        ]
        row(wanted, *cells, times(taken["b"] / taken["a"]))


if __name__ == "__main__":
    parts: dict[str, Any] = {part.__name__: part for part in (queries, building, growing, scale)}
    use_threads(THREADS)
    describe_machine(["rabitqlib", "faiss-cpu", "hnswlib", "turbovec"])
    for chosen in sys.argv[1:] or parts:
        (parts | {"rabitq": rabitq})[chosen]()
