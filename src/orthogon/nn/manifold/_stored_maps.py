"""Tell which map a weight's tensors in a state dict belong to."""

from typing import Any

import torch
from torch import Tensor

from orthogon.nn.backends._torch_private import HookedModule
from orthogon.nn.manifold import _reflections

# The maps whose tensors look alike. A state dict names one by its place here, in `map_code`.
_RETRACTIONS = ("exp", "cayley")


class NamesItsMap(HookedModule):
    """A weight with the parameter `generator`, whose state dict says which map reads it."""

    map: str
    generator: Tensor

    def _register_code(self) -> None:
        self.register_buffer("map_code", self._code(self.generator))

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)  # type: ignore[no-untyped-call]
        self._register_code()  # which format 1 lacks

    def _code(self, like: Tensor) -> Tensor:
        return like.new_full((1,), _RETRACTIONS.index(self.map), dtype=torch.uint8)

    def _put_code(self, state: dict[str, Any], prefix: str) -> None:
        state[prefix + "map_code"] = self._code(state.get(prefix + "generator", self.generator))

    def _after_saving(self, state: dict[str, Any], prefix: str, keep_vars: bool) -> None:
        if not keep_vars:  # `to_empty` leaves the buffer undefined
            self._put_code(state, prefix)


def take_map(state: dict[str, Any], prefix: str, own: str) -> str:
    """Take the map's name out of `state`. Format 1 has none, and its default was "exp"."""
    code = state.pop(prefix + "map_code", None)
    if prefix + "offset" in state:
        return "householder"
    if code is None or code.is_meta:
        return "exp" if prefix + "generator" in state and own not in _RETRACTIONS else own
    for place, name in enumerate(_RETRACTIONS):
        if abs(code.item() - place) < 0.01:  # an average of checkpoints is rounded
            return name
    raise ValueError(
        f"{prefix}map_code is {code.item():g}, which names no map. Average only checkpoints of "
        "one map."
    )


def is_of_another_map(base: Tensor, map: str) -> bool:
    """A square `base` has one shape under every map, but the vectors of reflections are longer."""
    if base.is_meta or base.ndim < 2 or base.shape[-1] != base.shape[-2]:
        return False
    others_length = _reflections.LENGTH if map in _RETRACTIONS else 1
    lengths = torch.linalg.vector_norm(base, dim=-1)
    return bool(((lengths / others_length - 1).abs() < 0.05).all())


def check_unmixed(state: dict[str, Any], prefix: str, map: str) -> None:
    """Refuse a layer's own state dict that was updated with entries of another map's."""
    has_both = prefix + "offset" in state and prefix + "generator" in state
    if has_both or is_of_another_map(state[prefix + "base"], map):
        raise ValueError(
            f"{prefix}* mixes the tensors of two maps. Pass the checkpoint's own entries for this "
            "layer, all of them, or build the layer with the checkpoint's map."
        )
