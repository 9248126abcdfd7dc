"""CMA-ES on mirrored orthogonal samples."""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from orthogon._utils._checks import check_flag, check_matrix_size, check_reals
from orthogon._utils._random import Seed, draw_frames, make_stream
from orthogon.directions._methods import Method, draw_directions, resolve_method
from orthogon.optimize._bounds import check_bounds
from orthogon.optimize._distribution import TUNING, Distribution, Reals
from orthogon.optimize._folding import Folding
from orthogon.optimize._generation import NOT_ASKED, check_losses, check_start, count_pairs

# A full covariance takes some d² calls to learn, which above this is seldom affordable.
MOST_FULL_PARAMETERS = 200

# Haar frames for several generations are drawn at once, up to so many values.
_DRAWN_VALUES = 2048

# A standard deviation stays within these factors of its first, however long the search goes on.
_NARROWEST = 1e-100
_WIDEST = 1e100


class CovarianceStrategy:
    """CMA-ES on mirrored orthogonal samples: a gradient-free minimiser, driven by `ask` and `tell`.

    It learns the scale of each parameter and the correlations between them, so it follows narrow
    and curved valleys. Only the order of the losses matters. A strategy can be pickled at any
    point, and resumes exactly.

    Parameters
    ----------
    x0 : array-like of shape (n_parameters,)
        The starting point. Points are float32 if it is, and otherwise float64.
    sigma : float or array-like of shape (n_parameters,), default=0.1
        The first standard deviation of all parameters, or of each. About a third of the distance
        to the minimum is best.
    population_size : int or None, default=None
        The number of points in a generation: even, and at least 4. None is about
        4 + 3 ln(n_parameters). More are slower, but see past local minima and noise.
    bounds : sequence, scipy.optimize.Bounds or None, default=None
        Limits that no point leaves: (low, high) as numbers or vectors, or one (low, high) for each
        parameter. None is no limit. Equal limits fix a parameter.
    diagonal : bool or None, default=None
        Learn only the scales, in time and memory that are linear in the parameters. None does so
        above 200 parameters.
    method : str or callable, default="auto"
        How the directions are drawn. `GaussianEnsemble` lists the choices.
    random_state : int, Generator, RandomState or None, default=None
        Seeds the directions. An integer gives the same ones in every release, for a named method.

    Attributes
    ----------
    best : ndarray of shape (n_parameters,)
        The point with the lowest loss so far; at first `x0`.
    best_loss : float
        The loss of `best`; at first infinity.
    method_ : str or callable
        The method in use, with "auto" replaced by its choice.

    See Also
    --------
    minimize : Run this strategy until it converges, with restarts.
    EvolutionStrategy : A gradient search with the same `ask` and `tell`.

    References
    ----------
    .. [1] Y. Akimoto and N. Hansen, "Diagonal acceleration for covariance matrix adaptation
       evolution strategies", Evolutionary Computation 28, 2020.
    .. [2] H. Wang, M. Emmerich and T. Bäck, "Mirrored orthogonal sampling with pairwise selection
       in evolution strategies", ACM Symposium on Applied Computing, 2014.

    Examples
    --------
    >>> from scipy.optimize import rosen
    >>> from orthogon import CovarianceStrategy
    >>> strategy = CovarianceStrategy([-1.0, 1.0, 0.0], random_state=0)
    >>> while strategy.best_loss > 1e-10:
    ...     strategy.tell([rosen(x) for x in strategy.ask()])
    >>> strategy.best.round(3)
    array([1., 1., 1.])
    """

    def __init__(
        self,
        x0: ArrayLike,
        *,
        sigma: ArrayLike = 0.1,
        population_size: int | None = None,
        bounds: Any = None,
        diagonal: bool | None = None,
        method: Method = "auto",
        random_state: Seed = None,
    ) -> None:
        self._x0 = check_start(x0)
        self._box = check_bounds(bounds, self._x0)
        self._fixed = self._box[0] == self._box[1]
        # With every parameter fixed, the first is searched, and then put back.
        self._free = np.flatnonzero(~self._fixed) if not self._fixed.all() else np.array([0])
        d = len(self._free)
        scales = _check_sigma(sigma, self._x0, self._fixed)[self._free]
        size = default_population(d) if population_size is None else population_size
        self._n_pairs = count_pairs(size, len(self._x0), fewest=4)
        if diagonal is None:
            diagonal = d > MOST_FULL_PARAMETERS
        if not check_flag("diagonal", diagonal):
            check_matrix_size(d, d, "Use diagonal=True.")
        self.method_ = resolve_method(method, d, self._n_pairs)
        self.best = self._x0.copy()
        self.best_loss = math.inf
        low, high, start = np.vstack([self._box, self._x0], dtype=np.float64)[:, self._free]
        self._folding = None
        self._widest = _WIDEST * scales
        if np.isfinite([low, high]).any() and not self._fixed.all():
            self._folding = Folding(low, high, scales)
            self._widest = np.minimum(self._widest, self._folding.widest)
            start = self._folding.start(start)
            scales = np.minimum(scales, self._widest)
        self._narrowest = _NARROWEST * scales
        self._gaussian = Distribution(start, scales, self._n_pairs, diagonal, TUNING)
        self._stream = make_stream(random_state)
        self._drawn: list[Reals] = []
        # The directions and points of the generation that is waiting for its losses.
        self._asked: tuple[Reals, NDArray[Any]] | None = None

    @property
    def population_size(self) -> int:
        """The number of points in a generation."""
        return 2 * self._n_pairs

    @property
    def mean(self) -> NDArray[Any]:
        """The centre of the next generation."""
        return np.asarray(self._as_points(self._gaussian.mean[None])[0])

    @property
    def sigma(self) -> NDArray[np.float64]:
        """The current standard deviation of each parameter, which is 0 for a fixed one."""
        scales = np.zeros(len(self._x0))
        scales[self._free] = self._gaussian.scales
        return np.where(self._fixed, 0, scales)

    def ask(self) -> NDArray[Any]:
        """Return the points to evaluate next.

        Until `tell` is called, asking again gives the same points.

        Returns
        -------
        ndarray of shape (population_size, n_parameters)
            One point in each row. The second half mirrors the first about `mean`, before both are
            folded into the bounds.
        """
        if self._asked is None:
            self._drawn = self._drawn or self._draw()
            normals = self._drawn.pop()
            mean = self._gaussian.mean
            steps = self._gaussian.steps(normals)
            self._asked = normals, self._as_points(np.concatenate([mean + steps, mean - steps]))
        return self._asked[1].copy()

    def tell(self, losses: ArrayLike) -> None:
        """Update the distribution from the losses of the points that `ask` returned.

        Parameters
        ----------
        losses : array-like of shape (population_size,)
            The loss of each point, in the same order. NaN counts as the worst loss.

        Raises
        ------
        RuntimeError
            If `ask` has not been called since the last update.
        """
        if self._asked is None:
            raise RuntimeError(NOT_ASKED)
        values = check_losses(losses, self.population_size)
        gaussian = self._gaussian
        normals, points = self._asked
        self._asked = None
        order = values.argsort()
        ranked = values[order]
        if ranked[0] < self.best_loss:
            self.best = points[order[0]].copy()
            self.best_loss = float(ranked[0])
        if ranked[0] < ranked[-1]:
            weights = gaussian.weights
            tied = ranked[1:] == ranked[:-1]
            if tied.any():
                starts = np.flatnonzero(np.r_[True, ~tied])
                counts = np.diff(starts, append=len(ranked))
                weights = (np.add.reduceat(weights, starts, axis=1) / counts).repeat(counts, axis=1)
            gaussian.update(normals, weights[:, order.argsort()])
        elif ranked[0] == math.inf > self.best_loss:  # draw back to where the loss was finite
            best = self.best[self._free].astype(np.float64)
            gaussian.mean = self._folding.start(best) if self._folding else best
            gaussian.rescale(0.5)
        else:  # look further, for the edge of the plateau
            gaussian.rescale(1.5)
        scales = gaussian.scales
        if ((scales > self._widest) | (scales < self._narrowest)).any():
            gaussian.rescale(scales.clip(self._narrowest, self._widest) / scales)

    def _draw(self) -> list[Reals]:
        d = len(self._free)
        n_pairs = self._n_pairs
        if self.method_ != "haar":
            return [draw_directions(self.method_, self._stream, d, n_pairs).matrix()]
        count = 1 + _DRAWN_VALUES // (n_pairs * d)
        width = min(n_pairs, d)
        n_blocks = -(-n_pairs // d)
        frames = draw_frames(self._stream, count * n_blocks, width, d).reshape(count, -1, d)
        return list(frames[:, :n_pairs] * np.sqrt(self._stream.chisquare(d, (count, n_pairs, 1))))

    def _as_points(self, free: Reals) -> NDArray[Any]:
        plain = self._folding is None and len(self._free) == len(self._x0) and not self._fixed[0]
        if plain and self._x0.dtype == np.float64:
            return free.copy()
        points = np.tile(self._x0, (len(free), 1))
        largest = np.finfo(points.dtype).max
        folded = self._folding(free) if self._folding else free
        points[:, self._free] = folded.clip(-largest, largest)
        return points.clip(*self._box, out=points)


def default_population(n_parameters: int) -> int:
    return 2 * math.ceil((4 + int(3 * math.log(n_parameters))) / 2)


def _check_sigma(sigma: ArrayLike, x0: NDArray[Any], fixed: NDArray[np.bool_]) -> Reals:
    given = check_reals("sigma", np.atleast_1d(sigma), ndim=1)
    if len(given) not in (1, len(x0)):
        raise ValueError(
            f"sigma must be one number, or one for each of {len(x0)} parameters; got {len(given)}."
        )
    scales = np.where(fixed, 1, given)
    usable = (scales > 1e-150) & (scales < 1e150)
    if not usable.all():
        raise ValueError(
            f"sigma must be a finite number above 0, from 1e-150 to 1e150; got "
            f"{scales[usable.argmin()]}. To fix a parameter, give it equal bounds."
        )
    return scales
