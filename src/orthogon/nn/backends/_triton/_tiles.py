"""What the kernels share: read a tile of rows × columns, transform it, and write its features.

A launch may apply several transforms, called blocks, to each row. Tiles are float32 whatever the
stored dtype. Row indices have 64 bits.
"""

from typing import NamedTuple

import triton
import triton.language as tl
from torch import Tensor

# A thread holds 32 entries of a tile, and a warp 1,024. The widest tile then takes 16 warps and
# 64 KiB of shared memory, which every GPU from Turing on can give.
WARP_ENTRIES, MIN_ENTRIES, MAX_LEVELS = 1024, 4096, 14


class Source(NamedTuple):
    """The input of a launch.

    Block b reads `per_block` columns from column `b * step`, and stops before `end`. The other
    columns of its tile are zeros.
    """

    data: Tensor
    n_rows: int
    row_stride: int
    column_stride: int
    per_block: int
    step: int
    end: int


class Sink(NamedTuple):
    """The output of a launch.

    Block b writes `per_block` projections from `first + b * per_block`, and stops before `end`.
    Each is multiplied by `scale` and by its entry of `lengths`; then its entry of `bias` and its
    row's entry of `shifts` are added. The other fields are as in the core's `Feature`.
    """

    data: Tensor
    row_stride: int
    first: int
    per_block: int
    end: int
    scale: float = 1.0
    amplitude: float = 1.0
    phase: float = 0.0
    n_pairs: int = 0
    lengths: Tensor | None = None
    bias: Tensor | None = None
    shifts: Tensor | None = None


def source_of(x: Tensor, count: int | None = None) -> Source:
    """Describe `x` as a source. Each block reads all columns, or its own `count` of them."""
    n_rows, width = x.shape
    return Source(x, n_rows, x.stride(0), x.stride(1), count or width, count or 0, width)


def sink_of(out: Tensor, count: int | None = None) -> Sink:
    """Describe `out` as a sink. Each of its rows must be contiguous."""
    return Sink(out, out.stride(0), 0, count or out.shape[1], out.shape[1])


@triton.jit
def row_indices(tile: tl.tensor, ROWS: tl.constexpr) -> tl.tensor:
    return tl.cast(tile, tl.int64) * ROWS + tl.arange(0, ROWS)[:, None]


@triton.jit
def read(source: tl.tuple, rows: tl.tensor, block: tl.tensor, columns: tl.tensor) -> tl.tensor:
    at = block * source.step + columns
    mask = (rows < source.n_rows) & (columns < source.per_block) & (at < source.end)
    places = source.data + rows * source.row_stride + at.to(tl.int64) * source.column_stride
    return tl.load(places, mask, 0.0).to(tl.float32)


@triton.jit
def hadamard(x: tl.tensor, ROWS: tl.constexpr, LEVELS: tl.constexpr) -> tl.tensor:
    """The unscaled transform of each row, whose length is 2 ** LEVELS.

    Each level pairs neighbours, and puts the sums before the differences (Pease's order). The
    compiler turns the reordering into a renaming of registers, with an exchange among threads every
    five levels. It needs no `tl.dot`, so there is no rounding to TF32.
    """
    for _ in tl.static_range(LEVELS):
        a, b = tl.split(tl.reshape(x, (ROWS, 1 << (LEVELS - 1), 2)))
        x = tl.reshape(tl.permute(tl.join(a + b, a - b), (0, 2, 1)), (ROWS, 1 << LEVELS))
    return x


@triton.jit
def write(
    sink: tl.tuple,
    x: tl.tensor,
    rows: tl.tensor,
    n_rows: tl.tensor,
    block: tl.tensor,
    columns: tl.tensor,
    KIND: tl.constexpr,
) -> None:
    at = sink.first + block * sink.per_block + columns
    wanted = (columns < sink.per_block) & (at < sink.end)
    x *= sink.scale
    if sink.lengths is not None:
        x *= tl.load(sink.lengths + at, wanted, 0.0)
    if sink.bias is not None:
        x += tl.load(sink.bias + at, wanted, 0.0)
    if sink.shifts is not None:
        x += tl.load(sink.shifts + rows, rows < n_rows, 0.0)
    places, mask = sink.data + rows * sink.row_stride + at, wanted & (rows < n_rows)
    if KIND == "fourier":
        cos, sin = tl.cos(x) * sink.amplitude, tl.sin(x) * sink.amplitude
        paired = at < sink.n_pairs
        odd = cos * tl.cos(sink.phase) - sin * tl.sin(sink.phase)
        tl.store(places, cos, mask & paired)
        tl.store(places + sink.n_pairs, tl.where(paired, sin, odd), mask)
    else:
        tl.store(places, _activate(x, KIND) * sink.amplitude, mask)


@triton.jit
def _activate(x: tl.tensor, KIND: tl.constexpr) -> tl.tensor:
    """Zero counts as positive, and NaN passes through."""
    if KIND == "sign":
        x = tl.where(x < 0, -1.0, 1.0) + x * 0
    elif KIND == "step":
        x = tl.where(x < 0, 0.0, 1.0) + x * 0
    elif KIND == "relu":
        x = tl.where(x < 0, 0.0, x)
    elif KIND == "cos":
        x = tl.cos(x)
    elif KIND == "erf":
        x = tl.erf(x)
    elif KIND == "softmax":
        x = tl.exp(x)
    elif KIND == "tanh":
        # Near zero the difference cancels, and a series takes over.
        small = tl.exp(-2 * tl.abs(x))
        far = tl.where(x < 0, small - 1, 1 - small) / (1 + small)
        x = tl.where(tl.abs(x) < 0.1, x + x * x * x * (x * x * (2 / 15) - 1 / 3), far)
    else:
        tl.static_assert(KIND == "linear")
    return x
