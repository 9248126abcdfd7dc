"""Our index and its peers behind one face, for sets that are too large to scan."""

import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any

import faiss
import hnswlib
import rabitqlib
import search_peers
from search_data import KEPT, Floats, K, Task

import orthogon
from orthogon.studies._timing import result_and_time

# About √n and 4 √n.
LISTS = {"words": (512, 2048), "glosses": (256, 1024), "Fashion": (256, 1024)}

_WIDEST_BEAM = 1024


@dataclass
class Entrant:
    """`search` takes queries, an effort such as the probes, and the threads; and gives ids."""

    family: str
    setting: str
    bytes_a_row: float
    build_seconds: float
    most_effort: int
    search: Callable[[Floats, int, int], Any]


def use_threads(count: int) -> None:
    """For the libraries that take no such argument."""
    orthogon.set_num_threads(count)
    faiss.omp_set_num_threads(count)


def new_index(task: Task, bits: float) -> orthogon.VectorIndex:
    return orthogon.VectorIndex(
        orthogon.VectorQuantizer(bits=bits, metric=task.metric, random_state=0)
    )


def our_index(task: Task, bits: float) -> orthogon.VectorIndex:
    index = new_index(task, bits)
    index.add(task.rows)
    return index


def file_size(index: orthogon.VectorIndex) -> int:
    path = KEPT / "ours.npz"
    orthogon.save(index, path)
    size = path.stat().st_size
    path.unlink()
    return size


def ours(task: Task, bits: float) -> Entrant:
    index, seconds = result_and_time(partial(our_index, task, bits))
    return entered(index, f"{bits} bit(s)", seconds)


def entered(index: orthogon.VectorIndex, setting: str, seconds: float) -> Entrant:
    def search(Q: Floats, effort: int, _: int) -> Any:
        return index.search(Q, K, n_probes=effort)[1]

    size = file_size(index) / len(index)
    return Entrant("ours", setting, size, seconds, index.n_lists - 1, search)


def _kept(
    task: Task, name: str, build: Callable[[], Any], save: Callable[[Any, str], object]
) -> tuple[str, float, float]:
    """A peer's file, its bytes a row and its build's time, kept since some take minutes."""
    path = KEPT / f"{task.name}-{name}.index"
    record = path.with_suffix(".json")
    if not record.exists():
        index, seconds = result_and_time(build)
        save(index, str(path))
        record.write_text(json.dumps(seconds))
    return str(path), Path(path).stat().st_size / len(task.rows), json.loads(record.read_text())


def filled(task: Task, kind: Any, *arguments: int, fast: bool = False, **options: Any) -> Any:
    index = kind(task.rows.shape[1], *arguments, metric=task.metric, seed=0, **options)
    index.add(task.rows, **({"fast_quantization": True} if fast else {}))
    return index


def _from_rabitqlib(
    task: Task, kind: Any, *arguments: int, **options: Any
) -> tuple[Any, float, float]:
    name = "-".join(map(str, [kind.__name__, version("rabitqlib"), *arguments, *options.values()]))
    build = partial(filled, task, kind, *arguments, **options)
    path, size, seconds = _kept(task, name, build, kind.save)
    return kind.load(path), size, seconds


def ivf_rabitq(task: Task, lists: int, bits: int) -> Entrant:
    index, size, seconds = _from_rabitqlib(task, rabitqlib.IvfIndex, lists, nbits=bits)

    # Its more accurate tables find at most 0.002 more, and are no faster at equal recall.
    def search(Q: Floats, effort: int, threads: int) -> Any:
        return index.search(Q, K, effort, high_accuracy=False, num_threads=threads)[0]

    return Entrant("IVF-RaBitQ", f"{bits} bits, {lists} lists", size, seconds, lists, search)


def other_peers(task: Task) -> Iterator[Entrant]:
    yield _graph(task, "SymphonyQG", "", rabitqlib.SymqgIndex)
    yield _graph(task, "HNSW-RaBitQ", "5 bits", rabitqlib.HnswIndex, nbits=5)
    yield _hnswlib(task)
    width = task.rows.shape[1]
    lists = LISTS[task.name][1]
    yield _faiss(task, "PQ, 4 bits", f"IVF{lists},PQ{width}x4fsr")
    yield _faiss(task, "RaBitQ, 4 bits", f"RR{width},IVF{lists},RaBitQfs4")
    if task.metric != "l2":
        yield _turbovec(task)


def _graph(task: Task, family: str, setting: str, kind: Any, **options: int) -> Entrant:
    index, size, seconds = _from_rabitqlib(task, kind, **options)

    def search(Q: Floats, effort: int, threads: int) -> Any:
        return index.search(Q, K, max(effort, K), num_threads=threads)[0]

    return Entrant(family, setting, size, seconds, _WIDEST_BEAM, search)


def _hnswlib(task: Task) -> Entrant:
    new = partial(hnswlib.Index, "l2" if task.metric == "l2" else "ip", task.rows.shape[1])

    def build() -> Any:
        index = new()
        index.init_index(len(task.rows), M=16, ef_construction=200, random_seed=0)
        index.add_items(task.rows)
        return index

    path, size, seconds = _kept(
        task, f"hnswlib-{version('hnswlib')}", build, hnswlib.Index.save_index
    )
    index = new()
    index.load_index(path)

    def search(Q: Floats, effort: int, threads: int) -> Any:
        index.set_ef(effort)
        return index.knn_query(Q, K, threads)[0].astype(int)

    return Entrant("hnswlib", "", size, seconds, _WIDEST_BEAM, search)


def _faiss(task: Task, setting: str, recipe: str) -> Entrant:
    def build() -> Any:
        index = search_peers.build(recipe, "l2" if task.metric == "l2" else "ip", task.rows)
        index.add(task.rows)
        return index

    path, size, seconds = _kept(
        task, f"faiss-{version('faiss-cpu')}-{recipe}", build, faiss.write_index
    )
    index = faiss.read_index(path)
    lists = faiss.extract_index_ivf(index)

    def search(Q: Floats, effort: int, _: int) -> Any:
        lists.nprobe = effort
        return index.search(Q, K)[1]

    return Entrant("faiss IVF fast scan", setting, size, seconds, lists.nlist, search)


def _turbovec(task: Task) -> Entrant:
    """It scans every row, on as many threads as it likes."""
    index, seconds = result_and_time(partial(search_peers.turbo, task.rows, 4))
    size = search_peers.padded(task.rows[:1]).size / 2 + 4

    def search(Q: Floats, *_: int) -> Any:
        return index.search(search_peers.padded(Q) if Q.shape[1] % 8 else Q, K)[1]

    return Entrant("turbovec", "4 bits", size, seconds, 1, search)
