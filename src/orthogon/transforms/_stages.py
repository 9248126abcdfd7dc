"""The stages: the orthogonal factors from which transforms are built.

A stage validates its arguments, and provides its inverse, its native form and its factorisation
into signs and Givens rotations. A new kind of stage also needs a C++ kernel.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from orthogon._utils._checks import MAX_DIM, MAX_ROTATIONS, check_count, check_reals, frozen
from orthogon.storage._storable import Storable

if TYPE_CHECKING:
    from orthogon._orthogon_core import _Program


class Stage(Storable, ABC):
    """Base class of the stages. A stage's stored fields are its constructor's arguments."""

    @abstractmethod
    def fits(self, dim: int) -> bool:
        """Whether the stage can act on rows of this width."""

    @abstractmethod
    def inverse(self) -> Stage:
        """The stage that undoes this one."""

    @abstractmethod
    def add_to(self, program: _Program) -> None:
        """Append this stage to a native program."""

    @abstractmethod
    def factors(self) -> Iterator[Signs | Rotations]:
        """The same map as signs and rotations, in the order that they act."""

    @abstractmethod
    def most_rotations(self) -> int:
        """An upper bound on the number of rotations in `factors`, found without computing them."""

    def __reduce__(self) -> tuple[Any, ...]:
        # Unpickle through the constructor, which makes the arrays read-only again.
        return self._restore, (self._state(),)


class Signs(Stage):
    """Multiplies coordinate `offset + i` by `signs[i]`."""

    _tag = "Signs"
    _fields = ("signs", "offset")

    def __init__(self, signs: ArrayLike, offset: int = 0) -> None:
        values = np.asarray(signs)
        if values.ndim != 1 or values.dtype.kind not in "iuf" or values.size == 0:
            raise ValueError(f"signs must be a list of 1 and -1, got {signs!r}.")
        if (wrong := np.abs(values) != 1).any():
            raise ValueError(f"signs must each be 1 or -1, got {values[wrong][0]}.")
        self.signs = frozen(values, np.int8)
        self.offset = check_count("offset", offset, MAX_DIM, 0)

    def fits(self, dim: int) -> bool:
        return self.offset + len(self.signs) <= dim

    def inverse(self) -> Stage:
        return self

    def add_to(self, program: _Program) -> None:
        program.add_signs(self.offset, self.signs)

    def factors(self) -> Iterator[Signs | Rotations]:
        yield self

    def most_rotations(self) -> int:
        return 0


class Rotations(Stage):
    """For each pair (i, j) in turn, (xᵢ, xⱼ) becomes (xᵢ cos θ − xⱼ sin θ, xᵢ sin θ + xⱼ cos θ)."""

    _tag = "Rotations"
    _fields = ("angles", "pairs")

    def __init__(self, pairs: ArrayLike, angles: ArrayLike) -> None:
        indices = np.asarray(pairs)
        if indices.size == 0:
            indices = np.empty((0, 2), np.uint32)
        if indices.ndim != 2 or indices.shape[1] != 2 or indices.dtype.kind not in "iu":
            raise ValueError(
                f"pairs must be integers of shape (n, 2), got shape {indices.shape} "
                f"and dtype {indices.dtype}."
            )
        check_count("The number of pairs", len(indices), MAX_ROTATIONS, 0)
        self.angles = check_reals("angles", angles, ndim=1)
        if len(self.angles) != len(indices):
            raise ValueError(f"Got {len(indices)} pairs and {len(self.angles)} angles; match them.")
        i, j = indices.T
        if (wrong := (i == j) | (np.minimum(i, j) < 0) | (np.maximum(i, j) >= MAX_DIM)).any():
            raise ValueError(
                "Each pair must be two different coordinates, from 0 to dim - 1, "
                f"got {indices[wrong][0].tolist()}."
            )
        self.pairs = frozen(indices, np.uint32)

    def fits(self, dim: int) -> bool:
        return bool(self.pairs.max(initial=0) < dim)

    def inverse(self) -> Stage:
        return Rotations(self.pairs[::-1], -self.angles[::-1])

    def add_to(self, program: _Program) -> None:
        program.add_givens(self.pairs, self.angles)

    def factors(self) -> Iterator[Signs | Rotations]:
        yield self

    def most_rotations(self) -> int:
        return len(self.angles)


class Layer(Stage):
    """Cuts the row into blocks of `2 * stride`, and rotates block b's halves by `angles[b]`."""

    _tag = "Layer"
    _fields = ("stride", "angles", "offset")

    def __init__(self, stride: int, angles: ArrayLike, offset: int = 0) -> None:
        self.stride = check_count("stride", stride, MAX_DIM)
        self.angles = check_reals("angles", angles, ndim=1)
        self.offset = check_count("offset", offset, MAX_DIM, 0)

    def fits(self, dim: int) -> bool:
        return 0 < 2 * self.most_rotations() <= dim - self.offset

    def inverse(self) -> Stage:
        return Layer(self.stride, -self.angles, self.offset)

    def add_to(self, program: _Program) -> None:
        program.add_layer(self.offset, self.stride, self.angles)

    def factors(self) -> Iterator[Signs | Rotations]:
        halves = self.offset + np.arange(2 * self.most_rotations()).reshape(-1, 2, self.stride)
        yield Rotations(halves.swapaxes(1, 2).reshape(-1, 2), self.angles.repeat(self.stride))

    def most_rotations(self) -> int:
        return self.stride * len(self.angles)


