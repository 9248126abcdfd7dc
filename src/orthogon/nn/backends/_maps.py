"""The fixed maps, each of which chooses among the native core, Triton and plain torch.

Nothing here is differentiable: `_map_operator` adds the derivatives.
"""

import copy
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor

from orthogon._utils._runtime import core
from orthogon.directions._directions import Directions, MatrixDirections, StackedDirections
from orthogon.directions._feature_map import FeatureMap
from orthogon.nn.backends import _operators, _plain
from orthogon.nn.backends._nonlinearity import Feature
from orthogon.nn.backends._tensors import cast, real_dtypes, widened
from orthogon.transforms._base import Transform
from orthogon.transforms._fwht import NORM_POWERS, fwht

# Off the CPU, a product with a matrix of up to this many entries is faster than the many small
# launches that the transforms need.
_MAX_ENTRIES = 2**24

# In an ONNX graph, a transform up to this width is one product: 4 MiB, against hundreds of nodes.
_MAX_TRACED_MATRIX_WIDTH = 1024


class Map(ABC):
    """A fixed matrix M that is applied to rows. It caches its constants per device and dtype."""

    _is_traced = False

    def __init__(self) -> None:
        self._constants: dict[tuple[Any, ...], Any] = {}

    def apply(self, x: Tensor, mode: str) -> Tensor:
        """Compute `x @ M.T`, `x @ M` or features, for mode "forward", "adjoint" or "features"."""
        y = self._fused(x, mode) if _operators.takes_triton(x) else None
        return cast(self._unfused(widened(x), mode), x.dtype) if y is None else y

    def trace(self, x: Tensor, mode: str) -> Tensor:
        """Apply the map along the last axis in torch's own operators, for an ONNX graph."""
        twin = copy.copy(self)  # which has a cache of its own, since traced constants are fake
        twin._is_traced = True
        y = twin._unfused(widened(x).reshape(-1, x.shape[-1]), mode)
        return cast(y, x.dtype).reshape(*x.shape[:-1], y.shape[1])

    def _is_native(self, x: Tensor) -> bool:
        return _operators.is_native(x) and not self._is_traced

    @abstractmethod
    def _fused(self, x: Tensor, mode: str) -> Tensor | None:
        """Apply the map with Triton's kernels, or return None if they do not cover it."""

    @abstractmethod
    def _unfused(self, x: Tensor, mode: str) -> Tensor:
        """Apply the map with the core or plain torch, to float32 or float64 rows."""

    def _constant(self, name: object, like: Tensor, make: Callable[[], Any]) -> Any:
        key = name, like.device, like.dtype
        if key not in self._constants:
            self._constants[key] = make()
        return self._constants[key]

    def _transform(self, transform: Transform, x: Tensor) -> Tensor:
        if self._is_native(x):
            return torch.from_numpy(transform.apply(x.numpy()))
        if self._is_traced and transform.dim <= _MAX_TRACED_MATRIX_WIDTH:
            return x @ x.new_tensor(transform.matrix()).T
        step: _plain.Step = self._constant(
            transform, x, lambda: _plain.compile_transform(transform, x)
        )
        return step(x)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_constants": {}}


class HadamardMap(Map):
    """The Walsh–Hadamard transform, at any power-of-two width."""

    def __init__(self, norm: Any) -> None:
        super().__init__()
        self.norm = norm

    def _fused(self, x: Tensor, mode: str) -> Tensor | None:
        from orthogon.nn.backends._triton import _fixed

        n = x.shape[1]
        program = self._constant(("fused", n), x, lambda: _fixed.lower_hadamard(n, x))
        return _fixed.apply(program, x, n ** (0.5 - NORM_POWERS[self.norm])) if program else None

    def _unfused(self, x: Tensor, mode: str) -> Tensor:
        if self._is_native(x):
            return torch.from_numpy(fwht(x.numpy(), norm=self.norm))
        return _plain.hadamard(x, x.shape[-1] ** -NORM_POWERS[self.norm])


class TransformMap(Map):
    """One orthogonal transform."""

    def __init__(self, transform: Transform) -> None:
        super().__init__()
        self.transform = transform

    def _fused(self, x: Tensor, mode: str) -> Tensor | None:
        from orthogon.nn.backends._triton import _fixed, _lowering

        transform = self.transform.T if mode == "adjoint" else self.transform
        program = self._constant(("fused", mode), x, lambda: _lowering.lower([transform], x))
        return _fixed.apply(program, x) if program else None

    def _unfused(self, x: Tensor, mode: str) -> Tensor:
        return self._transform(self.transform.T if mode == "adjoint" else self.transform, x)


