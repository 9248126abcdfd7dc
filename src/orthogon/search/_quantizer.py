"""The scikit-learn transformer from vectors to trellis codes."""

from typing import Any, Self

import numpy as np
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from orthogon._utils._checks import check_count
from orthogon._utils._dask_rows import is_dask
from orthogon._utils._names import Naming, naming_of
from orthogon._utils._random import Seed
from orthogon.estimator._base import Estimator
from orthogon.estimator._dask import apply_to_rows, as_row_blocks, map_rows, take_rows
from orthogon.search._fitting import MAX_WIDTH, sample_size
from orthogon.search._quantization import Quantization, check_codes
from orthogon.search._vectors import as_floats, chunks, lengths
from orthogon.storage._storable import Storable


class VectorQuantizer(ClassNamePrefixFeaturesOutMixin, TransformerMixin, Estimator):  # type: ignore[misc]
    """Compress vectors to a few bits a coordinate, so as to keep their nearest neighbours.

    Bits are shared among the principal axes. The axes that get equal shares are rotated together,
    which makes their coordinates Gaussian, and a trellis code rounds all of a vector's coordinates
    at once. There is no codebook to train. From fewer rows the axes are trusted less, and from
    fewer than 20, or above 4,096 columns, a plain rotation takes their place.

    Parameters
    ----------
    bits : float, default=2
        The bits for each coordinate, from 0.25 to 8, with the vector's scale included.
    metric : {"cosine", "ip", "l2"}, default="cosine"
        What neighbours will be ranked by: cosine, inner product or Euclidean distance. Under
        "cosine", a vector's length is not kept, and a zero vector is refused.
    random_state : int, Generator, RandomState or None, default=None
        Seeds the rotations. Keep a fitted quantiser with `save`: codes belong to that very fit.

    Attributes
    ----------
    code_size_ : int
        The bytes of a code: ``ceil(bits * n_features / 8)``, and at least 4, or 2 under "ip".
    n_features_in_ : int
        The number of columns that `fit` saw.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        The names of those columns, if they were all strings.

    See Also
    --------
    VectorIndex : Searches the codes.

    References
    ----------
    .. [1] M. W. Marcellin and T. R. Fischer, "Trellis coded quantization of memoryless and
       Gauss-Markov sources", IEEE Transactions on Communications, 1990.

    Examples
    --------
    >>> import numpy as np
    >>> from orthogon import VectorQuantizer
    >>> X = np.random.default_rng(0).standard_normal((1000, 256))
    >>> quantizer = VectorQuantizer(bits=4, metric="l2", random_state=0)
    >>> codes = quantizer.fit_transform(X)
    >>> print(codes.shape, np.mean((quantizer.inverse_transform(codes) - X) ** 2).round(2))
    (1000, 128) 0.01
    """

    def __init__(
        self, *, bits: float = 2, metric: str = "cosine", random_state: Seed = None
    ) -> None:
        self.bits = bits
        self.metric = metric
        self.random_state = random_state

    def fit(self, X: Any, y: object = None) -> Self:
        """Learn the centre and the axes of the rows of `X`.

        Parameters
        ----------
        X : {array-like, sparse matrix, Dask array or frame} of shape (n_samples, n_features)
            Rows like those that will be encoded. Of many, some thousands are used, evenly spaced.
            A few that lie very far from the others have no part in the fit.
        y : object, default=None
            Ignored, and accepted for use in a pipeline.

        Returns
        -------
        self
            The fitted estimator.
        """
        self._mark_unfitted()
        unfitted = self._as_value()
        X = self._check_first_rows(X, finite=False)
        width = check_count("The number of columns", X.shape[1], MAX_WIDTH)
        # scikit-learn's check would take a mask as large as an array of float16.
        if not is_dask(X):
            for part in chunks(*X.shape):
                lengths(as_floats(X[part]))
        _, sample, _ = take_rows(X, None, sample_size(width))
        return self._hold(unfitted.fitted_to(sample))

    def transform(self, X: Any) -> Any:
        """Encode each row.

        Parameters
        ----------
        X : {array-like, sparse matrix, Dask array or frame} of shape (n_samples, n_features)
            Finite rows, with the columns that `fit` saw.

        Returns
        -------
        ndarray or Dask array of shape (n_samples, code_size_)
            The codes, as uint8. For Dask input the result is lazy, and a later `fit` does not
            change it.
        """
        X = self._check_rows(X)
        return apply_to_rows(self._codec, X)

    def inverse_transform(self, X: Any) -> Any:
        """Return the vectors that codes stand for.

        Parameters
        ----------
        X : {array-like, Dask array} of shape (n_samples, code_size_)
            Codes from this quantiser's `transform`.

        Returns
        -------
        ndarray or Dask array of shape (n_samples, n_features)
            The vectors, which under "cosine" have length 1. They are float32, unless the fitted
            rows lay too far from the origin for that, or were of extreme scale.
        """
        check_is_fitted(self)
        codec = self._codec

        def decode(codes: Any) -> Any:
            return codec.decode(check_codes(codes, codec.n_outputs))

        if not is_dask(X):
            return decode(X)
        X = as_row_blocks(X)
        nothing = decode(np.empty((0, *X.shape[1:]), X.dtype))
        return map_rows(decode, X, nothing.dtype, nothing.shape[1])

    def _hold(self, value: Quantization) -> Self:
        self._codec = value.codec
        self.n_features_in_ = value.width
        self.code_size_: int = value.codec.n_outputs
        self._fitted = True
        return self

    def _as_value(self) -> Quantization:
        parameters = {"bits": self.bits, "metric": self.metric, "random_state": self.random_state}
        if not self._fitted:
            return Quantization(parameters, output=self._output)
        names = self._column_names()
        return Quantization(parameters, self._codec, names, self._naming(), self._output)

    def _naming(self) -> Naming:
        return naming_of(getattr(self, "feature_names_in_", None), self._labels, None)

    def _to_save(self) -> Storable:
        check_is_fitted(self)
        # A subclass is refused, since it would come back as another class.
        return self._as_value() if type(self) is VectorQuantizer else self

    @classmethod
    def _around(cls, value: Quantization) -> Self:
        quantizer = cls(**value.parameters)
        quantizer._restore_output(value.output)
        quantizer._name_columns(value.names, value.naming)
        return quantizer._hold(value) if value.codec else quantizer

    @property
    def _n_features_out(self) -> int:
        """scikit-learn names the output columns from this."""
        return self.code_size_

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = []
        return tags
