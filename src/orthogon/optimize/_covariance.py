"""CMA-ES on mirrored orthogonal samples, with a quadratic model that saves calls."""

import math
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from orthogon._utils._checks import MAX_DIRECTIONS, check_count, check_flag, check_matrix_size
from orthogon._utils._random import Seed, draw_frames, make_stream
from orthogon.directions._methods import Method, draw_directions, resolve_method
from orthogon.optimize._distribution import Reals
from orthogon.optimize._generation import NOT_ASKED, Generation, check_losses, count_pairs
from orthogon.optimize._population import Population
from orthogon.optimize._quadratic import Quadratic
from orthogon.optimize._space import Space
from orthogon.optimize._steps import check_sigma, default_steps, rounding_steps
from orthogon.optimize._surrogate import Surrogate, change_of_shape

# A full covariance takes some d² calls to learn, which above this is seldom affordable.
_MOST_FULL_PARAMETERS = 200

# A fit of the model costs some d⁶ operations: milliseconds at the first limit, which is the
# default's, and most of a second at the other.
_MOST_AUTO_MODELLED = 24
_MOST_MODELLED = 64

# The default `sigma`, as a share of a parameter's range or size.
STEP_SHARE = 0.2

# A trusted model also ranks this many whole generations for each point of a batch after its first.
_MODEL_GENERATIONS_PER_POINT = 0.5

# After a step to the model's minimum, the scales grow by its length to this power.
_STEP_POWER = 0.1

# Haar frames for several generations are drawn at once, up to so many values.
_DRAWN_VALUES = 2048


class _Batch(NamedTuple):
    """Points that wait for their losses: the model's minimum, if `proposed`, and then `members`."""

    points: NDArray[Any]
    members: NDArray[np.intp]
    proposed: bool


