"""The public data sets that studies read. docs/measurements/index.md credits each."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np
from sklearn.datasets import load_digits
from sklearn.preprocessing import scale

from orthogon.data._batch import Batch
from orthogon.data._choice import choose_columns
from orthogon.data._columns import Kind
from orthogon.data._listener import Remedies
from orthogon.data.files._opening import open_table
from orthogon.studies._data import Data

_FEWEST_ROWS = 100
_MOST_ROWS = 20_000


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
    with open_table(folder / source.file, key=source.key).open() as table:
        target = table.find(source.target) if source.target else None
        remedies = Remedies(skip_rows="", leave_out="", as_categories="")
        choice = choose_columns(table, target=target, kinds=[Kind.NUMBER], remedies=remedies)
        columns = choice.columns
        if len(columns) != source.width or choice.n_rows < _FEWEST_ROWS:
            raise ValueError(
                f"{table.name} should have {source.width} columns of numbers as inputs, and at "
                f"least {_FEWEST_ROWS} rows. It has {len(columns)} and {choice.n_rows:,}."
            )
        choice.check()
        if gaps := [profile.column.name for profile in choice.profiles if profile.n_missing]:
            raise ValueError(f"{table.name} has missing cells in column {gaps[0]!r}.")
        say(f"{table.name}: {choice.n_rows:,} rows of {len(columns)} numbers, none missing.")
        if choice.n_rows > _MOST_ROWS:
            say(f"Using the first {_MOST_ROWS:,} rows of {table.name}.")
        batches = (
            choice._replace(n_rows=min(choice.n_rows, _MOST_ROWS)).loader(label=target).batches()
        )
        whole = Batch.join(batches)
    X = whole.numbers.astype(float) if table.is_array else scale(whole.numbers)
    return Data(name, X, np.unique(whole.label, return_inverse=True)[1] if target else None)
