"""Random Fourier features of the Gaussian kernel."""

import math
from typing import Any

from numpy.typing import NDArray

from orthogon._checks import check_number
from orthogon._random import Seed, Stream
from orthogon.ensembles._directions import Directions
from orthogon.ensembles._methods import Method
from orthogon.ensembles._radii import GAUSSIAN
from orthogon.features._bandwidth import resolve_gamma
from orthogon.features._fourier import FourierSampler


class RBFSampler(FourierSampler):
    """Features whose inner products estimate the Gaussian kernel exp(−γ‖x − y‖²).

    A replacement for `sklearn.kernel_approximation.RBFSampler`. The columns are the cosines and
    then the sines of √(2γ)·w·x, over the directions w of a `GaussianEnsemble`, all times
    √(2 / n_components) (Rahimi and Recht, 2007; Yu et al., 2016). If `n_components` is odd, the
    last column is a cosine with a random phase.

    Parameters
    ----------
    gamma : float, "scale" or "median", default=1.0
        "scale" is 1 / (n_features · X.var()). "median" is 1 / (2 · the median squared distance
        between distinct rows), among at most 1,000 rows. Constant data gives 1 by either rule.
    n_components : int, default=100
        The number of output columns.
    method : str or callable, default="auto"
        How the directions are drawn; see `GaussianEnsemble`.
    random_state : None, int, Generator or RandomState, default=None
        A seed gives other numbers than it does in scikit-learn.

    Attributes
    ----------
    gamma_ : float
        The γ in use.
    method_ : str or callable
        The method in use.
    random_weights_, random_offset_ : ndarray
        As in scikit-learn, but computed when read, since `transform` does not need them.

    Examples
    --------
    >>> Z = RBFSampler(gamma=0.5, n_components=2048, random_state=0).fit_transform([[0], [1]])
    >>> print(f"{Z[0] @ Z[1]:.2f} {math.exp(-0.5):.2f}")
    0.61 0.61
    """

    def __init__(
        self,
        *,
        gamma: float | str = 1.0,
        n_components: int = 100,
        method: Method = "auto",
        random_state: Seed = None,
    ) -> None:
        self.gamma = gamma
        self.n_components = n_components
        self.method = method
        self.random_state = random_state

    def _reads_rows(self) -> bool:
        return isinstance(self.gamma, str)

    def _draw(self, X: Any, weights: NDArray[Any] | None, stream: Stream) -> Directions:
        self.gamma_ = resolve_gamma(self.gamma, X, weights)
        return self._draw_waves(stream, math.sqrt(2 * self.gamma_), GAUSSIAN)

    def _fitted_state(self) -> dict[str, Any]:
        return super()._fitted_state() | {"gamma": self.gamma_}

    def _restore_fitted(self, state: dict[str, Any]) -> None:
        super()._restore_fitted(state)
        self.gamma_ = check_number("gamma", state["gamma"])
