"""Lower transforms to the tables of steps that the kernels execute."""

from collections.abc import Iterator, Sequence
from typing import Any, TypeAlias

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from orthogon.nn.backends._plain import schedule
from orthogon.nn.backends._triton._chains import Chains, as_chains
from orthogon.nn.backends._triton._steps import (
    BUTTERFLIES,
    HADAMARD,
    LAYER,
    PAIRS,
    SIGNS,
    Steps,
    Tables,
)
from orthogon.nn.backends._triton._tiles import MAX_LEVELS
from orthogon.transforms._base import Transform
from orthogon.transforms._stages import Hadamard, Layer, Rotations, Signs, Stage, strides

Program: TypeAlias = Chains | Steps
Step: TypeAlias = tuple[int, int, int, int, int]

# Indices into a table have 32 bits.
_MAX_ENTRIES = 2**30


def lower(transforms: Sequence[Transform], like: Tensor) -> Program | None:
    """Return a program with one block per transform, or None if a stage has no kernel.

    All the transforms have one width.
    """
    if chains := as_chains(transforms, like):
        return chains
    stages = [stage for transform in transforms for stage in transform._stages]
    if not all(isinstance(stage, Signs | Hadamard | Layer | Rotations) for stage in stages):
        return None
    smallest = min((stage.size for stage in stages if isinstance(stage, Hadamard)), default=1)
    levels = min(smallest.bit_length() - 1, MAX_LEVELS)
    writer = _Writer(transforms[0].dim, 1 << levels)
    blocks = [writer.write(transform._stages) for transform in transforms]
    if max(writer.signs.length, writer.cos_sin.length) > _MAX_ENTRIES:
        return None
    tables = Tables(
        *upload_steps(blocks, like),
        writer.signs.upload(like, torch.float16),
        writer.pairs.upload(like, torch.int32),
        writer.cos_sin.upload(like, torch.float32),
    )
    return Steps(writer.width, tables, levels)


def layer_steps(sizes: Sequence[int], first_pair: int = 0, first_angle: int = 0) -> list[Step]:
    """Return a step for each layer of rotations that `schedule` has ordered."""
    starts = np.cumsum([0, *sizes])[:-1].tolist()
    return [
        (PAIRS.value, first_pair + start, size, 0, first_angle + start)
        for start, size in zip(starts, sizes, strict=True)
    ]


def upload_steps(blocks: Sequence[Sequence[Step]], like: Tensor) -> tuple[Tensor, Tensor]:
    bounds = np.cumsum([0, *map(len, blocks)])
    steps = [step for block in blocks for step in block]
    return like.new_tensor(bounds, dtype=torch.int32), like.new_tensor(steps, dtype=torch.int32)


class _Table:
    def __init__(self) -> None:
        self._parts: list[NDArray[Any]] = []
        self.length = 0

    def add(self, part: NDArray[Any]) -> int:
        """Append a part, and return the index at which it starts."""
        self._parts.append(part)
        self.length += len(part)
        return self.length - len(part)

    def upload(self, like: Tensor, dtype: torch.dtype) -> Tensor:
        return like.new_tensor(np.concatenate(self._parts) if self._parts else [], dtype=dtype)


class _Writer:
    def __init__(self, width: int, tile: int) -> None:
        self.width, self._tile = width, tile
        self.signs, self.pairs, self.cos_sin = _Table(), _Table(), _Table()

    def write(self, stages: Sequence[Stage]) -> list[Step]:
        steps: list[Step] = []
        for stage in stages:
            for step in self._steps(stage):
                # A Hadamard step can apply the signs before it, which saves a pass.
                if (
                    step[0] == HADAMARD.value
                    and steps
                    and steps[-1][:3] == (SIGNS.value, *step[1:3])
                ):
                    step = (*step[:4], steps.pop()[4])
                steps.append(step)
        return steps

    def _steps(self, stage: Stage) -> Iterator[Step]:
        match stage:
            case Signs(signs=signs, offset=offset):
                yield SIGNS.value, offset, len(signs), 0, self.signs.add(signs)
            case Hadamard(size=size, offset=offset):
                yield HADAMARD.value, offset, size, 0, -1
                for stride in strides(size // self._tile):
                    yield BUTTERFLIES.value, offset, size // 2, stride * self._tile, 0
            case Layer(stride=stride, angles=angles, offset=offset):
                yield LAYER.value, offset, stride * len(angles), stride, self._add_angles(angles)
            case Rotations(pairs=pairs, angles=angles):
                order, sizes = schedule(pairs, self.width)
                first_pair = self.pairs.add(pairs[order].astype(np.int32))
                yield from layer_steps(sizes, first_pair, self._add_angles(angles[order]))

    def _add_angles(self, angles: NDArray[np.float64]) -> int:
        return self.cos_sin.add(np.column_stack([np.cos(angles), np.sin(angles)]))
