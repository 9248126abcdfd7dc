"""Keeping a module's weight orthogonal.

torch's own parametrizations cannot be pickled, and removing one from a deep copy breaks the
original, since the two share a class. Here the classes are never changed once made.
"""

from functools import cache
from typing import Any, TypeVar

import torch
from torch import Tensor, nn

from orthogon._utils._checks import MAX_DIM, check_count, check_matrix_size
from orthogon.nn.backends._tensors import check_tensor
from orthogon.nn.manifold._weights import BakedWeight, MappedWeight, OrthogonalWeight, baked

_Module = TypeVar("_Module", bound=nn.Module)


def orthogonal(module: _Module, name: str = "weight", *, map: str = "exp") -> _Module:
    """Make the parameter `name` orthogonal, in place and under any optimiser; return the module.

    A tall weight gets orthonormal columns, a wide one rows, and a complex one is unitary. A
    convolution's counts as one row per output channel. The start is the present weight if that is
    orthogonal, and otherwise the nearest that is; assigning to it later does the same.

    The weight is computed whenever it is read, from a new parameter. So call this before making
    the optimiser. `map` is "exp" or "cayley".

    Examples
    --------
    >>> W = orthogonal(nn.Conv2d(3, 8, 3)).weight.flatten(1)
    >>> torch.allclose(W @ W.T, torch.eye(8), atol=1e-5)
    True
    """
    if not isinstance(module, nn.Module):
        raise TypeError(f"orthogonal takes a module, such as nn.Linear(3, 3); got {type(module)}.")
    plain, names = _origin(module)
    if name in names:
        raise ValueError(f"{name!r} is orthogonal already. To change its map, bake it first.")
    weight = module._parameters.get(name)
    if weight is None or nn.parameter.is_lazy(weight) or weight.ndim < 2 or not weight.numel():
        matrices = [
            n
            for n, p in module.named_parameters(recurse=False)
            if not nn.parameter.is_lazy(p) and p.ndim > 1
        ]
        raise ValueError(
            f"{name!r} must name an initialised parameter with two or more axes. "
            f"This {type(module).__name__} has {matrices}."
        )
    if not names and hasattr(module, "orthogonal"):
        raise ValueError("The module has an attribute 'orthogonal', which is needed. Rename it.")
    source = MappedWeight(weight, map)
    source.assign(weight)
    delattr(module, name)
    sources: Any = getattr(module, "orthogonal", nn.ModuleDict())
    sources[name], module.orthogonal = source, sources
    module.__class__ = _constrained(plain, (*names, name))
    return module


def bake(module: _Module) -> _Module:
    """Replace every orthogonal weight in the module by a plain one of the same value, in place.

    An `OrthogonalLinear` becomes an `nn.Linear`, and any other module the class that it was.
    """
    for part in list(module.modules()):
        plain, names = _origin(part)
        # A user's subclass stays as it is, around a baked weight.
        if names and type(part) is _constrained(plain, names):
            weights = {name: baked(part.orthogonal[name]) for name in names}  # type: ignore[index, arg-type]
            del part.orthogonal
            part.__class__ = plain
            others = dict(part._parameters)
            part._parameters.clear()
            part._parameters.update(weights | others)  # a weight comes before its bias
            for name, weight in weights.items():
                setattr(part, name, weight)  # which nn.RNN has to hear of
    for part in list(module.modules()):
        for name, child in list(part.named_children()):
            if isinstance(child, OrthogonalWeight):
                setattr(part, name, BakedWeight(child))
    return module


class _Constrained(nn.Module):
    """Has a property for each of `_names`, whose source is in the dictionary `orthogonal`."""

    _names: tuple[str, ...]
    _plain: type[nn.Module]
    orthogonal: Any

    def __setattr__(self, name: str, value: Any) -> None:
        if name in self._names and "orthogonal" in self._modules:
            self.orthogonal[name].assign(value)
        else:
            super().__setattr__(name, value)


class OrthogonalLinear(_Constrained, nn.Linear):
    """`nn.Linear` with an orthogonal `weight`, as `orthogonal` makes it. It starts at random.

    A batch of fewer rows than the layer is wide is rotated without forming the weight.

    Examples
    --------
    >>> layer = OrthogonalLinear(4, 4, bias=False)
    >>> print(f"{layer(torch.ones(4)).norm():.4f}")
    2.0000
    """

    _names, _plain = ("weight",), nn.Linear

    def __init__(
        self,
        in_features: int,
        out_features: int,
        bias: bool = True,
        *,
        map: str = "exp",
        device: Any = None,
        dtype: torch.dtype | None = None,
    ) -> None:
        nn.Module.__init__(self)
        self.in_features = check_count("in_features", in_features, MAX_DIM)
        self.out_features = check_count("out_features", out_features, MAX_DIM)
        check_matrix_size(out_features, in_features, "Use GivensLinear, which needs no matrix.")
        like = torch.empty(out_features, in_features, device=device, dtype=dtype)
        self.orthogonal = nn.ModuleDict({"weight": MappedWeight(like.requires_grad_(), map)})
        self.register_parameter(
            "bias", nn.Parameter(like.new_empty(out_features)) if bias else None
        )
        self.reset_parameters()

    @property
    def weight(self) -> Tensor:  # type: ignore[override]
        result: Tensor = self.orthogonal["weight"]()
        return result

    def reset_parameters(self) -> None:
        self.orthogonal["weight"].assign(None)
        if self.bias is not None:
            nn.init.uniform_(self.bias, -(self.in_features**-0.5), self.in_features**-0.5)

    def forward(self, input: Tensor) -> Tensor:
        check_tensor("The input", input, self.in_features)
        y: Tensor = self.orthogonal["weight"].linear(input)
        return y if self.bias is None else y + self.bias


def _origin(module: nn.Module) -> tuple[Any, tuple[str, ...]]:
    if isinstance(module, _Constrained):
        return module._plain, module._names
    return type(module), ()


@cache
def _constrained(plain: type[nn.Module], names: tuple[str, ...]) -> Any:
    if plain is nn.Linear and names == ("weight",):
        return OrthogonalLinear

    def reduce(self: Any, protocol: int) -> tuple[Any, ...]:
        state = self.__getstate__()
        if "_flat_weights" in state:  # nn.RNN keeps the last weights that it read, graph and all
            state["_flat_weights"] = [
                w.detach() if w is not None and not w.is_leaf else w for w in state["_flat_weights"]
            ]
        return _new_constrained, (plain, names), state

    def computed(name: str) -> property:
        return property(lambda self: self.orthogonal[name]())

    members: dict[str, Any] = {name: computed(name) for name in names}
    members |= {"_names": names, "_plain": plain, "__reduce_ex__": reduce}
    return type(f"Orthogonal{plain.__name__}", (_Constrained, plain), members)


def _new_constrained(plain: Any, names: tuple[str, ...]) -> Any:
    """Pickles name this function."""
    return object.__new__(_constrained(plain, names))
