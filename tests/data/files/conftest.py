from types import SimpleNamespace

import pytest

from orthogon.cli.display._terminal import Terminal
from orthogon.data import _table
from orthogon.data._batch import Batch
from orthogon.data._choice import choose_columns
from orthogon.data._options import ReadOptions
from orthogon.data.files._opening import TableFile


@pytest.fixture(autouse=True)
def small_batches(monkeypatch):
    monkeypatch.setattr(_table, "BATCH_CELLS", 16 * 6)


@pytest.fixture(scope="session")
def read():
    """Reads a file as `orthogon features` does."""

    def whole(path, **options):
        with TableFile(path, ReadOptions(**options, listener=Terminal())).open() as table:
            choice = choose_columns(table).doubting_row_numbers()
            choice.check()
            loader = choice.loader()
            batch = Batch.join(loader.batches(None))
        return SimpleNamespace(
            numbers=batch.numbers,
            texts=[text.tolist() for text in batch.texts],
            kinds={column.name: column.kind.value for column in choice.columns},
            choice=choice,
            remarks=[*choice.notes, *(text for own in choice.used for text in own.remarks)],
            n_skipped=loader.n_skipped,
        )

    return whole
