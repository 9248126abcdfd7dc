"""The base class of the layers that apply a fixed map."""

from typing import Any

import torch
from torch import Tensor

from orthogon.nn.backends._interfaces import TracingLeaf
from orthogon.nn.backends._keys import key_for_map
from orthogon.nn.backends._maps import Map
from orthogon.storage._file import from_bytes, to_bytes
from orthogon.storage._storable import Storable


class FixedLayer(TracingLeaf):
    """Base class of the layers that apply a fixed source: a transform or a fitted sampler.

    The state dict holds the source, as the bytes that `orthogon.save` would write.
    """

    _map: Any

    def _storable_source(self) -> Storable:
        """Return the source, in a form that can be saved."""
        raise NotImplementedError

    def _set_source(self, stored: Any) -> None:
        """Check that the source fits this layer, and pass its map to `_set_map`."""
        raise NotImplementedError

    def _set_map(self, target: Map) -> None:
        self._map, self._key = target, key_for_map(target)

    def get_extra_state(self) -> Tensor:
        """Serialise the transform or sampler. `state_dict` calls this.

        Returns
        -------
        Tensor of shape (n_bytes,)
            The bytes that `orthogon.save` would write, as uint8.
        """
        return torch.frombuffer(bytearray(to_bytes(self._storable_source())), dtype=torch.uint8)

    def set_extra_state(self, state: Tensor) -> None:
        """Replace the transform or sampler by a serialised one. `load_state_dict` calls this.

        Parameters
        ----------
        state : Tensor of shape (n_bytes,)
            The result of `get_extra_state`, from a layer with the same input and output widths.
        """
        # Code that casts or averages whole state dicts leaves the bytes as floats.
        self._set_source(
            from_bytes(state.cpu().round().byte().numpy().tobytes(), "The state dict's entry")
        )

    def __getstate__(self) -> dict[str, Any]:
        return {**super().__getstate__(), "_key": None}  # type: ignore[no-untyped-call]

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)  # type: ignore[no-untyped-call]
        self._set_map(self._map)
