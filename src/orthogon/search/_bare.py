"""The quantiser without scikit-learn: its settings, its fit to a sample, and its stored form."""

from numbers import Real
from typing import Any

import numpy as np

from orthogon._utils._checks import check_count
from orthogon._utils._random import Seed, make_stream
from orthogon.estimator._bare import BareEstimator
from orthogon.search._codec import Codec
from orthogon.search._fitting import MAX_WIDTH, fit_codec
from orthogon.search._scalars import CORRECTION_BITS


class BareQuantizer(BareEstimator, stand_in=True):
    """All that an index needs of a fitted `VectorQuantizer`."""

    _tag = "VectorQuantizer"
    _fields = ("codec",)

    def __init__(
        self, *, bits: float = 2, metric: str = "cosine", random_state: Seed = None
    ) -> None:
        self.bits = bits
        self.metric = metric
        self.random_state = random_state

    def _check_rows(self, X: Any) -> Any:
        """The commands give only arrays, of the right width."""
        return X

    def _fitted_state(self) -> dict[str, Any]:
        return {"codec": self._codec}

    def _restore_fitted(self, state: dict[str, Any]) -> None:
        codec = state["codec"]
        if not isinstance(codec, Codec) or len(codec.centre) != self.n_features_in_:
            raise ValueError("the codec does not match the features")
        self._codec, self.code_size_ = codec, codec.n_outputs


def fit_sample(quantizer: BareQuantizer, sample: Any) -> None:
    width = check_count("The number of columns", sample.shape[1], MAX_WIDTH)
    stream = make_stream(quantizer.random_state)
    codec = fit_codec(sample, float(quantizer.bits), quantizer.metric, stream)
    quantizer.n_features_in_ = width
    quantizer._restore_fitted({"codec": codec})
    quantizer._fitted = True


def check_settings(quantizer: BareQuantizer) -> None:
    bits, metric = quantizer.bits, quantizer.metric
    if not isinstance(bits, Real) or isinstance(bits, bool) or not 0.25 <= float(bits) <= 8:
        raise ValueError(f"bits must be a number from 0.25 to 8, got {bits!r}.")
    if not isinstance(metric, str) or metric not in CORRECTION_BITS:
        raise ValueError(f"metric must be 'cosine', 'ip' or 'l2', got {metric!r}.")


def check_codes(values: object, code_size: int) -> Any:
    codes = np.asarray(values)
    if codes.dtype.kind not in "iu" or codes.shape[1:] != (code_size,):
        raise ValueError(
            f"Codes must be rows of {code_size} bytes, got shape {codes.shape} and dtype "
            f"{codes.dtype}. Pass what this quantiser's `transform` returned."
        )
    if codes.dtype != np.uint8 and (outside := codes[(codes < 0) | (codes > 255)]).size:
        raise ValueError(f"Codes must be bytes, from 0 to 255; got {outside[0]}.")
    return codes.astype(np.uint8, copy=False)
