"""A searchable set of compressed vectors."""

from __future__ import annotations

from collections.abc import Iterable
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Self

import numpy as np
from numpy.typing import NDArray

from orthogon._utils._dask_rows import is_dask
from orthogon._utils._locks import ProcessLock
from orthogon._utils._names import frame_names
from orthogon.data._sources import values_of, without_column
from orthogon.data.files._opening import TableFile
from orthogon.search._changing import with_rows, without_keys
from orthogon.search._contents import Contents, Reading
from orthogon.search._ids import check_ids, spell
from orthogon.search._originals import from_memory
from orthogon.search._quantization import DEFAULTS, Quantization
from orthogon.search._querying import Hits, Plan, answer, make_plan
from orthogon.search._recall import RecallProbe
from orthogon.search._saving import FIELDS, from_state, to_state
from orthogon.search._sources import as_batch, is_empty, open_source
from orthogon.search._store import Keys, locate
from orthogon.search._tables import FileSource, answer_file, open_originals
from orthogon.storage._file import load_value
from orthogon.storage._migrations import index_in_segments
from orthogon.storage._storable import Storable

if TYPE_CHECKING:
    from orthogon.search._quantizer import VectorQuantizer


class VectorIndex(Storable):
    """Nearest neighbours among vectors that are kept as short codes.

    Vectors may come all at once or one at a time. The index holds them exactly until it has enough
    to fit a quantiser, and fits another if later ones are unlike those. From 32,768 vectors on it
    sorts them into lists, and a search reads only the lists that are near its query.

    Any number of threads may search while others change the index. A search sees each change whole
    or not at all, and a call that fails changes nothing.

    Parameters
    ----------
    quantizer : VectorQuantizer or None, default=None
        Sets the size of a code and the metric; by default 2 bits a coordinate, cosine, and a seed
        of 0. If it is fitted, it encodes every vector just as its `transform` would. Neither the
        quantiser nor the index changes the other.

    See Also
    --------
    VectorQuantizer : The codes.
    save : Write the index to a file.

    Examples
    --------
    >>> import numpy as np
    >>> from orthogon import VectorIndex
    >>> X = np.random.default_rng(0).standard_normal((2000, 64))
    >>> index = VectorIndex()
    >>> ids = index.add(X, [f"row {i}" for i in range(2000)])
    >>> scores, ids = index.search(X[:3], k=5)
    >>> print(len(index), ids[:, 0], "row 7" in index)
    2000 ['row 0' 'row 1' 'row 2'] True
    """

    _tag = "VectorIndex"
    _fields = FIELDS

    def __init__(self, quantizer: VectorQuantizer | None = None) -> None:
        value = Quantization(DEFAULTS) if quantizer is None else _as_value(quantizer)
        self._contents = Contents(value, given=value.codec is not None)
        self._lock = ProcessLock()

    @property
    def quantizer(self) -> VectorQuantizer:
        """A copy of the quantiser with the most vectors; until there is one, a fit to them all."""
        quantizer: VectorQuantizer = self._contents.main_quantizer._to_use()
        return quantizer

    @property
    def ids(self) -> NDArray[Any]:
        """A new array of every id. Integers are sorted, and strings are in no set order."""
        contents = self._contents
        return spell(contents.names, np.sort(contents.all_keys()))

    @property
    def n_lists(self) -> int:
        """The number of lists that a search can probe. It is 1 until the vectors are sorted."""
        return self._contents.n_lists

    def __len__(self) -> int:
        return len(self._contents.store)

    def __contains__(self, id: object) -> bool:
        contents = self._contents
        try:
            keys = contents.keys_of("id", check_ids("id", [id]))
        except (TypeError, ValueError):
            return False
        return bool(locate(contents.store, keys)[0] != -1)

    def __repr__(self) -> str:
        return f"<VectorIndex of {len(self):,} vectors, {self._contents.quantizer._to_use()!r}>"

    def add(
        self, X: Any, ids: Iterable[int] | Iterable[str] | int | str | None = None
    ) -> NDArray[Any]:
        """Add vectors.

        Parameters
        ----------
        X : {array-like, sparse matrix, Dask array, frame or file} of shape (n_vectors, n_features)
            Finite rows, which may be none; or one vector. A memory map, a Dask array or a file from
            `open_table` is read a part at a time. If the first rows had names, later columns are
            matched to them, as in `search`.
        ids : array-like of shape (n_vectors,), str or None, default=None
            Distinct ids, none of them in the index; or the name of the table's column that has
            them. An index has either strings or 64-bit integers other than −1. By default they
            are in the column that had the first table's, if there is one. Otherwise they count up
            from 0, or from just above the largest id that was ever added.

        Returns
        -------
        ndarray of shape (n_vectors,)
            The ids of the rows, as int64 or as objects.

        See Also
        --------
        upsert : Also replaces vectors.
        """
        return self._put(X, ids, upsert=False)

    def upsert(self, X: Any, ids: Iterable[int] | Iterable[str] | int | str) -> NDArray[Any]:
        """Add vectors, in place of any that have the same ids.

        Parameters
        ----------
        X : {array-like, sparse matrix, Dask array, frame or file} of shape (n_vectors, n_features)
            As for `add`.
        ids : array-like of shape (n_vectors,) or str
            Distinct ids, or the name of the table's column that has them.

        Returns
        -------
        ndarray of shape (n_vectors,)
            The ids of the rows, as int64 or as objects.
        """
        if ids is None:
            raise TypeError("upsert needs ids, got None. To number new vectors, use `add`.")
        return self._put(X, ids, upsert=True)

    def _put(self, X: Any, ids: Any, *, upsert: bool) -> NDArray[Any]:
        with self._lock():
            if isinstance(X, TableFile):
                self._contents, keys, _ = with_file(self._contents, X, ids, upsert=upsert)
            else:
                self._contents, keys = _with_array(self._contents, as_batch(X), ids, upsert=upsert)
            return spell(self._contents.names, keys)

    def remove(self, ids: Iterable[int] | Iterable[str] | int | str) -> int:
        """Remove the vectors that have these ids.

        Parameters
        ----------
        ids : array-like, int or str
            Those that are not in the index are passed over.

        Returns
        -------
        int
            The number of vectors removed.
        """
        wanted = check_ids("ids", ids)
        with self._lock():
            before = self._contents
            self._contents = without_keys(before, before.keys_of("ids", wanted))
            return len(before.store) - len(self)

    def search(
        self,
        Q: Any,
        k: int = 10,
        *,
        allowed: Iterable[int] | Iterable[str] | None = None,
        rerank: Any = None,
        n_candidates: int | None = None,
        n_probes: int | Literal["all"] | None = None,
    ) -> tuple[NDArray[np.float32], NDArray[Any]]:
        """Find the k best vectors for each query.

        Parameters
        ----------
        Q : {array-like, sparse matrix or file} of shape (n_queries, n_features)
            Finite rows. A single vector is a batch of one.
        k : int, default=10
            The number of results for each query.
        allowed : array-like or None, default=None
            Only these ids are returned, and all of them are scored, whatever `n_probes` is. Those
            that are not in the index are passed over.
        rerank : array-like, mapping, callable, file or None, default=None
            The original vectors, by which the codes' candidates are then scored exactly: an array
            with each in the row that its id names, such as a memory map; a mapping from id to
            vector; a function from an array of ids to their vectors; or the table that was added
            with its column of ids. Vectors that do not match the codes are an error.
        n_candidates : int or None, default=None
            The number of candidates for `rerank`, at least k. By default it is 4 k + 32.
        n_probes : int, "all" or None, default=None
            How many of the `n_lists` lists to read, the nearest first. More are read if those have
            too few vectors. By default it is as many as keep the recall within 0.015 of that of
            "all", as measured with the index's own vectors as queries; and more for a query that is
            about equally near to many.

        Returns
        -------
        scores : ndarray of shape (n_queries, k)
            Estimates of the cosines or inner products, or of the squared distances under "l2", as
            float32. The best is first. Where there is no result, the score is the worst finite
            float32, as in faiss.
        ids : ndarray of shape (n_queries, k)
            Their ids, as int64 or as objects. Where fewer than k vectors exist or are allowed, the
            rest are −1, or None among strings.
        """
        contents = self._contents
        plan = make_plan(contents, k, n_probes, allowed, n_candidates, reranks=rerank is not None)
        if rerank is None and not isinstance(Q, TableFile):
            scores, keys = answer(contents, _as_queries(contents, Q), plan, None)
        else:
            scores, keys = _answer_with_files(contents, Q, plan, rerank)
        return scores, spell(contents.names, keys)

    def _state(self) -> dict[str, Any]:
        return to_state(self._contents)

    @classmethod
    def _restore(cls, state: dict[str, Any]) -> Self:
        index = cls.__new__(cls)
        index.__setstate__(state)
        return index

    def __getstate__(self) -> dict[str, Any]:
        return self._state()

    def __setstate__(self, state: dict[str, Any]) -> None:
        quantizer = _as_value(state["quantizer"])  # a pickle of format 1 or 2 has the estimator
        if "codes" in state:  # as one of format 3 or earlier has
            state = index_in_segments(state, quantizer.codec is not None, dict)
        self._contents = from_state(state, quantizer)
        self._lock = ProcessLock()


