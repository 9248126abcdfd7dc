"""The model that `orthogon fit` saves: an estimator, and the encoding of its columns."""

from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from orthogon._utils._names import Naming
from orthogon.data._applying import Outputs, Reader, Results, as_written
from orthogon.data._encoding import Encoding
from orthogon.features._sampler import Sampler, feature_map_of
from orthogon.linear._base import RidgeOnFeatures
from orthogon.storage._storable import Storable


class TableModel(Storable):
    """What ``orthogon fit`` and ``orthogon features --save`` write, and `load` gives back.

    It reads a cell of a frame as the commands read one of a file, and any cell may be missing.

    Parameters
    ----------
    encoding : Encoding
        The kind of each column, and how it becomes numbers.
    estimator : RandomFeatureRidge, RandomFeatureClassifier or sampler
        Fitted on the encoded rows.
    target : str, default=None
        The name of the column that it predicts.

    Attributes
    ----------
    estimator : RandomFeatureRidge, RandomFeatureClassifier or sampler
        It takes encoded rows, and cannot learn more.
    target : str or None
        The name of the column that it predicts, or None if it only makes features.

    See Also
    --------
    load : Open a model file.
    RandomFeatureRidge : The same fit, on an array.

    Examples
    --------
    After ``orthogon fit houses.csv --target price -o model.npz``:

    >>> model = orthogon.load("model.npz")  # doctest: +SKIP
    >>> model.predict({"rooms": [3, None], "city": ["Oslo", "Lima"]})  # doctest: +SKIP
    """

    _tag = "TableModel"
    _fields = ("encoding", "estimator", "target")

    def __init__(
        self, encoding: Encoding, estimator: RidgeOnFeatures | Sampler, target: str | None = None
    ) -> None:
        if not isinstance(encoding, Encoding):
            raise TypeError(f"encoding must be an Encoding, got {encoding!r}.")
        if not isinstance(estimator, RidgeOnFeatures | Sampler):
            raise TypeError(f"estimator must be a ridge model or a sampler, got {estimator!r}.")
        if not estimator._fitted or estimator.n_features_in_ != encoding.width:
            raise ValueError("The estimator must be fitted on the encoded columns.")
        self._encoding = encoding
        self.estimator = estimator
        self.target = target

    @property
    def columns(self) -> list[str]:
        """The names of the columns that it reads, with the categories and booleans last."""
        return self._encoding.names

    def predict(self, table: Any) -> NDArray[Any]:
        """Predict the target of each row.

        Parameters
        ----------
        table : table or array-like
            A frame, a dict of columns, a list of records or a file from `open_table`, whose columns
            are matched by name; or an array with the columns in the order of `columns`.

        Returns
        -------
        ndarray of shape (n_rows,)
            Labels, or float64 quantities.

        Warns
        -----
        UserWarning
            If most values of a column are categories that the model never saw.
        """
        if isinstance(self.estimator, Sampler):
            raise ValueError("This model only makes features. Use transform, or `orthogon fit`.")
        like = getattr(self.estimator, "classes_", np.empty(0))[:0]
        return np.asarray(reader_of(self).apply(table, self.estimator.predict, like))

    def transform(self, table: Any) -> NDArray[Any]:
        """Compute the random features of each row.

        Parameters
        ----------
        table : table or array-like
            As for `predict`.

        Returns
        -------
        ndarray of shape (n_rows, n_components)
            The features, in float32.
        """
        features = feature_map_of(sampler_of(self))
        like = np.empty((0, features.n_outputs), np.float32)
        return np.asarray(reader_of(self).apply(table, features, like))

    def __repr__(self) -> str:
        return f"<TableModel of {len(self.columns)} columns: {self.estimator!r}>"

    def _state(self) -> dict[str, Any]:
        return {"encoding": self._encoding, "estimator": self.estimator, "target": self.target}

    @classmethod
    def _restore(cls, state: dict[str, Any]) -> Self:
        model = cls(**state)
        predicts = isinstance(model.estimator, RidgeOnFeatures)
        if not isinstance(model.target, str | None if predicts else type(None)):
            raise ValueError("the target does not match the estimator")
        return model


def sampler_of(model: TableModel) -> Sampler:
    return model.estimator if isinstance(model.estimator, Sampler) else model.estimator.features_


def reader_of(model: TableModel) -> Reader:
    return Reader("TableModel", model._encoding, model.columns, Naming.STRINGS)


def predictions_of(model: TableModel) -> Outputs:
    predict = model.estimator.predict
    if hasattr(model.estimator, "classes_"):
        dtype = as_written(model.estimator.classes_).dtype
        return Outputs([str(model.target)], lambda X: Results(None, predict(X).astype(dtype)))
    return Outputs([str(model.target)], lambda X: Results(predict(X)))


def features_of(model: TableModel) -> Outputs:
    sampler = sampler_of(model)
    features = feature_map_of(sampler)
    return Outputs(sampler.get_feature_names_out().tolist(), lambda X: Results(features(X)))
