"""Naming a map by what an operator can take: a string, and an integer in a tensor.

The integer is a tensor so that compiled code is not specialised to it. With an empty string it is
the address of a map that is held somewhere. Otherwise the string is a recipe, and it is the seed.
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

_HELD: WeakValueDictionary[int, Map] = WeakValueDictionary()


class Key(NamedTuple):
    recipe: str
    number: Tensor


def hold(target: Map) -> Key:
    """The key keeps its map alive, so a backward pass can outlive the module."""
    _HELD[id(target)] = target
    with torch.inference_mode(False):
        number = torch.tensor(id(target), device="cpu")
    number._held = target  # type: ignore[attr-defined]
    return Key("", number)


def drawn(kind: str, d: int, count: int, method: Method, random_state: Seed) -> Key:
    """For `count` "unit" directions, or "fourier" features at a frequency of 1, in d dimensions."""
    if random_state is None:
        seed = torch.randint(2**62, (), device="cpu")
    elif isinstance(random_state, int) and 0 <= random_state < 2**63:
        seed = torch.tensor(random_state, device="cpu")
    else:
        return hold(_draw(kind, d, count, method, random_state))
    if not isinstance(method, str):
        return hold(_draw(kind, d, count, method, int(seed)))
    return Key(f"{kind} {count} {method}", seed)


def find(key: Key, d: int) -> Any:
    """The map, which takes rows of d columns."""
    return _follow(key.recipe, d, int(key.number)) if key.recipe else _HELD[int(key.number)]


@lru_cache(maxsize=4)  # which spares the backward pass a second draw
def _follow(recipe: str, d: int, seed: int) -> Map:
    kind, count, method = recipe.split(" ", 2)
    return _draw(kind, d, int(count), method, seed)


def _draw(kind: str, d: int, count: int, method: Method, seed: Seed) -> Map:
    if kind == "unit":
        resolved = resolve_unit_method(method, d)
        return DirectionsMap(draw_unit_directions(resolved, make_stream(seed), d, count))
    return SamplerMap(draw_fourier_map(method, make_stream(seed), d, count, 1.0))
