"""Files as an index's vectors, as its queries, and as the originals that rerank its candidates."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from orthogon._utils._dask_rows import check_same_order
from orthogon._utils._names import frame_names
from orthogon.data._batch import Batch
from orthogon.data._loader import Loader
from orthogon.data._sources import values_of, without_column
from orthogon.data._table import Table
from orthogon.data._vectors import coordinate_names, vector_loader, whole_ids
from orthogon.data.files._opening import TableFile
from orthogon.search._adding import Codes, counting_from
from orthogon.search._fitting import sample_size
from orthogon.search._ids import check_ids
from orthogon.search._originals import Originals, from_array
from orthogon.search._quantization import Quantization
from orthogon.search._recall import RecallProbe
from orthogon.search._rows import Ids

# Rows that are held out of the fit, to measure recall.
_MOST_PROBES = 256

# The values of candidates that one pass over a file gathers.
_GATHERED_VALUES = 2**25


class Source(NamedTuple):
    """How an index read its table, so that it can rerank from the same."""

    id_name: str | None = None
    key: str | None = None
    excluded: Sequence[str] = ()


class FileVectors:
    """A file's vectors and ids. An unfitted quantiser is fitted on a sample from all of them."""

    def __init__(self, table: Table, ids: Any, quantizer: Quantization, next_id: int) -> None:
        id_name = ids if isinstance(ids, str) else None
        self.source = Source(id_name, table.options.key, tuple(table.options.exclude or ()))
        self._loader = _loader(table, quantizer, id=table.find(id_name) if id_name else None)
        if ids is not None and id_name is None:
            self._loader = _with_given_ids(self._loader, check_ids("ids", ids))
        self._first_id = next_id if ids is None else 0
        self._held = None
        if not quantizer.codec:
            size = sample_size(max(self._loader.schema.width, 1))
            sample = self._loader.sample(size + _MOST_PROBES)
            n_held = min(_MOST_PROBES, sample.n_rows // 10)
            names = coordinate_names(self._loader)
            quantizer = quantizer.fitted_to(sample.numbers[n_held:][:size], names)
            self._held = sample.take(slice(n_held)) if n_held else None
        _check_width(self._loader, quantizer)
        self.quantizer = quantizer

    def probe(self) -> RecallProbe | None:
        """Of the rows that the fit did not see, if there are any."""
        if self._held is None:
            return None
        return RecallProbe(self.quantizer.codec, self._held.numbers, self._ids(self._held))

    def encode(self, probe: RecallProbe | None) -> Iterator[tuple[Codes, Ids]]:
        for batch in self._loader.batches("Encoding"):
            ids = self._ids(batch)
            if probe:
                probe.observe(batch.numbers, ids)
            yield self.quantizer.codec(batch.numbers), ids
        self._loader.report_skipped()

    def _ids(self, batch: Batch) -> Ids:
        return counting_from(self._first_id, whole_ids(self._loader.table, batch))


def _loader(table: Table, quantizer: Quantization, **roles: Any) -> Loader:
    nonzero = quantizer.metric == "cosine"
    return vector_loader(table, nonzero=nonzero, names=quantizer.names, **roles)


def _with_given_ids(loader: Loader, ids: Ids) -> Loader:
    if len(ids) != loader.n_rows:
        raise ValueError(f"Got {len(ids):,} ids for {loader.n_rows:,} vectors. Give one each.")
    return replace(loader, given={"id": ids})


def _check_width(loader: Loader, quantizer: Quantization) -> None:
    if quantizer.codec and loader.schema.width != quantizer.width:
        raise ValueError(
            f"{loader.table.name} has vectors of {loader.schema.width:,} coordinates, but the "
            f"index has {quantizer.width:,}. Give a vector in each row, made as its own were."
        )


def read_queries(
    table: Table, keep: Sequence[str], quantizer: Quantization, source: Source
) -> Iterator[Batch]:
    width = quantizer.width if quantizer.codec else 0
    # Queries may be rows of the indexed file, with its other columns.
    unused = set() if len(table.columns) == width else {source.id_name, *source.excluded}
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
def open_originals(
    originals: Any, quantizer: Quantization, source: Source
) -> Iterator[Originals | None]:
    """A table is read as the indexed one was. A plain .npy file is mapped into memory."""
    if originals is None or not quantizer.codec:
        yield None
    elif not isinstance(originals, TableFile):
        check_same_order(None, rerank=originals)
        ids = None
        if source.id_name and source.id_name in (frame_names(originals) or ()):
            ids = check_ids("ids", values_of(originals, source.id_name))
            originals = without_column(originals, source.id_name)
        if quantizer.names:
            originals = quantizer._to_use()._in_fitted_order(originals, "rerank")
        yield from_array(originals, quantizer.width, ids)
    else:
        key = originals.options.key or source.key
        exclude = originals.options.exclude or source.excluded
        with originals.open(key=key, exclude=exclude, skip_bad_rows=True) as table:
            column = table.find(source.id_name) if source.id_name else None
            loader = _loader(table, quantizer, id=column)
            _check_width(loader, quantizer)
            if originals.path.suffix.lower() == ".npy" and len(table.columns) == quantizer.width:
                mapped = np.load(originals.path, mmap_mode="r")
                yield from_array(mapped.reshape(len(mapped), -1), quantizer.width)
            else:
                yield Originals(partial(_gather, loader), 1 + _GATHERED_VALUES // quantizer.width)


def _gather(loader: Loader, wanted: Ids) -> NDArray[np.float64]:
    """The vectors that have these sorted ids."""
    rows = np.full((len(wanted), loader.schema.width), np.nan)
    for batch in loader.batches("Reranking"):
        ids = whole_ids(loader.table, batch)
        here = np.isin(ids, wanted)
        rows[wanted.searchsorted(ids[here])] = batch.numbers[here]
    lacking = wanted[np.isnan(rows[:, 0])]
    if len(lacking):
        raise ValueError(
            f"{loader.table.name} has no vector for the id {lacking[0]}. "
            "Rerank from the file that was indexed."
        )
    return rows
