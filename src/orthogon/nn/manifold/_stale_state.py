"""Refuse an optimiser's state for a parameter whose weight was loaded from another map.

The maps' parameters can have one shape, so torch would accept the state, and apply moments that
mean nothing in the new coordinates. An optimiser that starts on a converted weight gets a mark in
its parameter group, which is saved with its state, and which loading an earlier state removes.
"""

from functools import cache
from typing import Any
from weakref import WeakSet

import torch
from torch import nn
from torch.optim.optimizer import register_optimizer_step_pre_hook

_MARK = "orthogon_conversions"

_converted: WeakSet[Any] = WeakSet()


def watch(weight: nn.Module) -> None:
    """Check the optimisers of `weight` for as long as its `converted_from` names a map."""
    if weight.converted_from is None:
        _converted.discard(weight)
    else:
        _converted.add(weight)
        _watch_optimisers()


@cache
def _watch_optimisers() -> None:
    register_optimizer_step_pre_hook(torch.compiler.disable(_check))  # type: ignore[no-untyped-call]


def _check(optimizer: torch.optim.Optimizer, *_: Any) -> None:
    if not _converted:
        return
    groups = {p: group for group in optimizer.param_groups for p in group["params"]}
    due = []  # marked last, since a mark exempts the other weights of its group
    for weight in list(_converted):
        conversion = f"{weight.converted_from} to {weight.map}"
        for parameter in groups.keys() & weight.parameters():
            if conversion in groups[parameter].get(_MARK, []):
                continue
            if _has_stepped(optimizer, parameter):
                raise RuntimeError(
                    f"This weight was saved under map={weight.converted_from!r} and converted to "
                    f"map={weight.map!r}, so the optimiser's earlier state does not fit it. To "
                    f"resume that run, build the layer with map={weight.converted_from!r}. "
                    "Otherwise start a new optimiser."
                )
            due.append((groups[parameter], conversion))
    for group, conversion in due:
        group[_MARK] = sorted({*group.get(_MARK, []), conversion})


def _has_stepped(optimizer: torch.optim.Optimizer, parameter: torch.Tensor) -> bool:
    if isinstance(optimizer, torch.optim.LBFGS):  # which keeps all its state under the first
        parameter = optimizer.param_groups[0]["params"][0]
    state = optimizer.state.get(parameter)
    return bool(state and state.get("step", 1) != 0)  # Adagrad has a state from the start
