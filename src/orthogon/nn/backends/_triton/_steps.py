"""The kernel for any sequence of signs, Hadamard blocks and rotations, at any width.

One launch runs the whole sequence. A program copies some rows to its own scratch memory, which the
cache can hold, and executes a table of steps. Each step touches a coordinate at most once, and a
barrier follows it. The scratch is transposed: the rows' values of one coordinate are contiguous, so
any pair of coordinates is cheap to fetch.
"""

from typing import NamedTuple

import triton
import triton.language as tl
from torch import Tensor

from orthogon.nn.backends._triton import _launch
from orthogon.nn.backends._triton._tiles import (
    MIN_ENTRIES,
    WARP_ENTRIES,
    Sink,
    Source,
    hadamard,
    read,
    row_indices,
    write,
)

# A step is (kind, offset, count, stride, start), where `start` indexes `signs` or `cos_sin`.
SIGNS = tl.constexpr(0)  # multiply `count` coordinates from `offset` by signs
HADAMARD = tl.constexpr(1)  # as SIGNS unless `start` is -1; then transform each tile
BUTTERFLIES = tl.constexpr(2)  # one more level of that transform: `count` pairs, `stride` apart
LAYER = tl.constexpr(3)  # rotate `count` pairs, `stride` apart, by one angle per `stride` pairs
PAIRS = tl.constexpr(4)  # rotate `count` disjoint pairs from `pairs[offset:]`, by an angle each
STEP_FIELDS = tl.constexpr(5)

# A tile of 16 rows fills two cache sectors per coordinate. Rows past the maximum width are taken
# one at a time, to bound the scratch memory.
_TILE_ROWS, _MAX_TILED_WIDTH = 16, 2**18


class Tables(NamedTuple):
    """The arrays that steps refer to.

    Block b has the steps from `bounds[b]` to `bounds[b + 1]`. `cos_sin` has a cosine and a sine for
    each angle.
    """

    bounds: Tensor
    steps: Tensor
    signs: Tensor
    pairs: Tensor
    cos_sin: Tensor


