"""The forward and backward passes of trainable rotations, in the order of `_plain.schedule`."""

from functools import lru_cache

import torch
import triton
import triton.language as tl
from torch import Tensor

from orthogon.nn.backends._triton import _launch
from orthogon.nn.backends._triton._lowering import layer_steps, upload_steps
from orthogon.nn.backends._triton._steps import (
    Steps,
    Tables,
    get_rotations,
    get_step,
    load_rows,
    program_scratch,
    rotate_pairs,
    store_pair,
    store_rows,
)
from orthogon.nn.backends._triton._tiles import read, row_indices, sink_of, source_of


def forward(
    x: Tensor, pairs: Tensor, angles: Tensor, scale: Tensor, bias: Tensor, sizes: list[int]
) -> Tensor:
    out = x.new_empty(len(x), len(scale))
    sink = sink_of(out)._replace(lengths=scale.contiguous(), bias=bias.contiguous())
    _program(x, pairs, angles, scale, sizes).run(source_of(x), sink)
    return out


def backward(
    x: Tensor, pairs: Tensor, angles: Tensor, scale: Tensor, gradient: Tensor, sizes: list[int]
) -> tuple[Tensor, Tensor]:
    """Return the gradient for x, and one vector of the gradients for angles, scale and bias."""
    program, for_x = _program(x, pairs, angles, scale, sizes), x.new_empty(x.shape)
    (rows, columns, warps), width = program.tile, program.width
    n_tiles, n_sums = triton.cdiv(len(x), rows), len(angles) + 2 * len(scale)
    programs = _launch.count_programs(n_tiles, 2 * width * rows + n_sums)
    scratch = _launch.new_scratch(x, 2, programs, width, rows)
    # Each program has sums of its own, so that the result does not depend on their timing.
    sums = _launch.new_scratch(x, programs, n_sums).zero_()
    _launch.launch(
        _pull_back,
        x,
        programs,
        *(source_of(x), source_of(gradient), sink_of(for_x), program.tables, scale.contiguous()),
        *(*scratch, sums, width, len(sizes), len(angles), n_tiles, rows, columns),
        warps=warps,
    )
    return for_x, sums.sum(0)


def _program(x: Tensor, pairs: Tensor, angles: Tensor, scale: Tensor, sizes: list[int]) -> Steps:
    cos_sin = torch.stack([angles.cos(), angles.sin()], 1)
    tables = Tables(*_steps(tuple(sizes), x.device), cos_sin, pairs.int().contiguous(), cos_sin)
    return Steps(max(x.shape[1], len(scale)), tables)


@lru_cache(maxsize=256)
def _steps(sizes: tuple[int, ...], device: torch.device) -> tuple[Tensor, Tensor]:
    return upload_steps([layer_steps(sizes)], torch.empty(0, device=device))


@triton.jit
def _pull_back(
    source: tl.tuple,
    gradient: tl.tuple,
    for_x: tl.tuple,
    tables: tl.tuple,
    scale: tl.tensor,
    for_values: tl.tensor,
    for_gradients: tl.tensor,
    sums: tl.tensor,
    width: tl.tensor,
    n_steps: tl.tensor,
    n_angles: tl.tensor,
    n_tiles: tl.tensor,
    ROWS: tl.constexpr,
    COLUMNS: tl.constexpr,
) -> None:
    """Rotate the rows forward, then undo the rotations on them and on their gradients."""
    work, pulled = (
        program_scratch(for_values, width, ROWS),
        program_scratch(for_gradients, width, ROWS),
    )
    sums += tl.cast(tl.program_id(0), tl.int64) * (n_angles + 2 * gradient.per_block)
    for tile in range(tl.program_id(0), n_tiles, tl.num_programs(0)):
        rows = row_indices(tile, ROWS)
        load_rows(work, source, rows, 0, width, ROWS, COLUMNS)
        for index in range(n_steps):
            _, offset, count, _, start = get_step(tables, index)
            rotate_pairs(work, tables, offset, count, start, width, ROWS, COLUMNS)
            tl.debug_barrier()

        for first in range(0, width, COLUMNS):
            k = first + tl.arange(0, COLUMNS)[None, :]
            g, kept = read(gradient, rows, 0, k), k < gradient.per_block
            _add(sums + n_angles + k, g * tl.load(work + k * ROWS, kept, 0.0), kept)
            _add(sums + n_angles + gradient.per_block + k, g, kept)
            tl.store(pulled + k * ROWS, g * tl.load(scale + k, kept, 0.0), k < width)
        tl.debug_barrier()

        for index in range(n_steps):
            _, offset, count, _, start = get_step(tables, n_steps - 1 - index)
            for first in range(0, count, COLUMNS):
                k = first + tl.arange(0, COLUMNS)[None, :]
                i, j, cos, sin, mask = get_rotations(
                    tables, offset + k, start + k, k < count, width
                )
                a, b = _rotate_back(work + i * ROWS, work + j * ROWS, cos, sin, mask)
                p, q = _rotate_back(pulled + i * ROWS, pulled + j * ROWS, cos, sin, mask)
                _add(sums + start + k, q * a - p * b, mask)
            tl.debug_barrier()
        store_rows(pulled, for_x, rows, source.n_rows, 0, "linear", ROWS, COLUMNS)


@triton.jit
def _rotate_back(
    low: tl.tensor, high: tl.tensor, cos: tl.tensor, sin: tl.tensor, mask: tl.tensor
) -> tl.tuple:
    """Undo a rotation in place, and return the values that the pair had before the call."""
    a, b = tl.load(low, mask, 0.0), tl.load(high, mask, 0.0)
    store_pair(low, high, a * cos + b * sin, b * cos - a * sin, mask)
    return a, b


@triton.jit
def _add(places: tl.tensor, terms: tl.tensor, mask: tl.tensor) -> None:
    tl.atomic_add(places, tl.sum(terms, 0, keep_dims=True), mask, sem="relaxed", scope="cta")
