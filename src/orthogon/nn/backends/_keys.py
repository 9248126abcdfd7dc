"""Keys that identify a map by values that an operator can take: a string and a tensor.

If the string is empty, the tensor holds the `id` of a live map, which serves only this process. If
it is `PACKED`, the tensor is a layer's buffer, as `_packing` writes it. Otherwise the string is a
recipe for the map, and the tensor holds the seed, so that compiled code is not specialised to it.
"""

from functools import lru_cache
from typing import Any, NamedTuple
from weakref import WeakValueDictionary

import torch
from torch import Tensor

from orthogon._utils._random import Seed, make_stream
from orthogon.directions._fourier import draw_fourier_map
from orthogon.directions._methods import (
    Method,
    draw_slices,
    draw_unit_directions,
    resolve_unit_method,
)
from orthogon.features._sampler import feature_map_of
from orthogon.nn.backends import _modes
from orthogon.nn.backends._maps import DirectionsMap, HadamardMap, Map, SamplerMap, TransformMap
from orthogon.nn.backends._packing import digest_of, unpack
from orthogon.transforms._base import Transform
from orthogon.transforms._fwht import NORM_POWERS

PACKED = "packed"

# Maps by their `id`, and by the digest of their packed form.
_LIVE_MAPS: WeakValueDictionary[int | bytes, Map] = WeakValueDictionary()

_HADAMARD_MAPS = {f"hadamard {norm}": HadamardMap(norm) for norm in NORM_POWERS}
with torch.inference_mode(False):
    _NO_SEED = torch.tensor(0, device="cpu")


class Key(NamedTuple):
    recipe: str
    number: Tensor


def key_for_map(target: Map) -> Key:
    """Return a key that keeps the map alive, so that a backward pass can outlive the module."""
    _LIVE_MAPS[id(target)] = target
    with torch.inference_mode(False):
        number = torch.tensor(id(target), device="cpu")
    number._held = target  # type: ignore[attr-defined]
    return Key("", number)


def remember(digest: bytes, target: Map) -> None:
    """Let a packed key find a layer's own map, so that it need not be unpacked."""
    _LIVE_MAPS[digest] = target


def key_for_hadamard(norm: str) -> Key:
    return Key(f"hadamard {norm}", _NO_SEED)


def key_for_draw(kind: str, d: int, count: int, method: Method, random_state: Seed) -> Key:
    """Return the key of a random map on rows of `d` columns.

    `kind` is "slices:p" for the `count` directions of a sliced distance of order p, or "fourier"
    for `count` Fourier features at a frequency of 1.
    """
    named = isinstance(method, str) and (random_state is None or isinstance(random_state, int))
    if not named and _modes.is_exporting():
        raise ValueError(
            f"An exported program cannot hold method={method!r} with random_state="
            f"{random_state!r}. Give the method's name, and an integer or None."
        )
    if random_state is None:
        seed = torch.randint(2**62, (), device="cpu")
    elif isinstance(random_state, int) and 0 <= random_state < 2**63:
        seed = torch.tensor(random_state, device="cpu")
    else:
        return key_for_map(_draw(kind, d, count, method, random_state))
    if not isinstance(method, str):
        return key_for_map(_draw(kind, d, count, method, int(seed)))
    return Key(f"{kind} {count} {method}", seed)


def resolve_key(key: Key, d: int) -> Any:
    """Return the map that the key identifies, for rows of `d` columns."""
    if not key.recipe:
        return _LIVE_MAPS[int(key.number)]
    if key.recipe == PACKED:
        return _unpacked(key.number)
    return _HADAMARD_MAPS.get(key.recipe) or _draw_from_recipe(key.recipe, d, int(key.number))


def _unpacked(packed: Tensor) -> Map:
    if (target := _LIVE_MAPS.get(digest := digest_of(packed))) is None:
        source: Any = unpack(packed)
        is_transform = isinstance(source, Transform)
        target = TransformMap(source) if is_transform else SamplerMap(feature_map_of(source))
        remember(digest, target)
        packed._held = target  # type: ignore[attr-defined]
    return target


@lru_cache(maxsize=4)  # so that the backward pass need not draw the map again
def _draw_from_recipe(recipe: str, d: int, seed: int) -> Map:
    kind, count, method = recipe.split(" ", 2)
    return _draw(kind, d, int(count), method, seed)


def _draw(kind: str, d: int, count: int, method: Method, seed: Seed) -> Map:
    if kind.startswith("slices:"):
        p = float(kind.removeprefix("slices:"))
        return DirectionsMap(draw_slices(method, make_stream(seed), d, count, p))
    if kind == "unit":  # which exported programs may name
        resolved = resolve_unit_method(method, d)
        return DirectionsMap(draw_unit_directions(resolved, make_stream(seed), d, count))
    return SamplerMap(draw_fourier_map(method, make_stream(seed), d, count, 1.0))
