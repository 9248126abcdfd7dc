"""A searchable set of compressed vectors."""

from __future__ import annotations

import copy
from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from orthogon._utils._checks import check_count, check_matrix_size
from orthogon._utils._dask_rows import check_same_order, is_dask
from orthogon._utils._locks import ProcessLock
from orthogon.data._batch import Batch
from orthogon.data._sources import values_of, without_column
from orthogon.data._table import Table
from orthogon.data.files._opening import TableFile
from orthogon.search._adding import Codes, encode, encode_with_ids, is_empty, with_ids
from orthogon.search._ids import LARGEST_ID, check_ids, check_new_ids
from orthogon.search._originals import Originals
from orthogon.search._quantization import Quantization, check_codes
from orthogon.search._ranking import rank_codes, rank_exactly
from orthogon.search._recall import RecallProbe
from orthogon.search._rows import Ids, Rows
from orthogon.search._tables import FileVectors, Source, open_originals, read_queries
from orthogon.search._vectors import as_floats
from orthogon.storage._storable import Storable

if TYPE_CHECKING:
    from orthogon.search._quantizer import VectorQuantizer

MAX_NEIGHBOURS = 2**24

_WORST = float(np.finfo(np.float32).max)

# The values of queries, and their candidates, that are held at a time.
_BATCH_VALUES = 2**21
# The hits of a file's queries that are held at a time.
_BATCH_HITS = 2**20

_Hits = tuple[NDArray[np.float32], NDArray[np.int64]]


