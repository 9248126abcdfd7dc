"""All that ridge regression needs to know of any number of rows."""

from collections.abc import Iterable
from typing import Any, Self

import numpy as np
import scipy
from numpy.typing import NDArray

from orthogon._utils._checks import check_count, check_number, check_reals
from orthogon._utils._hashing import hash_rows
from orthogon.linear._distinct import DistinctRows
from orthogon.storage._storable import Storable

Floats = NDArray[np.float64]
Piece = tuple[slice, NDArray[Any]]  # which rows, and their features

_FEWEST_HASHES = 4096

# A whole hash of a single number could be inverted. These 40 bits still tell rows apart.
_KEPT_BITS = np.uint64(2**64 - 2**24)


class Moments(Storable):
    """Weighted means of features Z and targets Y, and sums of products about those means.

    Sums about the mean stay accurate where ZᵀZ − n·z̄z̄ᵀ would cancel, as it does for a wide kernel,
    whose features are nearly constant. Parts are merged by the formula of Chan, Golub and LeVeque.
    Only SciPy's BLAS is called: NumPy has another, whose idle threads would spin against it.
    """

    _tag = "Moments"
    _fields = ("n_rows", "weight", "z_mean", "y_mean", "zz", "zy", "yy", "rounding", "distinct")

    distinct: DistinctRows | None = None  # of those rows that were added while α was to be chosen

    def __init__(self, n_features: int, n_targets: int) -> None:
        self.n_rows = 0
        self.weight = 0.0
        self.z_mean = np.zeros(n_features)
        self.y_mean = np.zeros(n_targets)
        self.zz = np.zeros((n_features, n_features), order="F")  # its upper triangle
        self.zy = np.zeros((n_features, n_targets))
        self.yy = np.zeros(n_targets)
        self.rounding = 0.0  # the machine epsilon of the coarsest chunk

    @np.errstate(over="ignore", invalid="ignore")  # which `check_finite` reports
    def add(self, pieces: Iterable[Piece], Y: Floats, weights: Floats | None) -> None:
        """Take in a chunk of rows with positive weights, whose features come in pieces.

        The pieces are multiplied in their own precision. Sums over chunks are in float64.
        """
        w = np.ones(len(Y)) if weights is None else weights
        weight = float(w.sum())
        y_mean = np.average(Y, axis=0, weights=w)
        # Weights and targets are brought near 1 first, so that float32 has the range for them.
        unit = weight / len(Y)
        Y = Y - y_mean
        y_unit = np.abs(Y).max(axis=0).clip(np.finfo(float).tiny)
        root = np.sqrt(w / unit)[:, None]
        extra = np.column_stack([Y / y_unit, np.ones(len(Y))])
        m = len(self.zz)
        for rows, Z in pieces:
            if rows.start == 0:
                pivot = np.average(Z, axis=0, weights=None if weights is None else w[rows])
                pivot = pivot.astype(Z.dtype)
                # With the targets and a constant beside the features, one product gives every sum.
                joined = np.empty((len(Z), m + extra.shape[1]), Z.dtype)
                sums = np.zeros((joined.shape[1],) * 2, Z.dtype, order="F")
                syrk = scipy.linalg.blas.get_blas_funcs("syrk", [Z])
            part = joined[: len(Z)]
            np.subtract(Z, pivot, out=part[:, :m])
            part[:, m:] = extra[rows]
            if weights is not None:
                part *= root[rows].astype(Z.dtype)
            syrk(1, part.T, beta=1, c=sums, overwrite_c=True)
        self.zz += sums[:m, :m] if unit == 1 else sums[:m, :m] * np.float64(unit)
        products = sums[:m, m:].astype(np.float64)
        offset = products[:, -1] / len(Y)
        scipy.linalg.blas.dsyr(-weight, offset, a=self.zz, overwrite_a=True)
        self.zy += products[:, :-1] * (unit * y_unit)
        self.yy += (w[:, None] * Y**2).sum(axis=0)
        self._move_means(len(Y), weight, pivot + offset, y_mean, float(np.finfo(sums.dtype).eps))

    def count_copies(self, X: Any, Y: Floats) -> None:
        """Note which different rows, with their targets, a chunk that was added has."""
        hashes = hash_rows(X) + hash_rows(Y, first_column=X.shape[1])
        hashes &= _KEPT_BITS
        # Only where the features could fit every different row must the count be exact.
        size = max(2 * len(self.zz), _FEWEST_HASHES)
        self.distinct = DistinctRows(size, len(hashes), hashes).joined(self.distinct)

    @np.errstate(over="ignore", invalid="ignore")  # which `check_finite` reports
    def merge(self, other: "Moments") -> None:
        if other.distinct:
            self.distinct = other.distinct.joined(self.distinct)
        if other.n_rows:
            self.zz += other.zz
            self.zy += other.zy
            self.yy += other.yy
            self._move_means(other.n_rows, other.weight, other.z_mean, other.y_mean, other.rounding)

    def check_finite(self) -> None:
        if not all(np.isfinite(sums).all() for sums in (self.zz.diagonal(), self.yy)):
            raise ValueError("The squares of the features or targets overflow. Rescale X or y.")

    def _move_means(
        self, n_rows: int, weight: float, z_mean: Floats, y_mean: Floats, rounding: float
    ) -> None:
        """Account for a part whose own sums, about its own means, have just been added."""
        share = weight / (self.weight + weight)
        dz = z_mean - self.z_mean
        dy = y_mean - self.y_mean
        between = self.weight * share
        scipy.linalg.blas.dsyr(between, dz, a=self.zz, overwrite_a=True)
        self.zy += between * np.outer(dz, dy)
        self.yy += between * dy**2
        self.z_mean += share * dz
        self.y_mean += share * dy
        self.n_rows += n_rows
        self.weight += weight
        self.rounding = max(self.rounding, rounding)

    def _state(self) -> dict[str, Any]:
        return super()._state() | {"zz": self.zz.T[np.tri(len(self.zz), dtype=bool)]}

    @classmethod
    def _restore(cls, state: dict[str, Any]) -> Self:
        m, k = check_reals("zy", state["zy"], ndim=2).shape
        packed = check_reals("zz", state["zz"], ndim=1)
        if len(packed) != m * (m + 1) // 2:
            raise ValueError("the sums of products differ in size")
        moments = cls(m, k)
        moments.zz.T[np.tri(m, dtype=bool)] = packed
        for name in ("z_mean", "y_mean", "zy", "yy"):
            target = getattr(moments, name)
            target[...] = check_reals(name, state[name], target.ndim).reshape(target.shape)
        moments.n_rows = check_count("n_rows", state["n_rows"], 2**63)
        moments.weight = check_number("weight", state["weight"], positive=True)
        moments.rounding = check_number("rounding", state["rounding"])
        moments.distinct = state["distinct"]
        if not isinstance(moments.distinct, DistinctRows | None):
            raise ValueError("the count of distinct rows is not one")
        return moments

    def __setstate__(self, state: dict[str, Any]) -> None:
        # Unpickled arrays may be read-only maps, and these are added to in place.
        for name, value in state.items():
            setattr(self, name, np.require(value, None, "W") if np.ndim(value) else value)
