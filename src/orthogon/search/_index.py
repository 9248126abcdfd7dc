"""A searchable set of compressed vectors."""

from __future__ import annotations

import copy
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from orthogon._utils._checks import check_count, check_matrix_size
from orthogon._utils._dask_rows import check_same_order, is_dask
from orthogon._utils._locks import ProcessLock
from orthogon.search._adding import encode, encode_with_ids, is_empty, with_ids
from orthogon.search._bare import BareQuantizer, check_codes, check_settings
from orthogon.search._ids import LARGEST_ID, check_ids, check_new_ids
from orthogon.search._ranking import check_originals, rank_codes, rank_exactly
from orthogon.search._rows import Rows
from orthogon.search._vectors import as_floats
from orthogon.storage._storable import Storable

if TYPE_CHECKING:
    from orthogon.search._quantizer import VectorQuantizer

MAX_NEIGHBOURS = 2**24

_WORST = float(np.finfo(np.float32).max)

# The values of queries, and their candidates, that are held at a time.
_BATCH_VALUES = 2**21


class _Contents(NamedTuple):
    """A search reads this once, and a change replaces it whole."""

    quantizer: Any  # a VectorQuantizer, or in a command a fitted BareQuantizer
    rows: Rows = Rows()
    next_id: int = 0  # above every id that was ever added


