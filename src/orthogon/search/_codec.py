"""What a quantiser learns: the functions from vectors to codes and back, and a code's scores."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from orthogon._utils._checks import check_count, check_finite_rows, check_number, check_reals
from orthogon._utils._locks import cached_property
from orthogon._utils._runtime import core
from orthogon.search._basis import Basis
from orthogon.search._scalars import (
    CORRECTION_BITS,
    SQUARED_LENGTH,
    ShortFloat,
    ending_in,
    error_fields,
    read_signed,
    write_signed,
)
from orthogon.search._vectors import Floats, Frame, as_floats, chunks, lengths, map_chunks, squares
from orthogon.storage._storable import Storable

# From this rate on, a value past the last level costs more than all the rest of a row's error.
_UNCLIPPED_BITS = 5

_CHUNKS_AT_ONCE = 256

_TINY = np.finfo(np.float32).tiny


# Up to this width, a matrix projects a query sooner than a call of a fast rotation does.
_WIDEST_MATRIX = 512

OUT_OF_REACH = (
    f"is over {2**13:,} times as far from the centre as those that the quantiser was fitted on. "
    "Check its units, or fit the quantiser on vectors like it."
)

Codes = NDArray[np.uint8]


class Origins(NamedTuple):
    """The points that codes start from: one for all rows, or one for each."""

    duals: Floats  # their coordinates as queries
    squares: NDArray[np.float64]  # of their lengths


class Quantised(NamedTuple):
    codes: Codes
    shared: Floats  # each row's levels times its origin's duals
    reached: NDArray[np.bool_]  # the other rows' codes mean nothing


class Codec(Storable):
    """A code stands for origin + unit · scale · z, where z is its levels taken back by `basis`.

    The origin is the centre, unless an index has a nearer one. The scale gives the vector its own
    distance from it. Each group of the basis has its `levels`, and the weight of its errors.

    A code's squared error is expected to be `distortion` times that squared distance. It adds in
    full to the squared distance from the code's own vector, and not at all to that from a query
    which is `reach` such errors away. Scores are corrected for this, unless `distortion` is zero.
    The lowest `error_bits` of a code's correction say how its own error compares with that.
    Like a feature map, a codec is immutable.
    """

    _tag = "TrellisCodec"
    _fields = (
        "metric",
        "centre",
        "unit",
        "basis",
        "levels",
        "weights",
        "scale_bits",
        "distortion",
        "reach",
        "error_bits",
    )

    def __init__(
        self,
        metric: str,
        centre: Any,
        unit: float,
        basis: Basis,
        levels: list[Any],
        weights: Any,
        scale_bits: int,
        distortion: float = 0,
        reach: float = 2,
        error_bits: int = 0,
    ) -> None:
        self.metric = metric
        self.basis = basis
        self.centre = check_reals("The centre", centre, ndim=1)
        self.unit = check_number("The unit", unit, positive=True)
        self.levels = [check_reals("The levels", own, ndim=1) for own in levels]
        self.weights = check_reals("The weights", weights, ndim=1)
        self.scale_bits = check_count("The scale's bits", scale_bits, 16)
        self.distortion = float(distortion)
        self.reach = float(reach)
        self.error_bits = check_count("The error's bits", error_bits, 4 * (metric != "ip"), least=0)
        if not (0 <= self.distortion <= 1 and self.reach >= 1.5):
            raise ValueError("the distortion or its reach is out of range")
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
        self.n_words = -(-self.n_outputs // 4)
        self.frame = Frame(metric, self.centre, self.unit)
        self._scale = ShortFloat(scale_bits)
        self._fits: dict[bool, core.Fit] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), tuple(self._state().values())

    def output_dtype(self, dtype: np.dtype[Any]) -> np.dtype[Any]:
        return np.dtype(np.uint8)

    def __call__(self, X: Any) -> Codes:
        """The codes of a 2-D array or CSR matrix of the right width."""
        codes = np.empty((X.shape[0], self.n_outputs), np.uint8)

        def encode(part: slice) -> None:
            rows = as_floats(X[part])
            quantised = self.quantise(self.frame.moved(rows))
            if not quantised.reached.all():
                check_finite_rows(rows)
                raise ValueError(f"A vector {OUT_OF_REACH}")
            codes[part] = quantised.codes

        parts = list(chunks(*X.shape))
        for start in range(0, len(parts), _CHUNKS_AT_ONCE):
            map_chunks(encode, parts[start : start + _CHUNKS_AT_ONCE])
        return codes

    def quantise(self, residuals: Floats, origins: Origins | None = None) -> Quantised:
        """Of moved rows less their origins, which are by default the centre."""
        origins = origins or self._central_origin
        distances = np.sqrt(squares(residuals))
        reached = distances <= self._scale.largest
        if not reached.all():
            residuals = np.where(reached[:, None], residuals, 0)
            distances[~reached] = 0
        projected = self.basis.project(residuals)
        Y = self.basis.mix(projected.copy())
        sizes = np.sqrt(squares(Y) / Y.shape[1])
        for group, levels in zip(self.basis.groups, self.levels, strict=True):
            if len(levels) >= 2 << _UNCLIPPED_BITS:
                sizes = np.maximum(sizes, abs(Y[:, group]).max(axis=1) / float(levels[-1]))
        Y /= np.maximum(sizes, _TINY)[:, None]
        codes = np.empty((len(Y), self.n_outputs), np.uint8)
        self.native.encode(Y, codes)
        shared = np.vecdot(Y, origins.duals)
        Z = self.basis.unmix(Y)
        own = squares(Z)
        # A vector with no part along the kept axes is best taken for its origin.
        scales = np.where(sizes > 1e-6 * distances, distances / np.sqrt(own), 0)
        reached &= scales <= self._scale.largest
        heads = self._scale.write(scales)
        if self.metric != "ip":
            scales = self._scale.read(heads).astype(np.float64)
            errors = distances**2 + scales * (scales * own - 2 * np.vecdot(projected, Z))
            if self.metric == "l2":
                corrections = self._with_errors(SQUARED_LENGTH.write(own), errors, distances, 16)
            else:
                whole = origins.squares + scales * (2 * shared + self.unit**2 * scales * own)
                length = np.sqrt(np.maximum(whole, _TINY))
                errors = (errors - ((1 - length) / self.unit) ** 2) / length  # once it has length 1
                signed = write_signed(1 / length - 1)
                corrections = (
                    self._with_errors(signed >> 1, errors, distances, 15) << 1 | signed & 1
                )
            heads |= corrections << self.scale_bits
        codes[:, :4] |= heads[:, None].view(np.uint8)[:, : self.n_outputs]
        return Quantised(codes, shared, reached)

    def _with_errors(
        self, fields: NDArray[Any], errors: NDArray[Any], distances: Floats, size: int
    ) -> NDArray[Any]:
        if not self.error_bits:
            return fields
        ratios = errors / np.maximum(self.distortion * distances**2, _TINY)
        return ending_in(fields, error_fields(ratios, self.error_bits), self.error_bits, size)

    def origins(self, points: Floats) -> Origins:
        """Of moved points. Inner products need neither field."""
        duals = self.basis.duals(points)
        if self.metric != "cosine":
            return Origins(duals * (self.metric == "l2"), np.zeros(len(points)))
        duals = np.float32(self.unit**2) * duals + self._central_duals
        return Origins(duals, squares(self.frame.restored(points)))

    def levels_in(self, codes: Codes) -> Floats:
        levels = np.empty((len(codes), len(self.basis.gains)), np.float32)
        self.native.decode(np.ascontiguousarray(codes), levels)
        return levels

    def scales_in(self, codes: Codes) -> Floats:
        return self._scale.read(_first_words(codes))

    def residuals_in(self, codes: Codes) -> Floats:
        """What `quantise` was given, to within its error."""
        return self.scales_in(codes)[:, None] * self.basis.lift(
            self.basis.unmix(self.levels_in(codes))
        )

    def decode(self, codes: Codes) -> NDArray[np.floating]:
        """In float32, unless its range or its rounding of the centre would spoil them."""
        narrow = 1e-20 < self.unit < 1e20 and abs(self.centre).max() < 256 * self.unit
        X = np.empty((len(codes), len(self.centre)), np.float32 if narrow else np.float64)
        for chunk in chunks(*X.shape):
            rows = self.frame.restored(self.residuals_in(codes[chunk]))
            if self.metric == "cosine":
                corrections = read_signed(_first_words(codes[chunk]) >> self.scale_bits)
                rows *= 1 + corrections.astype(np.float64)[:, None]
            X[chunk] = rows
        return X

    @property
    def has_matrix(self) -> bool:
        """Whether the core projects queries by itself, or needs `project_queries`."""
        return isinstance(self.basis.axes, np.ndarray) or self.basis.width <= _WIDEST_MATRIX

    def for_search(self, *, narrow: bool) -> core.Fit:
        """A `narrow` matrix has 16 bits an entry."""
        if narrow not in self._fits:
            matrix = self.basis.dual_matrix() if self.has_matrix else None
            place = self.centre, self.unit, self._central_duals
            self._fits[narrow] = core.Fit(
                self.native, matrix, narrow, *place, self.distortion, self.reach, self.error_bits
            )
        return self._fits[narrow]

    def project_queries(self, Q: NDArray[np.floating]) -> Floats:
        """The duals of queries that are moved as in native/core/search/queries.h."""
        rows = Q.astype(np.float64)
        if self.metric != "l2":
            sizes = lengths(rows)
            rows /= np.where(sizes, sizes, 1)[:, None]
        if self.metric != "ip":
            rows -= self.centre
            rows /= np.maximum(lengths(rows) / core.farthest_query, self.unit)[:, None]
        return self.basis.duals(rows.astype(np.float32))

    @cached_property
    def _central_duals(self) -> Floats:
        if self.metric != "cosine":
            return np.zeros(len(self.basis.gains), np.float32)
        return self.basis.duals((self.unit * self.centre[None]).astype(np.float32)).ravel()

    @cached_property
    def _central_origin(self) -> Origins:
        return self.origins(np.zeros((1, len(self.centre)), np.float32))


def _first_words(codes: Codes) -> NDArray[np.uint32]:
    """A code may be shorter than a word."""
    first = np.zeros((len(codes), 4), np.uint8)
    first[:, : codes.shape[1]] = codes[:, :4]
    return first.view(np.uint32)[:, 0]
