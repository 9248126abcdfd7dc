"""Exact pointwise kernels, and how much orthogonal directions gain in estimating them."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.metrics.pairwise import check_pairwise_arrays
from sklearn.utils.extmath import row_norms, safe_sparse_dot

from orthogon._utils._checks import MAX_DIRECTIONS, check_count, check_matrix_size, check_reals
from orthogon._utils._runtime import real_dtypes
from orthogon.directions._activations import Activation, activate, check_activation
from orthogon.directions._tiling import tile_evenly
from orthogon.features._quadrature import Floats, expectation


def _relu(a: Floats, b: Floats, cos: Floats) -> Any:
    return a * b * (np.sqrt(1 - cos**2) + (np.pi - np.arccos(cos)) * cos) / (2 * np.pi)


def _cos(a: Floats, b: Floats, cos: Floats) -> Any:
    # exp(−(a² + b²)/2)·cosh(x·y), in a form that cannot overflow.
    return sum(np.exp(-((a - b) ** 2) / 2 - a * b * (1 + sign * cos)) for sign in (1, -1)) / 2


def _erf(a: Floats, b: Floats, cos: Floats) -> Any:
    return 2 / np.pi * np.arcsin(a / np.hypot(a, 0.5**0.5) * b / np.hypot(b, 0.5**0.5) * cos)


# Each kernel as a function of the two norms and the cosine between the rows.
# ReLU and step are from Cho and Saul (2009), and erf is from Williams (1997).
_CLOSED_FORMS: dict[str, Callable[[Floats, Floats, Floats], Any]] = {
    "linear": lambda a, b, cos: a * b * cos,
    "sign": lambda a, b, cos: 1 - 2 * np.arccos(cos) / np.pi,
    "step": lambda a, b, cos: (np.pi - np.arccos(cos)) / (2 * np.pi),
    "relu": _relu,
    "cos": _cos,
    "erf": _erf,
}


def pointwise_kernel(X: Any, Y: Any = None, *, activation: Activation = "relu") -> NDArray[Any]:
    """Compute the kernel K(x, y) = E f(w·x)·f(w·y), where w ~ N(0, I), between rows.

    This is the kernel that `PointwiseSampler` estimates. "tanh" and callables have no closed form.
    They are integrated numerically to about six digits, which takes some thousands of evaluations
    for each pair of rows.

    Parameters
    ----------
    X : {array-like, sparse matrix} of shape (n_samples_X, n_features)
        Finite rows.
    Y : {array-like, sparse matrix} of shape (n_samples_Y, n_features) or None, default=None
        Finite rows. None uses `X`.
    activation : str or callable, default="relu"
        The function f: one of "linear", "sign", "step", "relu", "cos", "erf" and "tanh", or a
        function that acts on each entry of an array. Zero counts as positive.

    Returns
    -------
    ndarray of shape (n_samples_X, n_samples_Y)
        The kernel of each pair, in the common floating dtype of the inputs or else in float64.

    Warns
    -----
    RuntimeWarning
        If the numerical integration does not converge.

    See Also
    --------
    PointwiseSampler : Random features that estimate this kernel.
    orthogonal_gain : The predicted gain of orthogonal over independent directions.

    References
    ----------
    .. [1] Y. Cho and L. K. Saul, "Kernel methods for deep learning", NIPS, 2009.
    .. [2] K. Choromanski, A. Pacchiano, J. Pennington and Y. Tang, "KAMA-NNs: low-dimensional
       rotation based neural networks", 2019, supplementary material.

    Examples
    --------
    >>> from orthogon import pointwise_kernel
    >>> pointwise_kernel([[1, 0], [1, 1]], activation="sign").round(6)
    array([[1. , 0.5],
           [0.5, 1. ]])
    """
    activation = check_activation(activation)
    dtype = np.result_type(*(_returned_dtype(rows) for rows in (X, Y) if rows is not None))
    X, Y = check_pairwise_arrays(X, Y, dtype=np.float64)
    check_matrix_size(X.shape[0], Y.shape[0], "Use PointwiseSampler, which needs no matrix.")
    a, b, cos = _geometry(X, Y)
    if isinstance(activation, str) and activation in _CLOSED_FORMS:
        kernel = _CLOSED_FORMS[activation](a[:, None], b, cos)
        if activation in ("sign", "step"):  # at x = 0 these are 1, whatever the direction
            kernel[a == 0] = kernel[:, b == 0] = activate(activation, np.array([-1, 1])).mean()
            kernel[np.ix_(a == 0, b == 0)] = 1
    else:
        wanted = np.ones(cos.shape, bool)
        i, j = np.nonzero(np.triu(wanted) if X is Y else wanted)
        kernel = np.empty(cos.shape)
        kernel[i, j] = expectation(activation, a[i], b[j], np.arccos(cos[i, j]))
        if X is Y:
            kernel[j, i] = kernel[i, j]
    return np.asarray(kernel, dtype)


def orthogonal_gain(
    x: ArrayLike, y: ArrayLike, *, activation: Activation = "relu", n_components: int
) -> float:
    """Predict how much orthogonal directions lower the error of `PointwiseSampler`.

    For m ≤ d components in d dimensions, the gain is (2/d)·((m − 1)/m)·tr R² + O(1/d²), where
    R = E f(w·x)·f(w·y)·(wwᵀ − I) / 2. That is twice the value in equations S17 and S18 of [1]_,
    which are too small by that factor. For m > d, only pairs of rows in one block contribute.

    Parameters
    ----------
    x, y : array-like of shape (n_features,)
        The two points whose kernel is estimated.
    activation : str or callable, default="relu"
        The function f: one of "linear", "sign", "step", "relu", "cos", "erf" and "tanh", or a
        function that acts on each entry of an array. Zero counts as positive.
    n_components : int
        The number of features, m.

    Returns
    -------
    float
        The mean squared error of the estimate with ``method="iid"``, minus that with "haar".

    See Also
    --------
    PointwiseSampler : The features whose error is predicted.
    pointwise_kernel : The exact kernel.

    References
    ----------
    .. [1] K. Choromanski, A. Pacchiano, J. Pennington and Y. Tang, "KAMA-NNs: low-dimensional
       rotation based neural networks", 2019, supplementary material.

    Examples
    --------
    >>> from orthogon import orthogonal_gain
    >>> round(orthogonal_gain([1, 0], [1, 0], activation="linear", n_components=2), 6)
    0.5
    """
    activation = check_activation(activation)
    m = check_count("n_components", n_components, MAX_DIRECTIONS)
    x, y = check_reals("x", x, ndim=1), check_reals("y", y, ndim=1)
    if not 0 < len(x) == len(y):
        raise ValueError(f"x and y must be vectors of one length, got {len(x)} and {len(y)}.")
    a, b, cos = _geometry(x[None], y[None])
    # R is zero outside the plane of x and y. Within it, these are its trace and the two
    # components of its traceless part, whose squares add up to 2·tr R².
    parts: list[Callable[[Floats, Floats], Any]] = [
        lambda r, phi: r**2 / 2 - 1,
        lambda r, phi: r**2 / 2 * np.cos(2 * phi),
        lambda r, phi: r**2 / 2 * np.sin(2 * phi),
    ]
    twice_trace = sum(expectation(activation, a, b, np.arccos(cos[0]), part) ** 2 for part in parts)
    pairs = sum(n * rows * (rows - 1) / width for n, rows, width in tile_evenly(m, len(x)))
    return float(np.sum(twice_trace) * pairs / m**2)


def _geometry(X: Any, Y: Any) -> tuple[Floats, Floats, Floats]:
    """The norms of both sets of rows, and the cosines between them."""
    a, b = row_norms(X), row_norms(Y)
    if not (np.isfinite(a).all() and np.isfinite(b).all()):
        raise ValueError("The squared norm of a row overflows float64. Rescale the input.")
    inner = safe_sparse_dot(X, Y.T, dense_output=True)
    cos = np.clip(inner / np.where(a, a, 1)[:, None] / np.where(b, b, 1), -1, 1)
    if X is Y:  # arccos would turn the rounding error here into its square root
        np.fill_diagonal(cos, 1)
    return a, b, cos


def _returned_dtype(rows: Any) -> np.dtype[Any]:
    dtype = getattr(rows, "dtype", None)
    return real_dtypes(dtype)[1] if dtype is not None and dtype.kind == "f" else np.dtype(float)
