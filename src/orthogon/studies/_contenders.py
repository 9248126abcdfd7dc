"""The methods that are compared, how each is drawn in a plot, and how they take turns."""

import time
from collections.abc import Callable
from functools import partial
from typing import Any

import sklearn.kernel_approximation

from orthogon import RBFSampler

METHODS = ("hadamard", "kac", "multi_rademacher", "butterfly", "haar", "simplex", "kerdock", "iid")
BASELINE, NYSTROEM = "sklearn RBFSampler", "sklearn Nystroem"
# In float32, many landmarks on few columns make its matrix too ill-conditioned to invert.
NYSTROEM_64 = "the same in float64"

STYLES: dict[str, dict[str, Any]] = {
    BASELINE: {"color": "black", "linewidth": 2.5, "marker": "s"},
    NYSTROEM: {"color": "grey", "linewidth": 2.5, "marker": "^", "linestyle": "--"},
    NYSTROEM_64: {"color": "grey", "linewidth": 1.5, "marker": "v", "linestyle": ":"},
    **{name: {"color": f"C{i}", "linewidth": 1, "marker": "."} for i, name in enumerate(METHODS)},
    "auto": {"color": "gold", "linewidth": 6, "marker": "", "zorder": 1.9},
}
STYLES["iid"]["color"] = "C9"  # C7 is Nystroem's grey

_WIDEST_KERDOCK = 64

# Threads that never rest would otherwise hold a comparison up for ever.
_MOST_PAUSES, _PAUSE_SECONDS = 30, 0.01


def methods_for(n_columns: int) -> list[str]:
    return [name for name in METHODS if name != "kerdock" or n_columns <= _WIDEST_KERDOCK]


def sampler(name: str) -> Callable[..., Any]:
    """A class of Gaussian-kernel features, by a peer's name or a method's."""
    peers: dict[str, Callable[..., Any]] = {
        BASELINE: sklearn.kernel_approximation.RBFSampler,
        NYSTROEM: sklearn.kernel_approximation.Nystroem,
        NYSTROEM_64: sklearn.kernel_approximation.Nystroem,
    }
    return peers.get(name, partial(RBFSampler, method=name))


def settle() -> None:
    """Wait for BLAS threads, which spin for about 0.1 s after a call on the cores of the next."""
    for _ in range(_MOST_PAUSES):
        before = time.process_time()
        time.sleep(_PAUSE_SECONDS)
        if time.process_time() - before < _PAUSE_SECONDS / 10:
            return
