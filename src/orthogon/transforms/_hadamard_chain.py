"""Random signs and Hadamard transforms in turn."""

from collections.abc import Iterator

from orthogon._utils._random import Seed, Stream, draw_signs
from orthogon.transforms._base import Transform
from orthogon.transforms._rounds import draw_rounds
from orthogon.transforms._stages import Hadamard, Signs, Stage


class HadamardChain(Transform):
    """H·D₃·H·D₂·H·D₁, for the Hadamard matrix H and random signs D: the fastest rotation here.

    It is exactly dim × dim and orthogonal for every `dim`, with no padding or cropping. On a few
    coordinates it takes only a few distinct values; use `Haar` there for a uniform draw.
    """

    _tag = "HadamardChain"

    def __init__(self, dim: int, *, n_rounds: int = 3, random_state: Seed = None) -> None:
        super().__init__(dim, draw_rounds(_network, dim, n_rounds, random_state))


def _network(stream: Stream, size: int, offset: int) -> Iterator[Stage]:
    yield Signs(draw_signs(stream, size), offset)
    yield Hadamard(size, offset)
