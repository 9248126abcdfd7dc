"""The base class of the layers that apply a fixed map."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from orthogon.nn.backends._buffers import is_readable
from orthogon.nn.backends._interfaces import TracingLeaf
from orthogon.nn.backends._keys import PACKED, Key, key_for_map, remember
from orthogon.nn.backends._maps import Map
from orthogon.nn.backends._packing import digest_of, pack, unpack
from orthogon.nn.backends._torch_private import (
    HookedModule,
    buffer_table,
    replace_pickled_buffer,
    set_unsaved_buffer,
)
from orthogon.storage._file import from_bytes, to_bytes
from orthogon.storage._storable import Storable


class FixedLayer(TracingLeaf, HookedModule):
    """Base class of the layers that apply a fixed source: a transform or a fitted sampler.

    The state dict holds the source, as the bytes that `orthogon.save` would write. The buffer
    `_packed` holds them too, and the layer follows it when DDP copies another process's into it. A
    buffer that replaces it may be uninitialised, as after `to_empty`, so that only sets the device.
    """

    _map: Any
    _packed: Tensor

    def __init__(self, source: Any) -> None:
        super().__init__()
        self._set_source(source)
        self._pack(torch.get_default_device())

    def _storable_source(self) -> Storable:
        """Return the source, in a form that can be saved."""
        raise NotImplementedError

    def _set_source(self, stored: Any) -> None:
        """Check that the source fits this layer, and pass its map to `_set_map`."""
        raise NotImplementedError

    def _set_map(self, target: Map) -> None:
        self._map = target
        self._key = key_for_map(target)

    def _pack(self, device: torch.device) -> None:
        # No state dict fills this buffer, so it must never be left on "meta".
        device = torch.device("cpu") if device.type == "meta" else device
        packed, self._digest = pack(self._storable_source(), device)
        set_unsaved_buffer(self, "_packed", packed)
        remember(self._digest, self._map)

    def _follow_buffer(self) -> Key:
        """Take up the source in the buffer, if that has changed, and return the key of its map."""
        packed = buffer_table(self)["_packed"]
        if not is_readable(packed):
            return Key(PACKED, packed)
        if (digest := digest_of(packed)) != self._digest:
            self._set_source(unpack(packed))
            self._digest = digest
        return self._key

    def reset_parameters(self) -> None:
        """Keep the transform or sampler, which is not trained. FSDP calls this on a new model."""
        if digest_of(self._packed) != self._digest:
            try:
                self._follow_buffer()
            except ValueError:
                self._pack(self._packed.device)

    def get_extra_state(self) -> Tensor:
        """Serialise the transform or sampler. `state_dict` calls this.

        Returns
        -------
        Tensor of shape (n_bytes,)
            The bytes that `orthogon.save` would write, as uint8.
        """
        self._follow_buffer()
        return torch.frombuffer(bytearray(to_bytes(self._storable_source())), dtype=torch.uint8)

    def set_extra_state(self, state: Tensor) -> None:
        """Replace the transform or sampler by a serialised one. `load_state_dict` calls this.

        Parameters
        ----------
        state : Tensor of shape (n_bytes,)
            The result of `get_extra_state`, from a layer with the same input and output widths.
        """
        # Code that casts or averages whole state dicts leaves the bytes as floats.
        data = state.cpu().round().byte().numpy().tobytes()
        self._set_source(from_bytes(data, "The state dict's entry"))
        self._pack(self._packed.device)

    def _convert_tensors(self, convert: Callable[[], object]) -> None:
        self._follow_buffer()
        before = self._packed
        super()._convert_tensors(convert)
        if self._packed is not before:
            self._pack(self._packed.device)

    def __setattr__(self, name: str, value: Any) -> None:
        if name == "_packed":
            self._follow_buffer()
            self._pack(value.device)
        else:
            super().__setattr__(name, value)

    def __getstate__(self) -> dict[str, Any]:
        self._follow_buffer()
        state = {**super().__getstate__(), "_key": None}  # type: ignore[no-untyped-call]
        replace_pickled_buffer(state, "_packed", self._packed.new_empty(0))  # only for its device
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)  # type: ignore[no-untyped-call]
        self._set_map(self._map)
        packed = getattr(self, "_packed", None)  # which a pickle of format 1 lacks
        self._pack(torch.device("cpu") if packed is None else packed.device)