class CovarianceStrategy:
    """CMA-ES on mirrored orthogonal samples: a gradient-free minimiser, driven by `ask` and `tell`.

    It learns the scale of each parameter and the correlations between them, so it follows narrow
    and curved valleys. Where a quadratic model predicts the losses, it asks for the model's
    minimum and lets the model rank points in place of calls. A strategy can be pickled at any
    point, and resumes exactly.

    Parameters
    ----------
    x0 : array-like of shape (n_parameters,)
        The starting point. Points are float32 if it is, and otherwise float64.
    sigma : float, array-like of shape (n_parameters,) or None, default=None
        The first standard deviation of all parameters, or of each; with `log`, of the natural
        logarithm. About a third of the distance to the minimum is best. None is a fifth of the
        range between a parameter's bounds, or else of its size in `x0`.
    population_size : int or None, default=None
        The number of points in a generation: even, and at least 4. None is about
        4 + 3 ln(n_parameters). More are slower, but see past local minima and noise.
    bounds : sequence, scipy.optimize.Bounds or None, default=None
        Limits that no point leaves: a (low, high) for each parameter, or one for all. None is no
        limit. Equal limits fix a parameter.
    integrality : bool, array-like of shape (n_parameters,) or None, default=None
        True for each parameter that takes whole numbers only. They are still floats in a point.
    log : bool, array-like of shape (n_parameters,) or None, default=None
        True for each parameter to search on a log scale. It must be positive.
    surrogate : bool or "auto", default="auto"
        Whether to use the quadratic model. "auto" does so up to 24 free parameters, and True is
        refused above 64. Without it, only the order of the losses matters.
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
    .. [3] N. Hansen, "A global surrogate assisted CMA-ES", GECCO, 2019.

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
        sigma: ArrayLike | None = None,
        population_size: int | None = None,
        bounds: Any = None,
        integrality: ArrayLike | None = None,
        log: ArrayLike | None = None,
        surrogate: bool | Literal["auto"] = "auto",
        diagonal: bool | None = None,
        method: Method = "auto",
        random_state: Seed = None,
    ) -> None:
        space = Space(x0, bounds, integrality, log)
        d = len(space.free)
        if sigma is None:
            scales = default_steps(space, STEP_SHARE)
        else:
            scales = check_sigma(sigma, space.fixed)[space.free]
        scales = np.maximum(scales, 4 * rounding_steps(space, space.coordinates(space.x0)))
        size = default_population(d) if population_size is None else population_size
        self._n_pairs = count_pairs(size, len(space.x0), fewest=4)
        if diagonal is None:
            diagonal = d > _MOST_FULL_PARAMETERS
        if not check_flag("diagonal", diagonal):
            check_matrix_size(d, d, "Use diagonal=True.")
        self.method_ = resolve_method(method, d, self._n_pairs)
        self.best = space.x0.copy()
        self.best_loss = math.inf
        self._population = Population.around_start(space, scales, self._n_pairs, diagonal)
        self._surrogate = None
        if _wants_surrogate(surrogate, d):
            self._surrogate = Surrogate(
                self._population.gaussian.scales, size, size / default_population(d)
            )
        self._stream = make_stream(random_state)
        self._drawn: list[Reals] = []
        self._generation: Generation | None = None
        self._asked: _Batch | None = None

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state if "_population" in state else _from_format_1(state))

    @property
    def population_size(self) -> int:
        """The number of points in a generation."""
        return 2 * self._n_pairs

    @property
    def mean(self) -> NDArray[Any]:
        """The centre of the search. Under noise it is a better answer than `best`."""
        return self._population.mean

    @property
    def sigma(self) -> NDArray[np.float64]:
        """The current standard deviation of each parameter, which is 0 for a fixed one."""
        space = self._population.space
        scales = np.zeros(len(space.x0))
        scales[space.free] = self._population.gaussian.scales
        return np.where(space.fixed, 0, scales)

    def ask(self, batch_size: int | None = None) -> NDArray[Any]:
        """Return the points to evaluate next.

        Until `tell` is called, asking again gives the same points.

        Parameters
        ----------
        batch_size : int or None, default=None
            The most points to return. None is `population_size`. Smaller batches take fewer calls
            in all, since the model learns from each; so ask for as many as you evaluate at once.

        Returns
        -------
        ndarray of shape (n_points, n_parameters)
            One point in each row: a whole generation, unless `batch_size` has split it. Without
            the model, its second half mirrors its first about `mean`, before both are folded into
            the bounds.
        """
        if batch_size is None:
            batch_size = self.population_size
        count = check_count("batch_size", batch_size, MAX_DIRECTIONS)
        if self._asked is None:
            self._asked = self._choose(min(count, self.population_size))
        return self._asked.points.copy()

    def tell(self, losses: ArrayLike) -> None:
        """Learn from the losses of the points that `ask` returned.

        Parameters
        ----------
        losses : array-like of shape (n_points,)
            The loss of each point, in the same order. NaN counts as the worst loss.

        Raises
        ------
        RuntimeError
            If `ask` has not been called since the last update.
        """
        if self._asked is None:
            raise RuntimeError(NOT_ASKED)
        batch = self._asked
        values = check_losses(losses, len(batch.points))
        self._asked = None
        step = None
        if self._surrogate and batch.proposed:
            proposal = self._population.space.coordinates(batch.points[0])
            step = self._surrogate.judge(proposal, float(values[0]))
        self._record(batch.points, values)
        trusted = False
        if self._generation:
            self._generation.losses[batch.members] = values[batch.proposed :]
            trusted = self._advance(self._generation, batch, values)
        else:
            self._refit()
        # A trusted model has already led the mean there.
        if step is not None and not trusted and values.argmin() == 0:
            self._population.move_to(proposal)
            self._population.rescale(min(max(step, 0.1), 3) ** _STEP_POWER)
            self._generation = None

    @property
    def _model(self) -> Quadratic | None:
        return self._surrogate.model if self._surrogate else None

    @property
    def _learns_from_each_call(self) -> bool:
        return self._surrogate is not None and not self._surrogate.resting

    def _choose(self, count: int) -> _Batch:
        space = self._population.space
        proposal = None
        if self._surrogate and self._generation is None:
            proposal = self._surrogate.propose(space)
        if proposal is not None and count == 1:
            return _Batch(proposal[None], np.arange(0), proposed=True)
        if self._generation is None:
            self._generation = self._sample()
        members = self._most_promising(self._generation, count - (proposal is not None))
        points = self._generation.points[members]
        if proposal is not None:
            points = np.vstack([proposal, points])
        return _Batch(points, members, proposal is not None)

    def _most_promising(self, generation: Generation, count: int) -> NDArray[np.intp]:
        waiting = generation.waiting()
        if count >= len(waiting) or self._surrogate is None or self._model is None:
            return waiting[:count]
        space = self._population.space
        rows = space.coordinates(generation.points[waiting])
        order = self._model(rows).argsort()
        if space.whole.all():  # points then recur, and teach nothing new
            known = [self._surrogate.remembers(row) for row in rows[order]]
            order = order[np.argsort(known, kind="stable")]
        return waiting[order[:count]]

    def _record(self, points: NDArray[Any], losses: Reals) -> None:
        lowest = losses.argmin()
        if losses[lowest] < self.best_loss:
            self.best = points[lowest].copy()
            self.best_loss = float(losses[lowest])
        if self._surrogate:
            self._surrogate.remember(self._population.space.coordinates(points), losses)

    def _refit(self) -> None:
        if self._surrogate and not self._surrogate.resting:
            self._surrogate.refit(self._population.whitening())

    def _advance(self, generation: Generation, batch: _Batch, losses: Reals) -> bool:
        """End the generation if it can be ranked. Return whether the model was trusted to."""
        size = self.population_size
        n_seen = size - len(generation.waiting())
        complete = n_seen + batch.proposed >= size
        if not complete and n_seen < generation.next_fit:
            return False
        generation.next_fit = 4 * n_seen // 3  # so that a large population needs few fits
        self._refit()
        trusted = self._surrogate is not None and self._surrogate.trusted(n_seen / size)
        if complete or (trusted and np.isfinite(losses).all() and not self._on_plateau()):
            self._end(generation, trusted, len(losses))
            return trusted
        return False

    def _on_plateau(self) -> bool:
        return self._surrogate is not None and self._surrogate.on_plateau

    def _end(self, generation: Generation, trusted: bool, batch_size: int) -> None:
        population = self._population
        model = self._model
        losses = generation.losses
        if len(generation.waiting()):
            rows = population.space.coordinates(generation.points)
            generation.fill_in(model(rows) if model else np.full(len(rows), np.inf))
        if model and trusted:
            population.gaussian.reshape(change_of_shape(model))
        if losses.min() == math.inf > self.best_loss:
            population.retreat_to(self.best)
        else:
            population.update(generation.normals, losses)
        if model and trusted:
            self._search_model(model, batch_size)
        if self._surrogate:
            self._surrogate.end_generation(trusted)
        self._generation = None

    def _search_model(self, model: Quadratic, batch_size: int) -> None:
        """Make up, without calls, for the generations that smaller batches would have ended."""
        d = len(model.centre)
        n_points = min(batch_size, default_population(d)) - 1
        for _ in range(int(_MODEL_GENERATIONS_PER_POINT * model.agreement * n_points)):
            imagined = self._sample()
            rows = self._population.space.coordinates(imagined.points)
            self._population.update(imagined.normals, model(rows))

    def _sample(self) -> Generation:
        self._drawn = self._drawn or self._draw()
        normals = self._drawn.pop()
        return Generation(normals, self._population.points(normals))

    def _draw(self) -> list[Reals]:
        d = len(self._population.space.free)
        n_pairs = self._n_pairs
        if self.method_ != "haar":
            return [draw_directions(self.method_, self._stream, d, n_pairs).matrix()]
        count = 1 + _DRAWN_VALUES // (n_pairs * d)
        width = min(n_pairs, d)
        n_blocks = -(-n_pairs // d)
        frames = draw_frames(self._stream, count * n_blocks, width, d).reshape(count, -1, d)
        return list(frames[:, :n_pairs] * np.sqrt(self._stream.chisquare(d, (count, n_pairs, 1))))


def default_population(n_parameters: int) -> int:
    return 2 * math.ceil((4 + int(3 * math.log(n_parameters))) / 2)


def _wants_surrogate(surrogate: object, d: int) -> bool:
    if isinstance(surrogate, str) and surrogate == "auto":
        return d <= _MOST_AUTO_MODELLED
    if not isinstance(surrogate, bool | np.bool_):
        raise ValueError(f"surrogate must be 'auto', True or False, got {surrogate!r}.")
    if surrogate and d > _MOST_MODELLED:
        raise ValueError(
            f"A quadratic model of {d:,} parameters is past the limit of {_MOST_MODELLED}. Use "
            "surrogate=False."
        )
    return bool(surrogate)


def _from_format_1(old: dict[str, Any]) -> dict[str, Any]:
    """Such a search had no model, and goes on without one."""
    space = Space(old["_x0"], old["_box"].T)
    parts = (old[name] for name in ("_gaussian", "_folding", "_narrowest", "_widest"))
    kept = "best", "best_loss", "method_", "_n_pairs", "_stream", "_drawn"
    state = {name: old[name] for name in kept}
    state["_population"] = Population(space, *parts)
    state["_surrogate"] = state["_generation"] = state["_asked"] = None
    if old["_asked"] is not None:
        normals, points = old["_asked"]
        state["_generation"] = Generation(normals, points)
        state["_asked"] = _Batch(points, np.arange(len(points)), proposed=False)
    return state
