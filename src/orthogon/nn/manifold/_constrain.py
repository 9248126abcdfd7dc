"""Constrain a module's weight to be orthogonal, and remove the constraint again.

torch's own parametrizations cannot be pickled, and removing one from a deep copy breaks the
original, since the two share a class. Here a generated class is never changed after it is made.
"""

from functools import cache, partialmethod
from typing import Any, TypeVar

import torch
from torch import Tensor, nn

from orthogon._utils._checks import MAX_DIM, check_count, check_matrix_size
from orthogon.nn.backends import _torch_private
from orthogon.nn.backends._computed import read_only
from orthogon.nn.backends._precision import as_autocast_gives
from orthogon.nn.backends._tensors import check_tensor
from orthogon.nn.manifold._weights import BakedWeight, OrthogonalWeight, baked, make_weight

_Module = TypeVar("_Module", bound=nn.Module)


def orthogonal(module: _Module, name: str = "weight", *, map: str = "householder") -> _Module:
    """Constrain a module's weight to be orthogonal, in place and under any optimiser.

    A tall weight gets orthonormal columns, a wide one orthonormal rows, and a complex one is
    unitary. A convolution's weight counts as a matrix with one row per output channel. Any other
    weight with more than two axes is a batch of matrices in its last two. The weight keeps its
    value if that is orthogonal, and otherwise starts at the nearest orthogonal matrix. Assigning to
    it later has the same effect, and changing it in place is an error.

    The weight is computed from a new parameter whenever it is read. So call this function before
    you make the optimiser.

    Parameters
    ----------
    module : torch.nn.Module
        The module to change.
    name : str, default="weight"
        The name of one of its own parameters, which is initialised and has two or more axes.
    map : {"householder", "exp", "cayley"}, default="householder"
        The map from parameters to orthogonal matrices. "householder" is a product of reflections,
        and the fastest. The Cayley map is faster than the exponential, but needs ever larger
        parameters as it nears a half turn from the start. A state dict loads under any map, but an
        optimiser's state only under its own.

    Returns
    -------
    torch.nn.Module
        The same module, which is now an instance of a subclass of its class.

    See Also
    --------
    bake : Replace the constrained weights by plain ones.
    OrthogonalLinear : A linear layer that is constrained from the start.
    param_groups : Give the new parameter its own learning rate.

    References
    ----------
    .. [1] M. Lezcano-Casado and D. Martínez-Rubio, "Cheap orthogonal constraints in neural
       networks: a simple parametrization of the orthogonal and unitary group", ICML, 2019.
    .. [2] A. Mathiasen et al., "What if neural networks had SVDs?", NeurIPS, 2020.

    Examples
    --------
    >>> W = orthogonal(nn.Conv2d(3, 8, 3)).weight.flatten(1)
    >>> torch.allclose(W @ W.T, torch.eye(8), atol=1e-5)
    True
    """
    if not isinstance(module, nn.Module):
        raise TypeError(f"orthogonal takes a module, such as nn.Linear(3, 3); got {type(module)}.")
    plain, names = _original_class(module)
    if name in names:
        raise ValueError(f"{name!r} is orthogonal already. To change its map, bake it first.")
    weight = dict(module.named_parameters(recurse=False, remove_duplicate=False)).get(name)
    if weight is None or nn.parameter.is_lazy(weight) or weight.ndim < 2 or not weight.numel():
        parameters = dict(module.named_parameters(recurse=False))
        matrices = [
            key for key, p in parameters.items() if not nn.parameter.is_lazy(p) and p.ndim > 1
        ]
        raise ValueError(
            f"{name!r} must name an initialised parameter with two or more axes. "
            f"This {type(module).__name__} has {matrices}."
        )
    if not names and hasattr(module, "orthogonal"):
        raise ValueError("The module has an attribute 'orthogonal', which is needed. Rename it.")
    flatten = isinstance(module, _torch_private.Convolution) and name == "weight"
    source = make_weight(weight, map, flatten)
    source.assign(weight)
    delattr(module, name)
    sources: Any = getattr(module, "orthogonal", nn.ModuleDict())
    sources[name] = source
    module.orthogonal = sources
    module.__class__ = _constrained_class(plain, (*names, name))
    return module


