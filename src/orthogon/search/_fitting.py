"""From a sample of vectors to a codec: their centre, their axes, and each axis's bits."""

import math
from contextlib import nullcontext
from functools import reduce
from typing import Any, NamedTuple

import numpy as np
import scipy
from numpy.typing import NDArray

from orthogon._utils._random import Stream
from orthogon._utils._threads import one_blas_thread, thread_map
from orthogon.search._basis import Basis
from orthogon.search._codec import Codec
from orthogon.search._levels import ERRORS, levels_of, share_bits
from orthogon.search._scalars import CORRECTION_BITS, EXPONENT_BITS
from orthogon.search._vectors import (
    LONGEST_VECTOR,
    Floats,
    Frame,
    Vectors,
    as_floats,
    centred,
    chunks,
    lengths,
    on_sphere,
    spread_over,
)
from orthogon.transforms._base import Transform
from orthogon.transforms._haar import Haar
from orthogon.transforms._hadamard_chain import HadamardChain

MAX_WIDTH = 2**20

# Outside these, no axes are learnt: they would be noise, or would take minutes.
_FEWEST_ROWS, _WIDEST_AXES = 20, 4096

# Up to this width, the threads of BLAS cost more than they gain.
_WIDEST_UNSHARED = 1024

# With fewer rows for each column, a sample's own variances promise too much.
_TRUSTED_ROWS = 8

# The share of the variance that is spread evenly over the axes, for rows unlike the sample.
_EVEN_SHARE = 0.015

# A query differs from its neighbours most along the axes that vary most. So an error along an axis
# counts as this power of its variance. Powers from 0.25 to 0.75 do about as well.
_QUERY_POWER = 0.4

# A row is set aside if it is so many times as far from the middle as the median row. But rows that
# are a large part of the sample are no outliers.
_OUTLYING = 8
_FEWEST_TYPICAL = 0.75

# The scale of a code spans more than this on each side of the unit.
_SPARE_REACH = 2.0**11


class Spectrum(NamedTuple):
    axes: Floats | None  # as rows
    measured: NDArray[np.float64]  # the variances, which sum to 1
    variances: NDArray[np.float64]  # the same, with a share spread evenly
    costs: NDArray[np.float64]  # of a unit of squared error along each axis


def sample_size(width: int) -> int:
    """More rows than this would change little."""
    return max(8192, _TRUSTED_ROWS * width) if width <= _WIDEST_AXES else 2**24 // width


