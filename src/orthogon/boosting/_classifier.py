"""Classification on a raw table."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from orthogon._utils._random import Seed
from orthogon.boosting._estimator import TableEstimator
from orthogon.directions._methods import Method
from orthogon.estimator._scoring import Classifier


class TableClassifier(Classifier, TableEstimator):
    """Predict a class, and its probability, from a raw table, with nothing to tune.

    It learns a metric on the columns and on the words of their text, boosts blocks of orthogonal
    random features under that metric, and blends in shallow trees. Every setting is chosen on
    held-out rows.

    Parameters
    ----------
    class_weight : dict, "balanced" or None, default=None
        A factor for the weights of each class's rows, by its label. "balanced" gives every class
        the same total weight. A key that is no class is refused, unless every class has its own.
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
    classes_ : ndarray of shape (n_classes,)
        The sorted labels, of which there may be up to 1,000.
    baseline_ : ndarray of shape (n_classes,)
        The mean probabilities over the background, from which `explain` starts.
    feature_importances_ : ndarray of shape (n_features_in_,)
        Each column's share of the squared change in the predictions when it is shuffled.
    validation_scores_ : dict
        Accuracy on held-out rows that chose nothing. "rows" is for rows like those of `fit`. If the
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
    TableRegressor : The same model, for quantities.
    RandomFeatureClassifier : One ridge fit, in one pass, to an array of numbers.

    References
    ----------
    .. [1] F. X. Yu et al., "Orthogonal random features", NIPS, 2016.
    .. [2] Y. Gorishniy, I. Rubachev and A. Babenko, "On embeddings for numerical features in
       tabular deep learning", NeurIPS, 2022.

    Examples
    --------
    >>> table = {"size": [1.2, 0.8, None, 3.1, 2.9, 3.4] * 10, "colour": list("rrrggg") * 10}
    >>> model = TableClassifier(random_state=0).fit(table, (["plum"] * 3 + ["pear"] * 3) * 10)
    >>> model.predict({"size": [None, 3.0], "colour": ["r", "g"]}).tolist()
    ['plum', 'pear']
    """

    def __init__(
        self,
        *,
        class_weight: Mapping[Any, float] | str | None = None,
        time_limit: float | None = None,
        categorical: Any = None,
        method: Method = "auto",
        verbose: bool = False,
        random_state: Seed = None,
    ) -> None:
        self.class_weight = class_weight
        self.time_limit = time_limit
        self.categorical = categorical
        self.method = method
        self.verbose = verbose
        self.random_state = random_state

    @property
    def classes_(self) -> Any:
        """The sorted labels."""
        if not self._fitted:
            raise AttributeError("classes_")
        return self._model.classes

    @classes_.setter
    def classes_(self, labels: Any) -> None:
        self._model = replace(self._model, classes=np.asarray(labels))

    def predict(self, X: Any) -> Any:
        """Predict the most probable class of each row.

        Parameters
        ----------
        X : table or array-like of shape (n_samples, n_features)
            Rows with the columns that `fit` saw, in any of its forms. Any cell may be missing.

        Returns
        -------
        ndarray or Dask array of shape (n_samples,)
            Labels from `classes_`. Lazy for Dask input.
        """
        return self._fitted_model().predict(X)

    def predict_proba(self, X: Any) -> Any:
        """Predict the probability of each class, for each row.

        Parameters
        ----------
        X : table or array-like of shape (n_samples, n_features)
            Rows with the columns that `fit` saw, in any of its forms. Any cell may be missing.

        Returns
        -------
        ndarray or Dask array of shape (n_samples, n_classes)
            Its columns are in the order of `classes_`. Lazy for Dask input.
        """
        return self._fitted_model().predict_proba(X)
