"""The vectors that the search benchmark uses. docs/measurements/search.md credits each set."""

import gzip
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

KEPT = Path(__file__).parents[1] / "build" / "search"
N_QUERIES = 1000
K = 10

Floats = NDArray[np.float32]


@dataclass
class Task:
    """Rows to index, and queries that are not among them. Under cosine, all have length 1."""

    name: str
    metric: str
    rows: Floats
    queries: Floats

    @cached_property
    def truth(self) -> NDArray[np.intp]:
        best = np.empty((len(self.queries), 0), np.intp)
        merits = np.empty(best.shape)
        for start in range(0, len(self.rows), 20_000):
            rows = self.rows[start : start + 20_000].astype(np.float64)
            own = self.queries @ rows.T - ((rows**2).sum(axis=1) / 2 if self.metric == "l2" else 0)
            places = np.broadcast_to(start + np.arange(len(rows)), own.shape)
            better = (own > merits.min(axis=1, keepdims=True)).any(axis=0) if start else slice(None)
            merits = np.hstack([merits, own[:, better]])
            kept = np.argpartition(-merits, K)[:, :K] if merits.shape[1] > K else np.argsort(merits)
            best = np.take_along_axis(np.hstack([best, places[:, better]]), kept, axis=1)
            merits = np.take_along_axis(merits, kept, axis=1)
        return best

    def recalls(self, found: NDArray[np.int64]) -> NDArray[np.float64]:
        """For each query, the share of its true ten that was found."""
        return np.asarray((found[:, :, None] == self.truth[:, None]).any(axis=1).mean(axis=1))


def glosses() -> Floats:
    """Embeddings of WordNet's definitions, which are kept since they take minutes."""
    if not (path := KEPT / "glosses.npy").exists():
        from sentence_transformers import SentenceTransformer

        files = sorted(Path("/usr/share/wordnet").glob("data.*"))
        if not files:
            raise SystemExit("WordNet is missing. On Debian: apt install wordnet-base")
        lines = [line for file in files for line in file.read_text().splitlines()]
        texts = sorted({line.partition("| ")[2].strip() for line in lines if line[0] != " "})
        chosen = [texts[i] for i in np.random.RandomState(0).permutation(len(texts))]
        model = SentenceTransformer("sentence-transformers/all-MiniLM-L6-v2")
        KEPT.mkdir(parents=True, exist_ok=True)
        np.save(path, model.encode(chosen, batch_size=64))
    return np.asarray(np.load(path))


def tasks(folder: Path) -> list[Task]:
    sentences = glosses()[:16_000]
    fashion = np.load(folder / "fashion_mnist_12k.npz")
    images = [fashion[name].astype(np.float32) for name in ("x_train", "x_test")]
    words = np.load(folder / "glove_50d_20k.npz")["vectors"].astype(np.float32)
    words = np.random.RandomState(0).permutation(words)
    return [
        Task("glosses", "cosine", sentences[N_QUERIES:], sentences[:N_QUERIES]),
        Task("Fashion", "l2", images[0], images[1][:N_QUERIES]),
        Task("GloVe", "ip", words[N_QUERIES:], words[:N_QUERIES]),
    ]


def unit(X: Floats) -> Floats:
    return np.asarray(X / np.linalg.norm(X, axis=1, keepdims=True))


def words() -> Floats:
    path = KEPT / "words.npy"
    if not path.exists():
        raise SystemExit(f"Copy the file vocab/vectors of spaCy's en_core_web_lg 3.8 to {path}.")
    vectors = np.load(path)
    return unit(vectors[vectors.any(axis=1)])


def all_fashion() -> Floats:
    files = sorted(Path("/usr/share/datasets/fashion-mnist").glob("*-images-*"), reverse=True)
    if not files:
        raise SystemExit("Fashion-MNIST is missing. On Debian: apt install dataset-fashion-mnist")
    pixels = [
        np.frombuffer(gzip.decompress(file.read_bytes()), np.uint8, offset=16) for file in files
    ]
    return np.concatenate(pixels).reshape(-1, 784).astype(np.float32)


def large_task(name: str) -> Task:
    vectors = {"words": words, "glosses": glosses, "Fashion": all_fashion}[name]()
    vectors = vectors[np.random.RandomState(0).permutation(len(vectors))]
    metric = "l2" if name == "Fashion" else "cosine"
    return Task(name, metric, vectors[N_QUERIES:], vectors[:N_QUERIES])


def blends(vectors: Floats, count: int, seed: int) -> Floats:
    """Each is the direction of one random vector plus half of another."""
    stream = np.random.default_rng(seed)
    rows = np.empty((count, vectors.shape[1]), np.float32)
    for part in np.array_split(rows, 1 + count // 10_000):
        part[:] = unit(stream.choice(vectors, len(part)) + stream.choice(vectors, len(part)) / 2)
    return rows