def bake(module: _Module) -> _Module:
    """Replace each orthogonal weight by a plain parameter of the same value, in place.

    Use it for inference, where the weight need not be computed on every call. An `OrthogonalLinear`
    becomes an `nn.Linear`, and a module that `orthogonal` constrained gets its original class back.

    Parameters
    ----------
    module : torch.nn.Module
        The module to change, together with all its submodules.

    Returns
    -------
    torch.nn.Module
        The same module. Further training does not keep its weights orthogonal.

    See Also
    --------
    orthogonal : Add the constraint.

    Examples
    --------
     bake(OrthogonalLinear(4, 4))
    Linear(in_features=4, out_features=4, bias=True)
    """
    for part in list(module.modules()):
        plain, names = _original_class(part)
        # A user's subclass keeps its class, and the next loop bakes its weight.
        if names and type(part) is _constrained_class(plain, names):
            weights = {name: baked(part.orthogonal[name]) for name in names}  # type: ignore[index, arg-type]
            del part.orthogonal
            part.__class__ = plain
            parameters = _torch_private.parameter_table(part)
            reordered = weights | parameters  # a weight comes before its bias
            parameters.clear()
            parameters.update(reordered)
            for name, weight in weights.items():
                setattr(part, name, weight)  # nn.RNN updates its list of weights on setattr
    for part in list(module.modules()):
        for name, child in list(part.named_children()):
            if isinstance(child, OrthogonalWeight):
                setattr(part, name, BakedWeight(child))
    return module


class _Constrained(nn.Module):
    """Base class of the constrained modules.

    Each name in `_names` is a property, computed by the module of that name in `orthogonal`.
    `_plain` is the class that the module had before it was constrained.
    """

    _names: tuple[str, ...]
    _plain: type[nn.Module]
    orthogonal: Any

    def __setattr__(self, name: str, value: Any) -> None:
        if name in self._names and hasattr(self, "orthogonal"):
            self.orthogonal[name].assign(value)
        else:
            super().__setattr__(name, value)


