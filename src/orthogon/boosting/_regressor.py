"""Regression on a raw table."""

from typing import Any

from orthogon._utils._random import Seed
from orthogon.boosting._estimator import TableEstimator
from orthogon.directions._methods import Method
from orthogon.estimator._scoring import Regressor


class TableRegressor(Regressor, TableEstimator):
    """Predict a quantity from a raw table, with nothing to tune.

    It learns a metric on the columns and on the words of their text, boosts blocks of orthogonal
    random features under that metric, and blends in shallow trees. Every setting is chosen on
    held-out rows.

    Parameters
    ----------
    loss : {"auto", "squared", "poisson", "tweedie"}, default="auto"
        The last two have a log link, and need a target that is never negative: Poisson's for
        counts, and Tweedie's, of power 1.5, for amounts. "auto" weighs them on held-out rows. Under
        any loss, if no training target is negative then no prediction or lower end is.
    time_limit : float, default=None
        Seconds that `fit` may take. A seed then no longer fixes the model.
    categorical : list of str or int, default=None
        The names or places of columns to read as categories, though they hold numbers.
    method : str or callable, default="auto"
        How the directions are drawn. `GaussianEnsemble` lists the choices.
    verbose : bool, default=False
        Show a progress bar on standard error.
    random_state : int, Generator, RandomState or None, default=None
        Seeds the directions and the splits. With an integer, the same table gives the same model
        at any number of threads.

    Attributes
    ----------
    loss_ : str
        The loss that was used.
    baseline_ : float
        The mean prediction over the background, from which `explain` starts.
    feature_importances_ : ndarray of shape (n_features_in_,)
        Each column's share of the squared change in the predictions when it is shuffled.
    validation_scores_ : dict
        R² on held-out rows that chose nothing. "rows" is for rows like those of `fit`. If the
        table has entities, "groups" is for new ones; and if it has a time, "future" is for later
        rows. They are those of members that never saw the rows; the whole model is a little better.
    validation_score_ : float
        The lowest of those.
    n_features_in_ : int
        The number of columns that `fit` saw.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        The names of those columns, if they were all strings. Later frames are matched by name,
        whether or not they were.

    See Also
    --------
    TableClassifier : The same model, for classes.
    RandomFeatureRidge : One ridge fit, in one pass, to an array of numbers.

    References
    ----------
    .. [1] F. X. Yu et al., "Orthogonal random features", NIPS, 2016.
    .. [2] Y. Gorishniy, I. Rubachev and A. Babenko, "On embeddings for numerical features in
       tabular deep learning", NeurIPS, 2022.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn.datasets import make_friedman1
    >>> X, y = make_friedman1(2000, noise=0.5, random_state=0)
    >>> model = TableRegressor(random_state=0).fit(X[:1500], y[:1500])
    >>> model.score(X[1500:], y[1500:]) > 0.97
    True
    >>> np.flatnonzero(model.feature_importances_ > 0.01)
    array([0, 1, 2, 3, 4])
    """

    def __init__(
        self,
        *,
        loss: str = "auto",
        time_limit: float | None = None,
        categorical: Any = None,
        method: Method = "auto",
        verbose: bool = False,
        random_state: Seed = None,
    ) -> None:
        self.loss = loss
        self.time_limit = time_limit
        self.categorical = categorical
        self.method = method
        self.verbose = verbose
        self.random_state = random_state

    @property
    def loss_(self) -> str:
        """The loss that was used."""
        if not self._fitted:
            raise AttributeError("loss_")
        return str(self._model.loss)

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__({"loss": "auto"} | state)  # a pickle before format 5 has none

    def predict(self, X: Any) -> Any:
        """Predict the target of each row.

        Parameters
        ----------
        X : table or array-like of shape (n_samples, n_features)
            Rows with the columns that `fit` saw, in any of its forms. Any cell may be missing.

        Returns
        -------
        ndarray or Dask array of shape (n_samples,)
            The predictions, in float64. Lazy for Dask input.
        """
        return self._fitted_model().predict(X)

    def predict_interval(self, X: Any, coverage: float = 0.9) -> Any:
        """Give each row an interval around its prediction, wider where errors are larger.

        The intervals are split conformal: over rows like those of `fit`, they hold the true target
        at least as often as `coverage` says, on average, with every row counted alike. A row that
        is later, of a new entity or category, or newly lacks a cell gets a width that was
        calibrated on such rows.

        Parameters
        ----------
        X : table or array-like of shape (n_samples, n_features)
            Rows with the columns that `fit` saw, in any of its forms. Any cell may be missing.
        coverage : float, default=0.9
            The share of the targets that the intervals should hold, between 0 and 1.

        Returns
        -------
        ndarray or Dask array of shape (n_samples, 2)
            The lower and the upper ends. Lazy for Dask input.

        Raises
        ------
        ValueError
            If too few rows were held out for this coverage. A fifth of them are, and 0.9 needs 9.
        """
        return self._fitted_model().predict_interval(X, coverage)
