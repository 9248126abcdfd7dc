"""The public data sets that studies read. docs/measurements/index.md credits each."""

from collections.abc import Callable
from itertools import takewhile
from pathlib import Path
from typing import NamedTuple

import numpy as np
from sklearn.datasets import load_digits
from sklearn.preprocessing import scale

from orthogon.cli.files._arrays import ArrayTable
from orthogon.cli.files._opening import open_table
from orthogon.cli.files._options import ReadOptions
from orthogon.studies._data import Data
from orthogon.tables._choice import choose_columns
from orthogon.tables._columns import Kind
from orthogon.tables._reading import Chunk, read
from orthogon.tables._table import Remedies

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


def load_data(folder: Path | None, say: Callable[[str], object] = print) -> list[Data]:
    """The sets that the folder has, or with no folder scikit-learn's digits."""
    if folder is None:
        say("Using scikit-learn's digits; --data names a folder of other data.")
        return [Data("digits", *load_digits(return_X_y=True))]
    missing = [source.file for source in _SOURCES.values() if not (folder / source.file).is_file()]
    if len(missing) == len(_SOURCES):
        raise FileNotFoundError(
            f"--data must be a folder with any of {', '.join(missing)}; {folder} is not."
        )
    if missing:
        say(f"Left out, since {folder} lacks them: {', '.join(missing)}.")
    try:
        return [
            _read(name, folder, own, say)
            for name, own in _SOURCES.items()
            if own.file not in missing
        ]
    except ValueError as error:
        raise ValueError(
            f"{error}\nA study takes no flags for reading. Replace the file, or move it away."
        ) from error


def _read(name: str, folder: Path, source: _Source, say: Callable[[str], object]) -> Data:
    with open_table(folder / source.file, ReadOptions(key=source.key)) as table:
        table.remedies = Remedies(skip_rows="", leave_out="", as_categories="")
        target = table.find(source.target) if source.target else None
        choice = choose_columns(table, target=target, kinds=[Kind.NUMBER])
        columns = choice.columns
        assert table.n_rows is not None
        if len(columns) != source.width or table.n_rows < _FEWEST_ROWS:
            raise ValueError(
                f"{table.name} should have {source.width} columns of numbers as inputs, and at "
                f"least {_FEWEST_ROWS} rows. It has {len(columns)} and {table.n_rows:,}."
            )
        choice.check()
        if gaps := [profile.column.name for profile in choice.profiles if profile.n_missing]:
            raise ValueError(f"{table.name} has missing cells in column {gaps[0]!r}.")
        say(f"{table.name}: {table.n_rows:,} rows of {len(columns)} numbers, none missing.")
        if table.n_rows > _MOST_ROWS:
            say(f"Using the first {_MOST_ROWS:,} rows of {table.name}.")
        chunks = read(table, columns, [target] if target else [])
        wanted = takewhile(lambda chunk: chunk.rows[0] < _MOST_ROWS, chunks)
        X, texts, _ = Chunk.join(list(wanted)).take(slice(_MOST_ROWS))
    y = np.unique(texts[0], return_inverse=True)[1] if texts else None
    return Data(name, X.astype(float) if isinstance(table, ArrayTable) else scale(X), y)
