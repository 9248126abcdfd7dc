"""The nonlinearities that `activation` names, as NumPy functions. The core fuses the same ones."""

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
import scipy.special
from numpy.typing import NDArray

Function: TypeAlias = Callable[[NDArray[Any]], Any]
Activation: TypeAlias = str | Function

# Zero counts as positive.
ACTIVATIONS: dict[str, Function] = {
    "linear": np.positive,
    "sign": lambda a: np.where(a < 0, -1.0, 1.0),
    "step": lambda a: np.where(a < 0, 0.0, 1.0),
    "relu": lambda a: np.maximum(a, 0),
    "cos": np.cos,
    "erf": scipy.special.erf,
    "tanh": np.tanh,
}


def check_activation(activation: object) -> Activation:
    if callable(activation) or (isinstance(activation, str) and activation in ACTIVATIONS):
        return activation
    raise ValueError(
        f"activation must be one of {tuple(ACTIVATIONS)}, or a function that acts on each entry "
        f"of an array; got {activation!r}."
    )


def activate(activation: Activation, arguments: NDArray[Any]) -> NDArray[Any]:
    if isinstance(activation, str):
        return np.asarray(ACTIVATIONS[activation](arguments))
    values = np.asarray(activation(arguments))
    if values.shape != arguments.shape or values.dtype.kind not in "biuf":
        raise ValueError(
            f"activation must give a real number for each entry, but for shape {arguments.shape} "
            f"{activation!r} gave shape {values.shape} and dtype {values.dtype}."
        )
    if not np.isfinite(values).all():
        raise ValueError(
            f"activation {activation!r} gave {values[~np.isfinite(values)][0]}. It must be finite "
            "for every real argument; rescale X if it overflows."
        )
    return values
