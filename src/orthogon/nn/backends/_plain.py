"""Transforms in plain torch, along the last axis, for devices that the core does not serve."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, TypeAlias

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from orthogon.transforms import _stages
from orthogon.transforms._base import Transform

Step: TypeAlias = Callable[[Tensor], Tensor]


def hadamard(x: Tensor, scale: float) -> Tensor:
    for stride in _stages.strides(x.shape[-1]):
        a, b = x.unflatten(-1, (x.shape[-1] // (2 * stride), 2, stride)).unbind(-2)
        x = torch.stack([a + b, a - b], -2).flatten(-3)
    return x * scale


def schedule(pairs: NDArray[Any], width: int) -> tuple[NDArray[np.intp], list[int]]:
    """Group rotations into layers of disjoint pairs, without changing their product.

    Return the new order of the rotations, and the size of each layer.
    """
    busy, layers = [0] * width, []
    for i, j in pairs.tolist():
        layers.append(layer := max(busy[i], busy[j]))
        busy[i] = busy[j] = layer + 1
    return np.argsort(layers, kind="stable"), np.bincount(np.array(layers, int)).tolist()


def rotate(x: Tensor, pairs: Tensor, angles: Tensor, sizes: Sequence[int]) -> Tensor:
    """Apply rotations that `schedule` has ordered, one layer at a time."""
    if not sizes:
        return x
    columns = (
        column.split(list(sizes)) for column in (pairs.T[0], pairs.T[1], angles.cos(), angles.sin())
    )
    for i, j, cos, sin in zip(*columns, strict=True):
        a, b = x.index_select(-1, i), x.index_select(-1, j)
        rotated = torch.cat([a * cos - b * sin, a * sin + b * cos], -1)
        x = x.index_copy(-1, torch.cat([i, j]), rotated)
    return x


def compile_transform(transform: Transform, like: Tensor) -> Step:
    """Return a function that applies the transform, on the device and in the dtype of `like`."""
    steps = [step for stage in transform._stages for step in _steps(stage, transform.dim, like)]

    def apply(x: Tensor) -> Tensor:
        for step in steps:
            x = step(x)
        return x

    return apply


def _steps(stage: _stages.Stage, dim: int, like: Tensor) -> list[Step]:
    def indices(values: NDArray[Any]) -> Tensor:
        return torch.tensor(values.astype(np.int64), device=like.device)

    match stage:
        case _stages.Signs(signs=signs, offset=offset):
            padded = np.pad(signs, (offset, dim - offset - len(signs)), constant_values=1)
            return [partial(torch.mul, like.new_tensor(padded))]
        case _stages.Hadamard(size=size, offset=offset):
            return [partial(_hadamard_within, size=size, offset=offset)]
        case _stages.Rotations(pairs=pairs, angles=angles):
            order, sizes = schedule(pairs, dim)
            wrapped = like.new_tensor(np.remainder(angles[order] + np.pi, 2 * np.pi) - np.pi)
            return [partial(rotate, pairs=indices(pairs[order]), angles=wrapped, sizes=sizes)]
        case _stages.Permutation(sources=sources):
            return [partial(torch.index_select, dim=-1, index=indices(sources))]
        case _stages.Dense(matrix=matrix):
            return [partial(torch.nn.functional.linear, weight=like.new_tensor(matrix))]
    return [step for factor in stage.factors() for step in _steps(factor, dim, like)]


def _hadamard_within(x: Tensor, size: int, offset: int) -> Tensor:
    block = hadamard(x[..., offset : offset + size], size**-0.5)
    return torch.cat([x[..., :offset], block, x[..., offset + size :]], -1)
