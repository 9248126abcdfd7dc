"""The constructions that `method` names. What each draws from a seed must never change."""

from collections.abc import Callable
from functools import partial
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from orthogon._utils._checks import check_matrix_size
from orthogon._utils._random import Stream, draw_frames, orthonormalize
from orthogon.directions._directions import (
    Directions,
    MatrixDirections,
    StackedDirections,
    row_chunks,
)
from orthogon.directions._kerdock import draw_kerdock
from orthogon.directions._radii import FIXED, GAUSSIAN, Radii
from orthogon.directions._tiling import (
    NARROWEST_NETWORK,
    Run,
    tile_by_powers_of_two,
    tile_evenly,
    tile_exactly,
)
from orthogon.transforms._base import Transform
from orthogon.transforms._butterfly import Butterfly
from orthogon.transforms._hadamard_chain import HadamardChain
from orthogon.transforms._kac import Kac
from orthogon.transforms._multi_rademacher import MultiRademacher

Factory: TypeAlias = Callable[..., Transform]
Method: TypeAlias = str | Factory

# Up to this many columns, exact Haar blocks are more accurate than padded chains, and as fast.
_WIDEST_AUTO_HAAR = 32


def resolve_method(method: object, n_features: int, n_directions: int) -> Method:
    """Check `method`, and replace "auto" by what it chooses."""
    if callable(method):
        return method
    if not isinstance(method, str) or method not in ("auto", *CONSTRUCTIONS):
        raise ValueError(
            f"method must be one of {('auto', *CONSTRUCTIONS)}, or a callable "
            f"(dim, random_state=) that returns a Transform; got {method!r}."
        )
    if method != "auto":
        return method
    # Even the narrowest chain would be an incomplete block here, which loses most of the gain.
    too_few_for_a_chain = max(n_features, n_directions) < NARROWEST_NETWORK
    return "haar" if n_features <= _WIDEST_AUTO_HAAR or too_few_for_a_chain else "hadamard"


def draw_directions(
    method: Method, stream: Stream, d: int, m: int, radii: Radii = GAUSSIAN
) -> Directions:
    """Draw m directions in d dimensions. `method` comes from `resolve_method`."""
    construct = CONSTRUCTIONS[method] if isinstance(method, str) else partial(_stacked, method)
    return construct(stream, d, m, radii)


def resolve_unit_method(method: object, n_features: int) -> Method:
    """As `resolve_method`, but "haar" replaces a transform that would need padding."""
    resolved = resolve_method(method, n_features, 1)
    return "haar" if n_features < narrowest_block(resolved) else resolved


def draw_unit_directions(method: Method, stream: Stream, d: int, m: int) -> Directions:
    """Draw m unit vectors in blocks exactly d wide. `method` comes from `resolve_unit_method`."""
    runs = tile_exactly(m, d)
    if not isinstance(method, str) or method in _TRANSFORMS:
        factory = _TRANSFORMS[method] if isinstance(method, str) else method
        return StackedDirections(d, *_draw_blocks(factory, stream, runs), np.ones(m))
    if method == "haar":
        return MatrixDirections(_haar_rows(stream, d, runs), np.ones(m))
    rows = draw_directions(method, stream, d, m, FIXED).matrix()
    return MatrixDirections(rows / np.linalg.norm(rows, axis=1, keepdims=True), np.ones(m))


def draw_slices(method: object, stream: Stream, d: int, m: int, p: float) -> Directions:
    """Directions over which the mean of anything of degree p estimates its mean on the sphere.

    They are unit vectors, except that "auto" leaves no block incomplete. It takes complete blocks
    that are wider than the data, and weighs each row by its squared length within the data's own
    space. That is unbiased, since a row's length and direction are independent, and it keeps the
    mean of any quadratic exact.
    """
    resolved = resolve_unit_method(method, d)
    if method != "auto" or m < d or m % d == 0:
        return draw_unit_directions(resolved, stream, d, m)
    runs = tile_evenly(m, d)
    make: Callable[[NDArray[np.float64]], Directions]
    if resolved == "haar":
        make = partial(MatrixDirections, _haar_rows(stream, d, runs))
    else:
        make = partial(StackedDirections, d, *_draw_blocks(HadamardChain, stream, runs))
    widths = np.concatenate([np.full(run.n_blocks * run.rows, run.width) for run in runs])
    powers = widths / d
    if p != 2:
        rows = make(np.ones(m))
        axes = (np.eye(len(range(d)[own]), d, own.start) for own in row_chunks(d, m))
        squares = sum((rows.project(own).values ** 2).sum(axis=0) for own in axes)
        return make(np.asarray((powers * squares) ** (1 / p) / np.sqrt(squares)))
    return make(np.sqrt(powers))


