"""The vectors that the search benchmark uses. docs/measurements/search.md credits each set."""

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
        rows = self.rows.astype(np.float64)
        offsets = (rows**2).sum(axis=1) / 2 if self.metric == "l2" else 0
        parts = np.array_split(self.queries, 20)
        return np.vstack([np.argpartition(offsets - q @ rows.T, K)[:, :K].copy() for q in parts])

    def recalls(self, found: NDArray[np.int64]) -> NDArray[np.float64]:
        """For each query, the share of its true ten that was found."""
        return np.asarray((found[:, :, None] == self.truth[:, None]).any(axis=1).mean(axis=1))


def glosses(count: int = 16_000) -> Floats:
    """Embeddings of WordNet's definitions, which are kept since they take minutes."""
    if not (path := KEPT / f"glosses-{count}.npy").exists():
        from sentence_transformers import SentenceTransformer

        files = sorted(Path("/usr/share/wordnet").glob("data.*"))
        if not files:
            raise SystemExit("WordNet is missing. On Debian: apt install wordnet-base")
        lines = [line for file in files for line in file.read_text().splitlines()]
        texts = sorted({line.partition("| ")[2].strip() for line in lines if line[0] != " "})
        chosen = [texts[i] for i in np.random.RandomState(0).permutation(len(texts))[:count]]
        model = SentenceTransformer("sentence-transformers/all-MiniLM-L6-v2")
        KEPT.mkdir(parents=True, exist_ok=True)
        np.save(path, model.encode(chosen, batch_size=64))
    return np.asarray(np.load(path))


def tasks(folder: Path) -> list[Task]:
    sentences = glosses()
    fashion = np.load(folder / "fashion_mnist_12k.npz")
    images = [fashion[name].astype(np.float32) for name in ("x_train", "x_test")]
    words = np.load(folder / "glove_50d_20k.npz")["vectors"].astype(np.float32)
    words = np.random.RandomState(0).permutation(words)
    return [
        Task("glosses", "cosine", sentences[N_QUERIES:], sentences[:N_QUERIES]),
        Task("Fashion", "l2", images[0], images[1][:N_QUERIES]),
        Task("GloVe", "ip", words[N_QUERIES:], words[:N_QUERIES]),
    ]
