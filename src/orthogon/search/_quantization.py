"""A quantiser as an immutable value, which an index holds and a file stores."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from numbers import Real
from pkgutil import resolve_name
from typing import Any, Self

import numpy as np

from orthogon._utils._checks import check_count
from orthogon._utils._names import Naming, checked_names
from orthogon._utils._random import make_stream
from orthogon._utils._runtime import apply_cpu_quota
from orthogon.search._codec import Codec
from orthogon.search._fitting import MAX_WIDTH, fit_codec
from orthogon.search._scalars import CORRECTION_BITS
from orthogon.storage._storable import Storable

apply_cpu_quota()

# Of an index that is given no quantiser.
DEFAULTS: dict[str, Any] = {"bits": 2, "metric": "cosine", "random_state": 0}


@dataclass(frozen=True, eq=False)
class Quantization(Storable):
    """The parameters of a `VectorQuantizer` and, once it has seen rows, its codec."""

    parameters: Mapping[str, Any]
    codec: Any = None
    names: list[str] | None = None  # of the columns
    naming: Naming = Naming.POSITIONS
    output: str | None = None  # as `set_output` chose

    _tag = "VectorQuantizer"
    _fields = ("parameters", "codec", "names", "naming", "output")

    def __post_init__(self) -> None:
        if self.codec:  # the parameters are then only for another fit
            return
        bits = self.parameters["bits"]
        metric = self.parameters["metric"]
        if not isinstance(bits, Real) or isinstance(bits, bool) or not 0.25 <= float(bits) <= 8:
            raise ValueError(f"bits must be a number from 0.25 to 8, got {bits!r}.")
        if not isinstance(metric, str) or metric not in CORRECTION_BITS:
            raise ValueError(f"metric must be 'cosine', 'ip' or 'l2', got {metric!r}.")

    @property
    def metric(self) -> str:
        return str(self.codec.metric if self.codec else self.parameters["metric"])

    @property
    def width(self) -> int:
        return len(self.codec.centre)

    def fitted_to(self, sample: Any) -> Self:
        stream = make_stream(self.parameters["random_state"])
        codec = fit_codec(sample, float(self.parameters["bits"]), self.metric, stream)
        return replace(self, codec=codec)

    def started(self, width: int, names: list[str] | None, naming: Naming = Naming.LABELS) -> Self:
        """If it has no codec: with these columns, and a stand-in that has their number."""
        if self.codec:
            return self
        check_count("The number of columns", width, MAX_WIDTH)
        named = replace(self, names=names, naming=Naming.POSITIONS if names is None else naming)
        return named.fitted_to(np.ones((1, width)))

    def started_on(self, X: Any) -> Self:
        if self.codec:
            return self
        if _is_plain(X):
            return self.started(X.shape[1], None)
        quantizer = self._to_use()
        width = quantizer._check_first_rows(X, finite=False).shape[1]
        return self.started(width, quantizer._column_names(), quantizer._naming())

    def check_rows(self, X: Any, owner: str = "X") -> Any:
        """An array of numbers passes as it is. Anything else gets scikit-learn's checks."""
        if _is_plain(X) and self.codec and X.shape[1] == len(self.codec.centre):
            return X
        quantizer = self._to_use()
        if not self.codec:
            return quantizer._check_first_rows(X)
        return quantizer._check_rows(quantizer._in_fitted_order(X, owner))

    def _to_use(self) -> Any:
        return resolve_name("orthogon:VectorQuantizer")._around(self)

    @classmethod
    def _restore(cls, state: dict[str, Any]) -> Self:
        value = replace(cls(**state), naming=Naming(state["naming"]))
        if not isinstance(value.codec, Codec | None):
            raise ValueError("it has no codec")
        if value.naming is not Naming.POSITIONS or value.names is not None:
            checked_names(value.names, value.width)
        return value


def _is_plain(X: Any) -> bool:
    return (
        type(X) in (np.ndarray, np.memmap) and X.dtype.kind in "iuf" and X.ndim == 2 and X.size > 0
    )


def check_codes(values: object, code_size: int) -> Any:
    codes = np.asarray(values)
    if codes.dtype.kind not in "iu" or codes.shape[1:] != (code_size,):
        raise ValueError(
            f"Codes must be rows of {code_size} bytes, got shape {codes.shape} and dtype "
            f"{codes.dtype}. Pass what this quantiser's `transform` returned."
        )
    if codes.dtype == np.uint8:
        return codes
    outside = codes[(codes < 0) | (codes > 255)]
    if outside.size:
        raise ValueError(f"Codes must be bytes, from 0 to 255; got {outside[0]}.")
    return codes.astype(np.uint8)
