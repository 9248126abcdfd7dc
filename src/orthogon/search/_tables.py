"""Files as an index's vectors, as its queries, and as the originals that rerank its candidates."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from orthogon.data._batch import Batch
from orthogon.data._loader import Loader
from orthogon.data._table import Table
from orthogon.data._vectors import are_whole, coordinate_names, read_ids, vector_loader
from orthogon.data.files._opening import TableFile
from orthogon.search._choosing import sample_for
from orthogon.search._contents import Contents, Reading
from orthogon.search._ids import Ids, check_ids, check_one_each
from orthogon.search._originals import Originals, from_array, lacking_error
from orthogon.search._quantization import Quantization
from orthogon.search._querying import Hits, Plan, answer
from orthogon.search._recall import RecallProbe
from orthogon.search._sources import Outcomes, Picked, Sample, Source, copied_size, map_checked
from orthogon.search._store import Keys
from orthogon.search._vectors import Vectors

_Result = TypeVar("_Result")

# Rows that are held out of the fit, to measure recall.
_MOST_PROBES = 256

# The values of candidates that one pass over a file gathers.
_GATHERED_VALUES = 2**25

# The hits of a file's queries that are held at a time.
_BATCH_HITS = 2**20


class FileSource(Source):
    """A first pass draws the sample, and finds whether the ids are all whole numbers.

    With no ids, a row's is its place in the file, counted from the index's next id. If it is to
    `measure` recall, `probe` has some rows that the sample lacks, and is shown the others.
    """

    def __init__(self, table: Table, ids: Any, contents: Contents, *, measure: bool) -> None:
        if ids is None and any(own.name == contents.reading.id_name for own in table.columns):
            ids = contents.reading.id_name
        id_name = ids if isinstance(ids, str) else None
        quantizer = contents.quantizer
        loader = _loader(table, quantizer, id=table.find(id_name) if id_name else None)
        _check_width(loader, quantizer)
        self.reading = Reading(id_name, table.options.key, tuple(table.options.exclude or ()))
        self.width = loader.schema.width
        self.metric = quantizer.metric
        self.quantizer = quantizer.started(self.width, coordinate_names(loader))
        self._loader = loader
        self._contents = contents
        self._given = None if ids is None or id_name else check_ids("ids", ids)
        check_one_each(self._given, loader.n_rows)
        self._as_text = contents.names is not None
        self.n_rows = 0
        size = sample_for(loader.n_rows or 0, len(contents.store), self.quantizer)
        sample = loader.sample(copied_size(size, self.width) + _MOST_PROBES, self._survey)
        n_probes = min(_MOST_PROBES, sample.n_rows // 10) if measure else 0
        self._sample = sample.numbers[n_probes:]
        self.probe = None
        if n_probes:
            probes = sample.take(slice(n_probes))
            self.probe = RecallProbe(self.metric, probes.numbers, self._ids(probes))

    def _survey(self, batch: Batch) -> None:
        self.n_rows += batch.n_rows
        if batch.id is not None and not self._contents.has_integer_ids and not self._as_text:
            self._as_text = not are_whole(batch.id)

    def sample(self, size: int) -> Sample:
        return Picked(self._sample, np.arange(min(size, len(self._sample))))

    def _results(
        self, function: Callable[[Vectors], _Result]
    ) -> Iterator[tuple[Outcomes[_Result], Ids | None]]:
        for batch in self._loader.batches("Encoding"):
            ids = self._ids(batch)
            if self.probe:
                self.probe.observe(batch.numbers, ids)
            yield map_checked(function, self.metric, batch.numbers), ids
        self._loader.report_skipped()

    def _ids(self, batch: Batch) -> Ids:
        if self._given is not None:
            return np.asarray(self._given[batch.rows])
        if batch.id is None:
            return self._contents.counted(batch.rows)
        return read_ids(self._loader.table, batch, as_text=self._as_text)


def _loader(table: Table, quantizer: Quantization, **roles: Any) -> Loader:
    nonzero = quantizer.metric == "cosine"
    return vector_loader(table, nonzero=nonzero, names=quantizer.names, **roles)


def _check_width(loader: Loader, quantizer: Quantization) -> None:
    if quantizer.codec and loader.schema.width != quantizer.width:
        raise ValueError(
            f"{loader.table.name} has vectors of {loader.schema.width:,} coordinates, but the "
            f"index has {quantizer.width:,}. Give a vector in each row, made as its own were."
        )


def answer_file(
    contents: Contents,
    table: Table,
    plan: Plan,
    originals: Originals | None,
    keep: Sequence[str] = (),
) -> Iterator[tuple[Batch, Hits]]:
    """A file's queries in parts, each with its hits."""
    for batch in _read_queries(contents, table, keep):
        for part in batch.split(1 + _BATCH_HITS // plan.k):
            yield part, answer(contents, part.numbers, plan, originals)


def _read_queries(contents: Contents, table: Table, keep: Sequence[str]) -> Iterator[Batch]:
    quantizer = contents.quantizer
    reading = contents.reading
    width = quantizer.width if quantizer.codec else 0
    # Queries may be rows of the indexed file, with its other columns.
    unused = set() if len(table.columns) == width else {reading.id_name, *reading.excluded}
    spare = [column for column in table.columns if column.name in unused]
    loader = _loader(table, quantizer, spare=spare, kept=table.find_all(keep))
    if loader.schema.width == 1 < width == loader.n_rows:  # one query, saved with a single axis
        whole = Batch.join(replace(loader, flaws=loader.flaws[:1]).batches(None))
        yield whole.take(slice(1))._replace(numbers=whole.numbers.T)
        return
    _check_width(loader, quantizer)
    yield from loader.batches("Searching")
    loader.report_skipped()


@contextmanager
def open_originals(file: TableFile, contents: Contents) -> Iterator[Originals]:
    """A table is read as the indexed one was. A plain .npy file is mapped into memory."""
    reading = contents.reading
    width = contents.quantizer.width
    with TableFile(file.path, reading.applied_to(file.options)).open(skip_bad_rows=True) as table:
        column = table.find(reading.id_name) if reading.id_name else None
        loader = _loader(table, contents.quantizer, id=column)
        _check_width(loader, contents.quantizer)
        if file.path.suffix.lower() == ".npy" and len(table.columns) == width:
            mapped = np.load(file.path, mmap_mode="r")
            yield from_array(mapped.reshape(len(mapped), -1), contents)
        else:
            yield Originals(partial(_gather, loader, contents), 1 + _GATHERED_VALUES // width)


def _gather(loader: Loader, contents: Contents, wanted: Keys) -> NDArray[np.float64]:
    """The vectors that have these sorted keys."""
    rows = np.full((len(wanted), loader.schema.width), np.nan)
    for batch in loader.batches("Reranking"):
        ids = batch.rows
        if batch.id is not None:
            ids = read_ids(loader.table, batch, as_text=contents.names is not None)
        keys = contents.keys_of(f"those of {loader.table.name}", ids)
        here = np.isin(keys, wanted)
        rows[wanted.searchsorted(keys[here])] = batch.numbers[here]
    lacking = wanted[np.isnan(rows[:, 0])]
    if len(lacking):
        raise lacking_error(loader.table.name, contents, lacking)
    return rows
