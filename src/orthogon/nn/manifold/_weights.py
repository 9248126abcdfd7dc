"""Modules that take no input and return an orthogonal weight, computed afresh at every call."""

import math
from collections.abc import Callable, Iterable
from typing import Any

import torch
from torch import Tensor, nn

from orthogon.nn.backends._interfaces import HasOrthogonalParameters
from orthogon.nn.backends._precision import full_precision, is_traced_coarsely, widened_for_map
from orthogon.nn.backends._tensors import cast, plus, widened
from orthogon.nn.backends._torch_private import HookedModule
from orthogon.nn.manifold import _householder, _reflections, _stale_state, _stiefel, _stored_maps


class OrthogonalWeight(HasOrthogonalParameters, HookedModule):
    """Base class of the modules that compute an orthogonal weight.

    `param_groups` counts all its parameters as orthogonal, and `bake` replaces it by its value.
    """

    def _orthogonal_parameters(self) -> Iterable[Tensor]:
        return self.parameters()

    def _orthonormal_tensor(self) -> Tensor | None:
        """Return the stored tall matrix whose columns must be orthonormal, if there is one."""
        return None

    def _convert_tensors(self, convert: Callable[[], object]) -> None:
        # A matrix is orthogonal only to its dtype's precision, so project it again in a finer one.
        matrix = self._orthonormal_tensor()
        old_eps = 0 if matrix is None else torch.finfo(matrix.dtype).eps
        super()._convert_tensors(convert)
        matrix = self._orthonormal_tensor()
        if matrix is not None and torch.finfo(matrix.dtype).eps < old_eps:
            with torch.no_grad():
                matrix.copy_(_stiefel.nearest_orthonormal(matrix))


