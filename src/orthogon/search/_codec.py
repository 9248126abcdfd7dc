"""What a quantiser learns: the functions from vectors to codes and back, and a code's scores."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from orthogon._utils._checks import check_count, check_finite_rows, check_number, check_reals
from orthogon._utils._runtime import core
from orthogon._utils._threads import thread_map
from orthogon.search._basis import Basis, Floats
from orthogon.search._blocks import to_blocks
from orthogon.search._scalars import (
    CORRECTION_BITS,
    SQUARED_LENGTH,
    ShortFloat,
    read_signed,
    write_signed,
)
from orthogon.search._vectors import as_floats, centred, chunks, directions, lengths, squares
from orthogon.storage._storable import Storable

# From this rate on, a value past the last level costs more than all the rest of a row's error.
_UNCLIPPED_BITS = 5

_CHUNKS_AT_ONCE = 256

_TINY = np.finfo(np.float32).tiny


class Queries(NamedTuple):
    """What the scan takes. A score is `offsets` + `factors` · key."""

    coordinates: Floats
    weights: Floats
    offsets: NDArray[np.float64]
    factors: NDArray[np.float64]


class Codec(Storable):
    """A code stands for centre + unit · scale · z, where z is its levels taken back by `basis`.

    The scale gives the vector its own distance from the centre. Each group of the basis has its
    `levels`, and the weight of its errors. Like a feature map, a codec is immutable.
    """

    _tag = "TrellisCodec"
    _fields = ("metric", "centre", "unit", "basis", "levels", "weights", "scale_bits")

    def __init__(
        self,
        metric: str,
        centre: Any,
        unit: float,
        basis: Basis,
        levels: list[Any],
        weights: Any,
        scale_bits: int,
    ) -> None:
        self.metric, self.basis = metric, basis
        self.centre = check_reals("The centre", centre, ndim=1)
        self.unit = check_number("The unit", unit, positive=True)
        self.levels = [check_reals("The levels", own, ndim=1) for own in levels]
        self.weights = check_reals("The weights", weights, ndim=1)
        self.scale_bits = check_count("The scale's bits", scale_bits, 16)
        if not isinstance(basis, Basis) or basis.width != len(self.centre):
            raise ValueError("the basis does not match the centre")
        if metric == "cosine" and not (lengths(self.centre[None])[0] < 1.001 and unit < 2):
            raise ValueError("the centre is not that of unit vectors")
        counts = [rotation.dim for rotation in basis.rotations]
        groups = list(zip(counts, self.levels, self.weights, strict=True))
        self.native = core.TrellisCode(
            [(count, own.tolist(), weight) for count, own, weight in groups],
            core.Metric[metric],
            scale_bits,
            CORRECTION_BITS[metric],
        )
        self.n_outputs = self.native.bytes
        self._scale = ShortFloat(scale_bits)
        if metric == "cosine":
            self._projected_centre = basis.project(self.centre[None].astype(np.float32))[0]

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), tuple(self._state().values())

    def output_dtype(self, dtype: np.dtype[Any]) -> np.dtype[Any]:
        return np.dtype(np.uint8)

    def __call__(self, X: Any) -> NDArray[np.uint8]:
        """The codes of a 2-D array or CSR matrix of the right width."""
        codes = np.empty((X.shape[0], self.n_outputs), np.uint8)
        parts = list(chunks(*X.shape))

        def encode(part: slice) -> None:
            # Half of the work is NumPy's, so each thread takes whole chunks.
            outer = core.swap_own_limit(int(len(parts) > 1))
            try:
                self._encode(as_floats(X[part]), codes[part])
            finally:
                core.swap_own_limit(outer)

        for start in range(0, len(parts), _CHUNKS_AT_ONCE):
            thread_map(encode, parts[start : start + _CHUNKS_AT_ONCE])
        return codes

    def _encode(self, X: NDArray[np.floating], codes: NDArray[np.uint8]) -> None:
        moved = centred(directions(X) if self.metric == "cosine" else X, self.centre, self.unit)
        distances = np.sqrt(squares(moved))
        self._check_reach(X, distances)
        Y = self.basis.mix(self.basis.project(moved))
        sizes = np.sqrt(squares(Y) / Y.shape[1])
        for group, levels in zip(self.basis.groups, self.levels, strict=True):
            if len(levels) >= 2 << _UNCLIPPED_BITS:
                sizes = np.maximum(sizes, abs(Y[:, group]).max(axis=1) / float(levels[-1]))
        Y /= np.maximum(sizes, _TINY)[:, None]
        self.native.encode(Y, codes)
        Z = self.basis.unmix(Y)
        own = squares(Z)
        # A vector with no part along the kept axes is best taken for the centre.
        scales = np.where(sizes > 1e-6 * distances, distances / np.sqrt(own), 0)
        self._check_reach(X, scales)
        heads = self._scale.write(scales)
        if self.metric == "l2":
            heads |= SQUARED_LENGTH.write(own) << self.scale_bits
        elif self.metric == "cosine":
            scales = self.unit * self._scale.read(heads).astype(np.float64)
            shared = np.vecdot(Z, self._projected_centre)
            whole = self.centre @ self.centre + scales * (2 * shared + scales * own)
            heads |= write_signed(np.maximum(whole, _TINY) ** -0.5 - 1) << self.scale_bits
        codes[:, :4] |= heads[:, None].view(np.uint8)[:, : self.n_outputs]

    def _check_reach(self, X: NDArray[Any], scales: NDArray[Any]) -> None:
        if not (scales <= self._scale.largest).all():
            check_finite_rows(X)
            raise ValueError(
                f"A vector is over {2**13:,} times as far from the centre as those that the "
                f"quantiser was fitted on, which were {self.unit:.3g} from it. Check its units, "
                "or fit the quantiser on vectors like it."
            )

    def decode(self, codes: NDArray[np.uint8]) -> NDArray[np.floating]:
        """In float32, unless its range or its rounding of the centre would spoil them."""
        narrow = 1e-20 < self.unit < 1e20 and abs(self.centre).max() < 256 * self.unit
        X = np.empty((len(codes), len(self.centre)), np.float32 if narrow else np.float64)
        for chunk in chunks(*X.shape):
            blocks = to_blocks(codes[chunk])
            Y = np.empty((len(codes[chunk]), len(self.basis.gains)), np.float32)
            self.native.decode(blocks, Y)
            heads = blocks[:, 0].ravel()[: len(Y), None]
            scales = self.unit * self._scale.read(heads).astype(np.float64)
            rows = self.centre + scales * self.basis.lift(self.basis.unmix(Y))
            if self.metric == "cosine":
                rows *= 1 + read_signed(heads >> self.scale_bits).astype(np.float64)
            X[chunk] = rows
        return X

    def prepare(self, Q: NDArray[np.floating]) -> Queries:
        if self.metric == "l2":
            rows = centred(Q, self.centre, self.unit)
            if not ((own := squares(rows)) < 1e18).all():
                self._check_reach(Q, own)
            weights, area = np.ones(len(Q)), np.full(len(Q), self.unit * self.unit)
            offsets, factors = area * own, -2 * area
        elif self.metric == "ip":
            sizes = lengths(Q).astype(np.float64)
            rows = (Q / np.where(sizes, sizes, 1)[:, None]).astype(np.float32)
            offsets = np.vecdot(Q, self.centre)
            weights, factors = np.zeros(len(Q)), self.unit * sizes
        else:
            unit = directions(Q)
            rows = (self.unit * unit).astype(np.float32, copy=False)
            offsets = weights = np.vecdot(unit, self.centre)
            factors = np.ones(len(Q))
        coordinates = self.basis.mix(self.basis.project(rows), dual=True)
        return Queries(coordinates, weights.astype(np.float32), offsets, factors)
