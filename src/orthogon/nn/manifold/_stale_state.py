"""Refuse an optimiser's state for a parameter whose weight was loaded from another map.

The maps' parameters can have one shape, so torch would accept the state, and apply moments that
mean nothing in the new coordinates.
"""

from functools import cache
from typing import Any
from weakref import WeakKeyDictionary

import torch
from torch import nn
from torch.optim.optimizer import register_optimizer_step_pre_hook

# The weights that were converted and have taken no step since, with the map that each came from.
_converted: WeakKeyDictionary[nn.Module, str] = WeakKeyDictionary()


def note_loading(weight: nn.Module, converted_from: str | None) -> None:
    if converted_from is None:
        _converted.pop(weight, None)
    else:
        _converted[weight] = converted_from
        _watch_optimisers()


@cache
def _watch_optimisers() -> None:
    register_optimizer_step_pre_hook(_check)


def _check(optimizer: torch.optim.Optimizer, *_: Any) -> None:
    if torch.compiler.is_compiling() or not _converted:
        return
    trained = [p for group in optimizer.param_groups for p in group["params"]]
    known = set(trained)
    for weight, source in list(_converted.items()):
        for parameter in known.intersection(weight.parameters()):
            # L-BFGS keeps the state of all its parameters under the first.
            key = trained[0] if isinstance(optimizer, torch.optim.LBFGS) else parameter
            state = optimizer.state.get(key)
            if state and state.get("step", 1) != 0:  # Adagrad has a state from the start
                raise RuntimeError(
                    f"This weight was saved under map={source!r} and converted to "
                    f"map={weight.map!r}, so the optimiser's earlier state does not fit it. To "
                    f"resume that run, build the layer with map={source!r}. Otherwise start a new "
                    "optimiser."
                )
            del _converted[weight]