class OrthogonalLinear(_Constrained, nn.Linear):
    """A linear layer whose weight stays orthogonal under any optimiser.

    This is an `nn.Linear` constrained by `orthogonal`, and it starts at a uniformly random
    orthogonal matrix. A batch with fewer rows than the layer is wide is rotated without forming the
    weight.

    Parameters
    ----------
    in_features : int
        The width of the input.
    out_features : int
        The width of the output.
    bias : bool, default=True
        Whether to add a trainable bias.
    map : {"householder", "exp", "cayley"}, default="householder"
        The map from parameters to orthogonal matrices, as in `orthogonal`.
    device : torch.device, str or None, default=None
        The device of the parameters. None is torch's default.
    dtype : torch.dtype or None, default=None
        The dtype of the parameters. None is torch's default. If complex, the weight is unitary.

    Attributes
    ----------
    bias : Parameter of shape (out_features,) or None
        The bias.

    See Also
    --------
    orthogonal : Constrain the weight of any module.
    bake : Turn the layer into an `nn.Linear`.
    GivensLinear : A layer of a few rotations, for widths at which a matrix is too large.

    References
    ----------
    .. [1] M. Lezcano-Casado and D. Martínez-Rubio, "Cheap orthogonal constraints in neural
       networks: a simple parametrization of the orthogonal and unitary group", ICML, 2019.
    .. [2] A. Mathiasen et al., "What if neural networks had SVDs?", NeurIPS, 2020.

    Examples
    --------
    >>> layer = OrthogonalLinear(4, 4, bias=False)
    >>> print(f"{layer(torch.ones(4)).norm():.4f}")
    2.0000
    """

    _names = ("weight",)
    _plain = nn.Linear

    def __init__(
        self,
        in_features: int,
        out_features: int,
        bias: bool = True,
        *,
        map: str = "householder",
        device: Any = None,
        dtype: torch.dtype | None = None,
    ) -> None:
        nn.Module.__init__(self)
        self.in_features = check_count("in_features", in_features, MAX_DIM)
        self.out_features = check_count("out_features", out_features, MAX_DIM)
        check_matrix_size(out_features, in_features, "Use GivensLinear, which needs no matrix.")
        like = torch.empty(out_features, in_features, device=device, dtype=dtype)
        self.orthogonal = nn.ModuleDict({"weight": make_weight(like.requires_grad_(), map)})
        shift = nn.Parameter(like.new_empty(out_features)) if bias else None
        self.register_parameter("bias", shift)
        self.reset_parameters()

    @property
    def weight(self) -> Tensor:  # type: ignore[override]
        """The matrix of shape (out_features, in_features), which is computed on every read.

        Its rows or its columns, whichever are fewer, are orthonormal. Changing it in place is an
        error. Assigning to it restarts the layer from the nearest orthogonal matrix.
        """
        return read_only(self.orthogonal["weight"]())

    def reset_parameters(self) -> None:
        """Draw a uniformly random orthogonal weight, and a bias as `nn.Linear` does."""
        self.orthogonal["weight"].assign(None)
        if self.bias is not None:
            nn.init.uniform_(self.bias, -(self.in_features**-0.5), self.in_features**-0.5)

    def forward(self, input: Tensor) -> Tensor:
        """Compute `input @ weight.T + bias`.

        Parameters
        ----------
        input : Tensor of shape (..., in_features)
            The input.

        Returns
        -------
        Tensor of shape (..., out_features)
            The output.
        """
        check_tensor("The input", input, self.in_features)
        return as_autocast_gives(self.orthogonal["weight"].linear(input, self.bias))


def _original_class(module: nn.Module) -> tuple[Any, tuple[str, ...]]:
    """Return the module's class before any constraint, and the names that are constrained."""
    if isinstance(module, _Constrained):
        return module._plain, module._names
    return type(module), ()


@cache
def _constrained_class(plain: type[nn.Module], names: tuple[str, ...]) -> Any:
    """Return the subclass of `plain` in which the weights in `names` are orthogonal."""
    if plain is nn.Linear and names == ("weight",):
        return OrthogonalLinear

    def reduce(self: Any, protocol: int) -> tuple[Any, ...]:
        state = self.__getstate__()
        _torch_private.detach_pickled_rnn_weights(state)
        return _new_constrained, (plain, names), state

    def computed(name: str) -> property:
        return property(lambda self: read_only(self.orthogonal[name]()))

    members: dict[str, Any] = {name: computed(name) for name in names}
    members |= {"_names": names, "_plain": plain, "__reduce_ex__": reduce}
    for method in _torch_private.INITIALISERS:
        if hasattr(plain, method):
            members[method] = partialmethod(_reset, method)
    return type(f"Orthogonal{plain.__name__}", (_Constrained, plain), members)


def _reset(module: Any, method: str, *args: Any, **kwargs: Any) -> None:
    """Run the original class's initialiser on plain weights, and restart from the results."""
    constrained = type(module)
    sources = module.orthogonal
    # An initialiser that passes over one of these leaves it a uniformly random start.
    weights = {
        name: nn.Parameter(source.base.new_empty(source.shape).normal_())
        for name, source in sources.items()
    }
    module.__class__ = constrained._plain
    _torch_private.parameter_table(module).update(weights)
    try:
        getattr(module, method)(*args, **kwargs)
    finally:
        weights = {name: _torch_private.parameter_table(module).pop(name) for name in weights}
        module.__class__ = constrained
    for name, weight in weights.items():
        sources[name].assign(weight)


def _new_constrained(plain: Any, names: tuple[str, ...]) -> Any:
    """Make an empty instance of a generated class. Pickles name this function, so keep its name."""
    return object.__new__(_constrained_class(plain, names))