class Steps(NamedTuple):
    """A program for `_run_steps`. The tiles of its Hadamard steps are 2 ** levels wide."""

    width: int
    tables: Tables
    levels: int = 0

    @property
    def tile(self) -> tuple[int, int, int]:
        """The tile's rows, its columns outside a Hadamard step, and its number of warps."""
        entries = max(1 << self.levels, MIN_ENTRIES)
        rows = _TILE_ROWS if self.width <= _MAX_TILED_WIDTH else 1
        rows = min(entries >> self.levels, MIN_ENTRIES // 4) if self.levels else rows
        return rows, entries // (4 * rows), entries // WARP_ENTRIES

    def run(self, source: Source, sink: Sink, kind: str = "linear") -> None:
        (rows, columns, warps), n_blocks = self.tile, len(self.tables.bounds) - 1
        n_tasks = triton.cdiv(source.n_rows, rows) * n_blocks
        programs = _launch.count_programs(n_tasks, self.width * rows)
        scratch = _launch.new_scratch(source.data, programs, self.width, rows)
        _launch.launch(
            _run_steps,
            source.data,
            programs,
            *(source, sink, self.tables, scratch, self.width, n_blocks, n_tasks),
            *(2 ** (-self.levels / 2), kind, rows, columns, self.levels),
            warps=warps,
        )


@triton.jit
def _run_steps(
    source: tl.tuple,
    sink: tl.tuple,
    tables: tl.tuple,
    scratch: tl.tensor,
    width: tl.tensor,
    n_blocks: tl.tensor,
    n_tasks: tl.tensor,
    norm: tl.tensor,
    KIND: tl.constexpr,
    ROWS: tl.constexpr,
    COLUMNS: tl.constexpr,
    LEVELS: tl.constexpr,
) -> None:
    work = program_scratch(scratch, width, ROWS)
    for task in range(tl.program_id(0), n_tasks, tl.num_programs(0)):
        block, rows = task % n_blocks, row_indices(task // n_blocks, ROWS)
        load_rows(work, source, rows, block, width, ROWS, COLUMNS)
        for index in range(tl.load(tables.bounds + block), tl.load(tables.bounds + block + 1)):
            kind, offset, count, stride, start = get_step(tables, index)
            if kind == SIGNS:
                _signs_then_hadamard(
                    work + offset * ROWS, tables.signs, start, count, 1.0, ROWS, COLUMNS, 0
                )
            elif kind == HADAMARD:
                _signs_then_hadamard(
                    work + offset * ROWS,
                    tables.signs,
                    start,
                    count,
                    norm,
                    ROWS,
                    1 << LEVELS,
                    LEVELS,
                )
            elif kind == PAIRS:
                rotate_pairs(work, tables, offset, count, start, width, ROWS, COLUMNS)
            else:
                _rotate_strided(
                    work + offset * ROWS, tables, kind, count, stride, start, ROWS, COLUMNS
                )
            tl.debug_barrier()
        store_rows(work, sink, rows, source.n_rows, block, KIND, ROWS, COLUMNS)


@triton.jit
def program_scratch(scratch: tl.tensor, width: tl.tensor, ROWS: tl.constexpr) -> tl.tensor:
    """Return pointers to coordinate 0 in this program's scratch. Add `i * ROWS` for any other."""
    return (
        scratch + tl.cast(tl.program_id(0), tl.int64) * width * ROWS + tl.arange(0, ROWS)[:, None]
    )


@triton.jit
def get_step(tables: tl.tuple, index: tl.tensor) -> tl.tuple:
    at = tables.steps + index * STEP_FIELDS
    return tl.load(at), tl.load(at + 1), tl.load(at + 2), tl.load(at + 3), tl.load(at + 4)


@triton.jit
def load_rows(
    work: tl.tensor,
    source: tl.tuple,
    rows: tl.tensor,
    block: tl.tensor,
    width: tl.tensor,
    ROWS: tl.constexpr,
    COLUMNS: tl.constexpr,
) -> None:
    for first in range(0, width, COLUMNS):
        columns = first + tl.arange(0, COLUMNS)[None, :]
        tl.store(work + columns * ROWS, read(source, rows, block, columns), columns < width)
    tl.debug_barrier()


@triton.jit
def store_rows(
    work: tl.tensor,
    sink: tl.tuple,
    rows: tl.tensor,
    n_rows: tl.tensor,
    block: tl.tensor,
    KIND: tl.constexpr,
    ROWS: tl.constexpr,
    COLUMNS: tl.constexpr,
) -> None:
    for first in range(0, sink.per_block, COLUMNS):
        columns = first + tl.arange(0, COLUMNS)[None, :]
        x = tl.load(work + columns * ROWS, columns < sink.per_block, 0.0)
        write(sink, x, rows, n_rows, block, columns, KIND)
    tl.debug_barrier()


@triton.jit
def _signs_then_hadamard(
    work: tl.tensor,
    signs: tl.tensor,
    start: tl.tensor,
    count: tl.tensor,
    norm: tl.tensor,
    ROWS: tl.constexpr,
    COLUMNS: tl.constexpr,
    LEVELS: tl.constexpr,
) -> None:
    # Triton 3.9's interpreter cannot combine a scalar condition with a mask, so use a count.
    n_signs = tl.where(start >= 0, count, 0)
    for first in range(0, count, COLUMNS):
        k = first + tl.arange(0, COLUMNS)[None, :]
        factors = tl.load(signs + start + k, k < n_signs, 1.0).to(tl.float32) * norm
        x = hadamard(tl.load(work + k * ROWS, k < count, 0.0) * factors, ROWS, LEVELS)
        tl.debug_barrier()
        tl.store(work + k * ROWS, x, k < count)


@triton.jit
def _rotate_strided(
    work: tl.tensor,
    tables: tl.tuple,
    kind: tl.tensor,
    count: tl.tensor,
    stride: tl.tensor,
    start: tl.tensor,
    ROWS: tl.constexpr,
    COLUMNS: tl.constexpr,
) -> None:
    for first in range(0, count, COLUMNS):
        k = first + tl.arange(0, COLUMNS)[None, :]
        group, mask = k // stride, k < count
        low = work + (k + group * stride) * ROWS
        a, b = tl.load(low, mask, 0.0), tl.load(low + stride * ROWS, mask, 0.0)
        if kind == BUTTERFLIES:
            a, b = (a + b) * 0.5**0.5, (a - b) * 0.5**0.5
        else:
            cos, sin = _get_two(tables.cos_sin, start + group, mask)
            a, b = a * cos - b * sin, a * sin + b * cos
        store_pair(low, low + stride * ROWS, a, b, mask)


@triton.jit
def rotate_pairs(
    work: tl.tensor,
    tables: tl.tuple,
    offset: tl.tensor,
    count: tl.tensor,
    start: tl.tensor,
    width: tl.tensor,
    ROWS: tl.constexpr,
    COLUMNS: tl.constexpr,
) -> None:
    for first in range(0, count, COLUMNS):
        k = first + tl.arange(0, COLUMNS)[None, :]
        i, j, cos, sin, mask = get_rotations(tables, offset + k, start + k, k < count, width)
        a, b = tl.load(work + i * ROWS, mask, 0.0), tl.load(work + j * ROWS, mask, 0.0)
        store_pair(work + i * ROWS, work + j * ROWS, a * cos - b * sin, a * sin + b * cos, mask)


@triton.jit
def get_rotations(
    tables: tl.tuple, pair: tl.tensor, angle: tl.tensor, mask: tl.tensor, width: tl.tensor
) -> tl.tuple:
    i, j = _get_two(tables.pairs, pair, mask)
    cos, sin = _get_two(tables.cos_sin, angle, mask)
    # Users can overwrite a layer's `pairs` buffer, so mask out indices that are out of range.
    return i, j, cos, sin, mask & (tl.minimum(i, j) >= 0) & (tl.maximum(i, j) < width)


@triton.jit
def store_pair(
    low: tl.tensor, high: tl.tensor, a: tl.tensor, b: tl.tensor, mask: tl.tensor
) -> None:
    # Several threads may each load an entry that one of them stores, so all must have loaded first.
    tl.debug_barrier()
    tl.store(low, a, mask)
    tl.store(high, b, mask)


@triton.jit
def _get_two(table: tl.tensor, index: tl.tensor, mask: tl.tensor) -> tl.tuple:
    places = table + 2 * index.to(tl.int64)
    return tl.load(places, mask, 0), tl.load(places + 1, mask, 0)
