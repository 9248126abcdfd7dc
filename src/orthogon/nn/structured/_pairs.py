"""Choose the pairs of coordinates that a `GivensLinear` rotates.

In a layer that narrows, a binary tree folds the inputs into a few core coordinates, a butterfly
mixes those, and another tree unfolds them to the outputs. Every input then reaches every output,
and every angle lies on a path between them. The core is the widest that the number of rotations
allows. Spare rotations form further butterfly layers on the wide side. A layer that widens uses the
same pairs in reverse.

Stored layers hold their own pairs, so this choice may change between releases.
"""

from itertools import cycle

import numpy as np
from numpy.typing import NDArray

Pairs = NDArray[np.int64]


def choose_pairs(n_inputs: int, n_outputs: int, count: int) -> Pairs:
    wide, narrow = max(n_inputs, n_outputs), min(n_inputs, n_outputs)
    if count < n_inputs - n_outputs:
        raise ValueError(
            f"n_rotations={count} leaves some of the {n_inputs} inputs with no path to the "
            f"{n_outputs} outputs. Use at least {n_inputs - n_outputs}."
        )
    if wide == 1 and count:
        raise ValueError(f"One coordinate has no pair to rotate. Use n_rotations=0, not {count}.")
    pairs = _narrowing(wide, narrow, count)
    return np.ascontiguousarray(pairs if n_inputs >= n_outputs else pairs[::-1])


def _narrowing(wide: int, narrow: int, count: int) -> Pairs:
    for levels in reversed(range(narrow.bit_length())):
        core = 1 << levels
        if (spare := count - (wide - core) - levels * core // 2 - (narrow - core)) >= 0:
            mixing = _butterflies(core, levels * core // 2)
            parts = _butterflies(wide, spare), _fold(wide, core), mixing, _fold(narrow, core)[::-1]
            return np.concatenate(parts)
    # Too few to connect everything: fold straight onto the outputs, and mix those with the rest.
    folding = _fold(wide, narrow)
    if count < len(folding):
        return folding[len(folding) - count :]
    return np.concatenate([folding, _butterflies(narrow, count - len(folding))])


def _fold(wide: int, narrow: int) -> Pairs:
    """Return pairs that rotate each coordinate from `narrow` up into a lower one, highest first."""
    high = np.arange(wide - 1, narrow - 1, -1)
    return np.column_stack([high - (narrow << (np.frexp(high // narrow)[1] - 1)), high])


def _butterflies(width: int, count: int) -> Pairs:
    """Return the last `count` pairs of repeated butterflies, each from its widest stride to 1."""
    layers, places = [], np.arange(width)
    strides = cycle([1 << level for level in range((width - 1).bit_length())])
    while count > 0:
        stride = next(strides)
        low = places[(places & stride == 0) & (places + stride < width)][:count]
        layers.append(np.column_stack([low, low + stride]))
        count -= len(low)
    return np.concatenate([np.empty((0, 2), np.int64), *layers[::-1]])