class Hadamard(Stage):
    """The orthonormal Walsh-Hadamard transform of `size` coordinates from `offset`."""

    _tag = "Hadamard"
    _fields = ("size", "offset")

    def __init__(self, size: int, offset: int = 0) -> None:
        self.size = check_count("size", size, MAX_DIM)
        self.offset = check_count("offset", offset, MAX_DIM, 0)

    def fits(self, dim: int) -> bool:
        return self.size.bit_count() == 1 and self.offset + self.size <= dim

    def inverse(self) -> Stage:
        return self

    def add_to(self, program: _Program) -> None:
        program.add_hadamard(self.offset, self.size, self.size**-0.5)

    def factors(self) -> Iterator[Signs | Rotations]:
        # H₂ = R(π/4)·diag(1, −1), and H is a Kronecker power of H₂.
        yield Signs(np.where(np.bitwise_count(np.arange(self.size)) & 1, -1, 1), self.offset)
        for stride in strides(self.size):
            angles = np.full(self.size // (2 * stride), np.pi / 4)
            yield from Layer(stride, angles, self.offset).factors()

    def most_rotations(self) -> int:
        return self.size // 2 * len(strides(self.size))


class Permutation(Stage):
    """Output i is input `sources[i]`."""

    _tag = "Permutation"
    _fields = ("sources",)

    def __init__(self, sources: ArrayLike) -> None:
        indices = np.asarray(sources)
        if not np.array_equal(np.sort(indices), np.arange(indices.size)):
            raise ValueError("A permutation must hold each index once.")
        self.sources = frozen(indices, np.uint32)

    def fits(self, dim: int) -> bool:
        return len(self.sources) == dim

    def inverse(self) -> Stage:
        return Permutation(np.argsort(self.sources))

    def add_to(self, program: _Program) -> None:
        program.add_permutation(self.sources)

    def factors(self) -> Iterator[Signs | Rotations]:
        # Follow each cycle with rotations by π/2: one on (j, i) moves xⱼ to i, and −xᵢ to j.
        sources = self.sources.tolist()
        signs, pairs = [1] * len(sources), []
        for start in range(len(sources)):
            i = start
            while (j := sources[i]) != start:
                pairs.append((j, i))
                signs[start] *= -1
                sources[i], i = i, j
            sources[i] = i
        yield Signs(signs)
        yield Rotations(pairs, np.full(len(pairs), np.pi / 2))

    def most_rotations(self) -> int:
        return len(self.sources) - 1


class Dense(Stage):
    """Takes x to `matrix @ x`."""

    _tag = "Dense"
    _fields = ("matrix",)

    def __init__(self, matrix: ArrayLike) -> None:
        self.matrix = check_reals("matrix", matrix, ndim=2)
        # Testing MᵀM·v = v on one generic vector costs O(d²), where forming MᵀM costs O(d³).
        probe = np.cos(np.arange(self.matrix.shape[1]))
        if not np.allclose(self.matrix @ probe @ self.matrix, probe):
            raise ValueError("matrix must be orthogonal.")

    def fits(self, dim: int) -> bool:
        return self.matrix.shape == (dim, dim)

    def inverse(self) -> Stage:
        return Dense(self.matrix.T)

    def add_to(self, program: _Program) -> None:
        program.add_dense(self.matrix)

    def factors(self) -> Iterator[Signs | Rotations]:
        # QR by rotations leaves a diagonal of signs. A column is zeroed by pairing its rows as in
        # a binary tree, so that the rotations of each round are disjoint and apply at once.
        rest, rounds = self.matrix.copy(), []
        for column in range(len(rest) - 1):
            rows = np.arange(column, len(rest))
            while len(rows) > 1:
                kept, cleared = rows[:-1:2], rows[1::2]
                a, b = rest[kept, column:], rest[cleared, column:]
                angles = np.arctan2(b[:, 0], a[:, 0])
                cos, sin = np.cos(angles)[:, None], np.sin(angles)[:, None]
                rest[kept, column:], rest[cleared, column:] = a * cos + b * sin, b * cos - a * sin
                rounds.append(Rotations(np.column_stack([kept, cleared]), angles))
                rows = rows[::2]
        yield Signs(np.sign(np.diagonal(rest)))
        yield from reversed(rounds)

    def most_rotations(self) -> int:
        return len(self.matrix) * (len(self.matrix) - 1) // 2


def strides(size: int) -> list[int]:
    """The distances between paired coordinates in a butterfly network, from size / 2 down to 1."""
    return [size >> level for level in range(1, size.bit_length())]
