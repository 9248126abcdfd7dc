"""Zero-asymmetric (ZAS) initialisation."""

from collections.abc import Sequence
from fnmatch import fnmatchcase
from typing import Any, TypeVar

import torch
from torch import nn

from orthogon._utils._names import abbreviate
from orthogon.nn.init._branches import HOW_TO_NAME_LAYERS, LAYERS, trace

_Module = TypeVar("_Module", bound=nn.Module)


@torch.no_grad()
def zas_(module: _Module, *, last: str | Sequence[str] | None = None) -> _Module:
    """Initialise a deep network in place, as the identity followed by a zero layer.

    In a stack of linear or convolutional layers, of any widths, the last becomes zero and the
    others the identity, and their biases become zero. In a residual network, the last layer of each
    branch and the output layer become zero, and the rest are left as they are.

    Branches are found by tracing with torch.fx: of the two operands of a sum, the branch is the one
    with more layers on its shortest path from the input. If a branch ends in a normalisation, the
    scale of that normalisation is zeroed.

    Parameters
    ----------
    module : torch.nn.Module
        The network. A single layer or a `ModuleList` counts as a stack.
    last : str, sequence of str or None, default=None
        The names of the submodules to zero, with * as a wildcard. If given, the network is not
        traced and nothing else changes. Use it where tracing fails or guesses wrongly.

    Returns
    -------
    torch.nn.Module
        The same module.

    See Also
    --------
    DeepResidual : A residual network that is initialised in this way.

    References
    ----------
    .. [1] L. Wu, Q. Wang and C. Ma, "Global convergence of gradient descent for deep linear
       residual networks", NeurIPS, 2019.

    Examples
    --------
    >>> stack = zas_(nn.Sequential(nn.Linear(2, 3), nn.Linear(3, 1)))
    >>> stack[0].weight.tolist(), stack[1].weight.tolist()
    ([[1.0, 0.0], [0.0, 1.0], [0.0, 0.0]], [[0.0, 0.0, 0.0]])
    """
    model = module if last is not None else _traceable(module)
    identities: list[str] = []
    if last is not None:
        zeros = _matching(model, [last] if isinstance(last, str) else last)
    elif (found := trace(model)).branch_ends:
        zeros = found.branch_ends
        if found.output and isinstance(model.get_submodule(found.output), LAYERS):
            zeros = [*zeros, found.output]
    elif found.layers:
        identities = found.layers[:-1]
        zeros = found.layers[-1:]
    else:
        raise ValueError(
            f"{type(module).__name__} calls no linear or convolutional layer. {HOW_TO_NAME_LAYERS}"
        )

    layers: dict[str, Any] = {name: model.get_submodule(name) for name in identities + zeros}
    for name, layer in layers.items():
        weight = dict(layer.named_parameters(recurse=False, remove_duplicate=False)).get("weight")
        if weight is None or nn.parameter.is_lazy(weight):
            raise ValueError(f"{name!r} has no plain, initialised weight to set: it is {layer}.")
    for name, layer in layers.items():
        if getattr(layer, "bias", None) is not None:
            layer.bias.zero_()
        if name in zeros:
            layer.weight.zero_()
        elif layer.weight.ndim == 2:
            nn.init.eye_(layer.weight)
        else:
            nn.init.dirac_(layer.weight, layer.groups)
    return module


def _traceable(module: nn.Module) -> nn.Module:
    """Make a stack of a single layer or of a list, in which tracing would find no call."""
    if isinstance(module, nn.ModuleList):
        return nn.Sequential(*module)
    return nn.Sequential(module) if isinstance(module, LAYERS) else module


def _matching(model: nn.Module, patterns: Sequence[str]) -> list[str]:
    names = [name for name, part in model.named_modules() if hasattr(part, "weight")]
    for pattern in patterns:
        if not any(fnmatchcase(name, pattern) for name in names):
            raise ValueError(f"last={pattern!r} matches no layer. They are {abbreviate(names)}.")
    return [name for name in names if any(fnmatchcase(name, pattern) for pattern in patterns)]
