"""Hadamard chains whose width is a power of two. A row stays in registers through every round."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
import triton
import triton.language as tl
from torch import Tensor

from orthogon.nn.backends._triton import _launch
from orthogon.nn.backends._triton._tiles import (
    MAX_LEVELS,
    MIN_ENTRIES,
    WARP_ENTRIES,
    Sink,
    Source,
    hadamard,
    read,
    row_indices,
    write,
)
from orthogon.transforms._base import Transform
from orthogon.transforms._stages import Hadamard, Signs


class Chains(NamedTuple):
    """Hadamard chains of one shape, which run in one launch.

    `signs` is blocks × rounds × width. In each round the signs come before the Hadamard transform
    if `signs_first`, and otherwise after it.
    """

    width: int
    n_blocks: int
    n_rounds: int
    signs: Tensor | None = None
    signs_first: bool = False

    def run(self, source: Source, sink: Sink, kind: str = "linear") -> None:
        entries = max(self.width, MIN_ENTRIES)
        rows, levels = entries // self.width, self.width.bit_length() - 1
        _launch.launch(
            _run_chains,
            source.data,
            triton.cdiv(source.n_rows, rows) * self.n_blocks,
            *(source, sink, self.n_blocks, self.signs, self.width**-0.5),
            *(self.n_rounds, self.signs_first, kind, rows, levels),
            warps=entries // WARP_ENTRIES,
        )


def as_chains(transforms: Sequence[Transform], like: Tensor) -> Chains | None:
    """Return transforms of one width as `Chains`, if all are chains of one form that fit a tile."""
    width, first = transforms[0].dim, transforms[0]._stages
    if width > 2**MAX_LEVELS or not first:
        return None
    signs_first = isinstance(first[0], Signs)
    form = ([Signs, Hadamard] if signs_first else [Hadamard, Signs]) * (len(first) // 2)
    if any([type(stage) for stage in t._stages] != form for t in transforms):
        return None
    stages = [stage for t in transforms for stage in t._stages]
    signs = [stage.signs for stage in stages if isinstance(stage, Signs)]
    sizes = {stage.size for stage in stages if isinstance(stage, Hadamard)}
    if sizes.union(map(len, signs)) != {width}:
        return None
    # Of the small types, float16 is the one that a GPU converts to float32 at full speed.
    table = like.new_tensor(np.concatenate(signs), dtype=torch.float16)
    return Chains(width, len(transforms), len(first) // 2, table, signs_first)


@triton.jit
def _run_chains(
    source: tl.tuple,
    sink: tl.tuple,
    n_blocks: tl.tensor,
    signs: tl.tensor,
    norm: tl.tensor,
    ROUNDS: tl.constexpr,
    SIGNS_FIRST: tl.constexpr,
    KIND: tl.constexpr,
    ROWS: tl.constexpr,
    LEVELS: tl.constexpr,
) -> None:
    # Neighbouring programs read the same rows, so most reads hit the cache.
    block, rows = tl.program_id(0) % n_blocks, row_indices(tl.program_id(0) // n_blocks, ROWS)
    columns = tl.arange(0, 1 << LEVELS)[None, :]
    x = read(source, rows, block, columns)
    for index in range(ROUNDS):
        factors = norm
        if signs is not None:
            first = tl.cast(block * ROUNDS + index, tl.int64) * (1 << LEVELS)
            factors = tl.load(signs + first + columns).to(tl.float32) * norm
        if SIGNS_FIRST:
            x = hadamard(x * factors, ROWS, LEVELS)
        else:
            x = hadamard(x, ROWS, LEVELS) * factors
    write(sink, x, rows, source.n_rows, block, columns, KIND)
