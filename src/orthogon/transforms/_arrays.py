"""Run a native program along one axis of an array, and handle its dtype and `out`."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index
from numpy.typing import ArrayLike, NDArray

from orthogon._utils._runtime import PRECISIONS, apply_cpu_quota, real_dtypes

if TYPE_CHECKING:
    from orthogon._orthogon_core import _Program

# Up to so many values, a transform is over before threads could exhaust a container's quota.
_FEW_VALUES = 2**14


def as_array(x: ArrayLike, axis: int) -> tuple[NDArray[Any], int]:
    """`x` as an array, and `axis` as a non-negative index."""
    array = np.asarray(x)
    if array.ndim == 0:
        raise ValueError(
            f"Expected an array with at least one axis, got a {type(x).__name__}. "
            "Wrap a number in a list; convert a sparse matrix with .toarray()."
        )
    return array, array.ndim - 1 if axis == -1 else normalize_axis_index(axis, array.ndim)


def apply_along(
    program_for: Callable[[np.dtype[Any]], _Program],
    x: NDArray[Any],
    axis: int,
    out: NDArray[Any] | None,
) -> NDArray[Any]:
    if x.size > _FEW_VALUES:
        apply_cpu_quota()
    dtype = x.dtype
    # A call with `out` cannot be interrupted, since Ctrl-C would leave that array half written.
    interruptible = out is None
    is_plain = axis == x.ndim - 1 and dtype in PRECISIONS and x.flags.aligned
    if is_plain and (out is None or _can_write_directly(x, out)):
        # The common case has a short path, since Python's overhead dominates on one small row.
        result = np.empty(x.shape, dtype) if out is None else out
        if axis == 1:
            program_for(dtype).apply(x, result, interruptible)
        else:
            shape = -1, x.shape[-1]
            program_for(dtype).apply(x.reshape(shape), result.reshape(shape), interruptible)
        return result

    is_complex = dtype.kind == "c"
    working, returned = real_dtypes(x.real.dtype)
    if is_complex:
        returned = dtype.newbyteorder("=")
    if out is None:
        out = np.empty_like(x, returned)
    else:
        _check_out(out, x.shape, returned)
        if np.may_share_memory(x, out) and not _same_elements(x, out):
            x = x.copy()
    program, target = program_for(working), np.asarray(out)
    x, target = x.swapaxes(axis, -1), target.swapaxes(axis, -1)
    if not is_complex:
        _apply_real(program, working, x, target, interruptible)
        return out
    result = target if interruptible else np.empty_like(target)
    for source, part in ((x.real, result.real), (x.imag, result.imag)):
        _apply_real(program, working, source, part, True)
    if result is not target:
        target[...] = result
    return out


def _can_write_directly(x: NDArray[Any], out: object) -> bool:
    return (
        type(out) is np.ndarray
        and out.shape == x.shape
        and out.dtype == x.dtype
        and out.flags.carray  # in C order, aligned and writable
        and (out is x or not np.may_share_memory(x, out))
    )


def _apply_real(
    program: _Program,
    working: np.dtype[Any],
    x: NDArray[Any],
    out: NDArray[Any],
    interruptible: bool,
) -> None:
    """Transform the last axis. The core takes any strides, but at most two dimensions."""
    rows = x.reshape(-1, x.shape[-1])
    if rows.dtype != working or not rows.flags.aligned:
        rows = rows.astype(working)
    if out.dtype == working and out.flags.aligned and (out.ndim <= 2 or out.flags.c_contiguous):
        program.apply(rows, out.reshape(rows.shape), interruptible)
    else:
        result = np.empty(rows.shape, working)
        program.apply(rows, result, True)
        out[...] = result.reshape(out.shape)


def _check_out(out: object, shape: tuple[int, ...], dtype: np.dtype[Any]) -> None:
    if not isinstance(out, np.ndarray):
        raise TypeError(f"out must be a NumPy array, got a {type(out).__name__}.")
    if out.shape != shape or out.dtype != dtype:
        raise ValueError(
            f"out must have shape {shape} and dtype {dtype}, got {out.shape} and {out.dtype}."
        )
    if not out.flags.writeable:
        raise ValueError("out is read-only. Pass a writable array, or leave out unset.")


def _same_elements(x: NDArray[Any], out: NDArray[Any]) -> bool:
    return x is out or (
        x.ctypes.data == out.ctypes.data and x.strides == out.strides and x.dtype == out.dtype
    )
