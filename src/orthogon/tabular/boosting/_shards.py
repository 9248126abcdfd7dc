"""The rows beyond the sample, in parts that are visited once for each step of boosting."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from importlib import import_module
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from orthogon._utils._files import writing_scratch
from orthogon.tables._reading import Chunk
from orthogon.tabular.boosting._budget import Budget
from orthogon.tabular.boosting._rows import Progressing

# Parts are this long whatever the source, so that a file and its frame give the same sums.
SHARD_ROWS = 2**15

Prepare: TypeAlias = Callable[[Chunk], Progressing]
# It changes a part's scores in place, and returns that part's sums.
Step: TypeAlias = Callable[[Progressing], NDArray[Any]]


class Shards(ABC):
    @abstractmethod
    def start(self, prepare: Prepare, budget: Budget) -> float:
        """Turn the rows into parts, and return their total weight."""

    @abstractmethod
    def visit(self, step: Step, budget: Budget) -> NDArray[np.float64]:
        """The total of the parts' sums."""


class StreamedShards(Shards):
    """Parts in memory, or in files of a `folder`."""

    def __init__(self, chunks: Iterable[Chunk], n_rows: int, folder: Path | None) -> None:
        self._chunks, self._n_rows, self._folder = chunks, n_rows, folder
        self._parts: list[Sequence[Any]] = []

    def start(self, prepare: Prepare, budget: Budget) -> float:
        weight = 0.0
        for index, chunk in enumerate(_evenly(self._chunks)):
            rows = prepare(chunk)
            weight += float(rows.weights.sum(dtype=float))
            if self._folder:
                self._parts.append([self._folder / f"{index}.{name}.npy" for name in rows._fields])
                for path, array in zip(self._parts[-1], rows, strict=True):
                    _store(path, array)
            else:
                self._parts.append(rows)
            if budget.advance(SHARD_ROWS * (index + 1) / (self._n_rows + SHARD_ROWS)) == 1:
                break  # the time is up, and the later rows go unused
        return weight

    def visit(self, step: Step, budget: Budget) -> NDArray[np.float64]:
        total = np.zeros(())
        for part in self._parts:
            budget.advance(0)
            rows = Progressing(*(map(np.load, part) if self._folder else part))
            total = total + step(rows)
            if self._folder:
                _store(part[-1], rows.scores)
        return total


def _store(path: Path, array: NDArray[Any]) -> None:
    """On a full disk, `np.save` gives no cause, or no error if only its last bytes are lost."""
    array = np.ascontiguousarray(array)
    with writing_scratch(path), path.open("wb") as file:
        np.lib.format.write_array_header_1_0(file, np.lib.format.header_data_from_array_1_0(array))
        file.write(array.ravel().data)


def _evenly(chunks: Iterable[Chunk]) -> Iterator[Chunk]:
    waiting: list[Chunk] = []
    for chunk in chunks:
        waiting.append(chunk)
        if (n_rows := sum(len(own.rows) for own in waiting)) >= SHARD_ROWS:
            joined, end = Chunk.join(waiting), n_rows - n_rows % SHARD_ROWS
            yield from (joined.take(slice(i, i + SHARD_ROWS)) for i in range(0, end, SHARD_ROWS))
            waiting = [joined.take(slice(end, None))]
    if sum(len(own.rows) for own in waiting):
        yield Chunk.join(waiting)


class DaskShards(Shards):
    """Parts that stay where Dask's current scheduler computed them. Only sums come back."""

    def __init__(self, delayed_chunks: Sequence[Any]) -> None:
        self._parts = delayed_chunks

    def start(self, prepare: Prepare, budget: Budget) -> float:
        self._parts = self._persisted(_prepared, prepare)
        weights = (part.weights.sum(dtype=float) for part in self._parts)
        return float(sum(import_module("dask").compute(*weights)))

    def visit(self, step: Step, budget: Budget) -> NDArray[np.float64]:
        budget.advance(0)
        results = self._persisted(_stepped, step)
        self._parts = [result[0] for result in results]
        sums = import_module("dask").compute(*(result[1] for result in results))
        return np.asarray(np.sum(sums, axis=0, dtype=np.float64))

    def _persisted(self, task: Callable[..., Any], work: object) -> Any:
        dask = import_module("dask")
        shared = dask.delayed(work, traverse=False)
        return dask.persist(*(dask.delayed(task)(shared, part) for part in self._parts))


def _prepared(prepare: Prepare, chunk: Chunk) -> Progressing:
    return prepare(chunk)


def _stepped(step: Step, rows: Progressing) -> tuple[Progressing, NDArray[Any]]:
    """Dask may run a task again, so its input must not change."""
    rows = rows._replace(scores=rows.scores.copy())
    return rows, step(rows)
