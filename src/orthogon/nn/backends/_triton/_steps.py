"""Any list of signs, Hadamard blocks and rotations, at any width, in one launch.

A program copies some rows to scratch memory of its own, where the cache can keep them, and follows
a table of steps. Each step touches a coordinate at most once, and a barrier follows it. In the
scratch, the rows' values of one coordinate lie together, so that any pair is cheap to fetch.
"""

from typing import NamedTuple

import triton
import triton.language as tl
from torch import Tensor

from orthogon.nn.backends._triton import _launch
from orthogon.nn.backends._triton._tiles import (
    FEWEST_ENTRIES,
    WARP_ENTRIES,
    Sink,
    Source,
    hadamard,
    number_rows,
    read,
    write,
)

# A step is (kind, offset, count, stride, start), where `start` is its place in `signs` or `turns`.
SIGNS = tl.constexpr(0)  # `count` coordinates from `offset`
HADAMARD = tl.constexpr(1)  # the same, if `start` is not -1, and then a transform of each tile
BUTTERFLIES = tl.constexpr(2)  # a further level of that transform: `count` pairs, `stride` apart
LAYER = tl.constexpr(3)  # such pairs, with one turn for each `stride` of them
PAIRS = tl.constexpr(4)  # `count` disjoint pairs that `pairs` lists from `offset`, each with a turn
STEP_FIELDS = tl.constexpr(5)

# Rows that turn together, to fill two sectors of the cache. Very wide rows go singly, for memory.
_TURNED_ROWS, _WIDEST_TURNED = 16, 2**18


class Tables(NamedTuple):
    """Block b has the steps from `bounds[b]` to `bounds[b + 1]`. A turn is a cosine and a sine."""

    bounds: Tensor
    steps: Tensor
    signs: Tensor
    pairs: Tensor
    turns: Tensor


class Steps(NamedTuple):
    """The tiles of a Hadamard step are 2 ** levels wide."""

    width: int
    tables: Tables
    levels: int = 0

    @property
    def tile(self) -> tuple[int, int, int]:
        """Its rows, its columns outside a Hadamard step, and its warps."""
        entries = max(1 << self.levels, FEWEST_ENTRIES)
        rows = _TURNED_ROWS if self.width <= _WIDEST_TURNED else 1
        rows = min(entries >> self.levels, FEWEST_ENTRIES // 4) if self.levels else rows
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
    work = own_part(scratch, width, ROWS)
    for task in range(tl.program_id(0), n_tasks, tl.num_programs(0)):
        block, rows = task % n_blocks, number_rows(task // n_blocks, ROWS)
        fill(work, source, rows, block, width, ROWS, COLUMNS)
        for index in range(tl.load(tables.bounds + block), tl.load(tables.bounds + block + 1)):
            kind, offset, count, stride, start = get_step(tables, index)
            if kind == SIGNS:
                _mix(work + offset * ROWS, tables.signs, start, count, 1.0, ROWS, COLUMNS, 0)
            elif kind == HADAMARD:
                _mix(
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
                turn_pairs(work, tables, offset, count, start, width, ROWS, COLUMNS)
            else:
                _turn_strided(
                    work + offset * ROWS, tables, kind, count, stride, start, ROWS, COLUMNS
                )
            tl.debug_barrier()
        drain(work, sink, rows, source.n_rows, block, KIND, ROWS, COLUMNS)


@triton.jit
def own_part(scratch: tl.tensor, width: tl.tensor, ROWS: tl.constexpr) -> tl.tensor:
    """The places of the first coordinate. Coordinate i is `i * ROWS` further on."""
    return (
        scratch + tl.cast(tl.program_id(0), tl.int64) * width * ROWS + tl.arange(0, ROWS)[:, None]
    )


@triton.jit
def get_step(tables: tl.tuple, index: tl.tensor) -> tl.tuple:
    at = tables.steps + index * STEP_FIELDS
    return tl.load(at), tl.load(at + 1), tl.load(at + 2), tl.load(at + 3), tl.load(at + 4)


@triton.jit
def fill(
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
def drain(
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
def _mix(
    work: tl.tensor,
    signs: tl.tensor,
    start: tl.tensor,
    count: tl.tensor,
    norm: tl.tensor,
    ROWS: tl.constexpr,
    COLUMNS: tl.constexpr,
    LEVELS: tl.constexpr,
) -> None:
    # A count, and not a condition: Triton 3.9's interpreter cannot join a scalar one to a mask.
    n_signs = tl.where(start >= 0, count, 0)
    for first in range(0, count, COLUMNS):
        k = first + tl.arange(0, COLUMNS)[None, :]
        factors = tl.load(signs + start + k, k < n_signs, 1.0).to(tl.float32) * norm
        x = hadamard(tl.load(work + k * ROWS, k < count, 0.0) * factors, ROWS, LEVELS)
        tl.debug_barrier()
        tl.store(work + k * ROWS, x, k < count)


@triton.jit
def _turn_strided(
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
        group, real = k // stride, k < count
        low = work + (k + group * stride) * ROWS
        a, b = tl.load(low, real, 0.0), tl.load(low + stride * ROWS, real, 0.0)
        if kind == BUTTERFLIES:
            a, b = (a + b) * 0.5**0.5, (a - b) * 0.5**0.5
        else:
            cos, sin = _get_two(tables.turns, start + group, real)
            a, b = a * cos - b * sin, a * sin + b * cos
        put_pair(low, low + stride * ROWS, a, b, real)


@triton.jit
def turn_pairs(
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
        i, j, cos, sin, real = get_rotations(tables, offset + k, start + k, k < count, width)
        a, b = tl.load(work + i * ROWS, real, 0.0), tl.load(work + j * ROWS, real, 0.0)
        put_pair(work + i * ROWS, work + j * ROWS, a * cos - b * sin, a * sin + b * cos, real)


@triton.jit
def get_rotations(
    tables: tl.tuple, pair: tl.tensor, turn: tl.tensor, real: tl.tensor, width: tl.tensor
) -> tl.tuple:
    i, j = _get_two(tables.pairs, pair, real)
    cos, sin = _get_two(tables.turns, turn, real)
    # A layer's pairs are a buffer that anyone can overwrite. That must not reach other memory.
    return i, j, cos, sin, real & (tl.minimum(i, j) >= 0) & (tl.maximum(i, j) < width)


@triton.jit
def put_pair(low: tl.tensor, high: tl.tensor, a: tl.tensor, b: tl.tensor, real: tl.tensor) -> None:
    # Several threads may each load an entry that one of them stores, so all must have loaded first.
    tl.debug_barrier()
    tl.store(low, a, real)
    tl.store(high, b, real)


@triton.jit
def _get_two(table: tl.tensor, index: tl.tensor, real: tl.tensor) -> tl.tuple:
    places = table + 2 * index.to(tl.int64)
    return tl.load(places, real, 0), tl.load(places + 1, real, 0)