class MatrixWeight(OrthogonalWeight):
    """Base class of the maps of `orthogonal`, which compute matrices with orthonormal columns.

    The weight is that matrix if `tall`, and otherwise its transpose. A weight with more than two
    axes is a batch of matrices in its last two, or if `flatten` one matrix with a row for each
    index of its first. The buffer `base` holds the start, and sets the dtype and the device.
    """

    base: Tensor
    tall: bool
    converted_from: str | None = None  # the map of the last state dict loaded, if it was another

    def __init__(self, like: Tensor, map: str) -> None:
        super().__init__()
        self.map = map
        self.shape = tuple(like.shape)

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)  # type: ignore[no-untyped-call]
        _stale_state.watch(self)

    def _layout(self, flatten: bool) -> tuple[bool, tuple[int, ...]]:
        """Return whether the weight's matrices are tall, and their shape once they are made so."""
        if flatten or len(self.shape) == 2:
            batch = []
            rows = self.shape[0]
            columns = math.prod(self.shape[1:])
        else:
            batch = [math.prod(self.shape[:-2])]
            rows, columns = self.shape[-2:]
        return rows >= columns, (*batch, max(rows, columns), min(rows, columns))

    def _before_loading(self, state: dict[str, Any], prefix: str) -> None:
        stored = _stored_maps.take_map(state, prefix, self.map)
        base = state.get(prefix + "base")
        converting = stored != self.map
        if base is None and converting:
            raise ValueError(
                f"{prefix}* was saved under another map than {self.map!r}, and without its "
                f"`base` it cannot be converted. Build the layer with its map, such as {stored!r}."
            )
        if not isinstance(base, Tensor):
            return
        _stored_maps.check_unmixed(state, prefix, stored)
        # In format 1 every weight was flattened. Such a state brings its layout with it.
        flatten = base.ndim == 2
        source = make_weight(base.new_empty(self.shape, device="meta"), stored, flatten)
        if base.shape != source.base.shape:
            return  # torch reports the sizes
        if flatten and self.base.ndim == 3:
            self._flatten()
        if converting:
            _convert(state, prefix, source, self.map)
        self.converted_from = stored if converting else None
        _stale_state.watch(self)

    def _flatten(self) -> None:
        flat = make_weight(self.base.new_empty(self.shape), self.map, flatten=True)
        self.tall = flat.tall
        for name, buffer in flat.named_buffers():
            setattr(self, name, buffer)
        for parameter, new in zip(self.parameters(), flat.parameters(), strict=True):
            parameter.data = new.data
            parameter.grad = None

    def _like_columns(self) -> Tensor:
        """Return a tensor with the shape, the dtype and the device of the orthonormal columns."""
        raise NotImplementedError

    def _restart(self, columns: Tensor) -> None:
        raise NotImplementedError

    def _columns(self) -> Tensor:
        raise NotImplementedError

    def _times(self, rows: Tensor, bias: Tensor | None) -> Tensor:
        """Compute `rows @ self().T + bias`, in the dtype of `rows`."""
        raise NotImplementedError

    def reset_parameters(self) -> None:
        self.assign(None)

    @torch.no_grad()
    def assign(self, weight: Tensor | None) -> None:
        """Restart from the orthogonal matrix nearest to `weight`, or from a random one if None."""
        like = self._like_columns()
        if weight is None:
            self._restart(_stiefel.draw_haar(like))
        elif not isinstance(weight, Tensor) or weight.shape != self.shape:
            raise ValueError(
                f"The weight must be a tensor of shape {self.shape}, got "
                f"{getattr(weight, 'shape', type(weight).__name__)}."
            )
        else:
            matrix = weight.to(like).reshape((like if self.tall else like.mT).shape)
            self._restart(_stiefel.nearest_orthonormal(matrix if self.tall else matrix.mT))

    def forward(self) -> Tensor:
        with full_precision(self.base):
            W = self._columns()
        return cast(W if self.tall else W.mT, self.base.dtype).reshape(self.shape)

    def linear(self, x: Tensor, bias: Tensor | None) -> Tensor:
        """Compute `x @ self().T + bias`, without forming the matrix if the batch is small."""
        dtype = torch.promote_types(x.dtype, self.base.dtype)
        if is_traced_coarsely():  # an exported program must also serve any batch
            return plus(nn.functional.linear(cast(x, dtype), cast(self(), dtype)), bias)
        rows = widened(cast(x, dtype)).reshape(-1, x.shape[-1])
        fused = bias is not None and bias.dtype == rows.dtype == dtype and bias.ndim == 1
        with full_precision(x):
            y = self._times(rows, bias if fused else None)
        y = cast(y, dtype).reshape(*x.shape[:-1], self.shape[0])
        return y if fused else plus(y, bias)

    def extra_repr(self) -> str:
        return f"shape={self.shape}, map={self.map!r}"


class MappedWeight(MatrixWeight, _stored_maps.NamesItsMap):
    """A weight that is the retraction of the parameter `generator` at the fixed matrix `base`.

    Both are stored tall; `_stiefel` has the formula.
    """

    def __init__(self, like: Tensor, map: str, flatten: bool = False) -> None:
        super().__init__(like, map)
        self.tall, stored = self._layout(flatten)
        zeros = like.new_zeros(stored)
        self.generator = nn.Parameter(zeros, like.requires_grad)
        self.register_buffer("base", zeros.clone())
        self._register_code()

    def _before_loading(self, state: dict[str, Any], prefix: str) -> None:
        super()._before_loading(state, prefix)
        self._put_code(state, prefix)

    def _like_columns(self) -> Tensor:
        return self.base

    def _restart(self, columns: Tensor) -> None:
        self.base.copy_(columns)
        self.generator.zero_()

    def _columns(self) -> Tensor:
        base = widened_for_map(self.base)
        generator = widened_for_map(self.generator)
        return _stiefel.retract(base, generator, self.map)

    def _times(self, rows: Tensor, bias: Tensor | None) -> Tensor:
        base = cast(self.base, rows.dtype)
        generator = cast(self.generator, rows.dtype)
        return plus(_stiefel.times_retracted(rows, base, generator, self.map, self.tall), bias)

    def _orthonormal_tensor(self) -> Tensor:
        return self.base


