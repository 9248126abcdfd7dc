"""Classification on a raw table."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.utils.multiclass import check_classification_targets

from orthogon._utils._checks import check_number
from orthogon._utils._names import abbreviate
from orthogon.estimator._scoring import Classifier
from orthogon.tables._tally import MOST_CATEGORIES
from orthogon.tabular._bare import BareClassifier
from orthogon.tabular._dask_tables import ToTargets
from orthogon.tabular._table_estimator import TableEstimator, ensemble_of
from orthogon.tabular.boosting._ensemble import Ensemble
from orthogon.tabular.boosting._rows import Encoded


class TableClassifier(Classifier, TableEstimator, BareClassifier):
    """Predict a class, and its probability, from a raw table, with nothing to tune.

    It learns a metric on the columns, and then boosts blocks of orthogonal random features under
    that metric. Every setting is chosen on held-out rows.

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
    feature_importances_ : ndarray of shape (n_features_in_,)
        Each column's share of the squared change in the predictions when it is shuffled.
    validation_score_ : float
        Accuracy on up to 4,000 held-out rows that chose nothing. It is that of the members
        that never saw those rows, and the whole model is a little better as a rule.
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

    _tag = BareClassifier._tag

    def predict(self, X: Any) -> Any:
        """Predict the most probable class of each row.

        Parameters
        ----------
        X : data frame, dict of columns or array-like of shape (n_samples, n_features)
            Rows with the columns that `fit` saw. Any cell may be missing.

        Returns
        -------
        ndarray or Dask array of shape (n_samples,)
            Labels from `classes_`. Lazy for Dask input.
        """
        return self._apply(X, partial(_labels, ensemble_of(self), self.classes_), self.classes_[:0])

    def predict_proba(self, X: Any) -> Any:
        """Predict the probability of each class, for each row.

        Parameters
        ----------
        X : data frame, dict of columns or array-like of shape (n_samples, n_features)
            Rows with the columns that `fit` saw. Any cell may be missing.

        Returns
        -------
        ndarray or Dask array of shape (n_samples, n_classes)
            Its columns are in the order of `classes_`. Lazy for Dask input.
        """
        return self._apply(X, ensemble_of(self).predict, np.empty((0, len(self.classes_))))

    def _numeric_targets(self, y: NDArray[Any]) -> NDArray[Any]:
        if y.dtype == object and all(isinstance(label, bool | int | float) for label in y):
            y = np.array(y.tolist())  # as from a nullable column of pandas
        if y.dtype.kind == "f" and np.isinf(y).any():
            raise ValueError("y holds infinity. Drop those rows.")
        try:
            classes, indices = np.unique(y, return_inverse=True)
        except TypeError as error:
            raise ValueError(f"The labels in y must be of one type ({error}).") from error
        check_classification_targets(classes.repeat(3))  # or they would look like measurements
        if not 2 <= len(classes) <= MOST_CATEGORIES:
            raise ValueError(
                f"y needs from 2 to {MOST_CATEGORIES:,} classes, got {len(classes):,} class(es). "
                "For a quantity, use TableRegressor."
            )
        self.classes_ = classes
        return indices

    def _to_targets(self) -> ToTargets:
        return partial(_indices, self.classes_)

    def _class_weights(self, targets: NDArray[Any], weights: NDArray[Any]) -> NDArray[np.float64]:
        labels, given = self.classes_.tolist(), self.class_weight
        if isinstance(given, str) and given == "balanced":
            found = np.bincount(targets, weights)
            return np.asarray(np.divide(found.max(), found, np.ones(len(labels)), where=found > 0))
        if given is not None and not isinstance(given, Mapping):
            raise ValueError(f"class_weight must be a dict, 'balanced' or None, got {given!r}.")
        # A fold may lack a rare class, so a spare key is refused only if a class goes without one.
        unknown = [key for key in given or () if key not in labels]
        if unknown and not all(label in (given or ()) for label in labels):
            raise ValueError(
                f"class_weight has {abbreviate(unknown)}, but the classes are "
                f"{abbreviate(labels)}. Correct it; or, if some classes may be absent, give "
                "every class a weight."
            )
        factors = [check_number("A class_weight", (given or {}).get(label, 1)) for label in labels]
        if not any(factors):
            raise ValueError("Every class_weight is zero. At least one must be non-zero.")
        return np.array(factors)


def _indices(classes: NDArray[Any], y: NDArray[Any]) -> NDArray[np.intp]:
    return classes.searchsorted(y)


def _labels(ensemble: Ensemble, classes: NDArray[Any], encoded: Encoded) -> NDArray[Any]:
    return np.asarray(classes[ensemble.likeliest(encoded)])
