"""Distances between two batches, as losses."""

import math
from typing import Any

import torch
from torch import Tensor

from orthogon._utils._checks import (
    MAX_DIRECTIONS,
    check_count,
    check_exponent,
    check_flag,
    check_number,
)
from orthogon._utils._random import Seed
from orthogon.directions._methods import Method
from orthogon.features._bandwidth import MEDIAN_ROWS
from orthogon.nn.backends._keys import key_for_draw
from orthogon.nn.backends._map_operator import features, multiply
from orthogon.nn.backends._nonlinearity import Feature
from orthogon.nn.backends._precision import full_precision
from orthogon.nn.backends._sort import sorted_values
from orthogon.nn.backends._tensors import cast, check_tensor, real_dtypes


def sliced_wasserstein_loss(
    x: Tensor,
    y: Tensor,
    *,
    n_projections: int = 256,
    p: float = 2,
    projections: Tensor | None = None,
    method: Method = "auto",
    random_state: Seed = None,
) -> Tensor:
    """Compute the sliced Wasserstein distance between two batches, as a differentiable loss.

    This is `orthogon.sliced_wasserstein` for tensors, with equal weights on the rows: the p-th root
    of the mean, over unit directions, of Wₚᵖ between the projections. Its gradient at x = y is 0.

    Parameters
    ----------
    x : Tensor of shape (n, d) or (n,)
        The first sample, as rows. A vector is one column.
    y : Tensor of shape (m, d) or (m,)
        The second sample.
    n_projections : int, default=256
        The number of random directions.
    p : float, default=2
        The order of the distance: any finite number from 1 up.
    projections : Tensor of shape (d, n_directions) or None, default=None
        Directions to use in place of random ones, as columns. They are not normalised.
    method : str or callable, default="auto"
        How the directions are drawn. `orthogon.GaussianEnsemble` lists the choices.
    random_state : int, Generator, RandomState or None, default=None
        Seeds the directions. With None, each call draws new ones from torch's generator.

    Returns
    -------
    Tensor
        The distance, as a scalar.

    See Also
    --------
    orthogon.sliced_wasserstein : The same distance between NumPy arrays.
    mmd_loss : A loss from a Gaussian kernel.

    References
    ----------
    .. [1] M. Rowland et al., "Orthogonal estimation of Wasserstein distances", AISTATS, 2019.

    Examples
    --------
    >>> x = torch.randn(10, 2)
    >>> sliced_wasserstein_loss(x, x + torch.tensor([3, 4]))
    tensor(3.5355)
    """
    pooled, n, m, returned = _pool(x, y, min_rows=1)
    p = check_exponent(p)
    d = pooled.shape[1]
    if projections is None:
        count = check_count("n_projections", n_projections, MAX_DIRECTIONS)
        key = key_for_draw(f"slices:{p}", d, count, method, random_state)
        lines = multiply(pooled, key, count).T
    else:
        check_tensor("projections", projections)
        if projections.ndim != 2 or len(projections) != d or not projections.numel():
            raise ValueError(
                f"projections must have shape ({d}, n), got {tuple(projections.shape)}."
            )
        with full_precision(x):
            lines = projections.to(pooled).T @ pooled.T
    u = sorted_values(lines[:, :n])
    v = sorted_values(lines[:, n:])
    if n == m:
        gaps = (u - v).abs()
        masses = u.new_full((), 1 / n)
    else:
        # Match equal quantiles, counted in whole units of 1 / nm. Where both samples have a step at
        # the same quantile, the interval between the two has no mass.
        starts = torch.cat([torch.arange(n) * m, torch.arange(m) * n]).to(x.device).sort().values
        masses = starts.diff(append=starts.new_full((1,), n * m)).to(u.dtype) / (n * m)
        gaps = (u.index_select(1, starts // m) - v.index_select(1, starts // n)).abs()
    # Dividing by the largest gap keeps the powers in range, and the root away from zero.
    largest = gaps.detach().amax()
    apart = largest != 0
    total = ((gaps / torch.where(apart, largest, 1)) ** p * masses).sum(1).mean()
    return cast(largest * torch.where(apart, total, 1) ** (1 / p), returned)


def mmd_loss(
    x: Tensor,
    y: Tensor,
    *,
    gamma: float | str = "median",
    n_components: int | None = 1024,
    unbiased: bool = True,
    method: Method = "auto",
    random_state: Seed = None,
) -> Tensor:
    """Compute the squared maximum mean discrepancy between two batches, as a differentiable loss.

    This is `orthogon.mmd` for tensors: MMD² under the kernel exp(−γ‖x − y‖²).

    Parameters
    ----------
    x : Tensor of shape (n, d) or (n,)
        The first sample, as rows. A vector is one column.
    y : Tensor of shape (m, d) or (m,)
        The second sample.
    gamma : float, "scale" or "median", default="median"
        The kernel's γ, or a rule of `orthogon.RBFSampler` that is applied to both samples together.
        A γ from a rule is a constant in the gradient, so training cannot lower the loss by moving
        it.
    n_components : int or None, default=1024
        The number of random Fourier features, which must be even. None computes the kernel exactly,
        in quadratic time.
    unbiased : bool, default=True
        Leave out each row's pairing with itself. Each sample then needs two rows, and the result
        may be negative.
    method : str or callable, default="auto"
        How the features are drawn. `orthogon.GaussianEnsemble` lists the choices.
    random_state : int, Generator, RandomState or None, default=None
        Seeds the features. With None, each call draws new ones from torch's generator.

    Returns
    -------
    Tensor
        MMD², as a scalar.

    See Also
    --------
    orthogon.mmd : The same statistic of NumPy arrays.
    sliced_wasserstein_loss : A loss from one-dimensional transport.

    References
    ----------
    .. [1] A. Gretton et al., "A kernel two-sample test", JMLR, 2012.

    Examples
    --------
    >>> x = torch.tensor([[0.0], [1.0]])
    >>> mmd_loss(x, x, gamma=1, n_components=None)
    tensor(-0.6321)
    """
    min_rows = 2 if check_flag("unbiased", unbiased) else 1
    pooled, n, m, returned = _pool(x, y, min_rows)
    if isinstance(gamma, str):
        # A rule ignores the data's scale, whose square could overflow or underflow. Dividing by a
        # power of two is exact.
        largest = pooled.detach().abs().max().clamp(min=torch.finfo(pooled.dtype).tiny)
        pooled = pooled / (largest.log2() - 0.5).floor().exp2()
    entries = pooled.detach()
    pooled = pooled - entries.mean(0)
    with full_precision(x):
        scaled = pooled * (2 * _bandwidth(gamma, pooled.detach(), entries)) ** 0.5
        if n_components is None:
            kernel_minus_one = torch.expm1(_squared_distances(scaled) / -2)
            first = kernel_minus_one[:n, :n].mean()
            second = kernel_minus_one[n:, n:].mean()
            value = first + second - 2 * kernel_minus_one[:n, n:].mean()
        else:
            count = check_count("n_components", n_components, MAX_DIRECTIONS)
            if count % 2:
                raise ValueError(f"n_components must be even, got {count}. Use {count + 1}.")
            key = key_for_draw("fourier", pooled.shape[1], count, method, random_state)
            Z = features(scaled, key, Feature("fourier", count, 1.0, math.sqrt(2 / count), 0.0))
            a, b = (part.mean(0) for part in Z.split([n, m]))
            first = a.square().sum() - 1
            second = b.square().sum() - 1
            value = (a - b).square().sum()
    # `first` and `second` are each sample's mean kernel value minus k(x, x), which is 1.
    if unbiased:
        value = value + first / (n - 1) + second / (m - 1)
    return cast(value, returned)


def _pool(x: Tensor, y: Tensor, min_rows: int) -> tuple[Tensor, int, int, torch.dtype]:
    """Stack both batches in the working dtype. Also return their sizes and the result's dtype."""
    check_tensor("x", x)
    check_tensor("y", y)
    n, m = x.shape[0], y.shape[0]
    same_columns = max(x.ndim, y.ndim) <= 2 and x.shape[1:] == y.shape[1:]
    if not same_columns or min(n, m) < min_rows or not x.numel():
        raise ValueError(
            f"x and y must each be at least {min_rows} row(s) of the same columns, got shapes "
            f"{tuple(x.shape)} and {tuple(y.shape)}. Flatten images with .flatten(1)."
        )
    working, returned = real_dtypes(x, y)
    pooled = torch.cat([cast(x, working), cast(y, working)]).reshape(n + m, -1)
    return pooled, n, m, torch.promote_types(returned, real_dtypes(y)[1])


def _bandwidth(gamma: float | str, centred: Tensor, entries: Tensor) -> Any:
    """Return γ, applying a rule of `RBFSampler` on the tensors' own device."""
    if not isinstance(gamma, str):
        return check_number("gamma", gamma)
    if gamma == "scale":
        inverse = centred.shape[1] * (entries - entries[0, 0]).var(correction=0)
    elif gamma == "median":
        rows = centred[:: 1 + (len(centred) - 1) // MEDIAN_ROWS]
        i, j = torch.triu_indices(len(rows), len(rows), 1, device=rows.device)
        norms = rows.square().sum(1)
        squares = _squared_distances(rows)[i, j]
        apart = squares > 16 * torch.finfo(rows.dtype).eps * (norms[i] + norms[j])
        # Zero distances sort first, so the count of the others locates their middle two.
        count = apart.sum()
        middle = len(squares) - 1 - torch.stack([(count - 1).clamp(min=0), count]) // 2
        inverse = sorted_values(squares * apart).gather(0, middle).sum()
    else:
        raise ValueError(f'gamma must be "scale", "median" or a number from 0 up, got {gamma!r}.')
    return 1 / torch.where(inverse == 0, 1, inverse)


def _squared_distances(rows: Tensor) -> Tensor:
    gram = rows @ rows.T
    return gram.diagonal()[:, None] + gram.diagonal() - 2 * gram