def narrowest_block(method: Method) -> int:
    """The width to which a method pads data of fewer columns."""
    if isinstance(method, str) and method not in _TRANSFORMS:
        return 1
    factory = _TRANSFORMS[method] if isinstance(method, str) else method
    kind = factory.func if isinstance(factory, partial) else factory
    # The only rotation of a line is the identity, so no transform is narrower than 2.
    return 2 if getattr(kind, "_mixes_when_narrow", False) else NARROWEST_NETWORK


def _stacked(factory: Factory, stream: Stream, d: int, m: int, radii: Radii) -> Directions:
    narrowest = narrowest_block(factory)
    tile = tile_by_powers_of_two if narrowest == NARROWEST_NETWORK else tile_evenly
    runs = tile(m, max(d, narrowest))
    return StackedDirections(
        d, *_draw_blocks(factory, stream, runs), radii.for_blocks(stream, runs)
    )


def _draw_blocks(
    factory: Factory, stream: Stream, runs: list[Run]
) -> tuple[list[Transform], list[int]]:
    """A transform for each block, and the number of its rows that are used."""
    transforms, counts = [], []
    for run in runs:
        for seed in stream.randint(2**32, size=run.n_blocks, dtype=np.uint32).tolist():
            transform = factory(run.width, random_state=seed)
            if not isinstance(transform, Transform) or transform.dim != run.width:
                raise ValueError(
                    f"method must return a Transform of the dim that it is given, {run.width}; "
                    f"got {transform!r}."
                )
            transforms.append(transform)
            counts.append(run.rows)
    return transforms, counts


def _haar(stream: Stream, d: int, m: int, radii: Radii) -> Directions:
    runs = tile_evenly(m, d)
    return MatrixDirections(_haar_rows(stream, d, runs), radii.for_blocks(stream, runs))


def _haar_rows(stream: Stream, d: int, runs: list[Run]) -> NDArray[np.float64]:
    _check_dense(d, sum(run.n_blocks * run.rows for run in runs))
    # Only the columns that meet the data are drawn; the rest would multiply padding.
    blocks = [draw_frames(stream, run.n_blocks, run.rows, d).reshape(-1, d) for run in runs]
    return np.concatenate(blocks)


def _simplex(stream: Stream, d: int, m: int, radii: Radii) -> Directions:
    """Blocks that point at the vertices of a regular simplex (Reid et al., 2023)."""
    _check_dense(d, m)
    if m <= d:
        # The first m of d vertices, whose Gram matrix is (1 + c)·I − c·11ᵀ with c = 1 / (d − 1).
        # Its square root acts on orthonormal rows by shrinking their mean.
        n, runs = max(d, 2), [Run(1, m, d)]
        rows = draw_frames(stream, 1, m, d)[0]
        rows -= (1 - np.sqrt(1 - m / n)) * rows.mean(axis=0)
        return MatrixDirections(rows * np.sqrt(n / (n - 1)), radii.for_blocks(stream, runs))
    # A simplex of n vertices spans n − 1 dimensions, so a complete block needs n > d. Its
    # columns are orthonormal, and orthogonal to the all-ones vector.
    runs = [run._replace(width=run.rows - 1) for run in tile_evenly(m, d + 1)]
    blocks = []
    for run in runs:
        gaussian = stream.standard_normal((run.n_blocks, run.rows, d))
        frames = orthonormalize(gaussian - gaussian.mean(axis=1, keepdims=True))
        blocks.append(frames.reshape(-1, d) * np.sqrt(run.rows / run.width))
    return MatrixDirections(np.concatenate(blocks), radii.for_blocks(stream, runs))


def _iid(stream: Stream, d: int, m: int, radii: Radii) -> Directions:
    _check_dense(d, m)
    rows = stream.standard_normal((m, d))
    return MatrixDirections(rows, radii.for_gaussian_rows(stream, rows))


def _check_dense(d: int, m: int) -> None:
    check_matrix_size(m, d, 'Use method="hadamard", which needs no matrix.')


_TRANSFORMS: dict[str, Factory] = {
    "hadamard": HadamardChain,
    "kac": Kac,
    "multi_rademacher": MultiRademacher,
    "butterfly": Butterfly,
}

CONSTRUCTIONS: dict[str, Callable[[Stream, int, int, Radii], Directions]] = {
    **{name: partial(_stacked, kind) for name, kind in _TRANSFORMS.items()},
    "haar": _haar,
    "simplex": _simplex,
    "kerdock": draw_kerdock,
    "iid": _iid,
}
