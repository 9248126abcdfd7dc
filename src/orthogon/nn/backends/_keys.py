"""Keys that identify a map by values that an operator can take: a string and an integer.

If the string is empty, the integer is the `id` of a live map. Otherwise the string is a recipe for
drawing the map, and the integer is the seed. The integer is in a tensor so that compiled code is
not specialised to its value.
"""

from functools import lru_cache
from typing import Any, NamedTuple
from weakref import WeakValueDictionary

import torch
from torch import Tensor

from orthogon._utils._random import Seed, make_stream
from orthogon.ensembles._fourier import draw_fourier_map
from orthogon.ensembles._methods import Method, draw_unit_directions, resolve_unit_method
from orthogon.nn.backends._maps import DirectionsMap, Map, SamplerMap

_LIVE_MAPS: WeakValueDictionary[int, Map] = WeakValueDictionary()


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


def key_for_draw(kind: str, d: int, count: int, method: Method, random_state: Seed) -> Key:
    """Return the key of a random map on rows of `d` columns.

    `kind` is "unit" for `count` unit directions, or "fourier" for `count` Fourier features at a
    frequency of 1.
    """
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
    return (
        _draw_from_recipe(key.recipe, d, int(key.number))
        if key.recipe
        else _LIVE_MAPS[int(key.number)]
    )


@lru_cache(maxsize=4)  # so that the backward pass need not draw the map again
def _draw_from_recipe(recipe: str, d: int, seed: int) -> Map:
    kind, count, method = recipe.split(" ", 2)
    return _draw(kind, d, int(count), method, seed)


def _draw(kind: str, d: int, count: int, method: Method, seed: Seed) -> Map:
    if kind == "unit":
        resolved = resolve_unit_method(method, d)
        return DirectionsMap(draw_unit_directions(resolved, make_stream(seed), d, count))
    return SamplerMap(draw_fourier_map(method, make_stream(seed), d, count, 1.0))
