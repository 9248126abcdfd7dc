"""The public data sets that studies read. docs/accuracy.md says where each comes from."""

from itertools import takewhile
from pathlib import Path
from typing import NamedTuple

import numpy as np
from sklearn.datasets import load_digits
from sklearn.preprocessing import scale

from orthogon.cli._reading import console
from orthogon.cli.tables import ArrayTable, Chunk, Kind, ReadOptions, open_table
from orthogon.studies._data import Data

_FEWEST_ROWS, _MOST_ROWS = 100, 20_000


class _Source(NamedTuple):
    file: str
    width: int
    target: str | None
    key: str | None = None


_SOURCES = {
    "wine": _Source("winequality-white.csv", 11, "quality"),
    "letter": _Source("letter-recognition.csv", 16, "letter"),
    "GloVe": _Source("glove_50d_20k.npz", 50, None, "vectors"),
    "Fashion": _Source("fashion_mnist_12k.npz", 784, "y_train", "x_train"),
}


def load_data(folder: Path | None) -> list[Data]:
    """The sets that the folder has, or with no folder scikit-learn's digits."""
    if folder is None:
        console.print("Using scikit-learn's digits; --data names a folder of other data.")
        return [Data("digits", *load_digits(return_X_y=True))]
    missing = [source.file for source in _SOURCES.values() if not (folder / source.file).is_file()]
    if len(missing) == len(_SOURCES):
        raise FileNotFoundError(
            f"--data must be a folder with any of {', '.join(missing)}; {folder} is not."
        )
    if missing:
        console.print(f"Left out, since {folder} lacks them: {', '.join(missing)}.")
    try:
        return [
            _read(name, folder, own) for name, own in _SOURCES.items() if own.file not in missing
        ]
    except ValueError as error:
        raise ValueError(
            f"{error}\nA study takes no flags for reading. Replace the file, or move it away."
        ) from error


def _read(name: str, folder: Path, source: _Source) -> Data:
    with open_table(folder / source.file, ReadOptions(key=source.key)) as table:
        target = table.find_all([source.target] if source.target else [])
        columns = [c for c in table.columns if c.kind is Kind.NUMBER and not c.beside]
        columns = [column for column in columns if column not in target]
        if len(columns) != source.width or table.n_rows < _FEWEST_ROWS:
            raise ValueError(
                f"{table.name} should have {source.width} columns of numbers as inputs, and at "
                f"least {_FEWEST_ROWS} rows. It has {len(columns)} and {table.n_rows:,}."
            )
        if table.n_rows > _MOST_ROWS:
            console.print(f"Using the first {_MOST_ROWS:,} rows of {table.name}.")
        wanted = takewhile(lambda chunk: chunk.rows[0] < _MOST_ROWS, table.chunks(columns, target))
        X, texts, _ = Chunk.join(list(wanted)).take(slice(_MOST_ROWS))
    y = np.unique(texts[0], return_inverse=True)[1] if texts else None
    return Data(name, X.astype(float) if isinstance(table, ArrayTable) else scale(X), y)
