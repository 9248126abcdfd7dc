"""The rows that an estimator may look at before it draws its directions."""

import math
from typing import Any

from numpy.typing import NDArray
from scipy.sparse import issparse

from orthogon._utils._checks import check_finite_rows
from orthogon._utils._dask_rows import DaskRows
from orthogon._utils._locks import cached_property
from orthogon._utils._runtime import real_dtypes
from orthogon.estimator._dask import take_rows

# A rule for the bandwidth sees at most this many rows of data that is streamed.
_MOST_STREAMED_ROWS = 10_000


class Sample:
    """All the rows of a checked array or CSR matrix; or, if `streamed`, evenly spaced ones.

    Those are the same rows in a Dask array as in a NumPy array of its values. They are read only
    when `n_rows`, `rows` or `weights` is, so a draw that needs only the width computes nothing.
    """

    def __init__(
        self, X: Any, weights: Any = None, *, streamed: bool = False, joined: DaskRows | None = None
    ) -> None:
        """The rows of a Dask array are read from `joined`, if it is given, with its weights."""
        self._X = X
        self._source = joined or X
        self._weights = weights
        self._streamed = streamed
        self.n_columns: int = X.shape[1]
        self.dtype = real_dtypes(X.dtype)[0]

    @property
    def density(self) -> float:
        """The share of the cells that are stored."""
        return float(self._X.nnz / math.prod(self._X.shape)) if issparse(self._X) else 1

    @property
    def n_rows(self) -> int:
        """The number of rows in the whole data."""
        return self._taken[0]

    @property
    def rows(self) -> Any:
        return self._taken[1]

    @property
    def weights(self) -> NDArray[Any] | None:
        return self._taken[2]

    @cached_property
    def _taken(self) -> tuple[int, Any, NDArray[Any] | None]:
        if not self._streamed:
            return self._X.shape[0], self._X, self._weights
        taken = take_rows(self._source, self._weights, _MOST_STREAMED_ROWS)
        check_finite_rows(taken[1])
        return taken
