"""Modules that take no input and return an orthogonal weight, computed afresh at every call."""

import math
from collections.abc import Callable, Iterable
from typing import Any, Self

import torch
from torch import Tensor, nn

from orthogon.nn.backends._interfaces import HasOrthogonalParameters
from orthogon.nn.backends._precision import full_precision, is_traced_coarsely, widened_for_map
from orthogon.nn.backends._tensors import cast, widened
from orthogon.nn.manifold import _stiefel


class OrthogonalWeight(HasOrthogonalParameters):
    """Base class of the modules that compute an orthogonal weight.

    `param_groups` counts all its parameters as orthogonal, and `bake` replaces it by its value.
    """

    def _orthogonal_parameters(self) -> Iterable[Tensor]:
        return self.parameters()

    def _orthonormal_tensor(self) -> Tensor | None:
        """Return the stored tall matrix whose columns must be orthonormal, if there is one."""
        return None

    def _apply(self, fn: Callable[[Tensor], Tensor], recurse: bool = True) -> Self:
        # A matrix is orthogonal only to its dtype's precision, so project it again in a finer one.
        coarse = (
            None if (held := self._orthonormal_tensor()) is None else torch.finfo(held.dtype).eps
        )
        super()._apply(fn, recurse)  # type: ignore[no-untyped-call]
        if (
            coarse
            and (held := self._orthonormal_tensor()) is not None
            and torch.finfo(held.dtype).eps < coarse
        ):
            with torch.no_grad():
                held.copy_(_stiefel.nearest_orthonormal(held))
        return self


class MappedWeight(OrthogonalWeight):
    """A weight that is the retraction of the parameter `generator` at the fixed matrix `base`.

    Both are stored tall; `_stiefel` has the formula. A weight with more than two axes is a batch of
    matrices in its last two, or if `flatten` one matrix with a row for each index of its first.
    """

    base: Tensor

    def __init__(self, like: Tensor, map: str, flatten: bool = False) -> None:
        super().__init__()
        self.map, self.shape = _stiefel.check_map(map), tuple(like.shape)
        self.tall, stored = self._layout(flatten)
        zeros = like.new_zeros(stored)
        self.generator = nn.Parameter(zeros, like.requires_grad)
        self.register_buffer("base", zeros.clone())

    def _layout(self, flatten: bool) -> tuple[bool, tuple[int, ...]]:
        """Return whether the weight's matrices are tall, and the shape in which they are stored."""
        if flatten or len(self.shape) == 2:
            batch, rows, columns = [], self.shape[0], math.prod(self.shape[1:])
        else:
            batch, (rows, columns) = [math.prod(self.shape[:-2])], self.shape[-2:]
        return rows >= columns, (*batch, max(rows, columns), min(rows, columns))

    def _load_from_state_dict(self, state: Any, prefix: str, *rest: Any) -> None:
        # In format 1 every weight was flattened. Such a state brings its layout with it.
        tall, flat = self._layout(flatten=True)
        if self.base.ndim == 3 and getattr(state.get(prefix + "base"), "shape", None) == flat:
            self.tall, self.base = tall, self.base.new_zeros(flat)
            self.generator.data, self.generator.grad = self.generator.new_zeros(flat), None
        super()._load_from_state_dict(state, prefix, *rest)

    def reset_parameters(self) -> None:
        self.assign(None)

    @torch.no_grad()
    def assign(self, weight: Tensor | None) -> None:
        """Restart from the orthogonal matrix nearest to `weight`, or from a random one if None."""
        if weight is None:
            self.base.copy_(_stiefel.draw_haar(self.base))
        elif not isinstance(weight, Tensor) or weight.shape != self.shape:
            raise ValueError(
                f"The weight must be a tensor of shape {self.shape}, got "
                f"{getattr(weight, 'shape', type(weight).__name__)}."
            )
        else:
            matrix = weight.to(self.base).reshape((self.base if self.tall else self.base.mT).shape)
            self.base.copy_(_stiefel.nearest_orthonormal(matrix if self.tall else matrix.mT))
        self.generator.zero_()

    def forward(self) -> Tensor:
        with full_precision(self.base):
            base, generator = widened_for_map(self.base), widened_for_map(self.generator)
            W = _stiefel.retract(base, generator, self.map)
        return cast(W if self.tall else W.mT, self.base.dtype).reshape(self.shape)

    def linear(self, x: Tensor) -> Tensor:
        """Compute `x @ self().T`, without forming the matrix if the batch is small."""
        if is_traced_coarsely():  # an exported program must also serve any batch
            dtype = torch.promote_types(x.dtype, self.base.dtype)
            return nn.functional.linear(cast(x, dtype), cast(self(), dtype))
        base, generator = widened(self.base), widened(self.generator)
        dtype = torch.promote_types(x.dtype, base.dtype)
        rows = cast(x, dtype).reshape(-1, x.shape[-1])
        with full_precision(x):
            y = _stiefel.times_retracted(
                rows, cast(base, dtype), cast(generator, dtype), self.map, self.tall
            )
        return cast(y, torch.promote_types(x.dtype, self.base.dtype)).reshape(
            *x.shape[:-1], self.shape[0]
        )

    def extra_repr(self) -> str:
        return f"shape={self.shape}, map={self.map!r}"

    def _orthonormal_tensor(self) -> Tensor:
        return self.base


class BakedWeight(nn.Module):
    """The plain parameter that `bake` puts in place of an `OrthogonalWeight`."""

    def __init__(self, source: Any) -> None:
        super().__init__()
        self.matrix = baked(source)

    def forward(self) -> Tensor:
        return self.matrix

    def linear(self, x: Tensor) -> Tensor:
        return nn.functional.linear(x, self.matrix)


@torch.no_grad()
def baked(source: OrthogonalWeight) -> nn.Parameter:
    """Return the weight's present value as a parameter, frozen if the source was."""
    trained = any(parameter.requires_grad for parameter in source.parameters())
    return nn.Parameter(source().detach().clone(memory_format=torch.contiguous_format), trained)
