"""The base class of the layers that apply a fixed map."""

from typing import Any

import torch
from torch import Tensor

from orthogon.nn.backends._interfaces import TracingLeaf
from orthogon.nn.backends._keys import hold
from orthogon.nn.backends._maps import Map
from orthogon.storage._file import from_bytes, to_bytes
from orthogon.storage._storable import Storable


class FixedLayer(TracingLeaf):
    """A module around a fixed object. Its state dict has that object's file, as bytes."""

    _map: Any

    def _stored(self) -> Storable:
        raise NotImplementedError

    def _adopt(self, stored: Any) -> None:
        """Check the object, against any present one, and pass its map to `_hold`."""
        raise NotImplementedError

    def _hold(self, target: Map) -> None:
        self._map, self._key = target, hold(target)

    def get_extra_state(self) -> Tensor:
        return torch.frombuffer(bytearray(to_bytes(self._stored())), dtype=torch.uint8)

    def set_extra_state(self, state: Tensor) -> None:
        # Code that casts or averages whole state dicts leaves the bytes as floats.
        self._adopt(
            from_bytes(state.cpu().round().byte().numpy().tobytes(), "The state dict's entry")
        )

    def __getstate__(self) -> dict[str, Any]:
        return {**super().__getstate__(), "_key": None}  # type: ignore[no-untyped-call]

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)  # type: ignore[no-untyped-call]
        self._hold(self._map)