def code_size(bits: float, width: int, metric: str) -> int:
    """At least a byte for the scale and one for the trellis, beside any correction."""
    return max(math.ceil(round(bits * width / 8, 9)), 2 + CORRECTION_BITS[metric] // 8)


def fit_codec(sample: Any, bits: float, metric: str, stream: Stream) -> Codec:
    X = on_sphere(as_floats(sample), metric)
    typical = find_typical(X)
    if typical.mean() < _FEWEST_TYPICAL:
        typical[:] = True
    usual = X if typical.all() else X[typical]
    if (usual[0] == usual[-1]).all() and (usual[0] == usual).all():
        usual = usual[:1]
    frame = locate(usual, metric)
    codec = fit_residuals(frame, centred(usual, frame.centre, frame.unit), bits, stream)
    farthest = float(lengths(X[~typical] - frame.centre).max(initial=0))
    # A larger unit keeps the rows that were set aside within the scale's reach.
    unit = min(max(frame.unit, farthest / _SPARE_REACH), frame.unit * _SPARE_REACH)
    return codec if unit == frame.unit else Codec._restore(codec._state() | {"unit": unit})


def find_typical(X: Vectors) -> NDArray[np.bool_]:
    """The rows that are not so far from most others that they alone would decide a fit."""
    longest = float(lengths(X).max())
    if longest > LONGEST_VECTOR:
        raise ValueError(f"A vector has the length {longest:.3g}. Scale the vectors down.")
    middle = np.median(X[spread_over(len(X), 128)], axis=0)
    with np.errstate(over="ignore"):
        gaps = (X[part] / 2 - middle / 2 for part in chunks(*X.shape))
        distances = np.concatenate([lengths(own) for own in gaps])
    apart = distances[distances > 0]
    return np.asarray(distances / _OUTLYING <= (np.median(apart) if len(apart) else 0))


def fit_residuals(frame: Frame, residuals: Floats, bits: float, stream: Stream) -> Codec:
    """The residuals are in the frame's unit, from its centre or from points near them."""
    n, d = residuals.shape
    metric = frame.metric
    if n < _FEWEST_ROWS or d > _WIDEST_AXES:
        spectrum = Spectrum(None, np.full(d, 1 / d), np.full(d, 1 / d), np.ones(d))
    else:
        size = max(_size(lengths(residuals)), 1e-6)
        mean_query = frame.centre / (size * frame.unit) if metric == "ip" else np.zeros(d)
        with one_blas_thread() if d <= _WIDEST_UNSHARED else nullcontext():
            spectrum = _spectrum(residuals / np.float32(size), mean_query)
    weights = spectrum.variances * spectrum.costs
    budget = 8 * code_size(bits, d, metric) - CORRECTION_BITS[metric]
    scale_bits = min(_scale_bits(spectrum.variances, share_bits(weights, budget - 8)), budget - 8)
    shares = share_bits(weights, budget - scale_bits)
    # The trellis starts in one state, which costs its first coordinates a little.
    rates = np.unique(shares[shares > 0]).tolist()
    groups = [np.flatnonzero(shares == rate) for rate in rates]
    means = np.array([weights[group].mean() for group in groups])
    gains = [np.sqrt(spectrum.costs[g] / mean) for g, mean in zip(groups, means, strict=True)]
    axes = _rotation(d, stream) if spectrum.axes is None else spectrum.axes[np.concatenate(groups)]
    basis = Basis(axes, np.concatenate(gains), [_rotation(len(g), stream) for g in groups])
    levels = [levels_of(rate) for rate in rates]
    errors = spectrum.measured.copy()
    for rate, group, gain in zip(rates, groups, gains, strict=True):
        errors[group] = ERRORS[rate] * (spectrum.measured[group] * gain**2).mean() / gain**2
    # The scale restores a vector's length, so the error is the chord of the angle that is left.
    distortion = 2 - 2 * math.sqrt(max(1 - errors.sum(), 0.25))
    reach = _reach(spectrum.measured, errors, distortion)
    weights = means / means.max()
    return Codec(
        metric,
        frame.centre,
        frame.unit,
        basis,
        levels,
        weights,
        scale_bits,
        distortion,
        reach,
        _error_bits(frame, scale_bits),
    )


def _reach(variances: NDArray[np.float64], errors: NDArray[np.float64], distortion: float) -> float:
    """Twice the squared distance at which two Gaussian rows share half their error, in errors.

    Near rows differ by about the same variance t along every axis that has more than that. Along
    one of variance v they then correlate by v / (v + t), and differ by 2 v t / (v + t).
    """
    low = 1e-12
    high = 1.0
    for _ in range(16):
        middle = math.sqrt(low * high)
        correlations = variances / (variances + middle)
        if errors @ correlations > errors.sum() / 2:
            low = middle
        else:
            high = middle
    return max(4 * middle * float(correlations.sum()) / distortion, 1.5)


def locate(X: Vectors, metric: str) -> Frame:
    """The unit is the rows' root mean square distance from the centre."""
    if (X[0] == X[-1]).all() and (X[0] == X).all():  # which shows only a scale
        return Frame(metric, np.zeros(X.shape[1]), float(lengths(X[:1])[0]) or 1.0)
    mean = X.mean(axis=0, dtype=np.float64)
    spread = _size(lengths(X[spread_over(len(X), 1024)] - mean)) or _size(lengths(X - mean))
    # James and Stein's factor keeps the part of the mean that chance does not explain.
    noise = (spread / max(_size(mean) * math.sqrt(len(mean)), 1e-8 * spread)) ** 2 / (len(X) - 1)
    if metric == "cosine":
        spread = max(spread, 2.0**-10)  # so that every direction is within the scale's reach
    return Frame(metric, mean * max(1 - noise, 0), spread)


def _size(values: NDArray[np.float64]) -> float:
    """The root mean square."""
    return float(lengths(values[None])[0]) / math.sqrt(len(values))


def _spectrum(X: Floats, mean_query: NDArray[np.float64]) -> Spectrum:
    """Under an inner product, an error along the mean query counts for more."""
    n, d = X.shape
    pull = (mean_query / max(_size(mean_query) * math.sqrt(d) / 8, 1)).astype(np.float32)

    def principal(products: Floats, count: int) -> tuple[NDArray[np.float64], Floats]:
        values, vectors = scipy.linalg.eigh(products / count + np.outer(pull, pull), driver="evd")
        return values[::-1].astype(np.float64), vectors.T[::-1]

    if n >= _TRUSTED_ROWS * d:
        values, axes = principal(_products(X), n)
        variances = np.maximum(values - (axes @ pull) ** 2, 0)
    else:
        # The variance of each rank is measured on rows that had no part in finding the axes.
        held, rest = X[::5], np.delete(X, np.s_[::5], axis=0)
        products = _products(rest)
        trial = principal(products, len(rest))[1]
        variances = ((held @ trial.T) ** 2).mean(axis=0, dtype=np.float64)
        if len(rest) < d:  # the axes past the rank of these rows are in no order
            variances[len(rest) :] = variances[len(rest) :].mean()
        variances[1:] = scipy.optimize.isotonic_regression(variances[1:], increasing=False).x
        axes = principal(products + held.T @ held, n)[1]
    measured = variances + 1e-9 / d
    even = _EVEN_SHARE + min(4 / n, 0.2)
    variances = variances + (even / (1 - even)) * variances.mean() + 1e-9 / d
    costs = variances**_QUERY_POWER * (1 + (axes @ pull) ** 2 / variances)
    return Spectrum(axes, measured / measured.sum(), variances / variances.sum(), costs)


def _products(X: Floats) -> Floats:
    """XᵀX, in parts that do not depend on the number of threads."""
    parts = np.array_split(X, 4 if X.shape[1] <= _WIDEST_UNSHARED else 1)
    return reduce(np.add, thread_map(lambda part: part.T @ part, parts))


def _scale_bits(variances: NDArray[np.float64], shares: NDArray[np.intp]) -> int:
    """Enough that rounding the scale changes a neighbour's score a quarter as much as the rest."""
    noise = math.sqrt(variances**2 @ ERRORS[shares])
    return min(max(EXPONENT_BITS + math.ceil(math.log2(0.8 / noise)), 8), 16)


def _error_bits(frame: Frame, scale_bits: int) -> int:
    """The lowest bits of a correction that rank nothing, and so are free to give the code's error.

    A squared length needs a bit more than the scale. A cosine's correction needs all of its own
    only if the rows lie close together, far from zero.
    """
    if frame.metric == "l2":
        spare = min(15 - scale_bits, 4)
        return spare if spare > 1 else 0
    return 4 if frame.metric == "cosine" and frame.unit > 0.05 else 0


def _rotation(dim: int, stream: Stream) -> Transform:
    """A Hadamard chain mixes a few coordinates poorly."""
    return (Haar if dim < 64 else HadamardChain)(dim, random_state=stream)
