"""Rounds of a power-of-two network, made exactly orthogonal at every width."""

from collections.abc import Callable, Iterator

import numpy as np

from orthogon._utils._checks import MAX_DIM, MAX_ROUNDS, check_count
from orthogon._utils._random import Seed, Stream, make_stream
from orthogon.transforms._stages import Layer, Permutation, Stage

# Draws stages that mix `size` coordinates, a power of two, starting at `offset`.
Network = Callable[[Stream, int, int], Iterator[Stage]]


def draw_rounds(
    network: Network, dim: int, n_rounds: int, random_state: Seed, *, permute: bool = False
) -> Iterator[Stage]:
    """Draw the stages of `n_rounds` rounds. At a power-of-two `dim`, a round is one network.

    At any other width it is two networks, on the first and on the last 2^⌊log₂ dim⌋ coordinates.
    Just under a power of two they barely overlap, so the round ends by rotating the two halves of
    the row against each other by π/4. The rotator of the RaBitQ library is built on the same idea.
    """
    dim = check_count("dim", dim, MAX_DIM)
    n_rounds = check_count("n_rounds", n_rounds, MAX_ROUNDS)
    stream = make_stream(random_state)
    size = 1 << (dim.bit_length() - 1)
    for index in range(n_rounds):
        if permute and index > 0:
            yield Permutation(stream.permutation(dim))
        yield from network(stream, size, 0)
        if size < dim:
            yield from network(stream, size, dim - size)
            yield Layer(dim // 2, [np.pi / 4])
