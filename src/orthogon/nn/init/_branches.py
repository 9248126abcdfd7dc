"""Finding a model's layers and residual branches, by tracing it with torch.fx."""

import operator
from typing import Any, NamedTuple

import torch
from torch import fx, nn

from orthogon.nn.backends._interfaces import TracingLeaf

LAYERS = (nn.Linear, nn.modules.conv._ConvNd)
_NORMS = (nn.modules.batchnorm._NormBase, nn.LayerNorm, nn.GroupNorm, nn.RMSNorm)

# What may stand between a branch's last layer and its sum: they keep a zero, and pass its gradient.
_CLEAR_MODULES = (nn.Identity, nn.Flatten, nn.Unflatten, nn.modules.dropout._DropoutNd)
_CLEAR_CALLS = {
    "mul",
    "truediv",
    "div",
    "getitem",
    "dropout",
    "contiguous",
    "flatten",
    "permute",
    "reshape",
    "squeeze",
    "transpose",
    "unsqueeze",
    "view",
}

NAME_THEM = 'Name the last layer of each branch, as in zas_(model, last=["*.fc2", "head"]).'


class Structure(NamedTuple):
    """Names of modules."""

    layers: list[str]  # in the order that they are called
    branch_ends: list[str]
    output: str | None  # the layer that gives the model's result, if one does


class _Tracer(fx.Tracer):
    def is_leaf_module(self, m: nn.Module, name: str) -> bool:
        return isinstance(m, (*LAYERS, *_NORMS, TracingLeaf)) or super().is_leaf_module(m, name)


def trace(model: nn.Module) -> Structure:
    """A sum is residual if one side has fewer layers on its shortest path from the input."""
    try:
        graph = _Tracer().trace(model)
    except Exception as error:  # the model's own code runs here, and may raise anything
        raise ValueError(
            f"{type(model).__name__} cannot be traced ({error}). {NAME_THEM}"
        ) from error
    depths: dict[fx.Node, int] = {}
    layers, ends = [], []
    for node in graph.nodes:
        name = _layer_name(model, node)
        layers += [name] * (name is not None)
        behind = [depths[source] for source in node.all_input_nodes if source in depths]
        if node.op == "placeholder" or (behind and _call(node) not in ("size", "getattr")):
            depths[node] = min(behind, default=0) + (name is not None)
        if (
            node.target in (operator.add, operator.iadd, torch.add, "add", "add_")
            and len(set(behind)) == 2
        ):
            branch = max(node.all_input_nodes, key=lambda source: depths.get(source, -1))
            if (end := _last_layer(model, branch)) is None:
                raise ValueError(
                    f"The branch that ends at {branch.name!r} does not end in a linear, "
                    f"convolutional or normalising layer. {NAME_THEM}"
                )
            ends.append(end)
    return Structure(layers, ends, _last_layer(model, graph.output_node().args[0]))  # type: ignore[arg-type]


def _call(node: fx.Node) -> str:
    return str(getattr(node.target, "__name__", node.target)) if node.op != "call_module" else ""


def _layer_name(model: nn.Module, node: fx.Node) -> str | None:
    if node.op != "call_module":
        return None
    module = model.get_submodule(name := str(node.target))
    if isinstance(module, nn.MultiheadAttention):
        return f"{name}.out_proj"
    if isinstance(module, LAYERS):
        return name
    if any(isinstance(part, LAYERS) for part in module.modules()):
        raise ValueError(f"{name!r} hides its layers from tracing. {NAME_THEM}")
    return None


def _last_layer(model: nn.Module, node: Any) -> str | None:
    while isinstance(node, fx.Node):
        if name := _layer_name(model, node):
            return name
        module = model.get_submodule(str(node.target)) if node.op == "call_module" else None
        # A norm would blow a zero layer's first step up, so its own scale is zeroed instead.
        if isinstance(module, _NORMS) and module.weight is not None:
            return str(node.target)
        if not isinstance(module, _CLEAR_MODULES) and _call(node) not in _CLEAR_CALLS:
            return None
        node = next((source for source in node.all_input_nodes if source.op != "get_attr"), None)
    return None
