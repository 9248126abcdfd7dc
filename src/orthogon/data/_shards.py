"""The rows beyond a sample, in parts that training visits again and again."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from orthogon._utils._files import writing_scratch
from orthogon.data._batch import Batch

# Parts are this long whatever the source, so that a file and its frame give the same sums.
SHARD_ROWS = 2**15

# A named tuple of arrays, among which are `weights` and `scores`.
Part: TypeAlias = Any
Prepare: TypeAlias = Callable[[Batch], Part]
# It changes a part's scores in place, and returns that part's sums.
Step: TypeAlias = Callable[[Part], NDArray[Any]]
# It takes the share of the work that is done, and returns 1 once the time is up.
Advance: TypeAlias = Callable[[float], float]


class Shards(ABC):
    @abstractmethod
    def start(self, prepare: Prepare, advance: Advance) -> float:
        """Turn the rows into parts, in place of any earlier ones, and return their total weight."""

    @abstractmethod
    def visit(self, step: Step, advance: Advance) -> NDArray[np.float64]:
        """The total of the parts' sums."""


class ChangedShards(Shards):
    """Other shards, whose batches pass through a function first."""

    def __init__(self, shards: Shards, change: Callable[[Batch], Batch]) -> None:
        self._shards = shards
        self._change = change

    def start(self, prepare: Prepare, advance: Advance) -> float:
        return self._shards.start(partial(_composed, prepare, self._change), advance)

    def visit(self, step: Step, advance: Advance) -> NDArray[np.float64]:
        return self._shards.visit(step, advance)


def _composed(prepare: Prepare, change: Callable[[Batch], Batch], batch: Batch) -> Part:
    return prepare(change(batch))


class StreamedShards(Shards):
    """Parts in memory, or in files of a `folder`."""

    def __init__(
        self, batches: Callable[[], Iterable[Batch]], n_rows: int, folder: Path | None
    ) -> None:
        self._batches = batches
        self._n_rows = n_rows
        self._folder = folder
        self._parts: list[Part] = []  # with a path in the place of each array that is in a file

    def start(self, prepare: Prepare, advance: Advance) -> float:
        self._parts = []
        weight = 0.0
        for index, batch in enumerate(_evenly(self._batches())):
            part = prepare(batch)
            weight += float(part.weights.sum(dtype=float))
            if self._folder:
                paths = [self._folder / f"{index}.{name}.npy" for name in part._fields]
                for path, array in zip(paths, part, strict=True):
                    _store(path, array)
                part = part._make(paths)
            self._parts.append(part)
            if advance(SHARD_ROWS * (index + 1) / (self._n_rows + SHARD_ROWS)) == 1:
                break  # the time is up, and the later rows go unused
        return weight

    def visit(self, step: Step, advance: Advance) -> NDArray[np.float64]:
        total = np.zeros(())
        for stored in self._parts:
            advance(0)
            part = stored._make(map(np.load, stored)) if self._folder else stored
            total = total + step(part)
            if self._folder:
                _store(stored.scores, part.scores)
        return total


def _store(path: Path, array: NDArray[Any]) -> None:
    """On a full disk, `np.save` gives no cause, or no error if only its last bytes are lost."""
    array = np.ascontiguousarray(array)
    with writing_scratch(path), path.open("wb") as file:
        np.lib.format.write_array_header_1_0(file, np.lib.format.header_data_from_array_1_0(array))
        file.write(array.ravel().data)


def _evenly(batches: Iterable[Batch]) -> Iterator[Batch]:
    waiting: list[Batch] = []
    n_waiting = 0
    for batch in batches:
        waiting.append(batch)
        n_waiting += batch.n_rows
        if n_waiting >= SHARD_ROWS:
            joined = Batch.join(waiting)
            end = n_waiting - n_waiting % SHARD_ROWS
            yield from joined.take(slice(end)).split(SHARD_ROWS)
            waiting = [joined.take(slice(end, None))]
            n_waiting -= end
    if n_waiting:
        yield Batch.join(waiting)


class DaskShards(Shards):
    """Parts that stay where Dask's current scheduler computed them. Only sums come back."""

    def __init__(self, delayed_batches: Sequence[Any]) -> None:
        self._batches = delayed_batches
        self._parts = delayed_batches

    def start(self, prepare: Prepare, advance: Advance) -> float:
        self._parts = self._batches
        self._parts = self._persisted(_prepared, prepare)
        weights = (part.weights.sum(dtype=float) for part in self._parts)
        return float(sum(import_module("dask").compute(*weights)))

    def visit(self, step: Step, advance: Advance) -> NDArray[np.float64]:
        advance(0)
        results = self._persisted(_stepped, step)
        self._parts = [result[0] for result in results]
        sums = import_module("dask").compute(*(result[1] for result in results))
        return np.asarray(np.sum(sums, axis=0, dtype=np.float64))

    def _persisted(self, task: Callable[..., Any], work: object) -> Any:
        dask = import_module("dask")
        shared = dask.delayed(work, traverse=False)
        return dask.persist(*(dask.delayed(task)(shared, part) for part in self._parts))


def _prepared(prepare: Prepare, batch: Batch) -> Part:
    return prepare(batch)


def _stepped(step: Step, rows: Part) -> tuple[Part, NDArray[Any]]:
    """Dask may run a task again, so its input must not change."""
    rows = rows._replace(scores=rows.scores.copy())
    return rows, step(rows)
