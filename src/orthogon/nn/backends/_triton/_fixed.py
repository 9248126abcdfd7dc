"""The fixed maps on a GPU. Each takes rows of any strides, and returns a result of their dtype."""

from itertools import groupby
from typing import NamedTuple

import torch
import triton
from torch import Tensor

from orthogon._utils._checks import MAX_DIM
from orthogon.directions._directions import StackedDirections
from orthogon.nn.backends._nonlinearity import Feature
from orthogon.nn.backends._triton._chains import Chains
from orthogon.nn.backends._triton._launch import new_scratch
from orthogon.nn.backends._triton._lowering import Program, lower
from orthogon.nn.backends._triton._tiles import MAX_LEVELS, Sink, sink_of, source_of
from orthogon.transforms._base import Transform
from orthogon.transforms._stages import Hadamard

# The number of projections per block in `activate`, which applies only the nonlinearity.
_ACTIVATION_WIDTH = 256


def lower_hadamard(width: int, like: Tensor) -> Program | None:
    """Return the program of the orthonormal Hadamard transform, or None if it is too wide."""
    if width <= 2**MAX_LEVELS:
        return Chains(width, n_blocks=1, n_rounds=1)
    return lower([Transform(width, [Hadamard(width)])], like) if width <= MAX_DIM else None


def apply(program: Program, x: Tensor, scale: float = 1.0) -> Tensor:
    out = x.new_empty(x.shape)
    program.run(source_of(x), sink_of(out)._replace(scale=scale))
    return out


class _Run(NamedTuple):
    """Consecutive blocks of one shape, which share a launch."""

    program: Program
    first: int
    n_blocks: int
    n_directions: int  # per block


def lower_stack(directions: StackedDirections, adjoint: bool, like: Tensor) -> list[_Run] | None:
    runs, first = [], 0
    blocks = zip(directions.transforms, directions.counts, strict=True)
    for (_, count), run in groupby(blocks, key=lambda block: (block[0].dim, block[1])):
        transforms = [transform.T if adjoint else transform for transform, _ in run]
        if (program := lower(transforms, like)) is None:
            return None
        runs.append(_Run(program, first, len(transforms), count))
        first += len(transforms) * count
    return runs


def project(runs: list[_Run], x: Tensor, lengths: Tensor, feature: Feature) -> Tensor:
    sink = _new_features(x, feature)._replace(lengths=lengths)
    for program, first, _, count in runs:
        program.run(source_of(x), sink._replace(first=first, per_block=count), feature.kind)
    return sink.data


def combine(runs: list[_Run], weights: Tensor, lengths: Tensor, width: int) -> Tensor:
    """Apply the adjoint of the projection: sum the directions with these weights."""
    weighted, n_rows = weights * lengths, len(weights)
    parts = new_scratch(weights, n_rows, sum(run.n_blocks for run in runs), width)
    own_parts = parts.split([run.n_blocks for run in runs], 1)
    for (program, first, _, count), own in zip(runs, own_parts, strict=True):
        program.run(source_of(weighted[:, first:], count), sink_of(own.flatten(1), width))
    return parts.sum(1).to(weights.dtype)


def activate(x: Tensor, projections: Tensor, feature: Feature) -> Tensor:
    """Apply the nonlinearity, in one pass, to projections that a matrix product gave."""
    sink = _new_features(x, feature)._replace(per_block=_ACTIVATION_WIDTH)
    blocks = Chains(_ACTIVATION_WIDTH, triton.cdiv(sink.end, _ACTIVATION_WIDTH), n_rounds=0)
    blocks.run(source_of(projections, _ACTIVATION_WIDTH), sink, feature.kind)
    return sink.data


def _new_features(x: Tensor, feature: Feature) -> Sink:
    kind, outputs, scale, amplitude, phase = feature
    out, count = x.new_empty(len(x), outputs), feature.n_directions
    sink = Sink(out, outputs, 0, count, count, scale, amplitude, phase, outputs - count)
    if kind != "softmax":
        return sink
    norms = torch.linalg.vector_norm(x, dim=1, dtype=torch.float32)
    return sink._replace(amplitude=1.0, shifts=phase - norms.square() / 2)
