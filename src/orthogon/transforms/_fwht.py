"""The fast Walsh-Hadamard transform."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache, lru_cache, partial
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from orthogon._utils._checks import MAX_FWHT_LENGTH
from orthogon._utils._runtime import PRECISIONS
from orthogon.transforms._arrays import apply_along, as_array

if TYPE_CHECKING:
    from orthogon._orthogon_core import _Program

# The result is divided by the length to this power.
NORM_POWERS = {"backward": 0.0, "ortho": 0.5, "forward": 1.0}
_ORDERS = ("natural", "sequency", "dyadic")


def fwht(
    x: ArrayLike,
    *,
    axis: int = -1,
    norm: Literal["backward", "ortho", "forward"] = "ortho",
    order: Literal["natural", "sequency", "dyadic"] = "natural",
    out: NDArray[Any] | None = None,
) -> NDArray[Any]:
    """Compute the fast Walsh-Hadamard transform along one axis.

    Parameters
    ----------
    x : array-like
        Real or complex values, whose length n along `axis` is a power of two. NaN passes through.
    axis : int, default=-1
        The axis to transform.
    norm : {"ortho", "backward", "forward"}, default="ortho"
        The scaling. "ortho" divides by √n, which makes the transform its own inverse. As in
        `scipy.fft`, "backward" is unscaled and "forward" divides by n.
    order : {"natural", "sequency", "dyadic"}, default="natural"
        The order of the outputs. "natural" is that of `scipy.linalg.hadamard`, "sequency" is by
        number of sign changes (Walsh), and "dyadic" is natural with the index bits reversed
        (Paley).
    out : ndarray or None, default=None
        Receives the result, and must have its shape and dtype. Pass `x` to work in place.

    Returns
    -------
    ndarray
        The transform, with the shape of `x`. Floating and complex dtypes are kept; integers and
        booleans give float64.

    See Also
    --------
    HadamardChain : A random rotation built on this transform, for any length.
    orthogon.nn.fwht : The differentiable transform of a tensor.

    Examples
    --------
    >>> from orthogon import fwht
    >>> fwht([4, 2, 2, 0, 0, 2, -2, 0], norm="backward")
    array([8., 0., 8., 0., 8., 8., 0., 0.])
    """
    array, index = as_array(x, axis)
    n = array.shape[index]
    if n.bit_count() != 1:
        remedy = f"Use HadamardChain({n}) for an exact rotation at this width."
        raise ValueError(
            f"fwht needs a power-of-two length, got {n} along axis {axis}. "
            + (remedy if n else f"An empty batch needs a shape such as {(0, 8)}.")
        )
    return apply_along(_programs(n, norm, order), array, index, out)


@lru_cache(maxsize=32)
def _programs(n: int, norm: str, order: str) -> Callable[[np.dtype[Any]], _Program]:
    if n > MAX_FWHT_LENGTH:
        raise ValueError(f"fwht takes lengths up to {MAX_FWHT_LENGTH:,}, got {n:,}.")
    if norm not in NORM_POWERS:
        raise ValueError(f"norm must be one of {tuple(NORM_POWERS)}, got {norm!r}.")
    if order not in _ORDERS:
        raise ValueError(f"order must be one of {_ORDERS}, got {order!r}.")
    return cache(partial(_program, n, norm, order))


def _program(n: int, norm: str, order: str, dtype: np.dtype[Any]) -> _Program:
    program = PRECISIONS[dtype].Program(n)
    program.add_hadamard(0, n, n ** -NORM_POWERS[norm])
    if order != "natural":
        # Both orders are built by doubling: bit reversal, and bit reversal of the Gray code.
        sources = np.zeros(1, np.uint32)
        while len(sources) < n:
            second_half = sources[::-1] if order == "sequency" else sources
            sources = np.concatenate([2 * sources, 2 * second_half + 1], dtype=np.uint32)
        program.add_permutation(sources)
    return program
