"""Fixed pairs of coordinates and trainable angles, which the Givens layers share."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from orthogon.nn.backends import _modes, _operators, _plain
from orthogon.nn.backends._buffers import exact, is_readable, read
from orthogon.nn.backends._givens_layered import givens_layers
from orthogon.nn.backends._givens_native import givens_layer
from orthogon.nn.backends._interfaces import HasOrthogonalParameters
from orthogon.nn.backends._tensors import cast, real_dtypes
from orthogon.nn.backends._torch_private import (
    HookedModule,
    buffer_table,
    count_writes,
    outside_func_transforms,
)
from orthogon.transforms._stages import Rotations


class GivensRotations(HasOrthogonalParameters, HookedModule):
    """Base class of the modules that rotate fixed `pairs` of coordinates by trainable `angles`.

    `_scheduled` is a copy of the pairs in NumPy, which outlasts "meta" and `to_empty`. `_order` and
    `_sizes` sort those pairs into the disjoint layers that plain torch and Triton apply.
    """

    pairs: Tensor

    def __init__(self, width: int, pairs: Any, device: Any, dtype: torch.dtype | None) -> None:
        super().__init__()
        self._width = width
        self.angles = nn.Parameter(torch.empty(len(pairs), device=device, dtype=dtype))
        self._schedule(pairs.cpu() if isinstance(pairs, Tensor) else pairs, self.angles.device)
        self.register_buffer("pairs", exact(torch.tensor(self._scheduled, device=device)))

    def _orthogonal_parameters(self) -> Iterable[Tensor]:
        return [self.angles]

    def _schedule(self, pairs: Any, device: torch.device) -> None:
        stage = Rotations(pairs, np.zeros(len(pairs)))
        if not stage.fits(self._width):
            raise ValueError(
                f"pairs must hold coordinates from 0 to {self._width - 1}, got {stage.pairs.max()}."
            )
        order, self._sizes = _plain.schedule(stage.pairs, self._width)
        self._scheduled = stage.pairs.astype(np.int64)
        self._seen = (0, 0)
        with torch.inference_mode(False), outside_func_transforms():
            self._order = torch.tensor(order, device="cpu" if device.type == "meta" else device)

    def _follow_pairs(self) -> None:
        """Schedule the pairs again if they were replaced or written to, as DDP writes to them."""
        pairs = self.pairs
        if not is_readable(pairs):
            return
        # Reading from another device waits for it, so read again only after a write.
        seen = id(pairs), count_writes(pairs)
        if pairs.is_cpu or seen != self._seen:
            values = read(pairs)
            if self._order.device != pairs.device or not np.array_equal(values, self._scheduled):
                self._schedule(values, pairs.device)
            self._seen = seen

    def __setattr__(self, name: str, value: Any) -> None:
        if name == "pairs" and isinstance(value, Tensor) and is_readable(value):
            self._schedule(read(value), value.device)
            value = exact(value)
        super().__setattr__(name, value)

    def _convert_tensors(self, convert: Callable[[], object]) -> None:
        self._follow_pairs()
        before = self.pairs
        super()._convert_tensors(convert)
        if self.pairs is not before:  # after `to_empty`, the new buffer is uninitialised
            self.pairs = torch.tensor(self._scheduled, device=self.pairs.device)

    def _after_saving(self, state: dict[str, Any], prefix: str, keep_vars: bool) -> None:
        self._follow_pairs()
        if not keep_vars and is_readable(self.pairs):
            state[prefix + "pairs"] = self.pairs.as_subclass(Tensor)

    def _after_loading(self) -> None:
        self._follow_pairs()

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)  # type: ignore[no-untyped-call]
        buffer_table(self)["pairs"] = exact(self.pairs)
        self._seen = (0, 0)
        if buffer_table(self).pop("_order", None) is not None:  # a pickle of format 1
            self._schedule(read(self.pairs), self.pairs.device)

    def _rotate(self, x: Tensor, scale: Tensor, bias: Tensor | None) -> Tensor:
        """Pad, rotate, crop to the length of `scale`, scale and shift."""
        angles: Tensor = self.angles
        working, returned = real_dtypes(x, angles)
        angles = cast(angles, working)
        scale = cast(scale, working)
        bias = torch.zeros_like(scale) if bias is None else cast(bias, working)
        if _operators.is_native(x) and not _modes.needs_plain_torch():
            pairs = buffer_table(self)["pairs"]
            return cast(givens_layer(cast(x, working), pairs, angles, scale, bias), returned)
        self._follow_pairs()
        order = self._order.to(angles.device)
        pairs = self.pairs[order]
        angles = angles.index_select(0, order)
        return givens_layers(cast(x, returned), pairs, angles, scale, bias, self._sizes)
