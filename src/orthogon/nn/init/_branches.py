"""Find a model's layers and residual branches, by tracing it with torch.fx."""

import operator
from typing import Any, NamedTuple

import torch
from torch import fx, nn

from orthogon.nn.backends._interfaces import TracingLeaf
from orthogon.nn.backends._torch_private import AnyDropout, BatchOrInstanceNorm, Convolution

LAYERS = (nn.Linear, Convolution)
_NORMS = (BatchOrInstanceNorm, nn.LayerNorm, nn.GroupNorm, nn.RMSNorm)
_SUMS = (operator.add, operator.iadd, torch.add, "add", "add_")

# These may come between a branch's last layer and the residual sum, because they map zero to zero
# and let its gradient through.
_PASS_THROUGH_MODULES = (nn.Identity, nn.Flatten, nn.Unflatten, AnyDropout)
_PASS_THROUGH_CALLS = {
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

HOW_TO_NAME_LAYERS = (
    'Name the last layer of each branch, as in zas_(model, last=["*.fc2", "head"]).'
)


class Structure(NamedTuple):
    """What tracing found, as the names of submodules."""

    layers: list[str]  # in the order that they are called
    branch_ends: list[str]
    output: str | None  # the layer that gives the model's result, if one does


class _Tracer(fx.Tracer):
    def is_leaf_module(self, m: nn.Module, name: str) -> bool:
        return isinstance(m, (*LAYERS, *_NORMS, TracingLeaf)) or super().is_leaf_module(m, name)


def trace(model: nn.Module) -> Structure:
    """Find the model's layers, the last layer of each residual branch, and the output layer.

    A sum is residual if one operand has fewer layers than the other on its shortest path from the
    input.
    """
    try:
        graph = _Tracer().trace(model)
    except Exception as error:  # the model's own code runs here, and may raise anything
        raise ValueError(
            f"{type(model).__name__} cannot be traced ({error}). {HOW_TO_NAME_LAYERS}"
        ) from error
    depths: dict[fx.Node, int] = {}
    layers = []
    ends = []
    for node in graph.nodes:
        name = _layer_name(model, node)
        if name is not None:
            layers.append(name)
        input_depths = [depths[source] for source in node.all_input_nodes if source in depths]
        if node.op == "placeholder" or (input_depths and _call(node) not in ("size", "getattr")):
            depth = min(input_depths, default=0)
            depths[node] = depth if name is None else depth + 1
        if node.target in _SUMS and len(set(input_depths)) == 2:
            branch = max(node.all_input_nodes, key=lambda source: depths.get(source, -1))
            if (end := _last_layer(model, branch)) is None:
                raise ValueError(
                    f"The branch that ends at {branch.name!r} does not end in a linear, "
                    f"convolutional or normalising layer. {HOW_TO_NAME_LAYERS}"
                )
            ends.append(end)
    return Structure(layers, ends, _last_layer(model, graph.output_node().args[0]))


def _call(node: fx.Node) -> str:
    return str(getattr(node.target, "__name__", node.target)) if node.op != "call_module" else ""


def _layer_name(model: nn.Module, node: fx.Node) -> str | None:
    if node.op != "call_module":
        return None
    name = str(node.target)
    module = model.get_submodule(name)
    if isinstance(module, nn.MultiheadAttention):
        return f"{name}.out_proj"
    if isinstance(module, LAYERS):
        return name
    if any(isinstance(part, LAYERS) for part in module.modules()):
        raise ValueError(f"{name!r} hides its layers from tracing. {HOW_TO_NAME_LAYERS}")
    return None


def _last_layer(model: nn.Module, node: Any) -> str | None:
    while isinstance(node, fx.Node):
        if name := _layer_name(model, node):
            return name
        module = model.get_submodule(str(node.target)) if node.op == "call_module" else None
        # A normalisation would amplify the first update of a zeroed layer before it, so its own
        # scale is zeroed instead.
        if isinstance(module, _NORMS) and module.weight is not None:
            return str(node.target)
        if not isinstance(module, _PASS_THROUGH_MODULES) and _call(node) not in _PASS_THROUGH_CALLS:
            return None
        node = next((source for source in node.all_input_nodes if source.op != "get_attr"), None)
    return None
