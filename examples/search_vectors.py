"""Find similar words through faiss, from sign codes a sixth the size of their GloVe vectors.

    pip install faiss-cpu
    python search_vectors.py glove.6B.50d.txt king paris guitar

The file is one of Stanford's (Pennington, Socher and Manning, 2014; PDDL), from
https://nlp.stanford.edu/projects/glove/, or an .npz with the arrays `words` and `vectors`.
"""

import argparse
from pathlib import Path
from typing import Any

import faiss
import numpy as np
from numpy.typing import NDArray
from sklearn.preprocessing import normalize

from orthogon import SignHasher

N_BITS, CANDIDATES, NEIGHBOURS = 256, 100, 10


def read(path: Path) -> tuple[list[str], NDArray[np.float32]]:
    if path.suffix == ".npz":
        with np.load(path) as arrays:
            return arrays["words"].tolist(), arrays["vectors"].astype(np.float32)
    with path.open(encoding="utf-8-sig") as lines:
        words, numbers = zip(*(line.split(" ", 1) for line in lines if line.strip()), strict=True)
    return list(words), np.loadtxt(numbers, np.float32)


class Search:
    """Hamming distance shortlists the candidates, and their true cosines rank them."""

    def __init__(self, vectors: NDArray[np.float32]) -> None:
        self.vectors = normalize(vectors)
        self.hasher = SignHasher(n_bits=N_BITS, center=True, random_state=0)
        self.index = faiss.IndexBinaryFlat(N_BITS)
        self.index.add(self.hasher.fit_transform(self.vectors))

    def nearest(self, row: int) -> NDArray[Any]:
        query = self.vectors[row]
        _, (found,) = self.index.search(self.hasher.transform(query[None]), CANDIDATES)
        found = found[(found >= 0) & (found != row)]
        return np.asarray(found[np.argsort(-self.vectors[found] @ query)[:NEIGHBOURS]])

    def recall(self, row: int) -> float:
        exact = np.argsort(-self.vectors @ self.vectors[row])[1 : 1 + NEIGHBOURS]
        return float(np.isin(exact, self.nearest(row)).mean())


def main() -> None:
    parser = argparse.ArgumentParser(description="Find similar words from sign codes.")
    parser.add_argument("file", type=Path)
    parser.add_argument("words", nargs="*")
    arguments = parser.parse_args()
    words, vectors = read(arguments.file)
    if unknown := set(arguments.words) - set(words):
        parser.error(f"{arguments.file} does not have {', '.join(sorted(unknown))}")

    search = Search(vectors)
    for word in arguments.words:
        print(f"{word}:", *(words[row] for row in search.nearest(words.index(word))))
    rows = range(0, len(words), 1 + len(words) // 200)
    print(f"recall@{NEIGHBOURS}: {np.mean([search.recall(row) for row in rows]):.1%}")


if __name__ == "__main__":
    main()
