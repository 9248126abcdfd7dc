"""The public data that the benchmarks read. docs/measurements/index.md credits each file."""

import sys
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from sklearn.datasets import load_digits
from sklearn.preprocessing import scale


def load_available() -> dict[str, NDArray[np.float64]]:
    """Load scikit-learn's digits, and the other sets if the command line gives their folder."""
    return {"digits": load_digits().data} | (load_all(Path(sys.argv[1])) if sys.argv[1:] else {})


def load_all(folder: Path) -> dict[str, NDArray[np.float64]]:
    """Load the four data sets. The two tables are standardised; the vectors and images are not."""
    wine = np.loadtxt(folder / "winequality-white.csv", delimiter=";", skiprows=1)[:, :-1]
    letter = np.loadtxt(
        folder / "letter-recognition.csv", delimiter=",", skiprows=1, usecols=range(1, 17)
    )
    return {
        "white wine": scale(wine),
        "letter": scale(letter),
        "GloVe": np.load(folder / "glove_50d_20k.npz")["vectors"].astype(np.float64),
        "Fashion": np.load(folder / "fashion_mnist_12k.npz")["x_train"].astype(np.float64),
    }