class DirectionsMap(Map):
    """Projection onto a set of directions."""

    def __init__(self, directions: Directions) -> None:
        super().__init__()
        self.directions = directions

    def _fused(self, x: Tensor, mode: str) -> Tensor | None:
        return self._fused_blocks(x, mode, Feature("linear", len(self.directions), 1.0, 1.0, 0.0))

    def _fused_blocks(self, x: Tensor, mode: str, feature: Feature) -> Tensor | None:
        from orthogon.nn.backends._triton import _fixed

        stack = self.directions
        adjoint = mode == "adjoint"
        if not isinstance(stack, StackedDirections):
            return None
        runs = self._constant(("fused", adjoint), x, lambda: _fixed.lower_stack(stack, adjoint, x))
        if runs is None:
            return None
        if adjoint:
            return _fixed.combine(runs, x, self._lengths(x), stack.n_features)
        return _fixed.project(runs, x, self._lengths(x), feature)

    def _unfused(self, x: Tensor, mode: str) -> Tensor:
        directions = self.directions
        adjoint = mode == "adjoint"
        if self._is_native(x):
            if not adjoint:
                return torch.from_numpy(directions.project(x.numpy()).values)
            # A matrix is left to torch: NumPy's BLAS would bring threads of its own.
            if not isinstance(directions, MatrixDirections):
                return torch.from_numpy(directions.combine(x.numpy()))
        large = directions.n_features * len(directions) > _MAX_ENTRIES
        if large and isinstance(directions, StackedDirections):
            return self._through_blocks(directions, x, adjoint)
        matrix: Tensor = self._constant("matrix", x, lambda: x.new_tensor(directions.matrix()))
        return x @ (matrix if adjoint else matrix.T)

    def _lengths(self, x: Tensor) -> Any:
        lengths = self.directions.lengths
        working = real_dtypes(x)[0]
        return self._constant("lengths", x, lambda: x.new_tensor(lengths, dtype=working))

    def _through_blocks(self, directions: StackedDirections, x: Tensor, adjoint: bool) -> Tensor:
        def block(transform: Transform, rows: Tensor, kept: int) -> Tensor:
            padded = torch.nn.functional.pad(rows, (0, transform.dim - rows.shape[1]))
            return self._transform(transform, padded)[:, :kept]

        lengths: Tensor = self._lengths(x)
        if adjoint:
            weights = (x * lengths).split(directions.counts, 1)
            parts = zip(directions.transforms, weights, strict=True)
            terms = [block(t.T, part, directions.n_features) for t, part in parts]
            return torch.stack(terms).sum(0)
        blocks = zip(directions.transforms, directions.counts, strict=True)
        return torch.cat([block(t, x, count) for t, count in blocks], 1) * lengths


class SamplerMap(DirectionsMap):
    """Projection onto the directions of a feature map, followed by its nonlinearity."""

    def __init__(self, features: FeatureMap) -> None:
        super().__init__(features.directions)
        native = features.native()
        self.feature = Feature(
            native.kind.name, native.outputs, native.scale, native.amplitude, native.phase
        )

    def _fused(self, x: Tensor, mode: str) -> Tensor | None:
        from orthogon.nn.backends._triton import _fixed

        if mode != "features":
            return super()._fused(x, mode)
        if (y := self._fused_blocks(x, mode, self.feature)) is not None:
            return y
        return _fixed.activate(x, super()._unfused(widened(x), "forward"), self.feature)

    def _unfused(self, x: Tensor, mode: str) -> Tensor:
        if mode != "features":
            return super()._unfused(x, mode)
        if not self._is_native(x):
            return self.feature.values(x, super()._unfused(x, "forward"))
        rows = x.numpy()
        fused = core.Feature(core.FeatureKind[self.feature.kind], *self.feature[1:])
        values, finite, _ = self.directions.features(rows, fused)
        if not finite:  # a sign or a ReLU would hide a projection that is not finite
            values[~np.isfinite(self.directions.project(rows).values).all(axis=1)] = np.nan
        return torch.from_numpy(values)
