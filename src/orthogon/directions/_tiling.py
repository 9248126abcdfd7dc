"""How directions are split into orthogonal blocks.

Nearly all of the gain over independent sampling comes from complete blocks, whose rows sum
(w·x)² exactly. So if there are enough directions to fill one block, none is left incomplete.
Instead the blocks are made wider than the data, and the data is padded with zeros.
"""

from typing import NamedTuple

# Below this width, a network of signs and butterflies takes too few values to look Gaussian.
NARROWEST_NETWORK = 64


class Run(NamedTuple):
    """Consecutive blocks of one shape: the first `rows` rows of a `width`-wide rotation."""

    n_blocks: int
    rows: int
    width: int


def tile_evenly(n_directions: int, narrowest: int) -> list[Run]:
    """As many complete blocks as fit, their widths differing by at most one."""
    if n_directions < narrowest:
        return [Run(1, n_directions, narrowest)]
    n_blocks = n_directions // narrowest
    width, n_wider = divmod(n_directions, n_blocks)
    runs = [Run(n_blocks - n_wider, width, width), Run(n_wider, width + 1, width + 1)]
    return [run for run in runs if run.n_blocks]


def tile_by_powers_of_two(n_directions: int, narrowest: int) -> list[Run]:
    """Complete blocks of a power-of-two width, which is fastest, and one of whatever is left."""
    if n_directions < narrowest:
        return [Run(1, n_directions, narrowest)]
    width = 1 << (narrowest - 1).bit_length()
    n_blocks, rest = divmod(n_directions, width)
    if 0 < rest < narrowest:
        n_blocks, rest = n_blocks - 1, rest + width
    runs = [Run(n_blocks, width, width), Run(1, rest, rest)]
    return [run for run in runs if run.n_blocks and run.rows]


def tile_exactly(n_directions: int, width: int) -> list[Run]:
    """Blocks of one width, the last perhaps incomplete. Padding would shorten unit vectors."""
    n_blocks, rest = divmod(n_directions, width)
    runs = [Run(n_blocks, width, width), Run(1, rest, width)]
    return [run for run in runs if run.n_blocks and run.rows]
