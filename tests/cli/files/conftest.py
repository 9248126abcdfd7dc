from types import SimpleNamespace

import pytest

from orthogon.cli.files._opening import open_table
from orthogon.cli.files._options import ReadOptions
from orthogon.tables import _reading, _table
from orthogon.tables._choice import choose_columns


@pytest.fixture(autouse=True)
def small_batches(monkeypatch):
    monkeypatch.setattr(_table, "BATCH_CELLS", 16 * 6)


@pytest.fixture(scope="session")
def read():
    """Reads a file as `orthogon features` does."""

    def whole(path, **options):
        with open_table(path, ReadOptions(**options)) as table:
            choice = choose_columns(table)
            choice.check()
            numbers, texts, _ = _reading.Chunk.join(list(_reading.read(table, choice.columns)))
        kinds = {column.name: column.kind.value for column in choice.columns}
        texts = [text.tolist() for text in texts]
        return SimpleNamespace(numbers=numbers, texts=texts, kinds=kinds, choice=choice)

    return whole
