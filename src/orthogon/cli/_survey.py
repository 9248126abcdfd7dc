"""A first pass over a table, which learns how to encode its columns and keeps a sample."""

from collections.abc import Sequence

import numpy as np
from sklearn.preprocessing import StandardScaler

from orthogon.cli.tables import Chunk, Column, Kind, Reservoir, Table
from orthogon.tabular._ridge_model import Encoding

MOST_CATEGORIES = 1000
SAMPLE_ROWS = 5000


class Survey:
    """Takes chunks whose first columns are `numbers` and `texts`. Later ones only ride along."""

    def __init__(self, table: Table, columns: Sequence[Column]) -> None:
        table.find_all([column.name for column in columns])  # a model finds them by name
        self.numbers = [column for column in columns if column.kind is Kind.NUMBER]
        self.texts = [column for column in columns if column.kind is Kind.TEXT]
        self.n_rows = 0
        self._scaler, self._reservoir = StandardScaler(), Reservoir(SAMPLE_ROWS)
        self._seen: list[set[str]] = [set() for _ in self.texts]

    def add(self, chunk: Chunk) -> None:
        self.n_rows += len(chunk.rows)
        self._reservoir.add(chunk)
        if self.numbers:
            with np.errstate(all="ignore"):
                self._scaler.partial_fit(chunk.numbers[:, : len(self.numbers)].astype(np.float64))
        for column, seen, text in zip(self.texts, self._seen, chunk.texts, strict=False):
            seen.update(text)
            if len(seen) > MOST_CATEGORIES:
                raise _not_categories(column, f"over {MOST_CATEGORIES:,} different values")

    @property
    def sample(self) -> Chunk:
        return self._reservoir.sample

    def encoding(self, *, standardize: bool) -> Encoding:
        for column, seen in zip(self.texts, self._seen, strict=True):
            if len(seen) == self.n_rows > 20:
                raise _not_categories(column, "a different value in every row")
        shifts, scales = np.zeros(len(self.numbers)), np.ones(len(self.numbers))
        if standardize and self.numbers:
            shifts, scales = self._scaler.mean_, self._scaler.scale_
            for column, variance in zip(self.numbers, self._scaler.var_, strict=True):
                if not np.isfinite(variance):
                    raise ValueError(f"Column {column.name!r} is too large to square. Rescale it.")
        categories = {c.name: sorted(seen) for c, seen in zip(self.texts, self._seen, strict=True)}
        return Encoding([column.name for column in self.numbers], shifts, scales, dict(categories))


def _not_categories(column: Column, reason: str) -> ValueError:
    return ValueError(
        f"Column {column.name!r} is text with {reason}, so it holds no categories. "
        f"Leave it out with --exclude {column.name!r}."
    )
