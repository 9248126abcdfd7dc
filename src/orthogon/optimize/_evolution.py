"""An evolution strategy whose perturbations are orthogonal (Choromanski et al., 2018)."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from orthogon._utils._checks import check_flag, check_number
from orthogon._utils._random import Seed, make_stream
from orthogon.directions._methods import Method, draw_directions, resolve_method
from orthogon.optimize._generation import NOT_ASKED, check_losses, count_pairs
from orthogon.optimize._space import Space
from orthogon.optimize._steps import check_sigma, default_steps

# By default there is a pair for each parameter, which makes a complete block, within these limits.
_MIN_PAIRS = 4
_MAX_PAIRS = 100

# The default `sigma`, as a share of a parameter's range or size.
_STEP_SHARE = 0.1

# Adam's decay rates. They are lower than usual, since a run has hundreds of steps, not millions.
_BETA1 = 0.8
_BETA2 = 0.99


class EvolutionStrategy:
    """A gradient-free minimiser with orthogonal perturbations, driven by `ask` and `tell`.

    A generation is the points `mean` ± `sigma`·ε, over the directions ε of a fresh
    `GaussianEnsemble`. Their losses F give the gradient estimate Σ (F₊ − F₋)·ε / (2·sigma·pairs),
    and `mean` takes a step of Adam. A strategy can be pickled at any point, and resumes exactly.

    Parameters
    ----------
    x0 : array-like of shape (n_parameters,)
        The starting point. Points are float32 if it is, and otherwise float64.
    sigma : float, array-like of shape (n_parameters,) or None, default=None
        The standard deviation of all parameters' perturbations, or of each. None is a tenth of the
        range between a parameter's bounds, or else of its size in `x0`.
    learning_rate : float or None, default=None
        Roughly the most that a coordinate moves in one step. None is half of the current `sigma`.
    population_size : int or None, default=None
        The number of points in a generation, which must be even. None is twice the number of
        parameters, but from 8 to 200.
    bounds : sequence, scipy.optimize.Bounds or None, default=None
        Limits to which points and the mean are clipped: a (low, high) for each parameter, or one
        for all. None is no limit.
    rank_shaping : bool, default=True
        Replace the losses by their ranks, so that their scale and outliers do not matter.
    method : str or callable, default="auto"
        How the directions are drawn. `GaussianEnsemble` lists the choices.
    random_state : int, Generator, RandomState or None, default=None
        Seeds the directions. An integer gives the same ones in every release, for a named method.

    Attributes
    ----------
    mean : ndarray of shape (n_parameters,)
        The centre of the next generation.
    best : ndarray of shape (n_parameters,)
        The point with the lowest loss so far; at first `x0`.
    best_loss : float
        The loss of `best`; at first infinity.
    gradient : ndarray of shape (n_parameters,)
        The latest estimate of the gradient: of the loss, or with `rank_shaping` of its rank,
        scaled from −½ to ½.
    sigma : float or ndarray of shape (n_parameters,)
        The current size of the perturbations: a number if all are alike. It may be changed between
        generations.
    learning_rate : float or None
        The current step size. It too may be changed between generations.
    method_ : str or callable
        The method in use, with "auto" replaced by its choice.

    See Also
    --------
    minimize : Run this strategy for a given number of evaluations.
    CovarianceStrategy : Far better on a few hundred parameters or fewer.

    References
    ----------
    .. [1] K. Choromanski et al., "Structured evolution with compact architectures for scalable
       policy optimization", ICML, 2018.

    Examples
    --------
    >>> from orthogon import EvolutionStrategy
    >>> strategy = EvolutionStrategy([2.0, -1.0], random_state=0)
    >>> for _ in range(300):
    ...     strategy.tell([x @ x for x in strategy.ask()])
    >>> strategy.best_loss < 1e-3
    True
    """

    def __init__(
        self,
        x0: ArrayLike,
        *,
        sigma: ArrayLike | None = None,
        learning_rate: float | None = None,
        population_size: int | None = None,
        bounds: Any = None,
        rank_shaping: bool = True,
        method: Method = "auto",
        random_state: Seed = None,
    ) -> None:
        space = Space(x0, bounds)
        self.mean: NDArray[Any] = space.x0
        d = len(self.mean)
        size = default_population(d) if population_size is None else population_size
        self._n_pairs = count_pairs(size, d)
        self._bounds = space.box
        self.sigma: Any = _first_sigma(sigma, space)
        self.learning_rate = learning_rate
        self._step_sizes()
        self.method_ = resolve_method(method, d, self._n_pairs)
        self.best = self.mean.copy()
        self.best_loss = np.inf
        self.gradient = np.zeros(d)
        self._rank_shaping = check_flag("rank_shaping", rank_shaping)
        self._stream = make_stream(random_state)
        self._momentum = np.zeros(d)
        self._size = np.zeros(d)
        self._n_steps = 0
        # The mean, sigma and directions of the generation that is waiting for its losses.
        self._asked: tuple[NDArray[Any], Any, NDArray[np.float64]] | None = None

    @property
    def population_size(self) -> int:
        """The number of points in a generation."""
        return 2 * self._n_pairs

    def ask(self) -> NDArray[Any]:
        """Return the points to evaluate next.

        Until `tell` is called, asking again gives the same points.

        Returns
        -------
        ndarray of shape (population_size, n_parameters)
            One point in each row. The second half mirrors the first about `mean`, before both are
            clipped to the bounds.
        """
        if self._asked is None:
            sigma, _ = self._step_sizes()
            directions = draw_directions(self.method_, self._stream, len(self.mean), self._n_pairs)
            self._asked = self.mean.copy(), sigma, directions.matrix()
        mean, sigma, noise = self._asked
        points = np.empty((self.population_size, len(mean)), mean.dtype)
        steps = sigma * noise
        np.add(mean, steps, out=points[: self._n_pairs])
        np.subtract(mean, steps, out=points[self._n_pairs :])
        return points.clip(*self._bounds, out=points)

    def tell(self, losses: ArrayLike) -> None:
        """Update the mean from the losses of the points that `ask` returned.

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
        _, learning_rate = self._step_sizes()
        mean, sigma, noise = self._asked
        plus, minus = (_ranks(values) if self._rank_shaping else _clipped(values)).reshape(2, -1)
        with np.errstate(all="ignore"):
            gradient = np.einsum("i,ij->j", (plus - minus) / (2 * self._n_pairs), noise) / sigma
        if not np.isfinite(gradient).all():
            raise ValueError(
                f"Losses from {values.min()} to {values.max()} overflow the gradient at "
                f"sigma={np.min(sigma)}. Rescale them, or use rank_shaping=True."
            )
        self._asked = None
        self.gradient = gradient
        lowest = int(values.argmin())
        if values[lowest] < self.best_loss:
            mirrored, pair = divmod(lowest, self._n_pairs)
            point = mean + (-sigma if mirrored else sigma) * noise[pair]
            self.best = point.astype(mean.dtype).clip(*self._bounds)
            self.best_loss = float(values[lowest])
        if np.isfinite(values).any():
            # A gradient of ranks scales as 1 / sigma. This product stays level if sigma changes.
            step = self._adam(gradient * sigma if self._rank_shaping else gradient)
            self.mean = (self.mean - learning_rate * step).astype(mean.dtype).clip(*self._bounds)

    def _step_sizes(self) -> tuple[Any, Any]:
        sigma = check_sigma(self.sigma, np.equal(*self._bounds))
        if self.learning_rate is None:
            return sigma, sigma / 2
        return sigma, check_number("learning_rate", self.learning_rate)

    def _adam(self, gradient: NDArray[np.float64]) -> NDArray[np.float64]:
        """Adam's step (Kingma and Ba, 2015). With no ε and no squares, it suits any loss scale."""
        self._n_steps += 1
        self._momentum = _BETA1 * self._momentum + (1 - _BETA1) * gradient
        self._size = np.hypot(_BETA2**0.5 * self._size, (1 - _BETA2) ** 0.5 * gradient)
        correction = (1 - _BETA2**self._n_steps) ** 0.5 / (1 - _BETA1**self._n_steps)
        return np.asarray(correction * self._momentum / np.where(self._size > 0, self._size, 1))


def default_population(n_parameters: int) -> int:
    return 2 * min(max(n_parameters, _MIN_PAIRS), _MAX_PAIRS)


def _first_sigma(sigma: ArrayLike | None, space: Space) -> Any:
    steps = np.zeros(len(space.x0))
    if sigma is None:
        steps[space.free] = default_steps(space, _STEP_SHARE)
    else:
        steps[space.free] = check_sigma(sigma, space.fixed)[space.free]
    free = steps[space.free]
    return float(free[0]) if (free == free[0]).all() else steps


def _ranks(values: NDArray[np.float64]) -> NDArray[np.float64]:
    """Ranks scaled from −½ to ½. Equal values share the mean of their ranks."""
    ordered = np.sort(values)
    twice = ordered.searchsorted(values, "left") + ordered.searchsorted(values, "right") - 1
    return np.asarray(twice / (2 * len(values) - 2) - 0.5)


def _clipped(values: NDArray[np.float64]) -> NDArray[np.float64]:
    """The values, with infinities clipped to the range of the finite ones."""
    finite = values[np.isfinite(values)]
    return values.clip(finite.min(), finite.max()) if len(finite) else np.zeros_like(values)