class _Contents(NamedTuple):
    """A search reads this once, and a change replaces it whole."""

    quantizer: Quantization
    rows: Rows = Rows()
    next_id: int = 0  # above every id that was ever added
    source: Source = Source()

    def extended(self, parts: Iterable[tuple[Codes, Ids]], *, checked: bool) -> _Contents:
        """With more rows. Ids that come with their rows can be `checked` only afterwards."""
        rows = self.rows
        next_id = self.next_id
        for codes, ids in parts:
            rows = rows.extended(codes, ids)
            next_id = max(next_id, int(ids.max(initial=-1)) + 1)
        if not checked and rows.n_rows:
            added = np.concatenate(rows.used_ids())[self.rows.n_rows :]
            check_new_ids(added, self.rows, self.next_id)
        return self._replace(rows=rows, next_id=next_id)

    def with_source(self, source: Source) -> _Contents:
        """The first table that was added is the one that the index knows how to read."""
        return self._replace(source=source) if self.source == Source() else self

    def search(self, Q: Any, k: int, listed: int, marks: Any, originals: Originals | None) -> _Hits:
        """Of checked queries, among the rows with `marks`, from `listed` candidates each."""
        check_matrix_size(Q.shape[0], k, "Search for fewer queries at a time.")
        worst = _WORST if self.quantizer.metric == "l2" else -_WORST
        scores = np.full((Q.shape[0], k), worst, np.float32)
        ids = np.full(scores.shape, -1, np.int64)
        if not self.quantizer.codec:
            return scores, ids
        if originals:
            originals = originals.checked(self.quantizer.codec, self.rows)
        listed = max(min(listed, self.rows.n_rows), 1)
        step = 1 + _BATCH_VALUES // max(Q.shape[1], 4 * listed)
        for start in range(0, Q.shape[0], step):
            part = as_floats(Q[start : start + step])
            with np.errstate(over="ignore", invalid="ignore"):
                values, found = rank_codes(self.quantizer.codec, self.rows, part, listed, marks)
                if originals:
                    values, found = rank_exactly(self.quantizer.metric, originals, part, found, k)
            present = found != -1
            if not (abs(values[present]) <= _WORST).all():
                raise ValueError("A score is past the range of float32. Scale the vectors down.")
            place = np.s_[start : start + step, : found.shape[1]]
            np.copyto(scores[place], values, where=present)
            ids[place] = found
        return scores, ids

    def search_file(
        self,
        table: Table,
        k: int,
        listed: int,
        marks: Any,
        originals: Any,
        keep: Sequence[str] = (),
    ) -> Iterator[tuple[Batch, _Hits]]:
        """A file's queries in parts, each with its hits."""
        with open_originals(originals, self.quantizer, self.source) as rerank:
            for batch in read_queries(table, keep, self.quantizer, self.source):
                for part in batch.split(1 + _BATCH_HITS // k):
                    yield part, self.search(part.numbers, k, listed, marks, rerank)


def default_candidates(k: int) -> int:
    return min(4 * k + 32, MAX_NEIGHBOURS)


class VectorIndex(Storable):
    """Nearest neighbours among vectors that are kept only as codes.

    A search scans every code, and returns the best of the vectors that the codes stand for. Any
    number of threads may search while another adds or removes. A call that fails changes nothing.

    Parameters
    ----------
    quantizer : VectorQuantizer or None, default=None
        Sets the size of a code and the metric; by default 2 bits a coordinate, cosine, and a seed
        of 0. If it is not fitted, the first `add` fits a copy, so make that one large and varied.
        Neither the quantiser nor the index changes the other.

    See Also
    --------
    VectorQuantizer : The codes.
    save : Write the index to a file.

    Examples
    --------
    >>> import numpy as np
    >>> from orthogon import VectorIndex
    >>> X = np.random.default_rng(0).standard_normal((1000, 64))
    >>> index = VectorIndex()
    >>> index.add(X)
    >>> scores, ids = index.search(X[:3], k=5)
    >>> print(len(index), ids[:, 0])
    1000 [0 1 2]
    """

    _tag = "VectorIndex"
    _fields = ("quantizer", "codes", "ids", "next_id", "source")
    _unfitted: Any = None

    def __init__(self, quantizer: VectorQuantizer | None = None) -> None:
        default = {"bits": 2, "metric": "cosine", "random_state": 0}
        value = Quantization(default) if quantizer is None else _as_value(quantizer)
        self._contents = _Contents(value)
        self._unfitted = None if value.codec else copy.copy(quantizer)  # it may be of a subclass
        self._lock = ProcessLock()

    @property
    def quantizer(self) -> VectorQuantizer:
        """A copy of the quantiser in use."""
        quantizer: VectorQuantizer = self._contents.quantizer._to_use()
        return quantizer

    def __len__(self) -> int:
        return self._contents.rows.n_rows

    def __repr__(self) -> str:
        return f"<VectorIndex of {len(self):,} vectors, {self.quantizer!r}>"

    def add(self, X: Any, ids: Iterable[int] | str | None = None) -> None:
        """Encode vectors, and keep their codes.

        Parameters
        ----------
        X : {array-like, sparse matrix, Dask array, frame or file} of shape (n_vectors, n_features)
            Finite rows. A memory map, a Dask array or a file from `open_table` is read a part at a
            time. If the first rows had names, later columns are matched to them, as in `search`.
        ids : array-like of shape (n_vectors,), str or None, default=None
            Distinct 64-bit integers other than −1, none of them in the index; or the name of the
            column that has them. By default they count up from 0, or from just above the largest
            id that was ever added.
        """
        if isinstance(X, TableFile):
            add_file(self, X, ids, measure=False)
            return
        with self._lock():
            contents = self._contents
            if isinstance(ids, str):
                contents = contents.with_source(Source(ids))
                X, ids = without_column(X, ids), values_of(X, ids)
            joined = is_dask(X) and is_dask(ids)
            given = None
            if ids is not None and not joined:
                check_same_order(X, ids=ids)
                given = check_new_ids(ids, contents.rows, contents.next_id)
            if not contents.quantizer.codec and not is_empty(X):
                unfitted = self._unfitted if hasattr(self._unfitted, "fit") else self.quantizer
                contents = contents._replace(quantizer=copy.copy(unfitted).fit(X)._as_value())
            if joined:
                parts = encode_with_ids(contents.quantizer, X, ids)
            else:
                parts = with_ids(encode(contents.quantizer, X), given, contents.next_id)
            self._contents = contents.extended(parts, checked=not joined)

    def remove(self, ids: Iterable[int] | int) -> int:
        """Remove the vectors that have these ids.

        Parameters
        ----------
        ids : array-like of int, or int
            Those that are not in the index are passed over.

        Returns
        -------
        int
            The number of vectors removed.
        """
        wanted = check_ids("ids", ids)
        with self._lock():
            before = self._contents.rows
            marks = before.marks(wanted)
            if marks.any():
                self._contents = self._contents._replace(rows=before.without(marks))
            return before.n_rows - len(self)

    def search(
        self,
        Q: Any,
        k: int = 10,
        *,
        allowed: Iterable[int] | None = None,
        rerank: Any = None,
        n_candidates: int | None = None,
    ) -> tuple[NDArray[np.float32], NDArray[np.int64]]:
        """Find the k best vectors for each query.

        Parameters
        ----------
        Q : {array-like, sparse matrix or file} of shape (n_queries, n_features)
            Finite rows. Many in one call are faster than one at a time.
        k : int, default=10
            The number of results for each query.
        allowed : array-like of int or None, default=None
            Only these ids are returned. Those that are not in the index are passed over.
        rerank : array-like, file or None, default=None
            The original vectors, each in the row that its id names, such as a memory map; or the
            table that was added with its column of ids. The candidates that the codes give are then
            scored exactly. A few are checked against their codes, and a mismatch is an error.
        n_candidates : int or None, default=None
            The number of candidates for `rerank`, at least k. By default it is 4 k + 32.

        Returns
        -------
        scores : ndarray of shape (n_queries, k)
            Cosines or inner products, or squared distances under "l2", as float32. The best is
            first. Where there is no result, the score is the worst finite float32, as in faiss.
        ids : ndarray of shape (n_queries, k)
            Their ids as int64, and −1 where fewer than k vectors exist or are allowed.
        """
        contents = self._contents
        k = check_count("k", k, MAX_NEIGHBOURS)
        listed = k if rerank is None else default_candidates(k)
        if n_candidates is not None:
            if rerank is None:
                raise ValueError(f"n_candidates={n_candidates} has no use without `rerank`.")
            listed = check_count("n_candidates", n_candidates, MAX_NEIGHBOURS, least=k)
        marks = None if allowed is None else contents.rows.marks(check_ids("allowed", allowed))
        if isinstance(Q, TableFile):
            with Q.open_strictly() as table:
                hits = [own for _, own in contents.search_file(table, k, listed, marks, rerank)]
            return np.vstack([scores for scores, _ in hits]), np.vstack([ids for _, ids in hits])
        if not is_empty(Q):
            Q = contents.quantizer.check_rows(Q.compute() if is_dask(Q) else Q, "Q")
        with open_originals(rerank, contents.quantizer, contents.source) as originals:
            return contents.search(Q, k, listed, marks, originals)

    def _state(self) -> dict[str, Any]:
        quantizer, rows, next_id, source = self._contents
        codes = rows.codes(quantizer.codec.n_outputs) if rows.n_rows else []
        values = quantizer, codes, rows.used_ids(), next_id, list(source)
        return dict(zip(self._fields, values, strict=True))

    @classmethod
    def _restore(cls, state: dict[str, Any]) -> Self:
        index = cls.__new__(cls)
        index.__setstate__(state)
        return index

    def __getstate__(self) -> dict[str, Any]:
        return self._state()

    def __setstate__(self, state: dict[str, Any]) -> None:
        quantizer = _as_value(state["quantizer"])  # a pickle of format 1 or 2 has the estimator
        next_id = check_count("next_id", state["next_id"], LARGEST_ID + 1, least=0)
        ids = check_new_ids(np.concatenate([np.empty(0, np.int64), *state["ids"]]), Rows(), 0)
        if int(ids.max(initial=-1)) >= next_id:
            raise ValueError("an id is not below the next one")
        rows = Rows()
        for codes, own in zip(state["codes"], state["ids"], strict=True):
            if len(codes) != len(own):
                raise ValueError("the codes do not match the ids")
            rows = rows.extended(check_codes(codes, quantizer.codec.n_outputs), own)
        id_name, key, excluded = state["source"]
        if not all(isinstance(name, str) for name in (id_name or "", key or "", *excluded)):
            raise ValueError("a column's name is not text")
        self._contents = _Contents(quantizer, rows, next_id, Source(id_name, key, tuple(excluded)))
        self._lock = ProcessLock()


def add_file(index: VectorIndex, file: TableFile, ids: Any, *, measure: bool) -> RecallProbe | None:
    """With `measure`, return a probe of the rows that were held out of the fit, if any were."""
    with index._lock(), file.open() as table:
        contents = index._contents
        vectors = FileVectors(table, ids, contents.quantizer, contents.next_id)
        probe = vectors.probe() if measure else None
        contents = contents.with_source(vectors.source)._replace(quantizer=vectors.quantizer)
        index._contents = contents.extended(vectors.encode(probe), checked=ids is None)
    return probe


def _as_value(quantizer: Any) -> Quantization:
    value = quantizer._as_value() if hasattr(quantizer, "_as_value") else quantizer
    if not isinstance(value, Quantization):
        raise TypeError(f"quantizer must be a VectorQuantizer or None, got {quantizer!r}.")
    return value