class ReflectedWeight(MatrixWeight):
    """A product of reflections, whose vectors are the rows of `base + offset`, times fixed `signs`.

    Weight decay shrinks `offset`, and so leads back to the start and not to vectors of zeros.
    """

    signs: Tensor

    def __init__(self, like: Tensor, map: str, flatten: bool = False) -> None:
        super().__init__(like, map)
        tall, (*batch, n, k) = self._layout(flatten)
        self.tall = tall and n > k  # a square layer's gradient is cheaper in the wide form
        self.offset = nn.Parameter(like.new_zeros(*batch, k, n), like.requires_grad)
        self.register_buffer("base", like.new_zeros(*batch, k, n))
        self.register_buffer("signs", like.new_ones(*batch, k))

    def __setattr__(self, name: str, value: Any) -> None:
        # Hugging Face's loader sets each tensor that it knows, and would drop `generator`.
        if name == "base" and _stored_maps.is_of_another_map(value, self.map):
            raise ValueError(
                "This checkpoint is of map='exp' or 'cayley', and its loader cannot convert it to "
                "map='householder'. Build the layer with its own map, or use load_state_dict."
            )
        super().__setattr__(name, value)

    def _like_columns(self) -> Tensor:
        return self.base.mT

    def _restart(self, columns: Tensor) -> None:
        vectors, signs = _reflections.factor(columns)
        self.base.copy_(vectors)
        self.signs.copy_(signs)
        self.offset.zero_()

    def _unit_signs(self, dtype: torch.dtype) -> Tensor:
        """Return ±1, even if the buffer is an average over weights that started apart."""
        return cast(torch.where(torch.real(self.signs) < 0, -1.0, 1.0), dtype)

    def _columns(self) -> Tensor:
        vectors = widened_for_map(self.base) + widened_for_map(self.offset)
        return _householder.columns(vectors, self._unit_signs(vectors.dtype))

    def _times(self, rows: Tensor, bias: Tensor | None) -> Tensor:
        vectors = cast(self.base, rows.dtype) + cast(self.offset, rows.dtype)
        return _householder.times(rows, vectors, self._unit_signs(rows.dtype), bias, self.tall)


_WEIGHTS = {"exp": MappedWeight, "cayley": MappedWeight, "householder": ReflectedWeight}


def make_weight(like: Tensor, map: str, flatten: bool = False) -> MatrixWeight:
    """Make the named map's weight in the shape of `like`. Assign to it before use."""
    weight: MatrixWeight = _WEIGHTS[_stiefel.check_map(map, tuple(_WEIGHTS))](like, map, flatten)
    return weight


@torch.no_grad()
def _convert(state: dict[str, Any], prefix: str, source: MatrixWeight, map: str) -> None:
    """Replace the tensors of `source`'s map in `state` by those of `map`, for the same weight."""
    names = [name for name in source.state_dict() if name != "map_code"]
    missing = [prefix + name for name in names if prefix + name not in state]
    if missing:
        raise ValueError(f"The state dict lacks {missing}, so its map cannot be converted.")
    dtype = state[prefix + "base"].dtype
    tensors = {name: widened(state.pop(prefix + name)) for name in names}
    weight = torch.func.functional_call(source, tensors)
    target = make_weight(weight, map, flatten=source.base.ndim == 2)
    target.assign(weight)
    for name, tensor in target.state_dict().items():
        state[prefix + name] = tensor.to(dtype)


class BakedWeight(nn.Module):
    """The plain parameter that `bake` puts in place of an `OrthogonalWeight`."""

    def __init__(self, source: Any) -> None:
        super().__init__()
        self.matrix = baked(source)

    def forward(self) -> Tensor:
        return self.matrix

    def linear(self, x: Tensor, bias: Tensor | None) -> Tensor:
        return plus(nn.functional.linear(x, self.matrix), bias)


@torch.no_grad()
def baked(source: OrthogonalWeight) -> nn.Parameter:
    """Return the weight's present value as a parameter, frozen if the source was."""
    trained = any(parameter.requires_grad for parameter in source.parameters())
    return nn.Parameter(source().detach().clone(memory_format=torch.contiguous_format), trained)
