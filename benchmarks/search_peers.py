"""The peers of the vector index, in every setting that fits a number of bytes."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.metadata import version
from typing import Any

import faiss
import numpy as np
import turbovec
from search_data import KEPT, Floats, K, Task

METRICS = {"ip": ["ip"], "l2": ["l2"], "cosine": ["ip", "l2"]}


@contextmanager
def fast_training() -> Iterator[None]:
    """By default faiss's k-means passes over its fused kernels, and is many times slower."""
    default = faiss.cvar.distance_compute_blas_threshold
    faiss.cvar.distance_compute_blas_threshold = 1
    try:
        yield
    finally:
        faiss.cvar.distance_compute_blas_threshold = default


def build(recipe: str, metric: str, training: Floats) -> Any:
    """A trained, empty faiss index."""
    kind = faiss.METRIC_L2 if metric == "l2" else faiss.METRIC_INNER_PRODUCT
    index: Any = faiss.index_factory(training.shape[1], recipe, kind)
    with fast_training():
        index.train(training)
    inner = faiss.downcast_index(index.index) if hasattr(index, "index") else index
    if isinstance(inner, faiss.IndexRaBitQ):
        inner.qb = 0  # float queries, which find the most
    return index


def settings(d: int, size: int) -> Iterator[tuple[str, str]]:
    """Each family's recipes whose codes take at most `size` bytes."""
    for family, parts, code in ("PQ", size, "np"), ("PQ, fast scan", 2 * size, "x4fs"):
        width = -(-d // parts) * parts
        yield family, f"Pad{width}," * (width > d) + f"PQ{parts}{code}"
    width = -(-d // size) * size
    yield "OPQ", f"Pad{width}," * (width > d) + f"OPQ{size},PQ{size}np"
    for name in "RaBitQ", "EDEN":
        for bits in range(1, 9):
            fitting = (w for w in range(d, 0, -1) if code_size(w, f"{name}{bits}") <= size)
            if (width := next(fitting, 0)) == d:
                yield name, f"RR{d},{name}{bits}"
            if width:
                yield name, f"PCAR{width},{name}{bits}"
            if width and name == "RaBitQ":
                yield "RaBitQ, fast scan", f"PCAR{width},RaBitQfs{bits}"


def code_size(d: int, recipe: str) -> int:
    return int(faiss.index_factory(d, recipe).sa_code_size())


def measure(task: Task, size: int) -> list[dict[str, Any]]:
    """Every setting's recalls and fixed bytes. They are kept, since OPQ takes minutes to train."""
    path = KEPT / f"faiss-{version('faiss-cpu')}-{task.name}-{size}.json"
    if not path.exists():
        results = []
        for family, recipe in settings(task.rows.shape[1], size):
            index = None
            for metric in METRICS[task.metric]:
                if index is not None and family == "OPQ":  # training does not depend on the metric
                    index.reset()
                    index.metric_type = index.index.metric_type = faiss.METRIC_L2
                else:
                    index = build(recipe, metric, task.rows)
                if metric == "ip" and recipe.startswith("PCAR"):
                    # Centring would change the order of inner products.
                    pca: Any = faiss.downcast_VectorTransform(index.chain.at(0))
                    pca.have_bias = False
                    index.index.train(pca.apply(task.rows))
                fixed = len(faiss.serialize_index(index))
                index.add(task.rows)
                recalls = task.recalls(index.search(task.queries, K)[1]).tolist()
                setting = {"family": family, "recipe": recipe, "metric": metric}
                results.append(setting | {"fixed": fixed, "recalls": recalls})
        KEPT.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(results))
    return list(json.loads(path.read_text()))


def padded(X: Floats) -> Floats:
    """turbovec takes widths that are multiples of 8."""
    return np.pad(X, ((0, 0), (0, -X.shape[1] % 8)))


def turbo(rows: Floats, bits: int) -> Any:
    """A filled turbovec index, which ranks by inner product."""
    rows = padded(rows)
    index = turbovec.TurboQuantIndex(dim=rows.shape[1], bit_width=bits)
    index.calibrate(rows[:20_000])
    index.add(rows)
    index.prepare()
    return index