class Source(NamedTuple):
    """How `orthogon index` read its file, so that `orthogon search` can rerank from it."""

    id_name: str | None = None
    key: str | None = None
    excluded: Sequence[str] = ()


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
        of 0. If it is not fitted, the first `add` fits it, so make that one large and varied.
        Fitting it again later does not change the index.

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
    _source = Source()

    def __init__(self, quantizer: VectorQuantizer | None = None) -> None:
        if quantizer is None:
            from orthogon.search._quantizer import VectorQuantizer  # and with it scikit-learn

            quantizer = VectorQuantizer(random_state=0)
        if not isinstance(quantizer, BareQuantizer):
            raise TypeError(f"quantizer must be a VectorQuantizer or None, got {quantizer!r}.")
        check_settings(quantizer)
        self._contents = _Contents(copy.copy(quantizer))
        self._lock = ProcessLock()
        self._given: BareQuantizer = quantizer

    @property
    def quantizer(self) -> VectorQuantizer:
        """A copy of the quantiser in use."""
        quantizer: VectorQuantizer = copy.copy(self._contents.quantizer)
        return quantizer

    def __len__(self) -> int:
        return self._contents.rows.n_rows

    def __repr__(self) -> str:
        return f"<VectorIndex of {len(self):,} vectors, {self._contents.quantizer!r}>"

    def add(self, X: Any, ids: Iterable[int] | None = None) -> None:
        """Encode vectors, and keep their codes.

        Parameters
        ----------
        X : {array-like, sparse matrix, Dask array or frame} of shape (n_vectors, n_features)
            Finite rows. A memory map or a Dask array is read a part at a time. If the first rows
            came in a frame, the columns of a later one are matched by name, here and in `search`.
        ids : array-like of shape (n_vectors,) or None, default=None
            Distinct 64-bit integers other than −1, none of them in the index. By default they
            count up from 0, or from just above the largest id that was ever added.
        """
        with self._lock():
            quantizer, rows, next_id = self._contents
            joined = is_dask(X) and is_dask(ids)
            given = None
            if ids is not None and not joined:
                check_same_order(X, ids=ids)
                given = check_new_ids(ids, rows, next_id)
            if not quantizer._fitted and not is_empty(X):
                quantizer = copy.copy(quantizer).fit(X)
            if joined:
                parts = encode_with_ids(quantizer, X, ids)
            else:
                parts = with_ids(encode(quantizer, X), given, next_id)
            before = rows
            for codes, own in parts:
                rows = rows.extended(codes, own)
                next_id = max(next_id, int(own.max(initial=-1)) + 1)
            if joined and rows.n_rows:
                added = np.concatenate(rows.used_ids())[before.n_rows :]
                check_new_ids(added, before, self._contents.next_id)
            if quantizer is not self._contents.quantizer and not self._given._fitted:
                self._given.__dict__.update(vars(quantizer))
            self._contents = _Contents(quantizer, rows, next_id)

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
            if (marks := before.marks(wanted)).any():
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
        Q : {array-like, sparse matrix} of shape (n_queries, n_features)
            Finite rows. Many in one call are faster than one at a time.
        k : int, default=10
            The number of results for each query.
        allowed : array-like of int or None, default=None
            Only these ids are returned. Those that are not in the index are passed over.
        rerank : array-like or None, default=None
            The original vectors, each in the row that its id names, such as a memory map. The
            candidates that the codes give are then scored exactly, and only their rows are read.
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
        quantizer, rows, _ = self._contents
        k = check_count("k", k, MAX_NEIGHBOURS)
        listed = k if rerank is None else default_candidates(k)
        if n_candidates is not None:
            if rerank is None:
                raise ValueError(f"n_candidates={n_candidates} has no use without `rerank`.")
            listed = check_count("n_candidates", n_candidates, MAX_NEIGHBOURS, least=k)
        marks = None if allowed is None else rows.marks(check_ids("allowed", allowed))
        Q = _check_queries(quantizer, Q.compute() if is_dask(Q) else Q)
        check_matrix_size(Q.shape[0], k, "Search for fewer queries at a time.")
        metric = quantizer._codec.metric if quantizer._fitted else quantizer.metric
        scores = np.full((Q.shape[0], k), _WORST if metric == "l2" else -_WORST, np.float32)
        ids = np.full(scores.shape, -1, np.int64)
        if not quantizer._fitted:
            return scores, ids
        originals = None
        if rerank is not None:
            check_same_order(None, rerank=rerank)
            ordered = quantizer._in_fitted_order(rerank, "rerank")
            originals = check_originals(ordered, quantizer.n_features_in_)
        listed = max(min(listed, rows.n_rows), 1)
        step = 1 + _BATCH_VALUES // max(Q.shape[1], 4 * listed)
        for start in range(0, Q.shape[0], step):
            part = as_floats(Q[start : start + step])
            with np.errstate(over="ignore", invalid="ignore"):
                values, found = rank_codes(quantizer._codec, rows, part, listed, marks)
                if originals is not None:
                    values, found = rank_exactly(metric, originals, part, found, k)
            if not (abs(values[present := found != -1]) <= _WORST).all():
                raise ValueError("A score is past the range of float32. Scale the vectors down.")
            place = np.s_[start : start + step, : found.shape[1]]
            np.copyto(scores[place], values, where=present)
            ids[place] = found
        return scores, ids

    def _state(self) -> dict[str, Any]:
        quantizer, rows, next_id = self._contents
        codes = rows.codes(quantizer.code_size_) if rows.n_rows else []
        values = quantizer, codes, rows.used_ids(), next_id, list(self._source)
        return dict(zip(self._fields, values, strict=True))

    @classmethod
    def _restore(cls, state: dict[str, Any]) -> Self:
        index = cls.__new__(cls)
        index.__setstate__(state)
        return index

    def __getstate__(self) -> dict[str, Any]:
        return self._state()

    def __setstate__(self, state: dict[str, Any]) -> None:
        if not isinstance(quantizer := state["quantizer"], BareQuantizer):
            raise ValueError("it has no quantiser")
        next_id = check_count("next_id", state["next_id"], LARGEST_ID + 1, least=0)
        ids = check_new_ids(np.concatenate([np.empty(0, np.int64), *state["ids"]]), Rows(), 0)
        if int(ids.max(initial=-1)) >= next_id:
            raise ValueError("an id is not below the next one")
        rows = Rows()
        for codes, own in zip(state["codes"], state["ids"], strict=True):
            if len(codes) != len(own):
                raise ValueError("the codes do not match the ids")
            rows = rows.extended(check_codes(codes, quantizer.code_size_), own)
        self._contents = _Contents(quantizer, rows, next_id)
        self._lock = ProcessLock()
        self._given = copy.copy(quantizer)
        id_name, key, excluded = state["source"]
        if not all(isinstance(name, str) for name in (id_name or "", key or "", *excluded)):
            raise ValueError("a column's name is not text")
        self._source = Source(id_name, key, list(excluded))


def _check_queries(quantizer: VectorQuantizer, Q: Any) -> Any:
    if is_empty(Q):
        return Q
    if quantizer._fitted:
        return quantizer._check_rows(quantizer._in_fitted_order(Q, "Q"))
    return copy.copy(quantizer)._check_first_rows(Q)
