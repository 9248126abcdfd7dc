"""The ways in which an `OrthogonalRNN` keeps its recurrent matrix orthogonal."""

import math
from typing import Any

import torch
from torch import Tensor, nn

from orthogon.nn.backends import _modes
from orthogon.nn.backends._precision import full_precision, widened_for_map
from orthogon.nn.backends._tensors import widened
from orthogon.nn.manifold import _stiefel, _stored_maps
from orthogon.nn.manifold._exponential import exponential
from orthogon.nn.manifold._weights import OrthogonalWeight, ReflectedWeight
from orthogon.nn.structured._pairs import choose_pairs
from orthogon.nn.structured._rotations import GivensRotations

INITS = ("henaff", "cayley")


def draw_angles(like: Tensor, count: int, init: str) -> Tensor:
    """Draw the initial angles.

    "henaff" is uniform on (−π, π), after Henaff et al. "cayley" is −tan(t / 2) for t uniform on
    (0, π/2), as in scoRNN.
    """
    u = torch.rand(count, dtype=widened(like).dtype, device=like.device)
    return math.pi * (2 * u - 1) if init == "henaff" else -torch.tan(math.pi / 4 * u)


def _draw_blocks(like: Tensor, init: str) -> Tensor:
    """Draw a block-diagonal skew-symmetric matrix, with an angle in each 2 × 2 block."""
    above = widened(like).new_zeros(len(like) - 1)
    above[::2] = draw_angles(like, len(like) // 2, init)
    return above.diag(1) - above.diag(-1)


class RecurrentWeight(OrthogonalWeight):
    """Base class of the recurrent matrices. `init` names the law of the initial angles."""

    init = "henaff"

    def _draw(self) -> None:
        raise NotImplementedError

    @torch.no_grad()
    def reset_parameters(self) -> None:
        self._draw()


class ExpWeight(RecurrentWeight, _stored_maps.NamesItsMap):
    """expRNN: exp(A), where A is the skew part of `generator`."""

    map = "exp"

    def __init__(self, size: int, device: Any, dtype: torch.dtype | None) -> None:
        super().__init__()
        self.generator = nn.Parameter(torch.empty(size, size, device=device, dtype=dtype))
        self._register_code()

    def _before_loading(self, state: dict[str, Any], prefix: str) -> None:
        stored = _stored_maps.take_map(state, prefix, self.map)
        if stored != self.map:
            raise ValueError(
                f"{prefix}* was saved under map={stored!r}, and a recurrent matrix cannot be "
                f"converted to map={self.map!r}. Build the layer with map={stored!r}."
            )
        self._put_code(state, prefix)

    def _draw(self) -> None:
        self.generator.copy_(_draw_blocks(self.generator, self.init))

    def forward(self) -> Tensor:
        return exponential(_stiefel.skew_part(widened_for_map(self.generator)))


class CayleyWeight(ExpWeight):
    """scoRNN: (I + A)⁻¹(I − A)·D, where the last half of the signs D are negative."""

    map = "cayley"

    def forward(self) -> Tensor:
        W = _stiefel.cayley(-2 * _stiefel.skew_part(widened_for_map(self.generator)))
        kept = len(W) - len(W) // 2
        return torch.cat([W[:, :kept], -W[:, kept:]], 1)


class HouseholderWeight(RecurrentWeight, ReflectedWeight):
    """A product of as many reflections as there are units, which starts where `ExpWeight` does."""

    def __init__(self, size: int, device: Any, dtype: torch.dtype | None) -> None:
        super().__init__(torch.empty(size, size, device=device, dtype=dtype), "householder")
        self.offset.requires_grad_()

    def _draw(self) -> None:
        with full_precision(self.base):
            self._restart(exponential(_draw_blocks(self.base, self.init)).T)

    def forward(self) -> Tensor:
        return self._columns().T


class GivensWeight(RecurrentWeight, GivensRotations):
    """EURNN: layers of disjoint rotations, as many as in a butterfly that connects all units."""

    def __init__(self, size: int, device: Any, dtype: torch.dtype | None) -> None:
        count = size // 2 * (size - 1).bit_length()
        super().__init__(size, choose_pairs(size, size, count), device, dtype)

    def _draw(self) -> None:
        self.angles.copy_(draw_angles(self.angles, len(self.angles), self.init))

    def forward(self) -> Tensor:
        one = torch.eye(self._width, dtype=widened(self.angles).dtype, device=self.angles.device)
        return self._rotate(one, one.new_ones(self._width), None).T


class RiemannianWeight(RecurrentWeight):
    """RGD: the parameter is the matrix itself, which only `RiemannianSGD` keeps orthogonal."""

    def __init__(self, size: int, device: Any, dtype: torch.dtype | None) -> None:
        super().__init__()
        self.matrix = nn.Parameter(torch.empty(size, size, device=device, dtype=dtype))

    def _draw(self) -> None:
        with full_precision(self.matrix):
            self.matrix.copy_(exponential(_draw_blocks(self.matrix, self.init)))

    def forward(self) -> Tensor:
        has_values = not self.matrix.is_meta and not _modes.is_exporting()
        if has_values and not _stiefel.is_orthonormal(self.matrix):
            error = _stiefel.orthonormality_error(self.matrix)
            raise RuntimeError(
                f'With map="riemannian" the recurrent matrix has left the orthogonal group, by '
                f"{error:.2g}. Train it with RiemannianSGD, or choose "
                'map="exp", which any optimiser can train.'
            )
        return self.matrix

    def _orthonormal_tensor(self) -> Tensor:
        return self.matrix


RECURRENT_WEIGHTS: dict[str, Any] = {
    "exp": ExpWeight,
    "cayley": CayleyWeight,
    "householder": HouseholderWeight,
    "givens": GivensWeight,
    "riemannian": RiemannianWeight,
}