def load_index(path: Path) -> VectorIndex:
    loaded = load_value(path)
    if not isinstance(loaded, VectorIndex):
        raise ValueError(f"{path} holds a {loaded._tag}. Make an index with `orthogon index`.")
    return loaded


def with_file(
    contents: Contents, file: TableFile, ids: Any, *, upsert: bool, measure: bool = False
) -> tuple[Contents, Keys, RecallProbe | None]:
    """With `measure`, the probe has the rows that were held out of the fit, if any were."""
    with file.open() as table:
        source = FileSource(table, ids, contents, measure=measure)
        contents = replace(contents.reading_as(source.reading), quantizer=source.quantizer)
        return *with_rows(contents, source, upsert=upsert), source.probe


def _with_array(contents: Contents, X: Any, ids: Any, *, upsert: bool) -> tuple[Contents, Keys]:
    if ids is None and contents.reading.id_name in (frame_names(X) or ()):
        ids = contents.reading.id_name
    # A lone string is an id if it is for one vector, with no columns to name.
    if isinstance(ids, str) and (frame_names(X) is not None or np.shape(X)[:1] != (1,)):
        contents = contents.reading_as(Reading(ids))
        X, ids = as_batch(without_column(X, ids)), values_of(X, ids)
    quantizer, source = open_source(contents.quantizer, X, ids)
    if not source.n_rows:
        return contents, np.empty(0, np.int64)
    if quantizer is not contents.quantizer:
        contents = replace(contents, quantizer=quantizer)
    return with_rows(contents, source, upsert=upsert)


def _as_queries(contents: Contents, Q: Any) -> Any:
    Q = as_batch(Q.compute() if is_dask(Q) else Q)
    return Q if is_empty(Q) else contents.quantizer.check_rows(Q, "Q")


def _answer_with_files(contents: Contents, Q: Any, plan: Plan, rerank: Any) -> Hits:
    with ExitStack() as files:
        if rerank is None or not contents.quantizer.codec:
            originals = None
        elif isinstance(rerank, TableFile):
            originals = files.enter_context(open_originals(rerank, contents))
        else:
            originals = from_memory(rerank, contents)
        if not isinstance(Q, TableFile):
            return answer(contents, _as_queries(contents, Q), plan, originals)
        table = files.enter_context(Q.open_strictly())
        hits = [own for _, own in answer_file(contents, table, plan, originals)]
    return np.vstack([scores for scores, _ in hits]), np.vstack([keys for _, keys in hits])


def _as_value(quantizer: Any) -> Quantization:
    value = quantizer._as_value() if hasattr(quantizer, "_as_value") else quantizer
    if not isinstance(value, Quantization):
        raise TypeError(f"quantizer must be a VectorQuantizer or None, got {quantizer!r}.")
    return value
